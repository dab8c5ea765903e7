//! The cache saves work and never changes a result.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use pollster::block_on;
use proptest::prelude::any;
use proptest::sample::Index;
use weftlm::{Answer, Device, Engine, LoadOptions, Request, Step};

use crate::oracle::lay_out;
use crate::support::compare::assert_identical;
use crate::support::requests::{
    ALL_POSITIONS, SHORT, any_request, block_id, example, for_all, generating, graph, text,
};
use crate::support::{ask, load, unquantised};
use crate::tiny::TinyModel;

on_both_backends!(
    cached_equals_uncached,
    eviction_changes_no_result,
    a_cancelled_request_changes_no_result,
);

fn ask_uncached(engine: &mut Engine, request: &Request) -> Answer {
    engine.clear_cache();
    let answer = ask(engine, request);
    assert_eq!(answer.usage.cached_tokens, 0);
    answer
}

/// The length of each encoding ahead of the question, by a hash of all that it depends on.
fn distinct_encodings(request: &Request) -> HashMap<u64, usize> {
    let encodings = lay_out(request);
    let mut hashes: Vec<u64> = Vec::new();
    for encoding in &encodings[..encodings.len() - 1] {
        let mut hasher = DefaultHasher::new();
        encoding.tokens.hash(&mut hasher);
        for read in &encoding.reads {
            (hashes[read.encoding], read.start).hash(&mut hasher);
        }
        hashes.push(hasher.finish());
    }
    hashes.into_iter().zip(encodings.iter().map(|encoding| encoding.tokens.len())).collect()
}

/// Capitals, which no drawn text has, keep this prompt from starting like any other.
fn with_new_prompt(request: &Request) -> Request {
    Request { prompt: Some("NEW".to_owned()), ..request.clone() }
}

fn cached_equals_uncached(device: Device) {
    let mut engine = load(&TinyModel::standard(), unquantised(device));
    for_all(24, any_request(65, &ALL_POSITIONS), |request| {
        let uncached = ask_uncached(&mut engine, &request);

        // With part of the graph cached, the rest is encoded in other batches and on other pages.
        let mut part = with_new_prompt(&request);
        let graph = part.graph.as_mut().unwrap();
        let dropped = graph.blocks.pop().unwrap().id;
        graph.edges.retain(|edge| edge.source != dropped && edge.target != dropped);
        ask_uncached(&mut engine, &part);
        assert_identical(&ask(&mut engine, &request), &uncached);

        let cached = ask(&mut engine, &request);
        assert_identical(&cached, &uncached);
        let question = request.prompt.unwrap().len();
        assert!(cached.usage.computed_tokens <= question, "{:?}", cached.usage);
        assert_eq!(
            cached.usage.cached_tokens + cached.usage.computed_tokens,
            cached.usage.prompt_tokens
        );
    });
}

fn eviction_changes_no_result(device: Device) {
    // One MiB holds about 2,700 of this model's tokens, and each request takes about 750.
    let options = LoadOptions { cache_mb: Some(1), ..unquantised(device) };
    let mut engine = load(&TinyModel::standard(), options);
    let request = |seed: u64| {
        let texts = (0..6).map(|block| text(60 + block as usize, 6 * seed + block));
        Request {
            graph: Some(graph(texts, &[(0, 1), (1, 2), (2, 0), (2, 3), (3, 4)])),
            ..example()
        }
    };
    let uncached: Vec<_> = (0..6).map(|seed| ask_uncached(&mut engine, &request(seed))).collect();
    let mut ask_again = |seed: u64| {
        let answer = ask(&mut engine, &request(seed));
        assert_identical(&answer, &uncached[seed as usize]);
        answer.usage.computed_tokens
    };
    let computed = [0, 1, 2, 3, 4, 5, 0, 0, 2, 1].map(&mut ask_again);
    let question = example().prompt.unwrap().len();
    assert!(computed[6] > question, "the oldest graph was not evicted: {computed:?}");
    assert!(computed[7] <= question, "the newest graph was not kept: {computed:?}");
}

fn a_cancelled_request_changes_no_result(device: Device) {
    // The cache is small, so that pages leaked by a cancelled request would soon exhaust it.
    let options = LoadOptions { cache_mb: Some(1), ..unquantised(device) };
    let mut engine = load(&TinyModel::standard(), options);
    let graph = graph([text(300, 1), text(200, 2), text(100, 3)], &[(0, 1), (1, 2)]);
    let request = Request { graph: Some(graph), ..example() };
    let uncached = ask_uncached(&mut engine, &request);
    for steps in 0.. {
        engine.clear_cache();
        block_on(engine.start(generating(&request, 100))).unwrap();
        let taken: Vec<_> = (0..steps).map(|_| block_on(engine.step()).unwrap()).collect();
        engine.cancel();
        assert_identical(&ask(&mut engine, &request), &uncached);
        if matches!(taken.last(), Some(Step::Text { .. })) {
            assert!(steps > 2, "no request was cancelled in the middle of its prefill");
            break;
        }
    }
}

#[test]
fn an_edit_reaches_hops_steps_down_a_chain() {
    let mut engine = load(&TinyModel::standard(), unquantised(Device::Cpu));
    let chain = graph((0..6).map(|seed| text(20, seed)), &[(0, 1), (1, 2), (2, 3), (3, 4), (4, 5)]);
    // The edited block's rounds 0 to `hops`, the next block's from 1, and so on.
    for (hops, encodings) in [(0, 1), (1, 2 + 1), (2, 3 + 2 + 1)] {
        let original = Request { graph: Some(chain.clone()), hops: Some(hops), ..example() };
        ask_uncached(&mut engine, &original);
        let mut edited = with_new_prompt(&original);
        let blocks = &mut edited.graph.as_mut().unwrap().blocks;
        blocks.iter_mut().find(|block| block.id == block_id(2)).unwrap().text = text(20, 99);
        let usage = ask(&mut engine, &edited).usage;
        assert_eq!(usage.computed_tokens, encodings * 20 + "NEW".len(), "{hops} hops");
        assert_eq!(
            usage.cached_tokens,
            usage.prompt_tokens - (hops as usize + 1) * 20 - "NEW".len()
        );
    }
}

#[test]
fn an_edit_recomputes_only_what_depends_on_it() {
    let mut engine = load(&TinyModel::standard(), unquantised(Device::Cpu));
    let edits = (any_request(SHORT, &ALL_POSITIONS), any::<Index>());
    for_all(128, edits, |(original, block)| {
        let mut edited = with_new_prompt(&original);
        block.get_mut(&mut edited.graph.as_mut().unwrap().blocks).text.insert(0, 'E');
        let (before, mut after) = (distinct_encodings(&original), distinct_encodings(&edited));
        after.retain(|hash, _| !before.contains_key(hash));

        let first = ask_uncached(&mut engine, &original).usage.computed_tokens;
        assert_eq!(first, before.values().sum::<usize>() + original.prompt.unwrap().len());
        let answer = ask(&mut engine, &edited);
        assert_eq!(answer.usage.computed_tokens, after.values().sum::<usize>() + "NEW".len());
        assert_identical(&answer, &ask_uncached(&mut engine, &edited));
    });
}
