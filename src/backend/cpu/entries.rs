//! One row's step through a KB: scores become weights, and weights mix the entries' values.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};

use super::vector::activate;
use crate::program::{Activation, Fire, Mix, Program};
use crate::quant::Matrix;

pub fn fire(level: Level, program: &Program, op: &Fire, row: &mut [f32], gates: Option<&[f32]>) {
    dispatch!(level, simd => {
        for (at, lanes) in row.as_chunks_mut().0.iter_mut().enumerate() {
            let scores = f32x16::load_array_ref(simd, lanes);
            let weights = match gates {
                Some(gates) => {
                    let gates = f32x16::load_array_ref(simd, &gates.as_chunks().0[at]);
                    scores * activate(simd, op.activation, gates)
                }
                None => activate(simd, op.activation, scores),
            };
            weights.store_array(lanes);
        }
    });
    let (row, padding) = row.split_at_mut(op.entries);
    padding.fill(0.0);
    if let Some(top_k) = op.top_k {
        keep_strongest(row, top_k, op.activation.is_pointwise());
    }
    match op.activation {
        Activation::Softmax => softmax(row),
        Activation::Sparsemax => sparsemax(row),
        _ => {}
    }
    if let Some(scales) = op.scales {
        row.iter_mut().zip(&program.vectors[scales.0]).for_each(|(weight, scale)| *weight *= scale);
    }
}

fn keep_strongest(row: &mut [f32], count: usize, are_weights: bool) {
    let dropped = if are_weights { 0.0 } else { f32::NEG_INFINITY };
    let strength = |value: f32| if are_weights { value.abs() } else { value };
    let mut strengths: Vec<f32> =
        row.iter().filter(|&&value| value != dropped).map(|&value| strength(value)).collect();
    if count < strengths.len() {
        let least = *strengths.select_nth_unstable_by(count - 1, |a, b| b.total_cmp(a)).1;
        for value in row {
            *value = if strength(*value) < least { dropped } else { *value };
        }
    }
}

fn peak(row: &[f32]) -> f32 {
    row.iter().copied().fold(f32::MIN, f32::max)
}

pub fn softmax(row: &mut [f32]) {
    let peak = peak(row);
    row.iter_mut().for_each(|score| *score = (*score - peak).exp());
    let total: f32 = row.iter().sum();
    row.iter_mut().for_each(|weight| *weight /= total);
}

/// Weights reach zero at some gap behind the best score, which shrinks until no more drop out.
fn sparsemax(row: &mut [f32]) {
    let (peak, mut reach, mut before) = (peak(row), 1.0, usize::MAX);
    let mut gaps: Vec<f32> = row.iter().map(|score| peak - score).collect();
    loop {
        gaps.retain(|&gap| gap < reach);
        if gaps.len() == before {
            break;
        }
        before = gaps.len();
        reach = (gaps.iter().sum::<f32>() + 1.0) / before as f32;
    }
    row.iter_mut().for_each(|score| *score = (reach - (peak - *score)).max(0.0));
}

pub fn mix(
    level: Level,
    program: &Program,
    op: &Mix,
    values: &Matrix,
    weights: &[f32],
    output: &mut [f32],
) {
    if !op.adds {
        output.fill(0.0);
    }
    if let Some(bias) = op.bias {
        output.iter_mut().zip(&program.vectors[bias.0]).for_each(|(sum, bias)| *sum += bias);
    }
    dispatch!(level, _simd => {
        for (entry, &weight) in weights.iter().enumerate() {
            if weight != 0.0 {
                values.add_row(entry, weight, output);
            }
        }
    });
}
