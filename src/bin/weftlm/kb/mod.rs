//! `weftlm kb`: facts, and a model's own entries.

mod bench;
mod calibrate;
mod check;
mod edit;
mod unfold;

use std::path::Path;

use weftlm::Result;
use weftlm::graph::import::{import_facts, read_files};
use weftlm::kb::Facts;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add a fact, or a table of them, to a KB file
    Add(edit::Add),
    /// Change a fact in a KB file
    Update(edit::Update),
    /// Remove facts from a KB file
    Remove(edit::Remove),
    /// List facts, with their ids
    List(edit::List),
    /// Report duplicates, contradictions and, with a model, facts that fail to fire
    Check(check::Arguments),
    /// Fit what a model needs in order to use facts
    Calibrate(calibrate::Arguments),
    /// Continue a text, showing which of the model's own entries fire most
    Unfold(unfold::Arguments),
    /// Measure the cost of facts, and the operator's modes against the size of a KB
    Bench(bench::Arguments),
}

pub async fn run(command: Command) -> Result<()> {
    match command {
        Command::Add(arguments) => arguments.run(),
        Command::Update(arguments) => arguments.run(),
        Command::Remove(arguments) => arguments.run(),
        Command::List(arguments) => arguments.run(),
        Command::Check(arguments) => check::run(arguments).await,
        Command::Calibrate(arguments) => calibrate::run(arguments).await,
        Command::Unfold(arguments) => unfold::run(arguments).await,
        Command::Bench(arguments) => bench::run(arguments).await,
    }
}

/// A KB file, or a file or folder of triples.
pub fn import(path: &Path) -> Result<Facts> {
    import_facts(&read_files(path)?)?.try_into()
}
