//! `weftlm batch`

use std::io::BufRead;
use std::path::Path;

use serde_json::{Value, json};
use weftlm::graph::import::import_path;
use weftlm::graph::{Collection, Splitter};
use weftlm::{Answer, Engine, ErrorCode, Request, Result};

use crate::{load, print_json};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    model: load::Arguments,
    #[command(flatten)]
    store: load::StoreArguments,
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let mut engine = arguments.model.load().await?;
    arguments.store.attach(&mut engine);
    let mut last = None;
    for line in std::io::stdin().lock().split(b'\n') {
        let line = line.map_err(|error| ErrorCode::Io.because(error))?;
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        if line.is_empty() {
            continue;
        }
        match answer(&mut engine, &mut last, line).await {
            Ok(answer) => print_json(&answer)?,
            Err(error) => print_json(&json!({ "error": error }))?,
        }
    }
    Ok(())
}

/// The last graph is kept as a collection, so that a line analyses only the blocks that changed.
async fn answer(
    engine: &mut Engine,
    last: &mut Option<(Splitter, Collection)>,
    line: &[u8],
) -> Result<Answer> {
    let invalid = |cause: &str| ErrorCode::InvalidRequest.because(cause);
    let mut fields: serde_json::Map<_, _> = serde_json::from_slice(line)
        .map_err(|error| invalid(&format!("the line is not a JSON object: {error}")))?;
    // Paths mean nothing to the engine, which also runs in browsers.
    let docs = fields.remove("docs").unwrap_or_default();
    let mut request: Request = weftlm::from_json(fields.into())?;
    match docs {
        Value::Null => {}
        _ if request.graph.is_some() => return Err(invalid("give either graph or docs, not both")),
        Value::String(path) => request.graph = Some(import_path(Path::new(&path))?.graph),
        _ => return Err(invalid("docs must be a path")),
    }
    let Some(graph) = request.graph.take() else { return engine.ask(request).await };
    let splitter = request.splitter.take().unwrap_or_default();
    let collection = match last {
        Some((same, collection)) if *same == splitter => {
            collection.replace(graph)?;
            // A line's result must not depend on the lines before it.
            collection.optimize();
            collection
        }
        _ => &mut last.insert((splitter, Collection::new(graph, splitter)?)).1,
    };
    engine.ask_on(collection, &request).await
}
