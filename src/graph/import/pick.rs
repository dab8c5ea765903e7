//! Decides which files make up the graph: notes often lie among unrelated data, and data beside
//! a README.

use std::collections::HashSet;

use super::File;
use super::document::Document;
use super::format::{Format, extension, folder, is_importable, stem, supported_extensions};
use super::limits::FileTally;
use super::records::{Evidence, json, table};
use crate::error::{Result, bail};

/// The files to read, in path order.
pub fn documents(files: &[File]) -> Result<Vec<Document<'_>>> {
    let mut documents = decode(files)?;
    let is_note = |document: &Document| document.format == Format::Note;
    let is_prose = |it: &Document| is_note(it) && !is_about_the_folder(it) && !is_tabbed(it);
    let is_graph = |it: &Document| is_tabbed(it) || evidence(it) == Evidence::Strong;
    let is_vault = documents.iter().any(is_prose)
        || (documents.iter().any(is_note) && !documents.iter().any(is_graph));
    if is_vault {
        return Ok(without_strays(documents));
    }
    for document in documents.iter_mut().filter(|document| is_tabbed(document)) {
        document.format = Format::Table;
    }
    documents.retain(|document| !is_note(document));
    Ok(documents)
}

fn decode(files: &[File]) -> Result<Vec<Document<'_>>> {
    let mut tally = FileTally::default();
    let mut documents = Vec::new();
    for file in files.iter().filter(|file| is_importable(&file.path)) {
        tally.add(&file.path, file.bytes.len() as u64)?;
        documents.extend(Format::of(&file.path).map(|format| Document::decode(file, format)));
    }
    if documents.is_empty() {
        let subject = if let [only] = files { &only.path } else { "the files" };
        bail!(InvalidGraph, "{subject}: nothing to import; expected {}", supported_extensions());
    }
    documents.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    if let Some(pair) = documents.windows(2).find(|pair| pair[0].path == pair[1].path) {
        bail!(InvalidGraph, "{}: two files have this path", pair[0].path);
    }
    Ok(documents)
}

fn without_strays(documents: Vec<Document<'_>>) -> Vec<Document<'_>> {
    let weighed: Vec<_> = documents.into_iter().map(|it| (evidence(&it), it)).collect();
    let graph_folders: HashSet<String> = weighed
        .iter()
        .filter(|(evidence, _)| *evidence == Evidence::Strong)
        .map(|(_, document)| folder(&document.path).to_owned())
        .collect();
    let belongs = |(evidence, document): &(Evidence, Document)| match evidence {
        Evidence::Strong => true,
        Evidence::Weak => graph_folders.contains(folder(&document.path)),
        Evidence::None => document.format == Format::Note,
    };
    weighed.into_iter().filter(belongs).map(|(_, document)| document).collect()
}

fn evidence(document: &Document) -> Evidence {
    match document.format {
        Format::Note => Evidence::None,
        Format::Json => json::evidence(document),
        Format::Table => table::evidence(document),
        Format::Rdf | Format::GraphMl | Format::Smiles => Evidence::Strong,
    }
}

fn is_about_the_folder(document: &Document) -> bool {
    matches!(&*stem(&document.path).to_ascii_lowercase(), "readme" | "license" | "licence")
}

/// Published triples, and spreadsheets saved as text, are `.txt` files with tabs between cells.
fn is_tabbed(document: &Document) -> bool {
    let lines = document.text.lines().map(str::trim).filter(|line| !line.is_empty()).take(100);
    let margin: i32 = lines.map(|line| if line.contains('\t') { 1 } else { -1 }).sum();
    margin > 0
        && extension(&document.path).is_some_and(|extension| extension == "txt")
        && table::has_layout(document)
}
