//! Attention over span lists with an online softmax.
//!
//! A task is a tile of rows, one KV head and a range of spans. Prefill gives each tile all its
//! spans. Decoding has one row, so it splits the spans among tasks and merges their results.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};

use super::pages::Pages;
use super::vector::{LANES, Lanes, Strided, accumulate, exp};
use super::workers::for_each_chunk;
use crate::batch::{Batch, PAGE_TOKENS, Pass, Segment, Span};
use crate::program::rotate;
use crate::program::{AttentionShape, Program};

const TILE_ROWS: usize = 16;
/// Fixed, so that results do not depend on the number of threads.
const SPLIT_SPANS: usize = 16;
/// Spans scored before each update of the softmax.
const STEP_SPANS: usize = 4;
const STEP_KEYS: usize = STEP_SPANS * PAGE_TOKENS;
const MASKED: f32 = -1e30;

/// One task and its results. A query is one head of one row.
#[derive(Default)]
pub struct Task {
    tile: Segment,
    kv_head: usize,
    queries: Vec<f32>,
    scores: Vec<[Lanes; STEP_SPANS]>,
    /// For each query: its highest score, and weights and weighted values relative to that score.
    peaks: Vec<f32>,
    weights: Vec<Lanes>,
    sums: Vec<f32>,
    /// If traced: for each span and query, the log of its summed weights.
    span_logs: Vec<f32>,
}

pub struct Attention<'a> {
    pub level: Level,
    pub program: &'a Program,
    pub pages: &'a Pages,
    pub batch: &'a Batch,
    pub layer: usize,
    pub queries: Strided<&'a [f32]>,
}

