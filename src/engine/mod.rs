//! The public API: load a model, then run requests on it one at a time, step by step.

mod bench;
mod constraint;
mod embedder;
mod goal;
mod heads;
mod index;
mod kb;
mod laid;
mod model;
mod options;
mod pace;
mod prefill;
mod preview;
mod prompt;
mod reading;
mod reply;
mod request;
mod run;
mod watch;

use std::rc::Rc;

use web_time::Instant;
use xxhash_rust::xxh3::xxh3_64;

pub use self::bench::{BenchOptions, BenchReport, peak_memory_bytes};
pub use self::constraint::Constraint;
pub use self::embedder::Embedder;
use self::embedder::Saving;
pub use self::heads::{Heads, SeenText};
pub use self::index::{IndexProgress, IndexReport, Shard};
#[cfg(all(feature = "cli", not(target_arch = "wasm32")))]
pub use self::kb::CalibrationProgress;
pub use self::kb::{Problem, ProblemKind};
use self::model::Model;
pub use self::options::{LoadOptions, LoadProgress, ModelInfo};
use self::pace::Pace;
pub use self::pace::Pause;
pub use self::preview::{PartState, PlacedPart, Preview, SourceRead};
use self::prompt::{Embeddings, Prompt, questions};
pub use self::request::*;
use self::run::Run;
use crate::backend::Device;
use crate::cache::{Cache, Records, Store};
use crate::error::{ErrorCode, Result, bail};
use crate::format::source::{self, Description};
use crate::format::{ByteSink, ModelFiles};
use crate::graph::{Collection, Vector};
use crate::kb::shipped_name;
use crate::model::{Loaded, language_model, load};
use crate::text::{ChatTemplate, Tokenizer};

pub struct Engine {
    model: Model,
    embedder: Option<Embedder>,
    run: Option<Run>,
}

impl Engine {
    pub async fn load(
        files: &impl ModelFiles,
        options: LoadOptions,
        on_progress: impl FnMut(LoadProgress),
    ) -> Result<Self> {
        Self::load_and_pack(files, options, None, on_progress).await
    }

    /// Also writes the model to `sink`, as a pack: one file, already quantised, that loads quickly.
    pub async fn load_and_pack(
        files: &impl ModelFiles,
        options: LoadOptions,
        sink: Option<&dyn ByteSink>,
        mut on_progress: impl FnMut(LoadProgress),
    ) -> Result<Self> {
        let source = source::open(files).await?;
        let description @ Description { config, generation_config, .. } = &source.0;
        let (blueprint, anatomy) = language_model(config, options.kv.unwrap_or_default())?;
        let tokenizer = Tokenizer::new(description, anatomy.vocabulary)?;
        let template = ChatTemplate::new(description);
        let end_tokens = tokenizer.end_tokens(
            [&config["eos_token_id"], &generation_config["eos_token_id"]],
            template.end_token(),
        );
        let shape = blueprint.program.attention;
        let Loaded { backend, mut program, device, quant, weight_bytes, fingerprint } =
            load(source, blueprint, options, sink, &mut on_progress).await?;

        let is_roomy = device.kind == Device::Cpu && cfg!(not(target_arch = "wasm32"));
        let budget =
            options.cache_mb.unwrap_or(if is_roomy { 2048 } else { 1024 }).saturating_mul(1 << 20);
        let addressable = backend.max_pages().saturating_sub(Cache::SCRATCH_PAGES);
        let cache = Cache::new((budget / shape.page_bytes()).min(addressable));
        // Norms and biases are never quantised, and all but the lightest tuning changes them.
        let id = xxh3_64(bytemuck::cast_slice(&program.vectors.concat()));
        let id = format!("{id:016x}");
        let info = ModelInfo {
            calibration: shipped_name(&id),
            id,
            device,
            quant,
            layers: shape.layers,
            width: anatomy.width,
            entries: anatomy.entries,
            window: program.positions(),
            weight_bytes,
        };
        let model = Model {
            pace: Pace::new(info.device.kind == Device::Cpu),
            info,
            shape,
            fingerprint,
            tokenizer,
            template,
            end_tokens,
            backend,
            spare_matrix: program.add_matrix(),
            program,
            anatomy,
            wired: Some(Default::default()),
            facts: None,
            cache,
            records: None,
            saves: false,
        };
        Ok(Self { model, embedder: None, run: None })
    }

    /// Questions look here for blocks before encoding them. With `saves`, they also add the blocks
    /// that they encode; otherwise only [`Engine::index`] writes.
    pub fn set_store(&mut self, store: Rc<dyn Store>, saves: bool) {
        self.model.records = Some(Records { store, fingerprint: self.model.fingerprint });
        self.model.saves = saves;
    }

    /// Blocks are then found and linked by meaning as well as by words.
    pub fn set_embedder(&mut self, mut embedder: Embedder) {
        embedder.pace.pause.clone_from(&self.model.pace.pause);
        self.embedder = Some(embedder);
    }

