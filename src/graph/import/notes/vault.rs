//! Finds the note that a link means, as Obsidian and Foam do.

use std::collections::HashMap;
use std::iter::successors;

use super::link::NoteLink;
use crate::graph::import::format::{Format, folder};

/// A link to a folder means one of these notes in it.
const FOLDER_NOTES: [&str; 3] = ["", "/index", "/readme"];

pub struct Entry<'a> {
    pub path: &'a str,
    pub aliases: Vec<String>,
    pub block: usize,
}

/// The notes that answer to each name, as indices into `Vault::notes` in rising order.
type Namesakes = HashMap<String, Vec<usize>>;

pub struct Vault<'a> {
    /// Each note's key and block, in key order, so that a folder's notes lie together.
    notes: Vec<(String, usize)>,
    /// Tells apart notes whose paths differ only in case or extension.
    by_exact_path: HashMap<&'a str, usize>,
    by_path_ending: Namesakes,
    by_alias: Namesakes,
}

impl<'a> Vault<'a> {
    pub fn new(mut entries: Vec<Entry<'a>>) -> Self {
        entries.sort_by_cached_key(|entry| key(entry.path));
        let notes: Vec<_> = entries.iter().map(|entry| (key(entry.path), entry.block)).collect();
        let (mut by_path_ending, mut by_alias) = (Namesakes::new(), Namesakes::new());
        let mut by_exact_path = HashMap::new();
        for (index, (entry, (key, _))) in entries.iter().zip(&notes).enumerate() {
            by_exact_path.insert(entry.path, entry.block);
            by_exact_path.entry(without_extension(entry.path)).or_insert(entry.block);
            for ending in successors(Some(key.as_str()), |path| Some(path.split_once('/')?.1)) {
                by_path_ending.entry(ending.into()).or_default().push(index);
            }
            for alias in &entry.aliases {
                by_alias.entry(alias.to_lowercase()).or_default().push(index);
            }
        }
        Self { notes, by_exact_path, by_path_ending, by_alias }
    }

    /// The block of the note that `link` leads to from the note at `origin`.
    pub fn resolve(&self, link: &NoteLink, origin: &str) -> Option<usize> {
        let (here, name) = (folder(origin), link.name.as_str());
        let by_path = match name.split('/').next() {
            Some("." | "..") => return self.at_path(here, name),
            Some("") => self.at_path("", name),
            _ if link.is_wikilink => self.at_path("", name).or_else(|| self.at_path(here, name)),
            _ => self.at_path(here, name).or_else(|| self.at_path("", name)),
        };
        let by_ending = |suffix: &&str| {
            let ending = key(name.trim_matches('/')) + suffix;
            self.nearest(self.by_path_ending.get(&ending)?, here)
        };
        by_path
            .or_else(|| self.at_path(here, link.defined_path.as_ref()?))
            .or_else(|| FOLDER_NOTES.iter().find_map(by_ending))
            .or_else(|| self.nearest(self.by_alias.get(&name.to_lowercase())?, here))
    }

    fn at_path(&self, folder: &str, relative: &str) -> Option<usize> {
        let path = join(folder, relative)?;
        let by_key = |suffix: &&str| {
            let wanted = key(&path) + suffix;
            let wanted = wanted.trim_start_matches('/');
            let index = self.notes.partition_point(|(key, _)| key.as_str() < wanted);
            self.notes.get(index).filter(|(key, _)| key == wanted).map(|&(_, block)| block)
        };
        self.by_exact_path.get(&*path).copied().or_else(|| FOLDER_NOTES.iter().find_map(by_key))
    }

    /// The first namesake in the innermost folder round `here` that has one. Searching by halves
    /// keeps this quick when thousands of notes share a name.
    fn nearest(&self, namesakes: &[usize], here: &str) -> Option<usize> {
        let here = format!("{}/", here.to_lowercase());
        let enclosing = here.rmatch_indices('/').map(|(slash, _)| &here[..=slash]);
        enclosing.chain([""]).find_map(|prefix| {
            let first = namesakes.partition_point(|&note| self.notes[note].0.as_str() < prefix);
            let (key, block) = &self.notes[*namesakes.get(first)?];
            key.starts_with(prefix).then_some(*block)
        })
    }
}

fn key(path: &str) -> String {
    without_extension(path).to_lowercase()
}

fn without_extension(path: &str) -> &str {
    match path.rsplit_once('.') {
        Some((stem, _)) if Format::of(path) == Some(Format::Note) => stem,
        _ => path,
    }
}

/// `None` when the path climbs out of the imported folder.
fn join(folder: &str, relative: &str) -> Option<String> {
    let mut names = Vec::new();
    for name in folder.split('/').chain(relative.split(['/', '\\'])) {
        match name {
            "" | "." => {}
            ".." => names.truncate(names.len().checked_sub(1)?),
            name => names.push(name),
        }
    }
    Some(names.join("/"))
}
