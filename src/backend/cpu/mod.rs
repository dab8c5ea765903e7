//! The CPU backend. Each kernel is written once over portable vectors, and compiled for wasm
//! simd128, NEON, SSE, AVX2 and AVX-512.

mod attention;
mod entries;
mod linear;
mod matrices;
mod norm;
mod pages;
mod panels;
mod pick;
mod vector;
mod workers;

use fearless_simd::Level;

use self::attention::{Attention, Task};
pub use self::entries::softmax;
use self::matrices::Matrices;
use self::pages::Pages;
use self::pick::Sampler;
use self::vector::Strided;
use self::workers::{Workers, for_each_chunk};
use crate::batch::{Batch, Output, Pass, Sampling};
use crate::error::Result;
use crate::program::{BufferId, Finish, Lookup, MatrixId, Op, Program, VectorId};
use crate::quant::Matrix;

/// Matrices as they arrive, before there is a program to run.
pub struct Uploads {
    workers: Workers,
    pub level: Level,
    matrices: Matrices,
}

impl Uploads {
    pub fn new(threads: Option<usize>) -> Result<Self> {
        Ok(Self {
            workers: Workers::new(threads)?,
            level: Level::new(),
            matrices: Matrices::default(),
        })
    }

    pub fn name(&self) -> String {
        let level = format!("{:?}", self.level);
        let instruction_set = level.split('(').next().unwrap_or_default();
        match self.workers.count() {
            1 => format!("{instruction_set}, 1 thread"),
            threads => format!("{instruction_set}, {threads} threads"),
        }
    }

    pub fn add(&mut self, id: MatrixId, matrix: Matrix) {
        self.matrices.set(id, matrix);
    }
}

pub struct Cpu {
    workers: Workers,
    machine: Machine,
}

struct Machine {
    level: Level,
    program: Program,
    matrices: Matrices,
    buffers: Vec<Vec<f32>>,
    pages: Pages,
    sampler: Sampler,
    linear_scratch: linear::Scratch,
    attention_tasks: Vec<Task>,
}

impl Cpu {
    pub fn new(Uploads { workers, level, matrices }: Uploads, program: Program) -> Self {
        let machine = Machine {
            level,
            matrices,
            buffers: vec![Vec::new(); program.buffers.len()],
            pages: Pages::new(program.attention),
            program,
            sampler: Sampler { sampling: Sampling::GREEDY, seen: Vec::new(), allowed: Vec::new() },
            linear_scratch: linear::Scratch::default(),
            attention_tasks: Vec::new(),
        };
        Self { workers, machine }
    }

    pub fn set_program(&mut self, program: Program) {
        self.machine.buffers = vec![Vec::new(); program.buffers.len()];
        self.machine.program = program;
    }

    pub fn set_matrix(&mut self, id: MatrixId, matrix: Matrix) {
        self.machine.matrices.set(id, matrix);
    }

    pub fn set_bias(&mut self, id: VectorId, values: &[f32]) {
        self.machine.program.vectors[id.0].copy_from_slice(values);
    }

    pub fn read_rows(&self, id: MatrixId, rows: &[usize]) -> Vec<Vec<f32>> {
        let panels = &self.machine.matrices.panels[&id];
        let read = |&row: &usize| {
            let mut values = vec![0.0; panels.columns()];
            panels.add_row(row, &mut values);
            values
        };
        rows.iter().map(read).collect()
    }

    pub fn pages(&mut self) -> &mut Pages {
        &mut self.machine.pages
    }

    pub fn set_sampling(&mut self, sampling: Sampling, [seen, allowed]: [Vec<u32>; 2]) {
        self.machine.sampler = Sampler { sampling, seen, allowed };
    }

    pub fn run(&mut self, batch: &Batch) -> Output {
        debug_assert!(batch.pass != Pass::Decode || batch.rows.len() == 1);
        self.workers.enter(|| self.machine.run(batch))
    }

    pub fn read(&self, buffer: BufferId) -> Vec<f32> {
        self.machine.buffers[buffer.0].clone()
    }
}

