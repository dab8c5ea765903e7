//! Which tokens a JSON schema allows next, as a module that a page fetches only if it uses one.

#![forbid(unsafe_code)]

use std::sync::Arc;

use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{ApproximateTokEnv, TokEnv, TokRxInfo, TokTrie};
use llguidance::{Matcher, ParserFactory, token_bytes_from_tokenizer_json};
use serde_json::{Value, json};
use wasm_bindgen::prelude::*;

fn failed(cause: impl std::fmt::Display) -> JsError {
    JsError::new(cause.to_string().lines().next().unwrap_or_default())
}

/// One model's tokens, ready for any schema.
#[wasm_bindgen]
pub struct Vocabulary(ParserFactory);

#[wasm_bindgen]
impl Vocabulary {
    #[wasm_bindgen(constructor)]
    pub fn new(tokenizer: &str, end_token: u32) -> Result<Self, JsError> {
        let tokens =
            token_bytes_from_tokenizer_json(&serde_json::from_str(tokenizer)?).map_err(failed)?;
        let trie = TokTrie::from(&TokRxInfo::new(tokens.len() as u32, end_token), &tokens);
        let tokens: TokEnv = Arc::new(ApproximateTokEnv::new(trie));
        let mut factory = ParserFactory::new_simple(&tokens).map_err(failed)?;
        factory.quiet();
        Ok(Self(factory))
    }

    pub fn guide(&self, schema: &str) -> Result<Guide, JsError> {
        let mut schema: Value = serde_json::from_str(schema)?;
        if let Some(members) = schema.as_object_mut() {
            // Given the choice, a small model can write white space until it runs out of tokens.
            let spacing = json!({ "whitespace_flexible": false, "item_separator": ", ", "key_separator": ": " });
            members.entry("x-guidance").or_insert(spacing);
        }
        let parser =
            self.0.create_parser(TopLevelGrammar::from_json_schema(schema)).map_err(failed)?;
        Ok(Guide(Matcher::new(Ok(parser))))
    }
}

/// Follows one answer.
#[wasm_bindgen]
pub struct Guide(Matcher);

#[wasm_bindgen]
impl Guide {
    /// A bit for each token that may follow `taken`.
    pub fn allowed(&mut self, taken: Option<u32>) -> Result<Vec<u32>, JsError> {
        self.0.consume_tokens(taken.as_slice()).map_err(failed)?;
        Ok(self.0.compute_mask_or_eos().map_err(failed)?.as_slice().to_vec())
    }
}
