//! Small language models over a graph of cached blocks, on WebGPU and CPU SIMD.

mod error;
pub mod graph;

pub use error::{Error, ErrorCode, Result};
