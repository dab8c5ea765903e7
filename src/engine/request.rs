//! What callers ask for and get back. JSON uses these names; JavaScript has them in camelCase.

use serde::{Deserialize, Serialize};

use super::heads::Heads;
use crate::graph::{Graph, Splitter};
use crate::kb::{Fact, Facts};
use crate::layout::Positions;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(target_arch = "wasm32", serde(rename_all = "camelCase"))]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename_all = "camelCase", optional_fields))]
pub struct Request {
    /// Goes through the model's chat template. Give this or `prompt`.
    pub question: Option<String>,
    /// With `question`: a system message in place of the template's own.
    pub system: Option<String>,
    /// With `question`: the conversation so far. Its KV is found in the cache.
    pub history: Option<Vec<Exchange>>,
    /// Raw text to continue. The prefix, each block and the prompt are tokenised apart.
    pub prompt: Option<String>,
    /// With `prompt`: raw text ahead of the blocks.
    pub prefix: Option<String>,
    pub graph: Option<Graph>,
    /// Where blocks sit when they are read. Default `packed`.
    pub positions: Option<Positions>,
    /// How many steps along edges a block's encoding sees. Default 1.
    pub hops: Option<u32>,
    /// With `packed`: read blocks whole, by just the edges given. The other positions always do.
    pub exact: Option<bool>,
    /// Unless exact: how many sources a block reads. Default 3.
    pub max_sources: Option<usize>,
    /// The most tokens of blocks to read. Default 2048; if exact, all that fit the model.
    pub budget: Option<usize>,
    /// Read these blocks and their sources, in place of those that the question finds.
    pub focus: Option<Vec<String>>,
    /// How the long blocks of `graph` are split. Default `plain`.
    pub splitter: Option<Splitter>,
    /// Default 256. The answer also ends when the model's window is full.
    pub max_tokens: Option<u32>,
    /// Default 0, which is greedy.
    pub temperature: Option<f32>,
    /// Default 0, which keeps every token.
    pub top_k: Option<u32>,
    /// Default 1, which keeps every token.
    pub top_p: Option<f32>,
    /// Lowers tokens that the prompt or the answer already holds. Default 1, which is off.
    pub repetition_penalty: Option<f32>,
    /// Makes sampling repeatable. Random by default.
    #[cfg_attr(test, ts(type = "number", optional))]
    pub seed: Option<u64>,
    /// The answer ends before the first of these.
    pub stop: Option<Vec<String>>,
    /// Score this text in place of generating.
    pub continuation: Option<String>,
    /// Facts to answer by. They take no prompt tokens.
    #[cfg_attr(test, ts(as = "Option<Vec<Fact>>", optional))]
    pub facts: Option<Facts>,
    /// Report, for each token, its attention on each block and how each admitted fact scored.
    pub trace: Option<bool>,
    /// Report where this token of the answer looked, by layer, head and token. Counted from 0.
    pub heads_of: Option<usize>,
    /// Report, for each token and layer, this many of the model's own entries: those that fire most.
    pub inspect: Option<usize>,
    /// Scales the weights of some of the model's own entries.
    pub scales: Option<Vec<EntryScale>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct EntryScale {
    pub layer: usize,
    pub entry: usize,
    /// 0 switches the entry off.
    pub scale: f32,
}

impl Request {
    pub(super) fn is_exact(&self) -> bool {
        self.exact == Some(true) || self.positions.unwrap_or_default() != Positions::Packed
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Exchange {
    pub question: String,
    pub answer: String,
}

#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(target_arch = "wasm32", serde(rename_all = "camelCase"))]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename_all = "camelCase", optional_fields))]
pub struct Answer {
    pub text: String,
    pub finish_reason: FinishReason,
    /// With `continuation`: the natural log of each token's probability.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub logprobs: Option<Vec<f32>>,
    /// With `continuation`: whether each token was the likeliest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub greedy: Option<Vec<bool>>,
    pub usage: Usage,
    pub timings: Timings,
    /// The blocks read, in the order that they were laid out.
    pub blocks: Vec<BlockRead>,
    /// The facts that fired, in the order that they first did.
    pub facts: Vec<FactFired>,
    /// With `trace` or `inspect`: one for each token generated or scored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace: Option<Vec<TokenTrace>>,
    /// With `heads_of`, if the answer got as far as that token.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub heads: Option<Heads>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct FactFired {
    pub id: String,
    /// Of the entry for its object's first token.
    pub weight: f32,
    pub subject: String,
    pub relation: String,
    pub object: String,
}

impl FactFired {
    pub(super) fn new(fact: &Fact, weight: f32) -> Self {
        let Fact { subject, relation, object, .. } = fact.clone();
        Self { id: fact.id().to_owned(), weight, subject, relation, object }
    }
}

/// What went on at the position that this token follows.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", serde(rename_all = "camelCase"))]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename_all = "camelCase", optional_fields))]
pub struct TokenTrace {
    pub token: String,
    /// Each block's share of all attention, over layers and heads. Scored tokens after the first
    /// have none.
    pub blocks: Vec<BlockRead>,
    /// With `trace`: the entries of the facts that were admitted. At most one fired.
    pub facts: Vec<FactTrace>,
    /// If one fired: the token that would have been the likeliest without it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub without_facts: Option<String>,
    /// With `inspect`: by layer, strongest first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entries: Option<Vec<EntryTrace>>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct FactTrace {
    pub id: String,
    /// The cosine of the position's query and the entry's key. An object's later tokens have no
    /// key: their score is 0 and their threshold -1.
    pub score: f32,
    pub threshold: f32,
    /// How clearly an object comes next. At 0, the entry cannot fire.
    pub gate: f32,
    /// `gate * (score - threshold)` for the entry that fired, and 0 for the others.
    pub weight: f32,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct EntryTrace {
    pub layer: usize,
    pub entry: usize,
    pub weight: f32,
    /// The tokens that its value, at this weight's sign, would raise most if no layer followed.
    pub promotes: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum FinishReason {
    /// The model ended its turn, or wrote a stop string.
    #[default]
    Stop,
    /// `max_tokens` or the model's window cut the answer short.
    Length,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(target_arch = "wasm32", serde(rename_all = "camelCase"))]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename_all = "camelCase"))]
pub struct Usage {
    /// The prefix, the blocks read and the question.
    pub prompt_tokens: usize,
    /// Tokens run through the model to build the prompt's KV, in all rounds.
    pub computed_tokens: usize,
    /// Prompt tokens whose KV was found in the cache or the store.
    pub cached_tokens: usize,
    /// Tokens generated, with the one that ended the turn; or tokens scored.
    pub completion_tokens: usize,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
#[cfg_attr(target_arch = "wasm32", serde(rename_all = "camelCase"))]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename_all = "camelCase"))]
pub struct Timings {
    pub first_token_ms: f64,
    pub total_ms: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct BlockRead {
    pub id: String,
    /// This block's share of the attention paid to blocks, over all layers, heads and answer
    /// tokens (when scoring, the first token only). The shares add up to 1.
    pub attention: f32,
    /// If the block was long enough to be split: the parts of it that were read.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub excerpts: Option<Vec<String>>,
}

/// What one call of [`Engine::step`](crate::Engine::step) did.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Step {
    /// Of the tokens that the cache lacks, `done` are now encoded.
    Prefill {
        done: usize,
        total: usize,
    },
    /// More of the answer, in whole characters. It may be empty.
    Text {
        text: String,
        /// With `trace`: the tokens that this step added. Their entries promote nothing yet.
        tokens: Vec<TokenTrace>,
    },
    Done {
        answer: Answer,
    },
}
