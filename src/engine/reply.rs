//! What follows the prompt: generated tokens, or the scores of given ones.

use std::collections::HashMap;
use std::ops::Range;

use super::goal::{Generation, Goal};
use super::model::Model;
use super::reading::Label;
use super::request::{Answer, BlockRead, FinishReason};
use super::watch::Watch;
use crate::batch::{Batch, MAX_SCORED_ROWS, Output, PageId, Pass, Pick, Span};
use crate::error::{Result, bail};
use crate::text::{TextStream, Tokenizer};

/// A block that the reply reads, and its part of the context.
pub struct Read {
    pub label: Label,
    pub spans: Range<usize>,
    pub attention: f64,
}

impl Read {
    fn paid(&self, attention: &[f32]) -> f64 {
        attention[self.spans.clone()].iter().sum::<f32>().into()
    }
}

/// Adds up the shares of each block's parts.
fn by_block(reads: &[Read], with_excerpts: bool, share: impl Fn(&Read) -> f64) -> Vec<BlockRead> {
    let (mut blocks, mut places) = (Vec::new(), HashMap::new());
    for read @ Read { label: Label { block, excerpt }, .. } in reads {
        let at = *places.entry(block).or_insert_with(|| {
            blocks.push(BlockRead { id: block.clone(), attention: 0.0, excerpts: None });
            blocks.len() - 1
        });
        blocks[at].attention += share(read) as f32;
        if let Some(excerpt) = excerpt.as_ref().filter(|_| with_excerpts) {
            blocks[at].excerpts.get_or_insert_default().push(excerpt.clone());
        }
    }
    blocks
}

/// A block of its own, which opens with the prompt's last token.
pub struct Reply {
    pub context: Vec<Span>,
    pub origin: usize,
    pub pages: Vec<PageId>,
    pub reads: Vec<Read>,
    /// The prompt's last token, then those picked so far; or then all that are to be scored.
    pub tokens: Vec<u32>,
    pub picked: usize,
    pub limit: usize,
    pub kind: Kind,
}

pub enum Kind {
    Generate { stream: TextStream, ignores_end: bool, stopped: bool },
    Score { logprobs: Vec<f32>, greedy: Vec<bool> },
}

impl Kind {
    /// Also returns the tokens to score.
    pub fn new(goal: Goal, before: Vec<u32>, tokenizer: &Tokenizer) -> (Self, Vec<u32>) {
        match goal {
            Goal::Generate(Generation { stops, ignores_end, .. }) => {
                let stream = TextStream::new(tokenizer, before, stops);
                (Self::Generate { stream, ignores_end, stopped: false }, Vec::new())
            }
            Goal::Score(tokens) => {
                (Self::Score { logprobs: Vec::new(), greedy: Vec::new() }, tokens)
            }
        }
    }
}

impl Reply {
    pub fn is_over(&self) -> bool {
        self.picked == self.limit || matches!(self.kind, Kind::Generate { stopped: true, .. })
    }

    pub fn next_batch(&self, decode_rows: usize, is_single: bool) -> Batch {
        // The first token goes alone, so that it is shown at once.
        let most = match self.kind {
            _ if self.picked == 0 || is_single => 1,
            Kind::Generate { .. } => decode_rows,
            Kind::Score { .. } => MAX_SCORED_ROWS,
        };
        self.batch(self.picked..self.limit.min(self.picked + most))
    }

    /// The last row that was accepted, once more.
    pub fn last_row(&self) -> Batch {
        self.batch(self.picked - 1..self.picked)
    }

    pub fn batch(&self, positions: Range<usize>) -> Batch {
        let is_scored = positions.start > 0 && matches!(self.kind, Kind::Score { .. });
        let pass = if is_scored { Pass::Score } else { Pass::Decode };
        let known = |at: usize| self.tokens.get(at).copied().unwrap_or(0);
        let tokens: Vec<u32> = positions.clone().map(known).collect();
        let mut batch = Batch::new(pass);
        batch.push(&tokens, positions.start, &self.pages, &self.context);
        batch.set_origin(self.origin);
        batch.rows.iter_mut().for_each(|row| row.target = known(row.position as usize + 1));
        batch.trace = pass == Pass::Decode && !self.reads.is_empty();
        batch
    }

    /// Takes a batch's picks up to the end of the reply or a change of facts, and returns the text that they add.
    pub fn accept(&mut self, output: &Output, model: &Model, watch: &mut Watch) -> Result<String> {
        for (row, &Pick { token, target_logprob }) in output.picks.iter().enumerate() {
            if token == Pick::NOT_FINITE {
                bail!(NotFinite, "the model's logits hold NaN or infinity");
            }
            if let Some(recall) = &mut watch.recall
                && recall.objects_to(token, &model.tokenizer)?
            {
                break;
            }
            self.picked += 1;
            if let Some(attention) = output.attention.get(row) {
                for read in &mut self.reads {
                    read.attention += read.paid(attention);
                }
            }
            match &mut self.kind {
                Kind::Generate { stream, ignores_end, stopped } => {
                    self.tokens.push(token);
                    *stopped = (model.end_tokens.contains(&token) && !*ignores_end)
                        || stream.push(token)?;
                }
                Kind::Score { logprobs, greedy } => {
                    logprobs.push(target_logprob);
                    greedy.push(token == self.tokens[self.picked]);
                }
            }
            let record = output.records.get(row).map_or(&[][..], Vec::as_slice);
            let all_heads = (model.shape.layers * model.shape.heads) as f64;
            let blocks = || {
                let attention = output.attention.get(row);
                attention.map_or(Vec::new(), |it| {
                    by_block(&self.reads, false, |read| read.paid(it) / all_heads)
                })
            };
            watch.observe(record, self.tokens[self.picked], blocks, model)?;
            if self.is_over() || !watch.is_ready() {
                break;
            }
        }
        let is_over = self.is_over();
        let Kind::Generate { stream, .. } = &mut self.kind else { return Ok(String::new()) };
        if is_over {
            stream.end(&model.tokenizer)?;
        }
        Ok(stream.take())
    }

    pub fn complete(self, answer: &mut Answer) {
        answer.usage.completion_tokens = self.picked;
        let total =
            self.reads.iter().map(|read| read.attention).sum::<f64>().max(f64::MIN_POSITIVE);
        answer.blocks = by_block(&self.reads, true, |read| read.attention / total);
        match self.kind {
            Kind::Generate { stream, stopped, .. } => {
                stream.text().clone_into(&mut answer.text);
                answer.finish_reason =
                    if stopped { FinishReason::Stop } else { FinishReason::Length };
            }
            Kind::Score { logprobs, greedy } => {
                (answer.logprobs, answer.greedy) = (Some(logprobs), Some(greedy));
            }
        }
    }
}
