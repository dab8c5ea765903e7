//! Loading, asking and comparing, for all the tests.

pub mod compare;
pub mod notes;
pub mod requests;

use std::path::Path;

use pollster::block_on;
use weftlm::{Answer, Device, Engine, Folder, Hub, LoadOptions, Quant, Request, Result};

use crate::tiny::{Storage, TinyModel};

/// Makes a CPU test and a GPU test of each function that takes a device.
macro_rules! on_both_backends {
    ($($test:ident),+ $(,)?) => {
        mod cpu {
            $(#[test] fn $test() { super::$test(weftlm::Device::Cpu) })+
        }
        mod gpu {
            $(#[test] fn $test() { super::$test(weftlm::Device::Gpu) })+
        }
    };
}

pub const SMOL: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";
pub const GPT2: &str = "openai-community/gpt2";

pub fn unquantised(device: Device) -> LoadOptions {
    LoadOptions { device: Some(device), quant: Some(Quant::None), ..Default::default() }
}

pub fn load_folder(folder: &Path, options: LoadOptions) -> Result<Engine> {
    block_on(Engine::load(&Folder::new(folder), options, |_| {}))
}

pub fn load_hub(name: &str, options: LoadOptions) -> Engine {
    block_on(Engine::load(&Hub::new(name).unwrap(), options, |_| {})).unwrap()
}

pub fn load(model: &TinyModel, options: LoadOptions) -> Engine {
    load_folder(model.write(Storage::default()).path(), options).unwrap()
}

pub fn ask(engine: &mut Engine, request: &Request) -> Answer {
    block_on(engine.ask(request.clone())).unwrap()
}

pub fn score(engine: &mut Engine, request: &Request) -> Vec<f32> {
    ask(engine, request).logprobs.unwrap()
}
