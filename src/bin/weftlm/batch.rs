//! `weftlm batch`

use std::io::BufRead;
use std::path::Path;

use serde_json::{Value, json};
use weftlm::graph::import::{File, import, import_facts, read_files};
use weftlm::graph::{Collection, Graph, Splitter};
use weftlm::kb::Facts;
use weftlm::{Answer, Engine, ErrorCode, Request, Result};

use crate::{load, print_json};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    model: load::Arguments,
    #[command(flatten)]
    store: crate::store::Arguments,
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let mut engine = arguments.model.load().await?;
    arguments.store.attach(&mut engine);
    let (mut last, mut last_facts) = Default::default();
    for line in std::io::stdin().lock().split(b'\n') {
        let line = line.map_err(|error| ErrorCode::Io.because(error))?;
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        if line.is_empty() {
            continue;
        }
        match answer(&mut engine, &mut last, &mut last_facts, line).await {
            Ok(answer) => print_json(&answer)?,
            Err(error) => print_json(&json!({ "error": arguments.model.name_in(error) }))?,
        }
    }
    Ok(())
}

async fn answer(
    engine: &mut Engine,
    last: &mut LastGraph,
    last_facts: &mut LastFacts,
    line: &[u8],
) -> Result<Answer> {
    let invalid = |cause: &str| ErrorCode::InvalidRequest.because(cause);
    let mut fields: serde_json::Map<_, _> = serde_json::from_slice(line)
        .map_err(|error| invalid(&format!("the line is not a JSON object: {error}")))?;
    // Paths mean nothing to the engine, which also runs in browsers.
    let docs = fields.remove("docs").unwrap_or_default();
    let facts =
        fields.get("facts").and_then(Value::as_str).map(|path| last_facts.import(Path::new(path)));
    let facts = facts.transpose()?.inspect(|_| _ = fields.remove("facts"));
    let mut request: Request = weftlm::from_json(fields.into())?;
    request.facts = request.facts.or(facts);
    let splitter = request.splitter.take().unwrap_or_default();
    match (request.graph.take(), docs) {
        (None, Value::Null) => return engine.ask(request).await,
        (Some(graph), Value::Null) => last.set(graph, splitter)?,
        (None, Value::String(path)) => last.import(Path::new(&path), splitter)?,
        (None, _) => return Err(invalid("docs must be a path")),
        (Some(_), _) => return Err(invalid("give either graph or docs, not both")),
    }
    engine.ask_on(&last.collection, &request).await
}

/// Kept between lines, so that a table is parsed again only when it changes.
#[derive(Default)]
struct LastFacts {
    facts: Facts,
    files: Vec<File>,
}

impl LastFacts {
    fn import(&mut self, path: &Path) -> Result<Facts> {
        let files = read_files(path)?;
        if files != self.files {
            *self = Self { facts: import_facts(&files)?.try_into()?, files };
        }
        Ok(self.facts.clone())
    }
}

/// Kept between lines, so that each parses and analyses only what changed.
#[derive(Default)]
struct LastGraph {
    collection: Collection,
    splitter: Splitter,
    /// Empty unless it was imported.
    files: Vec<File>,
}

impl LastGraph {
    fn set(&mut self, graph: Graph, splitter: Splitter) -> Result<()> {
        if splitter == self.splitter {
            self.collection.replace(graph)?;
            // A line's result must not depend on the lines before it.
            self.collection.optimize();
        } else {
            self.collection = Collection::new(graph, splitter)?;
        }
        (self.splitter, self.files) = (splitter, Vec::new());
        Ok(())
    }

    fn import(&mut self, path: &Path, splitter: Splitter) -> Result<()> {
        let files = read_files(path)?;
        if files != self.files || splitter != self.splitter {
            self.set(import(&files)?.graph, splitter)?;
            self.files = files;
        }
        Ok(())
    }
}
