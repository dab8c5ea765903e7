//! What a tiny model should answer, worked out from `docs/graph-kv.md` in the plainest way.
//! It shares no code with the crate's layout or backends.

mod forward;
mod layout;
mod order;

use std::collections::BTreeMap;
use std::ops::Range;

pub use forward::softmax;
use forward::{Mask, Matrix, forward};
pub use layout::{Encoding, lay_out};
use weftlm::Request;

use crate::tiny::TinyModel;
use crate::tiny::tokens::encode;

/// The model's view of each token of an answer, given the tokens before it.
pub struct Prediction {
    pub answer: Vec<u32>,
    pub logits: Matrix,
    /// For each block read: the attention on its tokens at each step.
    pub block_attention: BTreeMap<String, Vec<f64>>,
    /// For the last step: by layer and head, the attention on each token of each block read.
    pub last_heads: BTreeMap<String, Vec<Matrix>>,
}

impl Prediction {
    /// Follows `answer` after a raw request.
    pub fn of(model: &TinyModel, request: &Request, answer: &str) -> Self {
        Self::from_layout(model, lay_out(request), encode(answer))
    }

    pub fn of_continuation(model: &TinyModel, request: &Request) -> Self {
        Self::of(model, request, request.continuation.as_deref().unwrap())
    }

    pub fn from_layout(model: &TinyModel, mut encodings: Vec<Encoding>, answer: Vec<u32>) -> Self {
        encodings.last_mut().unwrap().tokens.extend(&answer[..answer.len() - 1]);
        let mut tokens = Vec::new();
        let mut rows = Vec::new();
        for encoding in &encodings {
            rows.push(tokens.len()..tokens.len() + encoding.tokens.len());
            tokens.extend(&encoding.tokens);
        }
        let output = forward(model, &tokens, &dense_mask(&encodings, &rows));

        let first_step = tokens.len() - answer.len();
        let block_attention = (encodings.last().unwrap().reads.iter())
            .filter_map(|read| {
                let on_block = |step: &Vec<f64>| step[rows[read.encoding].clone()].iter().sum();
                let steps = output.attention[first_step..].iter().map(on_block).collect();
                Some((encodings[read.encoding].block_id.clone()?, steps))
            })
            .collect();
        let last_heads = (encodings.last().unwrap().reads.iter())
            .filter_map(|read| {
                let on_block = |head: &Vec<f64>| head[rows[read.encoding].clone()].to_vec();
                let layers = output
                    .last_heads
                    .chunks(model.shape.heads)
                    .map(|it| it.iter().map(on_block).collect());
                Some((encodings[read.encoding].block_id.clone()?, layers.collect()))
            })
            .collect();
        Self { last_heads, answer, logits: output.logits[first_step..].to_vec(), block_attention }
    }

    pub fn logprobs(&self) -> Vec<f64> {
        let steps = self.logits.iter().zip(&self.answer);
        steps.map(|(logits, &token)| softmax(logits)[token as usize].ln()).collect()
    }

    /// For each token, its logit less that of its best rival. A positive lead means greedy.
    pub fn leads(&self) -> Vec<f64> {
        let lead = |(logits, &token): (&Vec<f64>, &u32)| {
            let mut rivals = logits.clone();
            rivals.remove(token as usize) - rivals.into_iter().fold(f64::MIN, f64::max)
        };
        self.logits.iter().zip(&self.answer).map(lead).collect()
    }

    /// Each block's share of the attention that blocks got in the first `steps` steps.
    pub fn shares(&self, steps: usize) -> BTreeMap<String, f64> {
        let sum = |attention: &Vec<f64>| attention[..steps].iter().sum::<f64>();
        let total: f64 = self.block_attention.values().map(sum).sum();
        self.block_attention.iter().map(|(id, paid)| (id.clone(), sum(paid) / total)).collect()
    }
}

fn dense_mask(encodings: &[Encoding], rows: &[Range<usize>]) -> Mask {
    let size = rows.last().unwrap().end;
    let mut mask = vec![vec![None; size]; size];
    for (encoding, own_rows) in encodings.iter().zip(rows) {
        for (row, position) in own_rows.clone().zip(encoding.start..) {
            let own = (own_rows.start..row + 1).zip(encoding.start..);
            let read = encoding.reads.iter().flat_map(|r| rows[r.encoding].clone().zip(r.start..));
            for (column, key_position) in own.chain(read) {
                mask[row][column] = Some(position - key_position);
            }
        }
    }
    mask
}
