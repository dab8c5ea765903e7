//! Choosing tokens: seeds, temperature, top-k, top-p and the repetition penalty.

use std::collections::{BTreeMap, HashSet};

use weftlm::{Device, Request};

use crate::oracle::{Prediction, softmax};
use crate::support::compare::{CLEAR_LEAD, assert_greedy};
use crate::support::requests::{example, generating, raw};
use crate::support::{ask, load, unquantised};
use crate::tiny::TinyModel;
use crate::tiny::tokens::{as_ascii, encode};

on_both_backends!(
    the_seed_decides_the_answer,
    keeping_one_token_is_greedy,
    first_tokens_follow_the_oracle,
    each_step_draws_afresh,
    the_penalty_matches_the_oracle,
);

fn sampled(seed: Option<u64>) -> Request {
    Request { temperature: Some(1.0), seed, ..generating(&raw("once"), 24) }
}

fn the_seed_decides_the_answer(device: Device) {
    let mut engine = load(&TinyModel::standard(), unquantised(device));
    let mut answer = |seed| ask(&mut engine, &Request { top_k: Some(20), ..sampled(seed) }).text;
    assert_eq!(answer(Some(7)), answer(Some(7)));
    let seeds = [Some(0), Some(1), Some(1 << 32), Some(u64::MAX), None, None];
    assert_eq!(HashSet::from(seeds.map(answer)).len(), seeds.len());
}

fn keeping_one_token_is_greedy(device: Device) {
    let mut engine = load(&TinyModel::standard(), unquantised(device));
    let mut answer = |request| ask(&mut engine, &request).text;
    let free = sampled(Some(3));
    let greedy = answer(Request { temperature: Some(0.0), ..free.clone() });
    assert_eq!(answer(Request { top_k: Some(1), ..free.clone() }), greedy);
    assert_eq!(answer(Request { top_p: Some(1e-6), ..free.clone() }), greedy);
    assert_ne!(answer(free), greedy);
}

/// The chance of each token under temperature, then top-k, then top-p. Tokens that are not ASCII
/// are pooled under `None`, because the text does not tell them apart.
fn chances(logits: &[f64], request: &Request) -> BTreeMap<Option<char>, f64> {
    let temperature = f64::from(request.temperature.unwrap());
    let among = |kept: &[usize]| {
        softmax(&kept.iter().map(|&token| logits[token] / temperature).collect::<Vec<_>>())
    };
    let mut kept: Vec<usize> = (0..logits.len()).collect();
    kept.sort_by(|&a, &b| logits[b].total_cmp(&logits[a]));
    kept.truncate(request.top_k.map_or(usize::MAX, |top_k| top_k as usize));
    let (ranked, top_p) = (among(&kept), request.top_p.map_or(f64::INFINITY, f64::from));
    let enough = (1..kept.len()).find(|&count| ranked[..count].iter().sum::<f64>() >= top_p);
    kept.truncate(enough.unwrap_or(usize::MAX));
    let mut chances = BTreeMap::new();
    for (&token, chance) in kept.iter().zip(among(&kept)) {
        *chances.entry(as_ascii(token)).or_default() += chance;
    }
    chances
}

/// Pearson's test. Outcomes too rare for it are pooled, and impossible ones fail at once.
#[track_caller]
fn assert_drawn_from(draws: &[Option<char>], chances: &BTreeMap<Option<char>, f64>) {
    let impossible = draws.iter().find(|draw| !chances.contains_key(draw));
    assert_eq!(impossible, None, "only {chances:?} may be drawn");
    let mut bins = BTreeMap::<_, (f64, f64)>::new();
    for (outcome, chance) in chances {
        let expected = chance * draws.len() as f64;
        let bin = bins.entry((expected >= 5.0).then_some(outcome)).or_default();
        bin.0 += draws.iter().filter(|&draw| draw == outcome).count() as f64;
        bin.1 += expected;
    }
    let statistic: f64 = bins.values().map(|(seen, due)| (seen - due).powi(2) / due).sum();
    let freedom = (bins.len() - 1) as f64;
    assert!(statistic < freedom + 5.0 * (2.0 * freedom).sqrt(), "{statistic} from {bins:.1?}");
}

fn first_tokens_follow_the_oracle(device: Device) {
    let model = TinyModel::standard();
    let mut engine = load(&model, unquantised(device));
    let logits = Prediction::of(&model, &raw("a"), "?").logits.remove(0);
    for (temperature, top_k, top_p) in [
        (0.7, None, None),
        (2.0, Some(5), None),
        (1.0, None, Some(0.6)),
        (1.5, Some(12), Some(0.7)),
    ] {
        let request =
            Request { temperature: Some(temperature), top_k, top_p, ..generating(&raw("a"), 1) };
        let draw = |seed| {
            let text = ask(&mut engine, &Request { seed: Some(seed), ..request.clone() }).text;
            text.parse().ok().filter(char::is_ascii)
        };
        assert_drawn_from(&(0..400).map(draw).collect::<Vec<_>>(), &chances(&logits, &request));
    }
}

/// At this temperature the two likeliest tokens are equally likely, so each step tosses a coin.
fn each_step_draws_afresh(device: Device) {
    let model = TinyModel::standard();
    let request = Request {
        temperature: Some(1e3),
        top_k: Some(2),
        max_tokens: Some(200),
        ..sampled(Some(5))
    };
    let answer = ask(&mut load(&model, unquantised(device)), &request);
    let leads = Prediction::of(&model, &request, &answer.text).leads();
    // The GPU draws several tokens a step, so a reused draw could repeat at any short lag.
    for lag in 1..=32 {
        let pairs = leads.iter().zip(&leads[lag..]);
        let repeats = pairs.filter(|(a, b)| a.signum() == b.signum()).count();
        let share = repeats as f64 / (leads.len() - lag) as f64;
        assert!((0.3..0.7).contains(&share), "{share} of the tosses repeat at lag {lag}");
    }
}

fn the_penalty_matches_the_oracle(device: Device) {
    const PENALTY: f64 = 1.5;
    let model = TinyModel::standard();
    let request =
        Request { repetition_penalty: Some(PENALTY as f32), ..generating(&example(), 80) };
    let answer = ask(&mut load(&model, unquantised(device)), &request);
    let mut expected = Prediction::of(&model, &request, &answer.text);
    assert!(expected.leads().iter().any(|&lead| lead < -CLEAR_LEAD), "the penalty did nothing");

    let blocks = request.graph.unwrap().blocks.into_iter().map(|block| block.text);
    let prompt: String = blocks.chain(request.prefix).chain(request.prompt).collect();
    let mut seen: HashSet<u32> = encode(&prompt).into_iter().collect();
    for (logits, &chosen) in expected.logits.iter_mut().zip(&expected.answer) {
        for &token in &seen {
            let logit = &mut logits[token as usize];
            *logit = if *logit > 0.0 { *logit / PENALTY } else { *logit * PENALTY };
        }
        seen.insert(chosen);
    }
    assert_greedy(&expected);
}
