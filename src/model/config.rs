//! A model's `config.json`, checked for what the forward pass can honour.

use serde::Deserialize;
use serde_json::Value;

use crate::error::{Result, bail};
use crate::format::{ModelFiles, damaged, missing, read_json};
use crate::program::AttentionShape;

const FILE: &str = "config.json";
/// Longer windows are cut to this. Their KV would not fit any sensible budget.
const MAX_WINDOW: usize = 32_768;

#[derive(Debug, Deserialize)]
pub struct Config {
    pub vocab_size: usize,
    pub hidden_size: usize,
    pub intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    max_position_embeddings: Option<usize>,
    rms_norm_eps: Option<f32>,
    hidden_act: Option<String>,
    rope_theta: Option<f64>,
    rope_scaling: Option<Rope>,
    rope_parameters: Option<Rope>,
    #[serde(default)]
    pub attention_bias: bool,
    #[serde(default)]
    pub mlp_bias: bool,
    #[serde(default)]
    pub tie_word_embeddings: bool,
    #[serde(default)]
    pub eos_token_id: Value,
}

#[derive(Debug, Deserialize)]
struct Rope {
    rope_theta: Option<f64>,
    rope_type: Option<String>,
    r#type: Option<String>,
}

impl Config {
    pub async fn read(files: &impl ModelFiles) -> Result<Self> {
        let json: Value = read_json(files, FILE).await?.ok_or_else(|| missing(FILE))?;
        if json["model_type"] != "llama" {
            let found = &json["model_type"];
            bail!(UnsupportedModel, "the architecture {found} is not supported; only \"llama\" is");
        }
        let config: Self = serde_json::from_value(json).map_err(|error| damaged(FILE, error))?;
        config.check()?;
        Ok(config)
    }

    fn check(&self) -> Result<()> {
        let shape = self.attention();
        for (name, size, most) in [
            ("vocab_size", self.vocab_size, 1 << 19),
            ("hidden_size", self.hidden_size, 1 << 14),
            ("intermediate_size", self.intermediate_size, 1 << 16),
            ("num_hidden_layers", shape.layers, 256),
            ("num_attention_heads", shape.heads, 128),
            ("num_key_value_heads", shape.kv_heads, shape.heads),
            ("head_dim", shape.head_size, AttentionShape::MAX_HEAD_SIZE),
            ("max_position_embeddings", self.window(), MAX_WINDOW),
        ] {
            if !(1..=most).contains(&size) {
                bail!(UnsupportedModel, "{name} is {size}; it must be from 1 to {most}");
            }
        }
        if !shape.heads.is_multiple_of(shape.kv_heads)
            || shape.heads_per_kv() > AttentionShape::MAX_HEADS_PER_KV
        {
            let AttentionShape { heads, kv_heads, .. } = shape;
            bail!(
                UnsupportedModel,
                "{heads} attention heads cannot share {kv_heads} key-value heads"
            );
        }
        let step = AttentionShape::HEAD_SIZE_STEP;
        if !shape.head_size.is_multiple_of(step) {
            bail!(
                UnsupportedModel,
                "head_dim is {}; it must be a multiple of {step}",
                shape.head_size
            );
        }
        if let Some(activation) = self.hidden_act.as_ref().filter(|&name| name != "silu") {
            bail!(
                UnsupportedModel,
                "the activation {activation:?} is not supported; only \"silu\" is"
            );
        }
        let mut scalings = self.ropes().flat_map(|rope| [&rope.rope_type, &rope.r#type]).flatten();
        if let Some(scaling) = scalings.find(|&kind| kind != "default") {
            bail!(UnsupportedModel, "the RoPE scaling {scaling:?} is not supported");
        }
        Ok(())
    }

    fn ropes(&self) -> impl Iterator<Item = &Rope> {
        self.rope_parameters.iter().chain(&self.rope_scaling)
    }

    pub fn attention(&self) -> AttentionShape {
        let heads = self.num_attention_heads;
        AttentionShape {
            layers: self.num_hidden_layers,
            heads,
            kv_heads: self.num_key_value_heads.unwrap_or(heads),
            head_size: self.head_dim.unwrap_or(self.hidden_size / heads.max(1)),
        }
    }

    pub fn window(&self) -> usize {
        self.max_position_embeddings.unwrap_or(2048).min(MAX_WINDOW)
    }

    pub fn norm_epsilon(&self) -> f32 {
        self.rms_norm_eps.unwrap_or(1e-6)
    }

    pub fn rope_theta(&self) -> f64 {
        self.ropes().find_map(|rope| rope.rope_theta).or(self.rope_theta).unwrap_or(10_000.0)
    }
}
