//! Traced attention against the dense oracle, and what is known of a graph without running it.

use pollster::block_on;
use weftlm::graph::{Block, Collection, Splitter};
use weftlm::{Device, KvFormat, LoadOptions, Positions, Request};

use crate::oracle::Prediction;
use crate::support::compare::{SHARE_TOLERANCE, assert_identical, worst_difference};
use crate::support::requests::{ALL_POSITIONS, block_id, example, generating, graph, text};
use crate::support::{ask, load, unquantised};
use crate::tiny::TinyModel;

on_both_backends!(traced_attention_matches_the_oracle, heads_add_up_to_the_kernels_own_shares);

const TOKENS: usize = 11;

fn traced(request: &Request) -> Request {
    Request { trace: Some(true), heads_of: Some(TOKENS - 1), ..generating(request, TOKENS as u32) }
}

fn traced_attention_matches_the_oracle(device: Device) {
    let model = TinyModel::standard();
    let engine = &mut load(&model, unquantised(device));
    for positions in ALL_POSITIONS {
        let request = Request { positions: Some(positions), ..example() };
        let answer = ask(engine, &traced(&request));
        assert_identical(&answer, &ask(engine, &generating(&request, TOKENS as u32)));
        let expected = Prediction::of(&model, &request, &answer.text);
        for (step, token) in answer.trace.unwrap().iter().enumerate() {
            assert_eq!(token.blocks.len(), 5);
            for block in &token.blocks {
                let share = expected.block_attention[&block.id][step] / 12.0;
                assert!(
                    (f64::from(block.attention) - share).abs() < SHARE_TOLERANCE,
                    "{block:?}, not {share}"
                );
            }
        }
        let (heads, mut start) = (answer.heads.unwrap(), 0);
        assert_eq!(heads.texts.iter().filter(|text| text.block.is_some()).count(), 5);
        for text in &heads.texts {
            let range = start..start + text.tokens.len();
            start = range.end;
            let Some(id) = &text.block else { continue };
            let found: Vec<f32> = heads
                .attention
                .iter()
                .flatten()
                .flat_map(|it| it[range.clone()].to_vec())
                .collect();
            assert!(
                worst_difference(&found, &expected.last_heads[id].concat().concat()) < 0.005,
                "{positions:?}"
            );
        }
        assert_eq!(start, heads.attention[2][3].len());
    }
}

/// The oracle knows neither rounded keys nor the default reading's biases.
fn heads_add_up_to_the_kernels_own_shares(device: Device) {
    let engine = &mut load(
        &TinyModel::standard(),
        LoadOptions { kv: Some(KvFormat::Q8), ..unquantised(device) },
    );
    let notes = graph(["apples are red", "boats float", "cats purr"].map(String::from), &[(0, 1)]);
    let answer = ask(
        engine,
        &traced(&Request {
            question: Some("boats?".into()),
            graph: Some(notes),
            ..Request::default()
        }),
    );
    let (heads, mut start) = (answer.heads.unwrap(), 0);
    for text in &heads.texts {
        let paid: f32 =
            heads.attention.iter().flatten().flat_map(|it| &it[start..][..text.tokens.len()]).sum();
        start += text.tokens.len();
        let blocks = &answer.trace.as_ref().unwrap()[TOKENS - 1].blocks;
        if let Some(id) = &text.block {
            assert!(
                (paid / 12.0 - blocks.iter().find(|it| it.id == *id).unwrap().attention).abs()
                    < 1e-4
            );
        }
    }
}

#[test]
fn a_preview_and_the_parts_states_tell_what_a_question_then_does() {
    let engine = &mut load(&TinyModel::standard(), unquantised(Device::Cpu));
    let notes = graph([1, 2, 3].map(|seed| text(70, seed).replace(' ', "_")), &[(0, 1)]);
    let mut notes = Collection::new(notes, Splitter::Plain).unwrap();
    let request =
        Request { question: Some("Why?".into()), max_tokens: Some(1), ..Request::default() };
    let before = block_on(engine.part_states(&notes, &request)).unwrap();
    assert!(before.iter().all(|part| !part.is_in_memory));

    for positions in ALL_POSITIONS {
        let request = Request { positions: Some(positions), ..request.clone() };
        let preview = block_on(engine.preview(&notes, &request)).unwrap();
        let answer = block_on(engine.ask_on(&notes, &request)).unwrap();
        assert!(preview.parts.iter().map(|it| &it.id).eq(answer.blocks.iter().map(|it| &it.id)));
        assert_eq!(
            preview.prefix_length + 3 * 72 + preview.question_length,
            answer.usage.prompt_tokens
        );
        let width =
            if matches!(positions, Positions::Shared | Positions::Distance) { 2 } else { 3 };
        assert_eq!(preview.question_start, preview.prefix_length + width * 72);
        let target = preview.parts.iter().find(|it| it.id == block_id(1)).unwrap();
        assert!(target.sources.iter().any(|source| source.id == block_id(0)));
    }
    notes.put_block(Block { id: block_id(1), text: text(70, 4).replace(' ', "_"), title: None });
    let after = block_on(engine.part_states(&notes, &request)).unwrap();
    for part in &after {
        assert_eq!(before.iter().any(|it| it.key == part.key), part.is_in_memory, "{part:?}");
    }
    let encoded = |index| after.iter().find(|it| it.id == block_id(index)).unwrap().is_in_memory;
    assert!(encoded(0) && !encoded(1));
}
