//! The program that answers one request: the model's own, with KB ops fitted in.

use std::collections::BTreeMap;

use super::entries::FactSockets;
use crate::batch::MAX_SCORED_ROWS;
use crate::engine::model::Model;
use crate::engine::request::{EntryScale, Request};
use crate::error::{Result, bail};
use crate::model::Anatomy;
use crate::program::{Activation, BufferId, Fire, Linear, Op, Program};

const MAX_SCALE: f32 = 1000.0;

#[derive(Clone, Default, PartialEq)]
pub struct Wiring {
    /// By layer, the entries whose weights are scaled.
    scales: BTreeMap<usize, BTreeMap<usize, f32>>,
    inspects: bool,
    records_queries: bool,
    pub traces: bool,
    /// How many facts can be admitted at once.
    pub fact_slots: usize,
}

/// Where a wired program's results are in its record, and where facts go in.
#[derive(Clone, Default)]
pub struct Sockets {
    /// For each layer that is inspected, the column at which its entries' weights start.
    pub layers: Vec<(usize, usize)>,
    /// If heads are asked for, the column of each layer's queries.
    pub queries: Vec<usize>,
    pub facts: Option<FactSockets>,
}

/// Hands out the columns of a program's record.
#[derive(Default)]
pub struct Recorder {
    width: usize,
}

impl Recorder {
    /// Returns the column at which `input` will be.
    pub fn record(&mut self, program: &Program, ops: &mut Vec<Op>, input: BufferId) -> usize {
        let column = self.width;
        ops.push(Op::Record { input, column });
        self.width += program.width(input);
        column
    }

    pub fn finish(self, program: &mut Program, rows: usize) {
        program.record = (self.width > 0).then(|| program.add_buffer(rows, self.width));
    }
}

/// The two products of a layer's feed-forward step, unless a KB has been plugged in for them.
pub fn own_feed_forward(anatomy: &Anatomy, layer: usize) -> Result<[Linear; 2]> {
    let Some(ops) = anatomy.layers.get(layer).map(|it| &it.feed_forward[..]) else {
        bail!(
            InvalidRequest,
            "there is no layer {layer}; they run from 0 to {}",
            anatomy.layers.len() - 1
        );
    };
    match ops {
        &[Op::Linear(weigh), Op::Linear(add)] if !anatomy.layers[layer].is_plugged => {
            Ok([weigh, add])
        }
        _ => bail!(InvalidRequest, "layer {layer} reads a plugged KB, and not its own entries"),
    }
}

impl Wiring {
    pub fn new(request: &Request, anatomy: &Anatomy) -> Result<Self> {
        let mut wiring = Self {
            inspects: request.inspect.is_some_and(|count| count > 0),
            records_queries: request.heads_of.is_some(),
            traces: request.trace == Some(true),
            ..Self::default()
        };
        for &EntryScale { layer, entry, scale } in request.scales.iter().flatten() {
            own_feed_forward(anatomy, layer)?;
            if entry >= anatomy.entries {
                let last = anatomy.entries - 1;
                bail!(InvalidRequest, "there is no entry {entry}; a layer's run from 0 to {last}");
            }
            if !(-MAX_SCALE..=MAX_SCALE).contains(&scale) {
                bail!(
                    InvalidRequest,
                    "a scale is {scale}; it must be from -{MAX_SCALE} to {MAX_SCALE}"
                );
            }
            wiring.scales.entry(layer).or_default().insert(entry, scale);
        }
        Ok(wiring)
    }

    /// Differs between any two wirings that could compute different KV. Facts act after the last
    /// layer, and so never do.
    pub fn edits(&self) -> Option<u128> {
        let edits = self.scales.iter().flat_map(|(&layer, scales)| {
            scales.iter().map(move |(&entry, scale)| [layer as u32, entry as u32, scale.to_bits()])
        });
        let edits: Vec<[u32; 3]> = edits.collect();
        (!edits.is_empty()).then(|| xxhash_rust::xxh3::xxh3_128(bytemuck::cast_slice(&edits)))
    }
}

impl Model {
    /// Makes the backend run this wiring, unless it already does.
    pub fn wire(&mut self, wiring: &Wiring) -> Result<Sockets> {
        if let Some((_, sockets)) = self.wired.as_ref().filter(|(wired, _)| wired == wiring) {
            return Ok(sockets.clone());
        }
        let (mut program, mut anatomy) = (self.program.clone(), self.anatomy.clone());
        let (mut sockets, mut recorder) = (Sockets::default(), Recorder::default());
        for (index, layer) in anatomy.layers.iter_mut().enumerate() {
            for op in layer.attention.clone().into_iter().filter(|_| wiring.records_queries) {
                if let Op::Attend { queries, .. } = op {
                    sockets.queries.push(recorder.record(&program, &mut layer.attention, queries));
                }
            }
            let Ok([weigh, add]) = own_feed_forward(&self.anatomy, index) else { continue };
            let mut ops = vec![Op::Linear(weigh)];
            if let Some(scales) = wiring.scales.get(&index) {
                let entries = anatomy.entries;
                let scales = (0..entries).map(|entry| scales.get(&entry).copied().unwrap_or(1.0));
                ops.push(Op::Fire(Fire {
                    scores: weigh.output,
                    gates: None,
                    entries,
                    activation: Activation::Identity,
                    top_k: None,
                    scales: Some(program.add_vector(scales.collect())),
                }));
            }
            if wiring.inspects {
                sockets.layers.push((index, recorder.record(&program, &mut ops, weigh.output)));
            }
            ops.push(Op::Linear(add));
            layer.feed_forward = ops;
        }
        self.wired = None;
        if let Some(entries) = self.facts.as_ref().filter(|_| wiring.fact_slots > 0) {
            let backend = &mut self.backend;
            sockets.facts =
                Some(entries.wire(&mut program, &mut anatomy, backend, wiring, &mut recorder)?);
        }
        program.ops = anatomy.ops();
        recorder.finish(&mut program, MAX_SCORED_ROWS);
        self.backend.set_program(program);
        self.wired = Some((wiring.clone(), sockets.clone()));
        Ok(sockets)
    }

    /// Runs a program that answers no request.
    pub fn rewire(&mut self, program: Program) {
        self.wired = None;
        self.backend.set_program(program);
    }
}
