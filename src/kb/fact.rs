//! One fact, and the words that lead up to its object.

use serde::{Deserialize, Serialize};

use super::names::{MAX_NAME_WORDS, words};
use crate::graph::import::wording::{composed, lead_up, readable_name, readable_relation};

/// Of a subject, an alias, a relation or an id. A phrase must fit one batch.
const MAX_FIELD_BYTES: usize = 400;
const MAX_OBJECT_BYTES: usize = 4096;

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
pub struct Fact {
    /// By default the next free number, from 1.
    #[serde(default, deserialize_with = "optional_text", skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(deserialize_with = "text")]
    pub subject: String,
    /// A noun ("capital"), a verb phrase ("lives in"), or text with `{}` for the subject: the start
    /// of a sentence ("{} was born in") or a question ("Who leads {}?").
    pub relation: String,
    #[serde(deserialize_with = "text")]
    pub object: String,
    /// Other names of the subject. They serve all of its facts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub aliases: Option<Vec<String>>,
}

/// Years and amounts often come as numbers.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected text or a number")]
enum Scalar {
    Text(String),
    Number(serde_json::Number),
}

impl From<Scalar> for String {
    fn from(scalar: Scalar) -> Self {
        match scalar {
            Scalar::Text(text) => text,
            Scalar::Number(number) => number.to_string(),
        }
    }
}

fn text<'de, D: serde::Deserializer<'de>>(json: D) -> Result<String, D::Error> {
    Scalar::deserialize(json).map(String::from)
}

fn optional_text<'de, D: serde::Deserializer<'de>>(json: D) -> Result<Option<String>, D::Error> {
    Ok(Option::<Scalar>::deserialize(json)?.map(String::from))
}

/// The text whose last position gives a key.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Phrase {
    /// The object comes next.
    Cloze(String),
    /// The object opens the reply.
    Question(String),
}

impl Phrase {
    pub fn text(&self) -> &str {
        let (Self::Cloze(text) | Self::Question(text)) = self;
        text
    }
}

impl Fact {
    pub fn new(subject: &str, relation: &str, object: &str) -> Self {
        let [subject, relation, object] = [subject, relation, object].map(str::to_owned);
        Self { subject, relation, object, ..Self::default() }
    }

    pub fn id(&self) -> &str {
        self.id.as_deref().unwrap_or_default()
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        [&self.subject].into_iter().chain(self.aliases.iter().flatten())
    }

    pub fn phrase(&self) -> Phrase {
        phrase(&readable_name(&self.subject), &self.relation)
    }

    /// The relation, whatever its notation and letter case.
    pub(super) fn relation_key(&self) -> String {
        phrase("{}", &self.relation).text().to_lowercase()
    }

    pub(crate) fn can_be_named(name: &str) -> bool {
        name.len() <= MAX_FIELD_BYTES && (1..=MAX_NAME_WORDS).contains(&words(name).len())
    }

    /// Such an id was given out by a KB, and means nothing in another.
    pub fn is_numbered(&self) -> bool {
        self.id().parse::<u64>().is_ok()
    }

    /// Trims the fields, and says what is wrong with them, if anything.
    pub(crate) fn tidy(&mut self) -> Result<(), String> {
        let Self { id, subject, relation, object, aliases } = self;
        let fields = [("subject", subject), ("relation", relation), ("object", object)];
        let optional = id.iter_mut().map(|id| ("id", id));
        let optional = optional.chain(aliases.iter_mut().flatten().map(|alias| ("alias", alias)));
        for (name, value) in fields.into_iter().chain(optional) {
            let most = if name == "object" { MAX_OBJECT_BYTES } else { MAX_FIELD_BYTES };
            let tidied = composed(value.trim());
            match tidied.len() {
                0 => return Err(format!("the {name} is empty")),
                length if length > most => return Err(format!("the {name} is over {most} bytes")),
                _ if tidied != *value => *value = tidied.into_owned(),
                _ => {}
            }
        }
        if let Some(name) = self.names().find(|it| !Self::can_be_named(it)) {
            return Err(format!("the name {name:?} must have from 1 to {MAX_NAME_WORDS} words"));
        }
        Ok(())
    }
}

pub fn phrase(subject: &str, relation: &str) -> Phrase {
    match relation.ends_with('?') {
        true => Phrase::Question(relation.replace("{}", subject)),
        false => Phrase::Cloze(lead_up(subject, &readable_relation(relation))),
    }
}
