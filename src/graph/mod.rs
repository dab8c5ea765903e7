//! Blocks of text and the edges between them. Nothing here knows about tensors.

mod collection;
pub mod import;
mod index;
mod split;
#[cfg(test)]
mod tests;
pub(crate) mod words;

use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Serialize};

pub use self::collection::{Collection, Found};
pub use self::index::{Index, Meaning, Part, PartId, Query, Reason, Vector};
pub use self::split::Splitter;
use crate::error::{Error, ErrorCode, Result, bail};

/// A piece of text that is encoded as a unit: a note, a passage, an entity and its facts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Block {
    pub id: String,
    pub text: String,
    /// What other blocks would call this one. It also heads the later parts of a long block.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub title: Option<String>,
}

/// The target reads the source. A note that links to another has that one as a source.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Edge {
    pub source: String,
    pub target: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(deny_unknown_fields)]
pub struct Graph {
    pub blocks: Vec<Block>,
    #[serde(default, deserialize_with = "null_as_empty")]
    #[cfg_attr(test, ts(as = "Option<Vec<Edge>>", optional))]
    pub edges: Vec<Edge>,
}

impl Graph {
    /// For each block, the indices of its sources, without repeats or the block itself.
    pub fn sources(&self) -> Result<Vec<Vec<usize>>> {
        let mut indices = FxHashMap::with_capacity_and_hasher(self.blocks.len(), FxBuildHasher);
        for (index, block) in self.blocks.iter().enumerate() {
            if indices.insert(block.id.as_str(), index).is_some() {
                bail!(InvalidGraph, "two blocks have the id {:?}", block.id);
            }
        }
        let mut sources = vec![Vec::new(); self.blocks.len()];
        for edge in &self.edges {
            let find = |id: &str| indices.get(id).copied().ok_or_else(|| unknown_block(edge, id));
            let (source, target) = (find(&edge.source)?, find(&edge.target)?);
            if source != target {
                sources[target].push(source);
            }
        }
        for list in &mut sources {
            list.sort_unstable();
            list.dedup();
        }
        Ok(sources)
    }
}

fn null_as_empty<'de, D: serde::Deserializer<'de>>(
    json: D,
) -> std::result::Result<Vec<Edge>, D::Error> {
    Option::deserialize(json).map(Option::unwrap_or_default)
}

fn unknown_block(Edge { source, target }: &Edge, id: &str) -> Error {
    ErrorCode::UnknownBlock
        .because(format_args!("the edge {source:?} -> {target:?} names the unknown block {id:?}"))
}
