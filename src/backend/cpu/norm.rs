//! Norms of one row, in place.

use crate::program::{LayerNorm, NormHeads, Program, rotate};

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

pub fn heads(program: &Program, op: &NormHeads, position: u32, row: &mut [f32]) {
    let shape = program.attention;
    for (index, head) in
        row.chunks_exact_mut(shape.head_size).take(shape.heads + shape.kv_heads).enumerate()
    {
        let squares: f32 = head.iter().map(|value| value * value).sum();
        let scale = (squares / shape.head_size as f32 + op.epsilon).sqrt().recip();
        let gains = &program.vectors[op.gains[usize::from(index >= shape.heads)].0];
        head.iter_mut().zip(gains).for_each(|(value, gain)| *value *= scale * gain);
        rotate(head, &program.rotations, position);
    }
}
