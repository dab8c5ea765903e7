//! Fits a calibration to a model's states on the text in `calibration/text`.

mod contrast;
mod corpus;
mod linear;

use faer::Mat;

pub use self::corpus::{Sample, Setting, samples};
pub use self::linear::Spread;
use self::linear::{Whitening, regression};
use super::calibration::{Calibration, Settings, affine, unit};
use super::{Rows, dot};

/// Of the questions about another relation that suits the subject, the share that may fire a fact:
/// within a text, and as a reply opens. Real tables hold closer relations, and see more.
const FALSE_FIRES: [f64; 2] = [0.012, 0.01];
/// One sample in so many is kept out of the fit, to set the thresholds.
const HELD_OUT: usize = 8;

/// A model's states on one sample.
pub struct Observation {
    pub sample: Sample,
    /// Where the object comes next.
    pub answer: Vec<f32>,
    pub object: Vec<f32>,
    /// Where it does not.
    pub others: Rows,
}

/// On the samples that were held out, in percent.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct FitReport {
    pub paraphrases_that_fire: f64,
    pub other_relations_that_fire: f64,
}

/// Relations are told apart best a little past the middle of a model.
pub fn layers(count: usize) -> Vec<usize> {
    let mut layers: Vec<usize> =
        [12, 16, 18, 22].into_iter().map(|layer| layer * count / 30).collect();
    layers.dedup();
    layers
}

pub fn fit(
    model: String,
    layers: Vec<usize>,
    observations: &[Observation],
    common: Rows,
    on_step: impl FnMut(usize, usize),
) -> (Calibration, FitReport) {
    let (held_out, fitted): (Vec<_>, Vec<_>) =
        observations.iter().partition(|it| it.sample.phrasing % HELD_OUT == HELD_OUT - 1);
    let relations: Vec<usize> = fitted.iter().map(|it| it.sample.relation).collect();
    let mut answers = columns(fitted.iter().map(|it| &it.answer));
    let mut objects = columns(fitted.iter().map(|it| &it.object));
    let mut others = columns(fitted.iter().flat_map(|it| it.others.iter().chain([&it.object])));
    let readiness = regression(&answers, &others);

    let [of_answers, of_objects] = [&answers, &objects].map(|it| Whitening::new(it, &relations));
    of_answers.apply(&mut answers);
    of_answers.apply(&mut others);
    of_objects.apply(&mut objects);
    let samples: Vec<&Sample> = fitted.iter().map(|it| &it.sample).collect();
    let [query, object, bias] = contrast::fit(&samples, [&answers, &objects, &others], on_step);

    let mut query = of_answers.undo(query, |row| bias[(row, 0)]);
    query.push(readiness);
    let settings = Settings { version: 0, model, layers, thresholds: [0.0; 2] };
    let mut calibration =
        Calibration { settings, query, object: of_objects.undo(object, |_| 0.0), common };
    let report = set_thresholds(&mut calibration, &held_out);
    (calibration, report)
}

fn columns<'a>(states: impl Iterator<Item = &'a Vec<f32>>) -> Mat<f32> {
    let states: Vec<_> = states.collect();
    Mat::from_fn(states[0].len(), states.len(), |row, column| states[column][row])
}

fn set_thresholds(calibration: &mut Calibration, held_out: &[&Observation]) -> FitReport {
    let stored = held_out.iter().filter(|it| it.sample.is_as_stored);
    let key = |it: &&Observation| calibration.key(&it.answer, &it.object).direction.map(f32::from);
    let keys: Vec<_> = stored.map(|it| (&it.sample, key(it))).collect();
    let (mut same, mut other) = ([vec![], vec![]], [vec![], vec![]]);
    for Observation { sample, answer, .. } in held_out {
        let mut query = affine(&calibration.query, answer);
        query.pop();
        let (query, form) = (unit(query), usize::from(sample.opens_reply()));
        for (stored, key) in keys.iter().filter(|(it, _)| it.phrasing != sample.phrasing) {
            if stored.relation == sample.relation {
                same[form].push(dot(key, &query));
            } else if stored.kinds & sample.kinds != 0 {
                other[form].push(dot(key, &query));
            }
        }
    }
    let [within, opening] = [0, 1].map(|form| {
        let scores = &mut other[form];
        scores.sort_by(|a, b| b.total_cmp(a));
        scores.get((scores.len() as f64 * FALSE_FIRES[form]) as usize).copied()
    });
    let thresholds = [within, opening.or(within)].map(|it| it.unwrap_or(0.5).clamp(-1.0, 1.0));
    calibration.settings.thresholds = thresholds;
    let firing = |scores: &[Vec<f32>; 2]| {
        let over = |form: usize| scores[form].iter().filter(|&&it| it > thresholds[form]).count();
        100.0 * (over(0) + over(1)) as f64 / (scores[0].len() + scores[1].len()).max(1) as f64
    };
    FitReport { paraphrases_that_fire: firing(&same), other_relations_that_fire: firing(&other) }
}
