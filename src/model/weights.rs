//! Fills a blueprint from a checkpoint. A matrix goes to the device as soon as it is whole.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::blueprint::{Blueprint, Destination, Tensor};
use crate::backend::Loader;
use crate::engine::LoadProgress;
use crate::error::{Result, bail};
use crate::format::safetensors::{Checkpoint, Shard, float_format};
use crate::format::{ByteStream, ModelFiles, damaged};
use crate::program::Program;
use crate::quant::{Format, Matrix, Quant, padded};

const CHUNK_VALUES: usize = 1 << 16;
const VALUES_PER_REPORT: u64 = 1 << 21;

/// Returns the finished program and the size of the weights in bytes.
pub async fn load_weights(
    files: &impl ModelFiles,
    Blueprint { mut program, mut matrices, mut tensors }: Blueprint,
    quant: Quant,
    device: &mut Loader,
    mut on_progress: impl FnMut(LoadProgress),
) -> Result<(Program, u64)> {
    let size = |tensor: &Tensor| tensor.shape.iter().map(|&size| size as u64).product::<u64>();
    let (total, mut done) = (tensors.values().map(size).sum(), 0);
    let mut advance = |values: u64| {
        done += values;
        if done % VALUES_PER_REPORT < values || done == total {
            on_progress(LoadProgress { done, total });
        }
    };
    let (mut unfinished, mut bytes) = (HashMap::new(), 0);
    let mut checkpoint = Checkpoint::new(files);
    while let Some(mut shard) = checkpoint.next_shard().await? {
        for (name, stored) in shard.tensors().await? {
            let Some(tensor) = tensors.remove(&name) else {
                shard.skip(&stored).await?;
                continue;
            };
            let format = float_format(&name, &stored)?;
            if stored.shape != tensor.shape {
                let (found, wanted) = (stored.shape, tensor.shape);
                bail!(
                    ModelDamaged,
                    "{name} has the shape {found:?}, but config.json implies {wanted:?}"
                );
            }
            let mut rows = Rows { shard: &mut shard, name: &name, tensor: &tensor, format };
            match tensor.destination {
                Destination::Vector(id) => {
                    let vector = &mut program.vectors[id.0];
                    rows.read(&mut advance, |row, values| vector[row] = values[0]).await?;
                }
                Destination::Matrix(id) => {
                    let plan = &mut matrices[id.0];
                    let format = match quant {
                        Quant::None => format,
                        Quant::Q4 if !plan.is_embedding => Format::Q4,
                        Quant::Q4 | Quant::Q8 => Format::Q8,
                    };
                    let mut entry = match unfinished.entry(id) {
                        Entry::Occupied(entry) => entry,
                        Entry::Vacant(entry) => {
                            entry.insert_entry(Matrix::zeroed(format, plan.rows, plan.columns)?)
                        }
                    };
                    let matrix = entry.get_mut();
                    rows.read(&mut advance, |row, values| matrix.set_row(row, values)).await?;
                    plan.parts -= 1;
                    if plan.parts == 0 {
                        bytes += matrix.bytes();
                        device.add(id, entry.remove());
                    }
                }
            }
        }
    }
    if let Some(name) = tensors.keys().next() {
        bail!(ModelDamaged, "the checkpoint lacks the tensor {name}");
    }
    Ok((program, bytes))
}

struct Rows<'a, S> {
    shard: &'a mut Shard<S>,
    name: &'a str,
    tensor: &'a Tensor,
    format: Format,
}

impl<S: ByteStream> Rows<'_, S> {
    /// Gives `store` each row, padded, with its place in the destination.
    async fn read(
        &mut self,
        advance: &mut impl FnMut(u64),
        mut store: impl FnMut(usize, &[f32]),
    ) -> Result<()> {
        let (rows, columns) = (self.tensor.shape[0], *self.tensor.shape.get(1).unwrap_or(&1));
        let chunk_rows = CHUNK_VALUES.div_ceil(columns).min(rows);
        let (mut chunk, mut padded_row) =
            (vec![0.0; chunk_rows * columns], vec![0.0; padded(columns)]);
        for first in (0..rows).step_by(chunk_rows) {
            let chunk = &mut chunk[..chunk_rows.min(rows - first) * columns];
            self.shard.floats(self.format, chunk).await?;
            // Rounding would hide these.
            if !chunk.iter().fold(true, |finite, value| finite & value.is_finite()) {
                let cause = format_args!("{} holds NaN or infinity", self.name);
                return Err(damaged(&self.shard.name, cause));
            }
            for (row, values) in (first..).zip(chunk.chunks(columns)) {
                padded_row[..columns].copy_from_slice(values);
                store(self.tensor.placement.of(row), &padded_row);
            }
            advance(chunk.len() as u64);
        }
        Ok(())
    }
}
