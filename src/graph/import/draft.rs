//! The graph while it is being read: its blocks, and the links that wait for all of them.

use std::collections::HashMap;

use super::Import;
use super::document::Place;
use super::limits::{MAX_BLOCKS, MAX_BYTES, MAX_LINKS};
use super::triples::Statement;
use super::wording::{composed, readable_name, readable_relation, sentence};
use crate::error::{ErrorCode, Result};
use crate::graph::{Block, Edge, Graph};

/// An edge as a file gives it. Its ends may be in another file, or nowhere.
pub struct Link<'a> {
    pub edge: Edge,
    /// What the source is to the target, such as `works_for`.
    pub relation: Option<String>,
    pub both_ways: bool,
    /// Whether an unknown end is an error, as opposed to a missing link.
    pub must_resolve: bool,
    pub place: Place<'a>,
}

#[derive(Default)]
pub struct Draft<'a> {
    graph: Graph,
    /// Keyed by composed id, so that either Unicode form finds a block.
    indices: HashMap<String, usize>,
    links: Vec<Link<'a>>,
    pub statements: Vec<Statement<'a>>,
    /// RDF nodes with no name of their own so far. Each file's are distinct from the others'.
    pub blank_nodes: usize,
    pub missing_links: usize,
    /// Whether a record that lacks part of a triple is a bad fact, and not a node.
    pub wants_facts: bool,
    text_bytes: usize,
}

impl<'a> Draft<'a> {
    pub fn of_facts() -> Self {
        Self { wants_facts: true, ..Self::default() }
    }

    pub fn find(&self, id: &str) -> Option<usize> {
        // A spreadsheet column with a gap in it writes 12 as 12.0.
        let whole_number = || id.strip_suffix(".0").filter(|it| it.parse::<u64>().is_ok());
        self.indices.get(&*composed(id)).or_else(|| self.indices.get(whole_number()?)).copied()
    }

    pub fn title(&self, block: usize) -> Option<&str> {
        self.graph.blocks[block].title.as_deref()
    }

    /// Returns the block's index.
    pub fn add_block(&mut self, block: Block, place: Place) -> Result<usize> {
        let index = self.graph.blocks.len();
        place.limit(index + 1, MAX_BLOCKS, "blocks")?;
        self.count_text(block.id.len() + block.text.len(), place)?;
        if self.indices.insert(composed(&block.id).into_owned(), index).is_some() {
            return Err(place.error(format_args!("the id {:?} is used twice", block.id)));
        }
        self.graph.blocks.push(block);
        Ok(index)
    }

    /// Finds the block of something that files only name, or starts one with that name.
    pub fn named_block(&mut self, id: &str, name: &str, place: Place) -> Result<usize> {
        match self.find(id) {
            Some(block) => Ok(block),
            None => {
                let block = Block { id: id.into(), text: name.into(), title: Some(name.into()) };
                self.add_block(block, place)
            }
        }
    }

    /// The `sentence` names the block, so it replaces a text that is only that name.
    pub fn add_sentence(&mut self, block: usize, sentence: &str, place: Place) -> Result<()> {
        self.count_text(sentence.len(), place)?;
        let Block { text, title, .. } = &mut self.graph.blocks[block];
        if title.as_ref() == Some(text) {
            sentence.clone_into(text);
        } else {
            text.extend(["\n", sentence]);
        }
        Ok(())
    }

    pub fn add_edge(&mut self, source: usize, target: usize, place: Place) -> Result<()> {
        let [source, target] = [source, target].map(|end| self.graph.blocks[end].id.clone());
        place.limit(self.graph.edges.len() + 1, MAX_LINKS, "edges")?;
        self.count_text(source.len() + target.len(), place)?;
        self.graph.edges.push(Edge { source, target });
        Ok(())
    }

    pub fn add_link(&mut self, link: Link<'a>) -> Result<()> {
        link.place.limit(self.links.len() + 1, MAX_LINKS, "edges")?;
        let relation_bytes = link.relation.as_ref().map_or(0, String::len);
        let bytes = link.edge.source.len() + link.edge.target.len() + relation_bytes;
        self.count_text(bytes, link.place)?;
        self.links.push(link);
        Ok(())
    }

    pub fn add_statement(&mut self, statement: Statement<'a>) -> Result<()> {
        statement.place.limit(self.statements.len() + 1, MAX_LINKS, "triples")?;
        self.count_text(statement.triple.bytes(), statement.place)?;
        self.statements.push(statement);
        Ok(())
    }

    pub fn count_text(&mut self, bytes: usize, place: Place) -> Result<()> {
        self.text_bytes = self.text_bytes.saturating_add(bytes);
        place.limit(self.text_bytes, MAX_BYTES, "bytes of text")
    }

    pub fn finish(mut self) -> Result<Import> {
        let is_bare_edge_list = self.graph.blocks.is_empty();
        for link in std::mem::take(&mut self.links) {
            if is_bare_edge_list && !link.must_resolve {
                for id in [&link.edge.source, &link.edge.target] {
                    self.named_block(id, &readable_name(id), link.place)?;
                }
            }
            self.join(&link)?;
        }
        Ok(Import { graph: self.graph, missing_links: self.missing_links })
    }

    fn join(&mut self, link: &Link) -> Result<()> {
        let Edge { source: source_id, target: target_id } = &link.edge;
        let (source, target) = match (self.find(source_id), self.find(target_id)) {
            (Some(source), Some(target)) => (source, target),
            (source, _) if link.must_resolve => {
                let id = if source.is_none() { source_id } else { target_id };
                let cause = format_args!("an edge names the unknown block {id:?}");
                return Err(ErrorCode::UnknownBlock.because(link.place.error(cause)));
            }
            _ => {
                self.missing_links += 1;
                return Ok(());
            }
        };
        if let Some(relation) = &link.relation {
            let subject = self.title(source).unwrap_or(source_id);
            let object = self.title(target).unwrap_or(target_id);
            let line = sentence(subject, &readable_relation(relation), object);
            self.add_sentence(source, &line, link.place)?;
        }
        self.add_edge(source, target, link.place)?;
        if link.both_ways {
            self.add_edge(target, source, link.place)?;
        }
        Ok(())
    }
}
