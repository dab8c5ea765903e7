//! A graph that lives on between questions and takes edits.

use std::cell::OnceCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::index::{Analysis, Index, Query};
use super::{Block, Edge, Graph, Splitter, unknown_block};
use crate::error::{ErrorCode, Result, bail};

#[derive(Clone, Debug, serde::Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Found {
    /// The block's.
    pub id: String,
    /// From 1. Only a long block has more than one.
    pub part: usize,
    /// As a share of the best part's.
    pub rank: f32,
    pub text: String,
}

pub(super) struct Entry {
    pub block: Block,
    /// Indices of other entries, each once.
    pub sources: Vec<usize>,
    /// How many edits had been made when this text arrived. It takes similar sources only from
    /// blocks that are no newer, so that adding a block leaves the others' KV valid.
    pub edit: u64,
    pub analysis: OnceCell<Rc<Analysis>>,
}

/// An edit that fails changes nothing. The search index is rebuilt on the next question, from
/// each block's kept analysis; KV is found by content, so only what an edit touches is encoded.
#[derive(Default)]
pub struct Collection {
    splitter: Splitter,
    entries: Vec<Entry>,
    by_id: FxHashMap<String, usize>,
    edits: u64,
    index: OnceCell<Index>,
}

impl Collection {
    pub fn new(graph: Graph, splitter: Splitter) -> Result<Self> {
        if matches!(splitter, Splitter::Adaptive(threshold) if threshold.is_nan() || threshold < 0.0)
        {
            bail!(InvalidRequest, "the adaptive splitter's threshold must not be below 0");
        }
        let mut collection = Self { splitter, ..Self::default() };
        collection.replace(graph)?;
        Ok(collection)
    }

    /// Takes `graph` as the whole content, keeping what is known of the blocks that are unchanged.
    pub fn replace(&mut self, graph: Graph) -> Result<()> {
        let sources = graph.sources()?;
        let same = |(entry, (block, sources)): (&Entry, (&Block, &Vec<usize>))| {
            entry.block == *block && entry.sources == *sources
        };
        if self.entries.len() == sources.len()
            && self.entries.iter().zip(graph.blocks.iter().zip(&sources)).all(same)
        {
            return Ok(());
        }
        self.edited();
        let entries = graph
            .blocks
            .into_iter()
            .zip(sources)
            .map(|(block, sources)| self.entry(block, sources));
        self.entries = entries.collect();
        self.by_id = self.blocks().map(|block| block.id.clone()).zip(0..).collect();
        Ok(())
    }

    /// Adds a block, or changes the one with its id and keeps that one's edges.
    pub fn put_block(&mut self, block: Block) {
        self.edited();
        if let Some(&at) = self.by_id.get(&block.id) {
            self.entries[at] = self.entry(block, self.entries[at].sources.clone());
        } else {
            self.entries.push(self.entry(block.clone(), Vec::new()));
            self.by_id.insert(block.id, self.entries.len() - 1);
        }
    }

    /// Its edges go with it.
    pub fn remove_block(&mut self, id: &str) -> Result<()> {
        let removed = self.place(id)?;
        self.edited();
        self.entries.remove(removed);
        for entry in &mut self.entries {
            entry.sources.retain(|&source| source != removed);
            entry.sources.iter_mut().for_each(|source| *source -= usize::from(*source > removed));
        }
        self.by_id.remove(id);
        self.by_id.values_mut().for_each(|at| *at -= usize::from(*at > removed));
        Ok(())
    }

    pub fn add_edge(&mut self, edge: &Edge) -> Result<()> {
        self.set_edge(edge, true)
    }

    pub fn remove_edge(&mut self, edge: &Edge) -> Result<()> {
        self.set_edge(edge, false)
    }

    /// Lets every block take similar sources from all others, as if they had arrived together.
    pub fn optimize(&mut self) {
        if !self.entries.windows(2).all(|pair| pair[0].edit == pair[1].edit) {
            self.entries.iter_mut().for_each(|entry| entry.edit = 0);
            self.index.take();
        }
    }

    /// In the order given.
    pub fn blocks(&self) -> impl ExactSizeIterator<Item = &Block> {
        self.entries.iter().map(|entry| &entry.block)
    }

    /// As it stands, with its edits.
    pub fn graph(&self) -> Graph {
        let edges = self.entries.iter().flat_map(|Entry { block, sources, .. }| {
            sources
                .iter()
                .map(|&at| Edge { source: self.block(at).id.clone(), target: block.id.clone() })
        });
        Graph { blocks: self.blocks().cloned().collect(), edges: edges.collect() }
    }

    /// The parts that bear on a question most, by its words.
    pub fn search(&self, question: &str, limit: usize) -> Vec<Found> {
        let ranked = self.index().rank(Query { question, ..Query::default() });
        let found = ranked.iter().take(limit).map(|&(id, rank)| {
            let part = self.index().part(id);
            let id = self.block(part.block).id.clone();
            Found {
                id,
                part: part.number + 1,
                rank: rank / ranked[0].1,
                text: part.text().to_owned(),
            }
        });
        found.collect()
    }

    pub(crate) fn place(&self, id: &str) -> Result<usize> {
        let unknown = || ErrorCode::UnknownBlock.because(format_args!("there is no block {id:?}"));
        self.by_id.get(id).copied().ok_or_else(unknown)
    }

    /// The block that a [`Part`](super::Part) belongs to.
    pub fn block(&self, at: usize) -> &Block {
        &self.entries[at].block
    }

    pub(crate) fn given_sources(&self, at: usize) -> &[usize] {
        &self.entries[at].sources
    }

    pub fn index(&self) -> &Index {
        self.index.get_or_init(|| Index::new(&self.entries, self.splitter))
    }

    fn set_edge(&mut self, edge: &Edge, present: bool) -> Result<()> {
        let find = |id: &str| self.by_id.get(id).copied().ok_or_else(|| unknown_block(edge, id));
        let (source, target) = (find(&edge.source)?, find(&edge.target)?);
        let sources = &mut self.entries[target].sources;
        match sources.binary_search(&source) {
            Err(at) if present && source != target => sources.insert(at, source),
            Ok(at) if !present => _ = sources.remove(at),
            _ => return Ok(()),
        }
        self.edited();
        Ok(())
    }

    fn entry(&self, block: Block, sources: Vec<usize>) -> Entry {
        match self
            .by_id
            .get(&block.id)
            .map(|&at| &self.entries[at])
            .filter(|old| old.block == block)
        {
            Some(old) => Entry { block, sources, edit: old.edit, analysis: old.analysis.clone() },
            None => Entry { block, sources, edit: self.edits, analysis: OnceCell::new() },
        }
    }

    fn edited(&mut self) {
        self.edits += 1;
        self.index.take();
    }
}
