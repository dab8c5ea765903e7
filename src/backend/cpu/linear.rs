//! The linear op: stage the inputs, multiply panel by panel, then finish row by row.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};

use super::panels::{PANEL_ROWS, PanelRow, Panels, round_input};
use super::vector::{LANES, Strided, activate};
use super::workers::for_each_chunk;
use crate::batch::Row;
use crate::program::{Activation, Finish, Linear, Program, rotate};

#[derive(Default)]
pub struct Scratch {
    /// For each row, its input as the panels want it, then the scale that its products lack.
    staged: Vec<f32>,
    /// For each panel, each row's products. Threads split this without sharing any of it.
    products: Vec<PanelRow<f32>>,
}

pub fn run(
    level: Level,
    program: &Program,
    op: &Linear,
    panels: &Panels,
    rows: &[Row],
    buffers: &mut [Vec<f32>],
    Scratch { staged, products }: &mut Scratch,
) {
    let columns = program.width(op.input);
    let stride = columns + LANES;
    let staged = at_least(staged, rows.len() * stride);
    let input = &buffers[op.input.0];
    for_each_chunk(staged, stride, |row, staged| {
        let (values, scale) = staged.split_at_mut(columns);
        values.copy_from_slice(&input[row * columns..][..columns]);
        scale[0] = dispatch!(level, simd => stage(simd, program, op, panels, values));
    });

    let (staged, products) = (&*staged, at_least(products, panels.count() * rows.len()));
    for_each_chunk(products, rows.len(), |panel, products| {
        let inputs = Strided { items: staged, stride };
        dispatch!(level, simd => panels.multiply(simd, panel, inputs, products));
    });

    let width = program.width(op.output);
    for_each_chunk(&mut buffers[op.output.0][..rows.len() * width], width, |row, output| {
        let products = products[row..].iter().step_by(rows.len());
        let scale = staged[row * stride + columns];
        dispatch!(level, simd => finish(simd, program, op, products, scale, rows[row], output));
    });
}

fn at_least<T: Clone + Default>(scratch: &mut Vec<T>, length: usize) -> &mut [T] {
    scratch.resize(scratch.len().max(length), T::default());
    &mut scratch[..length]
}

#[inline(always)]
fn stage<S: Simd>(
    simd: S,
    program: &Program,
    op: &Linear,
    panels: &Panels,
    values: &mut [f32],
) -> f32 {
    let mut scale = 1.0;
    if let Some(norm) = op.norm {
        let mut squares = f32x16::splat(simd, 0.0);
        let gains = program.vectors[norm.gain.0].as_chunks().0;
        for (lanes, gains) in values.as_chunks_mut().0.iter_mut().zip(gains) {
            let values = f32x16::load_array_ref(simd, lanes);
            squares = values.mul_add(values, squares);
            (values * f32x16::load_array_ref(simd, gains)).store_array(lanes);
        }
        scale = (squares.reduce_sum() / norm.width as f32 + norm.epsilon).sqrt().recip();
    }
    if panels.format().is_quantised() {
        scale *= round_input(simd, panels.format(), values);
    }
    scale
}

#[inline(always)]
fn finish<'a, S: Simd>(
    simd: S,
    program: &Program,
    op: &Linear,
    products: impl Iterator<Item = &'a PanelRow<f32>>,
    scale: f32,
    row: Row,
    output: &mut [f32],
) {
    let outputs = output.as_chunks_mut::<LANES>().0;
    for (panel, products) in products.enumerate() {
        let mut results = [f32x16::splat(simd, 0.0); 2];
        for (half, result) in results.iter_mut().enumerate() {
            *result = f32x16::from_slice(simd, &products[half * LANES..][..LANES]) * scale;
            if let Some(bias) = op.bias {
                let bias = &program.vectors[bias.0][panel * PANEL_ROWS + half * LANES..];
                *result += f32x16::from_slice(simd, &bias[..LANES]);
            }
        }
        if op.finish == Finish::SwiGlu {
            let (gate, value) = results[0].deinterleave(results[1]);
            (activate(simd, Activation::Silu, gate) * value).store_array(&mut outputs[panel]);
            continue;
        }
        for (result, output) in results.into_iter().zip(&mut outputs[2 * panel..]) {
            let finished = match op.finish {
                Finish::Add => result + f32x16::load_array_ref(simd, output),
                Finish::Activate(activation) => activate(simd, activation, result),
                _ => result,
            };
            finished.store_array(output);
        }
    }
    if let Finish::Qkv { .. } = op.finish {
        let shape = program.attention;
        for head in output.chunks_exact_mut(shape.head_size).take(shape.heads + shape.kv_heads) {
            rotate(head, &program.rotations, row.position);
        }
    }
}
