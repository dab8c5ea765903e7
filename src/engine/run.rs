//! One request, from its layout to its answer.

use web_time::Instant;

use super::constraint::{Constraint, Guide, TokenSet};
use super::goal::Goal;
use super::heads::{self, Heads, SeenText};
use super::kb::Recall;
use super::laid::Laid;
use super::model::Model;
use super::prefill::Prefill;
use super::prompt::Prompt;
use super::reply::{Kind, Read, Reply};
use super::request::{Answer, Request, Step};
use super::watch::Watch;
use crate::batch::{MAX_SPANS, PAGE_TOKENS, Sampling, pages_for};
use crate::error::{Result, bail};
use crate::layout::{Frame, Key, Placed};

/// The reply's pages are reserved under this, and never published.
const REPLY: Key = Key([0; 32]);

pub struct Run {
    started: Instant,
    prefill: Prefill,
    frame: Frame,
    /// For each place in the frame, the block that the last turn reads there.
    blocks: Vec<Option<String>>,
    reply: Reply,
    watch: Watch,
    sampling: Sampling,
    /// The prompt's tokens.
    seen: TokenSet,
    guide: Option<Guide>,
    answer: Answer,
}

impl Run {
    pub fn start(
        prompt: Prompt,
        request: &Request,
        model: &mut Model,
        started: Instant,
    ) -> Result<Self> {
        let before = if request.prompt.is_some() { prompt.question() } else { Vec::new() };
        let watch = Watch::new(request, before.clone(), prompt.has_blocks(), model)?;
        let Laid { plan, frame, lasting, reads } = Laid::out(&prompt, model.basis(&watch.wiring));
        let tokens = |placed: &Placed| &plan.get(placed.encoding).tokens[..];
        let mut span_starts = vec![0];
        for placed in &frame.placed {
            span_starts.push(span_starts[span_starts.len() - 1] + pages_for(tokens(placed).len()));
        }

        // All this ignores what is cached, so that a request's fate never depends on earlier ones.
        let (least, most) = prompt.goal.token_range();
        let (spans, pages) = (span_starts[frame.placed.len()], plan.pages());
        model.check_window(plan.reach().max(frame.end + least))?;
        model.check_budget(pages + pages_for(least))?;
        if spans + pages_for(least) > MAX_SPANS {
            bail!(
                PromptTooLong,
                "the prompt fills {spans} pages, and at most {MAX_SPANS} can be read at once"
            );
        }
        let room = (model.cache.capacity() - pages).min(MAX_SPANS - spans) * PAGE_TOKENS;
        let limit = most.min(room).min(model.info.window - frame.end);

        let mut answer = Answer::default();
        let mut seen = TokenSet::new(model.tokenizer.vocabulary, false);
        for &token in frame.placed.iter().flat_map(tokens).chain([&prompt.last]) {
            seen.insert(token);
            answer.usage.prompt_tokens += 1;
        }
        let sampling = match &prompt.goal {
            Goal::Generate(generation) => generation.sampling,
            Goal::Score(_) => Sampling::GREEDY,
        };

        let lasting = lasting.iter().map(|placed| placed.encoding).collect();
        let prefill = Prefill::new(plan, &frame.placed, lasting, &mut model.cache);
        model.reserve(REPLY, limit)?;
        let mut blocks = vec![None; frame.placed.len()];
        reads.iter().for_each(|read| blocks[read.at] = Some(read.label().block.clone()));
        let reads = reads.iter().map(|read| Read {
            label: read.label().clone(),
            spans: span_starts[read.at]..span_starts[read.at + 1],
            attention: 0.0,
        });
        let reads = reads.collect();
        let (kind, scored) = Kind::new(prompt.goal, before, &model.tokenizer);
        let reply = Reply {
            context: Vec::new(),
            origin: frame.end,
            pages: model.cache.pages(REPLY).to_vec(),
            reads,
            tokens: [vec![prompt.last], scored].concat(),
            picked: 0,
            limit,
            kind,
        };
        Ok(Self {
            started,
            prefill,
            frame,
            blocks,
            reply,
            watch,
            sampling,
            seen,
            guide: None,
            answer,
        })
    }

