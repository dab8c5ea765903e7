//! A file as text, and places in it for error messages.

use std::borrow::Cow;
use std::fmt::Display;

use super::File;
use super::format::Format;
use super::wording::composed;
use crate::error::{Error, ErrorCode, Result};

pub struct Document<'a> {
    pub path: String,
    pub format: Format,
    /// Every line ends in a plain `\n`.
    pub text: Cow<'a, str>,
    has_undecodable_bytes: bool,
}

impl<'a> Document<'a> {
    /// Never fails, because a file that turns out to be no part of the graph may hold anything.
    pub fn decode(file: &'a File, format: Format) -> Self {
        // A byte-order mark may make it UTF-16.
        let (mut text, _, has_undecodable_bytes) = encoding_rs::UTF_8.decode(&file.bytes);
        if text.contains('\r') {
            text = text.replace("\r\n", "\n").replace('\r', "\n").into();
        }
        let path = composed(file.path.trim_start_matches("./")).into_owned();
        Self { path, format, text, has_undecodable_bytes }
    }

    pub fn check_readable(&self) -> Result<()> {
        if self.has_undecodable_bytes {
            let place = self.at(self.text.find('\u{fffd}').unwrap_or_default());
            return Err(place.error("not UTF-8 text; save the file as UTF-8"));
        }
        if let Some(offset) = self.text.find('\0') {
            return Err(self.at(offset).error("a NUL byte; save the file as UTF-8 text"));
        }
        // An empty note is ordinary, but empty data is what a failed export leaves.
        if self.format != Format::Note && self.text.trim().is_empty() {
            return Err(self.at(0).error("the file is empty"));
        }
        Ok(())
    }

    pub fn at(&self, offset: usize) -> Place<'_> {
        Place { document: self, offset }
    }

    /// The place of a slice of this document's text.
    pub fn place_of(&self, part: &str) -> Place<'_> {
        self.at(part.as_ptr().addr().saturating_sub(self.text.as_ptr().addr()))
    }

    pub fn error_on_line(&self, line: impl Display, cause: impl Display) -> Error {
        ErrorCode::InvalidGraph.because(format_args!("{}, line {line}: {cause}", self.path))
    }
}

/// Holds an offset, so that lines are counted only when something is wrong.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    document: &'a Document<'a>,
    offset: usize,
}

impl Place<'_> {
    pub fn line(self) -> usize {
        1 + self.document.text.bytes().take(self.offset).filter(|&byte| byte == b'\n').count()
    }

    pub fn error(self, cause: impl Display) -> Error {
        self.document.error_on_line(self.line(), cause)
    }

    /// Refuses a `count` of `things` that is past its `limit`.
    pub fn limit(self, count: usize, limit: usize, things: &str) -> Result<()> {
        if count > limit {
            return Err(self.error(format_args!("over the limit of {limit} {things}")));
        }
        Ok(())
    }
}
