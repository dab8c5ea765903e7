//! SmolLM2-135M-Instruct and GPT-2 against transformers. `scripts/reference.py` writes the expected values.

use pollster::block_on;
use serde::Deserialize;
use weftlm::{Device, Engine, Hub, KvFormat, LoadOptions, Quant, Request};

use crate::support::compare::worst_difference;
use crate::support::requests::raw;
use crate::support::{GPT2, SMOL, load_hub, score, unquantised};

on_both_backends!(logprobs_match_transformers);

#[derive(Deserialize)]
struct Case {
    name: String,
    request: Request,
    logprobs: Vec<f64>,
}

#[test]
fn progress_rises_to_its_total() {
    let mut reports = Vec::new();
    let hub = Hub::new(SMOL).unwrap();
    block_on(Engine::load(&hub, unquantised(Device::Cpu), |it| reports.push(it))).unwrap();
    let last = reports.last().unwrap();
    assert!(reports[0].done < last.total / 10 && last.done == last.total, "{reports:?}");
    assert!(reports.is_sorted_by_key(|progress| progress.done), "{reports:?}");
}

fn logprobs_match_transformers(device: Device) {
    compare(SMOL, include_str!("../fixtures/reference.json"), device);
    compare(GPT2, include_str!("../fixtures/gpt2.json"), device);
}

fn compare(model: &str, cases: &str, device: Device) {
    let cases: Vec<Case> = serde_json::from_str(cases).unwrap();
    let mut engine = load_hub(model, unquantised(device));
    let differences = cases.iter().map(|case| {
        let difference = worst_difference(&score(&mut engine, &case.request), &case.logprobs);
        println!("{device:?}, {}: {difference:.5}", case.name);
        difference
    });
    let worst = differences.reduce(f64::max).unwrap();
    println!("{model} on {device:?}: worst difference from transformers {worst:.5}");
    assert!(worst < 0.03);
}

fn perplexity((quant, kv): (Quant, KvFormat)) -> f64 {
    let mut engine = load_hub(
        SMOL,
        LoadOptions { quant: Some(quant), kv: Some(kv), ..unquantised(Device::Cpu) },
    );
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
