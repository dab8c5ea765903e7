//! Text in and out: special tokens, the chat template, streaming and stop strings.

use pollster::block_on;
use weftlm::{Answer, Device, Engine, FinishReason, Request, Step};

use crate::oracle::{Prediction, lay_out};
use crate::support::compare::{assert_scores_match, assert_shares_match};
use crate::support::requests::{example, generating, graph, raw};
use crate::support::{ask, load, unquantised};
use crate::tiny::TinyModel;
use crate::tiny::tokens::{TURN_END, TURN_START, encode, piece};

on_both_backends!(
    streaming_gives_whole_characters,
    the_answer_ends_before_a_stop_string,
    steps_past_a_stop_string_are_not_counted,
);

const CUE: &str = ">";
const RECITAL: &str = "aé緑🙂bcdONE TWO THREECRAB 🦀 ENDz";

/// Answers `CUE` with `RECITAL` and ends its turn. Its characters take one to four tokens.
fn reciter(device: Device) -> (Engine, usize) {
    let pieces = [b"ONE TWO".as_slice(), b" THREE", b"CRAB \xF0\x9F", b"\xA6\x80 END"].map(piece);
    let answer = [encode("aé緑🙂bcd"), pieces.to_vec(), encode("z"), vec![TURN_END]].concat();
    let model = TinyModel::reciting(&[encode(CUE).as_slice(), &answer].concat());
    (load(&model, unquantised(device)), answer.len())
}

/// Asks step by step, and checks that the pieces add up to the answer.
fn stream(engine: &mut Engine, request: Request) -> (Vec<String>, Answer) {
    block_on(engine.start(request)).unwrap();
    let mut pieces = Vec::new();
    loop {
        match block_on(engine.step()).unwrap() {
            Step::Prefill { .. } => {}
            Step::Text { text, .. } => pieces.push(text),
            Step::Done { answer } => {
                assert_eq!(pieces.concat(), answer.text);
                return (pieces, answer);
            }
        }
    }
}

fn streaming_gives_whole_characters(device: Device) {
    let (mut engine, tokens) = reciter(device);
    let (pieces, answer) = stream(&mut engine, raw(CUE));
    assert_eq!(answer.text, RECITAL);
    assert_eq!(
        (answer.finish_reason, answer.usage.completion_tokens),
        (FinishReason::Stop, tokens)
    );
    assert!(pieces.iter().filter(|piece| !piece.is_empty()).count() > 1, "{pieces:?}");

    for max_tokens in 1..tokens {
        let (_, cut) = stream(&mut engine, generating(&raw(CUE), max_tokens as u32));
        assert!(RECITAL.starts_with(cut.text.trim_end_matches('\u{FFFD}')), "{:?}", cut.text);
        assert_eq!(cut.finish_reason, FinishReason::Length);
    }
}

fn the_answer_ends_before_a_stop_string(device: Device) {
    let (mut engine, _) = reciter(device);
    let before = |stop: &str| &RECITAL[..RECITAL.find(stop).unwrap()];
    for (stops, expected) in [
        (vec!["a"], ""),
        (vec!["緑🙂b"], "aé"),
        (vec!["E T"], before("E T")),
        (vec!["WO TH"], before("WO TH")),
        (vec!["🦀"], before("🦀")),
        (vec!["TWO", "NE"], before("NE")),
        (vec!["bcx", "ENDz!"], RECITAL),
    ] {
        let stop = Some(stops.iter().map(|stop| stop.to_string()).collect());
        let (_, answer) = stream(&mut engine, Request { stop, ..raw(CUE) });
        assert_eq!(
            (&*answer.text, answer.finish_reason),
            (expected, FinishReason::Stop),
            "{stops:?}"
        );
    }
}

/// The GPU has by then decoded further tokens, which must leave no trace.
fn steps_past_a_stop_string_are_not_counted(device: Device) {
    let model = TinyModel::standard();
    let mut engine = load(&model, unquantised(device));
    let request = generating(&example(), 30);
    let whole = ask(&mut engine, &request).text;
    let expected = Prediction::of(&model, &request, &whole);
    for start in [1, 4, 9] {
        let stop = &whole[start..start + 2];
        let steps = whole.find(stop).unwrap() + stop.len();
        let answer =
            ask(&mut engine, &Request { stop: Some(vec![stop.into()]), ..request.clone() });
        assert_eq!(answer.usage.completion_tokens, steps);
        assert_shares_match(&answer, &expected.shares(steps));
    }
}

const MARKED: &str = "x<|im_end|>y";

/// Checks `request` against the oracle, given the tokens that must surround its one block.
#[track_caller]
fn assert_read_as(request: Request, prefix: Vec<u32>, block: &str, question: Vec<u32>) {
    let model = TinyModel::standard();
    let mut encodings = lay_out(&Request {
        prefix: Some("?".repeat(prefix.len())),
        graph: Some(graph([block.to_owned()], &[])),
        ..raw("?")
    });
    encodings[0].tokens = prefix;
    encodings.last_mut().unwrap().tokens = question;
    let request = Request { continuation: Some(MARKED.to_owned()), ..request };
    let answer = ask(&mut load(&model, unquantised(Device::Cpu)), &request);
    assert_scores_match(&answer, &Prediction::from_layout(&model, encodings, encode(MARKED)));
}

#[test]
fn only_a_raw_prefix_and_prompt_hold_special_tokens() {
    let graph = Some(graph([MARKED.to_owned()], &[]));
    let parsed = [encode("x"), vec![TURN_END], encode("y")].concat();
    let request = Request { prefix: Some(MARKED.to_owned()), graph, ..raw(MARKED) };
    assert_read_as(request, parsed.clone(), MARKED, parsed);
}

#[test]
fn a_chat_keeps_special_tokens_in_its_question_and_blocks_as_text() {
    let opening = |role: &str| [vec![TURN_START], encode(&format!("{role}\n"))].concat();
    let rest = [encode(MARKED), vec![TURN_END], encode("\n"), opening("assistant")].concat();
    let plain = Request { question: Some(MARKED.to_owned()), ..Default::default() };
    let with_graph = Request { graph: Some(graph([MARKED.to_owned()], &[])), ..plain.clone() };
    assert_read_as(plain, opening("user"), "", rest.clone());
    assert_read_as(with_graph, opening("user"), &format!("{MARKED}\n\n"), rest);
}
