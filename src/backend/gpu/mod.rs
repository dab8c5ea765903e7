//! The WebGPU backend. Pipelines, bind groups and scratch are made ahead of any batch, so running
//! one only writes its rows and spans and replays a list of dispatches.

mod compile;
mod context;
mod exchange;
mod kernel;
mod pipelines;
#[cfg(test)]
mod tests;
mod uploads;

use self::compile::{Dispatch, Resource, compile};
pub use self::context::Context;
use self::context::Fence;
use self::exchange::Exchange;
use self::kernel::SPLITS;
use self::pipelines::{Bound, Pipelines};
pub use self::uploads::Uploads;
use super::Counters;
use crate::batch::{Batch, MAX_SPANS, Output, PageId, Pass, Sampling};
use crate::error::Result;
use crate::program::{BufferId, MatrixId, Program, VectorId};

pub struct Gpu {
    pub uploads: Uploads,
    pipelines: Pipelines,
    exchange: Exchange,
    /// For many rows, and for one.
    dispatches: [Vec<Dispatch>; 2],
    bound: [Vec<Bound>; 2],
    encoding_ops: usize,
    layers: usize,
    layer_page_bytes: usize,
    pages: usize,
    sampling: Sampling,
    in_flight: Option<Fence>,
    pub counters: Counters,
}

impl Gpu {
    pub async fn new(uploads: Uploads, program: &Program) -> Result<Self> {
        let pipelines = Pipelines::new(&uploads.context.device);
        let layers = program.attention.layers;
        let mut gpu = Self {
            exchange: Exchange::new(&uploads.context, &pipelines, program),
            uploads,
            pipelines,
            dispatches: Default::default(),
            bound: Default::default(),
            encoding_ops: 0,
            layers,
            layer_page_bytes: program.attention.page_bytes() / layers,
            pages: 0,
            sampling: Sampling::GREEDY,
            in_flight: None,
            counters: Counters::default(),
        };
        gpu.set_program(program);
        gpu.uploads.context.wait(gpu.uploads.context.fence()).await?;
        Ok(gpu)
    }

    pub fn set_program(&mut self, program: &Program) {
        let Uploads { context, shards, buffers, .. } = &mut self.uploads;
        self.dispatches =
            [false, true].map(|decoding| compile(program, |id| shards[&id].clone(), decoding));
        let is_programs =
            |it: &Resource| matches!(it, Resource::Buffer(_) | Resource::Vectors { .. });
        buffers.extract_if(|it, _| is_programs(it)).for_each(|(_, buffer)| buffer.destroy());
        for &resource in self.dispatches.iter().flatten().flat_map(|dispatch| &dispatch.resources) {
            buffers
                .entry(resource)
                .or_insert_with(|| create(context, &self.exchange, program, resource));
        }
        let record =
            program.record.map(|id| (buffers[&Resource::Buffer(id)].clone(), program.width(id)));
        self.exchange.set_record(context, record);
        self.encoding_ops = program.encoding_ops();
        self.bind();
    }

    /// `id` is a linear op's bias, which is last in every buffer that holds it.
    pub fn set_bias(&mut self, id: VectorId, values: &[f32]) {
        for (resource, buffer) in &self.uploads.buffers {
            if matches!(resource, Resource::Vectors { bias, .. } if *bias == Some(id)) {
                let start = buffer.size() as usize - size_of_val(values);
                self.uploads.context.write(buffer, start, values);
            }
        }
    }

    pub async fn read_rows(&mut self, id: MatrixId, rows: &[usize]) -> Result<Vec<Vec<f32>>> {
        self.counters.readbacks += 1;
        self.uploads.read_rows(id, rows).await
    }

    fn bind(&mut self) {
        self.bound = self.dispatches.each_ref().map(|dispatches| {
            dispatches
                .iter()
                .map(|dispatch| self.pipelines.bind(dispatch, &self.uploads.buffers))
                .collect()
        });
    }

    pub fn max_pages(&self) -> usize {
        self.uploads.context.max_binding_bytes() / self.layer_page_bytes
    }

    /// Growing means copying and binding again, so it goes in doubling steps.
    pub fn grow_pages(&mut self, count: usize, budget: usize) {
        if count <= self.pages {
            return;
        }
        let pages = count.next_power_of_two().min(budget);
        for layer in 0..self.layers {
            let grown = self.uploads.context.storage(pages * self.layer_page_bytes);
            if let Some(old) = self.uploads.buffers.insert(Resource::Kv { layer }, grown.clone()) {
                self.uploads.context.submit(|encoder| {
                    encoder.copy_buffer_to_buffer(&old, 0, &grown, 0, old.size())
                });
                old.destroy();
            }
        }
        self.pages = pages;
        self.bind();
    }

