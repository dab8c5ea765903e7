//! A request as tokens: a prefix, then for each turn the blocks that it reads and its text.

use super::goal::{DEFAULT_MAX_TOKENS, Goal};
use super::model::Model;
use super::reading::{Reader, Reading, Room};
use super::request::{Exchange, Request};
use crate::batch::pages_for;
use crate::error::{Result, bail};
use crate::graph::{Collection, Meaning, Query, Vector};
use crate::text::{Message, Piece};

const MAX_HISTORY: usize = 1024;
/// A turn's KV depends on the blocks that it read, so those count against the cache's budget. After
/// this many turns, the conversation's text is encoded afresh without them.
const READING_TURNS: usize = 4;

pub struct Prompt {
    pub prefix: Vec<u32>,
    pub turns: Vec<Turn>,
    /// The last token is not in any turn, as it opens the reply.
    pub last: u32,
    pub goal: Goal,
}

pub struct Turn {
    pub reading: Reading,
    /// Each is cached apart.
    pub texts: Vec<Vec<u32>>,
}

/// Embeddings of a collection's parts, and of each of a request's [`questions`].
pub struct Embeddings {
    pub parts: Vec<Vector>,
    pub questions: Vec<Vector>,
}

/// The question of each turn that reads blocks, from the last back.
pub fn questions(request: &Request) -> Vec<&str> {
    let history = request.history.as_deref().unwrap_or_default();
    let earlier =
        history.iter().rev().take(history.len() % READING_TURNS).map(|turn| turn.question.as_str());
    request.question.as_deref().or(request.prompt.as_deref()).into_iter().chain(earlier).collect()
}

impl Prompt {
    pub fn new(
        request: &Request,
        collection: &Collection,
        embeddings: Option<&Embeddings>,
        model: &Model,
    ) -> Result<Self> {
        let goal = Goal::new(request, &model.tokenizer)?;
        let Texts { prefix, turns: texts } =
            Texts::new(request, model, collection.blocks().len() == 0)?;
        let mut reader =
            Reader::new(request, collection, embeddings.map(|all| &all.parts[..]), model)?;
        let mut room = Room { positions: model.info.window, pages: model.cache.capacity() };
        room.take(prefix.len(), pages_for(prefix.len()));

        let reply = (DEFAULT_MAX_TOKENS as usize).min(model.info.window / 8);
        room.take(reply, pages_for(reply));

        // A turn's room depends on nothing that comes after it, so it reads the same blocks again.
        let (questions, count) = (questions(request), texts.len());
        let mut turns: Vec<Turn> = Vec::new();
        for (turn, Text { asked, answered }) in texts.into_iter().enumerate() {
            room.take(asked.len(), pages_for(asked.len()));
            let mut reading = if turn == 0 {
                reader.whole(room)?
            } else {
                turns[0].reading.is_whole.then(Reading::default)
            };
            let age = count - 1 - turn;
            if let (None, Some(question)) = (&reading, questions.get(age)) {
                let before = request.history.iter().flatten().take(turn).last();
                let context =
                    before.map(|Exchange { question, answer }| format!("{question}\n{answer}"));
                let meaning = embeddings
                    .map(|all| Meaning { question: &all.questions[age], parts: &all.parts });
                let query =
                    Query { question, context: context.as_deref().unwrap_or_default(), meaning };
                let (read, pages) = reader.read(query, room)?;
                room.take(0, pages);
                reading = Some(read);
            }
            room.take(answered.len(), pages_for(answered.len()));
            turns.push(Turn { reading: reading.unwrap_or_default(), texts: vec![asked, answered] });
        }
        let Some(last) = turns.last_mut().and_then(|turn| turn.texts[1].pop()) else {
            bail!(InvalidRequest, "the prompt is empty; it needs at least one token");
        };
        Ok(Self { prefix, turns, last, goal })
    }

    pub fn has_blocks(&self) -> bool {
        self.turns.iter().any(|turn| !turn.reading.labels.is_empty())
    }

