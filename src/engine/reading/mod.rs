//! What a question reads of a collection, as nodes for the layout. `docs/selection.md` gives the
//! rules and the measurements behind them.

mod linked;
mod select;

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::model::Model;
use super::request::Request;
use crate::batch::pages_for;
use crate::error::{Result, bail};
use crate::graph::{Collection, PartId, Query, Reason, Vector};
use crate::layout::{Blocks, Node, Positions};
use crate::text::Tokenizer;

const MAX_HOPS: u32 = 16;
const DEFAULT_BUDGET: usize = 2048;
/// Ends each block of a chat message, as paragraphs do in a plain prompt.
const BLOCK_END: &str = "\n\n";
/// No real text has tokens this long on average, so longer texts need not be tokenised to be refused.
const MAX_TOKEN_BYTES: usize = 64;

#[derive(Default)]
pub struct Reading {
    pub blocks: Blocks,
    /// One for each node that is read. Those nodes come first.
    pub labels: Vec<Label>,
    /// Whether this is the collection as given, which later turns go on reading where it is.
    pub is_whole: bool,
}

#[derive(Clone)]
pub struct Label {
    pub block: String,
    pub excerpt: Option<String>,
}

/// What is left of the model's window and of the cache.
#[derive(Clone, Copy)]
pub struct Room {
    pub positions: usize,
    pub pages: usize,
}

impl Room {
    pub fn take(&mut self, positions: usize, pages: usize) {
        self.positions = self.positions.saturating_sub(positions);
        self.pages = self.pages.saturating_sub(pages);
    }

    fn take_if_free(&mut self, positions: usize, pages: usize) -> bool {
        let fits = positions <= self.positions && pages <= self.pages;
        if fits {
            self.take(positions, pages);
        }
        fits
    }
}

/// Serves one request, a turn at a time.
pub struct Reader<'a> {
    request: &'a Request,
    collection: &'a Collection,
    vectors: Option<&'a [Vector]>,
    tokenizer: Tokenizer,
    positions: Positions,
    hops: u32,
    block_end: &'static str,
    part_tokens: FxHashMap<PartId, Rc<[u32]>>,
    /// Whether every question reads the whole collection.
    is_small: bool,
}

impl<'a> Reader<'a> {
    pub fn new(
        request: &'a Request,
        collection: &'a Collection,
        vectors: Option<&'a [Vector]>,
        model: &Model,
    ) -> Result<Self> {
        let (positions, hops) = (request.positions.unwrap_or_default(), request.hops.unwrap_or(1));
        if hops > MAX_HOPS {
            bail!(InvalidRequest, "hops is {hops}; it must be at most {MAX_HOPS}");
        }
        let mut reader = Self {
            request,
            collection,
            vectors,
            tokenizer: model.tokenizer.clone(),
            positions,
            hops,
            block_end: if request.question.is_some() { BLOCK_END } else { "" },
            part_tokens: FxHashMap::default(),
            is_small: false,
        };
        let positions = reader.budget().min(model.info.window / 2);
        reader.is_small = !request.is_exact()
            && request.focus.is_none()
            && reader.all_fit(Room { positions, pages: model.cache.capacity() / 2 })?;
        Ok(reader)
    }

    fn budget(&self) -> usize {
        self.request.budget.unwrap_or(if self.request.is_exact() {
            usize::MAX
        } else {
            DEFAULT_BUDGET
        })
    }

    /// How much of `room` blocks may take.
    fn limit(&self, room: Room) -> Room {
        let positions = if self.shares_positions() { usize::MAX } else { room.positions };
        Room { positions: positions.min(self.budget()), ..room }
    }

    fn shares_positions(&self) -> bool {
        matches!(self.positions, Positions::Shared | Positions::Distance)
    }

    /// The parts for one question, and the pages that they may fill.
    pub fn read(&mut self, query: Query, room: Room) -> Result<(Reading, usize)> {
        let mut left = self.limit(room);
        let chosen = self.select(query, &mut left)?;
        let reading =
            if self.request.is_exact() { self.exact(chosen)? } else { self.weighted(chosen)? };
        Ok((reading, room.pages - left.pages))
    }

