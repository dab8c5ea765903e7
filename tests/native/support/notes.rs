//! A collection of linked notes for the tiny model, whose tokens are bytes.

use pollster::block_on;
use weftlm::graph::{Block, Collection, Graph, Splitter};
use weftlm::{Answer, Engine, Request};

use super::requests::{block_id, graph, text};

/// Note `i` is about `topic{i}x`, and links to the next two.
pub fn notes(count: usize) -> Graph {
    let texts = (0..count).map(|note| format!("topic{note}x {}", text(90 + note % 7, note as u64)));
    let edges: Vec<_> =
        (0..count).flat_map(|note| [1, 2].map(|step| ((note + step) % count, note))).collect();
    graph(texts, &edges)
}

pub fn collect(graph: Graph) -> Collection {
    Collection::new(graph, Splitter::Plain).unwrap()
}

pub fn edited(note: usize, text: &str) -> Block {
    Block { id: block_id(note), text: text.to_owned(), title: None }
}

pub fn about(note: usize) -> Request {
    let continuation = Some("an answer".to_owned());
    Request { question: Some(format!("topic{note}x?")), continuation, ..Default::default() }
}

pub fn ask_on(engine: &mut Engine, collection: &Collection, request: &Request) -> Answer {
    block_on(engine.ask_on(collection, request)).unwrap()
}

pub fn ids(answer: &Answer) -> Vec<&str> {
    answer.blocks.iter().map(|block| block.id.as_str()).collect()
}
