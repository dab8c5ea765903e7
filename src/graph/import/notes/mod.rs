//! Markdown and text: one block a note, with the notes that it links to as its sources.

mod front_matter;
mod link;
mod markdown;
mod vault;

use super::document::Document;
use super::draft::Draft;
use super::format::stem;
use super::wording::{composed, titled_block};
use crate::error::Result;
use front_matter::FrontMatter;
use markdown::Prose;
use vault::Vault;

pub fn read(notes: &[&Document], draft: &mut Draft) -> Result<()> {
    let mut entries = Vec::with_capacity(notes.len());
    let mut outgoing = Vec::with_capacity(notes.len());
    for note in notes {
        let lines: Vec<_> = note.text.lines().map(str::trim_end).collect();
        let text = composed(&lines.join("\n")).into_owned();
        let (front_matter, body) = FrontMatter::split(&text);
        let FrontMatter { title, mut aliases, properties } = front_matter;
        let (properties, body) = (Prose::read(&properties), Prose::read(body));
        let title = title.or(body.heading).unwrap_or_else(|| stem(&note.path).to_owned());
        aliases.push(title.clone());
        let text = format!("{}\n\n{}", body.text, properties.text);
        let block = titled_block(note.path.clone(), Some(title), text.trim_matches('\n'));
        let block = draft.add_block(block, note.at(0))?;
        entries.push(vault::Entry { path: &note.path, aliases, block });
        outgoing.push((note, block, properties.links.into_iter().chain(body.links)));
    }
    let vault = Vault::new(entries);
    for (note, block, links) in outgoing {
        for link in links {
            match vault.resolve(&link, &note.path) {
                Some(source) => draft.add_edge(source, block, note.at(0))?,
                None if link.is_to_attachment() => {}
                None => draft.missing_links += 1,
            }
        }
    }
    Ok(())
}
