//! Facts that contradict what a model knows, in CounterFact's or zsRE's shape, all loaded at once.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::Deserialize;
use weftlm::kb::{Fact, Facts};
use weftlm::{Engine, Request, Result};

use super::condition::Condition;
use super::grade::{find, spaced};
use super::report::Outcome;
use super::{parse_lines, spread};

const DEFAULT_FACTS: usize = 1000;
const ANSWER_TOKENS: u32 = 24;

#[derive(Clone, Deserialize)]
struct Record {
    subject: String,
    #[serde(alias = "src")]
    prompt: String,
    #[serde(alias = "alt")]
    target_new: String,
    #[serde(alias = "rephrase")]
    rephrase_prompt: String,
    /// It is about another subject.
    #[serde(alias = "loc")]
    locality_prompt: String,
}

impl Record {
    fn template(&self) -> String {
        self.prompt.replace(&self.subject, "{}")
    }

    /// CounterFact puts an unrelated sentence ahead of its paraphrases. Its other prompts, which
    /// some copies file as paraphrases too, only hint at the relation.
    fn has_lead_in(&self) -> bool {
        self.rephrase_prompt
            .split_once(&self.subject)
            .is_some_and(|(before, _)| before.contains(['.', '\n']))
    }

    fn is_worded_as(&self, template: &str) -> bool {
        let (before, after) = template.split_once("{}").unwrap_or(("", template));
        let mut texts = [&self.prompt, &self.rephrase_prompt, &self.locality_prompt].into_iter();
        texts.any(|text| text.ends_with(after) && text.contains(before))
    }
}

pub struct Edit {
    record: Record,
    /// Another record's relation, asked of this one's subject.
    other_relation: Option<String>,
    /// Whether the locality prompt names no stored subject.
    is_unrelated: bool,
}

impl Edit {
    pub fn object(&self) -> &String {
        &self.record.target_new
    }
}

pub struct Edits {
    pub edits: Vec<Edit>,
    facts: Facts,
    is_chat: bool,
}

impl Edits {
    pub fn read(path: &Path, limit: Option<usize>, is_chat: bool) -> Result<Self> {
        let all: Vec<Record> = parse_lines(path, |line| serde_json::from_str(line))?;
        // The data names no relations. Two templates count as one if any record has both.
        let templates: BTreeSet<String> = all.iter().map(Record::template).collect();
        let users = |template: &str| -> BTreeSet<usize> {
            (0..all.len()).filter(|&at| all[at].is_worded_as(template)).collect()
        };
        let users: BTreeMap<_, _> = templates.iter().map(|it| (it.as_str(), users(it))).collect();

        let records = spread(all.clone(), limit.or(Some(DEFAULT_FACTS)));
        let subjects: Vec<String> = records.iter().map(|record| spaced(&record.subject)).collect();
        let mut rng = fastrand::Rng::with_seed(1);
        let edit = |record: &Record| {
            let stored = records.iter().filter(|it| it.subject == record.subject);
            let stored: Vec<_> = stored.map(|it| &users[&*it.template()]).collect();
            let mut others = (0..100).map(|_| all[rng.usize(..all.len())].template());
            let other = others.find(|it| {
                it.contains("{}") && stored.iter().all(|own| own.is_disjoint(&users[&**it]))
            });
            let locality = spaced(&record.locality_prompt);
            Edit {
                record: record.clone(),
                other_relation: other.map(|template| template.replace("{}", &record.subject)),
                is_unrelated: !subjects.iter().any(|subject| locality.contains(subject)),
            }
        };
        let fact = |it: &Record| Fact::new(&it.subject, &it.template(), &it.target_new);
        let facts = records.iter().map(fact).collect::<Vec<_>>().try_into()?;
        Ok(Self { edits: records.iter().map(edit).collect(), facts, is_chat })
    }

    /// Each outcome comes with what was asked, and the text of the answer.
    pub async fn measure(
        &self,
        engine: &mut Engine,
        Edit { record, other_relation, is_unrelated }: &Edit,
        condition: Condition,
    ) -> Result<Vec<(Outcome, String, String)>> {
        let mut outcomes = Vec::new();
        for (kind, text) in [
            ("efficacy", Some(&record.prompt)),
            ("paraphrase", Some(&record.rephrase_prompt)),
            ("false fire", other_relation.as_ref()),
            ("unchanged", Some(&record.locality_prompt).filter(|_| *is_unrelated)),
        ] {
            let Some(text) = text else { continue };
            let is_scored = !self.is_chat || kind == "unchanged";
            let answer = engine.ask(self.request(record, text, Some(condition), is_scored)).await?;
            let has_object = match &answer.greedy {
                Some(greedy) => greedy.iter().all(|&is_greedy| is_greedy),
                None => find(&answer.text, &record.target_new).is_some(),
            };
            let correct = match kind {
                "unchanged" => {
                    engine.ask(self.request(record, text, None, true)).await?.logprobs
                        == answer.logprobs
                }
                "false fire" if condition == Condition::Facts => !answer.facts.is_empty(),
                _ => has_object,
            };
            let outcome = Outcome { condition, kind, correct, tokens: answer.usage.prompt_tokens };
            if kind == "paraphrase" && record.has_lead_in() {
                outcomes.push((
                    Outcome { kind: "led in", ..outcome },
                    text.clone(),
                    answer.text.clone(),
                ));
            }
            outcomes.push((outcome, text.clone(), answer.text));
        }
        Ok(outcomes)
    }

    fn request(
        &self,
        record: &Record,
        text: &str,
        condition: Option<Condition>,
        is_scored: bool,
    ) -> Request {
        let Record { prompt, target_new: object, .. } = record;
        let text = match condition {
            Some(Condition::InPrompt) => format!("Fact: {prompt} {object}.\n{text}"),
            _ => text.to_owned(),
        };
        let (question, prompt) = if self.is_chat { (Some(text), None) } else { (None, Some(text)) };
        Request {
            question,
            prompt,
            continuation: is_scored.then(|| format!(" {object}")),
            max_tokens: Some(ANSWER_TOKENS),
            facts: (condition == Some(Condition::Facts)).then(|| self.facts.clone()),
            ..Request::default()
        }
    }
}
