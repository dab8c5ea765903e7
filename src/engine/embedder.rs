//! Sentence embeddings from a BERT model: the mean of its token states, at unit length.

use rustc_hash::FxHashMap;

use super::pace::Pace;
use super::{LoadOptions, LoadProgress};
use crate::backend::Backend;
use crate::batch::{Batch, MAX_ROWS, PageId};
use crate::cache::{Records, Store};
use crate::error::Result;
use crate::format::{ByteSink, ModelFiles, source};
use crate::graph::{Index, Vector};
use crate::model::{Bert, Loaded, load};
use crate::program::BufferId;
use crate::quant::padded;
use crate::text::Tokenizer;

/// The pages of one batch. Short texts each leave most of theirs empty.
const PAGES: usize = 64;
/// Parts embedded between reports of progress.
const PARTS_PER_STEP: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Saving {
    pub saves: bool,
    /// Then the store must end up with every vector, even those that are known.
    pub is_indexing: bool,
}

pub struct Embedder {
    backend: Backend,
    tokenizer: Tokenizer,
    fingerprint: u128,
    states: BufferId,
    width: usize,
    max_tokens: usize,
    pub(super) pace: Pace,
    /// By the hash of a part's text.
    known: FxHashMap<u128, Vector>,
}

impl Embedder {
    pub async fn load(
        files: &impl ModelFiles,
        options: LoadOptions,
        on_progress: impl FnMut(LoadProgress),
    ) -> Result<Self> {
        Self::load_and_pack(files, options, None, on_progress).await
    }

    /// Also writes the model to `sink`, as a pack that loads quickly.
    pub async fn load_and_pack(
        files: &impl ModelFiles,
        options: LoadOptions,
        sink: Option<&dyn ByteSink>,
        mut on_progress: impl FnMut(LoadProgress),
    ) -> Result<Self> {
        let source = source::open(files).await?;
        let config = Bert::new(&source.0.config)?;
        let tokenizer = Tokenizer::new(&source.0, config.sizes.vocab_size)?;
        let (blueprint, states) = config.blueprint();
        let Loaded { mut backend, fingerprint, .. } =
            load(source, blueprint, options, sink, &mut on_progress).await?;
        backend.grow_pages(PAGES, PAGES)?;
        // Every token attends to the later ones too, so a text must fit one batch.
        let (width, max_tokens) =
            (config.sizes.hidden_size, config.sizes.positions().min(MAX_ROWS));
        Ok(Self {
            backend,
            tokenizer,
            fingerprint,
            states,
            width,
            max_tokens,
            pace: Pace::new(false),
            known: FxHashMap::default(),
        })
    }

    /// Only a text's first 256 tokens count.
    pub async fn embed(&mut self, texts: &[&str]) -> Result<Vec<Vector>> {
        let pages: Vec<PageId> = (0..PAGES as u32).map(PageId).collect();
        let texts = texts.iter().map(|text| self.tokenizer.encode_sentence(text, self.max_tokens));
        let (texts, mut vectors) = (texts.collect::<Result<Vec<_>>>()?, Vec::new());
        while vectors.len() < texts.len() {
            self.pace.pause().await?;
            let left = texts[vectors.len()..].iter().map(Vec::as_slice);
            vectors.extend(self.run(Batch::pack(left, &pages, &[], 0)).await?);
        }
        Ok(vectors)
    }

    async fn run(&mut self, mut batch: Batch) -> Result<Vec<Vector>> {
        batch.spans.iter_mut().for_each(|span| span.shift = Bert::SHIFT);
        self.backend.run(&batch).await?;
        let states = self.backend.read(self.states).await?;
        let pooled = batch.segments.iter().map(|segment| {
            let sum = |column| {
                segment.rows.clone().map(|row| states[row * padded(self.width) + column]).sum()
            };
            let sums: Vec<f32> = (0..self.width).map(sum).collect();
            let length =
                sums.iter().map(|sum| sum * sum).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
            sums.iter().map(|sum| sum / length).collect()
        });
        Ok(pooled.collect())
    }

    /// One vector for each part. Only those that are neither known nor stored are computed.
    pub(super) async fn embed_parts(
        &mut self,
        index: &Index,
        store: Option<std::rc::Rc<dyn Store>>,
        Saving { saves, is_indexing }: Saving,
        mut on_progress: impl FnMut(usize, usize),
    ) -> Result<Vec<Vector>> {
        let records = store.map(|store| Records { store, fingerprint: self.fingerprint });
        let mut missing = Vec::new();
        for (_, part) in index.parts() {
            if self.known.contains_key(&part.hash()) && !is_indexing {
                continue;
            }
            if records.is_some() {
                self.pace.pause().await?;
            }
            let stored = match &records {
                Some(records) => records.get(&part.hash().to_le_bytes(), self.width).await,
                None => None,
            };
            match stored {
                Some(words) => {
                    _ = self.known.insert(part.hash(), bytemuck::cast_slice(&words).into())
                }
                None => missing.push(part),
            }
        }
        for (step, parts) in missing.chunks(PARTS_PER_STEP).enumerate() {
            on_progress(step * PARTS_PER_STEP, missing.len());
            let texts: Vec<&str> = parts.iter().map(|part| part.text()).collect();
            for (part, vector) in parts.iter().zip(self.embed(&texts).await?) {
                if let Some(records) = records.as_ref().filter(|_| saves) {
                    // Vectors are cheap to make again. A store that fails is reported for its blocks.
                    _ = records
                        .put(&part.hash().to_le_bytes(), bytemuck::cast_slice(&vector))
                        .await;
                }
                self.known.insert(part.hash(), vector);
            }
        }
        let vectors: Vec<Vector> =
            index.parts().map(|(_, part)| self.known[&part.hash()].clone()).collect();
        // Those of edited and removed parts would otherwise pile up.
        if self.known.len() > 2 * vectors.len() + 4096 {
            self.known =
                index.parts().map(|(_, part)| part.hash()).zip(vectors.iter().cloned()).collect();
        }
        Ok(vectors)
    }
}