    pub fn constrain(&mut self, constraint: Constraint) -> Result<()> {
        if self.reply.picked > 0 || matches!(self.reply.kind, Kind::Score { .. }) {
            bail!(InvalidRequest, "only an answer that is yet to be generated can be constrained");
        }
        self.guide = Some(Guide::new(constraint));
        Ok(())
    }

    /// Runs one batch. `None` means that the reply is over.
    pub async fn advance(&mut self, model: &mut Model) -> Result<Option<Step>> {
        let is_first = self.reply.picked == 0;
        if is_first && self.prefill.advance(model).await? {
            return Ok(Some(Step::Prefill { done: self.prefill.done, total: self.prefill.total }));
        }
        let no_text = || Step::Text { text: String::new(), tokens: Vec::new() };
        if self.reply.is_over() {
            if let Some((token, queries)) = self.watch.queries.take() {
                self.answer.heads = Some(self.heads(model, token, &queries).await?);
            }
            return Ok(self.watch.conclude(model).await?.then(no_text));
        }
        let vocabulary = model.tokenizer.vocabulary;
        if is_first || self.guide.is_some() || !self.watch.is_ready() {
            let answer = &self.reply.tokens[1..][..self.reply.picked];
            let allowed =
                self.guide.as_mut().map(|it| it.allowed(answer, vocabulary)).transpose()?;
            self.watch.prepare(model, allowed.as_ref()).await?;
            if !self.watch.is_ready() {
                return Ok(Some(no_text()));
            }
            // Rows that were void may have marked their picks as seen.
            let mut seen = self.seen.clone();
            answer.iter().for_each(|&token| seen.insert(token));
            let allowed = allowed.unwrap_or_else(|| TokenSet::new(vocabulary, true));
            model.backend.set_sampling(self.sampling, [seen.0, allowed.0]);
        }
        if is_first {
            self.reply.context = self.prefill.context(&self.frame, &model.cache);
        }
        let is_single = self.guide.is_some()
            || self.watch.recall.as_ref().is_some_and(Recall::is_within_object);
        let batch = self.reply.next_batch(model.backend.decode_rows(), is_single);
        let output = model.backend.run(&batch).await?;
        if is_first {
            self.answer.timings.first_token_ms = self.elapsed_ms();
        }
        let first = self.reply.picked;
        let text = self.reply.accept(&output, model, &mut self.watch)?;
        if let Some(likeliest) = self.watch.without_facts(model).await? {
            model.backend.set_sampling(
                Sampling::GREEDY,
                [false, true].map(|it| TokenSet::new(vocabulary, it).0),
            );
            let output = model.backend.run(&self.reply.last_row()).await?;
            *likeliest = Some(model.tokenizer.spell(output.picks[0].token));
        }
        Ok(Some(Step::Text { text, tokens: self.watch.traced(first) }))
    }

    async fn heads(&self, model: &mut Model, token: usize, queries: &[Vec<f32>]) -> Result<Heads> {
        let spans = self.reply.batch(token..token + 1).spans;
        let attention = heads::attention(model, queries, token as u32, &spans).await?;
        let placed =
            self.frame.placed.iter().map(|it| &self.prefill.plan.get(it.encoding).tokens[..]);
        let texts =
            placed.chain([&self.reply.tokens[..=token]]).enumerate().map(|(at, tokens)| SeenText {
                block: self.blocks.get(at).cloned().flatten(),
                tokens: tokens.iter().map(|&token| model.tokenizer.spell(token)).collect(),
            });
        Ok(Heads { texts: texts.collect(), attention })
    }

    pub fn finish(mut self) -> Answer {
        let read = self.frame.placed.iter().map(|placed| placed.encoding);
        let found = read.filter(|id| !self.prefill.computed.contains(id));
        self.answer.usage.cached_tokens =
            found.map(|id| self.prefill.plan.get(id).tokens.len()).sum();
        self.answer.usage.computed_tokens = self.prefill.total + 1;
        self.answer.timings.total_ms = self.elapsed_ms();
        self.reply.complete(&mut self.answer);
        self.watch.complete(&mut self.answer);
        self.answer
    }

    fn elapsed_ms(&self) -> f64 {
        self.started.elapsed().as_secs_f64() * 1000.0
    }
}
