//! Facts as entries: their keys and values, made when first needed, and the ops that read them.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_128;

use super::states::NORM_EPSILON;
use super::wiring::{Recorder, Wiring};
use crate::backend::Backend;
use crate::engine::Engine;
use crate::engine::model::Model;
use crate::error::{ErrorCode, Result};
use crate::kb::{Calibration, Fact, KEY_WIDTH, Key, Phrase, Query};
use crate::model::Anatomy;
use crate::program::{
    Activation, Finish, Fire, Linear, MatrixId, Mix, Op, Program, RmsNorm, VectorId,
};
use crate::quant::{Access, Matrix};

/// The readiness rides in the query's last column, too small to change the query's length.
const READINESS_SCALE: f32 = 1.0 / 4096.0;
/// Past these, all that is known is forgotten, and made again as it is needed.
const MOST_KEYS: usize = 1 << 18;
const MOST_VALUES: usize = 4096;

/// One entry, as the operator sees it.
pub struct Slot {
    /// Without one, the two biases alone give its weight.
    key: Option<Key>,
    score_bias: f32,
    gate_bias: f32,
    /// The token that its value promotes.
    token: u32,
}

impl Slot {
    /// It fires with a weight of 1.
    pub fn certain(token: u32) -> Self {
        Self { key: None, score_bias: 1.0, gate_bias: 1.0, token }
    }

    /// It meets each row's own query, or else `query`, which is folded into its biases.
    pub fn new(key: Key, threshold: f32, token: u32, query: Option<&Query>) -> Self {
        let (key, score, gate_bias) = match query {
            Some(query) => (None, query.score(&key), query.gate(&key)),
            None => (Some(key), 0.0, -key.least_readiness),
        };
        Self { key, score_bias: score - threshold, gate_bias, token }
    }
}

pub struct FactEntries {
    pub calibration: Calibration,
    /// `W_Q`, in a piece for each layer that the query draws on.
    taps: Vec<MatrixId>,
    /// Of the admitted entries: their keys, their gates and their values.
    matrices: [MatrixId; 3],
    keys: FxHashMap<u128, Key>,
    values: FxHashMap<u32, Vec<f32>>,
}

#[derive(Clone, Copy)]
pub struct FactSockets {
    slots: usize,
    thresholds: VectorId,
    gate_thresholds: VectorId,
    /// Columns of the record.
    pub weights: usize,
    /// If traced: the scores less their thresholds, and the gates.
    pub details: Option<[usize; 2]>,
}

impl Engine {
    /// Lets facts be used with a model that has no calibration shipped for it.
    pub fn set_calibration(&mut self, calibration: Calibration) -> Result<()> {
        self.cancel();
        self.model.set_calibration(calibration)
    }
}

impl Model {
    fn set_calibration(&mut self, calibration: Calibration) -> Result<()> {
        let width = self.anatomy.width;
        calibration.check(&self.info.id, self.anatomy.layers.len(), width)?;
        let mut taps = Vec::new();
        for tap in 0..calibration.settings.layers.len() {
            let weight = |row: usize, at| calibration.query[row][tap * width + at] * row_scale(row);
            taps.push(self.program.add_matrix());
            self.backend.set_matrix(taps[tap], Matrix::from_fn(KEY_WIDTH + 1, width, weight)?);
        }
        let matrices = [0; 3].map(|_| self.program.add_matrix());
        let (keys, values) = Default::default();
        self.facts = Some(FactEntries { calibration, taps, matrices, keys, values });
        self.wired = None;
        Ok(())
    }

    pub(super) fn fact_entries(&mut self) -> Result<&mut FactEntries> {
        if self.facts.is_none()
            && let Some(shipped) = Calibration::shipped(&self.info.id)
        {
            self.set_calibration(shipped?)?;
        }
        self.facts.as_mut().ok_or_else(|| {
            ErrorCode::NotCalibrated.because(
                "this model has no calibration for facts; make one with `weftlm kb calibrate --model MODEL`",
            )
        })
    }

    /// Makes some of the keys that `facts` lack. Once there are none left to make, returns them all.
    pub(super) async fn keys(&mut self, facts: &[Arc<Fact>]) -> Result<Option<Vec<Key>>> {
        const TOKENS_PER_KEY: usize = 12;
        let most = self.pace.rows.div_ceil(TOKENS_PER_KEY);
        let hash =
            |fact: &Fact| xxh3_128([fact.phrase().text(), &fact.object].join("\0").as_bytes());
        let entries = self.fact_entries()?;
        let lacking = facts.iter().filter(|fact| !entries.keys.contains_key(&hash(fact)));
        let lacking: Vec<_> = lacking.take(most).collect();
        if lacking.is_empty() {
            let keys = facts.iter().map(|fact| entries.keys[&hash(fact)]).collect();
            if entries.keys.len() > MOST_KEYS {
                entries.keys.clear();
            }
            return Ok(Some(keys));
        }
        let layers = entries.calibration.settings.layers.clone();
        let probes = lacking.iter().map(|fact| match fact.phrase() {
            Phrase::Question(text) if self.template.exists() => {
                self.probe(Some(&text), "", &fact.object)
            }
            phrase => self.probe(None, phrase.text(), &fact.object),
        });
        let probes = probes.collect::<Result<Vec<_>>>()?;
        let states = self.states(&layers, &probes).await?;
        let entries = self.fact_entries()?;
        for (fact, states) in lacking.into_iter().zip(states) {
            entries.keys.insert(hash(fact), entries.calibration.key(&states[0], &states[1]));
        }
        Ok(None)
    }

