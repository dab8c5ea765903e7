//! Chooses parts under the budgets.

use rustc_hash::FxHashSet;

use super::{Reader, Room};
use crate::batch::pages_for;
use crate::error::{Result, bail};
use crate::graph::{PartId, Query};

/// When not everything fits, a part needs this share of the best part's rank to be read.
const LEAST_RANK: f32 = 0.1;

impl Reader<'_> {
    /// Parts and their ranks, best first: all if they fit, or else the best.
    pub(super) fn select(&mut self, query: Query, room: &mut Room) -> Result<Vec<(PartId, f32)>> {
        let index = self.collection.index();
        let candidates = self.candidates(query, *room)?;
        let mut chosen = Vec::new();
        for &(id, rank) in &candidates {
            let (positions, pages) = self.cost(id)?;
            if room.take_if_free(positions, pages) {
                chosen.push((id, rank));
            } else if chosen.is_empty() || self.opens_named_block(id) {
                let (block, Room { positions: free, pages: free_pages }) =
                    (&self.collection.block(index.part(id).block).id, *room);
                if positions > free {
                    bail!(
                        PromptTooLong,
                        "{block:?} needs {positions} tokens, and the budget and the model's window leave {free}"
                    );
                }
                bail!(
                    OutOfMemory,
                    "{block:?} needs {pages} pages of KV, and the cache has room for {free_pages}"
                );
            } else {
                break;
            }
        }
        Ok(chosen)
    }

    fn candidates(&mut self, query: Query, room: Room) -> Result<Vec<(PartId, f32)>> {
        if let Some(ids) = &self.request.focus {
            // The user asked for all of these, so none is ranked below another.
            return Ok(self.in_focus(ids)?.into_iter().map(|id| (id, 1.0)).collect());
        }
        let index = self.collection.index();
        let mut ranked = index.rank(query);
        if self.all_fit(room)? {
            let reached: FxHashSet<PartId> = ranked.iter().map(|&(id, _)| id).collect();
            let others = index.parts().map(|(id, _)| id).filter(|id| !reached.contains(id));
            ranked.extend(others.map(|id| (id, 0.0)));
        } else if let Some(&(_, best)) = ranked.first() {
            ranked.retain(|&(_, rank)| rank >= LEAST_RANK * best);
        }
        Ok(ranked)
    }

    fn opens_named_block(&self, id: PartId) -> bool {
        let part = self.collection.index().part(id);
        part.number == 0
            && self
                .request
                .focus
                .iter()
                .flatten()
                .any(|id| *id == self.collection.block(part.block).id)
    }

    pub(super) fn all_fit(&mut self, mut room: Room) -> Result<bool> {
        for (id, _) in self.collection.index().parts() {
            let (positions, pages) = self.cost(id)?;
            if !room.take_if_free(positions, pages) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The parts of the named blocks, then those of their sources, openings before the rest.
    fn in_focus(&self, ids: &[String]) -> Result<Vec<PartId>> {
        let named =
            ids.iter().map(|id| self.collection.place(id)).collect::<Result<FxHashSet<usize>>>()?;
        let sources: FxHashSet<usize> =
            named.iter().flat_map(|&at| self.collection.given_sources(at)).copied().collect();
        let parts = self.collection.index().parts();
        let mut parts: Vec<_> = parts
            .filter(|(_, part)| named.contains(&part.block) || sources.contains(&part.block))
            .collect();
        parts.sort_by_key(|(_, part)| (!named.contains(&part.block), part.number));
        Ok(parts.into_iter().map(|(id, _)| id).collect())
    }

    /// The positions that reading a part takes, and at most how many pages encoding it takes.
    fn cost(&mut self, id: PartId) -> Result<(usize, usize)> {
        let tokens = self.tokens(id)?.len();
        let pages = match self.request.is_exact() {
            true => {
                pages_for(tokens) * self.rounds(!self.collection.index().sources(id).is_empty())
            }
            false => self.linked_pages(tokens),
        };
        Ok((tokens, pages))
    }
}
