//! A program, and where each tensor of a checkpoint goes in that program's weights.

use std::collections::BTreeMap;

use super::rope::rotations;
use crate::error::{Result, bail};
use crate::program::{BufferId, LayerNorm, MatrixId, Program, VectorId};

/// Where a tensor's rows go when several tensors are fused into one matrix.
#[derive(Clone, Copy, Debug)]
pub enum Placement {
    From(usize),
    /// Checkpoints rotate a head's first half against its second. Kernels want those side by side.
    PairedFrom {
        first: usize,
        head_size: usize,
    },
    EveryOtherFrom(usize),
}

impl Placement {
    pub fn of(self, row: usize) -> usize {
        match self {
            Self::From(first) => first + row,
            Self::PairedFrom { first, head_size } => {
                let (within, half) = (row % head_size, head_size / 2);
                first + row - within + within % half * 2 + within / half
            }
            Self::EveryOtherFrom(first) => first + 2 * row,
        }
    }
}

/// One module of the checkpoint, as part of a fused matrix.
pub struct Part {
    pub module: String,
    pub rows: usize,
    pub placement: Placement,
    /// Whether the checkpoint has a row for each input.
    pub is_transposed: bool,
}

#[derive(Clone, Copy)]
pub enum Destination {
    Matrix(MatrixId),
    Vector(VectorId),
}

pub struct Tensor {
    /// As stored.
    pub shape: Vec<usize>,
    pub is_transposed: bool,
    pub destination: Destination,
    pub placement: Placement,
}

impl Tensor {
    pub fn values(&self) -> u64 {
        self.shape.iter().map(|&size| size as u64).product()
    }
}

/// Rotary positions, whose table is made once any tensor of factors has been read.
pub struct Rotary {
    pub frequencies: Vec<f64>,
    pub factors: Option<VectorId>,
    pub positions: usize,
}

pub struct MatrixPlan {
    pub rows: usize,
    pub columns: usize,
    pub parts: usize,
    /// Errors in an embedding reach the logits undamped, so these never go below 8 bits.
    pub is_embedding: bool,
}

pub struct Blueprint {
    pub program: Program,
    /// All that shapes the results besides the weights. Stored KV is filed under this too.
    pub settings: String,
    pub matrices: Vec<MatrixPlan>,
    pub tensors: BTreeMap<String, Tensor>,
    /// Some checkpoints put this before the tensors' names.
    pub optional_prefix: &'static str,
    pub rotary: Option<Rotary>,
}

impl Blueprint {
    pub fn new(program: Program, settings: String) -> Self {
        Self {
            program,
            settings,
            matrices: Vec::new(),
            tensors: BTreeMap::new(),
            optional_prefix: "",
            rotary: None,
        }
    }

    /// The program and the settings, once every tensor has been taken out and put in its place.
    pub fn finish(mut self) -> Result<(Program, String)> {
        if let Some(name) = self.tensors.keys().next() {
            bail!(ModelDamaged, "the checkpoint lacks the tensor {name}");
        }
        if let Some(Rotary { mut frequencies, factors, positions }) = self.rotary {
            let factors = factors.iter().flat_map(|id| &self.program.vectors[id.0]);
            frequencies.iter_mut().zip(factors).for_each(|(it, &factor)| *it /= f64::from(factor));
            self.program.rotations = rotations(&frequencies, positions).into();
        }
        Ok((self.program, self.settings))
    }

    fn matrix(&mut self, rows: usize, columns: usize, parts: &[Part]) -> MatrixId {
        let id = self.program.add_matrix();
        self.matrices.push(MatrixPlan { rows, columns, parts: parts.len(), is_embedding: false });
        for part in parts {
            self.expect(part, "weight", vec![part.rows, columns], Destination::Matrix(id));
        }
        id
    }

    pub fn projection(
        &mut self,
        rows: usize,
        columns: usize,
        biased: bool,
        parts: &[Part],
    ) -> (MatrixId, Option<VectorId>) {
        (self.matrix(rows, columns, parts), biased.then(|| self.vector("bias", rows, parts)))
    }

    pub fn embedding(&mut self, module: &str, rows: usize, columns: usize) -> MatrixId {
        let id = self.matrix(rows, columns, &[Part::whole(module.to_owned(), rows)]);
        self.matrices[id.0].is_embedding = true;
        id
    }

    pub fn layer_norm(
        &mut self,
        module: String,
        [input, output]: [BufferId; 2],
        width: usize,
        epsilon: f32,
    ) -> LayerNorm {
        let parts = [Part::whole(module, width)];
        let [gain, bias] = ["weight", "bias"].map(|name| self.vector(name, width, &parts));
        LayerNorm { input, output, gain, bias, width, epsilon }
    }

    /// `parameter` is `weight` for a norm's gain, or `bias`.
    pub fn vector(&mut self, parameter: &str, length: usize, parts: &[Part]) -> VectorId {
        let id = self.program.add_vector(vec![0.0; length]);
        for part in parts {
            self.expect(part, parameter, vec![part.rows], Destination::Vector(id));
        }
        id
    }

    fn expect(
        &mut self,
        part: &Part,
        parameter: &str,
        mut shape: Vec<usize>,
        destination: Destination,
    ) {
        let is_transposed = part.is_transposed && shape.len() == 2;
        if is_transposed {
            shape.reverse();
        }
        let tensor = Tensor { shape, is_transposed, destination, placement: part.placement };
        self.tensors.insert(format!("{}.{parameter}", part.module), tensor);
    }
}

impl Part {
    pub fn whole(module: String, rows: usize) -> Self {
        Self::placed(module, rows, Placement::From(0))
    }

    pub fn placed(module: String, rows: usize, placement: Placement) -> Self {
        Self { module, rows, placement, is_transposed: false }
    }
}
