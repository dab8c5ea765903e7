//! A language model's forward pass in named pieces, so that others can be fitted between them.

use crate::program::{BufferId, MatrixId, Op, VectorId};

#[derive(Clone)]
pub struct Layer {
    /// These end by preparing the feed-forward step's input.
    pub attention: Vec<Op>,
    /// A model's own is two linear ops: one weighs the entries, and one adds their values.
    pub feed_forward: Vec<Op>,
    /// Whether a KB has taken the place of the model's own feed-forward step.
    pub is_plugged: bool,
}

#[derive(Clone)]
pub struct Anatomy {
    pub width: usize,
    /// Entries of each layer's own feed-forward step.
    pub entries: usize,
    pub vocabulary: usize,
    /// Whether a token's state depends on its absolute position.
    pub learns_positions: bool,
    pub residual: BufferId,
    pub logits: BufferId,
    pub unembedding: MatrixId,
    pub final_gain: VectorId,
    pub embed: Vec<Op>,
    pub layers: Vec<Layer>,
    /// From the residual to the pick.
    pub head: Vec<Op>,
}

impl Anatomy {
    pub fn ops(&self) -> Vec<Op> {
        let layers = self.layers.iter().flat_map(|it| it.attention.iter().chain(&it.feed_forward));
        self.embed.iter().chain(layers).chain(&self.head).copied().collect()
    }
}
