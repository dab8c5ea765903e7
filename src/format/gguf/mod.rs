//! GGUF, versions 2 and 3: one file with a model's settings, tokenizer, chat template and weights.

mod blocks;
mod describe;
mod header;
mod vocabulary;

pub use self::blocks::Blocks;
use super::ByteStream;
use super::reader::{Reader, Shard};
use super::source::Description;
use crate::error::Result;

pub const MAGIC: [u8; 4] = *b"GGUF";

/// After the magic. Tensors get the names that a Hugging Face checkpoint has for them.
pub async fn open<S: ByteStream>(mut reader: Reader<S>) -> Result<(Description, Shard<S>)> {
    let (metadata, mut tensors) = header::read(&mut reader).await?;
    let description = describe::describe(&metadata, &mut tensors)?;
    Ok((description, Shard { reader, tensors }))
}
