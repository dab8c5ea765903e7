//! Which parts bear on a question: search finds seeds, and Personalized PageRank spreads them.

use rustc_hash::FxHashMap;

use super::links::Reason;
use super::{Index, PartId, Vector, cosine, keep_best};
use crate::graph::words::{counted, terms, words};

const SEEDS: usize = 64;
/// The share of a part's rank that moves on to its neighbours at each step.
const DAMPING: f32 = 0.5;
const STEPS: usize = 3;
/// Only this many parts pass rank on at each step, which bounds the work on any graph.
const FRONTIER: usize = 256;
/// Search scores are flat, and a part with half the best score is far less than half as likely
/// to hold the answer.
const SHARPNESS: i32 = 3;
/// The best match for the context counts this much, against 1 for the question's.
const CONTEXT_WEIGHT: f32 = 0.5;

/// Embeddings of a question and of every part.
#[derive(Clone, Copy)]
pub struct Meaning<'a> {
    pub question: &'a [f32],
    pub parts: &'a [Vector],
}

#[derive(Clone, Copy, Default)]
pub struct Query<'a> {
    pub question: &'a str,
    /// The exchange before it, which a follow-up such as "Where does she live?" leans on.
    pub context: &'a str,
    pub meaning: Option<Meaning<'a>>,
}

impl Index {
    /// The parts that the question reaches, best first.
    pub fn rank(&self, query: Query) -> Vec<(PartId, f32)> {
        let mut frontier = self.seeds(query);
        let mut ranks: FxHashMap<PartId, f32> = frontier.iter().copied().collect();
        for _ in 0..STEPS {
            let mut spread = FxHashMap::<PartId, f32>::default();
            for &(id, rank) in &frontier {
                let sources =
                    self.sources(id).iter().map(|&(source, reason)| (source, strength(reason)));
                // What cites a part says less about it, and less still if it cites much else.
                let targets = self.links.targets[id.index()].iter().map(|&(target, reason)| {
                    (target, 0.5 * strength(reason) / (self.sources(target).len() as f32).sqrt())
                });
                let neighbours = || sources.clone().chain(targets.clone());
                // A lone weak edge does not get all the rank.
                let total = neighbours().map(|(_, weight)| weight).sum::<f32>().max(1.0);
                for (other, weight) in neighbours() {
                    *spread.entry(other).or_default() += DAMPING * rank * weight / total;
                }
            }
            frontier = spread.into_iter().collect();
            keep_best(&mut frontier, FRONTIER);
            frontier.iter().for_each(|&(id, rank)| *ranks.entry(id).or_default() += rank);
        }
        let mut ranked = ranks.into_iter().collect();
        keep_best(&mut ranked, usize::MAX);
        ranked
    }

    /// One score for each part, of which the highest is 1.
    fn matches(&self, text: &str) -> Vec<f32> {
        let words = words(text);
        let mut scores =
            self.search.scores(counted(terms(&words)).into_iter().map(|(term, _)| term));
        for id in self.titles.mentioned(&words) {
            let title = terms(&self.part(id).analysis.title);
            scores[id.index()] += title.map(|term| self.search.rarity(term)).sum::<f32>();
        }
        let highest = scores.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
        scores.into_iter().map(|score| score / highest).collect()
    }

    fn seeds(&self, Query { question, context, meaning }: Query) -> Vec<(PartId, f32)> {
        let both = self.matches(question).into_iter().zip(self.matches(context));
        let scores = both.map(|(question, context)| question + CONTEXT_WEIGHT * context);
        let mut seeds = self.sharpened(scores);
        if let Some(Meaning { question, parts }) = meaning {
            seeds.extend(self.sharpened(parts.iter().map(|part| cosine(question, part))));
            seeds.sort_by_key(|&(id, _)| id);
            let sum =
                |same: &[(PartId, f32)]| (same[0].0, same.iter().map(|(_, score)| score).sum());
            seeds = seeds.chunk_by(|a, b| a.0 == b.0).map(sum).collect();
        }
        if seeds.is_empty() {
            // A question such as "Summarise these" matches nothing. It gets the most cited parts.
            seeds = self.sharpened(
                self.links.targets.iter().map(|targets| (targets.len() as f32 + 1.0).cbrt()),
            );
        }
        seeds
    }

    /// The best of one score for each part, scaled so that the highest is 1.
    fn sharpened(&self, scores: impl Iterator<Item = f32>) -> Vec<(PartId, f32)> {
        let scored = self.parts().map(|(id, _)| id).zip(scores);
        let mut seeds = scored.filter(|&(_, score)| score > 0.0).collect();
        keep_best(&mut seeds, SEEDS);
        seeds.iter().map(|&(id, score)| (id, (score / seeds[0].1).powi(SHARPNESS))).collect()
    }
}

fn strength(reason: Reason) -> f32 {
    match reason {
        Reason::Links | Reason::Mentions => 1.0,
        Reason::Follows => 0.5,
        Reason::SharesName => 0.25,
    }
}
