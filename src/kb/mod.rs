//! KB cross-attention (arXiv 2501.00823), and facts as its entries. `docs/kb.md` and
//! `docs/facts.md` explain both.

mod calibration;
mod fact;
mod facts;
mod file;
#[cfg(all(feature = "cli", not(target_arch = "wasm32")))]
pub(crate) mod fit;
mod names;
mod operator;
pub(crate) mod retrieval;
#[cfg(test)]
mod tests;
mod view;

pub use self::calibration::Calibration;
pub(crate) use self::calibration::{KEY_WIDTH, Key, Query, shipped_name};
pub use self::fact::{Fact, Phrase};
pub use self::facts::{Facts, MAX_FACTS};
pub use self::operator::{Entries, MAX_ENTRIES, Mode, Site};
pub(crate) use self::view::dot;
pub use self::view::{Rows, Scorer, View};
pub use crate::program::Activation;
