//! Puts a checkpoint's tensors where a blueprint wants them, and quantises them on the way.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use super::blueprint::{Blueprint, Destination, Placement, Tensor};
use super::weights::Intake;
use crate::error::{Result, bail};
use crate::format::gguf::Blocks;
use crate::format::reader::{Encoding, Reader, Shard, StoredTensor};
use crate::format::{ByteStream, damaged};
use crate::program::MatrixId;
use crate::quant::{Format, Matrix, Quant, padded};

const CHUNK_VALUES: usize = 1 << 16;

/// Q4_0 is the one GGUF type that four bits can hold as it is.
fn fits_four_bits(stored: &StoredTensor) -> bool {
    stored.encoding == Ok(Encoding::Blocks(Blocks::Q4_0))
}

fn matrix_of(stored: &StoredTensor, blueprint: &Blueprint) -> Option<MatrixId> {
    match blueprint.tensors.get(&stored.name)?.destination {
        Destination::Matrix(id) => Some(id),
        Destination::Vector(_) => None,
    }
}

/// The smallest quantisation that loses next to nothing of a file's own.
pub fn own_quant<S>(shard: &Shard<S>, blueprint: &Blueprint) -> Quant {
    let mut matrices = shard.tensors.iter().filter(|it| matrix_of(it, blueprint).is_some());
    if matrices.any(fits_four_bits) { Quant::Q4 } else { Quant::Q8 }
}

pub struct Filler {
    quant: Quant,
    /// Whether the quantisation is the file's own, and so must not round any tensor more coarsely.
    follows_file: bool,
    unfinished: HashMap<MatrixId, Matrix>,
}

impl Filler {
    pub fn new(quant: Quant, follows_file: bool) -> Self {
        Self { quant, follows_file, unfinished: HashMap::new() }
    }

    pub async fn read(
        &mut self,
        Shard { mut reader, tensors }: Shard<impl ByteStream>,
        blueprint: &mut Blueprint,
        intake: &mut Intake<'_>,
    ) -> Result<()> {
        let finer = tensors.iter().filter(|it| self.follows_file && !fits_four_bits(it));
        let finer: HashSet<MatrixId> = finer.filter_map(|it| matrix_of(it, blueprint)).collect();
        for stored @ StoredTensor { name, shape, .. } in &tensors {
            let Some(tensor) =
                blueprint.tensors.remove(name.trim_start_matches(blueprint.optional_prefix))
            else {
                continue;
            };
            let encoding = match &stored.encoding {
                Ok(encoding) => *encoding,
                Err(other) => {
                    bail!(UnsupportedModel, "{name} is stored as {other}, which cannot be loaded")
                }
            };
            if *shape != tensor.shape {
                let wanted = tensor.shape;
                bail!(
                    ModelDamaged,
                    "{name} has the shape {shape:?}, but config.json implies {wanted:?}"
                );
            }
            reader.skip_to(stored.start).await?;
            let mut rows = Rows { reader: &mut reader, stored, tensor: &tensor, encoding };
            let id = match tensor.destination {
                Destination::Matrix(id) => id,
                Destination::Vector(id) => {
                    let vector = &mut blueprint.program.vectors[id.0];
                    rows.read(intake, &mut |row, values| vector[row] = values[0]).await?;
                    continue;
                }
            };
            let plan = &mut blueprint.matrices[id.0];
            let format = match (self.quant, encoding) {
                (Quant::None, Encoding::Floats(format)) => format,
                (Quant::None, Encoding::Blocks(_)) => Format::F32,
                (Quant::Q4, _) if !plan.is_embedding && !finer.contains(&id) => Format::Q4,
                (Quant::Q4 | Quant::Q8, _) => Format::Q8,
            };
            let mut entry = match self.unfinished.entry(id) {
                Entry::Occupied(entry) => entry,
                Entry::Vacant(entry) => {
                    entry.insert_entry(Matrix::zeroed(format, plan.rows, plan.columns)?)
                }
            };
            let matrix = entry.get_mut();
            rows.read(intake, &mut |row, values| matrix.set_row(row, values)).await?;
            plan.parts -= 1;
            if plan.parts == 0 {
                intake.add(id, entry.remove()).await?;
            }
        }
        reader.skip_to(reader.length.unwrap_or(0).max(reader.position)).await
    }
}

struct Rows<'a, S> {
    reader: &'a mut Reader<S>,
    stored: &'a StoredTensor,
    tensor: &'a Tensor,
    encoding: Encoding,
}

impl<S: ByteStream> Rows<'_, S> {
    /// Gives `store` each row, padded, with its place in the destination.
    async fn read(
        &mut self,
        intake: &mut Intake<'_>,
        store: &mut dyn FnMut(usize, &[f32]),
    ) -> Result<()> {
        let (rows, columns) = (self.tensor.shape[0], *self.tensor.shape.get(1).unwrap_or(&1));
        let is_transposed = self.tensor.is_transposed;
        let (chunk_rows, length) = match is_transposed {
            true => (rows, rows),
            false => (CHUNK_VALUES.div_ceil(columns).min(rows), columns),
        };
        let placement = match self.tensor.placement {
            Placement::PairedFrom { first, .. } if self.stored.is_paired => Placement::From(first),
            placement => placement,
        };
        let (mut chunk, mut padded_row) =
            (vec![0.0; chunk_rows * columns], vec![0.0; padded(length)]);
        for first in (0..rows).step_by(chunk_rows) {
            let chunk = &mut chunk[..chunk_rows.min(rows - first) * columns];
            self.reader.floats(self.encoding, chunk).await?;
            // Rounding would hide these.
            if !chunk.iter().fold(true, |finite, value| finite & value.is_finite()) {
                let cause = format_args!("{} holds NaN or infinity", self.stored.name);
                return Err(damaged(&self.reader.name, cause));
            }
            for row in 0..chunk.len() / length {
                if is_transposed {
                    let column = chunk[row..].iter().step_by(columns);
                    padded_row.iter_mut().zip(column).for_each(|(value, &stored)| *value = stored);
                } else {
                    padded_row[..length].copy_from_slice(&chunk[row * length..][..length]);
                }
                store(placement.of(first + row), &padded_row);
            }
            intake.advance(chunk.len() as u64);
        }
        Ok(())
    }
}
