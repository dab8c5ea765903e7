//! Pages of f16 keys and values. Within a page, each layer's KV head has its keys as
//! `[dimension][token]` and then its values as `[strip][token][dimension in strip]`, the order
//! that attention reads them in.

use half::f16;
use half::slice::HalfFloatSliceExt;

use super::vector::LANES;
use crate::backend::page_bytes;
use crate::batch::{PAGE_TOKENS, PageId, Row};
use crate::error::{Result, bail};
use crate::program::AttentionShape;

pub struct Pages {
    shape: AttentionShape,
    pages: Vec<Box<[f16]>>,
}

impl Pages {
    pub fn new(shape: AttentionShape) -> Self {
        Self { shape, pages: Vec::new() }
    }

    pub fn grow(&mut self, count: usize) -> Result<()> {
        let bytes = page_bytes(self.shape);
        while self.pages.len() < count {
            let Ok(page) = bytemuck::try_zeroed_slice_box(bytes / size_of::<f16>()) else {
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
        let size = 2 * PAGE_TOKENS * self.shape.head_size;
        let start = (layer * self.shape.kv_heads + kv_head) * size;
        start..start + size
    }

    /// One head's keys and values.
    pub fn head(&self, page: PageId, layer: usize, kv_head: usize) -> (&[f16], &[f16]) {
        let head = &self.pages[page.0 as usize][self.head_range(layer, kv_head)];
        head.split_at(head.len() / 2)
    }

    /// `keys_and_values` holds all heads' keys, then all heads' values.
    pub fn store(&mut self, layer: usize, row: Row, keys_and_values: &mut [f32]) {
        let (size, slot) = (self.shape.head_size, row.position as usize % PAGE_TOKENS);
        let most = f16::MAX.to_f32();
        keys_and_values.iter_mut().for_each(|value| *value = value.clamp(-most, most));
        let (keys, values) = keys_and_values.split_at(self.shape.kv_width());
        let halves = &mut [f16::ZERO; AttentionShape::MAX_HEAD_SIZE][..size];
        for (kv_head, (key, value)) in keys.chunks(size).zip(values.chunks(size)).enumerate() {
            let range = self.head_range(layer, kv_head);
            let head = &mut self.pages[row.page.0 as usize][range];
            let (keys, values) = head.split_at_mut(PAGE_TOKENS * size);
            halves.convert_from_f32_slice(key);
            for (tokens, &half) in keys.as_chunks_mut::<PAGE_TOKENS>().0.iter_mut().zip(&*halves) {
                tokens[slot] = half;
            }
            halves.convert_from_f32_slice(value);
            for (strip, lanes) in values.chunks_mut(PAGE_TOKENS * LANES).zip(halves.chunks(LANES)) {
                strip[slot * LANES..][..LANES].copy_from_slice(lanes);
            }
        }
    }
}
