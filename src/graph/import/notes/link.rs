//! The two ways to write a link to a note: `[[name#heading|label]]` and `[label](path#heading)`.

use crate::graph::import::format::{Format, extension};
use crate::graph::import::wording::percent_decoded;

/// A list is needed because a note's name can hold a dot, as in `[[Node.js]]`.
const ATTACHMENTS: &[&str] = &[
    "avif",
    "base",
    "bmp",
    "canvas",
    "csv",
    "docx",
    "excalidraw",
    "flac",
    "gif",
    "html",
    "jpeg",
    "jpg",
    "json",
    "m4a",
    "mkv",
    "mov",
    "mp3",
    "mp4",
    "ogg",
    "pdf",
    "png",
    "pptx",
    "svg",
    "wav",
    "webm",
    "webp",
    "xlsx",
    "zip",
];

pub struct NoteLink {
    /// Empty for a link within the note.
    pub name: String,
    pub is_wikilink: bool,
    /// The path that a reference definition gives for a wikilink.
    pub defined_path: Option<String>,
}

impl NoteLink {
    /// Reads what is between the double brackets. Returns the link and the text that it shows.
    pub fn from_wikilink(inside: &str) -> (Self, String) {
        let (destination, label) = inside.split_once('|').unwrap_or((inside, ""));
        // In a table, the bar is escaped.
        let destination = destination.trim_end_matches('\\');
        let mut parts = destination.split('#').map(str::trim);
        let name = parts.next().unwrap_or_default();
        let link = Self { name: name.into(), is_wikilink: true, defined_path: None };
        let is_image_size = label.bytes().all(|byte| byte.is_ascii_digit() || byte == b'x');
        if label.trim().is_empty() || (is_image_size && link.is_to_attachment()) {
            let headings = parts.filter(|part| !part.starts_with('^'));
            let shown = [name].into_iter().chain(headings).filter(|part| !part.is_empty());
            return (link, shown.collect::<Vec<_>>().join(" > "));
        }
        (link, label.trim().into())
    }

    /// `None` for an address outside the folder, such as a web page's.
    pub fn from_url(url: &str) -> Option<Self> {
        let path = url.split(['#', '?']).next().unwrap_or_default();
        let has_scheme = path.split('/').next().is_some_and(|first| first.contains(':'));
        let is_external = has_scheme || path.starts_with("//") || path.starts_with("www.");
        let name = percent_decoded(path);
        (!is_external).then_some(Self { name, is_wikilink: false, defined_path: None })
    }

    pub fn is_to_attachment(&self) -> bool {
        match extension(&self.name) {
            Some(extension) if self.is_wikilink => ATTACHMENTS.contains(&&*extension),
            Some(_) => Format::of(&self.name) != Some(Format::Note),
            None => false,
        }
    }
}
