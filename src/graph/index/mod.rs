//! A collection as parts: what each says, how they link, and which bear on a question.

mod analysis;
mod links;
mod rank;
mod search;

use std::rc::Rc;

pub(super) use self::analysis::Analysis;
use self::analysis::Content;
pub use self::links::Reason;
use self::links::{Links, Titles};
pub use self::rank::{Meaning, Query};
use self::search::Search;
use super::Splitter;
use super::collection::Entry;

/// Parts are numbered by content, so nothing that goes by number depends on input order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PartId(u32);

impl PartId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A short block, or a piece of a long one.
pub struct Part {
    /// The block's place in the collection.
    pub block: usize,
    /// The part's place in the block.
    pub number: usize,
    edit: u64,
    analysis: Rc<Analysis>,
}

impl Part {
    /// After the first part, this starts with the block's title.
    pub fn text(&self) -> &str {
        &self.content().text
    }

    /// Where in its block's text it lies.
    pub fn range(&self) -> std::ops::Range<usize> {
        self.content().range.clone()
    }

    pub fn hash(&self) -> u128 {
        self.content().hash
    }

    pub fn is_whole_block(&self) -> bool {
        self.analysis.parts.len() == 1
    }

    fn content(&self) -> &Content {
        &self.analysis.parts[self.number]
    }
}

/// A sentence embedding of unit length.
pub type Vector = Rc<[f32]>;

pub struct Index {
    parts: Vec<Part>,
    search: Search,
    titles: Titles,
    links: Links,
}

impl Index {
    pub(super) fn new(entries: &[Entry], splitter: Splitter) -> Self {
        let mut parts = Vec::new();
        for (block, entry) in entries.iter().enumerate() {
            let analysis =
                entry.analysis.get_or_init(|| Rc::new(Analysis::new(&entry.block, splitter)));
            let part =
                |number| Part { block, number, edit: entry.edit, analysis: analysis.clone() };
            parts.extend((0..analysis.parts.len()).map(part));
        }
        parts.sort_by_cached_key(|part| (part.hash(), &entries[part.block].block.id));
        let titles = Titles::new(&parts);
        Self {
            search: Search::new(&parts),
            links: Links::new(&parts, entries, &titles),
            titles,
            parts,
        }
    }

    pub fn parts(&self) -> impl ExactSizeIterator<Item = (PartId, &Part)> {
        numbered(&self.parts)
    }

    pub fn part(&self, id: PartId) -> &Part {
        &self.parts[id.index()]
    }
}

fn numbered(parts: &[Part]) -> impl ExactSizeIterator<Item = (PartId, &Part)> {
    parts.iter().enumerate().map(|(at, part)| (PartId(at as u32), part))
}

/// Keeps the `count` highest scores, highest first.
fn keep_best(scored: &mut Vec<(PartId, f32)>, count: usize) {
    let best_first = |a: &(PartId, f32), b: &(PartId, f32)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
    if scored.len() > count {
        scored.select_nth_unstable_by(count, best_first);
        scored.truncate(count);
    }
    scored.sort_unstable_by(best_first);
}

fn cosine(left: &[f32], right: &[f32]) -> f32 {
    // Separate sums let the compiler use vectors.
    let mut sums = [0.0; 16];
    for (left, right) in left.chunks(16).zip(right.chunks(16)) {
        sums.iter_mut()
            .zip(left.iter().zip(right))
            .for_each(|(sum, (left, right))| *sum += left * right);
    }
    sums.iter().sum()
}
