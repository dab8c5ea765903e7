//! Fills a blueprint with weights. A matrix goes to the device as soon as it is whole.

use super::blueprint::Blueprint;
use super::{checkpoint, packed};
use crate::backend::{Backend, DeviceInfo, Loader};
use crate::engine::{LoadOptions, LoadProgress};
use crate::error::Result;
use crate::format::source::{Description, Weights};
use crate::format::{ByteSink, ModelFiles, pack};
use crate::program::{MatrixId, Program};
use crate::quant::{Matrix, Quant};

const VALUES_PER_REPORT: u64 = 1 << 21;

pub struct Loaded {
    pub backend: Backend,
    pub program: Program,
    pub device: DeviceInfo,
    pub quant: Quant,
    pub weight_bytes: u64,
    /// Differs between any two models that could compute different KV.
    pub fingerprint: u128,
}

/// Takes matrices from a checkpoint or a pack.
pub struct Intake<'a> {
    loader: Loader,
    sink: Option<&'a dyn ByteSink>,
    /// Of each matrix's words and scales.
    hashes: Vec<[u128; 2]>,
    weight_bytes: u64,
    progress: LoadProgress,
    on_progress: &'a mut dyn FnMut(LoadProgress),
}

impl Intake<'_> {
    pub async fn add(&mut self, id: MatrixId, matrix: Matrix) -> Result<()> {
        self.weight_bytes += matrix.bytes();
        self.hashes[id.0] = [hash(&matrix.words), hash(&matrix.scales)];
        if let Some(sink) = self.sink {
            packed::write_matrix(sink, id, &matrix).await?;
        }
        self.loader.add(id, matrix);
        Ok(())
    }

    pub fn advance(&mut self, values: u64) {
        let LoadProgress { done, total } = &mut self.progress;
        *done += values;
        if *done % VALUES_PER_REPORT < values || done == total {
            (self.on_progress)(self.progress);
        }
    }
}

/// With a `sink`, the model is also written to it as a pack.
pub async fn load(
    (description, weights): (Description, Weights<'_, impl ModelFiles>),
    mut blueprint: Blueprint,
    options: LoadOptions,
    sink: Option<&dyn ByteSink>,
    on_progress: &mut dyn FnMut(LoadProgress),
) -> Result<Loaded> {
    let (loader, device) =
        Loader::open(options.device.unwrap_or_default(), options.threads).await?;
    let quant = match &weights {
        Weights::Packed(_, quant, _) => *quant,
        Weights::Gguf(shard) => {
            options.quant.unwrap_or_else(|| checkpoint::own_quant(shard, &blueprint))
        }
        Weights::Safetensors(_) => options.quant.unwrap_or_default(),
    };
    let header = match sink {
        Some(sink) => pack::write_header(sink, &description, quant).await?,
        None => 0,
    };
    drop(description);
    let total = blueprint.tensors.values().map(|tensor| tensor.values()).sum();
    let (hashes, progress) =
        (vec![[0; 2]; blueprint.matrices.len()], LoadProgress { done: 0, total });
    let mut intake = Intake { loader, sink, hashes, weight_bytes: 0, progress, on_progress };
    let mut filler = checkpoint::Filler::new(quant, options.quant.is_none());
    let mut stated = None;
    match weights {
        Weights::Safetensors(mut checkpoint) => {
            while let Some(shard) = checkpoint.next_shard().await? {
                filler.read(shard, &mut blueprint, &mut intake).await?;
            }
        }
        Weights::Gguf(shard) => filler.read(shard, &mut blueprint, &mut intake).await?,
        Weights::Packed(reader, _, header) => {
            stated = Some(packed::read(reader, &mut blueprint, &mut intake).await? ^ header);
        }
    }
    let (program, settings) = blueprint.finish()?;

    let Intake { loader, hashes, weight_bytes, .. } = intake;
    let mut hashes = hashes.into_flattened();
    hashes.extend(program.vectors.iter().map(|vector| hash(vector)));
    packed::check(stated, hash(&hashes))?;
    if let Some(sink) = sink {
        packed::write_end(sink, &program.vectors, hash(&hashes) ^ header).await?;
    }
    let shape = program.attention;
    let sizes =
        [shape.heads, shape.kv_heads, shape.head_size, shape.head_words()].map(|size| size as u32);
    hashes.extend([hash(settings.as_bytes()), hash(&sizes)]);
    let (backend, fingerprint) = (loader.finish(program.clone()).await?, hash(&hashes));
    Ok(Loaded { backend, program, device, quant, weight_bytes, fingerprint })
}

fn hash<T: bytemuck::Pod>(items: &[T]) -> u128 {
    xxhash_rust::xxh3::xxh3_128(bytemuck::cast_slice(items))
}
