//! The public API: load a model, then run requests on it one at a time, step by step.

mod bench;
mod options;
mod prefill;
mod prompt;
mod reply;
mod request;
mod run;

use web_time::Instant;

pub use self::bench::{BenchOptions, BenchReport};
pub use self::options::{LoadOptions, LoadProgress, ModelInfo};
use self::prompt::Prompt;
pub use self::request::{Answer, BlockRead, FinishReason, Request, Step, Timings, Usage};
use self::run::Run;
use crate::backend::{Backend, Loader, page_bytes};
use crate::cache::Cache;
use crate::error::{ErrorCode, Result, bail};
use crate::format::ModelFiles;
use crate::model::{Config, blueprint, load_weights};
use crate::text::Tokenizer;

const DEFAULT_CACHE_MB: usize = 1024;

pub struct Engine {
    model: Model,
    run: Option<Run>,
}

/// What outlives a request.
struct Model {
    info: ModelInfo,
    tokenizer: Tokenizer,
    backend: Backend,
    cache: Cache,
    page_bytes: usize,
}

impl Engine {
    pub async fn load(
        files: &impl ModelFiles,
        options: LoadOptions,
        on_progress: impl FnMut(LoadProgress),
    ) -> Result<Self> {
        let config = Config::read(files).await?;
        let tokenizer = Tokenizer::read(files, &config).await?;
        let (mut loader, device) =
            Loader::open(options.device.unwrap_or_default(), options.threads).await?;
        let quant = options.quant.unwrap_or_default();
        let (program, weight_bytes) =
            load_weights(files, blueprint(&config), quant, &mut loader, on_progress).await?;
        let backend = loader.finish(program).await?;

        let shape = config.attention();
        let page_bytes = page_bytes(shape);
        let budget = options.cache_mb.unwrap_or(DEFAULT_CACHE_MB).saturating_mul(1 << 20);
        let cache = Cache::new((budget / page_bytes).min(backend.max_pages()));
        let info = ModelInfo {
            device,
            quant,
            layers: shape.layers,
            window: config.window(),
            weight_bytes,
        };
        Ok(Self { model: Model { info, tokenizer, backend, cache, page_bytes }, run: None })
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
        self.start(request)?;
        self.finish().await
    }

    /// Begins a request in place of any unfinished one. [`Engine::step`] does the work.
    pub fn start(&mut self, request: Request) -> Result<()> {
        let started = Instant::now();
        self.cancel();
        self.start_prompt(Prompt::new(&request, &self.model.tokenizer)?, started)
    }

    fn start_prompt(&mut self, prompt: Prompt, started: Instant) -> Result<()> {
        self.cancel();
        self.run = Some(Run::start(prompt, &mut self.model, started)?);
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

impl Model {
    fn check_window(&self, positions: usize) -> Result<()> {
        let window = self.info.window;
        if positions > window {
            bail!(
                PromptTooLong,
                "the prompt needs {positions} positions, and the model's window is {window}"
            );
        }
        Ok(())
    }

    fn check_budget(&self, pages: usize) -> Result<()> {
        if pages > self.cache.capacity() {
            let mb = |pages: usize| (pages as u64 * self.page_bytes as u64).div_ceil(1 << 20);
            let (needed, budget) = (mb(pages), mb(self.cache.capacity()));
            bail!(
                OutOfMemory,
                "the prompt needs {needed} MiB of KV, and the cache's budget is {budget} MiB"
            );
        }
        Ok(())
    }
}