    pub async fn read_pages(&mut self, pages: &[PageId]) -> Result<Vec<Vec<u32>>> {
        let (size, page_bytes) = (self.layer_page_bytes, self.layer_page_bytes * self.layers);
        let mut images = Vec::new();
        for pages in pages.chunks(self.uploads.context.max_binding_bytes().div_ceil(page_bytes)) {
            let parts = |page: &PageId| {
                let start = page.0 as usize * size;
                self.kv().map(move |kv| (kv, start, size))
            };
            let parts: Vec<_> = pages.iter().flat_map(parts).collect();
            let words: Vec<u32> = self.uploads.context.gather(&parts).await?;
            self.counters.readbacks += 1;
            images.extend(words.chunks(page_bytes / size_of::<u32>()).map(<[u32]>::to_vec));
        }
        Ok(images)
    }

    pub fn write_page(&mut self, page: PageId, image: &[u32]) {
        for (kv, words) in self.kv().zip(image.chunks(image.len() / self.layers)) {
            self.uploads.context.write(kv, page.0 as usize * self.layer_page_bytes, words);
        }
        self.uploads.context.queue.submit([]);
    }

    fn kv(&self) -> impl Iterator<Item = &wgpu::Buffer> {
        (0..self.layers).map(|layer| &self.uploads.buffers[&Resource::Kv { layer }])
    }

    pub fn set_sampling(&mut self, sampling: Sampling, seen: &[u32]) {
        self.sampling = sampling;
        self.uploads.context.write(&self.uploads.buffers[&Resource::Seen], 0, seen);
    }

    pub async fn run(&mut self, batch: &Batch) -> Result<Output> {
        let size = self.exchange.send(&self.uploads.context, batch, self.sampling);
        let decoding = batch.pass == Pass::Decode;
        let list = usize::from(decoding);
        let ops = if batch.pass == Pass::Encode { self.encoding_ops } else { usize::MAX };
        let count = self.dispatches[list].partition_point(|dispatch| dispatch.op < ops);
        // A submission for each token keeps them all short; drivers reset long ones.
        for turn in &self.exchange.turns[..if decoding { batch.rows.len() } else { 1 }] {
            self.uploads.context.submit(|encoder| {
                let mut pass = encoder.begin_compute_pass(&Default::default());
                pass.set_bind_group(0, turn, &[]);
                for (dispatch, bound) in
                    self.dispatches[list][..count].iter().zip(&self.bound[list])
                {
                    let (across, down) = dispatch.grid.workgroups(size);
                    pass.set_pipeline(&bound.pipeline);
                    pass.set_bind_group(1, &bound.resources, &[]);
                    pass.dispatch_workgroups(across as u32, down as u32, 1);
                }
            });
            self.counters.dispatches += count as u64;
        }
        if batch.pass != Pass::Encode {
            self.in_flight = None;
            self.counters.readbacks += 1;
            return self.exchange.receive(&self.uploads.context, batch).await;
        }
        // One batch stays queued, so that the GPU never idles and a cancel never waits for more.
        if let Some(previous) = self.in_flight.replace(self.uploads.context.fence()) {
            self.uploads.context.wait(previous).await?;
        }
        Ok(Output::default())
    }

    pub async fn read(&mut self, buffer: BufferId) -> Result<Vec<f32>> {
        let source = &self.uploads.buffers[&Resource::Buffer(buffer)];
        self.counters.readbacks += 1;
        self.uploads.context.gather(&[(source, 0, source.size() as usize)]).await
    }
}

fn create(
    context: &Context,
    exchange: &Exchange,
    program: &Program,
    resource: Resource,
) -> wgpu::Buffer {
    let shape = program.attention;
    let floats = match resource {
        Resource::Picks => return exchange.picks.clone(),
        Resource::Trace => return exchange.trace.clone(),
        Resource::Vectors { gain, bias } => {
            let vectors = gain.iter().chain(&bias).flat_map(|id| &program.vectors[id.0]);
            return context.upload(&vectors.copied().collect::<Vec<_>>());
        }
        Resource::Buffer(id) => program.buffers[id.0].rows * program.width(id),
        Resource::Splits => shape.heads * SPLITS * (4 + shape.head_size),
        Resource::SpanLogs => shape.heads * MAX_SPANS,
        Resource::Seen => program.buffers.iter().map(|buffer| buffer.width / 16).max().unwrap_or(0),
        // KV grows on demand, and matrices are already there.
        Resource::Kv { .. }
        | Resource::Unused
        | Resource::Weights { .. }
        | Resource::Scales { .. } => 0,
    };
    context.storage(floats * size_of::<f32>())
}
