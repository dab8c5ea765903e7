//! `weftlm index`

use std::path::{Path, PathBuf};
use std::rc::Rc;

use weftlm::graph::Collection;
use weftlm::{ErrorCode, FolderStore, IndexProgress, IndexReport, Result, Shard};

use crate::load::{self, progress_bar, show};
use crate::{docs, print, print_json};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    model: load::Arguments,
    /// The collection: a file, or a folder of notes
    #[arg(long, value_name = "PATH")]
    docs: PathBuf,
    #[command(flatten)]
    store: crate::store::Arguments,
    #[command(flatten)]
    blocks: docs::Arguments,
    /// Do one share of the work, such as 2/4. Merge the shares' stores by copying their files
    #[arg(long, value_parser = parse_shard, default_value = "1/1")]
    shard: Shard,
    /// Make the store fit for a static host: add graph.json, and let everyone read its files
    #[arg(long, requires = "store")]
    publish: bool,
    /// Print the report as one line of JSON
    #[arg(long)]
    json: bool,
}

fn parse_shard(text: &str) -> std::result::Result<Shard, &'static str> {
    let numbers = text
        .split_once('/')
        .and_then(|(number, count)| number.parse().ok().zip(count.parse().ok()));
    numbers
        .map(|(number, count)| Shard { number, count })
        .ok_or("give a number and a count, such as 2/4")
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let collection = arguments.blocks.import(&arguments.docs)?;
    let mut engine = arguments.model.load().await?;
    let folder = arguments.store.folder()?;
    engine.set_store(Rc::new(FolderStore::new(&folder)), false);
    let bar = progress_bar();
    let on_progress = |progress| match progress {
        IndexProgress::Embedding { done, total } => {
            show(&bar, "Embedding", done as u64, total as u64)
        }
        IndexProgress::Encoding { done, total } => {
            show(&bar, "Encoding", done as u64, total as u64)
        }
    };
    let report = engine
        .index(&collection, &arguments.blocks.request(String::new()), arguments.shard, on_progress)
        .await;
    bar.finish_and_clear();
    let report = report?;
    if arguments.publish {
        publish(&folder, &collection).map_err(|error| {
            ErrorCode::Io.because(format_args!("{}: {error}", folder.display()))
        })?;
    }
    if arguments.json {
        return print_json(&report);
    }
    let IndexReport { parts, encoded_parts, written_bytes, .. } = report;
    print(&format!(
        "Encoded {encoded_parts} of {parts} parts and wrote {} MiB to {}\n",
        written_bytes >> 20,
        folder.display()
    ))
}

fn publish(folder: &Path, collection: &Collection) -> std::io::Result<()> {
    let graph = folder.join("graph.json");
    std::fs::create_dir_all(folder)?;
    std::fs::write(&graph, serde_json::to_vec(&collection.graph())?)?;
    let ordinary = graph.metadata()?.permissions();
    for entry in folder.read_dir()? {
        let entry = entry?;
        let name = entry.file_name();
        if name.len() == 64 && name.as_encoded_bytes().iter().all(u8::is_ascii_hexdigit) {
            std::fs::set_permissions(entry.path(), ordinary.clone())?;
        }
    }
    Ok(())
}
