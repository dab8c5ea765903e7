//! Which facts may fire at the end of a text: those of the subjects that it is about.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::fact::Fact;
use super::facts::Facts;
use super::names::{Case, Gap, Name, Word, words};

/// Only this much of the end of a text is searched.
const REACH_BYTES: usize = 2048;
/// An object counts as just stated while fewer words than this follow it.
const ECHO_WORDS: usize = 3;

/// The facts that can answer, each with its object's words.
type Answering = Vec<(Arc<Fact>, Vec<Word>)>;

/// A prompt, and its reply so far.
pub struct Passage {
    text: String,
    /// Where the sentence that the reply goes on from starts.
    statement: usize,
    /// For each subject that has been named.
    known: FxHashMap<Name, Answering>,
}

impl Passage {
    pub fn new(prompt: String) -> Self {
        let spaced = format!("{prompt} ");
        let ends = ["\n", ". ", "? ", "! "].into_iter().filter_map(|end| spaced.rfind(end));
        Self {
            statement: ends.max().map_or(0, |end| end + 1),
            text: prompt,
            known: FxHashMap::default(),
        }
    }

    /// Of a conversation's questions. An earlier one counts only if the next refers back to it.
    pub fn of_questions(questions: &[&str]) -> Self {
        let refers_back = |question: &&str| words(question).iter().any(Word::is_pronoun);
        let first = questions.iter().rposition(|it| !refers_back(it)).unwrap_or(0);
        Self::new(questions[first..].join("\n") + "\n")
    }

