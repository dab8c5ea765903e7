//! KB cross-attention as ops: `hidden += activation(Q K^T / sqrt(d_k) + B1(E)) V + b2`.

use super::view::{Rows, Scorer, View, project};
use crate::backend::Backend;
use crate::error::{Result, bail};
use crate::program::{
    Activation, BufferId, Finish, Fire, Linear, MatrixId, Mix, Op, Program, RmsNorm, VectorId,
};
use crate::quant::{Access, Matrix};

/// A batch's scores must fit one GPU binding.
pub const MAX_ENTRIES: usize = 1 << 17;

/// Three ways to the same result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Queries meet `E` itself, so all layers share one copy of it.
    Direct,
    /// Keys and values are precomputed into the two matrices of a feed-forward layer.
    Folded,
    /// Precomputed keys choose each head's `top_k` entries, and only their values are read.
    Retrieved { top_k: usize },
}

/// The knowledge base `E`, for any number of layers to read.
pub struct Entries {
    rows: Rows,
    on_device: Option<MatrixId>,
    /// Of the program that `on_device` belongs to.
    owner: usize,
}

impl Entries {
    pub fn new(rows: Rows) -> Result<Self> {
        if !(1..=MAX_ENTRIES).contains(&rows.len()) {
            bail!(InvalidRequest, "a KB has from 1 to {MAX_ENTRIES} entries, not {}", rows.len());
        }
        super::view::check_shape("E", &rows, rows.len(), rows[0].len())?;
        Ok(Self { rows, on_device: None, owner: 0 })
    }

    pub fn rows(&self) -> &[Vec<f32>] {
        &self.rows
    }
}

/// Where the operator sits in a program.
pub struct Site<'a> {
    pub program: &'a mut Program,
    pub backend: &'a mut Backend,
    pub input: BufferId,
    pub norm: Option<RmsNorm>,
    pub residual: BufferId,
    pub width: usize,
}

