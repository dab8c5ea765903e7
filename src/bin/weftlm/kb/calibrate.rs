//! `weftlm kb calibrate`

use std::path::PathBuf;

use weftlm::{CalibrationProgress, ErrorCode, Result, replace_file};

use crate::load::{self, calibration_path, progress_bar, show};
use crate::print;

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    model: load::Arguments,
    /// Use only this many sentences, which is quicker and fires on fewer paraphrases [default: all]
    #[arg(long)]
    samples: Option<usize>,
    /// Where to write it [default: your data folder, where other commands find it]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let mut engine = arguments.model.load_uncalibrated().await?;
    let path = arguments.out.or_else(|| calibration_path(&engine));
    let path = path
        .ok_or_else(|| ErrorCode::InvalidRequest.because("you have no data folder; give --out"))?;
    let failed = |error| ErrorCode::Io.because(format_args!("{}: {error}", path.display()));
    path.parent().map_or(Ok(()), std::fs::create_dir_all).map_err(failed)?;
    let bar = progress_bar();
    let on_progress = |progress| match progress {
        CalibrationProgress::Reading { done, total } => {
            show(&bar, "Reading", done as u64, total as u64)
        }
        CalibrationProgress::Fitting { done, total } => {
            show(&bar, "Fitting", done as u64, total as u64)
        }
    };
    let fitted = engine.calibrate(arguments.samples, on_progress).await;
    bar.finish_and_clear();
    let (calibration, report) = fitted?;
    replace_file(&path, &calibration.to_bytes()).map_err(failed)?;
    print(&format!(
        "Wrote {} for the model {}.\nOn phrasings that were held out, {:.1}% of paraphrases and {:.1}% of other relations pass the threshold.\n",
        path.display(),
        engine.info().id,
        report.paraphrases_that_fire,
        report.other_relations_that_fire,
    ))
}
