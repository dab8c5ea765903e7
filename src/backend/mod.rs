//! Runs a [`Program`]. Backends know nothing of graphs or models.

mod cpu;
mod gpu;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use self::cpu::Cpu;
pub(crate) use self::cpu::softmax;
use self::gpu::Gpu;
use crate::batch::{Batch, MAX_DECODED_ROWS, Output, PageId, Sampling};
use crate::error::Result;
use crate::program::{BufferId, MatrixId, Program, VectorId};
use crate::quant::Matrix;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[cfg_attr(all(feature = "cli", not(target_arch = "wasm32")), derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
pub enum Device {
    /// A hardware GPU if there is one, and otherwise the CPU.
    #[default]
    Auto,
    /// Any WebGPU adapter, even a software one.
    Gpu,
    /// SIMD kernels on the processor.
    Cpu,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct DeviceInfo {
    #[cfg_attr(test, ts(type = "\"gpu\" | \"cpu\""))]
    pub kind: Device,
    /// The adapter, or the instruction set and threads.
    pub name: String,
    /// Why this device was taken.
    pub reason: String,
}

/// Running totals of what costs most in a browser. The CPU has neither.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counters {
    pub dispatches: u64,
    pub readbacks: u64,
}

/// A device that takes matrices one at a time, so that a model is never in memory twice.
pub enum Loader {
    Cpu(cpu::Uploads),
    Gpu(Box<gpu::Uploads>),
}

impl Loader {
    pub async fn open(device: Device, threads: Option<usize>) -> Result<(Self, DeviceInfo)> {
        let mut reason = "it was asked for".to_owned();
        if device != Device::Cpu {
            match gpu::Context::open(device == Device::Gpu).await {
                Ok(context) => {
                    if device == Device::Auto {
                        reason = "a hardware GPU is present".to_owned();
                    }
                    let info = DeviceInfo { kind: Device::Gpu, name: context.name(), reason };
                    return Ok((Self::Gpu(Box::new(gpu::Uploads::new(context))), info));
                }
                Err(error) if device == Device::Gpu => return Err(error),
                Err(error) => reason = error.message,
            }
        }
        let uploads = cpu::Uploads::new(threads)?;
        let info = DeviceInfo { kind: Device::Cpu, name: uploads.name(), reason };
        Ok((Self::Cpu(uploads), info))
    }

    pub fn add(&mut self, id: MatrixId, matrix: Matrix) {
        match self {
            Self::Cpu(uploads) => uploads.add(id, matrix),
            Self::Gpu(uploads) => uploads.set(id, &matrix),
        }
    }

    pub async fn finish(self, program: Program) -> Result<Backend> {
        Ok(match self {
            Self::Cpu(uploads) => Backend::Cpu(Box::new(Cpu::new(uploads, program))),
            Self::Gpu(uploads) => Backend::Gpu(Box::new(Gpu::new(*uploads, &program).await?)),
        })
    }
}

pub enum Backend {
    Cpu(Box<Cpu>),
    Gpu(Box<Gpu>),
}

impl Backend {
    /// Runs this program from now on. Matrices and pages stay; its attention must be the same.
    pub fn set_program(&mut self, program: Program) {
        match self {
            Self::Cpu(cpu) => cpu.set_program(program),
            Self::Gpu(gpu) => gpu.set_program(&program),
        }
    }

    /// A matrix that is new, or has a new shape, takes effect with the next program.
    pub fn set_matrix(&mut self, id: MatrixId, matrix: Matrix) {
        match self {
            Self::Cpu(cpu) => cpu.set_matrix(id, matrix),
            Self::Gpu(gpu) => gpu.uploads.set(id, &matrix),
        }
    }

    /// Changes a linear op's bias. `values` has the padded length.
    pub fn set_bias(&mut self, id: VectorId, values: &[f32]) {
        match self {
            Self::Cpu(cpu) => cpu.set_bias(id, values),
            Self::Gpu(gpu) => gpu.set_bias(id, values),
        }
    }

    /// Padded rows of a matrix that products read.
    pub async fn read_rows(&mut self, id: MatrixId, rows: &[usize]) -> Result<Vec<Vec<f32>>> {
        match self {
            _ if rows.is_empty() => Ok(Vec::new()),
            Self::Cpu(cpu) => Ok(cpu.read_rows(id, rows)),
            Self::Gpu(gpu) => gpu.read_rows(id, rows).await,
        }
    }

    /// The most pages that the device can address.
    pub fn max_pages(&self) -> usize {
        match self {
            Self::Cpu(_) => usize::MAX,
            Self::Gpu(gpu) => gpu.max_pages(),
        }
    }

    /// Makes pages `0..count` usable, keeping what they hold. Never takes more than `budget`.
    pub fn grow_pages(&mut self, count: usize, budget: usize) -> Result<()> {
        match self {
            Self::Cpu(cpu) => cpu.pages().grow(count)?,
            Self::Gpu(gpu) => gpu.grow_pages(count, budget),
        }
        Ok(())
    }

    /// Each page's image; see [`crate::kv`].
    pub async fn read_pages(&mut self, pages: &[PageId]) -> Result<Vec<Vec<u32>>> {
        match self {
            Self::Cpu(cpu) => Ok(pages.iter().map(|&page| cpu.pages().image(page)).collect()),
            Self::Gpu(gpu) => gpu.read_pages(pages).await,
        }
    }

    pub fn write_page(&mut self, page: PageId, image: &[u32]) {
        match self {
            Self::Cpu(cpu) => cpu.pages().set_image(page, image),
            Self::Gpu(gpu) => gpu.write_page(page, image),
        }
    }

    /// How many tokens to decode in one batch. A GPU's readback is too slow to pay for each.
    pub fn decode_rows(&self) -> usize {
        match self {
            Self::Cpu(_) => 1,
            Self::Gpu(_) => MAX_DECODED_ROWS,
        }
    }

    /// The sets have a bit for each token: those that the repetition penalty applies to, which picks
    /// add to; and those that may be picked.
    pub fn set_sampling(&mut self, sampling: Sampling, sets: [Vec<u32>; 2]) {
        match self {
            Self::Cpu(cpu) => cpu.set_sampling(sampling, sets),
            Self::Gpu(gpu) => gpu.set_sampling(sampling, &sets.concat()),
        }
    }

    /// An encoding batch may still be running on return; later batches wait for it.
    pub async fn run(&mut self, batch: &Batch) -> Result<Output> {
        match self {
            Self::Cpu(cpu) => Ok(cpu.run(batch)),
            Self::Gpu(gpu) => gpu.run(batch).await,
        }
    }

    /// A buffer as the last batch left it.
    pub async fn read(&mut self, buffer: BufferId) -> Result<Vec<f32>> {
        match self {
            Self::Cpu(cpu) => Ok(cpu.read(buffer)),
            Self::Gpu(gpu) => gpu.read(buffer).await,
        }
    }

    pub fn counters(&self) -> Counters {
        match self {
            Self::Cpu(_) => Counters::default(),
            Self::Gpu(gpu) => gpu.counters,
        }
    }
}
