//! A prompt's turns, laid out one after another.

use super::prompt::{Prompt, Turn};
use super::reading::{Label, Reading};
use crate::layout::{Basis, Frame, Placed, Plan};

pub struct Laid<'a> {
    pub plan: Plan,
    /// What the reply sees.
    pub frame: Frame,
    /// The prefix and the blocks, which belong in a store.
    pub lasting: Vec<Placed>,
    pub reads: Vec<LaidNode<'a>>,
}

/// A node that the reply reads, and its place in the frame.
pub struct LaidNode<'a> {
    pub reading: &'a Reading,
    pub node: usize,
    pub at: usize,
}

impl LaidNode<'_> {
    pub fn label(&self) -> &Label {
        &self.reading.labels[self.node]
    }
}

impl<'a> Laid<'a> {
    pub fn out(prompt: &'a Prompt, basis: Basis) -> Self {
        let (mut plan, prefix) = Plan::with_prefix(&prompt.prefix, basis);
        // Later turns see an earlier turn's text, but read blocks of their own.
        let (mut kept, mut frame) = (prefix.clone(), Frame::default());
        let (mut lasting, mut reads) = (prefix.placed.clone(), Vec::new());
        for Turn { reading, texts } in &prompt.turns {
            frame.clone_from(&kept);
            let order = plan.lay_out(&mut frame, &prefix, &reading.blocks);
            lasting.extend(&frame.placed[kept.placed.len()..]);
            // Only a whole reading stays in view for the turns after it.
            reads.retain(|read: &LaidNode| read.reading.is_whole);
            let places = order.into_iter().zip(kept.placed.len()..);
            reads.extend(places.map(|(node, at)| LaidNode { reading, node, at }));
            if reading.is_whole {
                kept.clone_from(&frame);
            }
            let first_text = frame.placed.len();
            texts.iter().for_each(|text| plan.append(&mut frame, text[..].into()));
            frame.placed[first_text..]
                .iter()
                .for_each(|placed| plan.place_next(&mut kept, placed.encoding));
        }
        Self { plan, frame, lasting, reads }
    }
}
