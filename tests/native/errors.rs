//! A bad request gives an error that names its cause, and the engine goes on working.

use pollster::block_on;
use weftlm::ErrorCode::{InvalidGraph, InvalidRequest, OutOfMemory, PromptTooLong, UnknownBlock};
use weftlm::{Device, ErrorCode, FinishReason, LoadOptions, Request};

use crate::support::compare::{assert_error, assert_identical};
use crate::support::requests::{block_id, example, generating, graph, raw, text};
use crate::support::{ask, load, unquantised};
use crate::tiny::{Shape, TinyModel};

on_both_backends!(
    the_engine_outlives_bad_requests,
    a_full_window_ends_the_answer,
    overflowing_logits_are_reported,
);

const WINDOW: usize = 200;

fn narrow_model() -> TinyModel {
    TinyModel::random(Shape { window: WINDOW, ..Shape::default() })
}

fn bad_requests() -> Vec<(Request, ErrorCode, String)> {
    let over = |graph| Request { graph: Some(graph), ..raw("go") };
    let blocks = |count, edges| graph((0..count).map(|seed| text(64, seed)), edges);
    let mut twins = blocks(2, &[]);
    twins.blocks[1].id = block_id(0);
    let too_long = |request| (request, PromptTooLong, WINDOW.to_string());
    let invalid = |request, field: &str| (request, InvalidRequest, field.to_owned());
    vec![
        (over(blocks(2, &[(5, 0)])), UnknownBlock, block_id(5)),
        (over(blocks(2, &[(0, 6)])), UnknownBlock, block_id(6)),
        (over(twins), InvalidGraph, block_id(0)),
        too_long(raw(&text(WINDOW + 1, 0))),
        (
            Request {
                budget: Some(70),
                focus: Some(vec![block_id(0), block_id(1)]),
                ..over(blocks(2, &[]))
            },
            PromptTooLong,
            "budget".to_owned(),
        ),
        too_long(Request { prefix: Some(text(WINDOW, 0)), ..raw("go") }),
        (Request { budget: Some(9), ..over(blocks(4, &[])) }, PromptTooLong, "budget".to_owned()),
        (
            Request { focus: Some(vec![block_id(9)]), ..over(blocks(2, &[])) },
            UnknownBlock,
            block_id(9),
        ),
        too_long(Request { continuation: Some(text(WINDOW, 0)), ..raw("go") }),
        invalid(Request::default(), "question"),
        invalid(Request { question: Some("why?".to_owned()), ..raw("go") }, "prompt"),
        invalid(raw(""), "prompt"),
        invalid(Request { temperature: Some(-1.0), ..raw("go") }, "temperature"),
        invalid(Request { temperature: Some(f32::NAN), ..raw("go") }, "temperature"),
        invalid(Request { top_p: Some(-0.1), ..raw("go") }, "top_p"),
        invalid(Request { top_p: Some(1.5), ..raw("go") }, "top_p"),
        invalid(Request { repetition_penalty: Some(0.0), ..raw("go") }, "repetition_penalty"),
    ]
}

fn the_engine_outlives_bad_requests(device: Device) {
    let mut engine =
        load(&narrow_model(), LoadOptions { cache_mb: Some(1), ..unquantised(device) });
    let before = ask(&mut engine, &example());
    for (request, code, cause) in bad_requests() {
        assert_error(block_on(engine.ask(request)), code, &cause);
        assert_identical(&ask(&mut engine, &example()), &before);
    }
}

#[test]
fn a_prompt_beyond_the_cache_is_refused_with_the_sizes() {
    let options = LoadOptions { cache_mb: Some(1), ..unquantised(Device::Cpu) };
    let mut engine = load(&TinyModel::standard(), options);
    assert_error(block_on(engine.ask(raw(&text(4000, 0)))), OutOfMemory, "2 MiB of KV");
    assert_eq!(ask(&mut engine, &generating(&raw("go"), 2)).usage.completion_tokens, 2);
}

fn a_full_window_ends_the_answer(device: Device) {
    let mut engine = load(&narrow_model(), unquantised(device));
    let answer = ask(&mut engine, &generating(&raw(&text(WINDOW - 11, 0)), 100));
    assert_eq!(answer.finish_reason, FinishReason::Length);
    // The last token is never read, so it may lie just past the window.
    assert!((11..=12).contains(&answer.usage.completion_tokens), "{:?}", answer.usage);
}

fn overflowing_logits_are_reported(device: Device) {
    let mut model = TinyModel::standard();
    model.tensor_mut("model.norm.weight").values.fill(f32::MAX);
    let mut engine = load(&model, unquantised(device));
    for request in [example(), generating(&example(), 4)] {
        assert_error(block_on(engine.ask(request)), ErrorCode::NotFinite, "NaN");
    }
}
