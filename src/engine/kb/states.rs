//! What a model's middle layers hold on short texts, and what its last layer reads out.

use super::wiring::Recorder;
use crate::batch::{Batch, MAX_ROWS, PAGE_TOKENS, Pass, pages_for, spans};
use crate::cache::Cache;
use crate::engine::model::Model;
use crate::engine::prompt::Texts;
use crate::error::Result;
use crate::graph::words::is_unspaced;
use crate::kb::{Rows, dot};
use crate::program::Op;
use crate::quant::padded;

pub const NORM_EPSILON: f32 = 1e-6;
const MAX_PREFIX: usize = Cache::SCRATCH_PAGES * PAGE_TOKENS - MAX_ROWS;
/// An object's kind shows in its first tokens.
const MAX_OBJECT_TOKENS: usize = 16;

/// A phrase and its object, as tokens.
pub struct Probe {
    /// Adjacent probes with the same prefix share its KV.
    pub prefix: Vec<u32>,
    pub tokens: Vec<u32>,
    /// The tokens whose states are wanted: the phrase's last, the object's last, and any others.
    pub wanted: Vec<usize>,
}

impl Model {
    /// `text` is raw, or else the start of the reply to `message`. One token can still be added.
    pub(super) fn probe(&self, message: Option<&str>, text: &str, object: &str) -> Result<Probe> {
        let (mut prefix, mut tokens) = match message {
            Some(message) => Texts::of_question(message, self)?,
            None => Default::default(),
        };
        tokens.extend(self.tokenizer.encode_text(text)?);
        let mut object = self.object_tokens(object, wants_space(text))?;
        prefix.truncate(MAX_PREFIX.min(self.info.window / 2));
        let room = MAX_ROWS.min(self.info.window - prefix.len()) - 1;
        object.truncate(MAX_OBJECT_TOKENS.min(room / 2));
        tokens.drain(..(tokens.len() + object.len()).saturating_sub(room));
        let phrase_end = tokens.len().saturating_sub(1);
        tokens.extend(object);
        Ok(Probe { prefix, wanted: vec![phrase_end, tokens.len().saturating_sub(1)], tokens })
    }

    pub(super) fn object_tokens(&self, object: &str, is_spaced: bool) -> Result<Vec<u32>> {
        self.tokenizer.encode_text(&format!("{}{object}", if is_spaced { " " } else { "" }))
    }

    /// For each probe, its wanted states: the normalised residuals at `layers`, end to end.
    pub(super) async fn states(&mut self, layers: &[usize], probes: &[Probe]) -> Result<Vec<Rows>> {
        let (mut program, mut anatomy) = (self.program.clone(), self.anatomy.clone());
        let (mut recorder, last) = (Recorder::default(), layers[layers.len() - 1]);
        for &layer in layers {
            recorder.record(&program, &mut anatomy.layers[layer].attention, anatomy.residual);
        }
        anatomy.layers.truncate(last + 1);
        anatomy.layers[last].feed_forward.clear();
        anatomy.head.clear();
        program.ops = anatomy.ops();
        recorder.finish(&mut program, MAX_ROWS);
        let record = program.record.expect("a layer is recorded");
        self.rewire(program);
        let scratch = self.cache.scratch().to_vec();
        self.backend.grow_pages(self.cache.extent(), self.cache.limit())?;

        let (width, stride) = (anatomy.width, padded(anatomy.width));
        let mut states = Vec::new();
        for mut left in probes.chunk_by(|a, b| a.prefix == b.prefix) {
            let prefix = &left[0].prefix;
            let (own, free) = scratch.split_at(pages_for(prefix.len()));
            if !prefix.is_empty() {
                let mut batch = Batch::new(Pass::Encode);
                batch.push(prefix, 0, own, &[]);
                self.backend.run(&batch).await?;
            }
            let context: Vec<_> = spans(own, prefix.len(), prefix.len(), 0.0).collect();
            while !left.is_empty() {
                let texts = left.iter().map(|probe| &probe.tokens[..]);
                let batch = Batch::pack(texts, free, &context, prefix.len());
                self.backend.run(&batch).await?;
                let values = self.backend.read(record).await?;
                let state = |row: usize| {
                    let taps = values[row * layers.len() * stride..].chunks(stride);
                    taps.take(layers.len()).flat_map(|tap| normalised(&tap[..width])).collect()
                };
                for (probe, segment) in left.iter().zip(&batch.segments) {
                    states.push(
                        probe.wanted.iter().map(|at| state(segment.rows.start + at)).collect(),
                    );
                }
                left = &left[batch.segments.len()..];
            }
        }
        Ok(states)
    }

    /// For each token, the vector whose product with the normalised last residual is its logit.
    pub(super) async fn readouts(&mut self, tokens: &[usize]) -> Result<Rows> {
        let rows = self.backend.read_rows(self.anatomy.unembedding, tokens).await?;
        Ok(rows.iter().map(|row| self.centred(self.gained(row))).collect())
    }

    /// Times the final norm's gain, without padding.
    pub(super) fn gained(&self, values: &[f32]) -> Vec<f32> {
        let gains = &self.program.vectors[self.anatomy.final_gain.0][..self.anatomy.width];
        values.iter().zip(gains).map(|(value, gain)| value * gain).collect()
    }

    /// Less its mean, if the final norm takes that away.
    pub(super) fn centred(&self, mut values: Vec<f32>) -> Vec<f32> {
        if let Op::LayerNorm(_) = self.anatomy.head[0] {
            let mean = values.iter().sum::<f32>() / values.len() as f32;
            values.iter_mut().for_each(|value| *value -= mean);
        }
        values
    }
}

/// Whether a word that follows this text needs a space before it.
pub fn wants_space(text: &str) -> bool {
    // These close what comes before them, unless they follow a space or something that opens.
    let unquoted = text.trim_end_matches(['"', '\'', '*', '`']);
    let opens = if unquoted.len() < text.len() { "([{:,=" } else { "([{“‘$€£¥/@=" };
    let is_word_like =
        |last: char| !last.is_whitespace() && !opens.contains(last) && !is_unspaced(last);
    // In "**Name:** value", the stars close.
    unquoted.ends_with(is_word_like) || text.ends_with(":**")
}

fn normalised(values: &[f32]) -> impl Iterator<Item = f32> {
    let scale = (dot(values, values) / values.len() as f32 + NORM_EPSILON).sqrt().recip();
    values.iter().map(move |value| value * scale)
}

#[test]
fn an_object_gets_a_space_only_after_a_word_or_what_closes_one() {
    for text in ["born in", "Name:", "the \"Ark\"", "**Name:**", "Who?"] {
        assert!(wants_space(text), "{text}");
    }
    for text in
        ["", "in ", "Who?\n", "called \"", "{\"city\":\"", "[\"", "is **", "costs $", "首都は"]
    {
        assert!(!wants_space(text), "{text}");
    }
}
