//! One request, from its layout to its answer.

use web_time::Instant;

use super::goal::Goal;
use super::model::Model;
use super::prefill::Prefill;
use super::prompt::{Prompt, Turn};
use super::reply::{Kind, Read, Reply};
use super::request::{Answer, Step};
use crate::batch::{MAX_SPANS, PAGE_TOKENS, Sampling, pages_for};
use crate::error::{Result, bail};
use crate::layout::{Frame, Key, Placed, Plan};

/// The reply's pages are reserved under this, and never published.
const REPLY: Key = Key([0; 32]);

pub struct Run {
    started: Instant,
    prefill: Prefill,
    frame: Frame,
    reply: Reply,
    answer: Answer,
}

impl Run {
    pub fn start(prompt: Prompt, model: &mut Model, started: Instant) -> Result<Self> {
        let (mut plan, prefix) = Plan::with_prefix(&prompt.prefix);
        // Later turns see an earlier turn's text, but read blocks of their own.
        let (mut kept, mut frame) = (prefix.clone(), Frame::default());
        let (mut lasting, mut reads) = (prefix.placed.clone(), Vec::new());
        for Turn { reading, texts } in &prompt.turns {
            frame.clone_from(&kept);
            let order = plan.lay_out(&mut frame, &prefix, &reading.blocks);
            lasting.extend(&frame.placed[kept.placed.len()..]);
            if !order.is_empty() {
                reads = order
                    .into_iter()
                    .map(|node| &reading.labels[node])
                    .zip(kept.placed.len()..)
                    .collect();
            }
            if reading.is_whole {
                kept.clone_from(&frame);
            }
            let first_text = frame.placed.len();
            texts.iter().for_each(|text| plan.append(&mut frame, text[..].into()));
            frame.placed[first_text..]
                .iter()
                .for_each(|placed| plan.place_next(&mut kept, placed.encoding));
        }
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
        let mut seen = vec![0; model.tokenizer.vocabulary.div_ceil(32)];
        for &token in frame.placed.iter().flat_map(tokens).chain([&prompt.last]) {
            seen[token as usize / 32] |= 1 << (token % 32);
            answer.usage.prompt_tokens += 1;
        }
        let sampling = match &prompt.goal {
            Goal::Generate(generation) => generation.sampling,
            Goal::Score(_) => Sampling::GREEDY,
        };
        model.backend.set_sampling(sampling, seen);

        let lasting = lasting.iter().map(|placed| placed.encoding).collect();
        let prefill = Prefill::new(plan, &frame.placed, lasting, &mut model.cache);
        model.reserve(REPLY, limit)?;
        let reads = reads.into_iter().map(|(label, at)| Read {
            label: label.clone(),
            spans: span_starts[at]..span_starts[at + 1],
            attention: 0.0,
        });
        let reads = reads.collect();
        let question = prompt.question();
        let (kind, scored) = Kind::new(prompt.goal, question, &model.tokenizer);
        let reply = Reply {
            context: Vec::new(),
            pages: model.cache.pages(REPLY).to_vec(),
            reads,
            tokens: [vec![prompt.last], scored].concat(),
            picked: 0,
            limit,
            kind,
        };
        Ok(Self { started, prefill, frame, reply, answer })
    }

    /// Runs one batch. `None` means that the reply is over.
    pub async fn advance(&mut self, model: &mut Model) -> Result<Option<Step>> {
        let is_first = self.reply.picked == 0;
        if is_first {
            if self.prefill.advance(model).await? {
                return Ok(Some(Step::Prefill {
                    done: self.prefill.done,
                    total: self.prefill.total,
                }));
            }
            self.reply.context = self.prefill.context(&self.frame, &model.cache);
        }
        let Some(batch) = self.reply.next_batch(model.backend.decode_rows()) else {
            return Ok(None);
        };
        let output = model.backend.run(&batch).await?;
        if is_first {
            self.answer.timings.first_token_ms = self.elapsed_ms();
        }
        Ok(Some(Step::Text { text: self.reply.accept(&output, model)? }))
    }

    pub fn finish(mut self) -> Answer {
        let read = self.frame.placed.iter().map(|placed| placed.encoding);
        let found = read.filter(|id| !self.prefill.computed.contains(id));
        self.answer.usage.cached_tokens =
            found.map(|id| self.prefill.plan.get(id).tokens.len()).sum();
        self.answer.usage.computed_tokens = self.prefill.total + 1;
        self.answer.timings.total_ms = self.elapsed_ms();
        self.reply.complete(&mut self.answer);
        self.answer
    }

    fn elapsed_ms(&self) -> f64 {
        self.started.elapsed().as_secs_f64() * 1000.0
    }
}
