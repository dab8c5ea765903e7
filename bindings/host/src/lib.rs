//! How values and errors cross to JavaScript. Values go as JSON, with the types in
//! `www/sdk/types.ts`.

#![forbid(unsafe_code)]

use js_sys::Reflect;
use serde::Serialize;
use wasm_bindgen::prelude::*;
use weftlm::{Error, ErrorCode};

pub fn to_json<T: Serialize>(value: &T) -> String {
    serde_json::to_string(value).expect_throw("results hold only plain data")
}

/// An `Error` with a `code`.
pub fn thrown(error: Error) -> JsValue {
    let thrown = js_sys::Error::new(&error.message);
    _ = Reflect::set(&thrown, &"code".into(), &error.code.to_string().into());
    thrown.into()
}

/// What one of the host's functions threw.
pub fn caught(code: ErrorCode, cause: &JsValue) -> Error {
    let message = Reflect::get(cause, &"message".into()).ok().and_then(|it| it.as_string());
    code.because(message.unwrap_or_else(|| format!("{cause:?}")))
}
