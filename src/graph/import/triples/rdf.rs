//! Turtle, and N-Triples, which is a subset of it.

use std::collections::HashMap;

use oxrdf::Term;
use oxttl::TurtleParser;

use super::{ObjectKind, Statement, Triple};
use crate::error::Result;
use crate::graph::import::document::Document;
use crate::graph::import::draft::Draft;
use crate::graph::import::wording::composed;

/// Lets a file use relative IRIs, such as `<#ada>`, without declaring a base.
const BASE_IRI: &str = "file:///";

pub fn read<'a>(document: &'a Document, draft: &mut Draft<'a>) -> Result<()> {
    let parser = TurtleParser::new().with_base_iri(BASE_IRI);
    let parser = parser.map_err(|cause| document.at(0).error(cause))?;
    let mut blank_nodes = HashMap::new();
    for triple in parser.for_slice(document.text.as_bytes()) {
        let triple = triple.map_err(|error| {
            document.error_on_line(error.location().start.line + 1, error.message())
        })?;
        let object_kind = kind(&triple.object);
        let mut spell = |term: Term| match term {
            Term::NamedNode(node) => composed(node.as_str()).into_owned(),
            Term::Literal(literal) => composed(literal.value()).into_owned(),
            // The parser gives anonymous nodes random ids, so they are numbered as they appear.
            Term::BlankNode(node) => {
                let number = blank_nodes.entry(node).or_insert_with(|| {
                    draft.blank_nodes += 1;
                    draft.blank_nodes
                });
                format!("_unnamed_{number}")
            }
        };
        let triple = Triple {
            subject: spell(triple.subject.into()),
            relation: spell(triple.predicate.into()),
            object: spell(triple.object),
        };
        draft.add_statement(Statement {
            triple,
            object_kind,
            id: None,
            aliases: Vec::new(),
            place: document.at(0),
        })?;
    }
    Ok(())
}

fn kind(object: &Term) -> ObjectKind {
    let Term::Literal(literal) = object else { return ObjectKind::Name };
    match literal.language().and_then(|tag| tag.split('-').next()) {
        None | Some("en") => ObjectKind::Literal,
        Some(_) => ObjectKind::ForeignLiteral,
    }
}
