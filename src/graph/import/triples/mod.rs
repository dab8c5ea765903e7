//! Knowledge graphs: one block an entity, with its facts as sentences.

pub mod facts;
mod names;
pub mod rdf;

use super::document::Place;
use super::draft::Draft;
use super::wording::sentence;
use crate::error::Result;
use names::{Names, is_label};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Triple {
    pub subject: String,
    pub relation: String,
    pub object: String,
}

impl Triple {
    pub(super) fn bytes(&self) -> usize {
        self.subject.len() + self.relation.len() + self.object.len()
    }
}

/// A triple as a file spells it.
pub struct Statement<'a> {
    pub triple: Triple,
    pub object_kind: ObjectKind,
    pub id: Option<String>,
    pub aliases: Vec<String>,
    pub place: Place<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ObjectKind {
    /// Text to keep as it is, in English or in no stated language.
    Literal,
    ForeignLiteral,
    /// An identifier, which may be an entity's.
    Name,
}

/// Gives each subject a block, or adds its facts to the node or note that has its id.
pub fn add_entities(draft: &mut Draft) -> Result<()> {
    let mut statements = std::mem::take(&mut draft.statements);
    // A set of triples has no order, and the cache should not see one.
    statements.sort_by(|a, b| (&a.triple, a.object_kind).cmp(&(&b.triple, b.object_kind)));
    statements.dedup_by(|a, b| a.triple == b.triple);
    let names = Names::new(&statements, draft);
    let mut references = Vec::new();
    for statement @ Statement { triple, place, .. } in &statements {
        if is_label(&triple.relation) && names.is_relation(&triple.subject) {
            continue;
        }
        let Triple { subject, relation, object } = names.readable(statement);
        let block = draft.named_block(&triple.subject, &subject, *place)?;
        if !is_label(&triple.relation) {
            draft.add_sentence(block, &sentence(&subject, &relation, &object), *place)?;
        }
        if statement.object_kind == ObjectKind::Name {
            references.push((&triple.object, block, *place));
        }
    }
    for (object, block, place) in references {
        if let Some(source) = draft.find(object) {
            draft.add_edge(source, block, place)?;
        }
    }
    Ok(())
}
