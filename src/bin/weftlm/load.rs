//! The arguments that choose a model, and loading it behind a progress bar.

use std::path::Path;

use indicatif::{ProgressBar, ProgressStyle};
use weftlm::{Device, Engine, ErrorCode, Folder, Hub, LoadOptions, LoadProgress, Quant, Result};

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// A Hugging Face name, or a folder of safetensors
    #[arg(long)]
    model: String,
    #[arg(long, value_enum, default_value_t)]
    device: Device,
    #[arg(long, value_enum, default_value_t)]
    quant: Quant,
    /// CPU threads [default: one for each core]
    #[arg(long)]
    threads: Option<usize>,
    /// The most memory that cached KV may take, in MiB [default: 1024]
    #[arg(long)]
    cache_mb: Option<usize>,
}

impl Arguments {
    pub async fn load(&self) -> Result<Engine> {
        let Self { ref model, device, quant, threads, cache_mb } = *self;
        let options = LoadOptions { device: Some(device), quant: Some(quant), threads, cache_mb };
        let bar = progress_bar();
        let on_progress = |LoadProgress { done, total }| show(&bar, "Loading", done, total);
        let loaded = if Path::new(model).exists() {
            Engine::load(&Folder::new(model), options, on_progress).await
        } else {
            let download_bar = bar.clone();
            let hub = Hub::new(model)?.on_download(move |file, done, total| {
                show(
                    &download_bar,
                    &format!("Downloading {file} ({} MB)", total / 1_000_000),
                    done,
                    total,
                );
            });
            Engine::load(&hub, options, on_progress).await
        };
        bar.finish_and_clear();
        let engine = loaded.map_err(|error| match error.code {
            ErrorCode::ModelNotFound if error.message.contains(model) => error,
            code => code.because(format_args!("{model}: {error}")),
        })?;
        let device = &engine.info().device;
        let kind = if device.kind == Device::Gpu { "GPU" } else { "CPU" };
        eprintln!("Using the {kind} ({}): {}.", device.name, device.reason);
        Ok(engine)
    }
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
