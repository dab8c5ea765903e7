//! The body of a pack: each matrix as the device took it, then the vectors and a checksum.

use super::blueprint::Blueprint;
use super::weights::Intake;
use crate::error::{Result, bail};
use crate::format::reader::Reader;
use crate::format::{ByteSink, ByteStream, damaged};
use crate::program::MatrixId;
use crate::quant::{Format, Matrix};

const FORMATS: [Format; 5] = [Format::F32, Format::F16, Format::Bf16, Format::Q8, Format::Q4];

pub async fn write_matrix(sink: &dyn ByteSink, id: MatrixId, matrix: &Matrix) -> Result<()> {
    let format = FORMATS.iter().position(|&it| it == matrix.format).unwrap_or_default();
    sink.write(bytemuck::cast_slice(&[id.0 as u32, format as u32])).await?;
    sink.write(bytemuck::cast_slice(&matrix.words)).await?;
    sink.write(bytemuck::cast_slice(&matrix.scales)).await
}

pub async fn write_end(sink: &dyn ByteSink, vectors: &[Vec<f32>], checksum: u128) -> Result<()> {
    sink.write(bytemuck::cast_slice(&vectors.concat())).await?;
    sink.write(&checksum.to_le_bytes()).await
}

/// Returns the checksum that the pack states.
pub async fn read(
    mut reader: Reader<impl ByteStream>,
    blueprint: &mut Blueprint,
    intake: &mut Intake<'_>,
) -> Result<u128> {
    let mut unreported: u64 = blueprint.tensors.values().map(|tensor| tensor.values()).sum();
    blueprint.tensors.clear();
    for _ in 0..blueprint.matrices.len() {
        let [id, format] = reader.value::<[u32; 2]>().await?.map(|number| number as usize);
        let Some((plan, &format)) = blueprint.matrices.get(id).zip(FORMATS.get(format)) else {
            return Err(damaged(&reader.name, "it has a matrix that the model lacks"));
        };
        let mut matrix = Matrix::zeroed(format, plan.rows, plan.columns)?;
        reader.fill(bytemuck::cast_slice_mut(&mut matrix.words)).await?;
        reader.fill(bytemuck::cast_slice_mut(&mut matrix.scales)).await?;
        intake.add(MatrixId(id), matrix).await?;
        let values = (plan.rows as u64 * plan.columns as u64).min(unreported);
        intake.advance(values);
        unreported -= values;
    }
    for vector in &mut blueprint.program.vectors {
        reader.fill(bytemuck::cast_slice_mut(vector)).await?;
    }
    intake.advance(unreported);
    reader.value().await
}

pub fn check(stated: Option<u128>, found: u128) -> Result<()> {
    if stated.is_some_and(|stated| stated != found) {
        bail!(ModelDamaged, "the stored model is damaged: its checksum is wrong");
    }
    Ok(())
}
