//! What a file's path says about it.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Note,
    Json,
    Table,
    Rdf,
    GraphMl,
    Smiles,
}

const EXTENSIONS: [(Format, &[&str]); 6] = [
    (Format::Note, &["md", "markdown", "mdx", "txt"]),
    (Format::Json, &["json", "jsonl", "ndjson", "kb"]),
    (Format::Table, &["csv", "tsv", "tab"]),
    (Format::Rdf, &["nt", "ttl"]),
    (Format::GraphMl, &["graphml"]),
    (Format::Smiles, &["smi", "smiles"]),
];

impl Format {
    pub fn of(path: &str) -> Option<Self> {
        let extension = extension(path)?;
        EXTENSIONS.iter().find(|(_, known)| known.contains(&&*extension)).map(|entry| entry.0)
    }
}

pub fn supported_extensions() -> String {
    format!(".{}", EXTENSIONS.map(|(_, known)| known.join(", .")).join(", ."))
}

/// Whether an import would look at this file, so that a host can leave the others unread.
pub fn is_importable(path: &str) -> bool {
    Format::of(path).is_some() && !path.split('/').any(is_hidden)
}

/// Whether a file or folder of this name belongs to a tool and not to the user.
pub fn is_hidden(name: &str) -> bool {
    (name.starts_with('.') && !matches!(name, "." | ".."))
        || matches!(name, "__MACOSX" | "node_modules")
}

pub fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

pub fn stem(path: &str) -> &str {
    let name = file_name(path);
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

/// In lower case, without the dot.
pub fn extension(path: &str) -> Option<String> {
    file_name(path).rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase())
}
