//! Works out which of a plan's encodings the cache lacks, and cuts those into batches.

use std::collections::{HashSet, VecDeque};

use crate::batch::{Batch, MAX_ROWS, MAX_SPANS, PAGE_TOKENS, Pass, Span, spans};
use crate::cache::Cache;
use crate::layout::{Encoding, EncodingId, Frame, Key, Placed, Plan};

pub struct Prefill {
    pub plan: Plan,
    missing: VecDeque<EncodingId>,
    /// How far into the first missing encoding the batches have got.
    position: usize,
    pub done: usize,
    pub total: usize,
}

pub fn pages_for(tokens: usize) -> usize {
    tokens.div_ceil(PAGE_TOKENS)
}

impl Prefill {
    /// Reserves pages for all that `frame` needs and for `reader`. They must fit the cache.
    pub fn reserve(plan: Plan, frame: &Frame, reader: (Key, usize), cache: &mut Cache) -> Self {
        let mut needed = vec![false; plan.encodings.len()];
        let need = |needed: &mut [bool], frame: &Frame| {
            frame.placed.iter().for_each(|placed| needed[placed.encoding.0] = true);
        };
        need(&mut needed, frame);
        let (mut missing, mut used) = (VecDeque::new(), HashSet::new());
        // A cached encoding needs nothing of what it once read.
        for (index, encoding) in plan.encodings.iter().enumerate().rev() {
            if needed[index] && cache.contains(encoding.key) {
                used.insert(encoding.key);
            } else if needed[index] {
                missing.push_front(EncodingId(index));
                need(&mut needed, &encoding.frame);
            }
        }
        let encodings = || missing.iter().map(|&id| plan.get(id));
        let wanted = encodings().map(|encoding| (encoding.key, pages_for(encoding.tokens.len())));
        cache.reserve(&wanted.chain([reader]).collect::<Vec<_>>(), &used);
        let total = encodings().map(|encoding| encoding.tokens.len()).sum();
        Self { plan, missing, position: 0, done: 0, total }
    }

    /// The next batch, and the encodings that it completes. A target may share a batch with its
    /// sources, because each layer writes all rows' KV before any row attends.
    pub fn next_batch(&mut self, cache: &Cache) -> Option<(Batch, Vec<Key>)> {
        let (mut batch, mut completed) = (Batch::new(Pass::Encode), Vec::new());
        while let Some(&id) = self.missing.front().filter(|_| batch.rows.len() < MAX_ROWS) {
            let Encoding { key, tokens, frame } = self.plan.get(id);
            let (context, pages) = (self.context(frame, cache), cache.pages(*key));
            if batch.spans.len() + context.len() + pages.len() > MAX_SPANS && !batch.rows.is_empty()
            {
                break;
            }
            let end = tokens.len().min(self.position + MAX_ROWS - batch.rows.len());
            batch.push(&tokens[self.position..end], self.position, pages, &context);
            self.position = end % tokens.len();
            if end == tokens.len() {
                completed.push(*key);
                self.missing.pop_front();
            }
        }
        self.done += batch.rows.len();
        (!batch.rows.is_empty()).then_some((batch, completed))
    }

    /// The spans that a reader at the end of `frame` attends to.
    pub fn context(&self, frame: &Frame, cache: &Cache) -> Vec<Span> {
        let spans = frame.placed.iter().flat_map(|&Placed { encoding, start }| {
            let Encoding { key, tokens, .. } = self.plan.get(encoding);
            spans(cache.pages(*key), tokens.len(), frame.end - start)
        });
        spans.collect()
    }
}
