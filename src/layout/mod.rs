//! From a graph of token lists to encodings and where each sits. `docs/graph-kv.md` has the rules.

mod order;

use std::collections::HashMap;
use std::rc::Rc;

use serde::Deserialize;

use self::order::Order;
use crate::batch::pages_for;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[cfg_attr(all(feature = "cli", not(target_arch = "wasm32")), derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
pub enum Positions {
    /// End to end, with sources just before their targets.
    #[default]
    Packed,
    /// Blocks without sources share one range, and all others the next.
    Shared,
    /// One range for each depth in the graph.
    Distance,
    /// One causal prompt in the order given. Edges are ignored.
    Sequential,
}

pub struct Node {
    pub id: String,
    pub tokens: Rc<[u32]>,
    /// Indices of other nodes, each once.
    pub sources: Vec<usize>,
}

#[derive(Clone, Copy)]
pub struct Read {
    pub node: usize,
    /// Added to the question's attention scores on the node.
    pub bias: f32,
}

#[derive(Default)]
pub struct Blocks {
    pub nodes: Vec<Node>,
    /// The nodes that the question reads, in order. By default all, in canonical order.
    pub read: Option<Vec<Read>>,
    pub positions: Positions,
    pub hops: u32,
}

/// A hash of everything that an encoding's KV depends on, given the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key(pub [u8; 32]);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct EncodingId(pub usize);

/// An encoding, and the position of its first token for one reader.
#[derive(Clone, Copy, Debug)]
pub struct Placed {
    pub encoding: EncodingId,
    pub start: usize,
    pub bias: f32,
}

/// What a reader sees, and where the reader itself starts.
#[derive(Clone, Debug, Default)]
pub struct Frame {
    pub placed: Vec<Placed>,
    pub end: usize,
}

/// Tokens, run through the model in one frame.
pub struct Encoding {
    pub key: Key,
    pub tokens: Rc<[u32]>,
    pub frame: Frame,
    /// The absolute position of the first token, for models that learn their positions.
    pub origin: usize,
}

/// What keys depend on besides tokens and their places.
#[derive(Clone, Copy, Default)]
pub struct Basis {
    /// Stands for any changes to the model's own entries.
    pub edits: Option<u128>,
    /// Such KV cannot be moved, so a block is encoded where its reader puts it.
    pub learns_positions: bool,
}

/// Each encoding comes after all that it reads, and appears once.
#[derive(Default)]
pub struct Plan {
    pub encodings: Vec<Encoding>,
    by_key: HashMap<Key, EncodingId>,
    basis: Basis,
}

impl Plan {
    /// Also returns the frame that every block is encoded in.
    pub fn with_prefix(tokens: &[u32], basis: Basis) -> (Self, Frame) {
        let (mut plan, mut prefix) = (Self { basis, ..Self::default() }, Frame::default());
        plan.append(&mut prefix, tokens.into());
        (plan, prefix)
    }

    pub fn get(&self, id: EncodingId) -> &Encoding {
        &self.encodings[id.0]
    }

    pub fn pages(&self) -> usize {
        self.encodings.iter().map(|encoding| pages_for(encoding.tokens.len())).sum()
    }

    /// How many positions the furthest encoding needs.
    pub fn reach(&self) -> usize {
        let ends = self.encodings.iter().map(|it| it.frame.end.max(it.origin) + it.tokens.len());
        ends.max().unwrap_or(0)
    }

    /// Encodes `tokens` at the end of `frame`, and adds them to it.
    pub fn append(&mut self, frame: &mut Frame, tokens: Rc<[u32]>) {
        if !tokens.is_empty() {
            let encoding = self.add(frame.clone(), tokens, None);
            self.place_next(frame, encoding);
        }
    }

    pub fn place_next(&self, frame: &mut Frame, encoding: EncodingId) {
        self.place(frame, Placed { encoding, start: frame.end, bias: 0.0 });
    }

    fn add(&mut self, frame: Frame, tokens: Rc<[u32]>, origin: Option<usize>) -> EncodingId {
        let mut hasher = blake3::Hasher::new();
        hasher.update(&(tokens.len() as u64).to_le_bytes()).update(bytemuck::cast_slice(&tokens));
        for &Placed { encoding, start, bias } in &frame.placed {
            hasher.update(&bias.to_le_bytes());
            hasher
                .update(&self.get(encoding).key.0)
                .update(&((frame.end - start) as u64).to_le_bytes());
        }
        let origin = origin.filter(|_| self.basis.learns_positions).unwrap_or(frame.end);
        if self.basis.learns_positions {
            hasher.update(&(origin as u64).to_le_bytes());
        }
        if let Some(edits) = self.basis.edits {
            hasher.update(&edits.to_le_bytes());
        }
        let key = Key(hasher.finalize().into());
        *self.by_key.entry(key).or_insert_with(|| {
            self.encodings.push(Encoding { key, tokens, frame, origin });
            EncodingId(self.encodings.len() - 1)
        })
    }

    fn place(&self, frame: &mut Frame, placed: Placed) {
        frame.placed.push(placed);
        frame.end = frame.end.max(placed.start + self.get(placed.encoding).tokens.len());
    }

    /// Adds an entry to `frame` for each node that is read, and returns those nodes in order.
    pub fn lay_out(&mut self, frame: &mut Frame, prefix: &Frame, blocks: &Blocks) -> Vec<usize> {
        let Blocks { ref nodes, ref read, positions, hops } = *blocks;
        if positions == Positions::Sequential {
            nodes.iter().for_each(|node| self.append(frame, node.tokens.clone()));
            return (0..nodes.len()).filter(|&node| !nodes[node].tokens.is_empty()).collect();
        }
        let order = Order::new(nodes);
        let mut rounds =
            Rounds { plan: self, prefix, nodes, order: &order, positions, done: HashMap::new() };
        let all = || order.canonical.iter().map(|&node| Read { node, bias: 0.0 }).collect();
        let mut read = read.clone().unwrap_or_else(all);
        read.retain(|read| !nodes[read.node].tokens.is_empty());
        // Nodes of one range share their start.
        let ranges: Vec<usize> = match positions {
            Positions::Shared => order.sources.iter().map(|sources| sources.len().min(1)).collect(),
            Positions::Distance => order.depths(),
            _ => order::ranks(read.iter().map(|read| read.node), nodes.len()),
        };
        read.sort_by_key(|read| ranges[read.node]);
        for range in read.chunk_by(|a, b| ranges[a.node] == ranges[b.node]) {
            let start = frame.end;
            for &Read { node, bias } in range {
                let encoding = rounds.encode(node, hops, Some(start));
                rounds.plan.place(frame, Placed { encoding, start, bias });
            }
        }
        read.iter().map(|read| read.node).collect()
    }
}

struct Rounds<'a> {
    plan: &'a mut Plan,
    prefix: &'a Frame,
    nodes: &'a [Node],
    order: &'a Order,
    positions: Positions,
    done: HashMap<(usize, u32, Option<usize>), EncodingId>,
}

impl Rounds<'_> {
    fn encode(&mut self, node: usize, round: u32, origin: Option<usize>) -> EncodingId {
        if let Some(&encoding) = self.done.get(&(node, round, origin)) {
            return encoding;
        }
        let mut frame = self.prefix.clone();
        for &source in self.order.sources[node].iter().filter(|_| round > 0) {
            let encoding = self.encode(source, round - 1, None);
            let start = match self.positions {
                Positions::Shared => self.prefix.end,
                Positions::Distance => self.plan.get(encoding).frame.end,
                _ => frame.end,
            };
            self.plan.place(&mut frame, Placed { encoding, start, bias: 0.0 });
        }
        let encoding = self.plan.add(frame, self.nodes[node].tokens.clone(), origin);
        self.done.insert((node, round, origin), encoding);
        encoding
    }
}
