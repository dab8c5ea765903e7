//! Quantised weights: the backends agree with each other, and roughly with the oracle.

use weftlm::{Device, LoadOptions, Quant};

use crate::oracle::Prediction;
use crate::support::compare::{LOGPROB_TOLERANCE, differences, worst_difference};
use crate::support::requests::example;
use crate::support::{load, score, unquantised};
use crate::tiny::{Shape, TinyModel};

fn mean(values: Vec<f64>) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn check(quant: Quant, mean_error_limit: f64) {
    let tied =
        Shape { hidden: 50, attention_bias: true, mlp_bias: true, tied: true, ..Shape::default() };
    for model in [TinyModel::standard(), TinyModel::random(tied)] {
        let [cpu, gpu] = [Device::Cpu, Device::Gpu].map(|device| {
            let mut engine =
                load(&model, LoadOptions { quant: Some(quant), ..unquantised(device) });
            assert_eq!(engine.info().quant, quant);
            score(&mut engine, &example())
        });
        let oracle = Prediction::of_continuation(&model, &example()).logprobs();
        let between = worst_difference(&cpu, &gpu);
        let errors = [&cpu, &gpu].map(|logprobs| mean(differences(logprobs, &oracle)));
        println!("{quant:?}: worst between backends {between:.4}; mean errors {errors:.4?}");
        assert!(between < LOGPROB_TOLERANCE);
        assert!(errors.iter().all(|&error| error < mean_error_limit));
    }
}

#[test]
fn q8_agrees() {
    check(Quant::Q8, 0.04);
}

#[test]
fn q4_agrees() {
    check(Quant::Q4, 0.4);
}
