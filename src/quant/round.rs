//! Rounds groups of weights to small integers and one scale each.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16, i32x16};
use half::f16;

use super::GROUP;

type Group<S> = [f32x16<S>; 2];

pub fn to_q8(values: &[f32], packed: &mut [[i8; GROUP]], scales: &mut [f16]) {
    dispatch!(Level::new(), simd => {
        for ((values, packed), scale) in values.chunks_exact(GROUP).zip(packed).zip(scales) {
            let group = load(simd, values);
            *scale = f16::from_f32(extreme(group).abs() / 127.0);
            *packed = integers(steps(group, scale.to_f32(), -127.0, 127.0));
        }
    });
}

/// With 16 levels, it pays to try a few scales that clip the largest weight or leave it room.
pub fn to_q4(values: &[f32], packed: &mut [[u8; GROUP / 2]], scales: &mut [f16]) {
    const EXTREME_LEVELS: [f32; 5] = [-7.0, -7.5, -8.0, -8.4, -8.8];
    dispatch!(Level::new(), simd => {
        for ((values, packed), scale) in values.chunks_exact(GROUP).zip(packed).zip(scales) {
            let group = load(simd, values);
            let extreme = extreme(group);
            let (mut best_scale, mut best_fit) = (0.0, 0.0);
            for level in EXTREME_LEVELS {
                let steps = steps(group, extreme / level, -8.0, 7.0);
                let along = dot(steps, group);
                let least_squares = along / dot(steps, steps).max(1.0);
                if least_squares * along > best_fit {
                    (best_scale, best_fit) = (least_squares, least_squares * along);
                }
            }
            *scale = f16::from_f32(best_scale);
            let integers = integers(steps(group, scale.to_f32(), -8.0, 7.0));
            for (byte, [low, high]) in packed.iter_mut().zip(integers.as_chunks().0) {
                *byte = (low & 15 | high << 4) as u8;
            }
        }
    });
}

#[inline(always)]
fn load<S: Simd>(simd: S, values: &[f32]) -> Group<S> {
    [f32x16::from_slice(simd, &values[..16]), f32x16::from_slice(simd, &values[16..])]
}

/// The weight furthest from zero, with its sign.
#[inline(always)]
fn extreme<S: Simd>([low, high]: Group<S>) -> f32 {
    let (least, most) = (low.min(high).reduce_min(), low.max(high).reduce_max());
    if most > -least { most } else { least }
}

#[inline(always)]
fn steps<S: Simd>(mut group: Group<S>, scale: f32, least: f32, most: f32) -> Group<S> {
    let inverse = if scale.is_normal() { scale.recip() } else { 0.0 };
    for half in &mut group {
        *half = (*half * inverse).max(least).min(most).round_ties_even();
    }
    group
}

#[inline(always)]
fn dot<S: Simd>(left: Group<S>, right: Group<S>) -> f32 {
    (left[0] * right[0] + left[1] * right[1]).reduce_sum()
}

#[inline(always)]
fn integers<S: Simd>([low, high]: Group<S>) -> [i8; GROUP] {
    let (low, high) = low.to_int::<i32x16<S>>().saturating_narrow(high.to_int()).split();
    *low.saturating_narrow(high)
}
