//! The importers, as a module of their own, which a page fetches only if it imports files.

#![forbid(unsafe_code)]

use wasm_bindgen::prelude::*;
use weftlm::graph::import::{File, import, import_facts, is_importable};
use weftlm_host::{thrown, to_json};

#[wasm_bindgen]
#[derive(Default)]
pub struct Importer(Vec<File>);

#[wasm_bindgen]
impl Importer {
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    pub fn wants(path: &str) -> bool {
        is_importable(path)
    }

    pub fn add(&mut self, path: String, bytes: Vec<u8>) {
        self.0.push(File { path, bytes });
    }

    pub fn graph(&self) -> Result<String, JsValue> {
        let import = import(&self.0).map_err(thrown)?;
        Ok(format!(
            r#"{{"graph":{},"missingLinks":{}}}"#,
            to_json(&import.graph),
            import.missing_links
        ))
    }

    pub fn facts(&self) -> Result<String, JsValue> {
        Ok(to_json(&import_facts(&self.0).map_err(thrown)?))
    }
}
