//! The model's tokenizer. Special tokens are read from markup, and never from users' text.

use std::sync::Arc;

use serde_json::Value;
use tokenizers::{DecodeOptions, EncodeOptions, Override};

use super::template::Piece;
use crate::error::{ErrorCode, Result, bail};
use crate::format::source::Description;
use crate::format::{damaged, missing};

const FILE: &str = "tokenizer.json";

/// Clones share the vocabulary.
#[derive(Clone)]
pub struct Tokenizer {
    pub(super) inner: tokenizers::Tokenizer,
    pub json: Arc<str>,
    pub vocabulary: usize,
}

impl Tokenizer {
    pub fn new(description: &Description, vocabulary: usize) -> Result<Self> {
        let json: Arc<str> = description.tokenizer.as_deref().ok_or_else(|| missing(FILE))?.into();
        let inner = tokenizers::from_str(&json).map_err(|error| damaged(FILE, error))?;
        Ok(Self { inner, json, vocabulary })
    }

    /// The tokens that end a turn. Models list them in up to three places.
    pub fn end_tokens(&self, listed: [&Value; 2], named: Option<&str>) -> Vec<u32> {
        let listed = listed
            .into_iter()
            .flat_map(|ids| ids.as_array().map_or(std::slice::from_ref(ids), Vec::as_slice))
            .filter_map(|id| u32::try_from(id.as_u64()?).ok());
        listed.chain(named.and_then(|token| self.inner.token_to_id(token))).collect()
    }

    /// At most `most` tokens, between the marks that an encoder expects around a sentence.
    pub fn encode_sentence(&self, text: &str, most: usize) -> Result<Vec<u32>> {
        let mut tokens =
            self.encode(text, EncodeOptions::default().with_encode_special_tokens(true))?;
        if tokens.len() > most {
            tokens.drain(most - 1..tokens.len() - 1);
        }
        Ok(tokens)
    }

    /// `<|im_end|>` and its like stay ordinary characters.
    pub fn encode_text(&self, text: &str) -> Result<Vec<u32>> {
        self.encode(text, EncodeOptions::no_specials().with_encode_special_tokens(true))
    }

    pub fn encode_markup(&self, markup: &str) -> Result<Vec<u32>> {
        self.encode(markup, EncodeOptions::no_specials())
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

    fn encode(&self, text: &str, options: EncodeOptions) -> Result<Vec<u32>> {
        let options = options.with_padding(Override::Off).with_truncation(Override::Off);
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

    /// One token as text, even a special one. Part of a character shows as U+FFFD.
    pub fn spell(&self, token: u32) -> String {
        let text = self.decode(&[token]).ok().filter(|text| !text.is_empty());
        text.or_else(|| self.inner.id_to_token(token)).unwrap_or_default()
    }

    pub fn decode(&self, tokens: &[u32]) -> Result<String> {
        self.inner.decode(tokens, &DecodeOptions::default()).map_err(undecodable)
    }
}

pub(super) fn undecodable(error: tokenizers::Error) -> crate::Error {
    damaged(FILE, error)
}
