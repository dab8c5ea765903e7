//! all-MiniLM-L6-v2 against transformers. `scripts/reference.py` writes the expected values.

use pollster::block_on;
use weftlm::{Device, Embedder, Hub, LoadOptions, Quant, Request};

use crate::support::compare::worst_difference;
use crate::support::notes::{about, ask_on, collect, edited, ids, notes};
use crate::support::requests::block_id;
use crate::support::{load, unquantised};
use crate::tiny::TinyModel;

on_both_backends!(embeddings_match_transformers);

fn embedder(options: LoadOptions) -> Embedder {
    let hub = Hub::new("sentence-transformers/all-MiniLM-L6-v2").unwrap();
    block_on(Embedder::load(&hub, options, |_| {})).unwrap()
}

fn embeddings_match_transformers(device: Device) {
    let cases: Vec<(String, Vec<f32>)> =
        serde_json::from_str(include_str!("../fixtures/embeddings.json")).unwrap();
    let texts: Vec<&str> = cases.iter().map(|(text, _)| text.as_str()).collect();
    for (quant, tolerance) in [(Quant::None, 0.0005), (Quant::Q8, 0.005)] {
        let mut embedder = embedder(LoadOptions { quant: Some(quant), ..unquantised(device) });
        let vectors = block_on(embedder.embed(&texts)).unwrap();
        assert_eq!(vectors.len(), cases.len());
        for (vector, (text, expected)) in vectors.iter().zip(&cases) {
            let worst = worst_difference(&vector[..expected.len()], expected);
            assert!(worst < tolerance, "{quant:?}, {text:?}: {worst}");
        }
    }
}

#[test]
fn a_question_finds_a_block_that_shares_no_word_with_it() {
    let mut collection = collect(notes(30));
    collection.put_block(edited(4, "Our puppy gets two bowls of kibble daily."));
    let request = Request {
        question: Some("What does the dog eat?".to_owned()),
        budget: Some(150),
        ..about(0)
    };
    let mut engine = load(&TinyModel::standard(), unquantised(Device::Cpu));
    assert!(!ids(&ask_on(&mut engine, &collection, &request)).contains(&&*block_id(4)));
    engine.set_embedder(embedder(unquantised(Device::Cpu)));
    assert!(ids(&ask_on(&mut engine, &collection, &request)).contains(&&*block_id(4)));
}
