//! Finds and reads the files to import from disk.

use std::fmt::Display;
use std::fs;
use std::path::Path;

use walkdir::{DirEntry, WalkDir};

use super::format::{is_hidden, is_importable, supported_extensions};
use super::limits::FileTally;
use super::{File, Import, import};
use crate::error::{Error, ErrorCode, Result, bail};

/// Imports one file, or a folder and all below it.
pub fn import_path(path: &Path) -> Result<Import> {
    import(&read_files(path)?)
}

/// Reads the importable files at `root`. Links to files are followed; links to folders, which can
/// loop or repeat notes, are not.
pub fn read_files(root: &Path) -> Result<Vec<File>> {
    let is_visible =
        |entry: &DirEntry| entry.depth() == 0 || !is_hidden(&entry.file_name().to_string_lossy());
    let mut tally = FileTally::default();
    let mut found = Vec::new();
    for entry in WalkDir::new(root).into_iter().filter_entry(is_visible) {
        let entry = entry.map_err(|error| ErrorCode::Io.because(error))?;
        let path = relative_path(&entry);
        if is_importable(&path) && entry.path().is_file() {
            let metadata = fs::metadata(entry.path()).map_err(|error| unreadable(&entry, error))?;
            tally.add(&path, metadata.len())?;
            found.push((path, entry));
        }
    }
    if found.is_empty() {
        let (root, expected) = (root.display(), supported_extensions());
        bail!(InvalidGraph, "{root}: nothing to import; expected {expected}");
    }
    let read = |(path, entry): (String, DirEntry)| {
        Ok(File { path, bytes: fs::read(entry.path()).map_err(|error| unreadable(&entry, error))? })
    };
    found.into_iter().map(read).collect()
}

/// The path below the root, or the file's name when the root is that file.
fn relative_path(entry: &DirEntry) -> String {
    let names = entry.path().iter().rev().take(entry.depth().max(1));
    let mut names: Vec<_> = names.map(|name| name.to_string_lossy()).collect();
    names.reverse();
    names.join("/")
}

fn unreadable(entry: &DirEntry, cause: impl Display) -> Error {
    ErrorCode::Io.because(format_args!("{}: {cause}", entry.path().display()))
}
