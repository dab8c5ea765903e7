//! The buffers that carry a batch to the GPU and its results back.

use bytemuck::{Pod, Zeroable};

use super::compile::BatchSize;
use super::context::Context;
use super::kernel::TILE_QUERIES;
use super::pipelines::Pipelines;
use crate::batch::{
    Batch, MAX_DECODED_ROWS, MAX_ROWS, MAX_SCORED_ROWS, MAX_SPANS, Output, Pass, Pick, Row,
    Sampling, Span,
};
use crate::error::Result;
use crate::program::{AttentionShape, Program};

/// The start of `Batch` in `shaders/lib/batch.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    row_count: u32,
    span_count: u32,
    traced: u32,
    sampling: Sampling,
}

type Tile = [u32; 4];

const ROWS_AT: usize = size_of::<Header>();
const TILES_AT: usize = ROWS_AT + size_of::<[Row; MAX_ROWS]>();
const PICKS_BYTES: usize = size_of::<[Pick; MAX_SCORED_ROWS]>();
/// WebGPU's default alignment of a uniform binding.
const TURN_STRIDE: usize = 256;

pub struct Exchange {
    shape: AttentionShape,
    batch: wgpu::Buffer,
    spans: wgpu::Buffer,
    pub picks: wgpu::Buffer,
    pub trace: wgpu::Buffer,
    /// The program's record, and the width of its rows.
    record: Option<(wgpu::Buffer, usize)>,
    readback: wgpu::Buffer,
    /// Group 0, once for each turn of a decoding batch.
    pub turns: Vec<wgpu::BindGroup>,
}

impl Exchange {
    pub fn new(context: &Context, pipelines: &Pipelines, program: &Program) -> Self {
        let uniform = |bytes| context.buffer(bytes, wgpu::BufferUsages::UNIFORM);
        let batch = uniform(TILES_AT + size_of::<[Tile; MAX_ROWS]>());
        let spans = context.storage(size_of::<[Span; MAX_SPANS]>());
        let rotations = context.upload(&program.rotations);
        let numbers = uniform(MAX_DECODED_ROWS * TURN_STRIDE);
        let turns = (0..MAX_DECODED_ROWS).map(|turn| {
            context.write(&numbers, turn * TURN_STRIDE, &[turn as u32]);
            pipelines
                .bind_batch([&numbers, &batch, &spans, &rotations], (turn * TURN_STRIDE) as u64)
        });
        let trace_bytes =
            MAX_DECODED_ROWS * program.attention.heads * size_of::<[f32; MAX_SPANS]>();
        Self {
            shape: program.attention,
            turns: turns.collect(),
            batch,
            spans,
            picks: context.storage(PICKS_BYTES),
            trace: context.storage(trace_bytes),
            record: None,
            readback: context.buffer(PICKS_BYTES + trace_bytes, wgpu::BufferUsages::MAP_READ),
        }
    }

    pub fn set_record(&mut self, context: &Context, record: Option<(wgpu::Buffer, usize)>) {
        let record_bytes = record.as_ref().map_or(0, |(buffer, _)| buffer.size());
        let bytes = PICKS_BYTES as u64 + self.trace.size() + record_bytes;
        if bytes > self.readback.size() {
            self.readback = context.buffer(bytes as usize, wgpu::BufferUsages::MAP_READ);
        }
        self.record = record;
    }

    pub fn send(&self, context: &Context, batch: &Batch, sampling: Sampling) -> BatchSize {
        let header = Header {
            row_count: batch.rows.len() as u32,
            span_count: batch.spans.len() as u32,
            traced: batch.trace.into(),
            sampling,
        };
        let tiles = batch.tiles(TILE_QUERIES / self.shape.heads_per_kv()).map(|tile| {
            [tile.rows.start, tile.rows.end, tile.spans.start, tile.spans.end].map(|at| at as u32)
        });
        let tiles: Vec<Tile> = tiles.collect();
        context.write(&self.batch, 0, &[header]);
        context.write(&self.batch, ROWS_AT, &batch.rows);
        context.write(&self.batch, TILES_AT, &tiles);
        context.write(&self.spans, 0, &batch.spans);
        let rows = if batch.pass == Pass::Decode { 1 } else { batch.rows.len() };
        BatchSize { rows, tiles: tiles.len(), spans: batch.spans.len() }
    }

    pub async fn receive(&self, context: &Context, batch: &Batch) -> Result<Output> {
        let row_values = self.shape.heads * batch.spans.len();
        let trace_bytes =
            usize::from(batch.trace) * batch.rows.len() * row_values * size_of::<f32>();
        let record_width = self.record.as_ref().map_or(0, |&(_, width)| width);
        let (record_at, record_bytes) =
            (PICKS_BYTES + trace_bytes, batch.rows.len() * record_width * size_of::<f32>());
        context.submit(|encoder| {
            if let Some((record, _)) = &self.record {
                let (at, bytes) = (record_at as u64, record_bytes as u64);
                encoder.copy_buffer_to_buffer(record, 0, &self.readback, at, bytes);
            }
            let (picks_bytes, trace_bytes) = (PICKS_BYTES as u64, trace_bytes as u64);
            encoder.copy_buffer_to_buffer(&self.picks, 0, &self.readback, 0, picks_bytes);
            if batch.trace {
                encoder.copy_buffer_to_buffer(
                    &self.trace,
                    0,
                    &self.readback,
                    picks_bytes,
                    trace_bytes,
                );
                // Layers add to the trace, so the next batch must find it at zero.
                encoder.clear_buffer(&self.trace, 0, Some(trace_bytes));
            }
        });
        let words: Vec<f32> = context.map(&self.readback, record_at + record_bytes).await?;
        let (words, records) = words.split_at(record_at / size_of::<f32>());
        let (picks, trace) = words.split_at(PICKS_BYTES / size_of::<f32>());
        let over_heads = |row: &[f32]| {
            let spans = batch.spans.len();
            (0..spans).map(|span| row[span..].iter().step_by(spans).sum()).collect()
        };
        Ok(Output {
            picks: bytemuck::cast_slice(picks)[..batch.rows.len()].to_vec(),
            attention: trace.chunks(row_values).map(over_heads).collect(),
            records: records.chunks(record_width.max(1)).map(<[f32]>::to_vec).collect(),
        })
    }
}
