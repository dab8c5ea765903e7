//! What one model needs in order to turn facts into entries.

use std::collections::HashMap;

use half::f16;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};

use super::view::{Rows, dot};
use crate::error::{Error, ErrorCode, Result, bail};

pub const KEY_WIDTH: usize = 48;
const VERSION: u32 = 1;
const METADATA: &str = "weftlm-calibration";
/// However far its object pulls a key, the fact's own phrase scores this much over the threshold.
const OWN_MARGIN: f32 = 0.2;
/// The readiness that a position needs, and how far below a fact's own phrase's it may be.
const LEAST_READINESS: f32 = 0.3;
const READINESS_MARGIN: f32 = 0.15;
/// So long that an entry with any weight at all outweighs the residual. The final norm cancels it.
const VALUE_LENGTH: f32 = 1e9;

macro_rules! shipped {
    ($($id:literal => $name:literal),* $(,)?) => {
        /// The name of the file in `calibration` that serves a model.
        pub fn shipped_name(model: &str) -> Option<&'static str> {
            [$(($id, $name)),*].into_iter().find_map(|(id, name)| (id == model).then_some(name))
        }

        /// Pages fetch theirs when it is first needed.
        #[cfg(not(target_arch = "wasm32"))]
        fn shipped_bytes(model: &str) -> Option<&'static [u8]> {
            match model {
                $($id => Some(include_bytes!(concat!("../../calibration/", $name, ".safetensors"))),)*
                _ => None,
            }
        }
    };
}

