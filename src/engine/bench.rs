//! Times the engine on made-up tokens, the same way behind every interface.

use serde::{Deserialize, Serialize};
use web_time::Instant;

use super::goal::{Generation, Goal};
use super::prompt::{Prompt, Turn};
use super::reading::{Label, Reading};
use super::{Engine, ModelInfo, Step};
use crate::batch::{MAX_SPANS, Sampling};
use crate::error::{Result, bail};
use crate::layout::{Blocks, Node, Positions};

const BLOCK_TOKENS: usize = 64;
const QUESTION_TOKENS: usize = 20;

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
#[cfg_attr(all(feature = "cli", not(target_arch = "wasm32")), derive(clap::Args))]
pub struct BenchOptions {
    /// Length of the plain prompt. Default 512.
    #[cfg_attr(all(feature = "cli", not(target_arch = "wasm32")), arg(long))]
    pub prompt_tokens: Option<usize>,
    /// Tokens decoded after that prompt's first. Default 64.
    #[cfg_attr(all(feature = "cli", not(target_arch = "wasm32")), arg(long))]
    pub decode_tokens: Option<usize>,
    /// Blocks of 64 tokens in the graph, each with two sources. Default 12.
    #[cfg_attr(all(feature = "cli", not(target_arch = "wasm32")), arg(long))]
    pub blocks: Option<usize>,
    /// Each time is the median of this many runs. Default 3.
    #[cfg_attr(all(feature = "cli", not(target_arch = "wasm32")), arg(long))]
    pub runs: Option<usize>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", serde(rename_all = "camelCase"))]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename_all = "camelCase"))]
pub struct BenchReport {
    pub model: ModelInfo,
    pub prefill_tokens_per_s: f64,
    pub decode_tokens_per_s: f64,
    /// On the plain prompt.
    pub first_token_ms: f64,
    /// On the graph, with nothing cached.
    pub graph_first_token_ms: f64,
    /// For a new question, on the same graph in another order.
    pub reordered_first_token_ms: f64,
    pub dispatches_per_token: f64,
    pub readbacks_per_token: f64,
    /// The process's peak resident size, or the wasm memory's size. GPU memory is not in it.
    pub peak_memory_mb: Option<f64>,
}

impl Engine {
    /// Empties the cache.
    pub async fn bench(&mut self, options: BenchOptions) -> Result<BenchReport> {
        let prompt_tokens = options.prompt_tokens.unwrap_or(512);
        let decode_tokens = options.decode_tokens.unwrap_or(64);
        let (blocks, runs) = (options.blocks.unwrap_or(12), options.runs.unwrap_or(3));
        if [prompt_tokens, decode_tokens, runs].contains(&0) || blocks > MAX_SPANS {
            bail!(InvalidRequest, "a benchmark needs tokens, runs, and at most {MAX_SPANS} blocks");
        }
        self.model.check_window(prompt_tokens.saturating_add(decode_tokens))?;
        // Compilers, allocators and clocks all warm up on the first run.
        self.time(self.prompt(Vec::new(), 0, prompt_tokens.min(32), 2)).await?;

        let mut samples = Vec::new();
        for _ in 0..runs {
            self.model.pace.pause().await?;
            self.clear_cache();
            let plain =
                self.time(self.prompt(Vec::new(), 0, prompt_tokens, decode_tokens + 1)).await?;
            let cold = self.time(self.prompt(self.ring(blocks, 0), 1, QUESTION_TOKENS, 1)).await?;
            let reordered = self.prompt(self.ring(blocks, blocks / 2), 2, QUESTION_TOKENS, 1);
            samples.push([plain, cold, self.time(reordered).await?]);
        }
        self.clear_cache();
        let median = |of: fn(&[Timed; 3]) -> f64| {
            let mut values: Vec<f64> = samples.iter().map(of).collect();
            values.sort_by(f64::total_cmp);
            (values[(runs - 1) / 2] + values[runs / 2]) / 2.0
        };
        let first_token_ms = median(|[plain, ..]| plain.first_token_ms);
        Ok(BenchReport {
            model: self.info().clone(),
            prefill_tokens_per_s: prompt_tokens as f64 * 1000.0 / first_token_ms,
            decode_tokens_per_s: 1000.0 / median(|[plain, ..]| plain.token_ms),
            first_token_ms,
            graph_first_token_ms: median(|[_, cold, _]| cold.first_token_ms),
            reordered_first_token_ms: median(|[.., reordered]| reordered.first_token_ms),
            dispatches_per_token: median(|[plain, ..]| plain.token_dispatches),
            readbacks_per_token: median(|[plain, ..]| plain.token_readbacks),
            peak_memory_mb: peak_memory_bytes().map(|bytes| bytes as f64 / f64::from(1 << 20)),
        })
    }