    /// Every block, unsplit, if this reader is exact and they all fit.
    pub fn whole(&self, room: Room) -> Result<Option<Reading>> {
        if !self.request.is_exact() || self.request.focus.is_some() {
            return Ok(None);
        }
        let (mut left, mut reading) =
            (self.limit(room), Reading { is_whole: true, ..self.empty() });
        let count = self.collection.blocks().len();
        let sources: FxHashSet<usize> =
            (0..count).flat_map(|at| self.collection.given_sources(at)).copied().collect();
        for (at, block) in self.collection.blocks().enumerate() {
            if block.text.len() / MAX_TOKEN_BYTES > room.positions {
                return Ok(None);
            }
            let (tokens, given) = (self.tokenize(&block.text)?, self.collection.given_sources(at));
            let pages =
                pages_for(tokens.len()) * self.rounds(!given.is_empty() && sources.contains(&at));
            if tokens.len() > room.positions || !left.take_if_free(tokens.len(), pages) {
                return Ok(None);
            }
            reading.blocks.nodes.push(Node {
                id: block.id.clone(),
                tokens,
                sources: given.to_vec(),
            });
            reading.labels.push(Label { block: block.id.clone(), excerpt: None });
        }
        Ok(Some(reading))
    }

    /// The chosen parts, with the given edges that lie between them.
    fn exact(&mut self, chosen: Vec<(PartId, f32)>) -> Result<Reading> {
        let index = self.collection.index();
        let mut parts: Vec<PartId> = chosen.into_iter().map(|(id, _)| id).collect();
        parts.sort_by_key(|&id| (index.part(id).block, index.part(id).number));
        let places: FxHashMap<PartId, usize> = parts.iter().copied().zip(0..).collect();
        let mut reading = self.unlinked(&parts)?;
        for (node, &id) in reading.blocks.nodes.iter_mut().zip(&parts) {
            let given = index.sources(id).iter().filter(|&&(_, reason)| reason <= Reason::Links);
            node.sources.extend(given.filter_map(|(source, _)| places.get(source)));
        }
        Ok(reading)
    }

    fn unlinked(&mut self, parts: &[PartId]) -> Result<Reading> {
        let mut reading = self.empty();
        for &id in parts {
            let part = self.collection.index().part(id);
            let block = self.collection.block(part.block).id.clone();
            reading.blocks.nodes.push(Node {
                id: block.clone(),
                tokens: self.tokens(id)?,
                sources: Vec::new(),
            });
            reading.labels.push(Label {
                block,
                excerpt: (!part.is_whole_block()).then(|| part.text().to_owned()),
            });
        }
        Ok(reading)
    }

    fn empty(&self) -> Reading {
        let blocks = Blocks { positions: self.positions, hops: self.hops, ..Blocks::default() };
        Reading { blocks, ..Reading::default() }
    }

    /// How many encodings an exactly read block may need.
    fn rounds(&self, is_linked: bool) -> usize {
        1 + usize::from(is_linked && self.positions != Positions::Sequential) * self.hops as usize
    }

    fn tokens(&mut self, id: PartId) -> Result<Rc<[u32]>> {
        if !self.part_tokens.contains_key(&id) {
            let part = self.collection.index().part(id);
            // A raw prompt gets the block's own characters, with no title added.
            let is_raw = self.request.question.is_none();
            let text = if is_raw {
                &self.collection.block(part.block).text[part.range()]
            } else {
                part.text()
            };
            self.part_tokens.insert(id, self.tokenize(text)?);
        }
        Ok(self.part_tokens[&id].clone())
    }

    fn tokenize(&self, text: &str) -> Result<Rc<[u32]>> {
        let end = if text.is_empty() { "" } else { self.block_end };
        Ok(self.tokenizer.encode_text(&format!("{text}{end}"))?.into())
    }
}
