//! Small language models over a graph of cached blocks, on WebGPU and CPU SIMD.
//!
//! Data flows one way: `graph` → `layout` → `cache` → `batch` → `program` → `backend`.
//! [`Engine`] drives it.

#![forbid(unsafe_code)]

pub mod backend;
pub mod batch;
mod cache;
mod engine;
mod error;
mod format;
pub mod graph;
pub mod kb;
pub mod kv;
mod layout;
mod model;
pub mod program;
pub mod quant;
mod text;
#[cfg(test)]
mod typescript;

pub use backend::{Device, DeviceInfo};
#[cfg(not(target_arch = "wasm32"))]
pub use cache::{FolderStore, replace_file};
pub use cache::{Pending, Store};
pub use engine::*;
pub use error::{Error, ErrorCode, Result};
pub use format::*;
pub use kv::KvFormat;
pub use layout::Positions;
pub use quant::Quant;

/// Reads a [`Request`] or options from JSON, naming the field at fault.
pub fn from_json<T: serde::de::DeserializeOwned>(json: serde_json::Value) -> Result<T> {
    serde_path_to_error::deserialize(json).map_err(|error| {
        let is_fact = error.path().to_string().starts_with("facts");
        if is_fact { ErrorCode::InvalidFact } else { ErrorCode::InvalidRequest }.because(error)
    })
}
