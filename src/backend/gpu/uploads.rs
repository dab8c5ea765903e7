//! A device's buffers, with each matrix cut into shards that fit a binding.

use std::collections::HashMap;

use super::compile::Resource;
use super::context::Context;
use super::kernel::ShardShape;
use crate::error::Result;
use crate::program::MatrixId;
use crate::quant::{GROUP, Matrix};

pub struct Uploads {
    pub(super) context: Context,
    pub(crate) shard_bytes: usize,
    pub(super) shards: HashMap<MatrixId, Vec<ShardShape>>,
    pub(super) buffers: HashMap<Resource, wgpu::Buffer>,
}

impl Uploads {
    pub fn new(context: Context) -> Self {
        let shard_bytes = context.max_binding_bytes();
        Self { context, shard_bytes, shards: HashMap::new(), buffers: HashMap::new() }
    }

    /// A matrix that keeps its shape keeps its buffers, and so its bindings.
    pub fn set(&mut self, id: MatrixId, matrix: &Matrix) {
        let Matrix { format, columns, .. } = *matrix;
        let (row_words, row_scales) = (matrix.row_words(), matrix.row_scales());
        let most_rows = self.shard_bytes / (row_words * size_of::<u32>()) / GROUP * GROUP;
        let shapes = (0..matrix.rows).step_by(most_rows).map(|first_row| ShardShape {
            format,
            first_row,
            rows: most_rows.min(matrix.rows - first_row),
            columns,
        });
        let shapes: Vec<ShardShape> = shapes.collect();
        let is_in_place = self.shards.get(&id) == Some(&shapes);
        for (shard, &ShardShape { first_row, rows, .. }) in shapes.iter().enumerate() {
            let words = &matrix.words[first_row * row_words..][..rows * row_words];
            let scales = &matrix.scales[first_row * row_scales..][..rows * row_scales];
            for (resource, words) in [
                (Resource::Weights { matrix: id, shard }, bytemuck::cast_slice::<_, u8>(words)),
                (Resource::Scales { matrix: id, shard }, bytemuck::cast_slice(scales)),
            ] {
                if is_in_place {
                    self.context.write(&self.buffers[&resource], 0, words);
                } else {
                    self.buffers.insert(resource, self.context.upload(words));
                }
            }
        }
        self.shards.insert(id, shapes);
    }

    pub async fn read_rows(&self, id: MatrixId, rows: &[usize]) -> Result<Vec<Vec<f32>>> {
        let shards = &self.shards[&id];
        // Copies are of whole words, which one row's scales may not be. Two rows' are.
        let mut pairs = Matrix::zeroed(shards[0].format, 2 * rows.len(), shards[0].columns)?;
        let (word_bytes, scale_bytes) = (8 * pairs.row_words(), 4 * pairs.row_scales());
        let (mut words, mut scales) = (Vec::new(), Vec::new());
        for row in rows {
            let (shard, pair) = (row / shards[0].rows, row % shards[0].rows / 2);
            let part = |resource, bytes| (&self.buffers[&resource], pair * bytes, bytes);
            words.push(part(Resource::Weights { matrix: id, shard }, word_bytes));
            scales.push(part(Resource::Scales { matrix: id, shard }, scale_bytes));
        }
        let gathered: Vec<u32> = self.context.gather(&[words, scales].concat()).await?;
        let (words, scales) = gathered.split_at(rows.len() * word_bytes / size_of::<u32>());
        pairs.words[..words.len()].copy_from_slice(words);
        pairs.scales[..2 * scales.len()].copy_from_slice(bytemuck::cast_slice(scales));
        let unpack = |(pair, row): (usize, &usize)| {
            let mut values = vec![0.0; pairs.columns];
            pairs.add_row(2 * pair + row % 2, 1.0, &mut values);
            values
        };
        Ok(rows.iter().enumerate().map(unpack).collect())
    }
}
