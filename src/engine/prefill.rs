//! Brings a plan's encodings into the cache: from the store where it has them, or else by batches.

use std::collections::{HashSet, VecDeque};

use web_time::Instant;

use super::model::Model;
use crate::batch::{Batch, MAX_SPANS, Pass, Span, spans};
use crate::cache::Cache;
use crate::error::{ErrorCode, Result};
use crate::layout::{Encoding, EncodingId, Frame, Placed, Plan};

pub struct Prefill {
    pub plan: Plan,
    /// The encodings that belong in the store.
    lasting: HashSet<EncodingId>,
    needed: Vec<bool>,
    /// Encodings before this one have not been looked for yet.
    looked_from: usize,
    missing: VecDeque<EncodingId>,
    /// How far into the first missing encoding the batches have got.
    position: usize,
    pub computed: HashSet<EncodingId>,
    pub done: usize,
    pub total: usize,
}

impl Prefill {
    /// The whole plan must fit the cache.
    pub fn new(
        plan: Plan,
        wanted: &[Placed],
        lasting: HashSet<EncodingId>,
        cache: &mut Cache,
    ) -> Self {
        cache.pin(plan.encodings.iter().map(|encoding| encoding.key));
        let mut needed = vec![false; plan.encodings.len()];
        wanted.iter().for_each(|placed| needed[placed.encoding.0] = true);
        let (missing, computed, looked_from) = (VecDeque::new(), HashSet::new(), needed.len());
        Self {
            plan,
            lasting,
            needed,
            looked_from,
            missing,
            position: 0,
            computed,
            done: 0,
            total: 0,
        }
    }

    /// Restores one encoding or runs one batch. Returns false if nothing was left to do.
    pub async fn advance(&mut self, model: &mut Model) -> Result<bool> {
        // Readers come before what they read, as one that is found needs none of that.
        while let Some(index) = self.needed[..self.looked_from].iter().rposition(|&needed| needed) {
            self.looked_from = index;
            let id = EncodingId(index);
            let encoding = self.plan.get(id);
            if model.cache.touch(encoding.key) {
                continue;
            }
            if self.lasting.contains(&id) && model.restore(encoding).await? {
                return Ok(true);
            }
            model.reserve(encoding.key, encoding.tokens.len())?;
            encoding.frame.placed.iter().for_each(|placed| self.needed[placed.encoding.0] = true);
            self.missing.push_front(id);
            self.computed.insert(id);
            self.total += encoding.tokens.len();
        }
        self.looked_from = 0;
        if self.missing.is_empty() {
            return Ok(false);
        }
        let (batch, completed) = self.next_batch(&model.cache, model.pace.rows);
        let started = Instant::now();
        model.backend.run(&batch).await?;
        model.pace.learn(batch.rows.len(), started.elapsed());
        self.done += batch.rows.len();
        for id in completed {
            model.cache.publish(self.plan.get(id).key);
            if model.saves && self.lasting.contains(&id) {
                // A full disk costs a later question time, but must not cost this one its answer.
                match model.save(self.plan.get(id)).await {
                    Err(error) if error.code != ErrorCode::Io => return Err(error),
                    _ => {}
                }
            }
        }
        Ok(true)
    }

    /// The next batch, and the encodings that it completes. A target may share a batch with its
    /// sources, because each layer writes all rows' KV before any row attends.
    fn next_batch(&mut self, cache: &Cache, rows: usize) -> (Batch, Vec<EncodingId>) {
        let (mut batch, mut completed) = (Batch::new(Pass::Encode), Vec::new());
        while let Some(&id) = self.missing.front().filter(|_| batch.rows.len() < rows) {
            let Encoding { key, tokens, frame, origin } = self.plan.get(id);
            let (context, pages) = (self.context(frame, cache), cache.pages(*key));
            if batch.spans.len() + context.len() + pages.len() > MAX_SPANS && !batch.rows.is_empty()
            {
                break;
            }
            let end = tokens.len().min(self.position + rows - batch.rows.len());
            batch.push(&tokens[self.position..end], self.position, pages, &context);
            batch.set_origin(*origin);
            self.position = end % tokens.len();
            if end == tokens.len() {
                completed.extend(self.missing.pop_front());
            }
        }
        (batch, completed)
    }

    /// The spans that a reader at the end of `frame` attends to.
    pub fn context(&self, frame: &Frame, cache: &Cache) -> Vec<Span> {
        let spans = frame.placed.iter().flat_map(|&Placed { encoding, start, bias }| {
            let Encoding { key, tokens, .. } = self.plan.get(encoding);
            spans(cache.pages(*key), tokens.len(), frame.end - start, bias)
        });
        spans.collect()
    }
}
