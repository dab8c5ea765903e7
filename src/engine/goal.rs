//! What a request wants after its prompt, checked.

use std::hash::{BuildHasher, RandomState};

use web_time::{SystemTime, UNIX_EPOCH};

use super::request::Request;
use crate::batch::Sampling;
use crate::error::{Result, bail};
use crate::text::Tokenizer;

pub const DEFAULT_MAX_TOKENS: u32 = 256;
/// Below this, dividing by the temperature could overflow, and the draw is greedy anyway.
const LEAST_TEMPERATURE: f32 = 1e-6;
const IN_JAVASCRIPT: bool = cfg!(target_arch = "wasm32");
const TOP_P: &str = if IN_JAVASCRIPT { "topP" } else { "top_p" };
const PENALTY: &str = if IN_JAVASCRIPT { "repetitionPenalty" } else { "repetition_penalty" };

pub enum Goal {
    Generate(Generation),
    Score(Vec<u32>),
}

pub struct Generation {
    pub max_tokens: usize,
    pub sampling: Sampling,
    pub stops: Vec<String>,
    /// Benchmarks need a fixed number of tokens.
    pub ignores_end: bool,
}

impl Goal {
    pub fn new(request: &Request, tokenizer: &Tokenizer) -> Result<Self> {
        Ok(match &request.continuation {
            Some(text) => Self::Score(tokenizer.encode_text(text)?),
            None => Self::Generate(generation(request)?),
        })
    }

    /// The fewest positions that the reply needs, and the most that it can use.
    pub fn token_range(&self) -> (usize, usize) {
        match self {
            Self::Generate(generation) => (1, generation.max_tokens),
            Self::Score(tokens) => (tokens.len().max(1), tokens.len()),
        }
    }
}

fn generation(request: &Request) -> Result<Generation> {
    let temperature = request.temperature.unwrap_or(0.0);
    let top_p = request.top_p.unwrap_or(1.0);
    let repetition_penalty = request.repetition_penalty.unwrap_or(1.0);
    if !(0.0..=1000.0).contains(&temperature) {
        bail!(InvalidRequest, "temperature is {temperature}; it must be from 0 to 1000");
    }
    if !(top_p > 0.0 && top_p <= 1.0) {
        bail!(InvalidRequest, "{TOP_P} is {top_p}; it must be above 0 and at most 1");
    }
    if !(0.001..=1000.0).contains(&repetition_penalty) {
        bail!(InvalidRequest, "{PENALTY} is {repetition_penalty}; it must be from 0.001 to 1000");
    }
    let stops = request.stop.clone().unwrap_or_default();
    if stops.iter().any(String::is_empty) {
        bail!(InvalidRequest, "a stop string is empty");
    }
    // `RandomState` has no entropy of its own in wasm.
    let random = || RandomState::new().hash_one(SystemTime::now().duration_since(UNIX_EPOCH).ok());
    let seed = request.seed.unwrap_or_else(random);
    let sampling = Sampling {
        repetition_penalty,
        temperature: if temperature < LEAST_TEMPERATURE { 0.0 } else { temperature },
        top_k: request.top_k.unwrap_or(0),
        top_p,
        seed: xxhash_rust::xxh3::xxh3_64(&seed.to_le_bytes()) as u32,
    };
    Ok(Generation {
        max_tokens: request.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS) as usize,
        sampling,
        stops,
        ignores_end: false,
    })
}
