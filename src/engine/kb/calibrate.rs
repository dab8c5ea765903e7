//! Runs the calibration text through a model, and fits its calibration.

use super::states::Probe;
use crate::engine::Engine;
use crate::engine::model::Model;
use crate::error::{Result, bail};
use crate::kb::Calibration;
use crate::kb::fit::{self, FitReport, Observation, Sample, Setting, Spread};

const LEAST_SAMPLES: usize = 200;
const SAMPLES_PER_STEP: usize = 256;
const READOUTS_PER_STEP: usize = 2048;
/// Positions of each sample that come too early for its object.
const EARLY_POSITIONS: usize = 2;

#[derive(Clone, Copy, Debug)]
pub enum CalibrationProgress {
    Reading { done: usize, total: usize },
    Fitting { done: usize, total: usize },
}

impl Engine {
    /// Fits a calibration on so many samples, or on all. It takes forward passes only, and is
    /// repeatable.
    pub async fn calibrate(
        &mut self,
        count: Option<usize>,
        mut on_progress: impl FnMut(CalibrationProgress),
    ) -> Result<(Calibration, FitReport)> {
        self.cancel();
        let model = &mut self.model;
        if count.is_some_and(|count| count < LEAST_SAMPLES) {
            bail!(InvalidRequest, "a calibration needs at least {LEAST_SAMPLES} samples");
        }
        let mut samples = fit::samples(model.template.exists());
        samples.truncate(count.unwrap_or(usize::MAX));
        samples.sort_by_key(|sample| matches!(sample.setting, Setting::Raw));

        let (layers, total) = (fit::layers(model.anatomy.layers.len()), samples.len());
        let (mut observations, mut rng) = (Vec::new(), fastrand::Rng::with_seed(1));
        while !samples.is_empty() {
            on_progress(CalibrationProgress::Reading { done: observations.len(), total });
            let step = samples.split_off(samples.len().saturating_sub(SAMPLES_PER_STEP));
            let probes = step.iter().map(|sample| probe(model, sample, &mut rng));
            let probes = probes.collect::<Result<Vec<_>>>()?;
            for (sample, mut others) in step.into_iter().zip(model.states(&layers, &probes).await?)
            {
                if !others.iter().flatten().all(|value| value.is_finite()) {
                    bail!(NotFinite, "the model's states hold NaN or infinity");
                }
                let (answer, object) = (others.remove(0), others.remove(0));
                observations.push(Observation { sample, answer, object, others });
            }
        }
        let mut spread = Spread::new(model.anatomy.width);
        for tokens in Vec::from_iter(0..model.anatomy.vocabulary).chunks(READOUTS_PER_STEP) {
            spread.add(&model.readouts(tokens).await?);
        }
        let on_step = |done, total| on_progress(CalibrationProgress::Fitting { done, total });
        Ok(fit::fit(model.info.id.clone(), layers, &observations, spread.common(), on_step))
    }
}

fn probe(model: &Model, sample: &Sample, rng: &mut fastrand::Rng) -> Result<Probe> {
    let message = match &sample.setting {
        Setting::Raw => None,
        Setting::Reply(message) => Some(message.as_str()),
    };
    let mut probe = model.probe(message, &sample.text, &sample.object)?;
    let (answer, after_subject) = (probe.wanted[0], &sample.text[sample.unknown..]);
    // A reply's first position is an answer's too.
    let early = model.tokenizer.encode_text(after_subject)?.len();
    let early = early.saturating_sub(message.is_some().into());
    probe.wanted.extend(rng.choose_multiple(answer.saturating_sub(early)..answer, EARLY_POSITIONS));
    if let Some(&ending) = model.tokenizer.encode_text(sample.ending)?.first() {
        probe.wanted.push(probe.tokens.len());
        probe.tokens.push(ending);
    }
    Ok(probe)
}
