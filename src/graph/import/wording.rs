//! Turns identifiers and facts into the plain words that a model reads best.

use std::borrow::Cow;

use icu_normalizer::ComposingNormalizerBorrowed;
use percent_encoding::percent_decode_str;

use crate::graph::Block;

const AUXILIARIES: &[&str] = &["is", "are", "was", "were", "has", "have", "had", "can", "does"];
const PREPOSITIONS: &[&str] = &["as", "at", "by", "for", "from", "in", "of", "on", "to", "with"];
/// No ending tells these from nouns such as "parents".
const VERBS: &[&str] = &[
    "causes", "cites", "contains", "employs", "follows", "includes", "knows", "leads", "likes",
    "loves", "manages", "owns", "requires", "speaks", "teaches", "treats", "uses", "won", "wrote",
];

/// Unicode's composed form, in which an accented letter has one spelling.
pub fn composed(text: &str) -> Cow<'_, str> {
    ComposingNormalizerBorrowed::new_nfc().normalize(text)
}

pub fn percent_decoded(text: &str) -> String {
    composed(&percent_decode_str(text).decode_utf8_lossy()).into_owned()
}

/// The model sees only a block's text, so a title that is not in it becomes its first line.
pub fn titled_block(id: String, title: Option<String>, text: &str) -> Block {
    let text = match &title {
        Some(title) if text.is_empty() => title.clone(),
        Some(title) if !mentions(text, title) => format!("{title}\n{text}"),
        _ => text.to_owned(),
    };
    Block { id, text, title }
}

fn mentions(text: &str, name: &str) -> bool {
    text.match_indices(name).any(|(start, _)| {
        !text[..start].ends_with(char::is_alphanumeric)
            && !text[start + name.len()..].starts_with(char::is_alphanumeric)
    })
}

pub fn is_iri(name: &str) -> bool {
    (name.contains("://") || name.starts_with("urn:")) && !name.contains(' ')
}

/// `ada_lovelace` and `http://example.org/AdaLovelace` lose their notation. Capitals are a
/// notation only in an IRI with no underscores: `McCartney` and `iPhone` are names.
pub fn readable_name(name: &str) -> String {
    let readable = if is_iri(name) {
        let local = percent_decoded(local_name(name));
        if local.contains(['_', ' ']) { local.replace('_', " ") } else { split_camel_case(&local) }
    } else if name.contains([' ', '@']) {
        name.to_owned()
    } else {
        name.replace('_', " ")
    };
    if readable.trim().is_empty() { name } else { readable.trim() }.to_owned()
}

/// `placeOfBirth`, `PLACE_OF_BIRTH` and `/people/person/place_of_birth` give "place of birth".
pub fn readable_relation(relation: &str) -> String {
    if relation.contains(' ') || relation.contains("{}") {
        return relation.to_owned();
    }
    // In "price/unit", the slash is part of the name.
    let is_path = relation.contains([':', '#']) || relation.starts_with('/');
    let words =
        split_camel_case(&percent_decoded(if is_path { local_name(relation) } else { relation }));
    words.replace('_', " ").trim().to_lowercase()
}

fn local_name(iri: &str) -> &str {
    iri.rsplit(['/', '#', ':']).find(|part| !part.is_empty()).unwrap_or(iri)
}

fn split_camel_case(name: &str) -> String {
    let mut words = String::with_capacity(name.len());
    for letter in name.chars() {
        if letter.is_uppercase() && words.ends_with(char::is_lowercase) {
            words.push(' ');
        }
        words.push(letter);
    }
    words
}

pub fn sentence(subject: &str, relation: &str, object: &str) -> String {
    let stop = if object.ends_with(['.', '!', '?']) { "" } else { "." };
    format!("{} {object}{stop}", lead_up(subject, relation))
}

/// A sentence up to its object. A relation is a template with `{}` for the subject, a verb phrase
/// or a noun.
pub fn lead_up(subject: &str, relation: &str) -> String {
    let lowered = relation.to_lowercase();
    let first = lowered.split(' ').next().unwrap_or_default();
    let last = lowered.rsplit(' ').next().unwrap_or_default();
    let has_preposition = PREPOSITIONS.contains(&last);
    let is_verb = AUXILIARIES.contains(&first)
        || VERBS.contains(&&*lowered)
        || (has_preposition && first.ends_with('s') && !first.ends_with("ss"))
        || (first.ends_with("ed") && !first.ends_with("eed") && (has_preposition || first == last));
    match relation {
        _ if relation.contains("{}") => relation.replace("{}", subject),
        _ if last == "by" && !AUXILIARIES.contains(&first) => format!("{subject} is {relation}"),
        _ if is_verb => format!("{subject} {relation}"),
        _ if has_preposition => format!("{subject} is {relation}"),
        _ => format!("The {relation} of {subject} is"),
    }
}
