//! Weight formats. Matrices are row-major here; a backend may rearrange its own copy.

mod round;

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use serde::{Deserialize, Serialize};

use crate::error::{ErrorCode, Result};

/// Weights that share one scale. Matrices are padded with zeros to a multiple of it, both ways.
pub const GROUP: usize = 32;

pub fn padded(size: usize) -> usize {
    size.next_multiple_of(GROUP)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[cfg_attr(all(feature = "cli", not(target_arch = "wasm32")), derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
pub enum Quant {
    /// Keep the checkpoint's own floats.
    None,
    /// 8.5 bits a weight.
    #[default]
    Q8,
    /// 4.5 bits a weight, with embeddings at 8.5.
    Q4,
}

/// Quantised weights are signed integers, packed from a word's low bits upwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    F32,
    F16,
    Bf16,
    Q8,
    Q4,
}

impl Format {
    pub fn bits(self) -> usize {
        match self {
            Self::F32 => 32,
            Self::F16 | Self::Bf16 => 16,
            Self::Q8 => 8,
            Self::Q4 => 4,
        }
    }

    pub fn is_quantised(self) -> bool {
        self.bits() < 16
    }

    /// The weight in `field` of `word`, before any scale.
    pub fn unpack(self, word: u32, field: usize) -> f32 {
        let low = word >> (field * self.bits());
        match self {
            Self::F32 => f32::from_bits(word),
            Self::F16 => f16::from_bits(low as u16).to_f32(),
            Self::Bf16 => bf16::from_bits(low as u16).to_f32(),
            Self::Q8 => f32::from(low as i8),
            Self::Q4 => f32::from((low << 4) as i8 >> 4),
        }
    }
}

/// How ops read a matrix, which decides how a backend lays it out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// By all but `Mix`.
    Products,
    /// By `Mix`.
    Rows,
    Both,
}

/// Maps `columns` inputs to `rows` outputs.
#[derive(Clone)]
pub struct Matrix {
    pub format: Format,
    pub access: Access,
    pub rows: usize,
    pub columns: usize,
    pub words: Vec<u32>,
    /// One for each group of each row. Empty for float formats.
    pub scales: Vec<f16>,
}

impl Matrix {
    pub fn zeroed(format: Format, rows: usize, columns: usize) -> Result<Self> {
        let (rows, columns) = (padded(rows), padded(columns));
        let no_memory = || {
            ErrorCode::OutOfMemory
                .because(format_args!("no memory for a {rows} x {columns} matrix of {format:?}"))
        };
        let groups = rows.checked_mul(columns / GROUP).ok_or_else(no_memory)?;
        let words = groups.checked_mul(format.bits()).ok_or_else(no_memory)?;
        let scales = if format.is_quantised() { groups } else { 0 };
        Ok(Self {
            format,
            access: Access::Products,
            rows,
            columns,
            words: bytemuck::try_zeroed_vec(words).map_err(|()| no_memory())?,
            scales: bytemuck::try_zeroed_vec(scales).map_err(|()| no_memory())?,
        })
    }

    /// Unrounded, with `at(row, column)` for its values.
    pub fn from_fn(rows: usize, columns: usize, at: impl Fn(usize, usize) -> f32) -> Result<Self> {
        let mut matrix = Self::zeroed(Format::F32, rows, columns)?;
        for (row, words) in matrix.words.chunks_mut(matrix.columns).take(rows).enumerate() {
            (0..columns).for_each(|column| words[column] = at(row, column).to_bits());
        }
        Ok(matrix)
    }

    pub fn with_access(self, access: Access) -> Self {
        Self { access, ..self }
    }

    pub fn row_words(&self) -> usize {
        self.columns / GROUP * self.format.bits()
    }

    pub fn row_scales(&self) -> usize {
        self.scales.len() / self.rows
    }

    pub fn bytes(&self) -> u64 {
        (size_of_val(&*self.words) + size_of_val(&*self.scales)) as u64
    }

    #[inline(always)]
    pub fn add_row(&self, row: usize, factor: f32, sums: &mut [f32]) {
        let words = &self.words[row * self.row_words()..][..self.row_words()];
        if self.format == Format::F32 {
            sums.iter_mut()
                .zip(words)
                .for_each(|(sum, &word)| *sum += factor * f32::from_bits(word));
            return;
        }
        let (scales, fields) = (&self.scales[row * self.row_scales()..], 32 / self.format.bits());
        for (column, sum) in sums.iter_mut().enumerate() {
            let scale = scales.get(column / GROUP).map_or(1.0, |scale| scale.to_f32());
            *sum += factor * scale * self.format.unpack(words[column / fields], column % fields);
        }
    }

    /// `values` has the padded length.
    pub fn set_row(&mut self, row: usize, values: &[f32]) {
        let (row_words, row_scales) = (self.row_words(), self.row_scales());
        let words = &mut self.words[row * row_words..][..row_words];
        let scales = &mut self.scales[row * row_scales..][..row_scales];
        match self.format {
            Format::F32 => words.copy_from_slice(bytemuck::cast_slice(values)),
            Format::F16 => bytemuck::cast_slice_mut::<_, f16>(words).convert_from_f32_slice(values),
            Format::Bf16 => {
                bytemuck::cast_slice_mut::<_, bf16>(words).convert_from_f32_slice(values);
            }
            Format::Q8 => round::to_q8(values, bytemuck::cast_slice_mut(words), scales),
            Format::Q4 => round::to_q4(values, bytemuck::cast_slice_mut(words), scales),
        }
    }
}
