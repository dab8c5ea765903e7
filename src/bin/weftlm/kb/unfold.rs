//! `weftlm kb unfold`

use std::fmt::Write;

use weftlm::{EntryScale, EntryTrace, Request, Result};

use crate::{load, print, print_json};

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// Raw text to continue
    prompt: String,
    #[command(flatten)]
    model: load::Arguments,
    /// Follow this text, in place of generating
    #[arg(long)]
    continuation: Option<String>,
    #[arg(long, default_value = "1")]
    max_tokens: u32,
    /// Entries to show for each token and layer
    #[arg(long, default_value = "2")]
    top: usize,
    /// Scale an entry's weight, as in 12:340=2; 12:340 alone switches it off. May be repeated
    #[arg(long, value_name = "LAYER:ENTRY[=SCALE]", value_parser = parse_scale)]
    scale: Option<Vec<EntryScale>>,
    /// Print the whole result as one line of JSON
    #[arg(long)]
    json: bool,
}

fn parse_scale(text: &str) -> std::result::Result<EntryScale, &'static str> {
    let (place, scale) = text.split_once('=').unwrap_or((text, "0"));
    let parse = |(layer, entry): (&str, &str)| {
        Some(EntryScale {
            layer: layer.parse().ok()?,
            entry: entry.parse().ok()?,
            scale: scale.parse().ok()?,
        })
    };
    place
        .split_once(':')
        .and_then(parse)
        .ok_or("give a layer, an entry and a scale, such as 12:340=2")
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let request = Request {
        prompt: Some(arguments.prompt),
        continuation: arguments.continuation,
        max_tokens: Some(arguments.max_tokens),
        inspect: Some(arguments.top),
        trace: Some(true),
        scales: arguments.scale,
        ..Request::default()
    };
    let answer = arguments.model.load().await?.ask(request).await?;
    if arguments.json {
        return print_json(&answer);
    }
    let mut text = String::new();
    for token in answer.trace.iter().flatten() {
        _ = writeln!(text, "Before {:?}\n  Layer:entry    Weight  Promotes", token.token);
        for EntryTrace { layer, entry, weight, promotes } in token.entries.iter().flatten() {
            _ = writeln!(text, "  {layer:>5}:{entry:<6}{weight:>9.2}  {promotes:?}");
        }
    }
    print(&text)
}
