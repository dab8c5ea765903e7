//! What every family's `config.json` has, checked for what the kernels can honour.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::{Result, bail};
use crate::format::damaged;
use crate::kv::KvFormat;
use crate::program::AttentionShape;

const FILE: &str = "config.json";
/// Longer windows are cut to this. Their KV would not fit any sensible budget.
const MAX_WINDOW: usize = 32_768;

pub fn family(config: &Value) -> &str {
    config["model_type"].as_str().unwrap_or_default()
}

pub fn parse<T: DeserializeOwned>(config: &Value) -> Result<T> {
    T::deserialize(config).map_err(|error| damaged(FILE, error))
}

pub fn check_choice(setting: &str, found: Option<&str>, supported: &str) -> Result<()> {
    match found {
        Some(found) if found != supported => {
            bail!(
                UnsupportedModel,
                "the {setting} {found:?} is not supported here; only {supported:?} is"
            )
        }
        _ => Ok(()),
    }
}

#[derive(Clone, Copy, Deserialize)]
pub struct Sizes {
    pub vocab_size: usize,
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub num_key_value_heads: Option<usize>,
    pub head_dim: Option<usize>,
    pub max_position_embeddings: Option<usize>,
}

impl Sizes {
    pub fn check(&self) -> Result<()> {
        let shape = self.attention(KvFormat::default());
        for (name, size, most) in [
            ("vocab_size", self.vocab_size, 1 << 19),
            ("hidden_size", self.hidden_size, 1 << 14),
            ("intermediate_size", self.intermediate_size, 1 << 16),
            ("num_hidden_layers", shape.layers, 256),
            ("num_attention_heads", shape.heads, 128),
            ("num_key_value_heads", shape.kv_heads, shape.heads),
            ("head_dim", shape.head_size, AttentionShape::MAX_HEAD_SIZE),
            ("max_position_embeddings", self.positions(), MAX_WINDOW),
        ] {
            if !(1..=most).contains(&size) {
                bail!(UnsupportedModel, "{name} is {size}; it must be from 1 to {most}");
            }
        }
        let AttentionShape { heads, kv_heads, head_size, .. } = shape;
        if !heads.is_multiple_of(kv_heads)
            || shape.heads_per_kv() > AttentionShape::MAX_HEADS_PER_KV
        {
            bail!(
                UnsupportedModel,
                "{heads} attention heads cannot share {kv_heads} key-value heads"
            );
        }
        let step = AttentionShape::HEAD_SIZE_STEP;
        if !head_size.is_multiple_of(step) {
            bail!(UnsupportedModel, "head_dim is {head_size}; it must be a multiple of {step}");
        }
        Ok(())
    }

    pub fn attention(&self, kv_format: KvFormat) -> AttentionShape {
        let heads = self.num_attention_heads;
        AttentionShape {
            layers: self.num_hidden_layers,
            heads,
            kv_heads: self.num_key_value_heads.unwrap_or(heads),
            head_size: self.head_dim.unwrap_or(self.hidden_size / heads.max(1)),
            kv_format,
        }
    }

    pub fn positions(&self) -> usize {
        self.max_position_embeddings.unwrap_or(2048).min(MAX_WINDOW)
    }
}
