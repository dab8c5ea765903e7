//! From a checkpoint to a program and its weights.

mod blueprint;
mod config;
mod llama;
mod weights;

pub use self::config::Config;
pub use self::llama::blueprint;
pub use self::weights::load_weights;
