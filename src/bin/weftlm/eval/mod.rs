//! `weftlm eval`: accuracy under several ways of giving a model the same graphs or facts.

mod condition;
mod edits;
mod grade;
mod nodes;
mod paths;
mod qa;
mod report;

use std::path::{Path, PathBuf};

use serde_json::json;
use weftlm::graph::Graph;
use weftlm::{ErrorCode, Request, Result};

use self::condition::Condition;
use self::edits::Edits;
use self::grade::Expected;
use self::report::Outcome;
use crate::load::{self, progress_bar, show};
use crate::{print, print_json};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Task {
    /// Questions over paragraphs: JSON Lines in 2WikiMultiHopQA's shape
    Qa,
    /// Two-hop questions over triples: a folder in PathQuestion's shape
    Kgqa,
    /// Node classification: a folder of data.txt, graph.txt and group.txt
    Nodes,
    /// Facts, as raw completions: JSON Lines in CounterFact's shape
    Edits,
    /// Facts, as chat questions: JSON Lines in zsRE's shape
    ChatEdits,
}

#[derive(clap::Args)]
pub struct Arguments {
    task: Task,
    #[command(flatten)]
    model: load::Arguments,
    #[arg(long, value_name = "PATH")]
    data: PathBuf,
    /// What to compare. Differences are from the first [default: sequential, default, no-edges,
    /// dropped-edges and added-edges; for edits, in-prompt and facts]
    #[arg(long, value_enum, value_delimiter = ',')]
    conditions: Option<Vec<Condition>>,
    /// Use this many records, spread evenly over the data [default: all; for edits, 1000]
    #[arg(long)]
    limit: Option<usize>,
    /// For qa: join this many records' paragraphs into each graph
    #[arg(long, default_value = "1")]
    pool: std::num::NonZeroUsize,
    /// The most tokens of blocks to read, under every condition
    #[arg(long)]
    budget: Option<usize>,
    /// Print each answer as a line of JSON, and then the report as one
    #[arg(long)]
    json: bool,
}

/// A graph and the questions asked of it.
struct Case {
    graph: Graph,
    questions: Vec<Question>,
}

struct Question {
    kind: &'static str,
    request: Request,
    expected: Expected,
}

/// Outcomes, as they are measured.
struct Log {
    outcomes: Vec<Outcome>,
    is_printed: bool,
}

impl Log {
    fn add(
        &mut self,
        outcome: Outcome,
        asked: &str,
        expected: &[String],
        text: &str,
    ) -> Result<()> {
        self.outcomes.push(outcome);
        if !self.is_printed {
            return Ok(());
        }
        print_json(
            &json!({ "outcome": outcome, "asked": asked, "expected": expected, "text": text }),
        )
    }
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let Arguments { ref data, limit, task, .. } = arguments;
    let is_edits = matches!(task, Task::Edits | Task::ChatEdits);
    let usual = if is_edits { &Condition::FOR_EDITS[..] } else { &Condition::FOR_GRAPHS };
    let conditions = arguments.conditions.as_deref().unwrap_or(usual);
    if let Some(wrong) = conditions.iter().find(|it| Condition::FOR_EDITS.contains(it) != is_edits)
    {
        return Err(
            ErrorCode::InvalidRequest.because(format_args!("{wrong:?} is for another task"))
        );
    }
    let mut log = Log { outcomes: Vec::new(), is_printed: arguments.json };
    let cases = match task {
        Task::Qa => Some(qa::cases(data, limit, arguments.pool.get())?),
        Task::Kgqa => Some(paths::cases(data, limit)?),
        Task::Nodes => Some(nodes::cases(data, limit)?),
        Task::Edits | Task::ChatEdits => None,
    };
    match cases {
        Some(cases) => answer_cases(&arguments, &cases, conditions, &mut log).await?,
        None => answer_edits(&arguments, conditions, &mut log).await?,
    }
    let rows = report::rows(&log.outcomes, conditions);
    if arguments.json { print_json(&json!({ "rows": rows })) } else { print(&report::table(&rows)) }
}

async fn answer_cases(
    arguments: &Arguments,
    cases: &[Case],
    conditions: &[Condition],
    log: &mut Log,
) -> Result<()> {
    let (mut engine, bar) = (arguments.model.load().await?, progress_bar());
    let total = cases.iter().map(|case| case.questions.len() * conditions.len()).sum::<usize>();
    for (case, seed) in cases.iter().zip(0..) {
        for &condition in conditions {
            let collection = condition.collection(&case.graph, seed)?;
            for Question { kind, request, expected } in &case.questions {
                show(&bar, "Answering", log.outcomes.len() as u64, total as u64);
                let request = Request { budget: arguments.budget, ..condition.request(request) };
                let answer = engine.ask_on(&collection, &request).await?;
                let (correct, tokens) =
                    (expected.is_met_by(&answer.text), answer.usage.prompt_tokens);
                let asked = request.question.or(request.prompt).unwrap_or_default();
                log.add(
                    Outcome { condition, kind, correct, tokens },
                    &asked,
                    &expected.answers,
                    &answer.text,
                )?;
            }
        }
    }
    bar.finish_and_clear();
    Ok(())
}

async fn answer_edits(
    arguments: &Arguments,
    conditions: &[Condition],
    log: &mut Log,
) -> Result<()> {
    let edits =
        Edits::read(&arguments.data, arguments.limit, matches!(arguments.task, Task::ChatEdits))?;
    let (mut engine, bar) = (arguments.model.load().await?, progress_bar());
    for (edit, done) in edits.edits.iter().zip(0..) {
        show(&bar, "Answering", done, edits.edits.len() as u64);
        for &condition in conditions {
            let measured = edits.measure(&mut engine, edit, condition).await;
            for (outcome, asked, text) in
                measured.map_err(|error| arguments.model.name_in(error))?
            {
                log.add(outcome, &asked, std::slice::from_ref(edit.object()), &text)?;
            }
        }
    }
    bar.finish_and_clear();
    Ok(())
}

/// A short, greedy answer through the chat template.
fn ask(question: String) -> Request {
    Request { question: Some(question), max_tokens: Some(32), ..Request::default() }
}

fn read(path: &Path) -> Result<String> {
    std::fs::read_to_string(path).map_err(|error| {
        ErrorCode::Io.because(format_args!("cannot read {}: {error}", path.display()))
    })
}

/// Parses each line that is not blank, naming the one that fails.
fn parse_lines<T, E: std::fmt::Display>(
    path: &Path,
    parse: impl Fn(&str) -> std::result::Result<T, E>,
) -> Result<Vec<T>> {
    let text = read(path)?;
    let lines = text
        .trim_start_matches('\u{feff}')
        .lines()
        .zip(1..)
        .filter(|(line, _)| !line.trim().is_empty());
    let parsed = lines.map(|(line, number)| {
        parse(line).map_err(|cause| {
            ErrorCode::InvalidRequest
                .because(format_args!("{}, line {number}: {cause}", path.display()))
        })
    });
    parsed.collect()
}

fn spread<T>(items: Vec<T>, limit: Option<usize>) -> Vec<T> {
    let (count, limit) = (items.len(), limit.unwrap_or(usize::MAX).min(items.len()));
    let is_taken = |at: usize| at * limit % count < limit;
    items.into_iter().enumerate().filter(|&(at, _)| is_taken(at)).map(|(_, item)| item).collect()
}
