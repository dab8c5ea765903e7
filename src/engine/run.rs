//! One request, from its layout to its answer.

use web_time::Instant;

use super::Model;
use super::prefill::{Prefill, pages_for};
use super::prompt::{Goal, Prompt};
use super::reply::{Kind, Read, Reply};
use super::request::{Answer, Step};
use crate::batch::{MAX_SPANS, PAGE_TOKENS, Sampling};
use crate::error::{Result, bail};
use crate::layout::{Frame, Key, Placed, Plan, Positions};

/// The reply's pages are reserved under this, and never published.
const REPLY: Key = Key([0; 32]);

pub struct Run {
    started: Instant,
    prefill: Prefill,
    reply: Reply,
    answer: Answer,
}

impl Run {
    pub fn start(prompt: Prompt, model: &mut Model, started: Instant) -> Result<Self> {
        let mut answer = Answer::default();
        answer.usage.prompt_tokens = prompt.tokens().count();
        let (least, most) = match &prompt.goal {
            Goal::Generate(generation) => (1, generation.max_tokens),
            Goal::Score(tokens) => (tokens.len().max(1), tokens.len()),
        };
        // Laying out is quadratic for a sequential prompt, so refuse what clearly cannot fit first.
        if matches!(prompt.positions, Positions::Packed | Positions::Sequential) {
            model.check_window(answer.usage.prompt_tokens - 1 + least)?;
        }
        check_spans(prompt.nodes.iter().map(|node| pages_for(node.tokens.len())).sum())?;

        let (mut plan, mut frame) = (Plan::default(), Frame::default());
        let (&last, question) = prompt.question.split_last().expect("a question has a token");
        plan.append(&mut frame, prompt.prefix[..].into());
        let first_block = frame.placed.len();
        let order = plan.lay_out(&mut frame, &prompt.nodes, prompt.positions, prompt.hops);
        plan.append(&mut frame, question.into());

        let length = |placed: &Placed| plan.get(placed.encoding).tokens.len();
        let mut span_starts = vec![0];
        for placed in &frame.placed {
            span_starts.push(span_starts[span_starts.len() - 1] + pages_for(length(placed)));
        }
        let spans = span_starts[frame.placed.len()];
        // All this ignores what is cached, so that a request's fate never depends on earlier ones.
        let pages: usize =
            plan.encodings.iter().map(|encoding| pages_for(encoding.tokens.len())).sum();
        model.check_window(plan.reach().max(frame.end + least))?;
        model.check_budget(pages + pages_for(least))?;
        check_spans(spans + pages_for(least))?;
        let room = (model.cache.capacity() - pages).min(MAX_SPANS - spans) * PAGE_TOKENS;
        let limit = most.min(room).min(model.info.window - frame.end);

        let is_cached = |placed: &&Placed| model.cache.contains(plan.get(placed.encoding).key);
        answer.usage.cached_tokens = frame.placed.iter().filter(is_cached).map(length).sum();
        let prefill = Prefill::reserve(plan, &frame, (REPLY, pages_for(limit)), &mut model.cache);
        answer.usage.computed_tokens = prefill.total + 1;
        model.backend.grow_pages(model.cache.extent(), model.cache.capacity())?;

        let mut seen = vec![0; model.tokenizer.vocabulary.div_ceil(32)];
        prompt.tokens().for_each(|token| seen[token as usize / 32] |= 1 << (token % 32));
        let sampling = match &prompt.goal {
            Goal::Generate(generation) => generation.sampling,
            Goal::Score(_) => Sampling::GREEDY,
        };
        model.backend.set_sampling(sampling, seen);

        let reads =
            order.iter().zip(span_starts[first_block..].windows(2)).map(|(&node, starts)| Read {
                id: prompt.nodes[node].id.clone(),
                spans: starts[0]..starts[1],
                attention: 0.0,
            });
        let (kind, scored) = Kind::new(prompt.goal, &prompt.question, &model.tokenizer);
        let reply = Reply {
            context: prefill.context(&frame, &model.cache),
            pages: model.cache.pages(REPLY).to_vec(),
            reads: reads.collect(),
            tokens: [vec![last], scored].concat(),
            picked: 0,
            limit,
            kind,
        };
        Ok(Self { started, prefill, reply, answer })
    }

    /// Runs one batch. `None` means that the reply is over.
    pub async fn advance(&mut self, model: &mut Model) -> Result<Option<Step>> {
        if let Some((batch, completed)) = self.prefill.next_batch(&model.cache) {
            model.backend.run(&batch).await?;
            completed.into_iter().for_each(|key| model.cache.publish(key));
            return Ok(Some(Step::Prefill { done: self.prefill.done, total: self.prefill.total }));
        }
        let Some(batch) = self.reply.next_batch(model.backend.decode_rows()) else {
            return Ok(None);
        };
        let output = model.backend.run(&batch).await?;
        if self.reply.picked == 0 {
            self.answer.timings.first_token_ms = self.elapsed_ms();
        }
        Ok(Some(Step::Text { text: self.reply.accept(&output, &model.tokenizer)? }))
    }

    pub fn finish(mut self) -> Answer {
        self.answer.timings.total_ms = self.elapsed_ms();
        self.reply.complete(&mut self.answer);
        self.answer
    }

    fn elapsed_ms(&self) -> f64 {
        self.started.elapsed().as_secs_f64() * 1000.0
    }
}

fn check_spans(spans: usize) -> Result<()> {
    if spans > MAX_SPANS {
        bail!(
            PromptTooLong,
            "the prompt fills {spans} pages, and at most {MAX_SPANS} can be read at once"
        );
    }
    Ok(())
}
