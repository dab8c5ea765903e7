//! `weftlm search`

use std::path::PathBuf;
use std::time::Instant;

use serde_json::json;
use weftlm::Result;
use weftlm::graph::{Found, Splitter};

use crate::{docs, print, print_json};

#[derive(clap::Args)]
pub struct Arguments {
    question: String,
    /// The collection: a file, or a folder of notes
    #[arg(long, value_name = "PATH")]
    docs: PathBuf,
    /// How many parts to list
    #[arg(long, default_value_t = 10)]
    limit: usize,
    /// Print the parts' texts too, and how long each stage took, as one line of JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let (collection, import_ms) = timed(|| docs::import(&arguments.docs, Splitter::Plain));
    let collection = collection?;
    let (_, index_ms) = timed(|| collection.index());
    let (found, rank_ms) = timed(|| collection.search(&arguments.question, arguments.limit));
    if !arguments.json {
        let line =
            |Found { id, part, rank, .. }: &Found| format!("{rank:.2}  {id:?}, part {part}\n");
        return print(&found.iter().map(line).collect::<String>());
    }
    print_json(&json!({
        "parts": found,
        "timings": { "import_ms": import_ms, "index_ms": index_ms, "rank_ms": rank_ms },
    }))
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let started = Instant::now();
    (work(), started.elapsed().as_secs_f64() * 1000.0)
}
