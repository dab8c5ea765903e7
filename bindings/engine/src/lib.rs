//! The engine's JavaScript boundary, which `www/sdk` wraps.

#![forbid(unsafe_code)]

mod host;
mod session;
#[cfg(target_feature = "atomics")]
mod threads;

use std::cell::Cell;
use std::rc::Rc;

use js_sys::{Function, Promise, Uint32Array};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::future_to_promise;
use weftlm::kb::Calibration;
use weftlm::{ByteSink, Embedder, ErrorCode, Result};
use weftlm_host::{caught, thrown, to_json};

use self::host::{Host, Source};
use self::session::{Session, parse};

#[wasm_bindgen]
pub async fn load(
    source: Source,
    options: String,
    host: Host,
) -> std::result::Result<Engine, JsValue> {
    let (options, report) = (parse(&options).map_err(thrown)?, |it| host.report(&to_json(&it)));
    let sink = source.packs().then_some(&source as &dyn ByteSink);
    let engine =
        weftlm::Engine::load_and_pack(&source, options, sink, report).await.map_err(thrown)?;
    Ok(Engine(Rc::new(Cell::new(Some(Box::new(Session::new(engine, host)))))))
}

/// A call takes the session out while it works, so that no borrow is held across an await.
#[wasm_bindgen]
pub struct Engine(Rc<Cell<Option<Box<Session>>>>);

#[wasm_bindgen]
impl Engine {
    /// Resolves to JSON. `Session::call` has the names.
    pub fn call(&self, name: String, input: String) -> Promise {
        self.spawn(async move |session| session.call(&name, &input).await)
    }

    #[wasm_bindgen(js_name = loadEmbedder)]
    pub fn load_embedder(&self, source: Source, options: String) -> Promise {
        self.spawn(async move |Session { engine, host, .. }| {
            let sink = source.packs().then_some(&source as &dyn ByteSink);
            let report = |it| host.report(&to_json(&it));
            engine.set_embedder(
                Embedder::load_and_pack(&source, parse(&options)?, sink, report).await?,
            );
            Ok(String::new())
        })
    }

    #[wasm_bindgen(js_name = setCalibration)]
    pub fn set_calibration(&self, bytes: Vec<u8>) -> Promise {
        self.spawn(async move |session| {
            session.engine.set_calibration(Calibration::from_bytes(&bytes)?).map(|()| String::new())
        })
    }

    /// `allowed` takes the last token, if any, and returns a `Uint32Array` with a bit for each.
    pub fn constrain(&self, allowed: Function) -> Promise {
        let constraint =
            move |taken: Option<u32>| match allowed.call1(&JsValue::NULL, &taken.into()) {
                Ok(bits) => Ok(bits.unchecked_into::<Uint32Array>().to_vec()),
                Err(cause) => Err(caught(ErrorCode::InvalidRequest, &cause)),
            };
        self.spawn(async |session| {
            session.engine.constrain(Box::new(constraint)).map(|()| String::new())
        })
    }

    fn spawn(&self, work: impl AsyncFnOnce(&mut Session) -> Result<String> + 'static) -> Promise {
        let home = self.0.clone();
        future_to_promise(async move {
            let mut session = home.take().expect_throw("the SDK makes one call at a time");
            let result = work(&mut session).await;
            home.set(Some(session));
            result.map(JsValue::from).map_err(thrown)
        })
    }
}
