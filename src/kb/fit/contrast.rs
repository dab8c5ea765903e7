//! Learns projections under which a fact's key is near the queries for its relation, and far from
//! those for other relations and from positions where no object comes next.

use faer::{Mat, Scale};

use super::corpus::Sample;
use super::linear::{class_means, principal};
use crate::kb::KEY_WIDTH;

const STEPS: usize = 300;
const LEARNING_RATE: f32 = 0.1;
const TEMPERATURE: f32 = 0.1;
const KEYS: usize = 512;
const QUERIES: usize = 1024;
const NON_ANSWERS: usize = 512;

/// The states are whitened. Returns the query's weights, the object's, and the query's bias.
pub fn fit(
    samples: &[&Sample],
    [answers, objects, others]: [&Mat<f32>; 3],
    mut on_step: impl FnMut(usize, usize),
) -> [Mat<f32>; 3] {
    let width = answers.nrows();
    let relations: Vec<usize> = samples.iter().map(|sample| sample.relation).collect();
    let start = discriminants(&class_means(answers, &relations));
    let mut parameters =
        [start, Mat::zeros(KEY_WIDTH, width), Mat::zeros(KEY_WIDTH, 1)].map(Adam::new);
    let stored: Vec<usize> = (0..samples.len()).filter(|&at| samples[at].is_as_stored).collect();
    let mut rng = fastrand::Rng::with_seed(1);
    for step in 0..STEPS {
        on_step(step, STEPS);
        let keys: Vec<usize> = (0..KEYS).map(|_| stored[rng.usize(..stored.len())]).collect();
        let queries: Vec<usize> = (0..QUERIES).map(|_| rng.usize(..samples.len())).collect();
        let non_answers = (0..NON_ANSWERS).map(|_| others.col(rng.usize(..others.ncols())));
        let states =
            gather(keys.iter().chain(&queries).map(|&at| answers.col(at)).chain(non_answers));
        let objects = gather(keys.iter().map(|&at| objects.col(at)));

        let [query, object, bias] = parameters.each_ref().map(|it| &it.values);
        let mut projected = query * &states;
        projected.col_iter_mut().for_each(|mut column| column += bias.col(0));
        let mut of_keys = projected.subcols_mut(0, KEYS);
        of_keys += object * &objects;
        let gradient = gradient(projected, |key, query| {
            let (key, query) = (samples[keys[key]], samples[*queries.get(query)?]);
            (key.relation == query.relation).then_some(key.phrasing != query.phrasing)
        });
        let gradients = [
            &gradient * states.transpose(),
            gradient.subcols(0, KEYS) * objects.transpose(),
            &gradient * Mat::<f32>::ones(gradient.ncols(), 1),
        ];
        let rate = LEARNING_RATE / (width as f32).sqrt() * (1.0 - step as f32 / STEPS as f32);
        for (parameter, gradient) in parameters.iter_mut().zip(&gradients) {
            parameter.step(gradient, rate, step);
        }
    }
    parameters.map(|it| it.values)
}

/// The directions that part the classes' means most, found through their small Gram matrix.
fn discriminants(means: &Mat<f32>) -> Mat<f32> {
    let mut directions = principal(&(means.transpose() * means), KEY_WIDTH) * means.transpose();
    for mut direction in directions.row_iter_mut() {
        direction *= Scale(direction.norm_l2().max(1e-6).recip());
    }
    directions
}

fn gather<'a>(columns: impl Iterator<Item = faer::ColRef<'a, f32>>) -> Mat<f32> {
    let columns: Vec<_> = columns.collect();
    let mut gathered = Mat::zeros(columns[0].nrows(), columns.len());
    gathered.col_iter_mut().zip(columns).for_each(|(mut to, from)| to.copy_from(from));
    gathered
}

/// The gradient of the mean over paraphrases of `ln(1 + sum over rivals of exp(rival - own))`, on
/// cosines over the temperature. The first columns are keys, and the rest queries. `is_paraphrase`
/// is `None` for a rival, and false for a key's very own wording, which teaches nothing.
fn gradient(mut units: Mat<f32>, is_paraphrase: impl Fn(usize, usize) -> Option<bool>) -> Mat<f32> {
    let lengths: Vec<f32> = units.col_iter().map(|column| column.norm_l2().max(1e-6)).collect();
    units
        .col_iter_mut()
        .zip(&lengths)
        .for_each(|(mut column, length)| column *= Scale(1.0 / length));
    let (keys, queries) = units.split_at_col(KEYS);
    let mut scores = queries.transpose() * keys;
    let mut pairs = 1.0;
    for key in 0..KEYS {
        let scores = scores.col_as_slice_mut(key);
        scores.iter_mut().for_each(|score| *score = (*score / TEMPERATURE).exp());
        let roles: Vec<_> = (0..scores.len()).map(|query| is_paraphrase(key, query)).collect();
        let rivals: f32 =
            scores.iter().zip(&roles).filter(|(_, role)| role.is_none()).map(|(it, _)| it).sum();
        let mut pull = 0.0;
        for (score, _) in scores.iter_mut().zip(&roles).filter(|(_, role)| **role == Some(true)) {
            *score = -rivals / (rivals + *score);
            (pull, pairs) = (pull - *score, pairs + 1.0);
        }
        for (score, role) in scores.iter_mut().zip(&roles) {
            match role {
                None => *score *= pull / rivals,
                Some(false) => *score = 0.0,
                Some(true) => {}
            }
        }
    }
    let mut gradient = faer::concat![[queries * &scores, keys * scores.transpose()]];
    for ((mut column, unit), length) in gradient.col_iter_mut().zip(units.col_iter()).zip(lengths) {
        let along = unit.transpose() * column.as_ref();
        column -= unit * Scale(along);
        column *= Scale(1.0 / (length * pairs * TEMPERATURE));
    }
    gradient
}

struct Adam {
    values: Mat<f32>,
    moments: [Mat<f32>; 2],
}

impl Adam {
    const DECAYS: [f32; 2] = [0.9, 0.999];

    fn new(values: Mat<f32>) -> Self {
        Self { moments: [0; 2].map(|_| Mat::zeros(values.nrows(), values.ncols())), values }
    }

    fn step(&mut self, gradient: &Mat<f32>, rate: f32, step: usize) {
        let [first, second] = &mut self.moments;
        let warmed = Self::DECAYS.map(|decay| 1.0 - decay.powi(step as i32 + 1));
        faer::zip!(&mut self.values, first, second, gradient).for_each(
            |faer::unzip!(value, first, second, gradient)| {
                *first += (1.0 - Self::DECAYS[0]) * (*gradient - *first);
                *second += (1.0 - Self::DECAYS[1]) * (*gradient * *gradient - *second);
                *value -= rate * *first / warmed[0] / ((*second / warmed[1]).sqrt() + 1e-8);
            },
        );
    }
}
