//! Chooses a token from logits. `shaders/pick.wgsl` draws the same noise, so a seed means the same
//! on both backends.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};

use super::vector::exp;
use crate::batch::{Pick, Row, Sampling};

/// The noise spans less than this, so a token that far behind the best can never be drawn.
const NOISE_RANGE: f32 = 20.0;

pub struct Sampler {
    pub sampling: Sampling,
    pub seen: Vec<u32>,
    pub allowed: Vec<u32>,
}

impl Sampler {
    /// `logits` is padded beyond `vocabulary`.
    pub fn pick(&mut self, level: Level, logits: &mut [f32], vocabulary: usize, row: Row) -> Pick {
        if !logits.iter().fold(true, |finite, logit| finite & logit.is_finite()) {
            return Pick { token: Pick::NOT_FINITE, target_logprob: 0.0 };
        }
        logits[vocabulary..].fill(f32::MIN);
        let penalty = self.sampling.repetition_penalty;
        if penalty != 1.0 {
            for (token, logit) in logits[..vocabulary].iter_mut().enumerate() {
                if self.seen[token / 32] >> (token % 32) & 1 == 1 {
                    *logit = if *logit > 0.0 { *logit / penalty } else { *logit * penalty };
                }
            }
        }
        for (logits, &allowed) in
            logits.chunks_mut(32).zip(&self.allowed).filter(|(_, it)| **it != u32::MAX)
        {
            let barred = logits.iter_mut().zip(0..).filter(|(_, bit)| allowed >> bit & 1 == 0);
            barred.for_each(|(logit, _)| *logit = f32::MIN);
        }
        let (peak, total) = dispatch!(level, simd => peak_and_total(simd, logits));
        let token = if self.sampling.temperature > 0.0 {
            self.draw(&logits[..vocabulary], peak, row.position)
        } else {
            logits.iter().position(|&logit| logit == peak).unwrap_or(0) as u32
        };
        self.seen[token as usize / 32] |= 1 << (token % 32);
        Pick { token, target_logprob: logits[row.target as usize] - peak - total.ln() }
    }

    /// The highest score after adding Gumbel noise is an exact draw from the softmax.
    fn draw(&self, logits: &[f32], peak: f32, position: u32) -> u32 {
        let Sampling { temperature, top_k, top_p, seed, .. } = self.sampling;
        let scores = logits.iter().map(|logit| (logit - peak) / temperature);
        let mut kept: Vec<(f32, u32)> =
            scores.zip(0..).filter(|&(score, _)| score > -NOISE_RANGE).collect();
        let best_first = |a: &(f32, u32), b: &(f32, u32)| b.0.total_cmp(&a.0);
        if (1..kept.len()).contains(&(top_k as usize)) {
            let least = kept.select_nth_unstable_by(top_k as usize - 1, best_first).1.0;
            kept.retain(|&(score, _)| score >= least);
        }
        if top_p < 1.0 {
            kept.sort_unstable_by(best_first);
            let weights = kept.iter().map(|&(score, _)| f64::from(score.exp()));
            let mut lacking = f64::from(top_p) * weights.sum::<f64>();
            let last = kept.iter().find(|(score, _)| {
                lacking -= f64::from(score.exp());
                lacking <= 0.0
            });
            let least = last.map_or(f32::MIN, |&(score, _)| score);
            kept.retain(|&(score, _)| score >= least);
        }
        let stream = scramble(seed ^ scramble(position));
        let noisy = kept.iter().map(|&(score, token)| {
            let uniform =
                ((scramble(stream ^ scramble(token)) >> 9) as f32 + 0.5) / (1 << 23) as f32;
            (score - (-uniform.ln()).ln(), token)
        });
        noisy.min_by(best_first).map_or(0, |(_, token)| token)
    }
}

/// MurmurHash3's finaliser, offset so that zero does not map to itself.
fn scramble(value: u32) -> u32 {
    let value = value.wrapping_add(0x9e37_79b9);
    let value = (value ^ value >> 16).wrapping_mul(0x85eb_ca6b);
    let value = (value ^ value >> 13).wrapping_mul(0xc2b2_ae35);
    value ^ value >> 16
}

#[inline(always)]
fn peak_and_total<S: Simd>(simd: S, logits: &[f32]) -> (f32, f32) {
    let mut highest = f32x16::splat(simd, f32::MIN);
    for lanes in logits.as_chunks().0 {
        highest = highest.max(f32x16::load_array_ref(simd, lanes));
    }
    let peak = highest.reduce_max();
    let mut total = f32x16::splat(simd, 0.0);
    for lanes in logits.as_chunks().0 {
        total += exp(simd, f32x16::load_array_ref(simd, lanes) - peak);
    }
    (peak, total.reduce_sum())
}
