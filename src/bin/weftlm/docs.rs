//! Importing a collection, and the arguments that decide its blocks' KV.

use std::path::Path;

use weftlm::graph::import::import_path;
use weftlm::graph::{Collection, Splitter};
use weftlm::{Request, Result};

/// `ask` finds what `index` stored only if both are given the same of these.
#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// A system message in place of the chat template's own
    #[arg(long)]
    system: Option<String>,
    /// How many steps along edges a block's encoding sees [default: 1]
    #[arg(long)]
    hops: Option<u32>,
    /// How many sources a block reads [default: 3]
    #[arg(long)]
    max_sources: Option<usize>,
    /// Also split blocks where their words diverge by more than this [default when given: 0.3]
    #[arg(long, value_name = "DIVERGENCE", require_equals = true)]
    adaptive: Option<Option<f32>>,
}

impl Arguments {
    pub fn request(&self, question: String) -> Request {
        let Self { ref system, hops, max_sources, .. } = *self;
        Request {
            question: Some(question),
            system: system.clone(),
            hops,
            max_sources,
            ..Request::default()
        }
    }

    pub fn import(&self, path: &Path) -> Result<Collection> {
        let adaptive = |threshold: Option<f32>| {
            Splitter::Adaptive(threshold.unwrap_or(Splitter::DEFAULT_DIVERGENCE))
        };
        import(path, self.adaptive.map(adaptive).unwrap_or_default())
    }
}

pub fn import(path: &Path, splitter: Splitter) -> Result<Collection> {
    let import = import_path(path)?;
    let (blocks, edges, missing) =
        (import.graph.blocks.len(), import.graph.edges.len(), import.missing_links);
    eprintln!("Imported: blocks {blocks}, edges {edges}, links that lead nowhere {missing}.");
    Collection::new(import.graph, splitter)
}
