//! Finds the facts of a KB that will not be answered by.

use serde::Serialize;

use super::states::wants_space;
use crate::engine::{Engine, Request};
use crate::error::Result;
use crate::kb::{Fact, Facts, Phrase};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum ProblemKind {
    /// A newer fact says the same.
    Duplicate,
    /// A newer fact gives the subject and the relation another object, and answers in its place.
    Contradiction,
    /// The fact's own phrase is not followed by its object.
    DoesNotFire,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
pub struct Problem {
    pub kind: ProblemKind,
    pub id: String,
    /// The fact that answers in its place, if any does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other: Option<String>,
}

impl Problem {
    /// Duplicates and contradictions, which need no model.
    pub fn find_in(facts: &Facts) -> Vec<Self> {
        let problem = |(fact, newer): (&Fact, &Fact)| Self {
            kind: match fact.object.to_lowercase() == newer.object.to_lowercase() {
                true => ProblemKind::Duplicate,
                false => ProblemKind::Contradiction,
            },
            id: fact.id().to_owned(),
            other: Some(newer.id().to_owned()),
        };
        facts.overruled().into_iter().map(problem).collect()
    }
}

impl Engine {
    /// Puts a fact's own phrase to the model, with all of `facts` loaded.
    pub async fn check_fact(&mut self, facts: &Facts, id: &str) -> Result<Option<Problem>> {
        let fact = facts.get(id)?;
        let mut request = Request { facts: Some(facts.clone()), ..Request::default() };
        match fact.phrase() {
            Phrase::Question(text) if self.model.template.exists() => request.question = Some(text),
            // A prompt's special tokens are markup, and a fact's are not; then it fails, rightly.
            phrase => request.prompt = Some(phrase.text().to_owned()),
        }
        let space = if request.prompt.as_deref().is_some_and(wants_space) { " " } else { "" };
        request.continuation = Some(format!("{space}{}", fact.object));
        let answer = self
            .ask(request)
            .await
            .map_err(|error| error.code.because(format_args!("checking fact {id:?}: {error}")))?;
        let first = answer.facts.first().map(|fired| fired.id.clone());
        let is_spelt = answer.greedy.iter().flatten().all(|&greedy| greedy);
        Ok((!is_spelt || first.is_none()).then(|| Problem {
            kind: ProblemKind::DoesNotFire,
            id: id.to_owned(),
            other: first.filter(|first| first != id),
        }))
    }
}
