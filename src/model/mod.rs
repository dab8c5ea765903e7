//! From a checkpoint to a program and its weights.

mod bert;
mod blueprint;
mod config;
mod llama;
mod weights;

pub use self::bert::Bert;
pub use self::llama::Llama;
pub use self::weights::{Loaded, load};