    /// The tokens between the last blocks and the reply.
    pub fn question(&self) -> Vec<u32> {
        let texts = self.turns.last().into_iter().flat_map(|turn| turn.texts.concat());
        texts.chain([self.last]).collect()
    }
}

/// All of a prompt but its blocks.
pub struct Texts {
    pub prefix: Vec<u32>,
    turns: Vec<Text>,
}

/// A turn's tokens, cut where its reply began, so that the first piece is found in the cache.
struct Text {
    asked: Vec<u32>,
    answered: Vec<u32>,
}

impl Text {
    /// `when_asked` is what `tokens` was while this was the last turn.
    fn new(mut tokens: Vec<u32>, when_asked: &[u32]) -> Self {
        let asked = &when_asked[..when_asked.len().saturating_sub(1)];
        let answered = tokens.split_off(if tokens.starts_with(asked) { asked.len() } else { 0 });
        Self { asked: tokens, answered }
    }
}

impl Texts {
    pub fn new(request: &Request, model: &Model, no_blocks: bool) -> Result<Self> {
        match (&request.question, &request.prompt) {
            (Some(_), Some(_)) | (None, None) => {
                bail!(InvalidRequest, "a request needs either a question or a prompt")
            }
            (Some(_), None) if request.prefix.is_some() => {
                bail!(InvalidRequest, "prefix goes with prompt; with a question, use system")
            }
            (None, Some(_)) if request.system.is_some() || request.history.is_some() => {
                bail!(
                    InvalidRequest,
                    "system and history go with question; with a prompt, use prefix"
                )
            }
            (None, Some(prompt)) => {
                let prefix =
                    model.tokenizer.encode_markup(request.prefix.as_deref().unwrap_or_default())?;
                let tokens = model.tokenizer.encode_markup(prompt)?;
                Ok(Self { prefix, turns: vec![Text::new(tokens.clone(), &tokens)] })
            }
            (Some(question), None) => Self::chat(request, question, model, no_blocks),
        }
    }

    /// The prefix and the rest of the prompt for a question alone.
    pub fn of_question(question: &str, model: &Model) -> Result<(Vec<u32>, Vec<u32>)> {
        let Self { prefix, turns } = Self::chat(&Request::default(), question, model, true)?;
        Ok((prefix, turns.into_iter().flat_map(|it| [it.asked, it.answered]).flatten().collect()))
    }

    fn chat(request: &Request, question: &str, model: &Model, no_blocks: bool) -> Result<Self> {
        let history = request.history.as_deref().unwrap_or_default();
        if history.len() > MAX_HISTORY {
            bail!(
                PromptTooLong,
                "the history has {} turns, and at most {MAX_HISTORY} fit",
                history.len()
            );
        }
        let system = request.system.iter().map(|content| ("system", content.as_str()));
        let earlier = history
            .iter()
            .flat_map(|turn| [("user", &*turn.question), ("assistant", &*turn.answer)]);
        let messages = system.chain(earlier).chain([("user", question)]);
        let messages: Vec<_> = messages.map(|(role, content)| Message { role, content }).collect();
        let sections = model.template.render(&messages)?;
        let encode = |pieces: &[&[Piece]]| model.tokenizer.encode_pieces(&pieces.concat());

        let (mut prefix, mut lead) = (encode(&[&sections[0]])?, &[][..]);
        // With nothing between the prefix and the question, a token may span the cut.
        if no_blocks {
            lead = &sections[0];
            if !encode(&[lead, &sections[1]])?.starts_with(&prefix) {
                prefix.clear();
            }
        }
        let mut skipped = if no_blocks { prefix.len() } else { 0 };
        let closing = &sections[sections.len() - 1][1..];
        let mut turns = Vec::new();
        for section in &sections[1..] {
            let (tokens, when_asked) =
                (encode(&[lead, section])?, encode(&[lead, &section[..1], closing])?);
            turns.push(Text::new(
                tokens[skipped..].to_vec(),
                when_asked.get(skipped..).unwrap_or_default(),
            ));
            (lead, skipped) = (&[], 0);
        }
        Ok(Self { prefix, turns })
    }
}
