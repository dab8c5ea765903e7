//! Checkpoints: every storage gives the same model, and a bad one gives an error that says why.

use std::fs;
use std::path::Path;

use safetensors::Dtype;
use serde_json::json;
use weftlm::{Device, ErrorCode};

use crate::oracle::Prediction;
use crate::support::compare::{assert_error, assert_scores_match};
use crate::support::requests::example;
use crate::support::{ask, load_folder, unquantised};
use crate::tiny::{Storage, TinyModel, edit_config};

on_both_backends!(every_storage_gives_the_same_model);

const SHARDED: Storage = Storage { dtype: Dtype::BF16, shards: 3 };

fn every_storage_gives_the_same_model(device: Device) {
    let model = TinyModel::standard();
    let expected = Prediction::of_continuation(&model, &example());
    let whole = [Dtype::F32, Dtype::F16, Dtype::BF16].map(|dtype| Storage { dtype, shards: 1 });
    for storage in whole.into_iter().chain([SHARDED]) {
        println!("{storage:?}");
        let mut engine = load_folder(model.write(storage).path(), unquantised(device)).unwrap();
        assert_scores_match(&ask(&mut engine, &example()), &expected);
    }
}

#[track_caller]
fn assert_load_fails(folder: &Path, code: ErrorCode, cause: &str) {
    assert_error(load_folder(folder, unquantised(Device::Cpu)), code, cause);
}

#[test]
fn a_missing_model_is_named() {
    let parent = tempfile::tempdir().unwrap();
    assert_load_fails(&parent.path().join("absent"), ErrorCode::ModelNotFound, "absent");
}

#[test]
fn a_missing_file_is_named() {
    for (storage, file) in [
        (Storage::default(), "config.json"),
        (Storage::default(), "tokenizer.json"),
        (Storage::default(), "model.safetensors"),
        (SHARDED, "model-00002-of-00003.safetensors"),
    ] {
        let folder = TinyModel::standard().write(storage);
        fs::remove_file(folder.path().join(file)).unwrap();
        assert_load_fails(folder.path(), ErrorCode::ModelNotFound, file);
    }
}

#[test]
fn a_truncated_file_is_named() {
    for file in ["model.safetensors", "config.json", "tokenizer.json"] {
        let folder = TinyModel::standard().write(Storage::default());
        let bytes = fs::read(folder.path().join(file)).unwrap();
        for length in [0, 5, 100, bytes.len() / 2, bytes.len() - 1] {
            fs::write(folder.path().join(file), &bytes[..length]).unwrap();
            assert_load_fails(folder.path(), ErrorCode::ModelDamaged, file);
        }
    }
}

#[test]
fn a_missing_misshapen_or_nan_tensor_is_named() {
    let name = "model.layers.1.mlp.up_proj.weight";
    let [mut missing, mut transposed, mut nan] = std::array::from_fn(|_| TinyModel::standard());
    missing.tensors.remove(name);
    transposed.tensor_mut(name).shape.reverse();
    nan.tensor_mut(name).values[1000] = f32::NAN;
    for model in [missing, transposed, nan] {
        assert_load_fails(model.write(Storage::default()).path(), ErrorCode::ModelDamaged, name);
    }
}

#[test]
fn an_unsupported_architecture_is_named() {
    let folder = TinyModel::standard().write(Storage::default());
    // Other architectures lack Llama's fields too, which must not be reported as damage.
    edit_config(folder.path(), |config| {
        *config = json!({ "model_type": "mamba", "architectures": ["MambaForCausalLM"] });
    });
    assert_load_fails(folder.path(), ErrorCode::UnsupportedModel, "mamba");
}

#[test]
fn an_unsupported_feature_is_named() {
    for (field, value, cause) in [
        ("hidden_act", json!("relu"), "relu"),
        ("rope_scaling", json!({ "rope_type": "dynamic", "factor": 2.0 }), "dynamic"),
    ] {
        let folder = TinyModel::standard().write(Storage::default());
        edit_config(folder.path(), |config| config[field] = value);
        assert_load_fails(folder.path(), ErrorCode::UnsupportedModel, cause);
    }
}
