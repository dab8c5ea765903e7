//! One request's use of facts: which are admitted for each token, and which fired.

use std::sync::Arc;

use super::entries::{FactSockets, Slot};
use super::states::wants_space;
use super::wiring::Wiring;
use crate::engine::constraint::TokenSet;
use crate::engine::model::Model;
use crate::engine::request::{FactFired, FactTrace, Request};
use crate::error::{Result, bail};
use crate::graph::words::is_unspaced;
use crate::kb::retrieval::{Passage, naming};
use crate::kb::{Fact, Facts, Key};
use crate::quant::GROUP;
use crate::text::{TextStream, Tokenizer};

const MAX_ADMITTED: usize = 4096;
/// Keys this close are of one relation, for which the subject that was named last answers.
const SAME_RELATION: f32 = 0.7;

#[derive(Clone, PartialEq)]
enum Admission {
    /// The first token of each fact's object, by subject.
    Openings { facts: Vec<Vec<Arc<Fact>>>, is_spaced: bool, opens_reply: bool },
    /// Only the next token of an object that has begun.
    Rest { fact: Arc<Fact>, tokens: Vec<u32> },
}

/// An entry that is on the device.
struct Admitted {
    fact: Arc<Fact>,
    /// From this entry's own to the end of the object.
    tokens: Vec<u32>,
    threshold: f32,
}

pub struct Recall {
    facts: Facts,
    /// If more than it is in the prompt. The calibration has seen questions alone, and blocks or
    /// earlier turns turn the query at the reply's start away from the question's relation.
    crowded_question: Option<String>,
    passage: Passage,
    reply: TextStream,
    wanted: Admission,
    /// Once the device has what is wanted.
    loaded: Option<(FactSockets, Vec<Admitted>)>,
    /// The fact whose object the last token completed.
    completed: Option<Arc<Fact>>,
    /// What ends an object.
    closing: &'static str,
    pub fired: Vec<FactFired>,
}

impl Recall {
    /// `None` if the request has no facts. `before` is the tokens that the reply goes on from.
    pub fn new(
        request: &Request,
        before: Vec<u32>,
        has_blocks: bool,
        model: &mut Model,
    ) -> Result<Option<Self>> {
        let Some(facts) = request.facts.clone().filter(|facts| !facts.is_empty()) else {
            return Ok(None);
        };
        model.fact_entries()?;
        // Earlier answers name too much else to say what a follow-up is about.
        let earlier = request.history.iter().flatten().map(|turn| turn.question.as_str());
        let mut passage = match &request.question {
            Some(question) => Passage::of_questions(&Vec::from_iter(earlier.chain([&**question]))),
            None => Passage::new(request.prefix.iter().chain(&request.prompt).cloned().collect()),
        };
        let wanted = openings(&facts, &mut passage, request.question.is_some());
        let reply = TextStream::new(&model.tokenizer, before, Vec::new());
        let has_turns = request.history.as_ref().is_some_and(|turns| !turns.is_empty());
        let is_crowded = has_blocks || has_turns || request.system.is_some();
        let crowded_question = request.question.as_deref().filter(|_| is_crowded).map(|question| {
            let is_follow_up = Passage::of_questions(&[question]).retrieve(&facts).is_empty();
            match passage.retrieve(&facts).iter().flatten().next() {
                Some(fact) if is_follow_up => naming(&fact.subject, question),
                _ => question.to_owned(),
            }
        });
        Ok(Some(Self {
            facts,
            crowded_question,
            passage,
            reply,
            wanted,
            loaded: None,
            completed: None,
            closing: ".",
            fired: Vec::new(),
        }))
    }

    pub fn is_loaded(&self) -> bool {
        self.loaded.is_some()
    }

    /// Each token of an object has an entry of its own, so the rows after it would be wasted.
    pub fn is_within_object(&self) -> bool {
        matches!(self.wanted, Admission::Rest { .. })
    }

