//! Keeps long work in short stretches, so that a host with one thread can cancel it.

use std::rc::Rc;
use std::time::Duration;

use crate::batch::MAX_ROWS;
use crate::cache::Pending;
use crate::error::Result;

const STRETCH: Duration = Duration::from_millis(100);
/// The kernels' tiles have this many rows.
const ROW_STEP: usize = 8;

/// Awaited between stretches of indexing and embedding. An error from it ends that work.
pub type Pause = Rc<dyn Fn() -> Pending<'static, ()>>;

#[derive(Clone)]
pub struct Pace {
    /// For the next encoding batch. No result depends on it.
    pub rows: usize,
    adapts: bool,
    pub pause: Option<Pause>,
}

impl Pace {
    /// Only a processor that runs wasm is slow enough to need smaller batches.
    pub fn new(is_cpu: bool) -> Self {
        let adapts = is_cpu && cfg!(target_arch = "wasm32");
        Self { rows: if adapts { 2 * ROW_STEP } else { MAX_ROWS }, adapts, pause: None }
    }

    /// Edge runtimes stop their clocks while they compute, and then nothing is learnt.
    pub fn learn(&mut self, rows: usize, taken: Duration) {
        if self.adapts && !taken.is_zero() && (rows == self.rows || taken > STRETCH) {
            let fitting = (rows as f64 * STRETCH.div_duration_f64(taken)) as usize;
            self.rows = (fitting.min(2 * rows) / ROW_STEP * ROW_STEP).clamp(ROW_STEP, MAX_ROWS);
        }
    }

    pub async fn pause(&self) -> Result<()> {
        match &self.pause {
            Some(pause) => pause().await,
            None => Ok(()),
        }
    }
}
