//! GGUF's quantised blocks, as floats.

use half::f16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blocks {
    Q4_0,
    Q4_1,
    Q5_0,
    Q5_1,
    Q8_0,
    Q4K,
    Q5K,
    Q6K,
}

impl Blocks {
    /// From the number in the file. The error is the name of a type that cannot be read.
    pub fn of_type(kind: u32) -> Result<Self, String> {
        Ok(match kind {
            2 => Self::Q4_0,
            3 => Self::Q4_1,
            6 => Self::Q5_0,
            7 => Self::Q5_1,
            8 => Self::Q8_0,
            12 => Self::Q4K,
            13 => Self::Q5K,
            14 => Self::Q6K,
            10 | 11 => return Err(format!("Q{}_K", kind - 8)),
            16..=23 | 29 => return Err("an IQ type".to_owned()),
            _ => return Err(format!("GGUF type {kind}")),
        })
    }

    pub fn values(self) -> usize {
        if matches!(self, Self::Q4K | Self::Q5K | Self::Q6K) { 256 } else { 32 }
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::Q4_0 => 18,
            Self::Q4_1 => 20,
            Self::Q5_0 => 22,
            Self::Q5_1 => 24,
            Self::Q8_0 => 34,
            Self::Q4K => 144,
            Self::Q5K => 176,
            Self::Q6K => 210,
        }
    }

    pub fn decode(self, bytes: &[u8], values: &mut [f32]) {
        for (block, values) in
            bytes.chunks_exact(self.bytes()).zip(values.chunks_exact_mut(self.values()))
        {
            let scale = half(block, 0);
            match self {
                Self::Q4_0 => small(&block[2..], scale, -8.0 * scale, values),
                Self::Q5_0 => small(&block[2..], scale, -16.0 * scale, values),
                Self::Q4_1 | Self::Q5_1 => small(&block[4..], scale, half(block, 2), values),
                Self::Q8_0 => {
                    for (value, &level) in values.iter_mut().zip(&block[2..]) {
                        *value = scale * f32::from(level.cast_signed());
                    }
                }
                Self::Q4K | Self::Q5K => with_minimums(block, values),
                Self::Q6K => six_bits(block, values),
            }
        }
    }
}

fn half(block: &[u8], at: usize) -> f32 {
    f16::from_le_bytes([block[at], block[at + 1]]).to_f32()
}

/// Any word of fifth bits, then 16 bytes: their low halves are the first 16 values.
fn small(levels: &[u8], scale: f32, offset: f32, values: &mut [f32]) {
    let (fifths, nibbles) = levels.split_at(levels.len() - 16);
    let fifths = fifths.try_into().map_or(0, u32::from_le_bytes);
    for (at, value) in values.iter_mut().enumerate() {
        let level = nibbles[at % 16] >> (at / 16 * 4) & 15 | ((fifths >> at & 1) << 4) as u8;
        *value = scale * f32::from(level) + offset;
    }
}

/// Two factors, 12 bytes that hold a 6-bit scale and minimum for each of eight runs, any 32 bytes
/// of fifth bits, and 128 bytes in which two runs share each 32.
fn with_minimums(block: &[u8], values: &mut [f32]) {
    let (packed, (fifths, nibbles)) = (&block[4..16], block[16..].split_at(block.len() - 144));
    for (run, values) in values.chunks_exact_mut(32).enumerate() {
        let [scale, minimum] = [0, 1].map(|which| {
            let first_four = packed[which * 4 + run % 4];
            let level = match run {
                0..4 => first_four & 63,
                _ => packed[run + 4] >> (which * 4) & 15 | first_four >> 6 << 4,
            };
            half(block, 2 * which) * f32::from(level)
        });
        for (at, value) in values.iter_mut().enumerate() {
            let fifth = fifths.get(at).map_or(0, |bits| bits >> run & 1);
            *value = scale
                * f32::from(nibbles[run / 2 * 32 + at] >> (run % 2 * 4) & 15 | fifth << 4)
                - minimum;
        }
    }
}

/// 128 bytes of low halves, 64 of top pairs, a signed scale for each 16 values, and a factor.
fn six_bits(block: &[u8], values: &mut [f32]) {
    let factor = half(block, 208);
    for (at, value) in values.iter_mut().enumerate() {
        let (part, within) = (at / 128, at % 128);
        let low = block[part * 64 + within % 64] >> (within / 64 * 4) & 15;
        let high = block[128 + part * 32 + within % 32] >> (within / 32 * 2) & 3;
        *value = factor
            * f32::from(block[192 + at / 16].cast_signed())
            * (f32::from(low | high << 4) - 32.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(serde::Deserialize)]
    struct Case {
        r#type: u32,
        bytes: Vec<u8>,
        values: Vec<f32>,
    }

    #[test]
    fn random_blocks_decode_as_the_gguf_package_has_them() {
        let cases: Vec<Case> =
            serde_json::from_str(include_str!("../../../tests/fixtures/gguf_blocks.json")).unwrap();
        assert_eq!(cases.len(), 8);
        for Case { r#type, bytes, values } in cases {
            let (blocks, mut found) = (Blocks::of_type(r#type).unwrap(), vec![0.0; values.len()]);
            blocks.decode(&bytes, &mut found);
            assert_eq!(found, values, "{blocks:?}");
        }
    }
}
