//! One run of a program: its tokens, and for each the spans of KV that it may attend to.
//! The `repr(C)` types have twins in `shaders/lib/batch.wgsl`.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

pub const PAGE_TOKENS: usize = 16;
pub const MAX_ROWS: usize = 256;
/// Each scored row needs a whole vocabulary of logits.
pub const MAX_SCORED_ROWS: usize = 32;
pub const MAX_DECODED_ROWS: usize = 8;
pub const MAX_SPANS: usize = 16_384;

pub fn pages_for(tokens: usize) -> usize {
    tokens.div_ceil(PAGE_TOKENS)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct PageId(pub u32);

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Row {
    pub token: u32,
    /// Counted from the start of the row's own block. It also gives the KV slot within `page`.
    pub position: u32,
    pub page: PageId,
    /// The token whose log-probability is wanted.
    pub target: u32,
    /// Where the row's block starts. Only learned positions depend on it.
    pub origin: u32,
    padding: [u32; 3],
}

/// The keys of one page, as one reader sees them.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Span {
    pub page: PageId,
    pub length: u32,
    /// The first key's position in its own block.
    pub first: u32,
    /// How far before the reader's block the span's block starts.
    pub shift: u32,
    /// Added to each key's score.
    pub bias: f32,
}

impl Span {
    /// How many of the keys lie at or before a row. This is the only masking there is.
    pub fn visible(self, position: u32) -> usize {
        (position + self.shift + 1).saturating_sub(self.first).min(self.length) as usize
    }
}

/// Consecutive rows of one block, and the spans that they read. Their own spans come last.
#[derive(Clone, Debug, Default)]
pub struct Segment {
    pub rows: Range<usize>,
    pub spans: Range<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    /// All rows at once, for their KV alone.
    Encode,
    /// All rows at once, with a pick for each.
    Score,
    /// One row after another: each row after the first takes the token picked before it.
    Decode,
}

#[derive(Clone, Debug)]
pub struct Batch {
    pub pass: Pass,
    pub rows: Vec<Row>,
    pub segments: Vec<Segment>,
    pub spans: Vec<Span>,
    /// When decoding, also report the attention that each span gets.
    pub trace: bool,
}

impl Batch {
    pub fn new(pass: Pass) -> Self {
        Self { pass, rows: Vec::new(), segments: Vec::new(), spans: Vec::new(), trace: false }
    }

    /// Adds `tokens` at `position` of the block that `pages` hold, reading `context` and that block.
    pub fn push(&mut self, tokens: &[u32], position: usize, pages: &[PageId], context: &[Span]) {
        let (first_row, first_span) = (self.rows.len(), self.spans.len());
        self.rows.extend(tokens.iter().zip(position..).map(|(&token, position)| Row {
            token,
            position: position as u32,
            page: pages[position / PAGE_TOKENS],
            ..Row::zeroed()
        }));
        self.spans.extend(context);
        self.spans.extend(spans(pages, position + tokens.len(), 0, 0.0));
        self.segments.push(Segment {
            rows: first_row..self.rows.len(),
            spans: first_span..self.spans.len(),
        });
    }

    /// Sets where the block that was pushed last starts.
    pub fn set_origin(&mut self, origin: usize) {
        let first = self.segments.last().map_or(0, |segment| segment.rows.start);
        self.rows[first..].iter_mut().for_each(|row| row.origin = origin as u32);
    }

    /// An encoding batch of as many whole texts as fit it and `pages`. Each reads `context`.
    pub fn pack<'a>(
        texts: impl Iterator<Item = &'a [u32]>,
        mut pages: &[PageId],
        context: &[Span],
        origin: usize,
    ) -> Self {
        let mut batch = Self::new(Pass::Encode);
        for tokens in texts {
            match pages.split_off(..pages_for(tokens.len())) {
                Some(own) if batch.rows.len() + tokens.len() <= MAX_ROWS => {
                    batch.push(tokens, 0, own, context);
                    batch.set_origin(origin);
                }
                _ => break,
            }
        }
        batch
    }

    /// Cuts segments into query tiles, each without the spans that lie wholly after it.
    pub fn tiles(&self, tile_rows: usize) -> impl Iterator<Item = Segment> {
        self.segments.iter().flat_map(move |segment| {
            segment.rows.clone().step_by(tile_rows).map(move |start| {
                let end = segment.rows.end.min(start + tile_rows);
                let last = self.rows[end - 1].position;
                let seen = self.spans[segment.spans.clone()]
                    .partition_point(|span| span.visible(last) > 0);
                Segment { rows: start..end, spans: segment.spans.start..segment.spans.start + seen }
            })
        })
    }
}

/// The spans of a block's first `tokens` tokens, for a reader that starts `shift` positions later.
pub fn spans(
    pages: &[PageId],
    tokens: usize,
    shift: usize,
    bias: f32,
) -> impl Iterator<Item = Span> {
    pages.iter().zip((0..tokens).step_by(PAGE_TOKENS)).map(move |(&page, first)| Span {
        page,
        length: (tokens - first).min(PAGE_TOKENS) as u32,
        first: first as u32,
        shift: shift as u32,
        bias,
    })
}

/// Applied in the order of the fields. Temperature 0 is greedy.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Sampling {
    pub repetition_penalty: f32,
    pub temperature: f32,
    pub top_k: u32,
    pub top_p: f32,
    pub seed: u32,
}

impl Sampling {
    pub const GREEDY: Self =
        Self { repetition_penalty: 1.0, temperature: 0.0, top_k: 0, top_p: 1.0, seed: 0 };
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Pick {
    /// [`Pick::NOT_FINITE`] if any logit is NaN or infinite.
    pub token: u32,
    pub target_logprob: f32,
}

impl Pick {
    pub const NOT_FINITE: u32 = u32::MAX;
}

#[derive(Debug, Default)]
pub struct Output {
    /// One for each row.
    pub picks: Vec<Pick>,
    /// If traced: for each row, each span's attention, summed over layers and heads.
    pub attention: Vec<Vec<f32>>,
    /// If the program has a record: each row's.
    pub records: Vec<Vec<f32>>,
}
