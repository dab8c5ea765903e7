//! Layer normalisation of one row, in place.

use crate::program::{LayerNorm, Program};

pub fn run(program: &Program, op: &LayerNorm, row: &mut [f32]) {
    let row = &mut row[..op.width];
    let mean = row.iter().sum::<f32>() / op.width as f32;
    let variance = row.iter().map(|value| (value - mean).powi(2)).sum::<f32>() / op.width as f32;
    let scale = (variance + op.epsilon).sqrt().recip();
    let (gains, biases) = (&program.vectors[op.gain.0], &program.vectors[op.bias.0]);
    for ((value, gain), bias) in row.iter_mut().zip(gains).zip(biases) {
        *value = (*value - mean) * scale * gain + bias;
    }
}
