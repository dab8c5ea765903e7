//! How keys and values are packed. `shaders/lib/kv_*.wgsl` pack them the same way.
//!
//! A page's *image* is its words in the order `[layer][KV head][keys, values][token][word]`.

use half::f16;
use half::slice::HalfFloatSliceExt;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[cfg_attr(all(feature = "cli", not(target_arch = "wasm32")), derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
pub enum KvFormat {
    /// 16 bits a value.
    #[default]
    F16,
    /// 8 bits a value: half the memory, for a little accuracy.
    Q8,
}

/// A `Q8` word holds four signed fields of this many bits under a shared 4-bit exponent. A scale
/// for a whole head would let one outlying dimension flatten the rest, and would need GPU threads
/// to confer before they write.
pub const FIELD_BITS: u32 = 7;
/// A field's value is `field * 2^(exponent - EXPONENT_BIAS)`.
pub const EXPONENT_BIAS: u32 = 12;
const LARGEST_FIELD: f32 = 63.0;

impl KvFormat {
    pub fn values_per_word(self) -> usize {
        match self {
            Self::F16 => 2,
            Self::Q8 => 4,
        }
    }

    pub fn unpack(self, words: &[u32], values: &mut [f32]) {
        if self == Self::F16 {
            return bytemuck::cast_slice::<_, f16>(words).convert_to_f32_slice(values);
        }
        for (word, quad) in words.iter().zip(values.chunks_mut(4)) {
            let step = f32::from_bits((127 + (word >> (4 * FIELD_BITS)) - EXPONENT_BIAS) << 23);
            for (value, field) in quad.iter_mut().zip(1..) {
                *value = ((word << (32 - field * FIELD_BITS)).cast_signed() >> (32 - FIELD_BITS))
                    as f32
                    * step;
            }
        }
    }

    /// Values out of range are clamped.
    pub fn pack(self, values: &mut [f32], words: &mut [u32]) {
        match self {
            Self::F16 => {
                let most = f16::MAX.to_f32();
                values.iter_mut().for_each(|value| *value = value.clamp(-most, most));
                bytemuck::cast_slice_mut::<_, f16>(words).convert_from_f32_slice(values);
            }
            Self::Q8 => {
                words
                    .iter_mut()
                    .zip(values.as_chunks().0)
                    .for_each(|(word, quad)| *word = pack_quad(quad));
            }
        }
    }
}

fn pack_quad(quad: &[f32; 4]) -> u32 {
    let peak = quad.iter().fold(0.0, |peak: f32, value| peak.max(value.abs()));
    // A value below 2^(n + 6) fits a field whose step is 2^n.
    let exponent = (peak.to_bits() >> 23).saturating_sub(127 + 5 - EXPONENT_BIAS).min(15);
    let inverse_step = f32::from_bits((127 + EXPONENT_BIAS - exponent) << 23);
    quad.iter().rev().fold(exponent, |word, value| {
        let field = (value * inverse_step).round_ties_even().clamp(-LARGEST_FIELD, LARGEST_FIELD);
        word << FIELD_BITS | (field as i32).cast_unsigned() & ((1 << FIELD_BITS) - 1)
    })
}
