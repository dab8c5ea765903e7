//! What JavaScript does for the engine: files, storage, pauses and progress.

use js_sys::{Promise, Uint8Array};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use weftlm::{ByteSink, ByteStream, ErrorCode, ModelFiles, Pending, Result, Store};
use weftlm_host::caught;

/// A pack goes to the host in pieces of this size, so that no matrix is in memory twice.
const PIECE_BYTES: usize = 1 << 20;

// `www/sdk/service/wasm.ts` describes these.
#[wasm_bindgen]
extern "C" {
    pub type Source;
    #[wasm_bindgen(method, js_name = open)]
    fn open_file(this: &Source, name: Option<&str>) -> Promise;
    #[wasm_bindgen(method, getter)]
    pub fn packs(this: &Source) -> bool;
    #[wasm_bindgen(method)]
    fn pack(this: &Source, bytes: Uint8Array) -> Promise;

    type Chunks;
    #[wasm_bindgen(method)]
    fn next(this: &Chunks) -> Promise;

    #[derive(Clone)]
    pub type Host;
    #[wasm_bindgen(method)]
    pub fn report(this: &Host, progress: &str);
    #[wasm_bindgen(method, js_name = pause)]
    fn pause_work(this: &Host) -> Promise;
    #[wasm_bindgen(method, js_name = get)]
    fn get_record(this: &Host, name: &str) -> Promise;
    #[wasm_bindgen(method, js_name = put)]
    fn put_record(this: &Host, name: &str, record: Uint8Array) -> Promise;
}

/// `None` for null.
async fn settled<T: JsCast>(promise: Promise, code: ErrorCode) -> Result<Option<T>> {
    let value = JsFuture::from(promise).await.map_err(|cause| caught(code, &cause))?;
    Ok((!value.is_null()).then(|| value.unchecked_into()))
}

impl Source {
    async fn stream(&self, name: Option<&str>) -> Result<Option<Stream>> {
        let chunks = settled(self.open_file(name), ErrorCode::Io).await?;
        Ok(chunks.map(|chunks| Stream { chunks, unread: Uint8Array::new_with_length(0) }))
    }
}

impl ModelFiles for Source {
    type Stream = Stream;

    async fn open(&self, name: &str) -> Result<Option<Stream>> {
        self.stream(Some(name)).await
    }

    async fn open_whole(&self) -> Result<Option<Stream>> {
        self.stream(None).await
    }
}

impl ByteSink for Source {
    fn write<'a>(&'a self, bytes: &'a [u8]) -> Pending<'a, ()> {
        Box::pin(async move {
            for piece in bytes.chunks(PIECE_BYTES) {
                settled::<JsValue>(self.pack(piece.into()), ErrorCode::Io).await?;
            }
            Ok(())
        })
    }
}

pub struct Stream {
    chunks: Chunks,
    unread: Uint8Array,
}

impl ByteStream for Stream {
    async fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        while self.unread.length() == 0 {
            let Some(chunk) = settled(self.chunks.next(), ErrorCode::Io).await? else {
                return Ok(0);
            };
            self.unread = chunk;
        }
        let count = self.unread.length().min(buffer.len() as u32);
        self.unread.subarray(0, count).copy_to(&mut buffer[..count as usize]);
        self.unread = self.unread.subarray(count, self.unread.length());
        Ok(count as usize)
    }
}

impl Host {
    pub fn pause(&self) -> Pending<'static, ()> {
        let paused = settled::<JsValue>(self.pause_work(), ErrorCode::Cancelled);
        Box::pin(async { paused.await.map(drop) })
    }
}

impl Store for Host {
    fn get<'a>(&'a self, name: &'a str) -> Pending<'a, Option<Vec<u8>>> {
        let record = settled::<Uint8Array>(self.get_record(name), ErrorCode::Io);
        Box::pin(async { Ok(record.await?.map(|record| record.to_vec())) })
    }

    fn put<'a>(&'a self, name: &'a str, record: Vec<u8>) -> Pending<'a, ()> {
        let written = settled::<JsValue>(self.put_record(name, record[..].into()), ErrorCode::Io);
        Box::pin(async { written.await.map(drop) })
    }
}
