//! Fills the store with a collection's blocks ahead of any question.

use std::collections::HashSet;

use serde::Serialize;

use super::embedder::Saving;
use super::kb::Wiring;
use super::prefill::Prefill;
use super::prompt::Texts;
use super::reading::Reader;
use super::{Engine, Request};
use crate::error::{Result, bail};
use crate::graph::{Collection, PartId};
use crate::layout::{Placed, Plan};

/// One of `count` shares of the work. Shares are disjoint, so their stores merge by copying.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    /// From 1.
    pub number: u32,
    pub count: u32,
}

impl Default for Shard {
    fn default() -> Self {
        Self { number: 1, count: 1 }
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "phase", rename_all = "snake_case")]
pub enum IndexProgress {
    Embedding { done: usize, total: usize },
    Encoding { done: usize, total: usize },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(target_arch = "wasm32", serde(rename_all = "camelCase"))]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename_all = "camelCase"))]
pub struct IndexReport {
    /// Blocks and parts of blocks in the shard.
    pub parts: usize,
    /// Of those, how many the store lacked.
    pub encoded_parts: usize,
    pub computed_tokens: usize,
    #[cfg_attr(test, ts(type = "number"))]
    pub written_bytes: u64,
}

impl Engine {
    /// Stores what requests like `like` would read; its question does not matter. Sound records are
    /// left alone, so a run that was cut short goes on where it stopped.
    pub async fn index(
        &mut self,
        collection: &Collection,
        like: &Request,
        shard: Shard,
        on_progress: impl FnMut(IndexProgress),
    ) -> Result<IndexReport> {
        self.index_from(0, collection, like, shard, on_progress).await
    }

    /// Goes on from the `done` of an earlier run's last encoding progress, on the same collection.
    pub async fn index_from(
        &mut self,
        mut done: usize,
        collection: &Collection,
        like: &Request,
        shard: Shard,
        mut on_progress: impl FnMut(IndexProgress),
    ) -> Result<IndexReport> {
        self.cancel();
        let model = &mut self.model;
        let Some(records) = &model.records else {
            bail!(InvalidRequest, "the engine has no store")
        };
        if like.is_exact() {
            bail!(InvalidRequest, "only the default reading can be indexed, not an exact one");
        }
        if !(1..=shard.count).contains(&shard.number) {
            bail!(InvalidRequest, "there is no shard {} of {}", shard.number, shard.count);
        }
        let (index, mut vectors) = (collection.index(), None);
        if let Some(embedder) = &mut self.embedder {
            let report = |done, total| on_progress(IndexProgress::Embedding { done, total });
            vectors = Some(
                embedder
                    .embed_parts(
                        index,
                        Some(records.store.clone()),
                        Saving { saves: true, is_indexing: done == 0 },
                        report,
                    )
                    .await?,
            );
        }
        let wiring = Wiring::new(like, &model.anatomy)?;
        model.wire(&wiring)?;
        let prefix = Texts::new(like, model, false)?.prefix;
        let mine = index
            .parts()
            .filter(|(_, part)| part.hash() % u128::from(shard.count) + 1 == shard.number.into());
        let parts: Vec<PartId> = mine.map(|(id, _)| id).collect();

        let mut report = IndexReport { parts: parts.len(), ..IndexReport::default() };
        let mut reader = Reader::new(like, collection, vectors.as_deref(), model)?;
        while done < parts.len() {
            on_progress(IndexProgress::Encoding { done, total: parts.len() });
            // Small parts go together, to fill a batch.
            let mut bytes = 0;
            let group = parts[done..].iter().take_while(|&&id| {
                let fits = bytes < 4 * model.pace.rows;
                bytes += index.part(id).text().len();
                fits
            });
            let group: Vec<PartId> = group.copied().collect();
            done += group.len();
            let reading = reader.linked(&group)?;

            let (mut plan, before_blocks) = Plan::with_prefix(&prefix, model.basis(&wiring));
            let mut frame = before_blocks.clone();
            plan.lay_out(&mut frame, &before_blocks, &reading.blocks);
            model.check_window(plan.reach())?;
            model.check_budget(plan.pages())?;
            let mut lacking: Vec<Placed> = Vec::new();
            for (at, placed) in frame.placed.iter().enumerate() {
                if model.stored(plan.get(placed.encoding)).await.is_none() {
                    lacking.push(*placed);
                    report.encoded_parts += usize::from(at >= before_blocks.placed.len());
                }
            }
            let mut prefill = Prefill::new(plan, &lacking, HashSet::new(), &mut model.cache);
            model.pace.pause().await?;
            while prefill.advance(model).await? {
                model.pace.pause().await?;
            }
            for placed in lacking {
                report.written_bytes += model.save(prefill.plan.get(placed.encoding)).await?;
            }
            report.computed_tokens += prefill.total;
            model.cache.release();
        }
        on_progress(IndexProgress::Encoding { done, total: parts.len() });
        Ok(report)
    }
}
