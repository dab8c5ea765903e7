//! Bounds on an import, so that an outsized or damaged input is refused before memory runs out.

use crate::error::{Result, bail};

pub const MAX_FILES: usize = 1_000_000;
pub const MAX_PATH_BYTES: usize = 4096;
/// Bounds the files, and also the text made of them, which repeats names and so can be far larger.
pub const MAX_BYTES: usize = 1 << 30;
pub const MAX_BLOCKS: usize = 2_000_000;
/// Edges and triples are counted apart.
pub const MAX_LINKS: usize = 10_000_000;
/// Columns of a table, or attributes of a node.
pub const MAX_FIELDS: usize = 10_000;
/// Of folders and XML elements. `serde_json` has the same bound of its own.
pub const MAX_NESTING: usize = 128;
pub const MAX_ATOMS: usize = 100_000;

/// Counts files as they are found, so that too many are refused before any is read.
#[derive(Default)]
pub struct FileTally {
    files: usize,
    bytes: u64,
}

impl FileTally {
    pub fn add(&mut self, path: &str, bytes: u64) -> Result<()> {
        self.files += 1;
        self.bytes = self.bytes.saturating_add(bytes);
        if path.len() > MAX_PATH_BYTES {
            bail!(InvalidGraph, "{path:.80}...: the path is longer than {MAX_PATH_BYTES} bytes");
        }
        if path.matches('/').count() > MAX_NESTING {
            bail!(InvalidGraph, "{path}: over the limit of {MAX_NESTING} nested folders");
        }
        if self.files > MAX_FILES {
            bail!(InvalidGraph, "{path}: an import is limited to {MAX_FILES} files");
        }
        if self.bytes > MAX_BYTES as u64 {
            let total = self.bytes;
            bail!(InvalidGraph, "{path}: the files reach {total} bytes; the limit is {MAX_BYTES}");
        }
        Ok(())
    }
}
