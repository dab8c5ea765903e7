//! One record, and the block, link or triple that it stands for.

use super::fields::{self, Kind};
use crate::error::Result;
use crate::graph::Edge;
use crate::graph::import::document::Place;
use crate::graph::import::draft::{Draft, Link};
use crate::graph::import::limits::MAX_FIELDS;
use crate::graph::import::triples::{ObjectKind, Statement, Triple};
use crate::graph::import::wording::{
    composed, is_iri, readable_name, readable_relation, titled_block,
};

struct Field {
    key: String,
    name: String,
    value: String,
}

pub struct Record<'a> {
    fields: Vec<Field>,
    /// Ids of the nodes that this one links to or cites.
    pub references: Vec<String>,
    /// Given as a list, and not as one text with separators.
    pub aliases: Vec<String>,
    pub undirected: bool,
    place: Place<'a>,
}

impl<'a> Record<'a> {
    pub fn new(place: Place<'a>) -> Self {
        Self {
            fields: Vec::new(),
            references: Vec::new(),
            aliases: Vec::new(),
            undirected: false,
            place,
        }
    }

    /// An empty value is the same as none.
    pub fn push(&mut self, name: &str, value: &str) -> Result<()> {
        let value = composed(value.trim()).into_owned();
        if !value.is_empty() {
            let name = composed(name.trim()).into_owned();
            self.fields.push(Field { key: fields::key(&name), name, value });
        }
        self.place.limit(self.fields.len(), MAX_FIELDS, "fields")
    }

    pub fn has(&self, keys: &[&str]) -> bool {
        self.position(keys).is_some()
    }

    pub fn kind(&self) -> Result<Kind> {
        let keys: Vec<_> = self.fields.iter().map(|field| field.key.as_str()).collect();
        let kind = fields::classify(&keys).map(|(kind, _)| kind);
        kind.ok_or_else(|| self.place.error(format_args!("expected {}", fields::EXPECTED)))
    }

    pub fn add_as(self, kind: Kind, draft: &mut Draft<'a>) -> Result<()> {
        match kind {
            Kind::Node => self.add_node(draft),
            Kind::Edge => self.add_edge(draft),
            Kind::Triple => self.add_triple(draft),
        }
    }

    fn add_node(mut self, draft: &mut Draft<'a>) -> Result<()> {
        let id = self.take(fields::ID);
        let text = self.take(fields::TEXT);
        let mut title = self.take(fields::TITLE);
        if title.is_none() && text.is_none() {
            title = self.take(fields::LABEL).or_else(|| id.as_deref().map(readable_name));
        }
        let id = id.or_else(|| title.clone());
        let id = id.ok_or_else(|| self.place.error("this node has no id"))?;
        let attribute = |field: &Field| match readable_relation(&field.name).to_lowercase() {
            name if name.is_empty() => field.value.clone(),
            name => format!("{name}: {}", field.value),
        };
        self.fields.sort_by(|a, b| a.key.cmp(&b.key));
        let lines: Vec<_> = text.into_iter().chain(self.fields.iter().map(attribute)).collect();
        for source in std::mem::take(&mut self.references) {
            let link = self.link(Edge { source, target: id.clone() }, None);
            draft.add_link(Link { both_ways: false, ..link })?;
        }
        draft.add_block(titled_block(id, title, &lines.join("\n")), self.place).map(drop)
    }

    fn add_edge(mut self, draft: &mut Draft<'a>) -> Result<()> {
        let source = self.require(fields::SOURCE)?;
        let target = self.require(fields::TARGET)?;
        let mut edge_type = self.take(fields::TYPE);
        match edge_type.as_deref().map(fields::key).as_deref() {
            Some("directed") => (self.undirected, edge_type) = (false, None),
            Some("undirected") => (self.undirected, edge_type) = (true, None),
            _ => {}
        }
        let relation = self.take(fields::RELATION).or_else(|| self.take(fields::LABEL));
        let relation = relation.or(edge_type).filter(|name| name.contains(char::is_alphabetic));
        draft.add_link(self.link(Edge { source, target }, relation))
    }

    fn add_triple(mut self, draft: &mut Draft<'a>) -> Result<()> {
        let triple = Triple {
            subject: self.require(fields::SUBJECT)?,
            relation: self.require(fields::RELATION)?,
            object: self.require(fields::OBJECT)?,
        };
        let is_web_address = is_iri(&triple.object) && !is_iri(&triple.subject);
        let object_kind = if is_web_address { ObjectKind::Literal } else { ObjectKind::Name };
        let (id, listed) = (self.take(&["id"]), self.take(fields::ALIASES));
        let mut aliases = std::mem::take(&mut self.aliases);
        if let Some(listed) = listed.filter(|_| aliases.is_empty()) {
            aliases.extend(
                listed.split(['|', ';']).filter(|it| !it.trim().is_empty()).map(String::from),
            );
        }
        draft.add_statement(Statement { triple, object_kind, id, aliases, place: self.place })
    }

    fn link(&self, edge: Edge, relation: Option<String>) -> Link<'a> {
        Link { edge, relation, both_ways: self.undirected, must_resolve: false, place: self.place }
    }

    fn position(&self, keys: &[&str]) -> Option<usize> {
        keys.iter().find_map(|key| self.fields.iter().position(|field| field.key == *key))
    }

    fn take(&mut self, keys: &[&str]) -> Option<String> {
        self.position(keys).map(|position| self.fields.remove(position).value)
    }

    fn require(&mut self, keys: &[&str]) -> Result<String> {
        self.take(keys).ok_or_else(|| self.place.error(format_args!("the {} is missing", keys[0])))
    }
}
