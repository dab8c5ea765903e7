//! SmolLM2-135M-Instruct against transformers. `scripts/reference.py` writes the expected values.

use pollster::block_on;
use serde::Deserialize;
use weftlm::{Device, Engine, Hub, KvFormat, LoadOptions, LoadProgress, Quant, Request};

use crate::support::compare::worst_difference;
use crate::support::requests::raw;
use crate::support::{score, unquantised};

on_both_backends!(logprobs_match_transformers);

#[derive(Deserialize)]
struct Case {
    name: String,
    request: Request,
    logprobs: Vec<f64>,
}

fn load(options: LoadOptions, on_progress: impl FnMut(LoadProgress)) -> Engine {
    let hub = Hub::new("HuggingFaceTB/SmolLM2-135M-Instruct").unwrap();
    block_on(Engine::load(&hub, options, on_progress)).unwrap()
}

#[test]
fn progress_rises_to_its_total() {
    let mut reports = Vec::new();
    load(unquantised(Device::Cpu), |progress| reports.push(progress));
    let last = reports.last().unwrap();
    assert!(reports[0].done < last.total / 10 && last.done == last.total, "{reports:?}");
    assert!(reports.is_sorted_by_key(|progress| progress.done), "{reports:?}");
}

fn logprobs_match_transformers(device: Device) {
    let cases: Vec<Case> =
        serde_json::from_str(include_str!("../fixtures/reference.json")).unwrap();
    let mut engine = load(unquantised(device), |_| {});
    let differences = cases.iter().map(|case| {
        let difference = worst_difference(&score(&mut engine, &case.request), &case.logprobs);
        println!("{device:?}, {}: {difference:.5}", case.name);
        difference
    });
    let worst = differences.reduce(f64::max).unwrap();
    println!("{device:?}: worst difference from transformers {worst:.5}");
    assert!(worst < 0.03);
}

fn perplexity((quant, kv): (Quant, KvFormat)) -> f64 {
    let mut engine =
        load(LoadOptions { quant: Some(quant), kv: Some(kv), ..unquantised(Device::Cpu) }, |_| {});
    let logprobs: Vec<f32> = (include_str!("../fixtures/prose.txt").lines())
        .filter(|passage| !passage.is_empty())
        .map(|passage| Request { continuation: Some(passage.to_owned()), ..raw("<|endoftext|>") })
        .flat_map(|request| score(&mut engine, &request))
        .collect();
    let total: f64 = logprobs.iter().copied().map(f64::from).sum();
    let perplexity = (-total / logprobs.len() as f64).exp();
    println!(
        "{quant:?} weights, {kv:?} KV: perplexity {perplexity:.3} over {} tokens",
        logprobs.len()
    );
    perplexity
}

#[test]
fn quantisation_keeps_perplexity() {
    let [exact, q8, q4] =
        [Quant::None, Quant::Q8, Quant::Q4].map(|quant| perplexity((quant, KvFormat::F16)));
    let q8_kv = perplexity((Quant::Q8, KvFormat::Q8));
    assert!((q8_kv / exact - 1.0).abs() < 0.01, "q8 KV gives {q8_kv} against {exact}");
    assert!((q8 / exact - 1.0).abs() < 0.01, "q8 gives {q8} against {exact}");
    assert!(q4 / exact < 1.3, "q4 gives {q4} against {exact}");
}
