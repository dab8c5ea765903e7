//! Requests for the tiny model: one fixed, the others drawn at random.

use std::cell::RefCell;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use weftlm::graph::{Block, Edge, Graph};
use weftlm::{Positions, Request};

pub const ALL_POSITIONS: [Positions; 4] =
    [Positions::Packed, Positions::Shared, Positions::Distance, Positions::Sequential];

/// Each side of the sizes of a page, an attention tile, a decode split and a prefill batch.
const BOUNDARIES: [usize; 15] = [15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 255, 256, 257];
pub const SHORT: usize = 33;
pub const LONG: usize = 257;

/// Of two texts with one seed, the shorter is the start of the longer.
pub fn text(length: usize, seed: u64) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    let alphabet = b"abcdefghijklmnopqrstuvwxyz 0123.";
    (0..length).map(|_| char::from(*rng.choice(alphabet).unwrap())).collect()
}

/// Ids are in neither input order nor content order.
pub fn block_id(index: usize) -> String {
    format!("b{}", (index * 37 + 90) % 101)
}

pub fn graph(texts: impl IntoIterator<Item = String>, edges: &[(usize, usize)]) -> Graph {
    let block = |(index, text)| Block { id: block_id(index), text, ..Default::default() };
    let edge = |&(source, target): &_| Edge { source: block_id(source), target: block_id(target) };
    Graph {
        blocks: texts.into_iter().enumerate().map(block).collect(),
        edges: edges.iter().map(edge).collect(),
    }
}

/// It is exact, as the oracle is.
pub fn raw(prompt: &str) -> Request {
    Request { prompt: Some(prompt.to_owned()), exact: Some(true), ..Default::default() }
}

/// Scores a text after two sources, a cycle that reads both, and a block that reads the cycle.
pub fn example() -> Request {
    let texts = [17, 9, 33, 16, 12].into_iter().zip(1..).map(|(length, seed)| text(length, seed));
    Request {
        prefix: Some(text(7, 10)),
        graph: Some(graph(texts, &[(0, 2), (1, 2), (2, 3), (3, 2), (3, 4)])),
        continuation: Some(text(40, 11)),
        ..raw(&text(5, 12))
    }
}

pub fn generating(request: &Request, max_tokens: u32) -> Request {
    Request { continuation: None, max_tokens: Some(max_tokens), ..request.clone() }
}

fn any_length(longest: usize) -> impl Strategy<Value = usize> {
    let up_to =
        |limit| select(BOUNDARIES.into_iter().filter(|&at| at <= limit).collect::<Vec<_>>());
    prop_oneof![5 => 1..12usize, 4 => up_to(SHORT), 2 => up_to(longest)]
}

fn any_text(longest: usize) -> impl Strategy<Value = String> {
    (any_length(longest), any::<u64>()).prop_map(|(length, seed)| text(length, seed))
}

/// Edges are drawn freely, which gives cycles, loops, repeats and isolated blocks.
fn any_graph(longest: usize) -> impl Strategy<Value = Graph> {
    let block_text = prop_oneof![
        1 => Just(String::new()),
        2 => Just(text(17, 0)),
        1 => any_length(longest).prop_map(|length| text(length, 0)),
        5 => any_text(longest),
    ];
    vec(block_text, 1..=7).prop_flat_map(|texts| {
        let edges = vec((0..texts.len(), 0..texts.len()), 0..=2 * texts.len());
        edges.prop_map(move |edges| graph(texts.clone(), &edges))
    })
}

/// Scoring requests in which no text has more than `longest` tokens.
pub fn any_request(
    longest: usize,
    positions: &[Positions],
) -> impl Strategy<Value = Request> + use<> {
    let prefix = prop_oneof![1 => Just(String::new()), 3 => any_text(longest)];
    let texts = (prefix, any_text(longest), any_text(longest.min(65)));
    (texts, any_graph(longest), select(positions.to_vec()), 0..=3u32).prop_map(
        |((prefix, prompt, continuation), graph, positions, hops)| Request {
            prefix: Some(prefix),
            graph: Some(graph),
            positions: Some(positions),
            hops: Some(hops),
            continuation: Some(continuation),
            ..raw(&prompt)
        },
    )
}

/// Runs `check` on the same `cases` values every time, and shrinks one that panics.
pub fn for_all<S: Strategy>(cases: u32, strategy: S, check: impl FnMut(S::Value)) {
    let check = RefCell::new(check);
    let mut runner = TestRunner::new(Config {
        cases,
        rng_seed: RngSeed::Fixed(cases.into()),
        max_shrink_iters: 100,
        failure_persistence: None,
        ..Config::default()
    });
    let outcome = runner.run(&strategy, |value| {
        check.borrow_mut()(value);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}
