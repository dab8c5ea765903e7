//! From a checkpoint to a program and its weights.

mod anatomy;
mod bert;
mod blueprint;
mod checkpoint;
mod config;
mod gpt2;
mod llama;
mod packed;
mod rope;
mod weights;

use serde_json::Value;

pub use self::anatomy::Anatomy;
pub use self::bert::Bert;
use self::blueprint::Blueprint;
use self::config::{family, parse};
use self::gpt2::Gpt2;
use self::llama::Llama;
pub use self::weights::{Loaded, load};
use crate::error::{Result, bail};
use crate::kv::KvFormat;

/// The language model that a `config.json` describes.
pub fn language_model(config: &Value, kv_format: KvFormat) -> Result<(Blueprint, Anatomy)> {
    match family(config) {
        "llama" | "qwen2" | "qwen3" => parse::<Llama>(config)?.blueprint(kv_format),
        "gpt2" => parse::<Gpt2>(config)?.blueprint(kv_format),
        other => bail!(
            UnsupportedModel,
            "the architecture {other:?} is not supported here; only llama, qwen2, qwen3 and gpt2 are"
        ),
    }
}
