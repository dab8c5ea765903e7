//! KB cross-attention in a loaded model: facts, and the model's own entries.

#[cfg(all(feature = "cli", not(target_arch = "wasm32")))]
mod calibrate;
mod check;
mod entries;
mod inspect;
mod recall;
mod states;
mod unfold;
mod wiring;

#[cfg(all(feature = "cli", not(target_arch = "wasm32")))]
pub use self::calibrate::CalibrationProgress;
pub use self::check::{Problem, ProblemKind};
pub(super) use self::entries::FactEntries;
pub(super) use self::inspect::Inspection;
pub(super) use self::recall::Recall;
pub(super) use self::wiring::{Sockets, Wiring};