    /// The query at the start of the reply to this question, were it asked alone.
    pub(super) async fn query(&mut self, question: &str) -> Result<Query> {
        let layers = self.fact_entries()?.calibration.settings.layers.clone();
        let states = self.states(&layers, &[self.probe(Some(question), "", "")?]).await?;
        Ok(self.fact_entries()?.calibration.query(&states[0][0]))
    }

    /// Makes these the entries that the wired program reads.
    pub(super) async fn admit(&mut self, sockets: FactSockets, slots: &[Slot]) -> Result<()> {
        let known = &mut self.fact_entries()?.values;
        if known.len() > MOST_VALUES {
            known.clear();
        }
        let lacking = slots.iter().filter(|slot| !known.contains_key(&slot.token));
        let lacking: Vec<usize> = lacking.map(|slot| slot.token as usize).collect();
        let readouts = self.readouts(&lacking).await?;
        let entries = self.facts.as_mut().expect("they were there a moment ago");
        for (token, readout) in lacking.into_iter().zip(readouts) {
            entries.values.insert(token as u32, entries.calibration.value(&readout));
        }
        entries.upload(&mut self.backend, sockets.slots, self.anatomy.width, slots)?;
        let bias = |of: fn(&Slot) -> f32| {
            (0..sockets.slots).map(|at| slots.get(at).map_or(0.0, of)).collect::<Vec<_>>()
        };
        self.backend.set_bias(sockets.thresholds, &bias(|slot| slot.score_bias));
        self.backend.set_bias(sockets.gate_thresholds, &bias(|slot| slot.gate_bias));
        Ok(())
    }
}

fn row_scale(row: usize) -> f32 {
    if row == KEY_WIDTH { READINESS_SCALE } else { 1.0 }
}

impl FactEntries {
    pub fn forget_keys(&mut self) {
        self.keys.clear();
    }

    fn upload(
        &self,
        backend: &mut Backend,
        count: usize,
        width: usize,
        slots: &[Slot],
    ) -> Result<()> {
        let key = |row: usize| slots.get(row).and_then(|slot| slot.key.as_ref());
        let values: Vec<&Vec<f32>> = slots.iter().map(|slot| &self.values[&slot.token]).collect();
        // The query's norm leaves it this long.
        let query_length = (KEY_WIDTH as f32).sqrt();
        let matrices = [
            Matrix::from_fn(count, KEY_WIDTH, |row, at| {
                key(row).map_or(0.0, |key| key.direction[at].to_f32() / query_length)
            })?,
            Matrix::from_fn(count, KEY_WIDTH + 1, |row, at| {
                if at == KEY_WIDTH && key(row).is_some() { READINESS_SCALE.recip() } else { 0.0 }
            })?,
            Matrix::from_fn(count, width, |row, at| {
                values.get(row).map_or(0.0, |value| value[at])
            })?
            .with_access(Access::Rows),
        ];
        self.matrices
            .into_iter()
            .zip(matrices)
            .for_each(|(id, matrix)| backend.set_matrix(id, matrix));
        Ok(())
    }

    /// `residual += relu(cosine - threshold) * relu(readiness - least) * value`, for the strongest
    /// entry, after the last layer. No entry is admitted yet.
    pub(super) fn wire(
        &self,
        program: &mut Program,
        anatomy: &mut Anatomy,
        backend: &mut Backend,
        &Wiring { fact_slots: slots, traces, .. }: &Wiring,
        recorder: &mut Recorder,
    ) -> Result<FactSockets> {
        let Anatomy { residual, width, .. } = *anatomy;
        self.upload(backend, slots, width, &[])?;
        let mut norm = |width| {
            Some(RmsNorm {
                gain: program.add_vector(vec![1.0; width]),
                width,
                epsilon: NORM_EPSILON,
            })
        };
        let (state_norm, query_norm) = (norm(width), norm(KEY_WIDTH));
        let query = program.scratch("fact query", 0, KEY_WIDTH + 1);
        let rows = self.calibration.query.iter().enumerate();
        let biases = rows.map(|(at, row)| row[row.len() - 1] * row_scale(at)).collect();
        let mut bias = Some(program.add_vector(biases));
        for (&layer, &tap) in self.calibration.settings.layers.iter().zip(&self.taps) {
            let finish = if bias.is_some() { Finish::Store } else { Finish::Add };
            let tap = Linear {
                norm: state_norm,
                bias: bias.take(),
                finish,
                ..Linear::plain(residual, tap, query)
            };
            anatomy.layers[layer].attention.push(Op::Linear(tap));
        }

        let [keys, gates, values] = self.matrices;
        let [margins, weights] = [0, 1].map(|number| program.scratch("facts", number, slots));
        let [thresholds, gate_thresholds] = [0; 2].map(|_| program.add_vector(vec![0.0; slots]));
        let mut ops = vec![
            Op::Linear(Linear {
                norm: query_norm,
                bias: Some(thresholds),
                ..Linear::plain(query, keys, margins)
            }),
            Op::Linear(Linear {
                bias: Some(gate_thresholds),
                finish: Finish::Activate(Activation::Relu),
                ..Linear::plain(query, gates, weights)
            }),
        ];
        let details =
            traces.then(|| [margins, weights].map(|it| recorder.record(program, &mut ops, it)));
        ops.extend([
            Op::Fire(Fire {
                scores: weights,
                gates: Some(margins),
                entries: slots,
                activation: Activation::Relu,
                top_k: Some(1),
                scales: None,
            }),
            Op::Mix(Mix { weights, values, bias: None, adds: true, output: residual }),
        ]);
        let weights = recorder.record(program, &mut ops, weights);
        anatomy.head.splice(..0, ops);
        Ok(FactSockets { slots, thresholds, gate_thresholds, weights, details })
    }
}
