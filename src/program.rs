//! A forward pass as plain data: fused ops over numbered buffers, which any backend can run.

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
    /// Looks up each token's row of `table`.
    Embed {
        table: MatrixId,
        output: BufferId,
    },
    Linear(Linear),
    /// Each row's queries attend to the keys of its spans.
    Attend {
        layer: usize,
        queries: BufferId,
        output: BufferId,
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
            | Self::Attend { output, .. } => Some(output),
            Self::Pick { .. } => None,
        }
    }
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
    Relu,
    /// Adjacent results are a gate and its value: `silu(gate) * value`.
    SwiGlu,
    /// The results are queries, keys and values. Adjacent pairs of the first two are rotated to
    /// the row's position. Queries go to the output; keys and values go to the row's KV slot.
    Qkv {
        layer: usize,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct AttentionShape {
    pub layers: usize,
    pub heads: usize,
    pub kv_heads: usize,
    pub head_size: usize,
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
}

pub struct Program {
    pub ops: Vec<Op>,
    pub buffers: Vec<Buffer>,
    /// Norm gains and biases, padded like the matrices.
    pub vectors: Vec<Vec<f32>>,
    pub attention: AttentionShape,
    /// For each position, the cosine and sine of each pair of a head. GPUs' own sines are too rough.
    pub rotations: Vec<f32>,
}

impl Program {
    pub fn new(attention: AttentionShape, rotations: Vec<f32>) -> Self {
        Self { ops: Vec::new(), buffers: Vec::new(), vectors: Vec::new(), attention, rotations }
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

    /// How many ops it takes to write all KV. Encoding a block needs none of the rest.
    pub fn encoding_ops(&self) -> usize {
        let writes_kv =
            |op: &Op| matches!(op, Op::Linear(Linear { finish: Finish::Qkv { .. }, .. }));
        self.ops.iter().rposition(writes_kv).map_or(self.ops.len(), |last| last + 1)
    }
}
