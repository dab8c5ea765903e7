//! Edges between parts: those given, and those that the text implies.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Index, Part, PartId, Vector, cosine, keep_best, numbered};
use crate::graph::collection::Entry;
use crate::graph::words::{Shape, Term, Word, pairs};

/// A name or title that more parts share than this says nothing about any two of them.
const MAX_SHARERS: usize = 8;
const LEAST_COSINE: f32 = 0.65;

/// Why a part reads another, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    /// The source comes just before it in the same block.
    Follows,
    Links,
    Mentions,
    /// Both have a rare name, and the source has it sooner.
    SharesName,
}

/// The first parts of blocks, by title.
pub struct Titles {
    by_words: FxHashMap<Term, Vec<PartId>>,
    /// The proper beginnings of titles, which end a search early.
    beginnings: FxHashSet<Term>,
}

impl Titles {
    pub fn new(parts: &[Part]) -> Self {
        let (mut by_words, mut beginnings) =
            (FxHashMap::<_, Vec<_>>::default(), FxHashSet::default());
        for (id, part) in numbered(parts).filter(|(_, part)| part.number == 0) {
            let title = &part.analysis.title;
            beginnings.extend((1..title.len()).map(|length| Term::of_run(&title[..length])));
            by_words.entry(Term::of_run(title)).or_default().push(id);
        }
        by_words.retain(|_, parts| parts.len() <= MAX_SHARERS);
        Self { by_words, beginnings }
    }

    /// The parts whose titles `words` has. Of overlapping titles, the first and longest counts.
    pub fn mentioned(&self, mut words: &[Word]) -> Vec<PartId> {
        let mut mentioned = Vec::new();
        while !words.is_empty() {
            let (mut run, mut longest) = (Term::default(), (1, &[][..]));
            for (length, word) in (1..).zip(words) {
                run = run.then(word.term);
                longest = self.by_words.get(&run).map_or(longest, |parts| (length, parts));
                if !self.beginnings.contains(&run) {
                    break;
                }
            }
            mentioned.extend(longest.1);
            words = &words[longest.0..];
        }
        mentioned
    }
}

pub struct Links {
    /// For each part, in order of part, each with its strongest reason.
    pub sources: Vec<Vec<(PartId, Reason)>>,
    pub targets: Vec<Vec<(PartId, Reason)>>,
}

impl Links {
    pub fn new(parts: &[Part], entries: &[Entry], titles: &Titles) -> Self {
        let mut by_block = vec![Vec::new(); entries.len()];
        numbered(parts).for_each(|(id, part)| by_block[part.block].push(id));
        let mut sources = vec![Vec::new(); parts.len()];
        for ids in &mut by_block {
            ids.sort_by_key(|id| parts[id.index()].number);
        }
        let first_parts: Vec<Option<PartId>> =
            by_block.iter().map(|ids| ids.first().copied()).collect();
        for (block, ids) in by_block.iter().enumerate() {
            let given = &entries[block].sources;
            let mut is_mentioned = vec![false; given.len()];
            for (number, id) in ids.iter().enumerate() {
                let sources = &mut sources[id.index()];
                sources.extend(ids[..number].last().map(|&before| (before, Reason::Follows)));
                for source in titles.mentioned(&parts[id.index()].content().words) {
                    let source_block = parts[source.index()].block;
                    // An edge joins whole blocks. It belongs to the parts that name its source.
                    if let Ok(edge) = given.binary_search(&source_block) {
                        is_mentioned[edge] = true;
                        sources.push((source, Reason::Links));
                    } else if source_block != block {
                        sources.push((source, Reason::Mentions));
                    }
                }
            }
            if let Some(first) = ids.first() {
                let unnamed =
                    given.iter().zip(is_mentioned).filter(|(_, is_mentioned)| !is_mentioned);
                let unnamed = unnamed.filter_map(|(&source, _)| first_parts[source]);
                sources[first.index()].extend(unnamed.map(|source| (source, Reason::Links)));
            }
        }
        add_shared_names(parts, &mut sources);

        let mut targets = vec![Vec::new(); parts.len()];
        for ((id, _), sources) in numbered(parts).zip(&mut sources) {
            sources.sort_unstable();
            sources.dedup_by_key(|&mut (source, _)| source);
            sources.iter().for_each(|&(source, reason)| targets[source.index()].push((id, reason)));
        }
        Self { sources, targets }
    }
}

/// The part that has a name soonest is most likely about it, so the others read that one.
fn add_shared_names(parts: &[Part], sources: &mut [Vec<(PartId, Reason)>]) {
    let mut uses = Vec::new();
    for (id, part) in numbered(parts) {
        let names = pairs(&part.content().words, Shape::Capitalised);
        uses.extend(names.map(|(at, name)| (name, id, (part.number, at))));
    }
    uses.sort_unstable();
    uses.dedup_by_key(|&mut (name, id, _)| (name, id));
    for sharers in uses.chunk_by(|a, b| a.0 == b.0).filter(|sharers| sharers.len() <= MAX_SHARERS) {
        let Some(&(_, source, _)) = sharers.iter().min_by_key(|&&(.., place)| place) else {
            continue;
        };
        for (_, target, _) in sharers {
            if parts[target.index()].block != parts[source.index()].block {
                sources[target.index()].push((source, Reason::SharesName));
            }
        }
    }
}

impl Index {
    /// Every edge into a part, apart from those of similarity.
    pub fn sources(&self, id: PartId) -> &[(PartId, Reason)] {
        &self.links.sources[id.index()]
    }

    /// The best `limit` sources: by reason, then by words in common; then, given `vectors`, the
    /// most similar parts. This looks at no statistic of the whole collection, because an edit
    /// would then change sources, and so KV, far from itself.
    pub fn best_sources(
        &self,
        id: PartId,
        limit: usize,
        vectors: Option<&[Vector]>,
    ) -> Vec<PartId> {
        let target = self.part(id);
        let score = |&(source, reason): &(PartId, Reason)| {
            (source, overlap(target, self.part(source)) - 2.0 * f32::from(reason as u8))
        };
        let mut best: Vec<_> = self.sources(id).iter().map(score).collect();
        keep_best(&mut best, limit);
        if let Some(vectors) = vectors.filter(|_| best.len() < limit) {
            let others = self.parts().filter(|&(other, part)| {
                part.block != target.block
                    && part.edit <= target.edit
                    && best.iter().all(|&(id, _)| id != other)
            });
            let scored = others
                .map(|(other, _)| (other, cosine(&vectors[id.index()], &vectors[other.index()])));
            let mut similar: Vec<_> = scored.filter(|&(_, cosine)| cosine > LEAST_COSINE).collect();
            keep_best(&mut similar, limit - best.len());
            best.extend(similar);
        }
        best.into_iter().map(|(source, _)| source).collect()
    }
}

/// The cosine of two parts' sets of terms.
fn overlap(left: &Part, right: &Part) -> f32 {
    let (left, right) = (&left.content().terms, &right.content().terms);
    let shared =
        left.iter().filter(|(term, _)| right.binary_search_by_key(term, |&(term, _)| term).is_ok());
    shared.count() as f32 / ((left.len() * right.len()).max(1) as f32).sqrt()
}
