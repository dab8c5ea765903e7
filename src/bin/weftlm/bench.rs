//! `weftlm bench`

use weftlm::{BenchOptions, Result};

use crate::{load, print, print_json};

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    model: load::Arguments,
    #[command(flatten)]
    options: BenchOptions,
    /// Print the report as one line of JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let report = arguments.model.load().await?.bench(arguments.options).await?;
    if arguments.json {
        return print_json(&report);
    }
    let memory = report.peak_memory_mb.map(|mb| ("Peak memory", mb, "MiB"));
    let rows = [
        ("Prefill", report.prefill_tokens_per_s, "tokens/s"),
        ("Decode", report.decode_tokens_per_s, "tokens/s"),
        ("First token, plain prompt", report.first_token_ms, "ms"),
        ("First token, new graph", report.graph_first_token_ms, "ms"),
        ("First token, reordered graph", report.reordered_first_token_ms, "ms"),
        ("Dispatches", report.dispatches_per_token, "a token"),
        ("Readbacks", report.readbacks_per_token, "a token"),
    ];
    rows.into_iter()
        .chain(memory)
        .try_for_each(|(name, value, unit)| print(&format!("{name:<30}{value:>10.2} {unit}\n")))
}
