//! Opens a model in any of its forms: a folder of safetensors, a GGUF file or a pack.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::reader::{Reader, Shard};
use super::safetensors::Checkpoint;
use super::{ModelFiles, damaged, gguf, missing, pack, read_json, read_text};
use crate::error::Result;
use crate::quant::Quant;

const WHOLE: &str = "the model file";

/// All of a model but its weights, as the files of a Hugging Face folder have it.
#[derive(Default, Deserialize, Serialize)]
pub struct Description {
    pub config: Value,
    pub generation_config: Value,
    /// `tokenizer.json`
    pub tokenizer: Option<String>,
    pub tokenizer_config: Value,
    /// `chat_template.jinja`
    pub template: Option<String>,
}

pub enum Weights<'a, F: ModelFiles> {
    Safetensors(Checkpoint<'a, F>),
    Gguf(Shard<F::Stream>),
    /// Already quantised and laid out, and the checksum of all that came before.
    Packed(Reader<F::Stream>, Quant, u128),
}

pub async fn open<F: ModelFiles>(files: &F) -> Result<(Description, Weights<'_, F>)> {
    let Some(stream) = files.open_whole().await? else {
        return Ok((describe(files).await?, Weights::Safetensors(Checkpoint::new(files))));
    };
    let mut reader = Reader::new(WHOLE, stream);
    match reader.value().await? {
        gguf::MAGIC => gguf::open(reader).await.map(|(it, shard)| (it, Weights::Gguf(shard))),
        pack::MAGIC => {
            let (description, quant, checksum) = pack::read_header(&mut reader).await?;
            Ok((description, Weights::Packed(reader, quant, checksum)))
        }
        _ => Err(damaged(WHOLE, "it is not a GGUF file; give safetensors as their folder")),
    }
}

async fn describe(files: &impl ModelFiles) -> Result<Description> {
    let config = read_json(files, "config.json").await?.ok_or_else(|| missing("config.json"))?;
    let tokenizer_config: Value =
        read_json(files, "tokenizer_config.json").await?.unwrap_or_default();
    let is_apart = tokenizer_config["chat_template"].is_null();
    Ok(Description {
        config,
        generation_config: read_json(files, "generation_config.json").await?.unwrap_or_default(),
        tokenizer: read_text(files, "tokenizer.json").await?,
        tokenizer_config,
        template: if is_apart { read_text(files, "chat_template.jinja").await? } else { None },
    })
}
