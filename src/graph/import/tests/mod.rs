mod any_input;
mod files;
mod notes;
mod records;
mod smiles;
mod triples;

use super::{File, Import, import};
use crate::error::ErrorCode;

fn files(files: &[(&str, &str)]) -> Vec<File> {
    files.iter().map(|&(path, text)| File { path: path.into(), bytes: text.into() }).collect()
}

fn imported(inputs: &[(&str, &str)]) -> Import {
    import(&files(inputs)).unwrap()
}

/// The message with which a malformed file is refused.
fn refusal(path: &str, text: &str) -> String {
    let error = import(&files(&[(path, text)])).unwrap_err();
    assert_eq!(error.code, ErrorCode::InvalidGraph, "{error}");
    error.message
}

fn ids(import: &Import) -> Vec<&str> {
    import.graph.blocks.iter().map(|block| &*block.id).collect()
}

fn texts(import: &Import) -> Vec<&str> {
    import.graph.blocks.iter().map(|block| &*block.text).collect()
}

fn edges(import: &Import) -> Vec<String> {
    import.graph.edges.iter().map(|edge| format!("{} -> {}", edge.source, edge.target)).collect()
}
