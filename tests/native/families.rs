//! Qwen2, Qwen3 and Llama 3's RoPE against transformers, from safetensors, GGUF and packs.
//! `scripts/families.py` writes the checkpoints and the expected values.

use std::cell::RefCell;
use std::fs;
use std::path::{Path, PathBuf};

use pollster::block_on;
use serde::Deserialize;
use tempfile::NamedTempFile;
use weftlm::{
    ByteSink, Device, Engine, ErrorCode, Folder, LoadOptions, Pending, Quant, Request, Result,
};

use crate::support::compare::{
    LOGPROB_TOLERANCE, assert_error, assert_identical, worst_difference,
};
use crate::support::requests::example;
use crate::support::{ask, load_folder, score, unquantised};

on_both_backends!(each_family_matches_transformers_in_both_formats);

#[derive(Deserialize)]
struct Case {
    family: String,
    request: Request,
    tokens: Vec<u32>,
    logprobs: Vec<f64>,
}

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/families").join(name)
}

fn load_bytes(bytes: &[u8]) -> Result<Engine> {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    load_folder(file.path(), unquantised(Device::Cpu))
}

fn each_family_matches_transformers_in_both_formats(device: Device) {
    for case in
        serde_json::from_str::<Vec<Case>>(include_str!("../fixtures/families.json")).unwrap()
    {
        for name in [case.family.clone(), case.family + ".gguf"] {
            let engine = &mut load_folder(&fixture(&name), unquantised(device)).unwrap();
            assert_eq!(
                engine.tokenize(case.request.prompt.as_ref().unwrap()).unwrap(),
                case.tokens,
                "{name}"
            );
            let worst = worst_difference(&score(engine, &case.request), &case.logprobs);
            println!("{name} on {device:?}: {worst:.5}");
            assert!(worst < LOGPROB_TOLERANCE, "{name}");
            let chat = Request {
                question: Some("Why?".into()),
                max_tokens: Some(1),
                ..Request::default()
            };
            assert_eq!(
                ask(engine, &chat).usage.prompt_tokens,
                engine.tokenize("Why?").unwrap().len() + 1
            );
        }
    }
}

#[test]
fn a_bad_gguf_file_is_refused_with_its_cause() {
    let sound = fs::read(fixture("qwen2.gguf")).unwrap();
    let edited =
        |at: usize, bytes: &[u8]| [&sound[..at], bytes, &sound[at + bytes.len()..]].concat();
    let find = |text: &[u8]| sound.windows(text.len()).position(|it| it == text).unwrap();
    // The name is followed by the number of dimensions, two sizes and the type.
    let embedding = find(b"token_embd.weight") + b"token_embd.weight".len();
    for (bytes, code, cause) in [
        (sound[..sound.len() - 100].to_vec(), ErrorCode::ModelDamaged, "truncated"),
        (sound[..300].to_vec(), ErrorCode::ModelDamaged, "truncated"),
        (edited(0, b"PK"), ErrorCode::ModelDamaged, "not a GGUF file"),
        (edited(4, &[1]), ErrorCode::UnsupportedModel, "version 1"),
        (edited(8, &[255; 8]), ErrorCode::ModelDamaged, "at most 65536"),
        (edited(find(b"qwen2"), b"mamba"), ErrorCode::UnsupportedModel, "mamba"),
        (edited(embedding + 4, &[255; 8]), ErrorCode::ModelDamaged, "a size of"),
        (edited(embedding + 20, &[10]), ErrorCode::UnsupportedModel, "Q2_K"),
        (edited(embedding + 20, &[14]), ErrorCode::ModelDamaged, "not whole"),
    ] {
        assert_error(load_bytes(&bytes), code, cause);
    }
    let mut rng = fastrand::Rng::with_seed(1);
    let refused = (0..300)
        .filter(|_| load_bytes(&edited(rng.usize(..embedding + 1200), &[rng.u8(..)])).is_err());
    assert!(refused.count() > 100, "damage to a header is mostly noticed, and never a panic");
}

#[derive(Default)]
struct Pack(RefCell<Vec<u8>>);

impl ByteSink for Pack {
    fn write<'a>(&'a self, bytes: &'a [u8]) -> Pending<'a, ()> {
        self.0.borrow_mut().extend(bytes);
        Box::pin(async { Ok(()) })
    }
}

#[test]
fn a_pack_gives_the_same_model_or_is_refused() {
    let (pack, options) =
        (Pack::default(), LoadOptions { quant: Some(Quant::Q4), ..unquantised(Device::Cpu) });
    let files = Folder::new(fixture("llama.gguf"));
    let original =
        &mut block_on(Engine::load_and_pack(&files, options, Some(&pack), |_| {})).unwrap();
    let pack = pack.0.into_inner();
    let packed = &mut load_bytes(&pack).unwrap();
    assert_eq!((packed.info().quant, &packed.info().id), (Quant::Q4, &original.info().id));
    assert_identical(&ask(packed, &example()), &ask(original, &example()));
    for at in (0..pack.len()).step_by(211) {
        let mut flipped = pack.clone();
        flipped[at] ^= 4;
        assert!(load_bytes(&flipped).is_err(), "a flipped bit at {at} went unnoticed");
    }
}
