//! Who reads whom, and where, by the rules of `docs/graph-kv.md`.

use std::collections::HashMap;

use weftlm::{Positions, Request};

use super::order::Blocks;
use crate::tiny::tokens::encode;

const PREFIX: usize = 0;

/// Tokens that are run through the model together: the prefix, a round of a block, the question.
pub struct Encoding {
    pub block_id: Option<String>,
    pub tokens: Vec<u32>,
    pub start: usize,
    pub reads: Vec<Placed>,
}

/// An earlier encoding, by its index, and where its reader puts its first token.
#[derive(Clone, Copy)]
pub struct Placed {
    pub encoding: usize,
    pub start: usize,
}

/// All that a raw request needs encoded. The prefix is first and the question is last.
pub fn lay_out(request: &Request) -> Vec<Encoding> {
    let blocks = Blocks::new(&request.graph.clone().unwrap_or_default());
    let prefix = encode(request.prefix.as_deref().unwrap_or_default());
    let mut layout = Layout {
        blocks: &blocks,
        positions: request.positions.unwrap_or(Positions::Packed),
        encodings: vec![Encoding { block_id: None, tokens: prefix, start: 0, reads: Vec::new() }],
        by_block_and_round: HashMap::new(),
    };
    let reads = layout.read_by_question(request.hops.unwrap_or(1));
    layout.push(None, encode(request.prompt.as_deref().unwrap()), &reads);
    layout.encodings
}

struct Layout<'a> {
    blocks: &'a Blocks,
    positions: Positions,
    encodings: Vec<Encoding>,
    by_block_and_round: HashMap<(usize, u32), usize>,
}

impl Layout<'_> {
    fn read_by_question(&mut self, hops: u32) -> Vec<Placed> {
        let blocks = self.blocks;
        let ranges_by = |rank: &dyn Fn(usize) -> usize| -> Vec<Vec<usize>> {
            let range = |wanted| blocks.all().filter(|&block| rank(block) == wanted).collect();
            (0..=blocks.ids.len()).map(range).collect()
        };
        let ranges = match self.positions {
            Positions::Packed => one_range_each(&blocks.canonical_order()),
            Positions::Shared => ranges_by(&|block| blocks.sources[block].len().min(1)),
            Positions::Distance => ranges_by(&|block| blocks.depth(block)),
            Positions::Sequential => return self.causal_chain(),
        };
        self.place(&ranges, hops)
    }

    fn causal_chain(&mut self) -> Vec<Placed> {
        let mut chain = Vec::new();
        for &block in &self.blocks.input_order {
            let encoding = self.push_block(block, &chain);
            chain.push(self.where_encoded(encoding));
        }
        chain
    }

    fn encode(&mut self, block: usize, round: u32) -> usize {
        let sources = &self.blocks.sources[block];
        let round = if sources.is_empty() { 0 } else { round };
        if let Some(&encoding) = self.by_block_and_round.get(&(block, round)) {
            return encoding;
        }
        let reads = match self.positions {
            _ if round == 0 => Vec::new(),
            Positions::Packed => self.place(&one_range_each(sources), round - 1),
            Positions::Shared => self.place(std::slice::from_ref(sources), round - 1),
            _ => {
                let read: Vec<_> = sources.iter().map(|&at| self.encode(at, round - 1)).collect();
                read.into_iter().map(|encoding| self.where_encoded(encoding)).collect()
            }
        };
        let encoding = self.push_block(block, &reads);
        self.by_block_and_round.insert((block, round), encoding);
        encoding
    }

    /// Lays ranges end to end after the prefix. The blocks of one range start together.
    fn place(&mut self, ranges: &[Vec<usize>], round: u32) -> Vec<Placed> {
        let mut placed = Vec::new();
        for range in ranges {
            let start = self.end(&placed);
            for &block in range {
                placed.push(Placed { encoding: self.encode(block, round), start });
            }
        }
        placed
    }

    fn where_encoded(&self, encoding: usize) -> Placed {
        Placed { encoding, start: self.encodings[encoding].start }
    }

    fn end(&self, placed: &[Placed]) -> usize {
        let length = |encoding: usize| self.encodings[encoding].tokens.len();
        placed
            .iter()
            .map(|read| read.start + length(read.encoding))
            .fold(length(PREFIX), usize::max)
    }

    fn push_block(&mut self, block: usize, reads: &[Placed]) -> usize {
        self.push(Some(self.blocks.ids[block].clone()), self.blocks.tokens[block].clone(), reads)
    }

    fn push(&mut self, block_id: Option<String>, tokens: Vec<u32>, reads: &[Placed]) -> usize {
        let start = self.end(reads);
        let reads = [&[self.where_encoded(PREFIX)], reads].concat();
        self.encodings.push(Encoding { block_id, tokens, start, reads });
        self.encodings.len() - 1
    }
}

fn one_range_each(blocks: &[usize]) -> Vec<Vec<usize>> {
    blocks.iter().map(|&block| vec![block]).collect()
}
