//! Pages of keys and values. They differ from a page's image in one way: keys are
//! `[word][token]`, so that a vector's lanes hold different keys.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i16x16, i32x4, i32x16};

use super::vector::{LANES, Lanes, transpose, widen_f16};
use crate::batch::{PAGE_TOKENS, PageId, Row};
use crate::error::{Result, bail};
use crate::kv::{EXPONENT_BIAS, FIELD_BITS, KvFormat};
use crate::program::AttentionShape;

pub struct Pages {
    shape: AttentionShape,
    pages: Vec<Box<[u32]>>,
}

impl Pages {
    pub fn new(shape: AttentionShape) -> Self {
        Self { shape, pages: Vec::new() }
    }

    pub fn grow(&mut self, count: usize) -> Result<()> {
        let bytes = self.shape.page_bytes();
        while self.pages.len() < count {
            let Ok(page) = bytemuck::try_zeroed_slice_box(bytes / size_of::<u32>()) else {
                bail!(
                    OutOfMemory,
                    "no memory for {} MiB of KV",
                    (count as u64 * bytes as u64) >> 20
                );
            };
            self.pages.push(page);
        }
        Ok(())
    }

    fn head_range(&self, layer: usize, kv_head: usize) -> std::ops::Range<usize> {
        let size = 2 * PAGE_TOKENS * self.shape.head_words();
        let start = (layer * self.shape.kv_heads + kv_head) * size;
        start..start + size
    }

    /// Each row of `results` holds its queries, keys and values.
    pub fn store_rows(&mut self, layer: usize, rows: &[Row], results: &mut [f32], width: usize) {
        let shape = self.shape;
        for (&row, result) in rows.iter().zip(results.chunks_mut(width)) {
            self.store(layer, row, &mut result[shape.query_width()..][..2 * shape.kv_width()]);
        }
    }

    /// `keys_and_values` holds all heads' keys, then all heads' values.
    fn store(&mut self, layer: usize, row: Row, keys_and_values: &mut [f32]) {
        let AttentionShape { head_size, kv_format, .. } = self.shape;
        let (words, slot) = (self.shape.head_words(), row.position as usize % PAGE_TOKENS);
        let (keys, values) = keys_and_values.split_at_mut(self.shape.kv_width());
        let packed = &mut [0; AttentionShape::MAX_HEAD_SIZE][..words];
        for (kv_head, (key, value)) in
            keys.chunks_mut(head_size).zip(values.chunks_mut(head_size)).enumerate()
        {
            let range = self.head_range(layer, kv_head);
            let (keys, values) =
                self.pages[row.page.0 as usize][range].split_at_mut(PAGE_TOKENS * words);
            kv_format.pack(key, packed);
            keys[slot..]
                .iter_mut()
                .step_by(PAGE_TOKENS)
                .zip(&*packed)
                .for_each(|(key, &word)| *key = word);
            kv_format.pack(value, &mut values[slot * words..][..words]);
        }
    }

    pub fn image(&self, page: PageId) -> Vec<u32> {
        let mut image = self.pages[page.0 as usize].to_vec();
        transpose_keys(&mut image, self.shape.head_words(), PAGE_TOKENS);
        image
    }

    pub fn set_image(&mut self, page: PageId, image: &[u32]) {
        let page = &mut self.pages[page.0 as usize];
        page.copy_from_slice(image);
        transpose_keys(page, PAGE_TOKENS, self.shape.head_words());
    }

    /// Unpacks one head: keys as `[dimension][token]`, and values as `[strip][token][dimension]`,
    /// in each strip from `first_token` on.
    #[inline(always)]
    pub fn unpack<S: Simd, const TOKENS: usize>(
        &self,
        simd: S,
        (page, layer, kv_head): (PageId, usize, usize),
        keys: &mut [Lanes],
        strips: &mut [[Lanes; TOKENS]],
        first_token: usize,
    ) {
        let head = &self.pages[page.0 as usize][self.head_range(layer, kv_head)];
        let (stored_keys, stored_values) =
            bytemuck::cast_slice::<_, i32>(head).split_at(head.len() / 2);
        let stored_keys = stored_keys.as_chunks().0;
        let tokens = (first_token..).zip(stored_values.chunks_exact(self.shape.head_words()));
        match self.shape.kv_format {
            KvFormat::F16 => {
                for (words, [even, odd]) in stored_keys.iter().zip(keys.as_chunks_mut().0) {
                    let words = i32x16::load_array_ref(simd, words);
                    widen_f16::<S, _, f32x16<S>>(words << 16).store_array(even);
                    widen_f16::<S, _, f32x16<S>>(words).store_array(odd);
                }
                for (token, words) in tokens {
                    for (halves, strip) in
                        bytemuck::cast_slice(words).as_chunks().0.iter().zip(&mut *strips)
                    {
                        let (low, high) = i16x16::load_array_ref(simd, halves).widen();
                        widen_f16::<S, _, f32x16<S>>(low.combine(high) << 16)
                            .store_array(&mut strip[token]);
                    }
                }
            }
            KvFormat::Q8 => {
                for (words, quad) in stored_keys.iter().zip(keys.as_chunks_mut::<4>().0) {
                    let words = i32x16::load_array_ref(simd, words);
                    for (field, key) in (0..).zip(quad) {
                        widen_field(words, words << to_top(field)).store_array(key);
                    }
                }
                let lifts = i32x16::from_fn(simd, |lane| 1 << to_top(lane as u32 % 4));
                for (token, words) in tokens {
                    for (words, strip) in
                        words.as_chunks::<{ LANES / 4 }>().0.iter().zip(&mut *strips)
                    {
                        let [a, b, c, d] = words.map(|word| i32x4::splat(simd, word));
                        let words = a.combine(b).combine(c.combine(d));
                        widen_field(words, words * lifts).store_array(&mut strip[token]);
                    }
                }
            }
        }
    }
}

/// The shift that brings a field to the top of its word.
const fn to_top(field: u32) -> u32 {
    32 - FIELD_BITS * (field + 1)
}

#[inline(always)]
fn widen_field<S: Simd>(words: i32x16<S>, on_top: i32x16<S>) -> f32x16<S> {
    let step = (((words >> 28) & 15) + (127 - EXPONENT_BIAS).cast_signed()) << 23;
    (on_top >> to_top(0)).to_float::<f32x16<S>>() * step.bitcast::<f32x16<S>>()
}

/// Turns each head's keys from `rows` x `columns` into `columns` x `rows`.
fn transpose_keys(page: &mut [u32], rows: usize, columns: usize) {
    let mut scratch = Vec::new();
    for keys in page.chunks_exact_mut(rows * columns).step_by(2) {
        transpose(keys, rows, &mut scratch);
    }
}
