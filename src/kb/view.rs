//! One layer's weights for reading a KB.

use crate::error::{Result, bail};
use crate::program::Activation;

/// A list of rows, all of one length.
pub type Rows = Vec<Vec<f32>>;

/// Each matrix has a row for each of its inputs. Heads share its columns out evenly.
#[derive(Clone, Debug)]
pub struct View {
    pub heads: usize,
    pub activation: Activation,
    /// `W_Q`
    pub query: Rows,
    pub scorer: Scorer,
    /// With this, a weight is `activation(gate's score) * score`, as in SwiGLU.
    pub gate: Option<Scorer>,
    /// `W_V`
    pub value: Rows,
    /// `b2`
    pub output_bias: Vec<f32>,
}

/// `W_K`, and the MLP `B1(entry) = relu(entry * hidden + hidden_bias) . output + bias`.
#[derive(Clone, Debug)]
pub struct Scorer {
    pub key: Rows,
    pub hidden: Rows,
    pub hidden_bias: Vec<f32>,
    pub output: Vec<f32>,
    pub bias: f32,
}

impl Scorer {
    pub(super) fn thresholds(&self, entries: &[Vec<f32>]) -> Vec<f32> {
        let threshold = |entry: &Vec<f32>| {
            let units = project(entry, &self.hidden).into_iter().zip(&self.hidden_bias);
            let terms =
                units.zip(&self.output).map(|((sum, bias), out)| (sum + bias).max(0.0) * out);
            terms.sum::<f32>() + self.bias
        };
        entries.iter().map(threshold).collect()
    }
}

impl View {
    pub(super) fn check(&self, width: usize, entry_width: usize) -> Result<()> {
        let key_width = self.query.first().map_or(0, Vec::len);
        check_shape("W_Q", &self.query, width, key_width)?;
        check_shape("W_V", &self.value, entry_width, width)?;
        check_shape("b2", std::slice::from_ref(&self.output_bias), 1, width)?;
        for scorer in [&self.scorer].into_iter().chain(&self.gate) {
            let units = scorer.output.len();
            check_shape("W_K", &scorer.key, entry_width, key_width)?;
            check_shape("B1's weights", &scorer.hidden, entry_width, units)?;
            check_shape("B1's bias", std::slice::from_ref(&scorer.hidden_bias), 1, units)?;
        }
        if !(key_width.is_multiple_of(self.heads) && width.is_multiple_of(self.heads)) {
            let heads = self.heads;
            bail!(InvalidRequest, "{heads} heads cannot share widths of {key_width} and {width}");
        }
        if self.gate.is_some() && !self.activation.is_pointwise() {
            bail!(InvalidRequest, "a gate needs a pointwise activation, not {:?}", self.activation);
        }
        Ok(())
    }

    /// `row`, with zeros outside the head's columns.
    pub(super) fn share_of(&self, head: usize, row: &[f32]) -> Vec<f32> {
        let size = row.len() / self.heads;
        row.iter()
            .zip(0..)
            .map(|(&value, at)| if at / size == head { value } else { 0.0 })
            .collect()
    }

    /// Every number in it.
    pub(crate) fn values(&self) -> impl Iterator<Item = &[f32]> {
        let scorers = [&self.scorer].into_iter().chain(&self.gate).flat_map(|it| {
            let rows = it.key.iter().chain(&it.hidden).chain([&it.hidden_bias, &it.output]);
            rows.map(Vec::as_slice).chain([std::slice::from_ref(&it.bias)])
        });
        let rows = self.query.iter().chain(&self.value).chain([&self.output_bias]);
        rows.map(Vec::as_slice).chain(scorers)
    }
}

pub(super) fn check_shape(
    name: &str,
    rows: &[Vec<f32>],
    count: usize,
    length: usize,
) -> Result<()> {
    if count * length == 0 || rows.len() != count || rows.iter().any(|row| row.len() != length) {
        bail!(InvalidRequest, "{name} must be {count} x {length}, and not empty");
    }
    Ok(())
}

pub(crate) fn dot(left: &[f32], right: &[f32]) -> f32 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}

pub(super) fn project(input: &[f32], weights: &[Vec<f32>]) -> Vec<f32> {
    let mut output = vec![0.0; weights[0].len()];
    for (factor, row) in input.iter().zip(weights).filter(|(factor, _)| **factor != 0.0) {
        output.iter_mut().zip(row).for_each(|(sum, weight)| *sum += factor * weight);
    }
    output
}
