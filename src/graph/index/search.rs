//! BM25 over parts.

use rustc_hash::FxHashMap;

use super::{Part, PartId, numbered};
use crate::graph::words::Term;

const SATURATION: f32 = 1.2;
const LENGTH_WEIGHT: f32 = 0.75;

pub struct Search {
    part_count: usize,
    /// For each term, the parts that have it and how strongly.
    postings: FxHashMap<Term, Vec<(PartId, f32)>>,
}

impl Search {
    pub fn new(parts: &[Part]) -> Self {
        let length = |part: &Part| part.content().words.len();
        let mean_length =
            parts.iter().map(length).sum::<usize>().max(1) as f32 / parts.len() as f32;
        let mut postings = FxHashMap::<_, Vec<_>>::default();
        for (id, part) in numbered(parts) {
            let damping =
                SATURATION * (1.0 + LENGTH_WEIGHT * (length(part) as f32 / mean_length - 1.0));
            for &(term, count) in &part.content().terms {
                let count = count as f32;
                postings
                    .entry(term)
                    .or_default()
                    .push((id, count * (SATURATION + 1.0) / (count + damping)));
            }
        }
        Self { part_count: parts.len(), postings }
    }

    pub fn parts_with(&self, term: Term) -> &[(PartId, f32)] {
        self.postings.get(&term).map_or(&[], Vec::as_slice)
    }

    pub fn rarity(&self, term: Term) -> f32 {
        let holders = self.parts_with(term).len() as f32;
        ((self.part_count as f32 - holders + 0.5) / (holders + 0.5)).ln_1p()
    }

    /// One score for each part.
    pub fn scores(&self, terms: impl Iterator<Item = Term>) -> Vec<f32> {
        let mut scores = vec![0.0; self.part_count];
        for term in terms {
            let rarity = self.rarity(term);
            self.parts_with(term)
                .iter()
                .for_each(|(id, strength)| scores[id.index()] += rarity * strength);
        }
        scores
    }
}
