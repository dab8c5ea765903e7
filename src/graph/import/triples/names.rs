//! What to call the things that triples identify.

use std::collections::{HashMap, HashSet};

use super::{ObjectKind, Statement, Triple};
use crate::graph::import::draft::Draft;
use crate::graph::import::wording::{readable_name, readable_relation};

const LABELS: &[&str] = &[
    "http://www.w3.org/2000/01/rdf-schema#label",
    "http://www.w3.org/2004/02/skos/core#prefLabel",
    "rdfs:label",
];
/// These name a thing that has no label, and remain facts about it.
const NAMES: &[&str] =
    &["http://xmlns.com/foaf/0.1/name", "http://schema.org/name", "https://schema.org/name"];

pub fn is_label(relation: &str) -> bool {
    LABELS.contains(&relation)
}

pub struct Names<'a> {
    given: HashMap<&'a str, String>,
    relations: HashSet<&'a str>,
}

impl<'a> Names<'a> {
    pub fn new(statements: &'a [Statement], draft: &Draft) -> Self {
        let mut given = HashMap::new();
        let mut namings = Vec::new();
        for Statement { triple: Triple { subject, relation, object }, object_kind, .. } in
            statements
        {
            if is_label(relation) || NAMES.contains(&relation.as_str()) {
                namings.push((*object_kind, !is_label(relation), object, subject));
            }
            for id in [subject, object] {
                if let Some(title) = draft.find(id).and_then(|block| draft.title(block)) {
                    given.entry(id.as_str()).or_insert_with(|| title.to_owned());
                }
            }
        }
        // English before other languages, then labels before names.
        namings.sort_unstable();
        for (_, _, name, id) in namings {
            given.entry(id.as_str()).or_insert_with(|| name.clone());
        }
        let relations = statements.iter().map(|it| it.triple.relation.as_str()).collect();
        Self { given, relations }
    }

    pub fn is_relation(&self, id: &str) -> bool {
        self.relations.contains(id)
    }

    pub fn is_given(&self, id: &str) -> bool {
        self.given.contains_key(id)
    }

    pub fn readable(&self, statement: &Statement) -> Triple {
        let Triple { subject, relation, object } = &statement.triple;
        let name = |id: &str, derive: fn(&str) -> String| {
            self.given.get(id).cloned().unwrap_or_else(|| derive(id))
        };
        Triple {
            subject: name(subject, readable_name),
            relation: name(relation, readable_relation),
            object: match statement.object_kind {
                ObjectKind::Name => name(object, readable_name),
                ObjectKind::Literal | ObjectKind::ForeignLiteral => object.clone(),
            },
        }
    }
}
