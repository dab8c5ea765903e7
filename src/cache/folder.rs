//! A store that is a folder with a file for each record.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::store::{Pending, Store};
use crate::error::{Error, ErrorCode};

pub struct FolderStore(PathBuf);

impl FolderStore {
    /// The folder is made when the first record is written.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self(path.as_ref().to_owned())
    }

    /// Readers see the whole record or none, even if this process is killed.
    fn write(&self, name: &str, record: &[u8]) -> io::Result<()> {
        std::fs::create_dir_all(&self.0)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
        file.write_all(record)?;
        file.persist(self.0.join(name))?;
        Ok(())
    }

    fn failed(&self, error: io::Error) -> Error {
        ErrorCode::Io.because(format_args!("cannot use the store {}: {error}", self.0.display()))
    }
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