    pub fn push(&mut self, text: &str) {
        self.text += text;
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// By subject, last named first. A fact that has just been stated is left out, or it would be
    /// stated again and again.
    pub fn retrieve(&mut self, facts: &Facts) -> Vec<Vec<Arc<Fact>>> {
        let start = self.text.floor_char_boundary(self.text.len().saturating_sub(REACH_BYTES));
        let searched = words(&self.text[start..]);
        // The cut may have gone through the first word, or through a name that the second ends.
        let names =
            topics(facts, searched.get(if start > 0 { 2 } else { 0 }..).unwrap_or_default());
        if names.is_empty() {
            return Vec::new();
        }
        let statement = &self.text[self.statement.max(start)..];
        let stated = words(statement);
        let found = matches(facts, &stated);
        let unstated = |name: Name| {
            let mention = found.iter().rfind(|(other, _)| *other == name).map(|(_, run)| run);
            let is_stated = |fact: &Fact, object: &[Word]| match object {
                [] => statement.contains(&fact.object),
                object => was_just_stated(&stated, object, mention),
            };
            let known = self.known.entry(name).or_insert_with(|| answering(facts, name)).iter();
            known
                .filter(|(fact, object)| !is_stated(fact, object))
                .map(|(fact, _)| fact.clone())
                .collect::<Vec<_>>()
        };
        names.into_iter().map(unstated).filter(|facts| !facts.is_empty()).collect()
    }
}

/// For each relation, the newest fact of the subject with this name, or else of one with this alias.
fn answering(facts: &Facts, name: Name) -> Answering {
    let (own, aliased): (Vec<_>, Vec<_>) =
        facts.named(name).into_iter().rev().partition(|fact| Name::of(&fact.subject).0 == name);
    let mut relations = FxHashSet::default();
    let first = own.into_iter().chain(aliased).filter(|fact| relations.insert(fact.relation_key()));
    first.map(|fact| (fact.clone(), words(&fact.object))).collect()
}

/// The object must come after the mention, or take it in as part of something longer.
fn was_just_stated(words: &[Word], object: &[Word], mention: Option<&Range<usize>>) -> bool {
    words.windows(object.len()).enumerate().rev().take(ECHO_WORDS).any(|(start, run)| {
        let end = start + object.len();
        mention.is_none_or(|it| end > it.end || (end == it.end && start < it.start))
            && run.iter().zip(object).all(|(word, other)| word.is_spelt_as(other))
    })
}

/// The subjects that the last words are about, last named first. A subject lasts for its own
/// sentence, and through later ones until they name something else.
fn topics(facts: &Facts, words: &[Word]) -> Vec<Name> {
    let found = matches(facts, words);
    let mut live: Vec<&(Name, Range<usize>)> = Vec::new();
    let (mut upcoming, mut earlier, mut at) = (found.iter().peekable(), 0, 0);
    while let Some(word) = words.get(at) {
        if word.gap == Gap::Sentence {
            earlier = live.len();
        }
        let matched = upcoming.next_if(|(_, run)| run.start == at);
        let changes_topic = match matched {
            Some((_, run)) => !words[run.clone()].iter().all(Word::is_common),
            // A surname alone still means the same person.
            None => {
                let mut named = live.iter().flat_map(|(_, run)| &words[run.clone()]);
                // Any word opens a sentence with a capital, as in "Keep it short".
                let may_be_one = word.gap != Gap::Sentence
                    || words.get(at + 1).is_some_and(Word::may_follow_a_name);
                may_be_one && word.looks_like_a_name() && !named.any(|part| part.is_spelt_as(word))
            }
        };
        if changes_topic {
            live.drain(..std::mem::take(&mut earlier));
        }
        live.extend(matched);
        at = matched.map_or(at + 1, |(_, run)| run.end);
    }
    let mut seen = FxHashSet::default();
    live.iter().rev().map(|&&(name, _)| name).filter(|&name| seen.insert(name)).collect()
}

/// The longest name at each place, from left to right.
fn matches(facts: &Facts, words: &[Word]) -> Vec<(Name, Range<usize>)> {
    let (mut found, mut start) = (Vec::new(), 0);
    while start < words.len() {
        let runs = words[start..].iter().take(facts.longest_name());
        let runs = runs.scan(Name::default(), |name, word| {
            *name = name.then(word);
            Some(*name)
        });
        let named = runs.zip(start + 1..).filter(|&(name, _)| facts.has_name(name));
        let longest = named.map(|(name, end)| (name, start..end)).last();
        let longest = longest.filter(|(name, run)| {
            !is_inside_a_longer_name(words, run) && is_meant(facts, *name, &words[run.clone()])
        });
        start = longest.as_ref().map_or(start + 1, |(_, run)| run.end);
        found.extend(longest);
    }
    found
}

/// A name of common words alone, such as WHO, must be written as it is stored.
fn is_meant(facts: &Facts, name: Name, written: &[Word]) -> bool {
    let is_written_so = |stored: &String| {
        Name::of(stored).0 == name
            && words(stored).iter().map(|it| it.case).eq(written.iter().map(|it| it.case))
    };
    !written.iter().all(Word::is_common)
        || facts.listed(name).flat_map(Fact::names).any(is_written_so)
}

/// York is not New York, and Apple is not Apple Records. Longer names seldom nest like that.
fn is_inside_a_longer_name(words: &[Word], run: &Range<usize>) -> bool {
    let joined = |pair: &[Word]| {
        pair[1].gap == Gap::Space
            && pair.iter().all(|it| it.case == Case::Capitalised && !it.is_common())
    };
    let around = &words[run.start.saturating_sub(1)..words.len().min(run.end + 1)];
    run.len() == 1 && around.windows(2).any(joined)
}

/// A follow-up question, with its first pronoun replaced by the subject that it stands for.
pub fn naming(subject: &str, question: &str) -> String {
    let mut rest = question;
    for piece in question.split_inclusive(|it: char| !it.is_alphanumeric()) {
        let before = &question[..question.len() - rest.len()];
        let word = piece.trim_end_matches(|it: char| !it.is_alphanumeric());
        rest = &rest[piece.len()..];
        if words(word).iter().any(Word::is_pronoun) {
            let (lead, ending) = match &*word.to_lowercase() {
                "his" | "its" | "their" => ("", "'s"),
                "her" if piece.ends_with(' ') => ("", "'s"),
                "there" => ("in ", ""),
                _ => ("", ""),
            };
            return [before, lead, subject, ending, &piece[word.len()..], rest].concat();
        }
    }
    question.to_owned()
}
