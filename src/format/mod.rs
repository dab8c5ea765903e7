//! A model's files, each read once from start to end. Fetching them is the host's business.

#[cfg(not(target_arch = "wasm32"))]
mod folder;
pub(crate) mod gguf;
#[cfg(all(feature = "cli", not(target_arch = "wasm32")))]
mod hub;
pub(crate) mod pack;
pub(crate) mod reader;
pub(crate) mod safetensors;
pub(crate) mod source;

use serde::de::DeserializeOwned;

#[cfg(not(target_arch = "wasm32"))]
pub use self::folder::Folder;
#[cfg(all(feature = "cli", not(target_arch = "wasm32")))]
pub use self::hub::Hub;
use crate::cache::Pending;
use crate::error::{Error, ErrorCode, Result, bail};

const MAX_TEXT_FILE_BYTES: usize = 256 << 20;

#[expect(async_fn_in_trait, reason = "an engine stays on one thread, so no future need be Send")]
pub trait ModelFiles {
    type Stream: ByteStream;

    /// `None` if the model has no such file.
    async fn open(&self, name: &str) -> Result<Option<Self::Stream>>;

    /// The model's one file, if it is a GGUF file or a pack and not a folder.
    async fn open_whole(&self) -> Result<Option<Self::Stream>> {
        Ok(None)
    }
}

/// Takes a pack, from start to end.
pub trait ByteSink {
    fn write<'a>(&'a self, bytes: &'a [u8]) -> Pending<'a, ()>;
}

#[expect(async_fn_in_trait, reason = "an engine stays on one thread, so no future need be Send")]
pub trait ByteStream {
    /// Returns how many bytes it wrote, which is 0 only at the end.
    async fn read(&mut self, buffer: &mut [u8]) -> Result<usize>;
}

pub(crate) fn missing(name: &str) -> Error {
    ErrorCode::ModelNotFound.because(format_args!("the model has no {name}"))
}

pub(crate) fn damaged(name: &str, cause: impl std::fmt::Display) -> Error {
    ErrorCode::ModelDamaged.because(format_args!("{name} is damaged: {cause}"))
}

pub(crate) async fn read_text(files: &impl ModelFiles, name: &str) -> Result<Option<String>> {
    let Some(mut stream) = files.open(name).await? else { return Ok(None) };
    let (mut bytes, mut chunk) = (Vec::new(), vec![0; 1 << 16]);
    while let count @ 1.. = stream.read(&mut chunk).await? {
        bytes.extend(&chunk[..count]);
        if bytes.len() > MAX_TEXT_FILE_BYTES {
            bail!(ModelDamaged, "{name} is over {} MiB", MAX_TEXT_FILE_BYTES >> 20);
        }
    }
    String::from_utf8(bytes).map(Some).map_err(|error| damaged(name, error))
}

pub(crate) async fn read_json<T: DeserializeOwned>(
    files: &impl ModelFiles,
    name: &str,
) -> Result<Option<T>> {
    let text = read_text(files, name).await?;
    text.map(|text| serde_json::from_str(&text).map_err(|error| damaged(name, error))).transpose()
}
