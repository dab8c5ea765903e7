//! GraphML, as NetworkX, Gephi, igraph and yEd write it.

use std::collections::{BTreeMap, HashMap};

use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::fields::Kind;
use super::record::Record;
use crate::error::Result;
use crate::graph::import::document::{Document, Place};
use crate::graph::import::draft::Draft;
use crate::graph::import::limits::{MAX_FIELDS, MAX_NESTING};

/// An element that is open. It gathers what its children say until it closes.
struct Element<'a> {
    name: String,
    attributes: HashMap<String, String>,
    text: String,
    data: BTreeMap<String, String>,
    place: Place<'a>,
}

#[derive(Default)]
struct Parser<'a> {
    open: Vec<Element<'a>>,
    /// The name that each `<key>` declares, by its id.
    names: HashMap<String, String>,
    /// The element that each `<default>` is for, the field's name and its value.
    defaults: Vec<(String, String, String)>,
}

pub fn read<'a>(document: &'a Document, draft: &mut Draft<'a>) -> Result<()> {
    let mut reader = Reader::from_str(&document.text);
    reader.config_mut().expand_empty_elements = true;
    let mut parser = Parser::default();
    let mut has_root = false;
    loop {
        let place = document.at(reader.buffer_position() as usize);
        match reader.read_event().map_err(|cause| place.error(cause))? {
            Event::Start(tag) => {
                parser.open(Element::new(&tag, place)?)?;
                has_root = true;
            }
            Event::End(_) => parser.close(draft)?,
            Event::Text(text) => parser.add_text(&text),
            Event::CData(text) => parser.add_text(&text),
            Event::GeneralRef(name) => {
                let reference = format!("&{};", &*name);
                parser.add_text(&unescape(&reference).map_err(|cause| place.error(cause))?);
            }
            Event::Eof => break,
            _ => {}
        }
    }
    match parser.open.last() {
        Some(open) => Err(open.place.error(format_args!("<{}> is never closed", open.name))),
        None if !has_root => Err(document.at(0).error("expected <graphml>")),
        None => Ok(()),
    }
}

impl<'a> Parser<'a> {
    fn open(&mut self, element: Element<'a>) -> Result<()> {
        element.place.limit(self.open.len() + 1, MAX_NESTING, "nested elements")?;
        if self.open.is_empty() && element.name != "graphml" {
            return Err(element.place.error("expected <graphml>"));
        }
        if element.name == "hyperedge" {
            return Err(element.place.error("hyperedges are not supported"));
        }
        self.open.push(element);
        Ok(())
    }

    fn add_text(&mut self, text: &str) {
        if let Some(element) = self.open.last_mut() {
            element.text.push_str(text);
        }
    }

    fn close(&mut self, draft: &mut Draft<'a>) -> Result<()> {
        let Some(element) = self.open.pop() else { return Ok(()) };
        match &*element.name {
            "key" => self.declare(element)?,
            "default" => self.set("default", element.text),
            "desc" => self.set("description", element.text),
            // yEd keeps labels among its drawing instructions.
            "NodeLabel" | "EdgeLabel" => self.set("label", element.text),
            "data" => {
                let key = element.attribute("key").unwrap_or_default();
                let name = self.names.get(key).map_or(key, String::as_str).to_owned();
                self.set(&name, element.text);
            }
            "node" => self.record(element, &["id"])?.add_as(Kind::Node, draft)?,
            "edge" => self.record(element, &["source", "target"])?.add_as(Kind::Edge, draft)?,
            _ => {}
        }
        Ok(())
    }

    fn declare(&mut self, mut key: Element) -> Result<()> {
        let default = key.data.remove("default");
        let id = key.attribute("id").unwrap_or_default();
        let name = key.attribute("attr.name").unwrap_or(id);
        let owner = key.attribute("for").unwrap_or("all");
        self.defaults.extend(default.map(|value| (owner.into(), name.into(), value)));
        self.names.insert(id.into(), name.into());
        key.place.limit(self.names.len().max(self.defaults.len()), MAX_FIELDS, "keys")
    }

    /// Gives a value to the innermost element that can hold one.
    fn set(&mut self, name: &str, value: String) {
        let is_owner = |it: &&mut Element| matches!(&*it.name, "key" | "graph" | "node" | "edge");
        if let Some(owner) = self.open.iter_mut().rfind(is_owner)
            && !value.trim().is_empty()
        {
            owner.data.insert(name.into(), value);
        }
    }

    fn record(&self, element: Element<'a>, required: &[&str]) -> Result<Record<'a>> {
        let mut record = Record::new(element.place);
        for name in required {
            let missing = || element.place.error(format_args!("<{}> has no {name}", element.name));
            record.push(name, element.attribute(name).ok_or_else(missing)?)?;
        }
        for (name, value) in &element.data {
            record.push(name, value)?;
        }
        for (owner, name, value) in &self.defaults {
            if (*owner == element.name || owner == "all") && !element.data.contains_key(name) {
                record.push(name, value)?;
            }
        }
        let edge_default = self.open.iter().rev().find_map(|it| it.attribute("edgedefault"));
        let direction = element.attribute("directed").or(edge_default);
        record.undirected = matches!(direction, Some("false" | "0" | "undirected"));
        Ok(record)
    }
}

impl<'a> Element<'a> {
    fn new(tag: &BytesStart, place: Place<'a>) -> Result<Self> {
        let mut attributes = HashMap::new();
        for attribute in tag.attributes() {
            let attribute = attribute.map_err(|cause| place.error(cause))?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0);
            let value = value.map_err(|cause| place.error(cause))?;
            attributes.insert(attribute.key.as_ref().to_owned(), value.into_owned());
            place.limit(attributes.len(), MAX_FIELDS, "attributes")?;
        }
        let name = tag.local_name().as_ref().to_owned();
        Ok(Self { name, attributes, text: String::new(), data: BTreeMap::new(), place })
    }

    fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.get(name).map(String::as_str)
    }
}
