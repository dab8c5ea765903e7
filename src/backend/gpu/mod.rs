//! The WebGPU backend. Pipelines, bind groups and scratch are made ahead of any batch, so running
//! one only writes its rows and spans and replays a list of dispatches.

mod compile;
mod context;
mod exchange;
mod kernel;
mod pipelines;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use self::compile::{Dispatch, Resource, compile};
pub use self::context::Context;
use self::context::Fence;
use self::exchange::Exchange;
use self::kernel::{SPLITS, ShardShape};
use self::pipelines::{Bound, Pipelines};
use super::Counters;
use crate::batch::{Batch, MAX_SPANS, Output, PageId, Pass, Sampling};
use crate::error::Result;
use crate::program::{BufferId, MatrixId, Program};
use crate::quant::{GROUP, Matrix};

/// Matrices on their way to the GPU, before there is a program to run.
pub struct Uploads {
    context: Context,
    shard_bytes: usize,
    shards: HashMap<MatrixId, Vec<ShardShape>>,
    buffers: HashMap<Resource, wgpu::Buffer>,
}

impl Uploads {
    pub fn new(context: Context) -> Self {
        let shard_bytes = context.max_binding_bytes();
        Self { context, shard_bytes, shards: HashMap::new(), buffers: HashMap::new() }
    }

    pub fn add(&mut self, id: MatrixId, matrix: &Matrix) {
        let (row_words, row_scales) = (matrix.row_words(), matrix.row_scales());
        let most_rows = self.shard_bytes / (row_words * size_of::<u32>()) / GROUP * GROUP;
        for (shard, first_row) in (0..matrix.rows).step_by(most_rows).enumerate() {
            let rows = most_rows.min(matrix.rows - first_row);
            let words = &matrix.words[first_row * row_words..][..rows * row_words];
            let scales = &matrix.scales[first_row * row_scales..][..rows * row_scales];
            self.buffers.extend([
                (Resource::Weights { matrix: id, shard }, self.context.upload(words)),
                (Resource::Scales { matrix: id, shard }, self.context.upload(scales)),
            ]);
            let shape =
                ShardShape { format: matrix.format, first_row, rows, columns: matrix.columns };
            self.shards.entry(id).or_default().push(shape);
        }
    }
}

