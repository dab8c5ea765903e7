//! Turns tokens into text as they arrive. It holds back half a character, and anything that may
//! yet become a stop string.

use tokenizers::{DecodeOptions, DecodeStream};

use super::tokenizer::{Tokenizer, undecodable};
use crate::error::Result;

pub struct TextStream {
    decoder: DecodeStream,
    /// Tokens that the decoder has given no text for yet.
    undecoded: Vec<u32>,
    stops: Vec<String>,
    text: String,
    taken: usize,
    ended: bool,
}

impl TextStream {
    /// Some tokenizers spell a token by what precedes it, which `before` supplies.
    pub fn new(tokenizer: &Tokenizer, before: Vec<u32>, stops: Vec<String>) -> Self {
        let decoder = tokenizer.inner.decode_stream(before, DecodeOptions::default());
        Self { decoder, undecoded: Vec::new(), stops, text: String::new(), taken: 0, ended: false }
    }

    /// Returns whether a stop string ended the text.
    pub fn push(&mut self, token: u32) -> Result<bool> {
        self.undecoded.push(token);
        if let Some(piece) = self.decoder.step(&[token]).map_err(undecodable)? {
            self.undecoded.clear();
            self.append(&piece);
        }
        Ok(self.ended)
    }

    /// No more tokens will come. A character that was cut short is dropped.
    pub fn end(&mut self, tokenizer: &Tokenizer) -> Result<()> {
        let rest = tokenizer.decode(&self.undecoded)?;
        self.append(rest.trim_end_matches(char::REPLACEMENT_CHARACTER));
        self.ended = true;
        Ok(())
    }

    fn append(&mut self, piece: &str) {
        self.text += piece;
        let untaken = &self.text[self.taken..];
        if let Some(stop) = self.stops.iter().filter_map(|stop| untaken.find(stop)).min() {
            self.text.truncate(self.taken + stop);
            self.ended = true;
        }
    }

    /// The text that is certain and has not been taken before.
    pub fn take(&mut self) -> String {
        let untaken = &self.text[self.taken..];
        let opens_stop =
            |at: &usize| self.stops.iter().any(|stop| stop.starts_with(&untaken[*at..]));
        let doubtful =
            untaken.char_indices().map(|(at, _)| at).find(opens_stop).filter(|_| !self.ended);
        let certain = &untaken[..doubtful.unwrap_or(untaken.len())];
        self.taken += certain.len();
        certain.to_owned()
    }

    pub fn text(&self) -> &str {
        &self.text
    }
}
