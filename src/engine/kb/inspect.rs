//! Which of the model's own entries fire most for each token, and what their values promote.

use std::collections::{BTreeSet, HashMap};

use super::wiring::own_feed_forward;
use crate::batch::{Batch, MAX_SCORED_ROWS, PageId, Pass};
use crate::engine::model::Model;
use crate::engine::request::{EntryTrace, Request, TokenTrace};
use crate::error::{Result, bail};
use crate::program::{Linear, Lookup, Op};
use crate::quant::{Matrix, padded};

const MAX_INSPECTED: usize = 64;
const PROMOTED_TOKENS: usize = 5;

pub struct Inspection {
    /// Entries reported for each token and layer.
    count: usize,
    /// A layer, an entry, and whether its weight is negative, which reverses what it promotes.
    unexplained: BTreeSet<(usize, usize, bool)>,
    promoted: HashMap<(usize, usize, bool), Vec<String>>,
    /// The layer being explained, and its second matrix, which has a column for each entry.
    values: Option<(usize, Vec<Vec<f32>>)>,
}

impl Inspection {
    pub fn new(request: &Request) -> Result<Option<Self>> {
        let count = request.inspect.unwrap_or(0);
        if count > MAX_INSPECTED {
            bail!(InvalidRequest, "inspect is {count}; it must be at most {MAX_INSPECTED}");
        }
        let (unexplained, promoted, values) = Default::default();
        Ok((count > 0).then_some(Self { count, unexplained, promoted, values }))
    }

    /// `layers` gives the column of the record at which each layer's `entries` weights start.
    pub fn observe(
        &mut self,
        record: &[f32],
        layers: &[(usize, usize)],
        entries: usize,
    ) -> Vec<EntryTrace> {
        let mut traces = Vec::new();
        for &(layer, column) in layers {
            let weights = &record[column..][..entries];
            for entry in highest(entries, self.count, |entry| weights[entry].abs()) {
                let weight = weights[entry];
                self.unexplained.insert((layer, entry, weight < 0.0));
                traces.push(EntryTrace { layer, entry, weight, promotes: Vec::new() });
            }
        }
        traces
    }

    /// Reads one batch of values through the unembedding. Returns false if none were left.
    pub async fn explain(&mut self, model: &mut Model) -> Result<bool> {
        let Some(&(layer, ..)) = self.unexplained.first() else { return Ok(false) };
        let wanted = self.unexplained.iter().take_while(|it| it.0 == layer).take(MAX_SCORED_ROWS);
        let wanted: Vec<_> = wanted.copied().collect();
        let crate::model::Anatomy { width, vocabulary, residual, unembedding, logits, .. } =
            model.anatomy;
        let columns = match self.values.take() {
            Some((read, columns)) if read == layer => columns,
            _ => {
                let [_, add] = own_feed_forward(&model.anatomy, layer)?;
                model.backend.read_rows(add.weights, &(0..width).collect::<Vec<_>>()).await?
            }
        };
        let value = |&(_, entry, is_negative): &(usize, usize, bool)| {
            let signed =
                columns.iter().map(|row| if is_negative { -row[entry] } else { row[entry] });
            model.gained(&model.centred(signed.collect()))
        };
        let values: Vec<Vec<f32>> = wanted.iter().map(value).collect();
        self.values = Some((layer, columns));

        let mut program = model.program.clone();
        let table = model.spare_matrix;
        model
            .backend
            .set_matrix(table, Matrix::from_fn(values.len(), width, |row, at| values[row][at])?);
        program.ops = vec![
            Op::Embed { table, by: Lookup::Token, output: residual },
            Op::Linear(Linear::plain(residual, unembedding, logits)),
        ];
        model.rewire(program);
        let mut batch = Batch::new(Pass::Encode);
        batch.push(&(0..values.len() as u32).collect::<Vec<_>>(), 0, &[PageId(0); 2], &[]);
        model.backend.run(&batch).await?;
        let logits = model.backend.read(logits).await?;
        for (key, logits) in wanted.into_iter().zip(logits.chunks(padded(vocabulary))) {
            let tokens = highest(vocabulary, PROMOTED_TOKENS, |token| logits[token]).into_iter();
            self.promoted.insert(key, tokens.map(|it| model.tokenizer.spell(it as u32)).collect());
            self.unexplained.remove(&key);
        }
        Ok(true)
    }

    pub fn complete(&self, trace: &mut [TokenTrace]) {
        for entry in trace.iter_mut().flat_map(|token| token.entries.iter_mut().flatten()) {
            entry
                .promotes
                .clone_from(&self.promoted[&(entry.layer, entry.entry, entry.weight < 0.0)]);
        }
    }
}

/// The `count` indices below `length` with the highest scores, best first.
fn highest(length: usize, count: usize, score: impl Fn(usize) -> f32) -> Vec<usize> {
    let mut best: Vec<usize> = Vec::new();
    for index in 0..length {
        if best.len() < count || score(index) > score(best[count - 1]) {
            best.insert(best.partition_point(|&other| score(other) >= score(index)), index);
            best.truncate(count);
        }
    }
    best
}