    async fn time(&mut self, prompt: Prompt) -> Result<Timed> {
        self.start_prompt(prompt, &Default::default(), Instant::now())?;
        while let Step::Prefill { .. } = self.step().await? {}
        let before = self.model.backend.counters();
        let answer = self.finish().await?;
        let after = self.model.backend.counters();
        let decoded = (answer.usage.completion_tokens - 1) as f64;
        Ok(Timed {
            first_token_ms: answer.timings.first_token_ms,
            token_ms: (answer.timings.total_ms - answer.timings.first_token_ms) / decoded,
            token_dispatches: (after.dispatches - before.dispatches) as f64 / decoded,
            token_readbacks: (after.readbacks - before.readbacks) as f64 / decoded,
        })
    }

    fn prompt(&self, nodes: Vec<Node>, text: usize, length: usize, max_tokens: usize) -> Prompt {
        let goal = Goal::Generate(Generation {
            max_tokens,
            sampling: Sampling::GREEDY,
            stops: Vec::new(),
            ignores_end: true,
        });
        let mut question = self.made_up(&format!("question {text}"), length);
        let last = question.pop().unwrap_or_default();
        let label = |node: &Node| Label { block: node.id.clone(), excerpt: None };
        let labels = nodes.iter().map(label).collect();
        // Shared positions fit any number of blocks in the window.
        let blocks = Blocks { nodes, read: None, positions: Positions::Shared, hops: 1 };
        let turns = vec![Turn {
            reading: Reading { blocks, labels, is_whole: true },
            texts: vec![question],
        }];
        Prompt { prefix: Vec::new(), turns, last, goal }
    }

    /// Each block reads the next two. The list starts at block `first`.
    fn ring(&self, count: usize, first: usize) -> Vec<Node> {
        let node = |index: usize| {
            let id = ((first + index) % count).to_string();
            let sources = (1..count.min(3)).map(|step| (index + step) % count).collect();
            Node { tokens: self.made_up(&id, BLOCK_TOKENS).into(), id, sources }
        };
        (0..count).map(node).collect()
    }

    fn made_up(&self, name: &str, length: usize) -> Vec<u32> {
        let mut tokens = vec![0_u32; length];
        let mut noise = blake3::Hasher::new().update(name.as_bytes()).finalize_xof();
        noise.fill(bytemuck::cast_slice_mut(&mut tokens));
        tokens.iter().map(|token| token % self.model.tokenizer.vocabulary as u32).collect()
    }
}

struct Timed {
    first_token_ms: f64,
    token_ms: f64,
    token_dispatches: f64,
    token_readbacks: f64,
}

/// The process's peak resident size, or the wasm memory's size.
pub fn peak_memory_bytes() -> Option<u64> {
    cfg_select! {
        target_arch = "wasm32" => Some(std::arch::wasm32::memory_size::<0>() as u64 * 65_536),
        unix => {
            use nix::sys::resource::{UsageWho, getrusage};
            let unit = if cfg!(target_vendor = "apple") { 1 } else { 1024 };
            Some(getrusage(UsageWho::RUSAGE_SELF).ok()?.max_rss() as u64 * unit)
        }
        _ => None,
    }
}
