//! One token's attention in every layer and head, worked out from its queries and the cached keys.
//! No kernel keeps it, so that answers which do not ask pay nothing.

use serde::Serialize;

use super::model::Model;
use crate::batch::{PAGE_TOKENS, Span};
use crate::error::Result;
use crate::kb::dot;
use crate::program::{AttentionShape, rotate};

/// Pages that are read back at a time.
const PAGES_PER_READ: usize = 32;

/// Where one token of the answer looked.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Heads {
    /// All that it could see, in order: the prefix, the blocks, the question and the answer so far.
    pub texts: Vec<SeenText>,
    /// By layer, head and token of those texts. Each head's add up to 1.
    pub attention: Vec<Vec<Vec<f32>>>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct SeenText {
    /// If it is a block, or part of one.
    pub block: Option<String>,
    pub tokens: Vec<String>,
}

/// `queries` has each layer's, as they were rotated to the row's `position` in its own block.
pub async fn attention(
    model: &mut Model,
    queries: &[Vec<f32>],
    position: u32,
    spans: &[Span],
) -> Result<Vec<Vec<Vec<f32>>>> {
    let shape @ AttentionShape { heads, kv_heads, head_size, .. } = model.shape;
    let mut scores = vec![vec![Vec::new(); heads]; shape.layers];
    let (mut key, scale) = (vec![0.0; head_size], (head_size as f32).sqrt().recip());
    for spans in spans.chunks(PAGES_PER_READ) {
        let images =
            model.backend.read_pages(&Vec::from_iter(spans.iter().map(|it| it.page))).await?;
        for (span, image) in spans.iter().zip(images) {
            let keys = image.chunks(PAGE_TOKENS * shape.head_words()).step_by(2);
            for (index, keys) in keys.enumerate() {
                let (layer, first) = (index / kv_heads, index % kv_heads * shape.heads_per_kv());
                let mut own = queries[layer][first * head_size..]
                    [..shape.heads_per_kv() * head_size]
                    .to_vec();
                own.chunks_mut(head_size)
                    .for_each(|it| rotate(it, &model.program.rotations, span.shift));
                for words in keys.chunks(shape.head_words()).take(span.visible(position)) {
                    shape.kv_format.unpack(words, &mut key);
                    for (query, scores) in own.chunks(head_size).zip(&mut scores[layer][first..]) {
                        scores.push(dot(query, &key) * scale + span.bias);
                    }
                }
            }
        }
    }
    scores.iter_mut().flatten().for_each(|scores| crate::backend::softmax(scores));
    Ok(scores)
}
