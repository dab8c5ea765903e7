//! Cuts a long text into parts.

use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::words::{terms, words};

/// Sizes are in quarters of a token, roughly, so that parts are the same for every model.
const MOST: usize = 4 * 256;
const LEAST: usize = MOST / 4;
/// Added to every word's count. Halves with no word in common then diverge by about 0.34, just past
/// the default threshold; adding 1 would leave them at 0.23.
const SMOOTHING: f32 = 0.75;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Splitter {
    /// Long texts are cut at headings, or else paragraphs, lines, sentences or words.
    #[default]
    Plain,
    /// Parts are also halved while their halves' words differ by a KL divergence above this.
    Adaptive(f32),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Break {
    Character,
    Word,
    Sentence,
    Line,
    Paragraph,
    Heading,
}

impl Splitter {
    pub const DEFAULT_DIVERGENCE: f32 = 0.3;

    /// Byte ranges that cover `text`, in order.
    pub fn split(self, text: &str) -> Vec<Range<usize>> {
        let (mut parts, mut start, mut in_code) = (Vec::new(), 0, false);
        while start < text.len() {
            let rest = &text[start..];
            let length = if sized(rest).any(|(_, size)| size > MOST) {
                let fitting = breaks(rest, in_code).take_while(|&(_, size, _)| size <= MOST);
                let best =
                    fitting.filter(|&(_, size, _)| size >= LEAST).max_by_key(|&(.., kind)| kind);
                best.map_or(rest.len(), |(at, ..)| at)
            } else {
                rest.len()
            };
            self.halve(text, start..start + length, &mut parts);
            in_code ^= rest[..length].lines().filter(|line| is_fence(line)).count() % 2 == 1;
            start += length;
        }
        parts
    }

    fn halve(self, text: &str, part: Range<usize>, parts: &mut Vec<Range<usize>>) {
        let Self::Adaptive(threshold) = self else { return parts.push(part) };
        let content = &text[part.clone()];
        let whole = sized(content).last().map_or(0, |(_, size)| size);
        let middle = breaks(content, false)
            .filter(|&(_, size, kind)| {
                kind >= Break::Sentence && size.min(whole - size) >= LEAST / 2
            })
            .min_by_key(|&(_, size, _)| size.abs_diff(whole / 2))
            .filter(|&(at, ..)| divergence(&content[..at], &content[at..]) > threshold);
        match middle {
            Some((at, ..)) => {
                self.halve(text, part.start..part.start + at, parts);
                self.halve(text, part.start + at..part.end, parts);
            }
            None => parts.push(part),
        }
    }
}

/// Each character's offset, and the size of the text before it. Tokenizers spend far more on
/// digits, marks and other scripts than on English letters.
fn sized(text: &str) -> impl Iterator<Item = (usize, usize)> {
    text.char_indices().scan(0, |size, (at, character)| {
        let before = *size;
        *size += match character {
            'a'..='z' | 'A'..='Z' | ' ' => 1,
            _ => 2 * character.len_utf8(),
        };
        Some((at, before))
    })
}

fn is_fence(line: &str) -> bool {
    line.starts_with("```") || line.starts_with("~~~")
}

/// Each place where a part could start, the size before it, and how natural a place it is.
fn breaks(text: &str, mut in_code: bool) -> impl Iterator<Item = (usize, usize, Break)> {
    sized(text).map(move |(at, size)| {
        let (before, after) = text.split_at(at);
        let starts_line = before.is_empty() || before.ends_with('\n');
        let kind = match before.chars().next_back() {
            _ if after.starts_with(char::is_whitespace) && !starts_line => Break::Character,
            Some('\n') if in_code || after.starts_with('\n') => Break::Word,
            Some('\n') if after.starts_with("# ") || after.starts_with("##") => Break::Heading,
            Some('\n') if before.ends_with("\n\n") || before.ends_with("\n\r\n") => {
                Break::Paragraph
            }
            Some('\n') => Break::Line,
            Some('。' | '！' | '？') => Break::Sentence,
            Some(' ') if before[..at - 1].ends_with(['.', '!', '?']) => Break::Sentence,
            Some(' ') => Break::Word,
            _ => Break::Character,
        };
        in_code ^= starts_line && is_fence(after);
        (at, size, kind)
    })
}

/// KL divergence between two texts' word distributions, smoothed.
fn divergence(first: &str, second: &str) -> f32 {
    let mut counts = FxHashMap::default();
    for (side, text) in [first, second].into_iter().enumerate() {
        terms(&words(text))
            .for_each(|term| counts.entry(term).or_insert([SMOOTHING; 2])[side] += 1.0);
    }
    let [first, second] = [0, 1].map(|side| counts.values().map(|count| count[side]).sum::<f32>());
    counts.values().map(|[p, q]| p / first * (p / first / (q / second)).ln()).sum()
}