impl Machine {
    fn run(&mut self, batch: &Batch) -> Output {
        let Self { level, ref program, ref mut buffers, .. } = *self;
        let rows = &batch.rows[..];
        let op_count = if batch.pass == Pass::Encode { program.encoding_ops() } else { usize::MAX };
        let mut picks = Vec::new();
        let mut trace = vec![0.0; if batch.trace { batch.spans.len() } else { 0 }];
        let record = program.record.filter(|id| rows.len() <= program.buffers[id.0].rows);
        for op in program.ops.iter().take(op_count) {
            // Scratch grows on demand, as only scoring needs more than one row of logits.
            if let Some(output) = op.output().or(record) {
                let buffer = &mut buffers[output.0];
                buffer.resize(buffer.len().max(rows.len() * program.width(output)), 0.0);
            }
            match *op {
                Op::Embed { table, by, output } => {
                    let embeddings = buffers[output.0].chunks_mut(program.width(output));
                    for (row, embedding) in rows.iter().zip(embeddings) {
                        let index = match by {
                            Lookup::Token => {
                                embedding.fill(0.0);
                                row.token
                            }
                            Lookup::Position => row.origin + row.position,
                            Lookup::First => 0,
                        };
                        self.matrices.panels[&table].add_row(index as usize, embedding);
                    }
                }
                Op::LayerNorm(ref op) => {
                    let input = Some(op.input).filter(|&input| input != op.output);
                    for_each_row(program, buffers, rows.len(), input, op.output, |input, row| {
                        input.inspect(|input| row.copy_from_slice(input));
                        norm::run(program, op, row);
                    });
                }
                Op::NormHeads(ref op) => {
                    let width = program.width(op.buffer);
                    let values = &mut buffers[op.buffer.0][..rows.len() * width];
                    for_each_chunk(values, width, |row, values| {
                        norm::heads(program, op, rows[row].position, values)
                    });
                    self.pages.store_rows(op.layer, rows, values, width);
                }
                Op::Fire(ref op) => {
                    for_each_row(
                        program,
                        buffers,
                        rows.len(),
                        op.gates,
                        op.scores,
                        |gates, row| {
                            entries::fire(level, program, op, row, gates);
                        },
                    );
                }
                Op::Mix(ref op) => {
                    let (values, input) = (&self.matrices.rows[&op.values], Some(op.weights));
                    for_each_row(program, buffers, rows.len(), input, op.output, |weights, row| {
                        entries::mix(level, program, op, values, weights.unwrap_or_default(), row);
                    });
                }
                Op::Record { input, column } => {
                    let Some(record) = record else { continue };
                    for_each_row(
                        program,
                        buffers,
                        rows.len(),
                        Some(input),
                        record,
                        |input, row| {
                            input.inspect(|input| {
                                row[column..][..input.len()].copy_from_slice(input)
                            });
                        },
                    );
                }
                Op::Linear(ref op) => {
                    let panels = &self.matrices.panels[&op.weights];
                    linear::run(
                        level,
                        program,
                        op,
                        panels,
                        rows,
                        buffers,
                        &mut self.linear_scratch,
                    );
                    if let Finish::Qkv { layer } = op.finish {
                        self.pages.store_rows(
                            layer,
                            rows,
                            &mut buffers[op.output.0],
                            program.width(op.output),
                        );
                    }
                }
                Op::Attend { layer, queries, output } => {
                    let [read, written] = buffers
                        .get_disjoint_mut([queries.0, output.0])
                        .expect("attention reads one buffer and writes another");
                    let queries = Strided { items: &**read, stride: program.width(queries) };
                    let output = Strided { items: &mut **written, stride: program.width(output) };
                    let pages = &self.pages;
                    let attention = Attention { level, program, pages, batch, layer, queries };
                    attention.run(&mut self.attention_tasks, output, &mut trace);
                }
                Op::Pick { logits, vocabulary } => {
                    let logits = buffers[logits.0].chunks_mut(program.width(logits));
                    for (&row, logits) in rows.iter().zip(logits) {
                        picks.push(self.sampler.pick(level, logits, vocabulary, row));
                    }
                }
            }
        }
        let records = record.into_iter().flat_map(|id| buffers[id.0].chunks(program.width(id)));
        let records = records.take(picks.len()).map(<[f32]>::to_vec).collect();
        Output { picks, attention: if batch.trace { vec![trace] } else { Vec::new() }, records }
    }
}

/// Gives `work` each row of `output`, with the same row of `input`, which is another buffer.
fn for_each_row(
    program: &Program,
    buffers: &mut [Vec<f32>],
    rows: usize,
    input: Option<BufferId>,
    output: BufferId,
    work: impl Fn(Option<&[f32]>, &mut [f32]) + Sync,
) {
    let (mut written, width) = (std::mem::take(&mut buffers[output.0]), program.width(output));
    for_each_chunk(&mut written[..rows * width], width, |row, written| {
        let read = |id: BufferId| &buffers[id.0][row * program.width(id)..][..program.width(id)];
        work(input.map(read), written);
    });
    buffers[output.0] = written;
}
