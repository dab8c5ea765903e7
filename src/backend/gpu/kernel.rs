//! The kernels in `shaders/`. A variant is a kernel's files behind a list of constants, so that a
//! driver compiles each for its exact shapes.

use std::fmt::Write;

use crate::batch::{MAX_ROWS, PAGE_TOKENS};
use crate::kv::{EXPONENT_BIAS, FIELD_BITS, KvFormat};
use crate::program::{Activation, AttentionShape, Finish, Linear, Program};
use crate::quant::Format;

pub const MATVEC_OUTPUTS: usize = 16;
pub const MATMUL_OUTPUTS: usize = 64;
pub const MATMUL_ROWS: usize = 32;
/// Rows are padded to a whole group, which is two runs.
pub const MIX_RUNS: usize = 2;
pub const TILE_QUERIES: usize = AttentionShape::MAX_HEADS_PER_KV;
pub const SPLITS: usize = 64;
pub const GROUP_SPLITS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kernel {
    Embed,
    LayerNorm,
    NormHeads,
    Matvec,
    Matmul,
    AttendTiles,
    AttendSplits,
    AttendMerge,
    Fire,
    Mix,
    Record,
    Pick,
}

macro_rules! shaders {
    ($($name:literal),+) => {
        concat!($(include_str!(concat!("../../../shaders/", $name, ".wgsl"))),+)
    };
}

impl Kernel {
    fn files(self) -> &'static str {
        match self {
            Self::Embed => shaders!("lib/weights", "embed"),
            Self::LayerNorm => shaders!("layer_norm"),
            Self::Matvec => {
                shaders!("lib/weights", "lib/activation", "lib/store_kv", "lib/linear", "matvec")
            }
            Self::Matmul => {
                shaders!("lib/weights", "lib/activation", "lib/store_kv", "lib/linear", "matmul")
            }
            Self::AttendTiles => shaders!("attend_tiles"),
            Self::AttendSplits => shaders!("lib/splits", "attend_splits"),
            Self::AttendMerge => shaders!("lib/splits", "attend_merge"),
            Self::Fire => shaders!("lib/activation", "lib/reduce", "fire"),
            Self::Mix => shaders!("lib/weights", "mix"),
            Self::NormHeads => shaders!("lib/store_kv", "norm_heads"),
            Self::Record => shaders!("record"),
            Self::Pick => shaders!("lib/reduce", "pick"),
        }
    }

    /// For each binding of group 1, whether the kernel writes it.
    pub fn writes(self) -> &'static [bool] {
        match self {
            Self::Embed => &[false, false, false, true],
            Self::LayerNorm => &[false, true, false],
            Self::NormHeads => &[false, true, true],
            Self::Record => &[false, true],
            Self::Mix => &[false, false, false, false, true],
            Self::Matvec | Self::Matmul => &[false, false, false, false, true, true],
            Self::AttendTiles | Self::Fire => &[false, false, true],
            Self::AttendSplits => &[true, true, false, false],
            Self::AttendMerge => &[true; 4],
            Self::Pick => &[true; 3],
        }
    }
}

/// Rows of a matrix that fit one binding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShardShape {
    pub format: Format,
    pub first_row: usize,
    pub rows: usize,
    pub columns: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    pub kernel: Kernel,
    kv_format: KvFormat,
    constants: Vec<(&'static str, usize)>,
}

impl Variant {
    pub fn new(kernel: Kernel, shape: AttentionShape) -> Self {
        Self { kernel, kv_format: shape.kv_format, constants: Vec::new() }.with([
            ("MAX_ROWS", MAX_ROWS),
            ("PAGE_TOKENS", PAGE_TOKENS),
            ("MATVEC_OUTPUTS", MATVEC_OUTPUTS),
            ("MATMUL_OUTPUTS", MATMUL_OUTPUTS),
            ("MATMUL_ROWS", MATMUL_ROWS),
            ("MIX_RUNS", MIX_RUNS),
            ("TILE_QUERIES", TILE_QUERIES),
            ("SPLITS", SPLITS),
            ("GROUP_SPLITS", GROUP_SPLITS),
            ("FIELD_BITS", FIELD_BITS as usize),
            ("EXPONENT_BIAS", EXPONENT_BIAS as usize),
            ("HEADS", shape.heads),
            ("KV_HEADS", shape.kv_heads),
            ("HEAD_SIZE", shape.head_size),
        ])
    }

    pub fn with(mut self, constants: impl IntoIterator<Item = (&'static str, usize)>) -> Self {
        self.constants.extend(constants);
        self
    }

    pub fn with_weights(self, shard: ShardShape) -> Self {
        self.with([
            ("BITS", shard.format.bits()),
            ("BRAIN_FLOAT", usize::from(shard.format == Format::Bf16)),
            ("FIRST_ROW", shard.first_row),
            ("ROWS", shard.rows),
            ("COLUMNS", shard.columns),
        ])
    }

    pub fn with_linear(self, program: &Program, op: &Linear) -> Self {
        let (finish, activation) = match op.finish {
            Finish::Store => (0, Activation::Identity),
            Finish::Activate(activation) => (0, activation),
            Finish::Add => (1, Activation::Identity),
            Finish::SwiGlu => (2, Activation::Silu),
            Finish::Qkv { .. } => (3, Activation::Identity),
        };
        self.with([
            ("NORM_WIDTH", op.norm.map_or(0, |norm| norm.width)),
            ("EPSILON_BITS", op.norm.map_or(0, |norm| norm.epsilon.to_bits() as usize)),
            ("BIASED", usize::from(op.bias.is_some())),
            ("BIAS_AT", op.norm.map_or(0, |norm| program.vectors[norm.gain.0].len())),
            ("FINISH", finish),
            ("ACTIVATION", activation as usize),
            ("OUTPUT_WIDTH", program.width(op.output)),
        ])
    }

    pub fn source(&self) -> String {
        let mut source = String::new();
        for (name, value) in &self.constants {
            _ = writeln!(source, "const {name} = {value}u;");
        }
        let kv = match self.kv_format {
            KvFormat::F16 => shaders!("lib/kv_f16"),
            KvFormat::Q8 => shaders!("lib/kv_q8"),
        };
        source + shaders!("lib/batch") + kv + self.kernel.files()
    }
}
