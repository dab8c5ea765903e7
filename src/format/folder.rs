//! A model in a folder, or in one file, on this computer.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use super::{ByteStream, ModelFiles};
use crate::error::{ErrorCode, Result, bail};

pub struct Folder(PathBuf);

impl Folder {
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self(path.as_ref().to_owned())
    }
}

impl ModelFiles for Folder {
    type Stream = File;

    async fn open(&self, name: &str) -> Result<Option<File>> {
        if !self.0.is_dir() {
            bail!(ModelNotFound, "there is no model folder at {}", self.0.display());
        }
        open(&self.0.join(name))
    }

    async fn open_whole(&self) -> Result<Option<File>> {
        if self.0.is_file() { open(&self.0) } else { Ok(None) }
    }
}

pub(super) fn open(path: &Path) -> Result<Option<File>> {
    match File::open(path) {
        Ok(file) => Ok(Some(file)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => bail!(Io, "cannot open {}: {error}", path.display()),
    }
}

impl ByteStream for File {
    async fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        Read::read(self, buffer)
            .map_err(|error| ErrorCode::Io.because(format_args!("cannot read the model: {error}")))
    }
}
