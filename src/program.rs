//! A forward pass as plain data: fused ops over numbered buffers, which any backend can run.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::batch::{MAX_ROWS, PAGE_TOKENS};
use crate::kv::KvFormat;
use crate::quant::padded;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BufferId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MatrixId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct VectorId(pub usize);

/// Scratch with one row of f32 for each token of a batch.
#[derive(Clone, Copy, Debug)]
pub struct Buffer {
    pub rows: usize,
    pub width: usize,
}

#[derive(Clone, Copy, Debug)]
pub enum Op {
    Embed {
        table: MatrixId,
        by: Lookup,
        output: BufferId,
    },
    LayerNorm(LayerNorm),
    Linear(Linear),
    NormHeads(NormHeads),
    /// Each row's queries attend to the keys of its spans.
    Attend {
        layer: usize,
        queries: BufferId,
        output: BufferId,
    },
    Fire(Fire),
    Mix(Mix),
    /// Copies each row into the program's record, from `column` on.
    Record {
        input: BufferId,
        column: usize,
    },
    /// Chooses each row's next token, and scores its target.
    Pick {
        logits: BufferId,
        vocabulary: usize,
    },
}

impl Op {
    pub fn output(&self) -> Option<BufferId> {
        match *self {
            Self::Embed { output, .. }
            | Self::Linear(Linear { output, .. })
            | Self::LayerNorm(LayerNorm { output, .. })
            | Self::Mix(Mix { output, .. })
            | Self::Attend { output, .. } => Some(output),
            Self::NormHeads(_) | Self::Fire(_) | Self::Record { .. } | Self::Pick { .. } => None,
        }
    }
}

/// Which row of a table a token takes. `Token` starts the output, and the others add to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lookup {
    Token,
    Position,
    First,
}

#[derive(Clone, Copy, Debug)]
pub struct LayerNorm {
    pub input: BufferId,
    pub output: BufferId,
    pub gain: VectorId,
    pub bias: VectorId,
    /// The buffers' width without padding.
    pub width: usize,
    pub epsilon: f32,
}

/// Normalises each head of the queries and keys in a buffer, then does what [`Finish::Qkv`] does.
#[derive(Clone, Copy, Debug)]
pub struct NormHeads {
    pub layer: usize,
    pub buffer: BufferId,
    /// The queries', and the keys'.
    pub gains: [VectorId; 2],
    pub epsilon: f32,
}

/// `output = finish(weights * norm(input) + bias)`
#[derive(Clone, Copy, Debug)]
pub struct Linear {
    pub input: BufferId,
    pub norm: Option<RmsNorm>,
    pub weights: MatrixId,
    pub bias: Option<VectorId>,
    pub finish: Finish,
    pub output: BufferId,
}

