//! A store that is a folder with a file for each record.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::store::{Pending, Store};
use crate::error::{Error, ErrorCode};

pub struct FolderStore(PathBuf);

impl FolderStore {
    /// The folder is made when the first record is written.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self(path.as_ref().to_owned())
    }

    fn write(&self, name: &str, record: &[u8]) -> io::Result<()> {
        std::fs::create_dir_all(&self.0)?;
        // A record has a checksum and can be made again, so it need not be synced.
        written_beside(&self.0.join(name), record)?.persist(self.0.join(name))?;
        Ok(())
    }

    fn failed(&self, error: io::Error) -> Error {
        ErrorCode::Io.because(format_args!("cannot use the store {}: {error}", self.0.display()))
    }
}

fn written_beside(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(bytes).map(|()| file)
}

/// Readers see the old file or the new one, whole, even if this process or the power is cut.
pub fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let file = written_beside(path, bytes)?;
    if let Ok(old) = path.metadata() {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

impl Store for FolderStore {
    fn get<'a>(&'a self, name: &'a str) -> Pending<'a, Option<Vec<u8>>> {
        Box::pin(async move {
            match std::fs::read(self.0.join(name)) {
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
                read => read.map(Some).map_err(|error| self.failed(error)),
            }
        })
    }

    fn put<'a>(&'a self, name: &'a str, record: Vec<u8>) -> Pending<'a, ()> {
        Box::pin(async move { self.write(name, &record).map_err(|error| self.failed(error)) })
    }
}
