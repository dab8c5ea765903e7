//! The orders and depths that `docs/graph-kv.md` defines, by brute force.

use weftlm::graph::Graph;

use crate::tiny::tokens::encode;

/// The blocks that have tokens, numbered in content order, and the edges that count.
pub struct Blocks {
    pub ids: Vec<String>,
    pub tokens: Vec<Vec<u32>>,
    /// For each block, its sources in content order.
    pub sources: Vec<Vec<usize>>,
    pub input_order: Vec<usize>,
}

impl Blocks {
    pub fn new(graph: &Graph) -> Self {
        let kept = || graph.blocks.iter().filter(|block| !block.text.is_empty());
        let mut sorted: Vec<_> =
            kept().map(|block| (encode(&block.text), block.id.clone())).collect();
        sorted.sort();
        let (tokens, ids): (Vec<_>, Vec<_>) = sorted.into_iter().unzip();
        let reads = |target: &str, source: &str| {
            source != target
                && graph.edges.iter().any(|edge| edge.source == source && edge.target == target)
        };
        let sources = (ids.iter())
            .map(|target| (0..ids.len()).filter(|&source| reads(target, &ids[source])).collect())
            .collect();
        let input_order =
            kept().map(|block| ids.iter().position(|id| *id == block.id).unwrap()).collect();
        Self { ids, tokens, sources, input_order }
    }

    pub fn all(&self) -> std::ops::Range<usize> {
        0..self.ids.len()
    }

    pub fn canonical_order(&self) -> Vec<usize> {
        let is_read_from_outside = |block: usize| {
            self.all().any(|other| self.leads(block, other) && !self.leads(other, block))
        };
        self.visit_each(self.all().filter(|&block| !is_read_from_outside(block)))
    }

    pub fn depth(&self, block: usize) -> usize {
        let is_member = |other: usize| self.leads(block, other) && self.leads(other, block);
        let members = self.all().filter(|&other| is_member(other));
        let sources = members.flat_map(|member| self.sources[member].iter().copied());
        let outside = sources.filter(|&source| !is_member(source));
        outside.map(|source| self.depth(source) + 1).min().unwrap_or(0)
    }

    /// Whether a path of no or more edges goes from `source` to `target`.
    fn leads(&self, source: usize, target: usize) -> bool {
        self.visit_each([target]).contains(&source)
    }

    fn visit_each(&self, blocks: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let (mut marked, mut order) = (vec![false; self.ids.len()], Vec::new());
        for block in blocks {
            self.visit(block, &mut marked, &mut order);
        }
        order
    }

    fn visit(&self, block: usize, marked: &mut [bool], order: &mut Vec<usize>) {
        if !std::mem::replace(&mut marked[block], true) {
            for &source in &self.sources[block] {
                self.visit(source, marked, order);
            }
            order.push(block);
        }
    }
}
