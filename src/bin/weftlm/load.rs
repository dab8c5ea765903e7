//! The arguments that choose a model, and loading it behind a progress bar.

use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressStyle};
use weftlm::kb::Calibration;
use weftlm::{
    Device, Embedder, Engine, Error, ErrorCode, Folder, Hub, KvFormat, LoadOptions, LoadProgress,
    ModelFiles, Quant, Result,
};

#[derive(clap::Args)]
#[group(id = "loading")]
pub struct Arguments {
    /// A Hugging Face name, a folder of safetensors, or a GGUF file
    #[arg(long)]
    model: String,
    #[arg(long, value_enum, default_value_t)]
    device: Device,
    /// [default: q8, or q4 for a Q4_0 file]
    #[arg(long, value_enum)]
    quant: Option<Quant>,
    /// CPU threads [default: one for each core]
    #[arg(long)]
    threads: Option<usize>,
    /// How cached keys and values are kept
    #[arg(long, value_enum, default_value_t)]
    kv: KvFormat,
    /// The most memory that cached KV may take, in MiB [default: 2048 on the CPU, 1024 on a GPU]
    #[arg(long)]
    cache_mb: Option<usize>,
    /// Also find and link blocks by meaning, with a small embedding model
    #[arg(long)]
    embeddings: bool,
    /// The BERT model for --embeddings
    #[arg(
        long,
        value_name = "MODEL",
        default_value = "sentence-transformers/all-MiniLM-L6-v2",
        requires = "embeddings"
    )]
    embedder: String,
    /// For facts: a file from `kb calibrate` [default: the one in your data folder, or ours]
    #[arg(long, value_name = "FILE")]
    calibration: Option<PathBuf>,
}

impl Arguments {
    pub async fn load(&self) -> Result<Engine> {
        let mut engine = self.load_uncalibrated().await?;
        let own = || calibration_path(&engine).filter(|path| path.exists());
        if let Some(path) = self.calibration.clone().or_else(own) {
            let bytes = std::fs::read(&path).map_err(|error| ErrorCode::Io.because(error));
            let set = bytes.and_then(|it| engine.set_calibration(Calibration::from_bytes(&it)?));
            set.map_err(|error| error.code.because(format_args!("{}: {error}", path.display())))?;
        }
        Ok(engine)
    }

    /// Completes the command that an error advises.
    pub fn name_in(&self, mut error: Error) -> Error {
        if error.code == ErrorCode::NotCalibrated {
            error.message = error.message.replace("MODEL", &self.model);
        }
        error
    }

    pub async fn load_uncalibrated(&self) -> Result<Engine> {
        let Self { device, quant, threads, kv, cache_mb, .. } = *self;
        let options = LoadOptions { device: Some(device), quant, threads, cache_mb, kv: Some(kv) };
        let mut engine =
            with_files(&self.model, async |files, show| Engine::load(files, options, show).await)
                .await?;
        if self.embeddings {
            let options = LoadOptions { quant: None, ..options };
            let load =
                async |files: &Files, show: Show<'_>| Embedder::load(files, options, show).await;
            engine.set_embedder(with_files(&self.embedder, load).await?);
        }
        let device = &engine.info().device;
        let kind = if device.kind == Device::Gpu { "GPU" } else { "CPU" };
        eprintln!("Using the {kind} ({}): {}.", device.name, device.reason);
        Ok(engine)
    }
}

pub fn calibration_path(engine: &Engine) -> Option<PathBuf> {
    let name = format!("{}.safetensors", engine.info().id);
    Some(dirs::data_dir()?.join("weftlm").join("calibrations").join(name))
}

enum Files {
    Folder(Folder),
    Hub(Hub),
}

impl ModelFiles for Files {
    type Stream = std::fs::File;

    async fn open(&self, name: &str) -> Result<Option<Self::Stream>> {
        match self {
            Self::Folder(folder) => folder.open(name).await,
            Self::Hub(hub) => hub.open(name).await,
        }
    }

    async fn open_whole(&self) -> Result<Option<Self::Stream>> {
        match self {
            Self::Folder(folder) => folder.open_whole().await,
            Self::Hub(hub) => hub.open_whole().await,
        }
    }
}

type Show<'a> = &'a dyn Fn(LoadProgress);

async fn with_files<T>(
    model: &str,
    load: impl AsyncFnOnce(&Files, Show) -> Result<T>,
) -> Result<T> {
    let bar = progress_bar();
    let files = if Path::new(model).exists() {
        Files::Folder(Folder::new(model))
    } else {
        let bar = bar.clone();
        Files::Hub(Hub::new(model)?.on_download(move |file, done, total| {
            show(&bar, &format!("Downloading {file} ({} MB)", total / 1_000_000), done, total);
        }))
    };
    let loaded =
        load(&files, &|LoadProgress { done, total }| show(&bar, "Loading", done, total)).await;
    bar.finish_and_clear();
    loaded.map_err(|error| match error.code {
        ErrorCode::ModelNotFound if error.message.contains(model) => error,
        code => code.because(format_args!("{model}: {error}")),
    })
}

/// It draws on standard error, and only if that is a terminal.
pub fn progress_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}%");
    ProgressBar::no_length().with_style(style.expect("the template is valid"))
}

pub fn show(bar: &ProgressBar, what: &str, done: u64, total: u64) {
    bar.set_length(total);
    bar.set_position(done);
    bar.set_message(what.to_owned());
}