pub struct Gpu {
    context: Context,
    pipelines: Pipelines,
    exchange: Exchange,
    buffers: HashMap<Resource, wgpu::Buffer>,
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
        let Uploads { context, shards, mut buffers, .. } = uploads;
        let pipelines = Pipelines::new(&context.device);
        let exchange = Exchange::new(&context, &pipelines, program);
        let dispatches =
            [false, true].map(|decoding| compile(program, |id| shards[&id].clone(), decoding));
        for &resource in dispatches.iter().flatten().flat_map(|dispatch| &dispatch.resources) {
            buffers
                .entry(resource)
                .or_insert_with(|| create(&context, &exchange, program, resource));
        }
        let layers = program.attention.layers;
        let mut gpu = Self {
            context,
            pipelines,
            exchange,
            buffers,
            dispatches,
            bound: Default::default(),
            encoding_ops: program.encoding_ops(),
            layers,
            layer_page_bytes: program.attention.page_bytes() / layers,
            pages: 0,
            sampling: Sampling::GREEDY,
            in_flight: None,
            counters: Counters::default(),
        };
        gpu.bind();
        gpu.context.wait(gpu.context.fence()).await?;
        Ok(gpu)
    }

    fn bind(&mut self) {
        self.bound = self.dispatches.each_ref().map(|dispatches| {
            dispatches.iter().map(|dispatch| self.pipelines.bind(dispatch, &self.buffers)).collect()
        });
    }

    pub fn max_pages(&self) -> usize {
        self.context.max_binding_bytes() / self.layer_page_bytes
    }

    /// Growing means copying and binding again, so it goes in doubling steps.
    pub fn grow_pages(&mut self, count: usize, budget: usize) {
        if count <= self.pages {
            return;
        }
        let pages = count.next_power_of_two().min(budget);
        for layer in 0..self.layers {
            let grown = self.context.storage(pages * self.layer_page_bytes);
            if let Some(old) = self.buffers.insert(Resource::Kv { layer }, grown.clone()) {
                self.context.submit(|encoder| {
                    encoder.copy_buffer_to_buffer(&old, 0, &grown, 0, old.size())
                });
                old.destroy();
            }
        }
        self.pages = pages;
        self.bind();
    }

    pub async fn read_pages(&mut self, pages: &[PageId]) -> Result<Vec<Vec<u32>>> {
        let (size, page_bytes) =
            (self.layer_page_bytes as u64, self.layer_page_bytes * self.layers);
        let mut images = Vec::new();
        for pages in pages.chunks(self.context.max_binding_bytes().div_ceil(page_bytes)) {
            let copy = self.context.buffer(pages.len() * page_bytes, wgpu::BufferUsages::MAP_READ);
            self.context.submit(|encoder| {
                let parts = pages.iter().flat_map(|page| self.kv().map(move |kv| (kv, page)));
                for (index, (kv, page)) in (0..).zip(parts) {
                    encoder.copy_buffer_to_buffer(
                        kv,
                        u64::from(page.0) * size,
                        &copy,
                        index * size,
                        size,
                    );
                }
            });
            self.counters.readbacks += 1;
            let words: Vec<u32> = self.context.map(&copy, pages.len() * page_bytes).await?;
            images.extend(words.chunks(page_bytes / size_of::<u32>()).map(<[u32]>::to_vec));
        }
        Ok(images)
    }

    pub fn write_page(&mut self, page: PageId, image: &[u32]) {
        for (kv, words) in self.kv().zip(image.chunks(image.len() / self.layers)) {
            self.context.write(kv, page.0 as usize * self.layer_page_bytes, words);
        }
        self.context.queue.submit([]);
    }

    fn kv(&self) -> impl Iterator<Item = &wgpu::Buffer> {
        (0..self.layers).map(|layer| &self.buffers[&Resource::Kv { layer }])
    }

    pub fn set_sampling(&mut self, sampling: Sampling, seen: &[u32]) {
        self.sampling = sampling;
        self.context.write(&self.buffers[&Resource::Seen], 0, seen);
    }

    pub async fn run(&mut self, batch: &Batch) -> Result<Output> {
        let size = self.exchange.send(&self.context, batch, self.sampling);
        let decoding = batch.pass == Pass::Decode;
        let list = usize::from(decoding);
        let ops = if batch.pass == Pass::Encode { self.encoding_ops } else { usize::MAX };
        let count = self.dispatches[list].partition_point(|dispatch| dispatch.op < ops);
        // A submission for each token keeps them all short; drivers reset long ones.
        for turn in &self.exchange.turns[..if decoding { batch.rows.len() } else { 1 }] {
            self.context.submit(|encoder| {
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
            return self.exchange.receive(&self.context, batch).await;
        }
        // One batch stays queued, so that the GPU never idles and a cancel never waits for more.
        if let Some(previous) = self.in_flight.replace(self.context.fence()) {
            self.context.wait(previous).await?;
        }
        Ok(Output::default())
    }

    pub async fn read(&mut self, buffer: BufferId) -> Result<Vec<f32>> {
        let source = &self.buffers[&Resource::Buffer(buffer)];
        let bytes = source.size();
        let copy = self.context.buffer(bytes as usize, wgpu::BufferUsages::MAP_READ);
        self.context.submit(|encoder| encoder.copy_buffer_to_buffer(source, 0, &copy, 0, bytes));
        self.counters.readbacks += 1;
        self.context.map(&copy, bytes as usize).await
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
        Resource::Seen => program.buffers.iter().map(|buffer| buffer.width / 32).max().unwrap_or(0),
        // KV grows on demand, and matrices are already there.
        Resource::Kv { .. }
        | Resource::Unused
        | Resource::Weights { .. }
        | Resource::Scales { .. } => 0,
    };
    context.storage(floats * size_of::<f32>())
}
