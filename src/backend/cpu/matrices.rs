//! The matrices of a program, each laid out for the ops that read it.

use std::collections::HashMap;

use super::panels::Panels;
use crate::program::MatrixId;
use crate::quant::{Access, Matrix};

#[derive(Default)]
pub struct Matrices {
    pub panels: HashMap<MatrixId, Panels>,
    pub rows: HashMap<MatrixId, Matrix>,
}

impl Matrices {
    pub fn set(&mut self, id: MatrixId, matrix: Matrix) {
        if matrix.access == Access::Both {
            self.rows.insert(id, matrix.clone());
        }
        match matrix.access {
            Access::Rows => _ = self.rows.insert(id, matrix),
            _ => _ = self.panels.insert(id, Panels::new(matrix)),
        }
    }
}
