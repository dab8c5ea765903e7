//! `weftlm eval`: accuracy under several ways of reading the same graphs.

mod condition;
mod grade;
mod nodes;
mod paths;
mod qa;
mod report;

use std::path::{Path, PathBuf};

use weftlm::graph::Graph;
use weftlm::{ErrorCode, Request, Result};

use self::condition::Condition;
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
}

#[derive(clap::Args)]
pub struct Arguments {
    task: Task,
    #[command(flatten)]
    model: load::Arguments,
    #[arg(long, value_name = "PATH")]
    data: PathBuf,
    /// What to compare. Differences are from the first
    #[arg(
        long,
        value_enum,
        value_delimiter = ',',
        default_value = "sequential,default,no-edges,dropped-edges,added-edges"
    )]
    conditions: Vec<Condition>,
    /// Use this many records, spread evenly over the data [default: all]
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

pub async fn run(arguments: Arguments) -> Result<()> {
    let Arguments { ref data, limit, budget, .. } = arguments;
    let cases = match arguments.task {
        Task::Qa => qa::cases(data, limit, arguments.pool.get())?,
        Task::Kgqa => paths::cases(data, limit)?,
        Task::Nodes => nodes::cases(data, limit)?,
    };
    let mut engine = arguments.model.load().await?;
    let total =
        cases.iter().map(|case| case.questions.len() * arguments.conditions.len()).sum::<usize>();
    let (mut outcomes, bar) = (Vec::new(), progress_bar());
    for (case, seed) in cases.iter().zip(0..) {
        for &condition in &arguments.conditions {
            let collection = condition.collection(&case.graph, seed)?;
            for Question { kind, request, expected } in &case.questions {
                show(&bar, "Answering", outcomes.len() as u64, total as u64);
                let request = Request { budget, ..condition.request(request) };
                let answer = engine.ask_on(&collection, &request).await?;
                let outcome = Outcome {
                    condition,
                    kind,
                    correct: expected.is_met_by(&answer.text),
                    tokens: answer.usage.prompt_tokens,
                };
                if arguments.json {
                    let asked = request.question.or(request.prompt);
                    print_json(
                        &serde_json::json!({ "outcome": outcome, "asked": asked, "expected": expected.answers, "text": answer.text }),
                    )?;
                }
                outcomes.push(outcome);
            }
        }
    }
    bar.finish_and_clear();
    let rows = report::rows(&outcomes, &arguments.conditions);
    if arguments.json {
        print_json(&serde_json::json!({ "rows": rows }))
    } else {
        print(&report::table(&rows))
    }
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
