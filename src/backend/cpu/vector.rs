//! Small vector routines that the kernels share. Each is inlined into a caller that has picked
//! an instruction set.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16};

use crate::program::Activation;

/// The width of the portable vector that float kernels work in.
pub const LANES: usize = 16;
pub type Lanes = [f32; LANES];

/// Widens the f16 in the top half of each lane. Infinity and NaN are never stored.
#[inline(always)]
pub fn widen_f16<S: Simd, I, F>(top_halves: I) -> F
where
    I: SimdInt<S, Element = i32>,
    F: SimdFloat<S, Element = f32, ByteVector = I::ByteVector>,
{
    const SIGN_AND_MAGNITUDE: i32 = 0x8fff_e000_u32.cast_signed();
    const EXPONENT_REBIAS: f32 = (1_u128 << 112) as f32;
    ((top_halves >> 3) & SIGN_AND_MAGNITUDE).bitcast::<F>() * EXPONENT_REBIAS
}

/// Good to about 3e-7 of the result. Exactly zero below -80, which masking relies on.
#[inline(always)]
pub fn exp<S: Simd>(simd: S, x: f32x16<S>) -> f32x16<S> {
    // Adding this leaves the nearest integer in the low bits of the mantissa.
    const ROUNDER: f32 = (3 << 22) as f32;
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = (std::f64::consts::LN_2 - 355.0 / 512.0) as f32;
    let bounded = x.min(80.0);
    let shifted = bounded.mul_add(std::f32::consts::LOG2_E, ROUNDER);
    let power = shifted - ROUNDER;
    let rest = power.mul_add(-LN_2_LOW, power.mul_add(-LN_2_HIGH, bounded));
    let mut series = f32x16::splat(simd, 1.0 / 720.0);
    for term in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = series.mul_add(rest, term);
    }
    let bits = series.bitcast::<i32x16<S>>() + (shifted.bitcast::<i32x16<S>>() << 23);
    x.simd_lt(-80.0).select(f32x16::splat(simd, 0.0), bits.bitcast())
}

/// Rows that start `stride` items apart.
pub struct Strided<T> {
    pub items: T,
    pub stride: usize,
}

/// `sums[row][..LANES] += left[row][..right.len()] * right`
#[inline(always)]
pub fn accumulate<S: Simd>(
    simd: S,
    rows: usize,
    left: Strided<&[f32]>,
    right: &[Lanes],
    mut sums: Strided<&mut [f32]>,
) {
    // Eight registers of sums hide the latency of a multiply-add and leave room for operands.
    let most = S::f32s::LEN / 2;
    let mut row = 0;
    while row < rows {
        row += match most.min(rows - row) {
            8.. => accumulate_rows::<S, 8>(simd, row, &left, right, &mut sums),
            4.. => accumulate_rows::<S, 4>(simd, row, &left, right, &mut sums),
            3 => accumulate_rows::<S, 3>(simd, row, &left, right, &mut sums),
            2 => accumulate_rows::<S, 2>(simd, row, &left, right, &mut sums),
            _ => accumulate_rows::<S, 1>(simd, row, &left, right, &mut sums),
        };
    }
}

#[inline(always)]
fn accumulate_rows<S: Simd, const ROWS: usize>(
    simd: S,
    first: usize,
    left: &Strided<&[f32]>,
    right: &[Lanes],
    sums: &mut Strided<&mut [f32]>,
) -> usize {
    let mut factors = [left.items; ROWS];
    let mut totals = [f32x16::splat(simd, 0.0); ROWS];
    for row in 0..ROWS {
        factors[row] = &left.items[(first + row) * left.stride..][..right.len()];
        totals[row] = f32x16::from_slice(simd, &sums.items[(first + row) * sums.stride..][..LANES]);
    }
    for depth in 0..right.len() {
        let lanes = f32x16::load_array_ref(simd, &right[depth]);
        for row in 0..ROWS {
            totals[row] = lanes.mul_add(factors[row][depth], totals[row]);
        }
    }
    for (row, total) in totals.iter().enumerate() {
        total.store_slice(&mut sums.items[(first + row) * sums.stride..][..LANES]);
    }
    ROWS
}

/// Turns `rows` rows into as many columns.
#[inline]
pub fn transpose<T: Copy>(items: &mut [T], rows: usize, scratch: &mut Vec<T>) {
    items.clone_into(scratch);
    let columns = items.len() / rows;
    for (column, transposed) in items.chunks_exact_mut(rows).enumerate() {
        for (row, item) in transposed.iter_mut().enumerate() {
            *item = scratch[row * columns + column];
        }
    }
}

/// Softmax and sparsemax need a whole row, and leave the scores as they are here.
#[inline(always)]
pub fn activate<S: Simd>(simd: S, activation: Activation, x: f32x16<S>) -> f32x16<S> {
    match activation {
        Activation::Identity | Activation::Softmax | Activation::Sparsemax => x,
        Activation::Relu => x.max(0.0),
        Activation::LeakyRelu => x.max(x * 0.01),
        Activation::Gelu => gelu(simd, x),
        Activation::GeluTanh => {
            x / (exp(simd, -x * (x * x).mul_add(0.071_354_82, 1.595_769)) + 1.0)
        }
        Activation::Silu => x / (exp(simd, -x) + 1.0),
    }
}

/// Good to about 2e-7, by formula 7.1.26 of Abramowitz and Stegun for the error function.
#[inline(always)]
fn gelu<S: Simd>(simd: S, x: f32x16<S>) -> f32x16<S> {
    let scaled = x.abs() * std::f32::consts::FRAC_1_SQRT_2;
    let t = scaled.mul_add(0.327_591_1, 1.0).recip();
    let mut series = f32x16::splat(simd, 1.061_405_4);
    for term in [-1.453_152, 1.421_413_8, -0.284_496_72, 0.254_829_6] {
        series = series.mul_add(t, term);
    }
    x.max(0.0) - x.abs() * series * t * exp(simd, -scaled * scaled) * 0.5
}
