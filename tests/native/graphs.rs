//! Both backends against the oracle, over random graphs and model shapes.

use proptest::prelude::any;
use weftlm::{Device, Engine, FinishReason, Positions, Request};

use crate::oracle::{Prediction, lay_out};
use crate::support::compare::{
    assert_greedy, assert_identical, assert_scores_match, assert_shares_match,
};
use crate::support::requests::{
    ALL_POSITIONS, LONG, SHORT, any_request, example, for_all, generating, graph, text,
};
use crate::support::{ask, load, unquantised};
use crate::tiny::{Shape, TinyModel};

on_both_backends!(
    scores_match_the_oracle,
    greedy_answers_match_the_oracle,
    other_shapes_match_the_oracle,
    shuffling_changes_nothing,
    shared_positions_read_more_tokens_than_the_window_holds,
);

fn check_scores(engine: &mut Engine, model: &TinyModel, request: &Request) -> f64 {
    assert_scores_match(&ask(engine, request), &Prediction::of_continuation(model, request))
}

fn check_generation(engine: &mut Engine, model: &TinyModel, request: &Request, length: usize) {
    let answer = ask(engine, &generating(request, length as u32));
    assert_eq!((answer.text.len(), answer.usage.completion_tokens), (length, length));
    assert_eq!(answer.finish_reason, FinishReason::Length);
    let expected = Prediction::of(model, request, &answer.text);
    assert_greedy(&expected);
    assert_shares_match(&answer, &expected.shares(length));
}

fn scores_match_the_oracle(device: Device) {
    let model = TinyModel::standard();
    let mut engine = load(&model, unquantised(device));
    let mut worst = 0f64;
    for_all(96, any_request(LONG, &ALL_POSITIONS), |request| {
        worst = worst.max(check_scores(&mut engine, &model, &request));
    });
    println!("{device:?}: worst difference from the oracle {worst:.5}");
}

fn greedy_answers_match_the_oracle(device: Device) {
    let model = TinyModel::standard();
    let mut engine = load(&model, unquantised(device));
    for_all(32, (any_request(LONG, &ALL_POSITIONS), 1..36usize), |(request, length)| {
        check_generation(&mut engine, &model, &request, length);
    });
}

fn other_shapes_match_the_oracle(device: Device) {
    let base = Shape { layers: 2, ..Shape::default() };
    for shape in [
        Shape { hidden: 37, heads: 3, kv_heads: 3, head_dim: 48, attention_bias: true, ..base },
        Shape { hidden: 130, heads: 5, kv_heads: 1, head_dim: 32, mlp_bias: true, ..base },
        Shape { intermediate: 19, heads: 2, kv_heads: 1, head_dim: 128, tied: true, ..base },
    ] {
        println!("{shape:?}");
        let model = TinyModel::random(shape);
        let mut engine = load(&model, unquantised(device));
        check_scores(&mut engine, &model, &example());
        check_generation(&mut engine, &model, &example(), 20);
    }
}

fn shuffling_changes_nothing(device: Device) {
    let mut engine = load(&TinyModel::standard(), unquantised(device));
    let unordered = [Positions::Packed, Positions::Shared, Positions::Distance];
    for_all(40, (any_request(SHORT, &unordered), any::<u64>()), |(mut request, seed)| {
        let original = ask(&mut engine, &request);
        let (graph, mut rng) = (request.graph.as_mut().unwrap(), fastrand::Rng::with_seed(seed));
        rng.shuffle(&mut graph.blocks);
        rng.shuffle(&mut graph.edges);
        engine.clear_cache();
        assert_identical(&ask(&mut engine, &request), &original);
    });
}

fn shared_positions_read_more_tokens_than_the_window_holds(device: Device) {
    let model = TinyModel::random(Shape { window: 128, ..Shape::default() });
    let mut engine = load(&model, unquantised(device));
    let pairs: Vec<_> = (0..40).map(|source| (source, source + 40)).collect();
    let graph = graph((0..80).map(|seed| text(3 + seed as usize % 16, seed)), &pairs);
    for positions in [Positions::Shared, Positions::Distance] {
        let request =
            Request { graph: Some(graph.clone()), positions: Some(positions), ..example() };
        check_scores(&mut engine, &model, &request);
    }
}

/// Layout is the same for both backends, so the faster one can try many more graphs.
#[test]
fn many_small_graphs_match_the_oracle() {
    let model = TinyModel::standard();
    let mut engine = load(&model, unquantised(Device::Cpu));
    for_all(600, any_request(SHORT, &ALL_POSITIONS), |request| {
        check_scores(&mut engine, &model, &request);
    });
}

#[test]
fn answers_list_blocks_as_laid_out_and_count_their_tokens() {
    let mut engine = load(&TinyModel::standard(), unquantised(Device::Cpu));
    for_all(48, any_request(SHORT, &[Positions::Packed, Positions::Sequential]), |request| {
        let encodings = lay_out(&request);
        let question = encodings.last().unwrap();
        let ids =
            question.reads.iter().filter_map(|read| encodings[read.encoding].block_id.clone());
        let answer = ask(&mut engine, &request);
        assert_eq!(answer.usage.prompt_tokens, question.start + question.tokens.len());
        let listed: Vec<_> = answer.blocks.into_iter().map(|block| block.id).collect();
        assert_eq!(listed, ids.collect::<Vec<_>>());
    });
}
