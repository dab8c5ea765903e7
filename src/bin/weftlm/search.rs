//! `weftlm search`

use std::path::PathBuf;
use std::time::Instant;

use serde_json::json;
use weftlm::Result;
use weftlm::graph::{Query, Splitter};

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
    let (index, index_ms) = timed(|| collection.index());
    let (ranked, rank_ms) =
        timed(|| index.rank(Query { question: &arguments.question, ..Query::default() }));
    let mut found = ranked.iter().take(arguments.limit).map(|&(id, rank)| {
        let part = index.part(id);
        (&collection.block(part.block).id, part, rank / ranked[0].1)
    });
    if !arguments.json {
        return found.try_for_each(|(id, part, rank)| {
            print(&format!("{rank:.2}  {id:?}, part {}\n", part.number + 1))
        });
    }
    let parts =
        found.map(|(id, part, rank)| json!({ "id": id, "rank": rank, "text": part.text() }));
    print_json(&json!({
        "parts": parts.collect::<Vec<_>>(),
        "timings": { "import_ms": import_ms, "index_ms": index_ms, "rank_ms": rank_ms },
    }))
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let started = Instant::now();
    (work(), started.elapsed().as_secs_f64() * 1000.0)
}
