//! Finds a note's links and takes their notation out of its text. The rest of the Markdown stays:
//! models read it well, and its headings show where to split a long note.

use std::cmp::Reverse;
use std::ops::Range;

use pulldown_cmark::{Event, HeadingLevel, LinkType, Options, Parser, RefDefs, Tag, TagEnd};

use super::link::NoteLink;

pub struct Prose {
    pub text: String,
    /// The top-level heading that the note opens with.
    pub heading: Option<String>,
    pub links: Vec<NoteLink>,
}

/// A range of the Markdown, and what to put in its place.
type Edit = (Range<usize>, String);

impl Prose {
    pub fn read(markdown: &str) -> Self {
        let options = Options::ENABLE_WIKILINKS | Options::ENABLE_FOOTNOTES;
        let mut events = Parser::new_ext(markdown, options).into_offset_iter();
        let mut edits = definition_edits(markdown, events.reference_definitions());
        let mut links = Vec::new();
        while let Some((event, range)) = events.next() {
            match event {
                Event::Start(
                    Tag::Link { link_type, dest_url, .. } | Tag::Image { link_type, dest_url, .. },
                ) => {
                    let written = markdown.get(range.clone()).unwrap_or_default();
                    let (link, shown) = match (link_type, NoteLink::from_url(&dest_url)) {
                        (LinkType::WikiLink { .. }, _) => {
                            wikilink(written, events.reference_definitions())
                        }
                        (LinkType::Email, _) | (_, None) => continue,
                        (_, Some(link)) => {
                            (link, plain_text(events.by_ref().map(|(event, _)| event)))
                        }
                    };
                    edits.push((range, shown));
                    links.extend((!link.name.is_empty()).then_some(link));
                }
                Event::Start(Tag::CodeBlock(_)) => {
                    events.find(|(event, _)| *event == Event::End(TagEnd::CodeBlock));
                }
                Event::Text(_) => edits.extend(block_anchor_edit(markdown, range)),
                _ => {}
            }
        }
        let text = apply(markdown, edits);
        Self { heading: opening_heading(&text), text, links }
    }
}

fn wikilink(written: &str, definitions: &RefDefs) -> (NoteLink, String) {
    let inside = written.trim_start_matches(['!', '[']).trim_end_matches(']');
    let (mut link, shown) = NoteLink::from_wikilink(inside);
    let definition = definitions.get(inside).and_then(|it| NoteLink::from_url(&it.dest));
    link.defined_path = definition.map(|definition| definition.name);
    (link, shown)
}

/// The words of the element that has just started, whose events it consumes.
fn plain_text<'a>(events: impl Iterator<Item = Event<'a>>) -> String {
    let (mut text, mut depth) = (String::new(), 0);
    for event in events {
        match event {
            Event::Start(_) => depth += 1,
            Event::End(_) if depth == 0 => break,
            Event::End(_) => depth -= 1,
            Event::Text(words) | Event::Code(words) => text.push_str(&words),
            Event::SoftBreak | Event::HardBreak => text.push(' '),
            _ => {}
        }
    }
    text
}

fn opening_heading(text: &str) -> Option<String> {
    let first_paragraph = text.split("\n\n").next()?;
    let mut events = Parser::new(first_paragraph);
    let is_title =
        matches!(events.next()?, Event::Start(Tag::Heading { level: HeadingLevel::H1, .. }));
    is_title.then(|| plain_text(events)).filter(|title| !title.is_empty())
}

/// Removes the definitions of links to notes, and the whole section that Foam generates.
fn definition_edits(markdown: &str, definitions: &RefDefs) -> Vec<Edit> {
    let generated = definitions.get("//begin").and_then(|begin| {
        let end = begin.span.start + markdown.get(begin.span.start..)?.find("[//end]:")?;
        Some(begin.span.start..end + markdown[end..].lines().next()?.len())
    });
    let local = definitions.iter().filter(|(_, it)| NoteLink::from_url(&it.dest).is_some());
    let with_line_end = |span: Range<usize>| {
        let has_line_end = markdown.as_bytes().get(span.end) == Some(&b'\n');
        (span.start..span.end + usize::from(has_line_end), String::new())
    };
    local.map(|(_, it)| it.span.clone()).chain(generated).map(with_line_end).collect()
}

/// Removes the `^id` at the end of a line that `[[note#^id]]` points to.
fn block_anchor_edit(markdown: &str, text: Range<usize>) -> Option<Edit> {
    let (before, id) = markdown.get(text.clone())?.rsplit_once('^')?;
    let caret = text.start + before.len();
    let is_id = !id.is_empty() && id.chars().all(|it| it.is_ascii_alphanumeric() || it == '-');
    let ends_line = matches!(markdown.as_bytes().get(text.end), None | Some(b'\n'));
    (is_id && ends_line && markdown[..caret].ends_with([' ', '\n']))
        .then(|| (text.start + before.trim_end().len()..text.end, String::new()))
}

fn apply(markdown: &str, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|(range, _)| (range.start, Reverse(range.end)));
    let (mut text, mut done) = (String::with_capacity(markdown.len()), 0);
    for (range, replacement) in edits {
        // An edit that starts inside an earlier one has nothing left to change.
        if let Some(kept) = markdown.get(done..range.start) {
            text.extend([kept, &replacement]);
            done = range.end;
        }
    }
    text.push_str(markdown.get(done..).unwrap_or_default());
    text.trim_start_matches('\n').trim_end().to_owned()
}
