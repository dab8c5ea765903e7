//! What a request would read, and which blocks are already encoded, without running the model.

use serde::Serialize;

use super::kb::Wiring;
use super::laid::Laid;
use super::prompt::{Prompt, Texts};
use super::reading::Reader;
use super::{Engine, Request};
use crate::error::Result;
use crate::graph::{Collection, PartId};
use crate::layout::{Key, Plan, Positions};

/// Parts laid out between pauses.
const PARTS_PER_STEP: usize = 64;

/// In tokens.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", serde(rename_all = "camelCase"))]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename_all = "camelCase"))]
pub struct Preview {
    pub prefix_length: usize,
    /// In the order that the question reads them.
    pub parts: Vec<PlacedPart>,
    pub question_start: usize,
    pub question_length: usize,
}

/// A block, or part of a long one.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct PlacedPart {
    pub id: String,
    pub start: usize,
    pub length: usize,
    /// Added to the question's attention scores on it.
    pub bias: f32,
    /// What its tokens attend to, besides the prefix and themselves.
    pub sources: Vec<SourceRead>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct SourceRead {
    pub id: String,
    /// It may be only the source's opening.
    pub length: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", serde(rename_all = "camelCase"))]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename_all = "camelCase"))]
pub struct PartState {
    /// The block's.
    pub id: String,
    /// The name of its record in a store. It changes when, and only when, its KV would.
    pub key: String,
    pub is_in_memory: bool,
}

impl Engine {
    pub async fn preview(&mut self, collection: &Collection, request: &Request) -> Result<Preview> {
        let embeddings = self.embeddings(collection, request).await?;
        let prompt = Prompt::new(request, collection, embeddings.as_ref(), &self.model)?;
        let Laid { plan, frame, reads, .. } =
            Laid::out(&prompt, self.model.basis(&Wiring::default()));
        let length = |at: usize| plan.get(frame.placed[at].encoding).tokens.len();
        let parts = reads.iter().enumerate().map(|(place, read)| {
            let blocks = &read.reading.blocks;
            let sources = match blocks.positions {
                Positions::Sequential => reads[..place].iter().map(|it| it.node).collect(),
                _ if blocks.hops == 0 => Vec::new(),
                _ => blocks.nodes[read.node].sources.clone(),
            };
            let source = |node: usize| SourceRead {
                id: blocks.nodes[node].id.clone(),
                length: blocks.nodes[node].tokens.len(),
            };
            PlacedPart {
                id: read.label().block.clone(),
                start: frame.placed[read.at].start,
                length: length(read.at),
                bias: frame.placed[read.at].bias,
                sources: sources.into_iter().map(source).collect(),
            }
        });
        let question_length = prompt.question().len();
        Ok(Preview {
            prefix_length: prompt.prefix.len(),
            parts: parts.collect(),
            question_start: frame.end + 1 - question_length,
            question_length,
        })
    }

    /// Each part as the default reading of requests like `like` has it.
    pub async fn part_states(
        &mut self,
        collection: &Collection,
        like: &Request,
    ) -> Result<Vec<PartState>> {
        let vectors = self.embeddings(collection, like).await?.map(|it| it.parts);
        let (model, index) = (&self.model, collection.index());
        let prefix = Texts::new(like, model, false)?.prefix;
        let mut reader = Reader::new(like, collection, vectors.as_deref(), model)?;
        let mut states = Vec::new();
        for parts in index.parts().map(|(id, _)| id).collect::<Vec<PartId>>().chunks(PARTS_PER_STEP)
        {
            model.pace.pause().await?;
            let reading = reader.linked(parts)?;
            let (mut plan, before) = Plan::with_prefix(&prefix, model.basis(&Wiring::default()));
            let mut frame = before.clone();
            let order = plan.lay_out(&mut frame, &before, &reading.blocks);
            for (node, placed) in order.into_iter().zip(&frame.placed[before.placed.len()..]) {
                let key @ Key(bytes) = plan.get(placed.encoding).key;
                states.push(PartState {
                    id: reading.labels[node].block.clone(),
                    key: crate::cache::record_name(model.fingerprint, &bytes).to_hex().to_string(),
                    is_in_memory: model.cache.contains(key),
                });
            }
        }
        Ok(states)
    }
}
