//! Weights rearranged in panels of 32 rows, and one panel's product with a batch of inputs.
//!
//! A panel keeps the same word of all its rows side by side. A vector's lanes are then different
//! outputs, so products need no horizontal sums and the panel is read once, front to back.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i16x32, i32x16};

use super::vector::{LANES, Strided, accumulate, transpose, widen_f16};
use crate::quant::{Format, GROUP, Matrix};

pub const PANEL_ROWS: usize = GROUP;
pub type PanelRow<T> = [T; PANEL_ROWS];

pub struct Panels(Matrix);

impl Panels {
    pub fn new(mut matrix: Matrix) -> Self {
        let (row_words, row_scales) = (matrix.row_words(), matrix.row_scales());
        transpose_panels(&mut matrix.words, row_words);
        transpose_panels(&mut matrix.scales, row_scales);
        Self(matrix)
    }

    pub fn count(&self) -> usize {
        self.0.rows / PANEL_ROWS
    }

    pub fn columns(&self) -> usize {
        self.0.columns
    }

    pub fn format(&self) -> Format {
        self.0.format
    }

    fn panel(&self, index: usize) -> (&[PanelRow<u32>], &[PanelRow<half::f16>]) {
        let (words, scales) = (self.0.row_words(), self.0.row_scales());
        (
            &self.0.words.as_chunks().0[index * words..][..words],
            &self.0.scales.as_chunks().0[index * scales..][..scales],
        )
    }

    pub fn add_row(&self, row: usize, values: &mut [f32]) {
        let (words, scales) = self.panel(row / PANEL_ROWS);
        let (lane, fields) = (row % PANEL_ROWS, 32 / self.0.format.bits());
        for (column, value) in values.iter_mut().enumerate() {
            let scale = scales.get(column / GROUP).map_or(1.0, |scales| scales[lane].to_f32());
            *value += self.0.format.unpack(words[column / fields][lane], column % fields) * scale;
        }
    }

    /// Writes one panel's outputs for each input. For quantised weights the inputs are those of
    /// [`round_input`], and the outputs still lack each input's scale.
    #[inline(always)]
    pub fn multiply<S: Simd>(
        &self,
        simd: S,
        index: usize,
        inputs: Strided<&[f32]>,
        outputs: &mut [PanelRow<f32>],
    ) {
        let (words, scales) = self.panel(index);
        let panel = Integers { words, scales: bytemuck::cast_slice(scales) };
        match self.0.format {
            Format::Q8 => panel.multiply::<S, 8>(simd, inputs, outputs),
            Format::Q4 => panel.multiply::<S, 4>(simd, inputs, outputs),
            format => multiply_floats(simd, format, words, inputs, outputs),
        }
    }
}

fn transpose_panels<T: Copy>(items: &mut [T], row_length: usize) {
    let mut scratch = Vec::new();
    for panel in items.chunks_exact_mut(PANEL_ROWS * row_length.max(1)) {
        transpose(panel, PANEL_ROWS, &mut scratch);
    }
}

/// Rounds `values` in place to 16-bit integers, which fill its first half, and returns their scale.
///
/// Every instruction set has a fast dot product of 16-bit pairs, and at that width the outliers in
/// a model's activations cost no accuracy. The pairs are ordered to meet the weights that one shift
/// takes out of the two halves of a word.
#[inline(always)]
pub fn round_input<S: Simd>(simd: S, format: Format, values: &mut [f32]) -> f32 {
    let mut peak = f32x16::splat(simd, f32::MIN_POSITIVE * 32767.0);
    for lanes in values.as_chunks().0 {
        peak = peak.max(f32x16::load_array_ref(simd, lanes).abs());
    }
    let scale = peak.reduce_max() / 32767.0;
    let inverse = scale.recip();
    for start in (0..values.len()).step_by(GROUP) {
        let mut halves = [i32x16::splat(simd, 0); 2];
        for (half, lanes) in halves.iter_mut().zip(values[start..].as_chunks().0) {
            *half = (f32x16::load_array_ref(simd, lanes) * inverse).round_ties_even().to_int();
        }
        let rounded: i16x32<S> = halves[0].saturating_narrow(halves[1]);
        let paired =
            if format == Format::Q8 { pair_up::<2>(*rounded) } else { pair_up::<4>(*rounded) };
        values[start / 2..][..GROUP / 2].copy_from_slice(&bytemuck::cast::<_, [f32; 16]>(paired));
    }
    scale
}

#[inline(always)]
fn pair_up<const FIELDS: usize>(values: [i16; GROUP]) -> [i16; GROUP] {
    std::array::from_fn(|index| {
        let within = index % (2 * FIELDS);
        values[index - within + within / 2 + within % 2 * FIELDS]
    })
}

struct Integers<'a> {
    words: &'a [PanelRow<u32>],
    scales: &'a [PanelRow<i16>],
}

