//! The CPU backend. Each kernel is written once over portable vectors, and compiled for wasm
//! simd128, NEON, SSE, AVX2 and AVX-512.

mod attention;
mod linear;
mod norm;
mod pages;
mod panels;
mod pick;
mod vector;
mod workers;

use std::collections::HashMap;

use fearless_simd::Level;

use self::attention::{Attention, Task};
use self::pages::Pages;
use self::panels::Panels;
use self::pick::Sampler;
use self::vector::Strided;
use self::workers::{Workers, for_each_chunk};
use crate::batch::{Batch, Output, Pass, Sampling};
use crate::error::Result;
use crate::program::{BufferId, Finish, Lookup, MatrixId, Op, Program};
use crate::quant::Matrix;

/// Matrices as they arrive, before there is a program to run.
pub struct Uploads {
    workers: Workers,
    pub level: Level,
    matrices: HashMap<MatrixId, Panels>,
}

impl Uploads {
    pub fn new(threads: Option<usize>) -> Result<Self> {
        Ok(Self { workers: Workers::new(threads)?, level: Level::new(), matrices: HashMap::new() })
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
        self.matrices.insert(id, Panels::new(matrix));
    }
}

pub struct Cpu {
    workers: Workers,
    machine: Machine,
}

struct Machine {
    level: Level,
    program: Program,
    matrices: HashMap<MatrixId, Panels>,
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
            sampler: Sampler { sampling: Sampling::GREEDY, seen: Vec::new() },
            linear_scratch: linear::Scratch::default(),
            attention_tasks: Vec::new(),
        };
        Self { workers, machine }
    }

    pub fn pages(&mut self) -> &mut Pages {
        &mut self.machine.pages
    }

    pub fn set_sampling(&mut self, sampling: Sampling, seen: Vec<u32>) {
        self.machine.sampler = Sampler { sampling, seen };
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
        for op in program.ops.iter().take(op_count) {
            // Scratch grows on demand, as only scoring needs more than one row of logits.
            if let Some(output) = op.output() {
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
                            Lookup::Position => row.position,
                            Lookup::First => 0,
                        };
                        self.matrices[&table].add_row(index as usize, embedding);
                    }
                }
                Op::LayerNorm(ref op) => {
                    let width = program.width(op.buffer);
                    let values = &mut buffers[op.buffer.0][..rows.len() * width];
                    for_each_chunk(values, width, |_, row| norm::run(program, op, row));
                }
                Op::Linear(ref op) => {
                    let panels = &self.matrices[&op.weights];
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
                        let shape = program.attention;
                        let results = buffers[op.output.0].chunks_mut(program.width(op.output));
                        for (&row, result) in rows.iter().zip(results) {
                            let kv = &mut result[shape.query_width()..][..2 * shape.kv_width()];
                            self.pages.store(layer, row, kv);
                        }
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
        Output { picks, attention: if batch.trace { vec![trace] } else { Vec::new() } }
    }
}
