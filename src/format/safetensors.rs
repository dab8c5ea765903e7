//! Streams the tensors of a safetensors checkpoint in file order.

use std::collections::{BTreeSet, HashMap};

use safetensors::Dtype;
use safetensors::tensor::Metadata;
use serde::Deserialize;

use super::reader::{Encoding, Reader, Shard, StoredTensor};
use super::{ByteStream, ModelFiles, damaged, missing, read_json};
use crate::error::Result;
use crate::quant::Format;

const SINGLE_FILE: &str = "model.safetensors";
const INDEX_FILE: &str = "model.safetensors.index.json";
/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;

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
                return open(SINGLE_FILE, stream).await.map(Some);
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
        open(&name, stream).await.map(Some)
    }
}

async fn open<S: ByteStream>(name: &str, stream: S) -> Result<Shard<S>> {
    let mut reader = Reader::new(name, stream);
    let size: u64 = reader.value().await?;
    if size > MAX_HEADER_BYTES {
        return Err(damaged(name, "it does not start with a safetensors header"));
    }
    let header: Metadata = serde_json::from_slice(&reader.bytes(size as usize).await?)
        .map_err(|error| damaged(name, error))?;
    reader.length = Some(reader.position.saturating_add(header.data_len() as u64));
    let tensors = header.tensors().into_iter().map(|(name, info)| StoredTensor {
        name,
        encoding: match info.dtype {
            Dtype::F32 => Ok(Encoding::Floats(Format::F32)),
            Dtype::F16 => Ok(Encoding::Floats(Format::F16)),
            Dtype::BF16 => Ok(Encoding::Floats(Format::Bf16)),
            other => Err(format!("{other:?}")),
        },
        shape: info.shape.clone(),
        start: reader.position + info.data_offsets.0 as u64,
        is_paired: false,
    });
    let mut tensors: Vec<_> = tensors.collect();
    tensors.sort_by_key(|tensor| tensor.start);
    Ok(Shard { reader, tensors })
}