impl Integers<'_> {
    /// Every tile shape adds in the same order, so an input's result is the same in any batch.
    #[inline(always)]
    fn multiply<S: Simd, const BITS: usize>(
        &self,
        simd: S,
        inputs: Strided<&[f32]>,
        outputs: &mut [PanelRow<f32>],
    ) {
        let mut done = 0;
        while done < outputs.len() {
            let inputs = Strided { items: &inputs.items[done * inputs.stride..], ..inputs };
            let outputs = &mut outputs[done..];
            done += match (outputs.len(), S::f32s::LEN) {
                (8.., 16) => self.tiles::<S, BITS, 2, 8>(simd, inputs, outputs),
                (4.., _) => self.tiles::<S, BITS, 2, 4>(simd, inputs, outputs),
                (_, 16) => self.tiles::<S, BITS, 2, 1>(simd, inputs, outputs),
                (_, 8) => self.tiles::<S, BITS, 4, 1>(simd, inputs, outputs),
                _ => self.tiles::<S, BITS, 8, 1>(simd, inputs, outputs),
            };
        }
    }

    /// The whole panel for `INPUTS` inputs, in strips of `VECTORS` registers of rows.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "the indices unroll into registers")]
    fn tiles<S: Simd, const BITS: usize, const VECTORS: usize, const INPUTS: usize>(
        &self,
        simd: S,
        inputs: Strided<&[f32]>,
        outputs: &mut [PanelRow<f32>],
    ) -> usize {
        let (lanes, fields, groups) = (S::f32s::LEN, 16 / BITS, self.scales.len());
        let words = &self.words.as_chunks::<BITS>().0[..groups];
        let mut pairs: [&[[i32; GROUP / 2]]; INPUTS] = [&[]; INPUTS];
        for input in 0..INPUTS {
            let row = bytemuck::cast_slice(&inputs.items[input * inputs.stride..]);
            pairs[input] = &row.as_chunks().0[..groups];
        }
        for strip in 0..PANEL_ROWS / (VECTORS * lanes) {
            let first = strip * VECTORS * lanes;
            let mut totals = [[S::f32s::splat(simd, 0.0); VECTORS]; INPUTS];
            for group in 0..groups {
                let mut sums = [[S::i32s::splat(simd, 0); VECTORS]; INPUTS];
                for word in 0..BITS {
                    for field in 0..fields {
                        let mut weights = [S::i16s::splat(simd, 0); VECTORS];
                        for vector in 0..VECTORS {
                            let packed = &words[group][word][first + vector * lanes..][..lanes];
                            let packed: S::i16s = S::u32s::from_slice(simd, packed).bitcast();
                            let on_top = packed << (16 - BITS * (field + 1)) as u32;
                            weights[vector] = on_top >> (16 - BITS) as u32;
                        }
                        for input in 0..INPUTS {
                            let pair = pairs[input][group][word * fields + field];
                            let pair: S::i16s = S::i32s::splat(simd, pair).bitcast();
                            for vector in 0..VECTORS {
                                sums[input][vector] += weights[vector].pairwise_dot_product(pair);
                            }
                        }
                    }
                }
                for vector in (0..VECTORS).step_by(2) {
                    let halves = &self.scales[group][first + vector * lanes..][..2 * lanes];
                    let (low, high) = S::i16s::from_slice(simd, halves).widen();
                    for (vector, half) in [(vector, low), (vector + 1, high)] {
                        let scale: S::f32s = widen_f16(half << 16);
                        for input in 0..INPUTS {
                            let sum: S::f32s = sums[input][vector].to_float();
                            totals[input][vector] = sum.mul_add(scale, totals[input][vector]);
                        }
                    }
                }
            }
            for input in 0..INPUTS {
                for vector in 0..VECTORS {
                    let output = &mut outputs[input][first + vector * lanes..][..lanes];
                    totals[input][vector].store_slice(output);
                }
            }
        }
        INPUTS
    }
}

/// Widens a few columns at a time, so that they stay in the first-level cache for all inputs.
#[inline(always)]
fn multiply_floats<S: Simd>(
    simd: S,
    format: Format,
    words: &[PanelRow<u32>],
    inputs: Strided<&[f32]>,
    outputs: &mut [PanelRow<f32>],
) {
    const COLUMNS: usize = 64;
    let fields = 32 / format.bits();
    let mut widened = [[0.0; LANES]; COLUMNS];
    outputs.fill([0.0; PANEL_ROWS]);
    for (step, words) in words.chunks(COLUMNS / fields).enumerate() {
        for first in [0, LANES] {
            for (word, columns) in words.iter().zip(widened.chunks_exact_mut(fields)) {
                let word = i32x16::from_slice(simd, bytemuck::cast_slice(&word[first..][..LANES]));
                for (column, top) in columns.iter_mut().rev().zip([word, word << 16]) {
                    let weights: f32x16<S> = match format {
                        Format::F16 => widen_f16(top),
                        Format::Bf16 => (top & (-1 << 16)).bitcast(),
                        _ => top.bitcast(),
                    };
                    weights.store_array(column);
                }
            }
            let rows = outputs.len();
            let left = Strided { items: &inputs.items[step * COLUMNS..], ..inputs };
            let sums =
                Strided { items: &mut outputs.as_flattened_mut()[first..], stride: PANEL_ROWS };
            accumulate(simd, rows, left, &widened[..words.len() * fields], sums);
        }
    }
}
