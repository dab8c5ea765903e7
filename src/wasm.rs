//! The JavaScript boundary. `www/sdk` wraps it; values have the types in `www/sdk/types.ts`.

use std::cell::Cell;
use std::rc::Rc;

use js_sys::{Function, Promise, Reflect, Uint8Array};
use serde::Serialize;
use serde::de::DeserializeOwned;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, future_to_promise};
use web_sys::{ReadableStream, ReadableStreamDefaultReader, ReadableStreamReadResult};

use crate::error::{Error, ErrorCode, Result, bail};
use crate::format::{ByteStream, ModelFiles};

/// `open` takes a file's name and resolves to a stream of it, or to null if there is none.
#[wasm_bindgen]
pub async fn load(open: Function, options: JsValue, on_progress: Function) -> Result<Engine> {
    let report = |progress| _ = on_progress.call1(&JsValue::NULL, &to_js(&progress));
    let engine = crate::Engine::load(&HostFiles(open), from_js(options)?, report).await?;
    Ok(Engine(Rc::new(Cell::new(Some(Box::new(engine))))))
}

/// A call takes the engine out while it works, so that no borrow is held across an await.
#[wasm_bindgen]
pub struct Engine(Rc<Cell<Option<Box<crate::Engine>>>>);

#[wasm_bindgen]
impl Engine {
    pub fn info(&self) -> Result<JsValue> {
        self.with(|engine| Ok(to_js(engine.info())))
    }

    pub fn start(&self, request: JsValue) -> Result<Promise> {
        self.spawn(async |engine| engine.start(from_js(request)?).await)
    }

    pub fn step(&self) -> Result<Promise> {
        self.spawn(async |engine| engine.step().await)
    }

    pub fn cancel(&self) -> Result<()> {
        self.with(|engine| {
            engine.cancel();
            Ok(())
        })
    }

    pub fn bench(&self, options: JsValue) -> Result<Promise> {
        self.spawn(async |engine| engine.bench(from_js(options)?).await)
    }

    fn take(&self) -> Result<Box<crate::Engine>> {
        self.0.take().ok_or_else(|| ErrorCode::InvalidRequest.because("the engine is still busy"))
    }

    fn with<T>(&self, work: impl FnOnce(&mut crate::Engine) -> Result<T>) -> Result<T> {
        let mut engine = self.take()?;
        let result = work(&mut engine);
        self.0.set(Some(engine));
        result
    }

    fn spawn<T: Serialize>(
        &self,
        work: impl AsyncFnOnce(&mut crate::Engine) -> Result<T> + 'static,
    ) -> Result<Promise> {
        let (mut engine, home) = (self.take()?, self.0.clone());
        Ok(future_to_promise(async move {
            let result = work(&mut engine).await;
            home.set(Some(engine));
            Ok(to_js(&result?))
        }))
    }
}

struct HostFiles(Function);

impl ModelFiles for HostFiles {
    type Stream = HostStream;

    async fn open(&self, name: &str) -> Result<Option<HostStream>> {
        let failed = |cause| host_failed(name, &cause);
        let opening = self.0.call1(&JsValue::NULL, &name.into()).map_err(failed)?;
        let stream = JsFuture::from(Promise::resolve(&opening)).await.map_err(failed)?;
        if stream.is_null() {
            return Ok(None);
        }
        let reader = ReadableStreamDefaultReader::new(stream.unchecked_ref::<ReadableStream>());
        let unread = Uint8Array::new_with_length(0);
        Ok(Some(HostStream { name: name.to_owned(), reader: reader.map_err(failed)?, unread }))
    }
}

struct HostStream {
    name: String,
    reader: ReadableStreamDefaultReader,
    unread: Uint8Array,
}

impl ByteStream for HostStream {
    async fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        while self.unread.length() == 0 {
            let next = JsFuture::from(self.reader.read()).await;
            let next: ReadableStreamReadResult =
                next.map_err(|cause| host_failed(&self.name, &cause))?.unchecked_into();
            if next.get_done() == Some(true) {
                return Ok(0);
            }
            self.unread = next.get_value().unchecked_into();
        }
        let count = self.unread.length().min(buffer.len() as u32);
        self.unread.subarray(0, count).copy_to(&mut buffer[..count as usize]);
        self.unread = self.unread.subarray(count, self.unread.length());
        Ok(count as usize)
    }
}

impl Drop for HostStream {
    /// A load that fails must not go on downloading.
    fn drop(&mut self) {
        let cancelled = JsFuture::from(self.reader.cancel());
        wasm_bindgen_futures::spawn_local(async { _ = cancelled.await });
    }
}

fn host_failed(name: &str, cause: &JsValue) -> Error {
    let message =
        Reflect::get(cause, &"message".into()).ok().and_then(|message| message.as_string());
    let message = message.unwrap_or_else(|| format!("{cause:?}"));
    ErrorCode::Io.because(format_args!("cannot read {name}: {message}"))
}

impl From<Error> for JsValue {
    fn from(error: Error) -> Self {
        let thrown = js_sys::Error::new(&error.message);
        _ = Reflect::set(&thrown, &"code".into(), &to_js(&error.code));
        thrown.into()
    }
}

fn to_js(value: &impl Serialize) -> JsValue {
    let serializer = serde_wasm_bindgen::Serializer::json_compatible();
    value.serialize(&serializer).expect_throw("results hold only plain data")
}

/// Goes by way of JSON values, because a direct read would overlook misspelt fields.
fn from_js<T: DeserializeOwned>(value: JsValue) -> Result<T> {
    // JSON has no NaN or infinity. They would turn into null, and so into a default.
    for entry in value.dyn_ref().map(js_sys::Object::entries).into_iter().flatten() {
        let [name, field] = [0, 1].map(|at| js_sys::Array::from(&entry).get(at));
        if let Some((name, number)) = name.as_string().zip(field.as_f64())
            && !number.is_finite()
        {
            bail!(InvalidRequest, "{name} is {number}; it must be a finite number");
        }
    }
    let json = serde_wasm_bindgen::from_value(value);
    crate::from_json(json.map_err(|error| ErrorCode::InvalidRequest.because(error))?)
}
