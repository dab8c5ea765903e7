//! Streams the tensors of a safetensors checkpoint in file order.

use std::collections::{BTreeSet, HashMap};

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use serde::Deserialize;

use super::{ByteStream, ModelFiles, damaged, missing, read_json};
use crate::error::{Result, bail};
use crate::quant::Format;

const SINGLE_FILE: &str = "model.safetensors";
const INDEX_FILE: &str = "model.safetensors.index.json";
/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;
const CHUNK_BYTES: usize = 1 << 18;

#[derive(Deserialize)]
struct Index {
    weight_map: HashMap<String, String>,
}

/// Opens a checkpoint's files one after another.
pub struct Checkpoint<'a, F> {
    files: &'a F,
    /// `None` until the first file has shown whether there are shards.
    remaining: Option<BTreeSet<String>>,
}

impl<'a, F: ModelFiles> Checkpoint<'a, F> {
    pub fn new(files: &'a F) -> Self {
        Self { files, remaining: None }
    }

    pub async fn next_shard(&mut self) -> Result<Option<Shard<F::Stream>>> {
        if self.remaining.is_none() {
            self.remaining = Some(BTreeSet::new());
            if let Some(stream) = self.files.open(SINGLE_FILE).await? {
                return Ok(Some(Shard::new(SINGLE_FILE.to_owned(), stream)));
            }
            let index: Option<Index> = read_json(self.files, INDEX_FILE).await?;
            let index = index.ok_or_else(|| missing(&format!("{SINGLE_FILE} or {INDEX_FILE}")))?;
            self.remaining = Some(index.weight_map.into_values().collect());
        }
        let Some(name) = self.remaining.as_mut().and_then(BTreeSet::pop_first) else {
            return Ok(None);
        };
        // Hosts join this name to a folder or a URL.
        if name.starts_with('.') || !name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
        {
            return Err(damaged(INDEX_FILE, format_args!("{name:?} is not a plain file name")));
        }
        let stream = self.files.open(&name).await?.ok_or_else(|| missing(&name))?;
        Ok(Some(Shard::new(name, stream)))
    }
}

pub struct Shard<S> {
    pub name: String,
    stream: S,
    position: u64,
    /// Known once the header is read.
    length: Option<u64>,
    /// Words, so that any float type is aligned.
    chunk: Vec<u32>,
}

impl<S: ByteStream> Shard<S> {
    fn new(name: String, stream: S) -> Self {
        Self { name, stream, position: 0, length: None, chunk: Vec::new() }
    }

    /// Call this first. Then read or skip each tensor, in this order.
    pub async fn tensors(&mut self) -> Result<Vec<(String, TensorInfo)>> {
        let size = u64::from_le(bytemuck::pod_read_unaligned(self.bytes(8).await?));
        if size > MAX_HEADER_BYTES {
            return Err(damaged(&self.name, "it does not start with a safetensors header"));
        }
        let header: serde_json::Result<Metadata> =
            serde_json::from_slice(self.bytes(size as usize).await?);
        let header = header.map_err(|error| damaged(&self.name, error))?;
        self.length = Some(self.position.saturating_add(header.data_len() as u64));
        let tensors = header.tensors().into_iter().map(|(name, info)| (name, info.clone()));
        let mut tensors: Vec<_> = tensors.collect();
        tensors.sort_by_key(|(_, info)| info.data_offsets);
        Ok(tensors)
    }

    pub async fn skip(&mut self, tensor: &TensorInfo) -> Result<()> {
        let (start, end) = tensor.data_offsets;
        for at in (start..end).step_by(CHUNK_BYTES) {
            self.bytes(CHUNK_BYTES.min(end - at)).await?;
        }
        Ok(())
    }

    /// Fills `values` from the next floats of the current tensor.
    pub async fn floats(&mut self, format: Format, values: &mut [f32]) -> Result<()> {
        let bytes = self.bytes(values.len() * format.bits() / 8).await?;
        match format {
            Format::F16 => bytemuck::cast_slice::<_, f16>(bytes).convert_to_f32_slice(values),
            Format::Bf16 => bytemuck::cast_slice::<_, bf16>(bytes).convert_to_f32_slice(values),
            _ => values.copy_from_slice(bytemuck::cast_slice(bytes)),
        }
        Ok(())
    }

    async fn bytes(&mut self, count: usize) -> Result<&[u8]> {
        self.chunk.resize(count.div_ceil(size_of::<u32>()), 0);
        let bytes = &mut bytemuck::cast_slice_mut(&mut self.chunk)[..count];
        let mut filled = 0;
        while filled < count {
            let read = self.stream.read(&mut bytes[filled..]).await?;
            if read == 0 {
                let whole =
                    self.length.map_or("its header".into(), |length| format!("{length} bytes"));
                bail!(
                    ModelDamaged,
                    "{} is truncated: it ends at byte {} of {whole}",
                    self.name,
                    self.position
                );
            }
            filled += read;
            self.position += read as u64;
        }
        Ok(bytes)
    }
}

pub fn float_format(name: &str, tensor: &TensorInfo) -> Result<Format> {
    match tensor.dtype {
        Dtype::F32 => Ok(Format::F32),
        Dtype::F16 => Ok(Format::F16),
        Dtype::BF16 => Ok(Format::Bf16),
        other => {
            bail!(UnsupportedModel, "{name} is stored as {other:?}; only F32, F16 and BF16 load")
        }
    }
}
