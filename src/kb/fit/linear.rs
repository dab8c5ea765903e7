//! The steps of a fit that have closed forms. A matrix of states has a column for each.

use faer::linalg::solvers::Solve;
use faer::{Col, Mat, Scale, Side};

use crate::kb::Rows;

/// Added to each variance, as a share of their mean.
const WHITENING_RIDGE: f32 = 2.0;
const REGRESSION_RIDGE: f32 = 0.02;
const COMMON_DIRECTIONS: usize = 16;

pub fn mean(states: &Mat<f32>) -> Col<f32> {
    states * Col::full(states.ncols(), (states.ncols() as f32).recip())
}

/// Each class's mean, as a column. Those of absent classes are zero.
pub fn class_means(states: &Mat<f32>, classes: &[usize]) -> Mat<f32> {
    let mut counts = vec![0.0; classes.iter().max().map_or(0, |last| last + 1)];
    classes.iter().for_each(|&class| counts[class] += 1.0);
    let mut means = Mat::zeros(states.nrows(), counts.len());
    for (state, &class) in states.col_iter().zip(classes) {
        let mut mean = means.col_mut(class);
        mean += state * Scale(1.0 / counts[class]);
    }
    means
}

/// The `count` directions in which the columns reach furthest, as rows.
pub fn principal(second_moments: &Mat<f32>, count: usize) -> Mat<f32> {
    let eigen = second_moments.self_adjoint_eigen(Side::Lower).expect("the states are finite");
    let size = second_moments.nrows();
    Mat::from_fn(
        count,
        size,
        |row, at| if row < size { eigen.U()[(at, size - 1 - row)] } else { 0.0 },
    )
}

fn ridged(mut covariance: Mat<f32>, share: f32) -> faer::linalg::solvers::Llt<f32> {
    let size = covariance.nrows();
    let ridge = share * covariance.diagonal().column_vector().sum() / size as f32 + 1e-6;
    (0..size).for_each(|at| covariance[(at, at)] += ridge);
    covariance.llt(Side::Lower).expect("a ridge makes a covariance positive")
}

/// Evens out the ways in which the states of one class differ: in subject, wording and context.
pub struct Whitening {
    mean: Col<f32>,
    factor: Mat<f32>,
}

impl Whitening {
    pub fn new(states: &Mat<f32>, classes: &[usize]) -> Self {
        let means = class_means(states, classes);
        let within = Mat::from_fn(states.nrows(), states.ncols(), |row, column| {
            states[(row, column)] - means[(row, classes[column])]
        });
        let covariance = &within * within.transpose() * Scale(1.0 / states.ncols() as f32);
        Self { mean: mean(states), factor: ridged(covariance, WHITENING_RIDGE).L().to_owned() }
    }

    pub fn apply(&self, states: &mut Mat<f32>) {
        states.col_iter_mut().for_each(|mut state| state -= &self.mean);
        self.factor.solve_lower_triangular_in_place(states.as_mut());
    }

    /// Rows, each ending with its bias, that do to raw states what `weights` does to whitened ones.
    pub fn undo(&self, weights: Mat<f32>, bias: impl Fn(usize) -> f32) -> Rows {
        let mut raw = weights.transpose().to_owned();
        self.factor.transpose().solve_upper_triangular_in_place(raw.as_mut());
        let rows = raw.col_iter().enumerate().map(|(row, weights)| {
            weights.iter().copied().chain([bias(row) - weights.transpose() * &self.mean]).collect()
        });
        rows.collect()
    }
}

/// The weights, and then the bias, that come closest to 1 on `ones` and to 0 on `zeros`.
pub fn regression(ones: &Mat<f32>, zeros: &Mat<f32>) -> Vec<f32> {
    let count = (ones.ncols() + zeros.ncols()) as f32;
    let share = ones.ncols() as f32 / count;
    let centre = mean(ones) * Scale(share) + mean(zeros) * Scale(1.0 - share);
    let scatter = |states: &Mat<f32>| {
        let centred =
            Mat::from_fn(states.nrows(), states.ncols(), |row, at| states[(row, at)] - centre[row]);
        &centred * centred.transpose() * Scale(1.0 / count)
    };
    let covariance = ridged(scatter(ones) + scatter(zeros), REGRESSION_RIDGE);
    let weights = covariance.solve((mean(ones) - &centre) * Scale(share));
    weights.iter().copied().chain([share - weights.transpose() * &centre]).collect()
}

/// The mean and the covariance of rows that arrive a few at a time.
pub struct Spread {
    count: f32,
    sum: Col<f32>,
    products: Mat<f32>,
}

impl Spread {
    pub fn new(width: usize) -> Self {
        Self { count: 0.0, sum: Col::zeros(width), products: Mat::zeros(width, width) }
    }

    pub fn add(&mut self, rows: &[Vec<f32>]) {
        let columns = super::columns(rows.iter());
        self.count += rows.len() as f32;
        self.sum += mean(&columns) * Scale(rows.len() as f32);
        self.products += &columns * columns.transpose();
    }

    /// The mean, then the directions of most variance.
    pub fn common(self) -> Rows {
        let mean = self.sum * Scale(1.0 / self.count);
        let covariance = self.products * Scale(1.0 / self.count) - &mean * mean.transpose();
        let directions = principal(&covariance, COMMON_DIRECTIONS.min(mean.nrows() / 16));
        let rows = [mean.transpose()].into_iter().chain(directions.row_iter());
        rows.map(|row| row.iter().copied().collect()).collect()
    }
}