impl Linear {
    pub fn plain(input: BufferId, weights: MatrixId, output: BufferId) -> Self {
        Self { input, norm: None, weights, bias: None, finish: Finish::Store, output }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct RmsNorm {
    pub gain: VectorId,
    /// The input's width without padding.
    pub width: usize,
    pub epsilon: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finish {
    Store,
    Add,
    /// One that is pointwise.
    Activate(Activation),
    /// Adjacent results are a gate and its value: `silu(gate) * value`.
    SwiGlu,
    /// The results are queries, keys and values. Adjacent pairs of the first two are rotated to
    /// the row's position. Queries go to the output; keys and values go to the row's KV slot.
    Qkv {
        layer: usize,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Activation {
    Identity,
    #[default]
    Relu,
    /// Negative scores keep a hundredth of their size.
    LeakyRelu,
    Gelu,
    /// GPT-2's approximation.
    GeluTanh,
    Silu,
    Softmax,
    Sparsemax,
}

impl Activation {
    pub fn is_pointwise(self) -> bool {
        !matches!(self, Self::Softmax | Self::Sparsemax)
    }
}

/// Turns the scores of a KB's entries into their weights, in place.
#[derive(Clone, Copy, Debug)]
pub struct Fire {
    pub scores: BufferId,
    /// With these, a weight is `activation(gate) * score`.
    pub gates: Option<BufferId>,
    pub entries: usize,
    pub activation: Activation,
    /// Keeps only the largest weights, whatever their sign, and any that tie with them. Softmax and
    /// sparsemax then spread over those alone.
    pub top_k: Option<usize>,
    /// Each entry's weight is multiplied by its scale, last of all.
    pub scales: Option<VectorId>,
}

/// `output = weights * values + bias`, reading only the values whose weight is not zero.
#[derive(Clone, Copy, Debug)]
pub struct Mix {
    pub weights: BufferId,
    /// A row for each entry.
    pub values: MatrixId,
    pub bias: Option<VectorId>,
    pub adds: bool,
    pub output: BufferId,
}

#[derive(Clone, Copy, Debug)]
pub struct AttentionShape {
    pub layers: usize,
    pub heads: usize,
    pub kv_heads: usize,
    pub head_size: usize,
    pub kv_format: KvFormat,
}

impl AttentionShape {
    pub const MAX_HEAD_SIZE: usize = 128;
    pub const HEAD_SIZE_STEP: usize = 16;
    pub const MAX_HEADS_PER_KV: usize = 32;

    pub fn heads_per_kv(self) -> usize {
        self.heads / self.kv_heads
    }

    pub fn query_width(self) -> usize {
        self.heads * self.head_size
    }

    pub fn kv_width(self) -> usize {
        self.kv_heads * self.head_size
    }

    /// The words that one token's key or value takes, for one head.
    pub fn head_words(self) -> usize {
        self.head_size / self.kv_format.values_per_word()
    }

    /// The size of one page, over all layers.
    pub fn page_bytes(self) -> usize {
        self.layers * self.kv_heads * 2 * PAGE_TOKENS * self.head_words() * size_of::<u32>()
    }
}

#[derive(Clone)]
pub struct Program {
    pub ops: Vec<Op>,
    pub buffers: Vec<Buffer>,
    /// Norm gains and biases, padded like the matrices.
    pub vectors: Vec<Vec<f32>>,
    pub attention: AttentionShape,
    /// For each position, the cosine and sine of each pair of a head. GPUs' own sines are too rough.
    pub rotations: Arc<[f32]>,
    /// What [`Op::Record`] fills. It comes back with the picks.
    pub record: Option<BufferId>,
    /// Tells one model's matrices from another's. Clones keep it.
    pub owner: usize,
    matrices: usize,
    scratch: HashMap<(&'static str, usize, usize), BufferId>,
}

impl Program {
    pub fn new(attention: AttentionShape, rotations: Vec<f32>) -> Self {
        let (ops, buffers, vectors, scratch) = Default::default();
        static OWNERS: AtomicUsize = AtomicUsize::new(0);
        let (rotations, owner) = (rotations.into(), OWNERS.fetch_add(1, Ordering::Relaxed));
        Self {
            ops,
            buffers,
            vectors,
            attention,
            rotations,
            record: None,
            owner,
            matrices: 0,
            scratch,
        }
    }

    /// For learned positions, which rotate nothing.
    pub fn unrotated(attention: AttentionShape, positions: usize) -> Self {
        Self::new(attention, [1.0, 0.0].repeat(positions * attention.head_size / 2))
    }

    /// Names a matrix, which the backend must be given before it runs this program.
    pub fn add_matrix(&mut self) -> MatrixId {
        self.matrices += 1;
        MatrixId(self.matrices - 1)
    }

    /// A buffer that all who ask for this role, number and width share.
    pub fn scratch(&mut self, role: &'static str, number: usize, width: usize) -> BufferId {
        let key = (role, number, width);
        let id =
            self.scratch.get(&key).copied().unwrap_or_else(|| self.add_buffer(MAX_ROWS, width));
        self.scratch.insert(key, id);
        id
    }

    pub fn add_buffer(&mut self, rows: usize, width: usize) -> BufferId {
        self.buffers.push(Buffer { rows, width: padded(width) });
        BufferId(self.buffers.len() - 1)
    }

    pub fn add_vector(&mut self, mut values: Vec<f32>) -> VectorId {
        values.resize(padded(values.len()), 0.0);
        self.vectors.push(values);
        VectorId(self.vectors.len() - 1)
    }

    pub fn width(&self, buffer: BufferId) -> usize {
        self.buffers[buffer.0].width
    }

    pub fn positions(&self) -> usize {
        self.rotations.len() / self.attention.head_size
    }

    /// How many ops an encoding batch runs. A model that picks tokens needs only its KV from one.
    pub fn encoding_ops(&self) -> usize {
        let writes_kv = |op: &Op| {
            matches!(op, Op::NormHeads(_) | Op::Linear(Linear { finish: Finish::Qkv { .. }, .. }))
        };
        match (self.ops.last(), self.ops.iter().rposition(writes_kv)) {
            (Some(Op::Pick { .. }), Some(last)) => last + 1,
            _ => self.ops.len(),
        }
    }
}

/// Rotates each adjacent pair of a head by its cosine and sine.
#[inline(always)]
pub fn rotate(head: &mut [f32], rotations: &[f32], position: u32) {
    let angles = rotations[position as usize * head.len()..][..head.len()].as_chunks().0;
    for ([x, y], [cos, sin]) in head.as_chunks_mut().0.iter_mut().zip(angles) {
        (*x, *y) = (*x * cos - *y * sin, *x * sin + *y * cos);
    }
}
