//! Fills a blueprint from a checkpoint. A matrix goes to the device as soon as it is whole.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::blueprint::{Blueprint, Destination, Tensor};
use crate::backend::{Backend, DeviceInfo, Loader};
use crate::engine::{LoadOptions, LoadProgress};
use crate::error::{Result, bail};
use crate::format::safetensors::{Checkpoint, Shard, float_format};
use crate::format::{ByteStream, ModelFiles, damaged};
use crate::program::Program;
use crate::quant::{Format, Matrix, Quant, padded};

const CHUNK_VALUES: usize = 1 << 16;
const VALUES_PER_REPORT: u64 = 1 << 21;

pub struct Loaded {
    pub backend: Backend,
    pub program: Program,
    pub device: DeviceInfo,
    pub weight_bytes: u64,
    /// Differs between any two models that could compute different KV.
    pub fingerprint: u128,
}

pub async fn load(
    files: &impl ModelFiles,
    Blueprint { mut program, settings, mut matrices, mut tensors, optional_prefix }: Blueprint,
    options: LoadOptions,
    mut on_progress: impl FnMut(LoadProgress),
) -> Result<Loaded> {
    let (mut loader, device) =
        Loader::open(options.device.unwrap_or_default(), options.threads).await?;
    let size = |tensor: &Tensor| tensor.shape.iter().map(|&size| size as u64).product::<u64>();
    let (total, mut done) = (tensors.values().map(size).sum(), 0);
    let mut advance = |values: u64| {
        done += values;
        if done % VALUES_PER_REPORT < values || done == total {
            on_progress(LoadProgress { done, total });
        }
    };
    let (mut unfinished, mut weight_bytes) = (HashMap::new(), 0);
    let mut hashes = vec![[0; 2]; matrices.len()];
    let mut checkpoint = Checkpoint::new(files);
    while let Some(mut shard) = checkpoint.next_shard().await? {
        for (name, stored) in shard.tensors().await? {
            let Some(tensor) = tensors.remove(name.trim_start_matches(optional_prefix)) else {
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
                    let format = match options.quant.unwrap_or_default() {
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
                        weight_bytes += matrix.bytes();
                        hashes[id.0] = [hash(&matrix.words), hash(&matrix.scales)];
                        loader.add(id, entry.remove());
                    }
                }
            }
        }
    }
    if let Some(name) = tensors.keys().next() {
        bail!(ModelDamaged, "the checkpoint lacks the tensor {name}");
    }
    let shape = program.attention;
    let sizes =
        [shape.heads, shape.kv_heads, shape.head_size, shape.head_words()].map(|size| size as u32);
    let mut hashes = hashes.into_flattened();
    hashes.extend([hash(settings.as_bytes()), hash(&sizes)]);
    hashes.extend(program.vectors.iter().map(|vector| hash(vector)));
    let (backend, fingerprint) = (loader.finish(program.clone()).await?, hash(&hashes));
    Ok(Loaded { backend, program, device, weight_bytes, fingerprint })
}

fn hash<T: bytemuck::Pod>(items: &[T]) -> u128 {
    xxhash_rust::xxh3::xxh3_128(bytemuck::cast_slice(items))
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
        let is_transposed = self.tensor.is_transposed;
        let chunk_rows =
            if is_transposed { rows } else { CHUNK_VALUES.div_ceil(columns).min(rows) };
        let length = if is_transposed { rows } else { columns };
        let (mut chunk, mut padded_row) =
            (vec![0.0; chunk_rows * columns], vec![0.0; padded(length)]);
        for first in (0..rows).step_by(chunk_rows) {
            let chunk = &mut chunk[..chunk_rows.min(rows - first) * columns];
            self.shard.floats(self.format, chunk).await?;
            // Rounding would hide these.
            if !chunk.iter().fold(true, |finite, value| finite & value.is_finite()) {
                let cause = format_args!("{} holds NaN or infinity", self.name);
                return Err(damaged(&self.shard.name, cause));
            }
            for row in 0..chunk.len() / length {
                if is_transposed {
                    let column = chunk[row..].iter().step_by(columns);
                    padded_row.iter_mut().zip(column).for_each(|(value, &stored)| *value = stored);
                } else {
                    padded_row[..length].copy_from_slice(&chunk[row * length..][..length]);
                }
                store(self.tensor.placement.of(first + row), &padded_row);
            }
            advance(chunk.len() as u64);
        }
        Ok(())
    }
}