shipped! {
    "79ec54b537e79366" => "SmolLM2-135M-Instruct",
    "2e54980b01e1b683" => "SmolLM2-360M-Instruct",
    "267665d47aa688ec" => "SmolLM2-1.7B-Instruct",
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Settings {
    pub version: u32,
    /// The id of the model that this was fitted to.
    pub model: String,
    /// A state is the residual before each of these layers' feed-forward steps, normalised.
    pub layers: Vec<usize>,
    /// The cosine that fires a fact: within a text, and as a reply opens.
    pub thresholds: [f32; 2],
}

#[derive(Clone, Debug)]
pub struct Calibration {
    pub(crate) settings: Settings,
    /// From a state to a query, and in the last row to a readiness. Each row ends with its bias.
    pub(crate) query: Rows,
    /// From the state at the end of a fact's object to its share of the key.
    pub(crate) object: Rows,
    /// The mean of the unembedding's rows, then the directions that they have most in common.
    pub(crate) common: Rows,
}

#[derive(Clone, Copy)]
pub struct Key {
    /// Of unit length.
    pub direction: [f16; KEY_WIDTH],
    pub least_readiness: f32,
}

impl Key {
    pub fn cosine(&self, other: &Self) -> f32 {
        dot(&self.direction.map(f16::to_f32), &other.direction.map(f16::to_f32))
    }
}

/// What a position asks for.
pub struct Query {
    /// Of unit length.
    direction: Vec<f32>,
    readiness: f32,
}

impl Query {
    pub fn score(&self, key: &Key) -> f32 {
        dot(&self.direction, &key.direction.map(f16::to_f32))
    }

    /// Positive where the key's object may come next.
    pub fn gate(&self, key: &Key) -> f32 {
        self.readiness - key.least_readiness
    }
}

impl Calibration {
    pub(crate) fn shipped(model: &str) -> Option<Result<Self>> {
        cfg_select! {
            target_arch = "wasm32" => { _ = model; None }
            _ => shipped_bytes(model).map(Self::from_bytes),
        }
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(damaged)?;
        let settings = header.metadata().as_ref().and_then(|all| all.get(METADATA));
        let settings = settings.ok_or_else(|| damaged("it holds other tensors"))?;
        let settings: Settings = serde_json::from_str(settings).map_err(damaged)?;
        if settings.version != VERSION {
            let version = settings.version;
            bail!(NotCalibrated, "the calibration has version {version}, not {VERSION}");
        }
        let tensors = SafeTensors::deserialize(bytes).map_err(damaged)?;
        let [query, object, common] = ["query", "object", "common"].map(|name| {
            let tensor = tensors.tensor(name).map_err(damaged)?;
            let values: Vec<f16> = bytemuck::pod_collect_to_vec(tensor.data());
            match (tensor.dtype(), tensor.shape()) {
                (Dtype::F16, &[_, columns @ (1..)]) if values.iter().all(|it| it.is_finite()) => {
                    let widen = |row: &[f16]| row.iter().map(|it| it.to_f32()).collect();
                    Ok(values.chunks(columns).map(widen).collect())
                }
                _ => Err(damaged(format_args!("{name} is not a matrix of finite f16"))),
            }
        });
        Ok(Self { settings, query: query?, object: object?, common: common? })
    }

    /// Safetensors.
    pub fn to_bytes(&self) -> Vec<u8> {
        let named = [("query", &self.query), ("object", &self.object), ("common", &self.common)];
        let halves =
            named.map(|(_, rows)| rows.concat().into_iter().map(f16::from_f32).collect::<Vec<_>>());
        let tensors = named.iter().zip(&halves).map(|(&(name, rows), halves)| {
            let shape = vec![rows.len(), rows[0].len()];
            let view = TensorView::new(Dtype::F16, shape, bytemuck::cast_slice(halves));
            (name, view.expect("the rows are of one length"))
        });
        let settings = Settings { version: VERSION, ..self.settings.clone() };
        let settings = serde_json::to_string(&settings).expect("the settings are plain data");
        let metadata = HashMap::from([(METADATA.to_owned(), settings)]);
        safetensors::serialize(tensors, Some(metadata)).expect("the header is small")
    }

    pub(crate) fn check(&self, model: &str, layers: usize, width: usize) -> Result<()> {
        if self.settings.model != model {
            bail!(NotCalibrated, "the calibration was fitted to another model");
        }
        let taps = &self.settings.layers;
        let shape = |rows: &Rows| (rows.len(), rows.first().map_or(0, Vec::len));
        let fits = taps.is_sorted_by(|a, b| a < b)
            && taps.last().is_some_and(|&last| last < layers)
            && shape(&self.query) == (KEY_WIDTH + 1, taps.len() * width + 1)
            && shape(&self.object) == (KEY_WIDTH, taps.len() * width + 1)
            && shape(&self.common).1 == width
            && self.settings.thresholds.iter().all(|it| (-1.0..=1.0).contains(it));
        if fits { Ok(()) } else { Err(damaged("its shapes are not the model's")) }
    }

    pub(crate) fn query(&self, state: &[f32]) -> Query {
        let mut direction = affine(&self.query, state);
        Query { readiness: direction.pop().unwrap_or_default(), direction: unit(direction) }
    }

    /// From the states at the end of a fact's phrase and of its object. The object shows what kind
    /// of answer a vague phrase wants.
    pub(crate) fn key(&self, phrase: &[f32], object: &[f32]) -> Key {
        let mut own = affine(&self.query, phrase);
        let readiness = own.pop().unwrap_or_default();
        let pull = affine(&self.object, object);
        let least = self.settings.thresholds.into_iter().fold(0.0, f32::max) + OWN_MARGIN;
        let blend = |share: f32| unit(own.iter().zip(&pull).map(|(a, b)| a + share * b).collect());
        let plain = blend(0.0);
        let blends = [1.0, 0.75, 0.5, 0.25].into_iter().map(blend);
        let direction = blends.into_iter().find(|key| dot(key, &plain) >= least).unwrap_or(plain);
        Key {
            direction: std::array::from_fn(|at| f16::from_f32(direction[at])),
            least_readiness: LEAST_READINESS.min(readiness - READINESS_MARGIN),
        }
    }

    /// What to add to the last residual so that the token with this readout comes next. Without the
    /// directions that all tokens share, it is likelier than any other by far.
    pub(crate) fn value(&self, readout: &[f32]) -> Vec<f32> {
        let mut value: Vec<f32> = readout.iter().zip(&self.common[0]).map(|(a, b)| a - b).collect();
        for direction in &self.common[1..] {
            let along = dot(&value, direction);
            value.iter_mut().zip(direction).for_each(|(value, part)| *value -= along * part);
        }
        unit(value).iter().map(|value| value * VALUE_LENGTH).collect()
    }
}

pub(super) fn affine(rows: &Rows, state: &[f32]) -> Vec<f32> {
    rows.iter().map(|row| dot(row, state) + row[state.len()]).collect()
}

pub(super) fn unit(mut values: Vec<f32>) -> Vec<f32> {
    let length = dot(&values, &values).sqrt().max(f32::MIN_POSITIVE);
    values.iter_mut().for_each(|value| *value /= length);
    values
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    ErrorCode::NotCalibrated.because(format_args!("the calibration is damaged: {cause}"))
}
