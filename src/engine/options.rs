//! How a model is loaded, and what came of it.

use serde::{Deserialize, Serialize};

use crate::backend::{Device, DeviceInfo};
use crate::kv::KvFormat;
use crate::quant::Quant;

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
pub struct LoadOptions {
    /// Default `auto`: a hardware GPU if there is one, and otherwise the CPU.
    pub device: Option<Device>,
    /// Default `q8`, or `q4` for a GGUF file of Q4_0.
    pub quant: Option<Quant>,
    /// Threads of the native CPU backend. Default: one for each core.
    #[cfg_attr(test, ts(skip))]
    pub threads: Option<usize>,
    /// The most memory that cached KV may take, in MiB. Default 2048 on a native CPU, else 1024.
    pub cache_mb: Option<usize>,
    /// How cached keys and values are kept. Default `f16`.
    pub kv: Option<KvFormat>,
}

/// How many of the model's weights have been read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct LoadProgress {
    #[cfg_attr(test, ts(type = "number"))]
    pub done: u64,
    #[cfg_attr(test, ts(type = "number"))]
    pub total: u64,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", serde(rename_all = "camelCase"))]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename_all = "camelCase"))]
pub struct ModelInfo {
    /// The same for any quantisation of the same weights. A calibration is filed under it.
    pub id: String,
    /// The name of the calibration that is shipped for this model, if there is one.
    #[cfg_attr(test, ts(type = "string | null"))]
    pub calibration: Option<&'static str>,
    pub device: DeviceInfo,
    pub quant: Quant,
    pub layers: usize,
    /// Of the residual stream.
    pub width: usize,
    /// In each layer's own KB: the width of its feed-forward step.
    pub entries: usize,
    /// How many positions the model can attend over.
    pub window: usize,
    #[cfg_attr(test, ts(type = "number"))]
    pub weight_bytes: u64,
}
