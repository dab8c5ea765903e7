//! The one error type: a stable code for programs and a message that names the cause.

use std::fmt;

use serde::Serialize;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum ErrorCode {
    /// The model, or a file that it needs, does not exist.
    ModelNotFound,
    /// A model file is truncated or malformed, or disagrees with `config.json`.
    ModelDamaged,
    /// The model is sound, but uses an architecture or a feature that weftlm lacks.
    UnsupportedModel,
    /// A file could not be read, written or downloaded.
    Io,
    InvalidRequest,
    /// A graph, or a file to import as one, is malformed.
    InvalidGraph,
    /// An edge names a block that the graph does not have.
    UnknownBlock,
    /// A fact, or a file of facts, is malformed.
    InvalidFact,
    /// An edit names a fact that the KB does not have.
    UnknownFact,
    /// Facts were given to a model that has no calibration for them.
    NotCalibrated,
    PromptTooLong,
    /// The work does not fit the memory budget or the device.
    OutOfMemory,
    /// The GPU was asked for and there is none.
    DeviceUnavailable,
    DeviceFailed,
    /// The model's logits hold NaN or infinity.
    NotFinite,
    /// The host's pause ended the work.
    Cancelled,
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl ErrorCode {
    pub fn because(self, message: impl fmt::Display) -> Error {
        Error { code: self, message: message.to_string() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Error {
    pub code: ErrorCode,
    pub message: String,
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Returns an [`Error`] with the given code and formatted message.
macro_rules! bail {
    ($code:ident, $($message:tt)+) => {
        return Err($crate::ErrorCode::$code.because(format_args!($($message)+)))
    };
}
pub(crate) use bail;
