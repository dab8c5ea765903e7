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
pub(crate) mod wording;

#[cfg(not(target_arch = "wasm32"))]
pub use folder::{import_path, read_files};
pub use format::is_importable;

use super::Graph;
use crate::error::{Error, ErrorCode, Result};
use crate::kb::{Fact, Facts};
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
    let mut draft = read(&documents, Draft::default())?;
    triples::add_entities(&mut draft)?;
    draft.finish()
}

/// Reads the triples of tables, JSON, RDF and KB files, in the order written.
pub fn import_facts(files: &[File]) -> Result<Vec<Fact>> {
    let read_facts = || {
        let (saved, documents): (Vec<_>, Vec<_>) = pick::documents(files)?
            .into_iter()
            .partition(|it| it.format == Format::Json && Facts::is_file(&it.text));
        let draft = read(&documents, Draft::of_facts())?;
        if let Some(first) = documents.first().filter(|_| draft.statements.is_empty()) {
            return Err(first
                .at(0)
                .error("no facts; give each a subject, a relation and an object"));
        }
        let (mut facts, is_alone) = (Vec::new(), saved.len() + documents.len() == 1);
        for file in saved {
            file.check_readable()?;
            let saved = Facts::from_file(&file.text).map_err(|error| file.at(0).error(error))?;
            let id = |fact: &Fact| fact.id.clone().filter(|_| is_alone || !fact.is_numbered());
            facts.extend(saved.iter().map(|fact| Fact { id: id(fact), ..fact.clone() }));
        }
        facts.extend(triples::facts::facts(draft)?);
        Ok(facts)
    };
    read_facts().map_err(|error: Error| ErrorCode::InvalidFact.because(error))
}

fn read<'a>(documents: &'a [Document<'a>], mut draft: Draft<'a>) -> Result<Draft<'a>> {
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
