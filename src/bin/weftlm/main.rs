//! The `weftlm` command.

mod ask;
mod batch;
mod bench;
mod docs;
mod eval;
mod index;
mod kb;
mod load;
mod search;
mod store;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;
use weftlm::{ErrorCode, Result};

/// Small language models over a graph of cached blocks.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Answer one question, streaming the text
    Ask(ask::Arguments),
    /// Answer one JSON request a line from standard input, keeping the cache between them
    Batch(batch::Arguments),
    /// Encode a collection's blocks into the store, ahead of any question
    Index(index::Arguments),
    /// List the parts of a collection that bear on a question, without a model
    Search(search::Arguments),
    /// Edit and check facts, calibrate a model for them, or open its own entries
    #[command(subcommand)]
    Kb(kb::Command),
    /// Measure accuracy on a data set, against a plain prompt
    Eval(eval::Arguments),
    /// Measure prefill, decoding, the first token and memory
    Bench(bench::Arguments),
}

fn main() -> ExitCode {
    let outcome = pollster::block_on(async {
        match Command::parse() {
            Command::Ask(arguments) => ask::run(arguments).await,
            Command::Batch(arguments) => batch::run(arguments).await,
            Command::Index(arguments) => index::run(arguments).await,
            Command::Search(arguments) => search::run(&arguments),
            Command::Kb(command) => kb::run(command).await,
            Command::Eval(arguments) => eval::run(arguments).await,
            Command::Bench(arguments) => bench::run(arguments).await,
        }
    });
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    eprintln!("error ({}): {error}", error.code);
    ExitCode::FAILURE
}

/// Unlike `print!`, this flushes, and a closed pipe is an error rather than a panic.
fn print(text: &str) -> Result<()> {
    let mut output = std::io::stdout().lock();
    let written = output.write_all(text.as_bytes()).and_then(|()| output.flush());
    written.map_err(|error| ErrorCode::Io.because(format_args!("cannot write the output: {error}")))
}

fn print_json(value: &impl serde::Serialize) -> Result<()> {
    let json = serde_json::to_string(value).map_err(|error| ErrorCode::Io.because(error))?;
    print(&(json + "\n"))
}
