//! The frequencies at which rotary positions turn.

use std::f64::consts::TAU;

use serde::Deserialize;

use crate::error::{Result, bail};

/// `rope_scaling` or `rope_parameters`.
#[derive(Default, Deserialize)]
pub struct Rope {
    pub rope_theta: Option<f64>,
    rope_type: Option<String>,
    r#type: Option<String>,
    factor: Option<f64>,
    low_freq_factor: Option<f64>,
    high_freq_factor: Option<f64>,
    original_max_position_embeddings: Option<f64>,
}

impl Rope {
    fn kind(&self) -> &str {
        self.rope_type.as_deref().or(self.r#type.as_deref()).unwrap_or("default")
    }

    pub fn is_scaled(&self) -> bool {
        self.kind() != "default"
    }

    /// Whether the checkpoint has a tensor that the frequencies are still to be divided by.
    pub fn has_factors(&self) -> bool {
        self.kind() == "factors"
    }

    /// One for each pair of a head.
    pub fn frequencies(&self, theta: f64, head_size: usize) -> Result<Vec<f64>> {
        let pairs = head_size / 2;
        let plain = (0..pairs).map(|pair| theta.powf(-(pair as f64) / pairs as f64));
        let scaling = [
            self.factor,
            self.low_freq_factor,
            self.high_freq_factor,
            self.original_max_position_embeddings,
        ];
        match (self.kind(), scaling) {
            ("default" | "factors", _) => Ok(plain.collect()),
            // Pairs that turn seldom in the original window slow down, and those that turn often do not.
            ("llama3", [Some(factor), Some(low), Some(high), Some(window)]) if low < high => {
                let scaled = |frequency: f64| {
                    let kept = ((window * frequency / TAU - low) / (high - low)).clamp(0.0, 1.0);
                    frequency * (kept + (1.0 - kept) / factor)
                };
                Ok(plain.map(scaled).collect())
            }
            ("llama3", _) => {
                bail!(ModelDamaged, "config.json lacks sound factors for its RoPE scaling")
            }
            (other, _) => bail!(
                UnsupportedModel,
                "the RoPE scaling {other:?} is not supported; only \"llama3\" is"
            ),
        }
    }
}

/// For each position, the cosine and sine of each pair.
pub fn rotations(frequencies: &[f64], positions: usize) -> Vec<f32> {
    let angles =
        (0..positions).flat_map(|position| frequencies.iter().map(move |it| position as f64 * it));
    angles.map(f64::sin_cos).flat_map(|(sin, cos)| [cos as f32, sin as f32]).collect()
}
