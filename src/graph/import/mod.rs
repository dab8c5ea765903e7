//! Turns people's files into a graph. `docs/formats.md` describes each format.
//!
//! Files are decoded (`document`), picked (`pick`) and read into one `draft`, which joins their
//! links once every block is known.

mod document;
mod draft;
#[cfg(not(target_arch = "wasm32"))]
mod folder;
mod format;
mod limits;
mod notes;
mod pick;
mod records;
mod smiles;
#[cfg(test)]
mod tests;
mod triples;
mod wording;

#[cfg(not(target_arch = "wasm32"))]
pub use folder::{import_path, read_files};
pub use format::is_importable;
pub use triples::Triple;

use super::Graph;
use crate::error::Result;
use document::Document;
use draft::Draft;
use format::Format;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    /// Relative and `/`-separated. Its extension gives the format.
    pub path: String,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Import {
    pub graph: Graph,
    /// Links that were skipped because they lead to a note or a node that is not there.
    pub missing_links: usize,
}

/// Makes one graph of all the files, whatever their order.
pub fn import(files: &[File]) -> Result<Import> {
    let documents = pick::documents(files)?;
    let mut draft = read(&documents)?;
    triples::add_entities(&mut draft)?;
    draft.finish()
}

/// Reads the files' triples in the order written, with names and relations made readable.
pub fn import_triples(files: &[File]) -> Result<Vec<Triple>> {
    let documents = pick::documents(files)?;
    let draft = read(&documents)?;
    match documents.first() {
        Some(first) if draft.statements.is_empty() => {
            Err(first.at(0).error("no triples; give each a subject, a relation and an object"))
        }
        _ => triples::readable(draft),
    }
}

fn read<'a>(documents: &'a [Document<'a>]) -> Result<Draft<'a>> {
    let mut draft = Draft::default();
    let mut notes = Vec::new();
    for document in documents {
        document.check_readable()?;
        match document.format {
            Format::Note => notes.push(document),
            Format::Json => records::json::read(document, &mut draft)?,
            Format::Table => records::table::read(document, &mut draft)?,
            Format::GraphMl => records::graphml::read(document, &mut draft)?,
            Format::Rdf => triples::rdf::read(document, &mut draft)?,
            Format::Smiles => smiles::read(document, &mut draft)?,
        }
    }
    notes::read(&notes, &mut draft)?;
    Ok(draft)
}
