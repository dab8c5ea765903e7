//! What can be known of a block on its own. It is kept until the block's text changes.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_128;

use crate::graph::words::{Shape, Term, Word, counted, terms, words};
use crate::graph::{Block, Splitter};

pub const MAX_TITLE_WORDS: usize = 16;

pub struct Analysis {
    /// Empty if the block has no title.
    pub title: Vec<Word>,
    pub parts: Vec<Content>,
}

pub struct Content {
    pub range: Range<usize>,
    pub text: String,
    pub hash: u128,
    pub words: Box<[Word]>,
    pub terms: Box<[(Term, u32)]>,
}

impl Analysis {
    pub fn new(block: &Block, splitter: Splitter) -> Self {
        let title = title(block).unwrap_or_default();
        let content = |range: Range<usize>| {
            let (first, text) = (range.start == 0, &block.text[range.clone()]);
            let text = match text.len() == block.text.len() {
                true => text.to_owned(),
                false if first || title.is_empty() => text.trim_end().to_owned(),
                // A later part may be read alone, so it must say what it is about.
                false => format!("{title}\n{}", text.trim_end()),
            };
            // Exact copies are kept, as spare capacity would double a large collection's memory.
            let words = words(&text);
            Content {
                hash: xxh3_128(text.as_bytes()),
                terms: counted(terms(&words))[..].into(),
                words: words[..].into(),
                text,
                range,
            }
        };
        // "Mercury (planet)" is mentioned as "Mercury".
        let mut name = words(title.split(" (").next().unwrap_or(title));
        if name.iter().all(|word| word.shape == Shape::Filler) {
            name.clear();
        }
        Self { title: name, parts: splitter.split(&block.text).into_iter().map(content).collect() }
    }
}

/// The title given, or a short first line or lead-in, or the id if the text opens with it.
fn title(block: &Block) -> Option<&str> {
    let is_short = |title: &&str| title.len() <= 200 && words(title).len() <= MAX_TITLE_WORDS;
    let first_line =
        block.text.split_once('\n').map(|(line, _)| line.trim_start_matches('#').trim());
    let heading = first_line.filter(|line| !line.ends_with(['.', '!', '?', '。']));
    let lead_in = block
        .text
        .split_once(": ")
        .map(|(lead, _)| lead)
        .filter(|lead| !lead.contains(['.', '\n']));
    let id = block.text.starts_with(&block.id).then_some(block.id.as_str());
    [block.title.as_deref(), heading, lead_in, id].into_iter().flatten().find(is_short)
}
