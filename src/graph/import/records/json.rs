//! JSON and JSON Lines: native graphs, node-link graphs, and loose nodes, edges and triples.
//!
//! Values are kept as slices of the file until they are needed, which gives each its line.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Deserializer, Map, Value};

use super::Evidence;
use super::fields::{self, Kind};
use super::record::Record;
use crate::error::{Error, Result};
use crate::graph::import::document::Document;
use crate::graph::import::draft::{Draft, Link};
use crate::graph::{Block, Edge};

type Members<'a> = BTreeMap<String, &'a RawValue>;

pub fn evidence(document: &Document) -> Evidence {
    let first_value = Deserializer::from_str(&document.text).into_iter::<Members>().next();
    let is_graph = match first_value {
        Some(Ok(members)) => {
            let has = |name: &str| members.contains_key(name);
            if let Some(blocks) = members.get("blocks") {
                // Editors and chat exports have blocks too, of other shapes.
                let blocks: Vec<&RawValue> = serde_json::from_str(blocks.get()).unwrap_or_default();
                blocks.iter().any(|block| serde_json::from_str::<Block>(block.get()).is_ok())
            } else if has("nodes") {
                has("links") || has("edges")
            } else {
                let keys: Vec<_> = members.keys().map(String::as_str).collect();
                return fields::classify(&keys).map_or(Evidence::None, |(_, evidence)| evidence);
            }
        }
        // A damaged graph should be reported and not skipped.
        Some(Err(error)) if !error.is_data() => {
            ["\"blocks\"", "\"nodes\""].iter().any(|key| document.text.contains(key))
        }
        _ => false,
    };
    if is_graph { Evidence::Strong } else { Evidence::None }
}

pub fn read<'a>(document: &'a Document, draft: &mut Draft<'a>) -> Result<()> {
    let mut reader = Reader { document, draft };
    for value in Deserializer::from_str(&document.text).into_iter::<&RawValue>() {
        let value = value.map_err(|error| syntax_error(document, &document.text, &error))?;
        let is_list = value.get().starts_with('[');
        for item in if is_list { reader.parse(value)? } else { vec![value] } {
            reader.read_item(item)?;
        }
    }
    Ok(())
}

struct Reader<'a, 'draft> {
    document: &'a Document<'a>,
    draft: &'draft mut Draft<'a>,
}

impl<'a> Reader<'a, '_> {
    fn read_item(&mut self, item: &'a RawValue) -> Result<()> {
        let members: Members = self.parse(item)?;
        if members.contains_key("blocks") {
            self.read_native(&members)
        } else if members.contains_key("nodes") || members.contains_key("edges") {
            self.read_node_link(&members)
        } else if members.contains_key("facts") && !members.contains_key("id") {
            let facts = self.list(&members, &["facts"])?;
            facts
                .into_iter()
                .try_for_each(|fact| self.record(fact)?.add_as(Kind::Triple, self.draft))
        } else {
            let record = self.record(item)?;
            let kind = if self.draft.wants_facts { Kind::Triple } else { record.kind()? };
            record.add_as(kind, self.draft)
        }
    }

    fn read_native(&mut self, graph: &Members<'a>) -> Result<()> {
        for item in self.list(graph, &["blocks"])? {
            let block: Block = self.parse(item)?;
            self.draft.add_block(block, self.document.place_of(item.get()))?;
        }
        for item in self.list(graph, &["edges"])? {
            let (edge, place) = (self.parse::<Edge>(item)?, self.document.place_of(item.get()));
            let link = Link { edge, relation: None, both_ways: false, must_resolve: true, place };
            self.draft.add_link(link)?;
        }
        Ok(())
    }

    fn read_node_link(&mut self, graph: &Members<'a>) -> Result<()> {
        let links = self.list(graph, &["links", "edges"])?;
        let first_link: Option<Value> = links.first().map(|link| self.parse(link)).transpose()?;
        // D3 leaves out ids and links nodes by their place in the list.
        let links_by_number = first_link.is_some_and(|link| link["source"].is_u64());
        for (index, item) in self.list(graph, &["nodes"])?.into_iter().enumerate() {
            let mut node = self.record(item)?;
            if links_by_number && !node.has(fields::ID) {
                node.push("id", &index.to_string())?;
            }
            node.add_as(Kind::Node, self.draft)?;
        }
        let directed = graph.get("directed").map_or(Ok(true), |value| self.parse(value))?;
        for item in links {
            let mut edge = self.record(item)?;
            edge.undirected = !directed;
            edge.add_as(Kind::Edge, self.draft)?;
        }
        Ok(())
    }

    fn record(&self, item: &'a RawValue) -> Result<Record<'a>> {
        let mut record = Record::new(self.document.place_of(item.get()));
        for (name, value) in self.parse::<Map<String, Value>>(item)? {
            if let Some(names) =
                value.as_array().filter(|_| fields::ALIASES.contains(&&*fields::key(&name)))
            {
                record.aliases.extend(names.iter().map(readable));
            }
            match value {
                Value::Array(ids) if fields::REFERENCES.contains(&&*fields::key(&name)) => {
                    record.references.extend(ids.iter().map(readable));
                }
                value => record.push(&name, &readable(&value))?,
            }
        }
        Ok(record)
    }

    fn list(&self, members: &Members<'a>, names: &[&str]) -> Result<Vec<&'a RawValue>> {
        let list = names.iter().find_map(|&name| members.get(name));
        Ok(list.map_or(Ok(None), |list| self.parse(list))?.unwrap_or_default())
    }

    fn parse<T: Deserialize<'a>>(&self, value: &'a RawValue) -> Result<T> {
        let written = value.get();
        serde_json::from_str(written).map_err(|error| syntax_error(self.document, written, &error))
    }
}

/// `serde_json` counts lines from the start of the `part` that it was given.
fn syntax_error(document: &Document, part: &str, error: &serde_json::Error) -> Error {
    let line = document.place_of(part).line() + error.line().saturating_sub(1);
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    let written = part.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
    match written.get(error.column().saturating_sub(1)..) {
        Some(found) if error.is_syntax() => {
            document.error_on_line(line, format_args!("not valid JSON at `{found:.20}`: {cause}"))
        }
        _ => document.error_on_line(line, cause),
    }
}

fn readable(value: &Value) -> String {
    let parts: Vec<_> = match value {
        Value::Null => return String::new(),
        Value::String(text) => return text.clone(),
        Value::Bool(_) | Value::Number(_) => return value.to_string(),
        Value::Array(items) => items.iter().map(readable).collect(),
        Value::Object(members) => {
            members.iter().map(|(name, value)| format!("{name}: {}", readable(value))).collect()
        }
    };
    parts.join(", ")
}
