//! A model's own feed-forward layers as KBs.

use pollster::block_on;
use weftlm::kb::{Entries, Mode};
use weftlm::{Device, Engine, EntryScale, ErrorCode, Request};

use crate::support::compare::{
    LOGPROB_TOLERANCE, assert_error, assert_identical, worst_difference,
};
use crate::support::requests::{example, generating, raw};
use crate::support::{GPT2, SMOL, ask, load, load_hub, score, unquantised};
use crate::tiny::{Shape, TinyModel};

on_both_backends!(
    a_tiny_model_is_its_unfolded_layers_in_every_mode,
    real_models_are_their_unfolded_layers,
    scaling_an_entry_equals_scaling_its_value,
    inspection_finds_the_strongest_entries,
);

fn biased() -> TinyModel {
    TinyModel::random(Shape { mlp_bias: true, ..Shape::default() })
}

fn unfold_all(engine: &mut Engine, mode: Mode) {
    for layer in 0..engine.info().layers {
        let (mut entries, view) = block_on(engine.unfold(layer)).unwrap();
        engine.plug(layer, &mut entries, &view, mode).unwrap();
    }
}

fn a_tiny_model_is_its_unfolded_layers_in_every_mode(device: Device) {
    let own = score(&mut load(&biased(), unquantised(device)), &example());
    for mode in [Mode::Direct, Mode::Folded, Mode::Retrieved { top_k: 107 }] {
        let engine = &mut load(&biased(), unquantised(device));
        unfold_all(engine, mode);
        assert!(worst_difference(&score(engine, &example()), &own) < LOGPROB_TOLERANCE, "{mode:?}");
    }
    let engine = &mut load(&biased(), unquantised(device));
    score(engine, &example());
    let (entries, view) = block_on(engine.unfold(0)).unwrap();
    engine
        .plug(0, &mut Entries::new(entries.rows()[..50].to_vec()).unwrap(), &view, Mode::Direct)
        .unwrap();
    assert!(worst_difference(&score(engine, &example()), &own) > 0.3, "the entries must matter");
}

fn real_models_are_their_unfolded_layers(device: Device) {
    let request =
        Request { continuation: Some(" a clean cloth.".into()), ..raw("Wrap the bread in") };
    for name in [GPT2, SMOL] {
        let engine = &mut load_hub(name, unquantised(device));
        let own = score(engine, &request);
        unfold_all(engine, Mode::Direct);
        let worst = worst_difference(&score(engine, &request), &own);
        println!("{name} on {device:?}, unfolded: {worst:.5}");
        assert!(worst < LOGPROB_TOLERANCE);
    }
}

fn scaling_an_entry_equals_scaling_its_value(device: Device) {
    let scales = [(0, 3, 0.0), (0, 106, -4.0), (2, 40, 6.0)]
        .map(|(layer, entry, scale)| EntryScale { layer, entry, scale });
    let mut edited = biased();
    for EntryScale { layer, entry, scale } in scales {
        let values =
            &mut edited.tensor_mut(&format!("model.layers.{layer}.mlp.down_proj.weight")).values;
        values[entry..].iter_mut().step_by(107).for_each(|value| *value *= scale);
    }
    let expected = score(&mut load(&edited, unquantised(device)), &example());
    let engine = &mut load(&biased(), unquantised(device));
    // Neither may take the other's KV from the cache.
    let own = ask(engine, &example());
    let scaled = score(engine, &Request { scales: Some(scales.into()), ..example() });
    assert!(worst_difference(&scaled, &expected) < LOGPROB_TOLERANCE);
    assert!(worst_difference(&scaled, own.logprobs.as_ref().unwrap()) > 0.3);
    assert_identical(&ask(engine, &example()), &own);

    for (layer, entry, cause) in [(3, 0, "no layer 3"), (0, 107, "no entry 107")] {
        let scales = Some(vec![EntryScale { layer, entry, scale: 0.0 }]);
        assert_error(
            block_on(engine.ask(Request { scales, ..example() })),
            ErrorCode::InvalidRequest,
            cause,
        );
    }
}

fn inspection_finds_the_strongest_entries(device: Device) {
    // In the last layer, entry 5 always fires hard and negatively, and its value is -"q".
    let mut model = biased();
    let token = crate::tiny::tokens::encode("q")[0] as usize;
    let readout = model.tensors[model.unembedding()].row(token).to_vec();
    let gains = model.tensors["model.norm.weight"].values.clone();
    for (part, bias) in [("gate", 8.0), ("up", -5.0)] {
        model.tensor_mut(&format!("model.layers.2.mlp.{part}_proj.weight")).values[5 * 72..][..72]
            .fill(0.0);
        model.tensor_mut(&format!("model.layers.2.mlp.{part}_proj.bias")).values[5] = bias;
    }
    let values = &mut model.tensor_mut("model.layers.2.mlp.down_proj.weight").values;
    (0..72).for_each(|at| values[at * 107 + 5] = -readout[at] * gains[at].signum() / 100.0);

    let (engine, request) = (&mut load(&model, unquantised(device)), generating(&example(), 11));
    let answer = ask(engine, &Request { inspect: Some(4), ..request.clone() });
    assert_identical(&answer, &ask(engine, &request));
    let trace = answer.trace.unwrap();
    assert_eq!(trace.len(), 11);
    for entries in trace.iter().map(|token| token.entries.as_ref().unwrap()) {
        assert_eq!(
            entries.iter().map(|it| it.layer).collect::<Vec<_>>(),
            [[0; 4], [1; 4], [2; 4]].concat()
        );
        assert!(entries.chunks(4).all(|layer| layer.is_sorted_by_key(|it| -it.weight.abs())));
        assert_eq!((entries[8].entry, &*entries[8].promotes[0]), (5, "q"));
        assert!((entries[8].weight + 40.0 / (1.0 + (-8.0_f32).exp())).abs() < 1e-3);
    }
    assert_ne!(trace[3].entries, trace[4].entries);
}
