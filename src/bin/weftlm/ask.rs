//! `weftlm ask`

use std::path::PathBuf;

use weftlm::{Answer, FactFired, FactTrace, FinishReason, Positions, Request, Result, Step};

use crate::load::{self, progress_bar, show};
use crate::{docs, kb, print, print_json};

#[derive(clap::Args)]
pub struct Arguments {
    question: String,
    #[command(flatten)]
    model: load::Arguments,
    /// A graph to answer from: a file, or a folder of notes
    #[arg(long, value_name = "PATH")]
    docs: Option<PathBuf>,
    /// Facts to answer by: a KB file, or a file or folder of triples
    #[arg(long, value_name = "PATH")]
    facts: Option<PathBuf>,
    /// Show how each admitted fact scored, token by token
    #[arg(long)]
    trace: bool,
    /// Print the whole result as one line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: crate::store::Arguments,
    #[command(flatten)]
    blocks: docs::Arguments,
    /// Where blocks sit when they are read [default: packed]
    #[arg(long, value_enum)]
    positions: Option<Positions>,
    /// Read blocks whole, by just the edges given
    #[arg(long)]
    exact: bool,
    /// The most tokens of blocks to read [default: 2048; if exact, all that fit]
    #[arg(long)]
    budget: Option<usize>,
    /// Read this block and its sources, in place of searching; may be repeated
    #[arg(long, value_name = "ID")]
    focus: Option<Vec<String>>,
    /// The longest answer [default: 256]
    #[arg(long)]
    max_tokens: Option<u32>,
    /// 0 is greedy [default: 0]
    #[arg(long)]
    temperature: Option<f32>,
    /// Draw from only this many of the likeliest tokens
    #[arg(long)]
    top_k: Option<u32>,
    /// Draw from only the likeliest tokens that together have this probability
    #[arg(long)]
    top_p: Option<f32>,
    /// Above 1, lowers tokens that the prompt or the answer already holds
    #[arg(long)]
    repetition_penalty: Option<f32>,
    /// Makes sampling repeatable
    #[arg(long)]
    seed: Option<u64>,
    /// End the answer before this text; may be repeated
    #[arg(long)]
    stop: Option<Vec<String>>,
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let collection =
        arguments.docs.map(|path| arguments.blocks.import(&path)).transpose()?.unwrap_or_default();
    let request = Request {
        positions: arguments.positions,
        exact: Some(arguments.exact),
        budget: arguments.budget,
        focus: arguments.focus,
        max_tokens: arguments.max_tokens,
        temperature: arguments.temperature,
        top_k: arguments.top_k,
        top_p: arguments.top_p,
        repetition_penalty: arguments.repetition_penalty,
        seed: arguments.seed,
        stop: arguments.stop,
        facts: arguments.facts.as_deref().map(kb::import).transpose()?,
        trace: Some(arguments.trace),
        ..arguments.blocks.request(arguments.question)
    };
    let mut engine = arguments.model.load().await?;
    arguments.store.attach(&mut engine);
    engine.start_on(&collection, &request).await.map_err(|error| arguments.model.name_in(error))?;
    let bar = progress_bar();
    loop {
        match engine.step().await? {
            Step::Done { answer } if arguments.json => return print_json(&answer),
            _ if arguments.json => {}
            Step::Prefill { done, total } => show(&bar, "Reading", done as u64, total as u64),
            Step::Text { text, .. } => {
                bar.finish_and_clear();
                print(&text)?;
            }
            Step::Done { answer } => return print("\n").map(|()| summarise(answer)),
        }
    }
}

fn summarise(mut answer: Answer) {
    const NAMED_BLOCKS: usize = 12;
    if answer.finish_reason == FinishReason::Length {
        eprintln!("Cut short after {} tokens; see --max-tokens.", answer.usage.completion_tokens);
    }
    for FactFired { id, subject, relation, object, .. } in &answer.facts {
        eprintln!("Fact {} fired: {subject:?}, {relation:?}, {object:?}.", id.escape_debug());
    }
    for token in answer.trace.iter().flatten() {
        let without = token.without_facts.as_ref().map(|it| format!(", in place of {it:?}"));
        eprintln!("{:?}{}", token.token, without.unwrap_or_default());
        for FactTrace { id, score, threshold, gate, weight } in &token.facts {
            let id = id.escape_debug();
            eprintln!(
                "  Fact {id}: score {score:.2}, threshold {threshold:.2}, gate {gate:.2}, weight {weight:.2}"
            );
        }
    }
    answer.blocks.sort_by(|a, b| b.attention.total_cmp(&a.attention));
    let named = answer.blocks.iter().take(NAMED_BLOCKS);
    let named: Vec<_> =
        named.map(|block| format!("{:?} {:.0}%", block.id, block.attention * 100.0)).collect();
    if !named.is_empty() {
        eprintln!("Blocks read: {}. Attention: {}.", answer.blocks.len(), named.join(", "));
    }
}
