//! The counts that the benchmark reports. Times are for people to read, not for tests.

use pollster::block_on;
use weftlm::{BenchOptions, Device};

use crate::support::{load, unquantised};
use crate::tiny::TinyModel;

#[test]
fn decoding_on_a_gpu_needs_few_dispatches_and_readbacks() {
    let mut engine = load(&TinyModel::standard(), unquantised(Device::Gpu));
    let options = BenchOptions {
        prompt_tokens: Some(20),
        decode_tokens: Some(16),
        blocks: Some(3),
        runs: Some(1),
    };
    let report = block_on(engine.bench(options)).unwrap();
    assert_eq!(report.dispatches_per_token, (6 * report.model.layers + 3) as f64);
    assert_eq!(report.readbacks_per_token, 1.0 / 8.0);
}
