//! The names that people give to fields, and what a record with those names is.

use super::Evidence;

// Each list is in order of preference, and spelt as `key` spells it.
pub const ID: &[&str] =
    &["id", "nodeid", "blockid", "docid", "paperid", "node", "identifier", "key"];
pub const TITLE: &[&str] = &["title", "name"];
/// Beside a text this is usually a class, so it is a title only where there is none.
pub const LABEL: &[&str] = &["label"];
pub const TEXT: &[&str] = &["text", "content", "contents", "body", "abstract", "description"];
pub const REFERENCES: &[&str] = &["sources", "links", "cites", "references"];
pub const SOURCE: &[&str] =
    &["source", "sourceid", "src", "cited", "citedid", "citedpaper", "citedpaperid", "from"];
pub const TARGET: &[&str] =
    &["target", "targetid", "dst", "citing", "citingid", "citingpaper", "citingpaperid", "to"];
pub const SUBJECT: &[&str] = &["subject", "head"];
pub const RELATION: &[&str] = &["relation", "predicate", "relationship", "property", "rel"];
pub const OBJECT: &[&str] = &["object", "tail"];
pub const ALIASES: &[&str] = &["aliases", "alias"];
/// Gephi puts `Directed` or `Undirected` here; other tools put a relation.
pub const TYPE: &[&str] = &["type"];

pub const EXPECTED: &str = "id and text for a node, source and target for an edge, or subject, \
                            relation and object for a triple";

/// A field's name without its case, spaces and punctuation.
pub fn key(name: &str) -> String {
    name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

pub fn is_known(key: &str) -> bool {
    let known = [ID, TITLE, LABEL, TEXT, SOURCE, TARGET, SUBJECT, RELATION, OBJECT];
    known.iter().any(|names| names.contains(&key))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Node,
    Edge,
    Triple,
}

/// What a record with these keys is, and how sure that is.
pub fn classify(keys: &[&str]) -> Option<(Kind, Evidence)> {
    let has = |names: &[&str]| keys.iter().any(|key| names.contains(key));
    if has(SUBJECT) && has(RELATION) && has(OBJECT) {
        Some((Kind::Triple, Evidence::Strong))
    } else if has(&["id"]) && has(&["text"]) {
        Some((Kind::Node, Evidence::Strong))
    } else if has(SOURCE) && has(TARGET) {
        // Trips and payments also go from one place to another.
        Some((Kind::Edge, if has(&["from"]) { Evidence::Weak } else { Evidence::Strong }))
    } else if has(ID) || has(TITLE) || has(LABEL) || has(TEXT) {
        Some((Kind::Node, Evidence::Weak))
    } else {
        None
    }
}