impl Attention<'_> {
    /// Adds each span's attention to `trace`, if the batch is traced.
    pub fn run(&self, tasks: &mut Vec<Task>, mut output: Strided<&mut [f32]>, trace: &mut [f32]) {
        let split = if self.batch.pass == Pass::Decode { SPLIT_SPANS } else { usize::MAX };
        let mut count = 0;
        for Segment { rows, spans } in self.batch.tiles(TILE_ROWS) {
            for kv_head in 0..self.program.attention.kv_heads {
                for start in spans.clone().step_by(split) {
                    tasks.resize_with(tasks.len().max(count + 1), Task::default);
                    let end = start + split.min(spans.end - start);
                    tasks[count].tile = Segment { rows: rows.clone(), spans: start..end };
                    tasks[count].kv_head = kv_head;
                    count += 1;
                }
            }
        }
        let tasks = &mut tasks[..count];
        for_each_chunk(tasks, 1, |_, task| {
            dispatch!(self.level, simd => self.attend(simd, &mut task[0]));
        });
        for splits in tasks.chunk_by(|a, b| (&a.tile.rows, a.kv_head) == (&b.tile.rows, b.kv_head))
        {
            self.merge(splits, &mut output, trace);
        }
    }

    /// A task's query as a row of the batch, and where its head starts in that row.
    fn locate(&self, task: &Task, query: usize) -> (usize, usize) {
        let shape = self.program.attention;
        let head = task.kv_head * shape.heads_per_kv() + query % shape.heads_per_kv();
        (task.tile.rows.start + query / shape.heads_per_kv(), head * shape.head_size)
    }

    #[inline(always)]
    fn attend<S: Simd>(&self, simd: S, task: &mut Task) {
        let size = self.program.attention.head_size;
        let count = task.tile.rows.len() * self.program.attention.heads_per_kv();
        refill(&mut task.queries, count * size, 0.0);
        refill(&mut task.peaks, count, MASKED);
        refill(&mut task.weights, count, [0.0; LANES]);
        refill(&mut task.sums, count * size, 0.0);
        task.span_logs.clear();
        let keys = &mut [[0.0; LANES]; AttentionShape::MAX_HEAD_SIZE][..size];
        let mut strips = [[[0.0; LANES]; STEP_KEYS]; AttentionShape::MAX_HEAD_SIZE / LANES];
        let mut shift = None;
        for spans in self.batch.spans[task.tile.spans.clone()].chunks(STEP_SPANS) {
            refill(&mut task.scores, count, [[0.0; LANES]; STEP_SPANS]);
            for (index, span) in spans.iter().enumerate() {
                if shift.replace(span.shift) != Some(span.shift) {
                    self.shift_queries(task, span.shift);
                }
                let head = (span.page, self.layer, task.kv_head);
                self.pages.unpack(simd, head, keys, &mut strips, index * PAGE_TOKENS);
                let scores = &mut task.scores.as_flattened_mut()[index..];
                let scores = Strided { items: scores.as_flattened_mut(), stride: STEP_KEYS };
                let queries = Strided { items: &*task.queries, stride: size };
                accumulate(simd, count, queries, keys, scores);
            }
            self.weigh(simd, task, spans);
            for (strip, values) in strips[..size / LANES].iter().enumerate() {
                let weights = task.scores.as_flattened().as_flattened();
                let weights = Strided { items: weights, stride: STEP_KEYS };
                let sums = Strided { items: &mut task.sums[strip * LANES..], stride: size };
                accumulate(simd, count, weights, &values[..spans.len() * PAGE_TOKENS], sums);
            }
        }
    }

    /// Moving the queries forwards is the same as moving a block's keys back, and copies no keys.
    #[inline(always)]
    fn shift_queries(&self, task: &mut Task, shift: u32) {
        let size = self.program.attention.head_size;
        let scale = (size as f32).sqrt().recip();
        for query in 0..task.peaks.len() {
            let (row, start) = self.locate(task, query);
            let stored = &self.queries.items[row * self.queries.stride + start..][..size];
            let shifted = &mut task.queries[query * size..][..size];
            shifted.iter_mut().zip(stored).for_each(|(shifted, stored)| *shifted = stored * scale);
            rotate(shifted, &self.program.rotations, shift);
        }
    }

    /// Turns one step's scores into weights, and rescales earlier steps to any new peak.
    #[inline(always)]
    fn weigh<S: Simd>(&self, simd: S, task: &mut Task, spans: &[Span]) {
        let (size, count) = (self.program.attention.head_size, task.peaks.len());
        let slots = f32x16::from_fn(simd, |slot| slot as f32);
        let masked = f32x16::splat(simd, 2.0 * MASKED);
        let first_log = task.span_logs.len();
        if self.batch.trace {
            task.span_logs.resize(first_log + spans.len() * count, 0.0);
        }
        for query in 0..count {
            let position = self.batch.rows[self.locate(task, query).0].position;
            let mut highest = masked;
            for (lanes, span) in task.scores[query].iter_mut().zip(spans) {
                let mut scores = f32x16::load_array_ref(simd, lanes) + span.bias;
                let visible = span.visible(position);
                if visible < PAGE_TOKENS {
                    scores = slots.simd_lt(visible as f32).select(scores, masked);
                }
                scores.store_array(lanes);
                highest = highest.max(scores);
            }
            let mut total = f32x16::load_array_ref(simd, &task.weights[query]);
            let peak = highest.reduce_max().max(task.peaks[query]);
            if peak > task.peaks[query] {
                let factor = exp(simd, f32x16::splat(simd, task.peaks[query] - peak));
                for lanes in task.sums[query * size..][..size].as_chunks_mut().0 {
                    (f32x16::load_array_ref(simd, lanes) * factor).store_array(lanes);
                }
                total *= factor;
                task.peaks[query] = peak;
            }
            for (index, lanes) in task.scores[query][..spans.len()].iter_mut().enumerate() {
                let weights = exp(simd, f32x16::load_array_ref(simd, lanes) - peak);
                weights.store_array(lanes);
                total += weights;
                if self.batch.trace {
                    task.span_logs[first_log + index * count + query] =
                        peak + weights.reduce_sum().ln();
                }
            }
            total.store_array(&mut task.weights[query]);
        }
    }

    fn merge(&self, splits: &[Task], output: &mut Strided<&mut [f32]>, trace: &mut [f32]) {
        let (size, count) = (self.program.attention.head_size, splits[0].peaks.len());
        for query in 0..count {
            let peak = splits.iter().map(|task| task.peaks[query]).fold(MASKED, f32::max);
            let factor = |task: &Task| (task.peaks[query] - peak).exp();
            let weight = |task: &Task| factor(task) * task.weights[query].iter().sum::<f32>();
            let total: f32 = splits.iter().map(weight).sum();
            let (row, start) = self.locate(&splits[0], query);
            let merged = &mut output.items[row * output.stride + start..][..size];
            merged.fill(0.0);
            for task in splits {
                let share = factor(task) / total;
                for (merged, sum) in merged.iter_mut().zip(&task.sums[query * size..]) {
                    *merged += sum * share;
                }
                for (span, logs) in task.tile.spans.clone().zip(task.span_logs.chunks(count)) {
                    trace[span] += (logs[query] - peak).exp() / total;
                }
            }
        }
    }
}

#[inline(always)]
fn refill<T: Clone>(items: &mut Vec<T>, length: usize, value: T) {
    items.clear();
    items.resize(length, value);
}