    /// Does a short stretch of the work of putting the wanted entries on the device.
    pub async fn load(
        &mut self,
        model: &mut Model,
        wiring: &mut Wiring,
        allowed: Option<&TokenSet>,
    ) -> Result<()> {
        self.loaded = None;
        // A constrained answer is JSON, where an object is a string's content.
        self.closing = if allowed.is_some() { "\"" } else { "." };
        let may_start = |tokens: &[u32]| {
            tokens.first().is_some_and(|&it| allowed.is_none_or(|set| set.contains(it)))
        };
        let (mut slots, mut admitted) = (Vec::<Slot>::new(), Vec::new());
        match &self.wanted {
            Admission::Rest { tokens, .. } if !may_start(tokens) => {}
            Admission::Rest { fact, tokens } => {
                slots.push(Slot::certain(tokens[0]));
                admitted.push(Admitted {
                    fact: fact.clone(),
                    tokens: tokens.clone(),
                    threshold: -1.0,
                });
            }
            Admission::Openings { facts, is_spaced, opens_reply } => {
                let all = facts.concat();
                if all.len() > MAX_ADMITTED {
                    let count = all.len();
                    bail!(
                        InvalidFact,
                        "the subjects named have {count} relations; at most {MAX_ADMITTED} can be read"
                    );
                }
                let Some(keys) = model.keys(&all).await? else { return Ok(()) };
                let thresholds = model.fact_entries()?.calibration.settings.thresholds;
                let (threshold, mut keys) =
                    (thresholds[usize::from(*opens_reply)], keys.into_iter());
                let query = match &self.crowded_question {
                    Some(question) if *opens_reply => Some(model.query(question).await?),
                    _ => None,
                };
                let mut taken = Vec::<Key>::new();
                for of_subject in facts {
                    let nearer = taken.len();
                    for (fact, key) in of_subject.iter().zip(&mut keys) {
                        let mut rivals = taken[..nearer].iter();
                        let mut tokens = model.object_tokens(&fact.object, *is_spaced)?;
                        // Small models ramble on from a bare answer.
                        if *opens_reply && allowed.is_none() && ends_within_a_word(&fact.object) {
                            tokens.extend(model.tokenizer.encode_text(self.closing)?);
                        }
                        if may_start(&tokens) && !rivals.any(|it| it.cosine(&key) > SAME_RELATION) {
                            slots.push(Slot::new(key, threshold, tokens[0], query.as_ref()));
                            taken.push(key);
                            admitted.push(Admitted { fact: fact.clone(), tokens, threshold });
                        }
                    }
                }
            }
        }
        wiring.fact_slots = wiring.fact_slots.max(slots.len().next_power_of_two()).max(GROUP);
        let sockets = model.wire(wiring)?.facts.expect("the wiring has slots");
        model.admit(sockets, &slots).await?;
        self.loaded = Some((sockets, admitted));
        Ok(())
    }

    /// Leaves the device with no entries, until the next load.
    pub async fn unload(&mut self, model: &mut Model, wiring: &Wiring) -> Result<()> {
        self.loaded = None;
        let sockets = model.wire(wiring)?.facts.expect("the wiring has slots");
        model.admit(sockets, &[]).await
    }

    /// Whether this pick would make a longer name of the object before it, as in "Berg" and "man".
    /// Then its row is void, and the fact's closing entry is wanted.
    pub fn objects_to(&mut self, pick: u32, tokenizer: &Tokenizer) -> Result<bool> {
        let Some(fact) = self.completed.take() else { return Ok(false) };
        let text = tokenizer.decode(&[pick])?;
        let is_capitalised = |text: &str| text.starts_with(char::is_uppercase);
        let extends = text.starts_with(char::is_alphanumeric)
            || (is_capitalised(&fact.object) && text.strip_prefix(' ').is_some_and(is_capitalised));
        let tokens = tokenizer.encode_text(self.closing)?;
        let objects = extends && ends_within_a_word(&fact.object) && !tokens.is_empty();
        if objects {
            (self.wanted, self.loaded) = (Admission::Rest { fact, tokens }, None);
        }
        Ok(objects)
    }

    /// Takes a row's record and the token that follows the row. If that changes what is admitted,
    /// nothing is loaded any more, and the batch's later rows are void.
    pub fn observe(&mut self, record: &[f32], token: u32) -> Result<Vec<FactTrace>> {
        let (sockets, admitted) = self.loaded.as_ref().expect("rows run only on loaded entries");
        let weights = &record[sockets.weights..];
        let traces = sockets.details.iter().flat_map(|&[margins, gates]| {
            admitted.iter().enumerate().map(move |(at, entry)| FactTrace {
                id: entry.fact.id().to_owned(),
                score: record[margins + at] + entry.threshold,
                threshold: entry.threshold,
                gate: record[gates + at],
                weight: weights[at],
            })
        });
        let traces = traces.collect();
        let fired = admitted.iter().zip(weights).find(|&(_, &weight)| weight > 0.0);
        if let Some((Admitted { fact, .. }, &weight)) = fired.filter(|_| !self.is_within_object()) {
            match self.fired.iter_mut().find(|it| it.id == fact.id()) {
                Some(earlier) => earlier.weight = earlier.weight.max(weight),
                None => self.fired.push(FactFired::new(fact, weight)),
            }
        }
        self.reply.push(token)?;
        self.passage.push(&self.reply.take());
        let followed = fired.map(|(entry, _)| entry).filter(|entry| entry.tokens[0] == token);
        let completed = followed.filter(|it| self.passage.text().ends_with(&it.fact.object));
        self.completed = completed.filter(|it| it.tokens.len() == 1).map(|it| it.fact.clone());
        let wanted = match followed {
            Some(Admitted { fact, tokens, .. }) if tokens.len() > 1 => {
                Admission::Rest { fact: fact.clone(), tokens: tokens[1..].to_vec() }
            }
            _ => openings(&self.facts, &mut self.passage, false),
        };
        if fired.is_some() || wanted != self.wanted {
            (self.wanted, self.loaded) = (wanted, None);
        }
        Ok(traces)
    }
}

fn openings(facts: &Facts, passage: &mut Passage, opens_reply: bool) -> Admission {
    let facts = passage.retrieve(facts);
    // With nothing admitted, nothing else may differ, or batches would be cut short for no reason.
    let any = !facts.is_empty();
    let is_spaced = any && wants_space(passage.text());
    Admission::Openings { facts, is_spaced, opens_reply: any && opens_reply }
}

fn ends_within_a_word(text: &str) -> bool {
    text.ends_with(|last: char| last.is_alphanumeric() && !is_unspaced(last))
}
