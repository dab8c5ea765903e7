//! Answers that may use only some tokens.

use pollster::block_on;
use weftlm::{Device, ErrorCode, Request, Step};

use crate::support::compare::assert_error;
use crate::support::requests::raw;
use crate::support::{load, unquantised};
use crate::tiny::TinyModel;
use crate::tiny::tokens::{TURN_END, encode};

on_both_backends!(only_allowed_tokens_are_picked);

fn bits(tokens: &[u32]) -> Vec<u32> {
    let mut bits = vec![0; 9];
    tokens.iter().for_each(|token| bits[*token as usize / 32] |= 1 << (token % 32));
    bits
}

fn only_allowed_tokens_are_picked(device: Device) {
    let engine = &mut load(&TinyModel::standard(), unquantised(device));
    for temperature in [0.0, 0.01, 5.0] {
        let request = Request {
            temperature: Some(temperature),
            top_p: Some(0.9),
            seed: Some(1),
            ..raw("ab")
        };
        block_on(engine.start(request)).unwrap();
        let mut taken = Vec::new();
        // Letters and digits in turn, twenty in all.
        let constraint = move |token: Option<u32>| {
            taken.extend(token);
            Ok(bits(&match taken.len() {
                20 => vec![TURN_END],
                length => encode(["XY", "12"][length % 2]),
            }))
        };
        engine.constrain(Box::new(constraint)).unwrap();
        let text = loop {
            if let Step::Done { answer } = block_on(engine.step()).unwrap() {
                break answer.text;
            }
        };
        assert_eq!(text.replace('Y', "X").replace('2', "1"), "X1".repeat(10));
    }
    block_on(engine.start(raw("a"))).unwrap();
    engine.constrain(Box::new(|_| Ok(Vec::new()))).unwrap();
    assert_error(block_on(engine.step()), ErrorCode::InvalidRequest, "allows no token");
}
