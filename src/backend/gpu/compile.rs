//! Turns a program into flat lists of dispatches. Plain data: nothing here touches a device.

use super::kernel::{
    GROUP_SPLITS, Kernel, MATMUL_OUTPUTS, MATMUL_ROWS, MATVEC_OUTPUTS, MIX_RUNS, SPLITS,
    ShardShape, Variant,
};
use crate::program::{BufferId, Finish, MatrixId, Op, Program, VectorId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Resource {
    Weights { matrix: MatrixId, shard: usize },
    Scales { matrix: MatrixId, shard: usize },
    Vectors { gain: Option<VectorId>, bias: Option<VectorId> },
    Buffer(BufferId),
    Kv { layer: usize },
    Unused,
    Splits,
    SpanLogs,
    Trace,
    Seen,
    Picks,
}

/// How many workgroups a dispatch takes, given the size of the batch.
#[derive(Clone, Copy, Debug)]
pub enum Grid {
    Fixed(usize),
    Rows,
    RowParts(usize),
    RowTiles { outputs: usize },
    QueryTiles { kv_heads: usize },
    Splits { heads: usize },
}

#[derive(Clone, Copy)]
pub struct BatchSize {
    pub rows: usize,
    pub tiles: usize,
    pub spans: usize,
}

impl Grid {
    pub fn workgroups(self, size: BatchSize) -> (usize, usize) {
        match self {
            Self::Fixed(count) => (count, 1),
            Self::Rows => (size.rows, 1),
            Self::RowParts(parts) => (parts, size.rows),
            Self::RowTiles { outputs } => {
                (outputs.div_ceil(MATMUL_OUTPUTS), size.rows.div_ceil(MATMUL_ROWS))
            }
            Self::QueryTiles { kv_heads } => (size.tiles, kv_heads),
            Self::Splits { heads } => (size.spans.min(SPLITS).div_ceil(GROUP_SPLITS), heads),
        }
    }
}

pub struct Dispatch {
    /// The index of the op that this is part of.
    pub op: usize,
    pub variant: Variant,
    pub resources: Vec<Resource>,
    pub grid: Grid,
}

/// `decoding` picks the kernels for one row over those for many.
pub fn compile(
    program: &Program,
    shards: impl Fn(MatrixId) -> Vec<ShardShape>,
    decoding: bool,
) -> Vec<Dispatch> {
    use Resource::{
        Buffer, Kv, Picks, Scales, Seen, SpanLogs, Splits, Trace, Unused, Vectors, Weights,
    };
    let shape = program.attention;
    let variant = |kernel| Variant::new(kernel, shape);
    let mut dispatches = Vec::new();
    for (index, op) in program.ops.iter().enumerate() {
        let mut push = |variant, resources: &[Resource], grid| {
            dispatches.push(Dispatch { op: index, variant, resources: resources.to_vec(), grid });
        };
        match *op {
            Op::Embed { table: matrix, by, output } => {
                for (shard, rows) in shards(matrix).into_iter().enumerate() {
                    push(
                        variant(Kernel::Embed).with_weights(rows).with([("LOOKUP", by as usize)]),
                        &[
                            Weights { matrix, shard },
                            Scales { matrix, shard },
                            Picks,
                            Buffer(output),
                        ],
                        Grid::Rows,
                    );
                }
            }
            Op::LayerNorm(op) => push(
                variant(Kernel::LayerNorm).with([
                    ("WIDTH", program.width(op.output)),
                    ("IN_PLACE", usize::from(op.input == op.output)),
                    ("NORM_WIDTH", op.width),
                    ("EPSILON_BITS", op.epsilon.to_bits() as usize),
                ]),
                &[
                    Vectors { gain: Some(op.gain), bias: Some(op.bias) },
                    Buffer(op.output),
                    if op.input == op.output { Unused } else { Buffer(op.input) },
                ],
                Grid::Rows,
            ),
            Op::Linear(ref op) => {
                let matrix = op.weights;
                for (shard, rows) in shards(matrix).into_iter().enumerate() {
                    let (kernel, grid) = if decoding {
                        (Kernel::Matvec, Grid::Fixed(rows.rows / MATVEC_OUTPUTS))
                    } else {
                        (Kernel::Matmul, Grid::RowTiles { outputs: rows.rows })
                    };
                    let resources = [
                        Weights { matrix, shard },
                        Scales { matrix, shard },
                        Vectors { gain: op.norm.map(|norm| norm.gain), bias: op.bias },
                        Buffer(op.input),
                        Buffer(op.output),
                        match op.finish {
                            Finish::Qkv { layer } => Kv { layer },
                            _ => Unused,
                        },
                    ];
                    push(
                        variant(kernel).with_weights(rows).with_linear(program, op),
                        &resources,
                        grid,
                    );
                }
            }
            Op::Attend { layer, queries, output } if decoding => {
                push(
                    variant(Kernel::AttendSplits),
                    &[Splits, SpanLogs, Buffer(queries), Kv { layer }],
                    Grid::Splits { heads: shape.heads },
                );
                let resources = [Splits, SpanLogs, Buffer(output), Trace];
                push(variant(Kernel::AttendMerge), &resources, Grid::Fixed(shape.heads));
            }
            Op::Attend { layer, queries, output } => push(
                variant(Kernel::AttendTiles).with([
                    ("QUERY_WIDTH", program.width(queries)),
                    ("OUTPUT_WIDTH", program.width(output)),
                ]),
                &[Buffer(queries), Kv { layer }, Buffer(output)],
                Grid::QueryTiles { kv_heads: shape.kv_heads },
            ),
            Op::NormHeads(op) => push(
                variant(Kernel::NormHeads).with([
                    ("WIDTH", program.width(op.buffer)),
                    ("KEY_GAINS_AT", program.vectors[op.gains[0].0].len()),
                    ("EPSILON_BITS", op.epsilon.to_bits() as usize),
                ]),
                &[
                    Vectors { gain: Some(op.gains[0]), bias: Some(op.gains[1]) },
                    Buffer(op.buffer),
                    Kv { layer: op.layer },
                ],
                Grid::RowParts(shape.heads + 2 * shape.kv_heads),
            ),
            Op::Fire(op) => push(
                variant(Kernel::Fire).with([
                    ("WIDTH", program.width(op.scores)),
                    ("ENTRIES", op.entries),
                    ("ACTIVATION", op.activation as usize),
                    ("GATED", usize::from(op.gates.is_some())),
                    ("SCALED", usize::from(op.scales.is_some())),
                    ("TOP_K", op.top_k.filter(|&count| count < op.entries).unwrap_or(0)),
                ]),
                &[
                    Vectors { gain: op.scales, bias: None },
                    op.gates.map_or(Unused, Buffer),
                    Buffer(op.scores),
                ],
                Grid::Rows,
            ),
            Op::Mix(op) => {
                let matrix = op.values;
                for (shard, rows) in shards(matrix).into_iter().enumerate() {
                    push(
                        variant(Kernel::Mix).with_weights(rows).with([
                            ("FIRED_WIDTH", program.width(op.weights)),
                            ("ADDS", usize::from(op.adds)),
                            ("BIASED", usize::from(op.bias.is_some())),
                        ]),
                        &[
                            Weights { matrix, shard },
                            Scales { matrix, shard },
                            Vectors { gain: None, bias: op.bias },
                            Buffer(op.weights),
                            Buffer(op.output),
                        ],
                        Grid::RowParts(rows.columns / (16 * MIX_RUNS)),
                    );
                }
            }
            Op::Record { input, column } => {
                let Some(record) = program.record else { continue };
                push(
                    variant(Kernel::Record).with([
                        ("WIDTH", program.width(input)),
                        ("COLUMN", column),
                        ("RECORD_WIDTH", program.width(record)),
                        ("RECORD_ROWS", program.buffers[record.0].rows),
                    ]),
                    &[Buffer(input), Buffer(record)],
                    Grid::Rows,
                );
            }
            Op::Pick { logits, vocabulary } => push(
                variant(Kernel::Pick)
                    .with([("WIDTH", program.width(logits)), ("VOCABULARY", vocabulary)]),
                &[Buffer(logits), Seen, Picks],
                Grid::Rows,
            ),
        }
    }
    dispatches
}
