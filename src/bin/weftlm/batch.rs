//! `weftlm batch`

use std::io::BufRead;
use std::path::Path;

use serde_json::{Value, json};
use weftlm::{Answer, Engine, ErrorCode, Request, Result};

use crate::{load, print_json};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    model: load::Arguments,
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let mut engine = arguments.model.load().await?;
    for line in std::io::stdin().lock().split(b'\n') {
        let line = line.map_err(|error| ErrorCode::Io.because(error))?;
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        if line.is_empty() {
            continue;
        }
        match answer(&mut engine, line).await {
            Ok(answer) => print_json(&answer)?,
            Err(error) => print_json(&json!({ "error": error }))?,
        }
    }
    Ok(())
}

async fn answer(engine: &mut Engine, line: &[u8]) -> Result<Answer> {
    let invalid = |cause: &str| ErrorCode::InvalidRequest.because(cause);
    let mut fields: serde_json::Map<_, _> = serde_json::from_slice(line)
        .map_err(|error| invalid(&format!("the line is not a JSON object: {error}")))?;
    // Paths mean nothing to the engine, which also runs in browsers.
    let docs = fields.remove("docs").unwrap_or_default();
    let mut request: Request = weftlm::from_json(fields.into())?;
    match docs {
        Value::Null => {}
        _ if request.graph.is_some() => return Err(invalid("give either graph or docs, not both")),
        Value::String(path) => request.graph = Some(crate::read_graph(Path::new(&path))?),
        _ => return Err(invalid("docs must be a path")),
    }
    engine.ask(request).await
}
