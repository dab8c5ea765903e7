//! A GGUF file's metadata and its list of tensors. Every length has a limit.

use serde_json::Value;

use super::blocks::Blocks;
use crate::error::{Result, bail};
use crate::format::reader::{Encoding, Reader, StoredTensor};
use crate::format::{ByteStream, damaged};
use crate::quant::Format;

const MAX_HEADER_BYTES: u64 = 256 << 20;
/// Of metadata, and of tensors.
const MAX_KEYS: u64 = 1 << 16;
/// In all lists together.
const MAX_ITEMS: u64 = 1 << 22;
const MAX_DIMENSIONS: u32 = 4;
const MAX_TENSOR_VALUES: u64 = 1 << 40;
const DEFAULT_ALIGNMENT: u64 = 32;
const LIST: u32 = 9;

/// The metadata is a JSON object, and the tensors are in file order.
pub async fn read(reader: &mut Reader<impl ByteStream>) -> Result<(Value, Vec<StoredTensor>)> {
    let version: u32 = reader.value().await?;
    if !matches!(version, 2 | 3) {
        bail!(
            UnsupportedModel,
            "the GGUF file has version {version}; only little-endian 2 and 3 load"
        );
    }
    let (tensor_count, key_count) =
        (count(reader, MAX_KEYS).await?, count(reader, MAX_KEYS).await?);
    let (mut metadata, mut items_left) = (serde_json::Map::new(), MAX_ITEMS);
    for _ in 0..key_count {
        let (key, kind) = (text(reader).await?, reader.value().await?);
        let value = if kind == LIST {
            let (kind, length) = (reader.value().await?, count(reader, items_left).await?);
            items_left -= length;
            let mut items = Vec::new();
            for _ in 0..length {
                items.push(scalar(reader, kind).await?);
            }
            items.into()
        } else {
            scalar(reader, kind).await?
        };
        metadata.insert(key, value);
    }
    let (metadata, mut tensors) = (Value::from(metadata), Vec::new());
    for _ in 0..tensor_count {
        tensors.push(tensor(reader).await?);
    }
    let alignment = metadata["general.alignment"].as_u64().unwrap_or(DEFAULT_ALIGNMENT);
    let Some(data) = reader.position.checked_next_multiple_of(alignment) else {
        return Err(damaged(&reader.name, format_args!("its alignment is {alignment}")));
    };
    tensors.iter_mut().for_each(|tensor| tensor.start = tensor.start.saturating_add(data));
    tensors.sort_by_key(|tensor| tensor.start);
    reader.length = tensors.last().map(|last| {
        let values = last.shape.iter().map(|&size| size as u64).product();
        last.start.saturating_add(last.encoding.as_ref().map_or(0, |it| it.bytes(values)))
    });
    Ok((metadata, tensors))
}

async fn count(reader: &mut Reader<impl ByteStream>, most: u64) -> Result<u64> {
    match reader.value().await? {
        count if count <= most => Ok(count),
        count => Err(damaged(
            &reader.name,
            format_args!("its header has a size of {count}, where at most {most} fit"),
        )),
    }
}

async fn text(reader: &mut Reader<impl ByteStream>) -> Result<String> {
    let length = count(reader, MAX_HEADER_BYTES.saturating_sub(reader.position)).await?;
    String::from_utf8(reader.bytes(length as usize).await?)
        .map_err(|error| damaged(&reader.name, error))
}

async fn scalar(reader: &mut Reader<impl ByteStream>, kind: u32) -> Result<Value> {
    let width = match kind {
        8 => return Ok(text(reader).await?.into()),
        0 | 1 | 7 => 1,
        2 | 3 => 2,
        4..=6 => 4,
        10..=12 => 8,
        _ => {
            return Err(damaged(
                &reader.name,
                format_args!("its metadata has a value of type {kind}"),
            ));
        }
    };
    let mut bytes = [0; 8];
    reader.fill(&mut bytes[..width]).await?;
    let (bits, unused) = (u64::from_le_bytes(bytes), 64 - 8 * width);
    Ok(match kind {
        1 | 3 | 5 | 11 => ((bits << unused).cast_signed() >> unused).into(),
        6 => f32::from_bits(bits as u32).into(),
        12 => f64::from_bits(bits).into(),
        7 => (bits != 0).into(),
        _ => bits.into(),
    })
}

async fn tensor(reader: &mut Reader<impl ByteStream>) -> Result<StoredTensor> {
    let (name, dimensions): (_, u32) = (text(reader).await?, reader.value().await?);
    if dimensions > MAX_DIMENSIONS {
        return Err(damaged(&reader.name, format_args!("{name} has {dimensions} dimensions")));
    }
    // The file lists the dimension that changes fastest first.
    let (mut shape, mut room) = (Vec::new(), MAX_TENSOR_VALUES);
    for _ in 0..dimensions {
        let size = count(reader, room.min(u32::MAX.into())).await?;
        room /= size.max(1);
        shape.insert(0, size as usize);
    }
    let encoding = match reader.value::<u32>().await? {
        0 => Ok(Encoding::Floats(Format::F32)),
        1 => Ok(Encoding::Floats(Format::F16)),
        30 => Ok(Encoding::Floats(Format::Bf16)),
        kind => Blocks::of_type(kind).map(Encoding::Blocks),
    };
    if let Ok(Encoding::Blocks(blocks)) = encoding
        && !shape.last().is_some_and(|columns| columns.is_multiple_of(blocks.values()))
    {
        return Err(damaged(
            &reader.name,
            format_args!("the rows of {name} are not whole {blocks:?} blocks"),
        ));
    }
    Ok(StoredTensor { name, encoding, shape, start: reader.value().await?, is_paired: false })
}
