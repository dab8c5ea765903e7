//! The model's tokenizer. Special tokens are read from markup, and never from users' text.

use serde_json::Value;
use tokenizers::{DecodeOptions, EncodeOptions, Override};

use super::template::{ChatTemplate, Piece};
use crate::error::{ErrorCode, Result, bail};
use crate::format::{ModelFiles, damaged, missing, read_json, read_text};
use crate::model::Config;

const FILE: &str = "tokenizer.json";

pub struct Tokenizer {
    pub(super) inner: tokenizers::Tokenizer,
    pub template: ChatTemplate,
    pub vocabulary: usize,
    end_tokens: Vec<u32>,
}

impl Tokenizer {
    pub async fn read(files: &impl ModelFiles, config: &Config) -> Result<Self> {
        let json = read_text(files, FILE).await?.ok_or_else(|| missing(FILE))?;
        let inner = tokenizers::from_str(&json).map_err(|error| damaged(FILE, error))?;
        let template = ChatTemplate::read(files).await?;
        let generation: Value =
            read_json(files, "generation_config.json").await?.unwrap_or_default();
        let listed = [&config.eos_token_id, &generation["eos_token_id"]]
            .into_iter()
            .flat_map(|ids| ids.as_array().map_or(std::slice::from_ref(ids), Vec::as_slice))
            .filter_map(|id| u32::try_from(id.as_u64()?).ok());
        let named = template.end_token().and_then(|token| inner.token_to_id(token));
        let end_tokens = listed.chain(named).collect();
        Ok(Self { inner, template, vocabulary: config.vocab_size, end_tokens })
    }

    pub fn is_end(&self, token: u32) -> bool {
        self.end_tokens.contains(&token)
    }

    /// `<|im_end|>` and its like stay ordinary characters.
    pub fn encode_text(&self, text: &str) -> Result<Vec<u32>> {
        self.encode(text, true)
    }

    pub fn encode_markup(&self, markup: &str) -> Result<Vec<u32>> {
        self.encode(markup, false)
    }

    /// The same tokens as for the pieces joined, unless some text would then turn into markup.
    pub fn encode_pieces(&self, pieces: &[Piece]) -> Result<Vec<u32>> {
        let (mut joined, mut apart, mut joins_safely) = (String::new(), Vec::new(), true);
        for piece in pieces {
            let (Piece::Markup(content) | Piece::Text(content)) = piece;
            let mut tokens = self.encode_markup(content)?;
            if let Piece::Text(text) = piece {
                let as_text = self.encode_text(text)?;
                joins_safely &= as_text == tokens;
                tokens = as_text;
            }
            joined += content;
            apart.extend(tokens);
        }
        if joins_safely { self.encode_markup(&joined) } else { Ok(apart) }
    }

    fn encode(&self, text: &str, specials_as_text: bool) -> Result<Vec<u32>> {
        let options = EncodeOptions::no_specials()
            .with_encode_special_tokens(specials_as_text)
            .with_padding(Override::Off)
            .with_truncation(Override::Off);
        let encodings = self.inner.encode(text, &options).wait().map_err(|error| {
            ErrorCode::InvalidRequest.because(format_args!("cannot tokenise the text: {error}"))
        })?;
        let tokens: Vec<u32> =
            encodings.iter().flat_map(|encoding| encoding.ids()).copied().collect();
        if let Some(token) = tokens.iter().find(|&&token| token as usize >= self.vocabulary) {
            bail!(
                ModelDamaged,
                "{FILE} gives token {token}, but the model has {}",
                self.vocabulary
            );
        }
        Ok(tokens)
    }

    pub fn decode(&self, tokens: &[u32]) -> Result<String> {
        self.inner.decode(tokens, &DecodeOptions::default()).map_err(undecodable)
    }
}

pub(super) fn undecodable(error: tokenizers::Error) -> crate::Error {
    damaged(FILE, error)
}
