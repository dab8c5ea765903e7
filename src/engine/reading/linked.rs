//! The default reading. A part reads the openings of its best sources, whatever the question; the
//! question then reads the parts that bear on it most, last and at full weight.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Reader, Reading};
use crate::batch::pages_for;
use crate::error::Result;
use crate::graph::{PartId, Reason};
use crate::layout::{Node, Read};

const DEFAULT_SOURCES: usize = 3;
/// With less room than this for each opening, a part reads fewer sources.
const USEFUL_OPENING: usize = 16;
const SHORT_PART: usize = 64;
/// Parts are read at full weight down to the second best's rank, kept within these shares of the
/// best's.
const FULL_RANK: (f32, f32) = (0.2, 0.5);
/// Blocks encoded apart get mistaken for one another, so a part's weight falls with its rank. It
/// stops falling here, where the model can still find a part that the search missed.
const LEAST_BIAS: f32 = -2.0;

impl Reader<'_> {
    /// `chosen` is best first.
    pub(super) fn weighted(&mut self, mut chosen: Vec<(PartId, f32)>) -> Result<Reading> {
        let index = self.collection.index();
        let rank = |place: usize| chosen.get(place).map_or(0.0, |&(_, rank)| rank);
        let full_rank = rank(1).clamp(FULL_RANK.0 * rank(0), FULL_RANK.1 * rank(0));
        if let [(best, _), (second, _), ..] = chosen[..]
            && self.goes_last(second, best)?
        {
            chosen.swap(0, 1);
        }
        // A block's parts stay together and in order, at the place of its best one.
        let mut block_places = FxHashMap::default();
        for (place, &(id, _)) in chosen.iter().enumerate() {
            block_places.entry(index.part(id).block).or_insert(place);
        }
        chosen.sort_by_key(|&(id, _)| {
            let part = index.part(id);
            (std::cmp::Reverse(block_places[&part.block]), part.number)
        });
        let mut reading = self.linked(&chosen.iter().map(|&(id, _)| id).collect::<Vec<_>>())?;
        for (read, (_, rank)) in reading.blocks.read.iter_mut().flatten().zip(chosen) {
            if rank < full_rank {
                read.bias = (rank / full_rank).ln().max(LEAST_BIAS);
            }
        }
        Ok(reading)
    }

    /// Whether the second best part, and not the best, goes next to the question. A source comes
    /// before the target that links to it. But a short target has read too little of its source, so
    /// the question must make that hop itself, and does better when it lands on the nearer block.
    fn goes_last(&mut self, second: PartId, best: PartId) -> Result<bool> {
        let index = self.collection.index();
        let links = |source, target| index.sources(target).contains(&(source, Reason::Links));
        let is_short = !self.is_small && self.tokens(best)?.len() < SHORT_PART;
        Ok(match (links(best, second), links(second, best)) {
            (true, false) => !is_short,
            (false, true) => is_short,
            _ => false,
        })
    }

    /// The parts in the order given. Their KV depends on neither the question nor their company.
    pub fn linked(&mut self, parts: &[PartId]) -> Result<Reading> {
        let mut reading = self.unlinked(parts)?;
        for (node, &id) in parts.iter().enumerate() {
            self.add_openings(&mut reading.blocks.nodes, node, id, self.hops)?;
        }
        reading.blocks.read = Some((0..parts.len()).map(|node| Read { node, bias: 0.0 }).collect());
        Ok(reading)
    }

    /// Together the openings are at most half as long as their reader. That bounds a question
    /// with nothing cached at 1.5 times the work of a plain prompt, on any graph.
    fn add_openings(
        &mut self,
        nodes: &mut Vec<Node>,
        reader: usize,
        id: PartId,
        hops: u32,
    ) -> Result<()> {
        let mut allowance = nodes[reader].tokens.len() / 2;
        let index = self.collection.index();
        let mut sources = index.best_sources(id, self.source_count(allowance, hops), self.vectors);
        // A source that is read anyway, and encoded from the prefix alone, is free to read whole.
        let is_free = |source: &PartId| {
            self.is_small && index.best_sources(*source, 1, self.vectors).is_empty()
        };
        let free = sources.iter().filter(|source| is_free(source)).count();
        sources.sort_by_key(|source| !is_free(source));
        let end = self.tokenizer.encode_text(self.block_end)?;
        for (done, &source) in sources.iter().enumerate() {
            let (share, mut tokens) = (allowance / (sources.len() - done), self.tokens(source)?);
            if done >= free && tokens.len() > share {
                let Some(kept @ 1..) = share.checked_sub(end.len()) else { continue };
                tokens = Rc::from([&tokens[..kept], &end].concat());
            }
            allowance -= if done < free { 0 } else { tokens.len() };
            let opening = nodes.len();
            nodes.push(Node {
                id: self.collection.block(index.part(source).block).id.clone(),
                tokens,
                sources: Vec::new(),
            });
            nodes[reader].sources.push(opening);
            self.add_openings(nodes, opening, source, hops - 1)?;
        }
        Ok(())
    }

    fn source_count(&self, allowance: usize, hops: u32) -> usize {
        let most = if hops == 0 { 0 } else { self.request.max_sources.unwrap_or(DEFAULT_SOURCES) };
        most.min((allowance / USEFUL_OPENING).max(1))
    }

    /// At most how many pages a part and its openings fill.
    pub(super) fn linked_pages(&self, tokens: usize) -> usize {
        let rounds = (0..=self.hops)
            .map(|round| (tokens >> round, round))
            .take_while(|&(tokens, _)| tokens > 0);
        // Each opening may leave most of a page empty.
        let mut openings = 1;
        let pages = rounds.map(|(tokens, round)| {
            let pages = pages_for(tokens) + openings - 1;
            openings =
                (openings * self.source_count(tokens / 2, self.hops - round)).clamp(1, tokens);
            pages
        });
        pages.sum()
    }
}
