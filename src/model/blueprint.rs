//! A program, and where each tensor of a checkpoint goes in that program's weights.

use std::collections::BTreeMap;

use crate::program::{MatrixId, Program, VectorId};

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
}

#[derive(Clone, Copy)]
pub enum Destination {
    Matrix(MatrixId),
    Vector(VectorId),
}

pub struct Tensor {
    pub shape: Vec<usize>,
    pub destination: Destination,
    pub placement: Placement,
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
}

impl Blueprint {
    pub fn new(program: Program, settings: String) -> Self {
        Self { program, settings, matrices: Vec::new(), tensors: BTreeMap::new() }
    }

    fn matrix(&mut self, rows: usize, columns: usize, parts: &[Part]) -> MatrixId {
        let id = MatrixId(self.matrices.len());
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
        shape: Vec<usize>,
        destination: Destination,
    ) {
        let tensor = Tensor { shape, destination, placement: part.placement };
        self.tensors.insert(format!("{}.{parameter}", part.module), tensor);
    }
}

impl Part {
    pub fn whole(module: String, rows: usize) -> Self {
        Self { module, rows, placement: Placement::From(0) }
    }
}