    /// Set it before any embedder.
    pub fn set_pause(&mut self, pause: Pause) {
        self.model.pace.pause = Some(pause);
    }

    /// Unit vectors, from the embedder.
    pub async fn embed(&mut self, texts: &[&str]) -> Result<Vec<Vector>> {
        match &mut self.embedder {
            Some(embedder) => embedder.embed(texts).await,
            None => bail!(InvalidRequest, "the model was loaded without an embedder"),
        }
    }

    /// What a constraint needs to know: `tokenizer.json`, and the tokens that end an answer.
    pub fn vocabulary(&self) -> (&str, &[u32]) {
        (&self.model.tokenizer.json, &self.model.end_tokens)
    }

    /// Limits the tokens of the request that has just started.
    pub fn constrain(&mut self, constraint: Constraint) -> Result<()> {
        match &mut self.run {
            Some(run) => run.constrain(constraint),
            None => bail!(InvalidRequest, "no request is running"),
        }
    }

    pub fn info(&self) -> &ModelInfo {
        &self.model.info
    }

    /// The tokens of plain text, as a block would have them.
    pub fn tokenize(&self, text: &str) -> Result<Vec<u32>> {
        self.model.tokenizer.encode_text(text)
    }

    /// Runs a request to its end.
    pub async fn ask(&mut self, request: Request) -> Result<Answer> {
        self.start(request).await?;
        self.finish().await
    }

    pub async fn ask_on(&mut self, collection: &Collection, request: &Request) -> Result<Answer> {
        self.start_on(collection, request).await?;
        self.finish().await
    }

    /// Begins a request in place of any unfinished one. [`Engine::step`] does the work.
    pub async fn start(&mut self, mut request: Request) -> Result<()> {
        let started = Instant::now();
        self.cancel();
        let (graph, splitter) = (request.graph.take(), request.splitter.take());
        let collection = Collection::new(graph.unwrap_or_default(), splitter.unwrap_or_default())?;
        self.start_at(&collection, &request, started).await
    }

    /// As [`Engine::start`], on a collection that need not be analysed again for each question.
    pub async fn start_on(&mut self, collection: &Collection, request: &Request) -> Result<()> {
        self.cancel();
        if request.graph.is_some() || request.splitter.is_some() {
            bail!(InvalidRequest, "a request on a collection has no graph or splitter of its own");
        }
        self.start_at(collection, request, Instant::now()).await
    }

    async fn start_at(
        &mut self,
        collection: &Collection,
        request: &Request,
        started: Instant,
    ) -> Result<()> {
        let embeddings = self.embeddings(collection, request).await?;
        self.start_prompt(
            Prompt::new(request, collection, embeddings.as_ref(), &self.model)?,
            request,
            started,
        )
    }

    async fn embeddings(
        &mut self,
        collection: &Collection,
        request: &Request,
    ) -> Result<Option<Embeddings>> {
        let Some(embedder) = self.embedder.as_mut().filter(|_| collection.blocks().len() > 0)
        else {
            return Ok(None);
        };
        let store = self.model.records.as_ref().map(|records| records.store.clone());
        let saving = Saving { saves: self.model.saves, is_indexing: false };
        let parts = embedder.embed_parts(collection.index(), store, saving, |_, _| {}).await?;
        Ok(Some(Embeddings { parts, questions: embedder.embed(&questions(request)).await? }))
    }

    fn start_prompt(&mut self, prompt: Prompt, request: &Request, started: Instant) -> Result<()> {
        self.cancel();
        self.run = Some(Run::start(prompt, request, &mut self.model, started)?);
        Ok(())
    }

    /// Does a short stretch of work. After [`Step::Done`] or an error, the request is over.
    pub async fn step(&mut self) -> Result<Step> {
        let Some(mut run) = self.run.take() else {
            bail!(InvalidRequest, "no request is running");
        };
        match run.advance(&mut self.model).await {
            Ok(Some(step)) => {
                self.run = Some(run);
                Ok(step)
            }
            Ok(None) => Ok(Step::Done { answer: run.finish() }),
            Err(error) => {
                // A failed device may have left published pages unwritten.
                if matches!(error.code, ErrorCode::DeviceFailed | ErrorCode::OutOfMemory) {
                    self.model.cache.clear();
                }
                Err(error)
            }
        }
    }

    async fn finish(&mut self) -> Result<Answer> {
        loop {
            if let Step::Done { answer } = self.step().await? {
                return Ok(answer);
            }
        }
    }

    /// Drops any unfinished request. Blocks that it had fully encoded stay cached.
    pub fn cancel(&mut self) {
        self.run = None;
        self.model.cache.release();
    }

    pub fn clear_cache(&mut self) {
        self.cancel();
        self.model.cache.clear();
    }
}
