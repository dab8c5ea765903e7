//! A model on the Hugging Face Hub, kept in the cache that its other clients share.

use std::fs::File;
use std::sync::Arc;

use hf_hub::progress::{DownloadEvent, Progress, ProgressEvent, ProgressHandler};
use hf_hub::{HFClientSync, HFError, HFRepositorySync, RepoTypeModel};

use super::{ModelFiles, folder, missing};
use crate::error::{ErrorCode, Result, bail};

type OnDownload = Arc<dyn Fn(&str, u64, u64) + Send + Sync>;

pub struct Hub {
    name: String,
    /// The GGUF file within the repository, if the name gives one.
    file: Option<String>,
    repository: HFRepositorySync<RepoTypeModel>,
    on_download: OnDownload,
}

impl Hub {
    /// `name` is `owner/model`, or `owner/model/file.gguf`.
    pub fn new(name: &str) -> Result<Self> {
        let is_part = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let parts: Vec<&str> = name.split('/').collect();
        let is_name =
            parts.iter().all(|part| is_part(part)) && (parts.len() == 2 || name.ends_with(".gguf"));
        let (true, [owner, model, file @ ..]) = (is_name, &parts[..]) else {
            bail!(
                ModelNotFound,
                "{name} is neither a folder nor a Hugging Face name (owner/model)"
            );
        };
        let client = HFClientSync::new().map_err(|error| ErrorCode::Io.because(error))?;
        let repository = client.model(*owner, *model);
        let file = (!file.is_empty()).then(|| file.join("/"));
        Ok(Self { name: name.to_owned(), file, repository, on_download: Arc::new(|_, _, _| {}) })
    }

    /// `report` gets a file's name, the bytes downloaded and its size.
    pub fn on_download(self, report: impl Fn(&str, u64, u64) + Send + Sync + 'static) -> Self {
        Self { on_download: Arc::new(report), ..self }
    }
}

impl ModelFiles for Hub {
    type Stream = File;

    async fn open_whole(&self) -> Result<Option<File>> {
        match &self.file {
            Some(file) => self.open(file).await?.ok_or_else(|| missing(file)).map(Some),
            None => Ok(None),
        }
    }

    async fn open(&self, name: &str) -> Result<Option<File>> {
        let download = || self.repository.download_file().filename(name);
        let reporter = Reporter { file: name.to_owned(), report: self.on_download.clone() };
        // A cached model needs no network, and never changes under its user.
        let path = match download().local_files_only(true).send() {
            Err(HFError::LocalEntryNotFound { .. }) => {
                download().progress(Progress::from(reporter)).send()
            }
            cached => cached,
        };
        match path {
            Ok(path) => folder::open(&path),
            Err(HFError::EntryNotFound { .. }) => Ok(None),
            Err(
                error @ (HFError::RepoNotFound { .. }
                | HFError::AuthRequired { .. }
                | HFError::Forbidden { .. }),
            ) => bail!(
                ModelNotFound,
                "{} is not a folder, and Hugging Face has no such model open to you ({error})",
                self.name
            ),
            Err(error) => bail!(Io, "cannot download {name} of {}: {error}", self.name),
        }
    }
}

struct Reporter {
    file: String,
    report: OnDownload,
}

impl ProgressHandler for Reporter {
    fn on_progress(&self, event: &ProgressEvent) {
        match event {
            ProgressEvent::Download(DownloadEvent::Progress { files }) => {
                for file in files {
                    (self.report)(&self.file, file.bytes_completed, file.total_bytes);
                }
            }
            ProgressEvent::Download(DownloadEvent::AggregateProgress {
                bytes_completed,
                total_bytes,
                ..
            }) => (self.report)(&self.file, *bytes_completed, *total_bytes),
            _ => {}
        }
    }
}
