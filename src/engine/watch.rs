//! Follows a reply's tokens: it admits facts, and keeps the trace.

use super::constraint::TokenSet;
use super::kb::{Inspection, Recall, Sockets, Wiring};
use super::model::Model;
use super::request::{Answer, BlockRead, Request, TokenTrace};
use crate::error::Result;
use crate::quant::GROUP;

pub struct Watch {
    pub wiring: Wiring,
    sockets: Sockets,
    pub recall: Option<Recall>,
    inspection: Option<Inspection>,
    trace: Option<Vec<TokenTrace>>,
    /// How many tokens there have been, and the one whose queries are wanted.
    tokens: usize,
    heads_of: Option<usize>,
    /// That token's place, and its queries in each layer.
    pub queries: Option<(usize, Vec<Vec<f32>>)>,
}

impl Watch {
    /// Wires the model for the request. `before` is the tokens that the reply goes on from.
    pub fn new(
        request: &Request,
        before: Vec<u32>,
        has_blocks: bool,
        model: &mut Model,
    ) -> Result<Self> {
        let mut wiring = Wiring::new(request, &model.anatomy)?;
        let (recall, inspection) =
            (Recall::new(request, before, has_blocks, model)?, Inspection::new(request)?);
        wiring.fact_slots = if recall.is_some() { GROUP } else { 0 };
        let trace = (wiring.traces || inspection.is_some()).then(Vec::new);
        Ok(Self {
            sockets: model.wire(&wiring)?,
            wiring,
            recall,
            inspection,
            trace,
            tokens: 0,
            heads_of: request.heads_of,
            queries: None,
        })
    }

    /// Whether the device has the entries that the next row needs.
    pub fn is_ready(&self) -> bool {
        self.recall.as_ref().is_none_or(Recall::is_loaded)
    }

    /// Does a short stretch of getting ready.
    pub async fn prepare(&mut self, model: &mut Model, allowed: Option<&TokenSet>) -> Result<()> {
        match &mut self.recall {
            Some(recall) => recall.load(model, &mut self.wiring, allowed).await,
            None => Ok(()),
        }
    }

    /// Takes a row's record, and the token that follows the row.
    pub fn observe(
        &mut self,
        record: &[f32],
        token: u32,
        blocks: impl FnOnce() -> Vec<BlockRead>,
        model: &Model,
    ) -> Result<()> {
        if self.heads_of == Some(self.tokens) {
            let queries = |&column: &usize| record[column..][..model.shape.query_width()].to_vec();
            self.queries = Some((self.tokens, self.sockets.queries.iter().map(queries).collect()));
        }
        self.tokens += 1;
        let facts = self.recall.as_mut().map(|recall| recall.observe(record, token)).transpose()?;
        let (layers, count) = (&self.sockets.layers, model.anatomy.entries);
        if let Some(trace) = &mut self.trace {
            trace.push(TokenTrace {
                token: model.tokenizer.spell(token),
                blocks: blocks(),
                facts: facts.unwrap_or_default(),
                without_facts: None,
                entries: self.inspection.as_mut().map(|it| it.observe(record, layers, count)),
            });
        }
        Ok(())
    }

    /// If a traced fact fired on the last row: takes the facts off the device, and returns where to
    /// put the token that is likeliest without them.
    pub async fn without_facts(
        &mut self,
        model: &mut Model,
    ) -> Result<Option<&mut Option<String>>> {
        let last = self.trace.as_mut().and_then(|trace| trace.last_mut());
        let last = last.filter(|last| {
            last.without_facts.is_none() && last.facts.iter().any(|fact| fact.weight > 0.0)
        });
        let Some((last, recall)) = last.zip(self.recall.as_mut()) else { return Ok(None) };
        recall.unload(model, &self.wiring).await?;
        Ok(Some(&mut last.without_facts))
    }

    /// The trace of the tokens from `first` on.
    pub fn traced(&self, first: usize) -> Vec<TokenTrace> {
        self.trace.as_ref().map_or(Vec::new(), |trace| trace[first..].to_vec())
    }

    /// Does a short stretch of what follows the reply. Returns false if nothing was left.
    pub async fn conclude(&mut self, model: &mut Model) -> Result<bool> {
        match &mut self.inspection {
            Some(inspection) => inspection.explain(model).await,
            None => Ok(false),
        }
    }

    pub fn complete(mut self, answer: &mut Answer) {
        if let Some((inspection, trace)) = self.inspection.zip(self.trace.as_mut()) {
            inspection.complete(trace);
        }
        answer.facts = self.recall.map(|recall| recall.fired).unwrap_or_default();
        answer.trace = self.trace;
    }
}
