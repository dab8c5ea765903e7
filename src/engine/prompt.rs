//! Checks a request and turns it into tokens.

use std::hash::{BuildHasher, RandomState};
use std::rc::Rc;

use web_time::{SystemTime, UNIX_EPOCH};

use super::request::Request;
use crate::batch::Sampling;
use crate::error::{Result, bail};
use crate::layout::{Node, Positions};
use crate::text::{Message, Tokenizer};

const DEFAULT_MAX_TOKENS: u32 = 256;
const MAX_HOPS: u32 = 16;
/// Below this, dividing by the temperature could overflow, and the draw is greedy anyway.
const LEAST_TEMPERATURE: f32 = 1e-6;
/// Ends each block of a chat message, as paragraphs do in a plain prompt.
const BLOCK_END: &str = "\n\n";

pub struct Prompt {
    pub prefix: Vec<u32>,
    pub nodes: Vec<Node>,
    pub positions: Positions,
    pub hops: u32,
    /// Never empty.
    pub question: Vec<u32>,
    pub goal: Goal,
}

pub enum Goal {
    Generate(Generation),
    Score(Vec<u32>),
}

pub struct Generation {
    pub max_tokens: usize,
    pub sampling: Sampling,
    pub stops: Vec<String>,
    /// Whether the answer goes on from the question's own text.
    pub continues_prompt: bool,
    /// Benchmarks need a fixed number of tokens.
    pub ignores_end: bool,
}

impl Prompt {
    pub fn new(request: &Request, tokenizer: &Tokenizer) -> Result<Self> {
        let hops = request.hops.unwrap_or(1);
        if hops > MAX_HOPS {
            bail!(InvalidRequest, "hops is {hops}; it must be at most {MAX_HOPS}");
        }
        let goal = match &request.continuation {
            Some(text) => Goal::Score(tokenizer.encode_text(text)?),
            None => Goal::Generate(generation(request)?),
        };
        let nodes = nodes(request, tokenizer)?;
        let (prefix, question) = frame(request, tokenizer, nodes.is_empty())?;
        if question.is_empty() {
            bail!(InvalidRequest, "the prompt is empty; it needs at least one token");
        }
        let positions = request.positions.unwrap_or_default();
        Ok(Self { prefix, nodes, positions, hops, question, goal })
    }

    pub fn tokens(&self) -> impl Iterator<Item = u32> {
        let blocks = self.nodes.iter().flat_map(|node| &*node.tokens);
        self.prefix.iter().chain(blocks).chain(&self.question).copied()
    }
}

fn nodes(request: &Request, tokenizer: &Tokenizer) -> Result<Vec<Node>> {
    let Some(graph) = &request.graph else { return Ok(Vec::new()) };
    let node = |(block, sources): (&crate::graph::Block, _)| {
        let end = if request.question.is_some() && !block.text.is_empty() { BLOCK_END } else { "" };
        let tokens = Rc::from(tokenizer.encode_text(&format!("{}{end}", block.text))?);
        Ok(Node { id: block.id.clone(), tokens, sources })
    };
    graph.blocks.iter().zip(graph.sources()?).map(node).collect()
}

/// The tokens before and after the blocks.
fn frame(
    request: &Request,
    tokenizer: &Tokenizer,
    no_blocks: bool,
) -> Result<(Vec<u32>, Vec<u32>)> {
    match (&request.question, &request.prompt) {
        (Some(_), Some(_)) | (None, None) => {
            bail!(InvalidRequest, "a request needs either a question or a prompt")
        }
        (Some(_), None) if request.prefix.is_some() => {
            bail!(InvalidRequest, "prefix goes with prompt; with a question, use system")
        }
        (None, Some(_)) if request.system.is_some() => {
            bail!(InvalidRequest, "system goes with question; with a prompt, use prefix")
        }
        (None, Some(prompt)) => {
            let prefix = request.prefix.as_deref().unwrap_or_default();
            Ok((tokenizer.encode_markup(prefix)?, tokenizer.encode_markup(prompt)?))
        }
        (Some(question), None) => {
            let system = request.system.iter().map(|content| Message { role: "system", content });
            let messages: Vec<_> =
                system.chain([Message { role: "user", content: question }]).collect();
            let (before, after) = tokenizer.template.render(&messages, messages.len() - 1)?;
            let prefix = tokenizer.encode_pieces(&before)?;
            if !no_blocks {
                return Ok((prefix, tokenizer.encode_pieces(&after)?));
            }
            // With nothing between the two, a token may span the cut.
            let whole = tokenizer.encode_pieces(&[before, after].concat())?;
            Ok(match whole.strip_prefix(&prefix[..]) {
                Some(question) => (prefix, question.to_vec()),
                None => (Vec::new(), whole),
            })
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
        bail!(InvalidRequest, "top_p is {top_p}; it must be above 0 and at most 1");
    }
    if !(0.001..=1000.0).contains(&repetition_penalty) {
        bail!(
            InvalidRequest,
            "repetition_penalty is {repetition_penalty}; it must be from 0.001 to 1000"
        );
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
        seed: (seed ^ seed >> 32) as u32,
    };
    Ok(Generation {
        max_tokens: request.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS) as usize,
        sampling,
        stops,
        continues_prompt: request.prompt.is_some(),
        ignores_end: false,
    })
}