impl Site<'_> {
    /// Gives the backend the matrices, and returns the ops that use them.
    pub fn emit(mut self, view: &View, entries: &mut Entries, mode: Mode) -> Result<Vec<Op>> {
        view.check(self.width, entries.rows[0].len())?;
        let top_k = match mode {
            Mode::Retrieved { top_k: 0 } => bail!(InvalidRequest, "top_k must be at least 1"),
            Mode::Retrieved { top_k } => Some(top_k),
            _ => None,
        };
        let count = entries.rows.len();
        if std::mem::replace(&mut entries.owner, self.program.owner) != self.program.owner {
            entries.on_device = None;
        }
        if mode == Mode::Direct && entries.on_device.is_none() {
            let Entries { rows, on_device, .. } = entries;
            let matrix = Matrix::from_fn(count, rows[0].len(), |row, at| rows[row][at])?;
            *on_device = Some(self.upload(matrix.with_access(Access::Both)));
        }
        // Folded, a pointwise activation is the first layer's own finish.
        let fuses = mode == Mode::Folded && view.activation.is_pointwise() && view.gate.is_none();
        let finish = Finish::Activate(if fuses { view.activation } else { Activation::Identity });
        let scorers = [("scores", Some(&view.scorer)), ("gates", view.gate.as_ref())];
        let scorers = scorers.map(|(role, scorer)| {
            scorer.map(|it| (role, it, self.program.add_vector(it.thresholds(&entries.rows))))
        });

        // Every head reads the hidden state before any adds to it.
        let (mut ops, mut additions) = (Vec::new(), Vec::new());
        for head in 0..view.heads {
            let mut buffers = Vec::new();
            for &(role, scorer, thresholds) in scorers.iter().flatten() {
                let output = self.program.scratch(role, head, count);
                let matrices = self.score_matrices(view, scorer, head, entries, mode)?;
                ops.extend(self.chain(&matrices, thresholds, finish, output));
                buffers.push(output);
            }
            let (scores, gates, activation) =
                (buffers[0], buffers.get(1).copied(), view.activation);
            if !fuses {
                let fire = Fire { scores, gates, entries: count, activation, top_k, scales: None };
                ops.push(Op::Fire(fire));
            }
            additions.extend(self.add_values(view, head, entries, mode, scores)?);
        }
        Ok([ops, additions].concat())
    }

    /// What takes a hidden state to one head's scores, each with the width of its result.
    fn score_matrices(
        &mut self,
        view: &View,
        scorer: &Scorer,
        head: usize,
        Entries { rows, on_device, .. }: &Entries,
        mode: Mode,
    ) -> Result<Vec<(MatrixId, usize)>> {
        let size = view.query[0].len() / view.heads;
        let own =
            |rows: &Rows| rows.iter().map(|row| row[head * size..][..size].to_vec()).collect();
        let key: Rows = own(&scorer.key);
        let scale = (size as f32).sqrt().recip();
        let query: Rows = (head * size..(head + 1) * size)
            .map(|at| view.query.iter().map(|row| row[at] * scale).collect())
            .collect();
        let keys = || rows.iter().map(|entry| project(entry, &key));
        let matrices = match mode {
            Mode::Direct => vec![query, key.clone()],
            Mode::Folded => vec![keys().map(|key| project(&key, &query)).collect()],
            Mode::Retrieved { .. } => vec![query, keys().collect()],
        };
        let mut ids = Vec::new();
        for rows in matrices {
            let matrix = Matrix::from_fn(rows.len(), rows[0].len(), |row, at| rows[row][at])?;
            ids.push((self.upload(matrix), rows.len()));
        }
        ids.extend(on_device.filter(|_| mode == Mode::Direct).map(|id| (id, rows.len())));
        Ok(ids)
    }

    /// Products from the input to `output`. The last one has the bias and the finish.
    fn chain(
        &mut self,
        matrices: &[(MatrixId, usize)],
        bias: VectorId,
        finish: Finish,
        output: BufferId,
    ) -> Vec<Op> {
        let (mut input, mut norm) = (self.input, self.norm);
        let link = |(step, &(weights, width)): (usize, &(MatrixId, usize))| {
            let op = if step + 1 == matrices.len() {
                Linear { bias: Some(bias), finish, ..Linear::plain(input, weights, output) }
            } else {
                Linear::plain(input, weights, self.program.scratch("query", step, width))
            };
            input = op.output;
            Op::Linear(Linear { norm: norm.take(), ..op })
        };
        matrices.iter().enumerate().map(link).collect()
    }

    fn add_values(
        &mut self,
        view: &View,
        head: usize,
        Entries { rows, on_device, .. }: &Entries,
        mode: Mode,
        weights: BufferId,
    ) -> Result<Vec<Op>> {
        let Self { width, residual: output, .. } = *self;
        let bias = (head == 0).then(|| self.program.add_vector(view.output_bias.clone()));
        // Heads' outputs are concatenated, so each writes its own share of the width.
        let value: Rows = view.value.iter().map(|row| view.share_of(head, row)).collect();
        let added = |input, weights| {
            Op::Linear(Linear {
                bias,
                finish: Finish::Add,
                ..Linear::plain(input, weights, output)
            })
        };
        if let (Mode::Direct, &Some(values)) = (mode, on_device) {
            let mixed = self.program.scratch("mixed", 0, value.len());
            let matrix =
                self.upload(Matrix::from_fn(width, value.len(), |row, at| value[at][row])?);
            let mix = Mix { weights, values, bias: None, adds: false, output: mixed };
            return Ok(vec![Op::Mix(mix), added(mixed, matrix)]);
        }
        let values: Rows = rows.iter().map(|entry| project(entry, &value)).collect();
        Ok(vec![if mode == Mode::Folded {
            added(
                weights,
                self.upload(Matrix::from_fn(width, rows.len(), |row, at| values[at][row])?),
            )
        } else {
            let matrix = Matrix::from_fn(rows.len(), width, |row, at| values[row][at])?;
            let values = self.upload(matrix.with_access(Access::Rows));
            Op::Mix(Mix { weights, values, bias, adds: true, output })
        }])
    }

    fn upload(&mut self, matrix: Matrix) -> MatrixId {
        let id = self.program.add_matrix();
        self.backend.set_matrix(id, matrix);
        id
    }
}
