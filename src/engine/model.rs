//! What outlives a request: the backend, its pages, and their way to and from the store.

use super::ModelInfo;
use super::kb::{FactEntries, Sockets, Wiring};
use super::pace::Pace;
use crate::backend::Backend;
use crate::batch::{PAGE_TOKENS, pages_for};
use crate::cache::{Cache, Records};
use crate::error::{Result, bail};
use crate::layout::{Basis, Encoding, Key};
use crate::model::Anatomy;
use crate::program::{AttentionShape, MatrixId, Program};
use crate::text::{ChatTemplate, Tokenizer};

pub struct Model {
    pub info: ModelInfo,
    pub shape: AttentionShape,
    pub fingerprint: u128,
    pub tokenizer: Tokenizer,
    pub template: ChatTemplate,
    pub end_tokens: Vec<u32>,
    pub backend: Backend,
    /// The buffers and vectors that every program starts from.
    pub program: Program,
    pub anatomy: Anatomy,
    /// What the backend runs now, if it answers requests.
    pub wired: Option<(Wiring, Sockets)>,
    /// For a matrix that is used once.
    pub spare_matrix: MatrixId,
    pub facts: Option<FactEntries>,
    pub pace: Pace,
    pub cache: Cache,
    pub records: Option<Records>,
    /// Whether questions add the blocks that they encode to the store.
    pub saves: bool,
}

impl Model {
    pub fn basis(&self, wiring: &Wiring) -> Basis {
        Basis { edits: wiring.edits(), learns_positions: self.anatomy.learns_positions }
    }

    pub fn check_window(&self, positions: usize) -> Result<()> {
        let window = self.info.window;
        if positions > window {
            bail!(
                PromptTooLong,
                "the prompt needs {positions} positions, and the model's window is {window}"
            );
        }
        Ok(())
    }

    pub fn check_budget(&self, pages: usize) -> Result<()> {
        if pages > self.cache.capacity() {
            let mb =
                |pages: usize| (pages as u64 * self.shape.page_bytes() as u64).div_ceil(1 << 20);
            let (needed, budget) = (mb(pages), mb(self.cache.capacity()));
            bail!(
                OutOfMemory,
                "the prompt needs {needed} MiB of KV, and the cache's budget is {budget} MiB"
            );
        }
        Ok(())
    }

    pub fn reserve(&mut self, key: Key, tokens: usize) -> Result<()> {
        self.cache.reserve(key, pages_for(tokens));
        self.backend.grow_pages(self.cache.extent(), self.cache.limit())
    }

    /// An encoding's KV, if the store has a sound record of it.
    pub async fn stored(&self, Encoding { key, tokens, .. }: &Encoding) -> Option<Vec<u32>> {
        self.records.as_ref()?.get(&key.0, tokens.len() * self.token_words()).await
    }

    /// Returns whether the store had the encoding, which is then in the cache.
    pub async fn restore(&mut self, encoding: &Encoding) -> Result<bool> {
        let Some(payload) = self.stored(encoding).await else { return Ok(false) };
        self.reserve(encoding.key, encoding.tokens.len())?;
        let mut image = vec![0; PAGE_TOKENS * self.token_words()];
        let run = PAGE_TOKENS * self.shape.head_words();
        for (&page, stored) in
            self.cache.pages(encoding.key).iter().zip(payload.chunks(image.len()))
        {
            let used = stored.len() * run / image.len();
            for (slots, stored) in image.chunks_mut(run).zip(stored.chunks(used)) {
                slots[..used].copy_from_slice(stored);
            }
            self.backend.write_page(page, &image);
        }
        self.cache.publish(encoding.key);
        Ok(true)
    }

    /// Returns the size of the record.
    pub async fn save(&mut self, Encoding { key, tokens, .. }: &Encoding) -> Result<u64> {
        let Some(records) = &self.records else { bail!(InvalidRequest, "the engine has no store") };
        let images = self.backend.read_pages(self.cache.pages(*key)).await?;
        let mut payload = Vec::with_capacity(tokens.len() * self.token_words());
        // A last page's spare slots hold other blocks' KV, which must not leave with this one.
        for (image, tokens) in images.iter().zip(tokens.chunks(PAGE_TOKENS)) {
            for slots in image.chunks(PAGE_TOKENS * self.shape.head_words()) {
                payload.extend_from_slice(&slots[..tokens.len() * self.shape.head_words()]);
            }
        }
        records.put(&key.0, &payload).await
    }

    fn token_words(&self) -> usize {
        self.shape.page_bytes() / size_of::<u32>() / PAGE_TOKENS
    }
}
