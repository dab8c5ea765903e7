//! KB cross-attention (arXiv 2501.00823). `docs/kb.md` has the formula.

#[cfg(test)]
mod tests;

use crate::backend::Loader;
use crate::batch::MAX_ROWS;
use crate::error::{Result, bail};
use crate::program::{BufferId, Finish, Linear, MatrixId, Op, Program};
use crate::quant::{Format, Matrix, padded};

/// A list of rows, all of one length.
pub type Rows = Vec<Vec<f32>>;

/// One layer's view of the entries. Each matrix has a row for each of its inputs.
pub struct View {
    pub query: Rows,
    pub key: Rows,
    pub value: Rows,
    /// `B1(entry) = relu(entry * threshold_hidden + threshold_hidden_bias) . threshold_output + threshold_bias`
    pub threshold_hidden: Rows,
    pub threshold_hidden_bias: Vec<f32>,
    pub threshold_output: Vec<f32>,
    pub threshold_bias: f32,
    pub output_bias: Vec<f32>,
}

/// A view with all that depends on the entries precomputed, which leaves a feed-forward layer.
pub struct Folded {
    /// For each entry, `W_Q k / sqrt(d_k)`: its score is this dotted with the hidden state.
    probes: Rows,
    thresholds: Vec<f32>,
    values: Rows,
    output_bias: Vec<f32>,
}

impl View {
    pub fn fold(&self, entries: &[Vec<f32>]) -> Result<Folded> {
        let (width, entry_width) = (self.output_bias.len(), self.key.len());
        let key_width = self.key.first().map_or(0, Vec::len);
        let hidden_width = self.threshold_output.len();
        for (name, rows, count, length) in [
            ("the entries", entries, entries.len(), entry_width),
            ("W_Q", &self.query, width, key_width),
            ("W_K", &self.key, entry_width, key_width),
            ("W_V", &self.value, entry_width, width),
            ("B1's weights", &self.threshold_hidden, entry_width, hidden_width),
            ("B1's bias", std::slice::from_ref(&self.threshold_hidden_bias), 1, hidden_width),
        ] {
            if count * length == 0
                || rows.len() != count
                || rows.iter().any(|row| row.len() != length)
            {
                bail!(InvalidRequest, "{name} must be {count} x {length}, and not empty");
            }
        }
        let probe = |entry: &Vec<f32>| {
            let key = project(entry, &self.key);
            self.query.iter().map(|row| dot(row, &key) / (key_width as f32).sqrt()).collect()
        };
        let threshold = |entry: &Vec<f32>| {
            let hidden =
                project(entry, &self.threshold_hidden).into_iter().zip(&self.threshold_hidden_bias);
            let hidden: Vec<f32> = hidden.map(|(sum, bias)| (sum + bias).max(0.0)).collect();
            dot(&hidden, &self.threshold_output) + self.threshold_bias
        };
        Ok(Folded {
            probes: entries.iter().map(probe).collect(),
            thresholds: entries.iter().map(threshold).collect(),
            values: entries.iter().map(|entry| project(entry, &self.value)).collect(),
            output_bias: self.output_bias.clone(),
        })
    }
}

impl Folded {
    /// Appends `hidden += relu(hidden * probes + thresholds) * values + output_bias` to a program.
    /// Its two matrices take the ids given. Returns the buffer that holds each entry's weight.
    pub fn emit(
        &self,
        program: &mut Program,
        device: &mut Loader,
        hidden: BufferId,
        [probes, values]: [MatrixId; 2],
    ) -> Result<BufferId> {
        let (entries, width) = (self.thresholds.len(), self.output_bias.len());
        device.add(probes, matrix(entries, width, |entry, column| self.probes[entry][column])?);
        device.add(values, matrix(width, entries, |row, entry| self.values[entry][row])?);
        let fired = program.add_buffer(MAX_ROWS, entries);
        for (input, weights, bias, finish, output) in [
            (hidden, probes, &self.thresholds, Finish::Relu, fired),
            (fired, values, &self.output_bias, Finish::Add, hidden),
        ] {
            let bias = Some(program.add_vector(bias.clone()));
            program.ops.push(Op::Linear(Linear {
                input,
                norm: None,
                weights,
                bias,
                finish,
                output,
            }));
        }
        Ok(fired)
    }
}

fn matrix(rows: usize, columns: usize, at: impl Fn(usize, usize) -> f32) -> Result<Matrix> {
    let mut matrix = Matrix::zeroed(Format::F32, rows, columns)?;
    let mut values = vec![0.0; padded(columns)];
    for row in 0..rows {
        (0..columns).for_each(|column| values[column] = at(row, column));
        matrix.set_row(row, &values);
    }
    Ok(matrix)
}

fn dot(left: &[f32], right: &[f32]) -> f32 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}

fn project(input: &[f32], weights: &Rows) -> Vec<f32> {
    let mut output = vec![0.0; weights[0].len()];
    for (factor, row) in input.iter().zip(weights) {
        output.iter_mut().zip(row).for_each(|(sum, weight)| *sum += factor * weight);
    }
    output
}
