//! Text as the words that names are matched by, whatever their letter case and accents. Unlike a
//! search, this keeps endings and small words: "Wing" is not "Wings".

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::graph::words::{is_filler, is_unspaced, unaccented};

pub const MAX_NAME_WORDS: usize = 40;

/// A run of words, by its hash.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Name(u64);

impl Name {
    /// Also returns how many words it has.
    pub fn of(text: &str) -> (Self, usize) {
        let words = words(text);
        (words.iter().fold(Self::default(), Self::then), words.len())
    }

    pub fn then(self, word: &Word) -> Self {
        Self(xxh3_64_with_seed(word.spelling.as_bytes(), self.0))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    Space,
    Punctuation,
    Sentence,
}

#[derive(Debug)]
pub struct Word {
    /// In lower case.
    spelling: String,
    /// What lies between this word and the one before.
    pub gap: Gap,
    pub case: Case,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Case {
    Lower,
    Capitalised,
    Capitals,
}

impl Word {
    pub fn is_common(&self) -> bool {
        is_filler(&self.spelling) || opens_sentences(&self.spelling)
    }

    pub fn looks_like_a_name(&self) -> bool {
        self.case != Case::Lower && !self.is_common()
    }

    /// Whether a sentence whose second word this is could have a name for its first.
    pub fn may_follow_a_name(&self) -> bool {
        let is_verb =
            ["is", "was", "are", "were", "has", "had", "have", "can", "does", "did", "will"];
        match self.gap {
            Gap::Space => {
                !self.is_common() || is_verb.contains(&&*self.spelling) || self.spelling == "and"
            }
            gap => gap == Gap::Punctuation,
        }
    }

    pub fn is_pronoun(&self) -> bool {
        ["he", "him", "his", "she", "her", "it", "its", "they", "them", "their", "there"]
            .contains(&&*self.spelling)
    }

    pub fn is_spelt_as(&self, other: &Self) -> bool {
        self.spelling == other.spelling
    }
}

pub fn words(text: &str) -> Vec<Word> {
    let (mut words, mut written, mut gap) = (Vec::new(), String::new(), Gap::Sentence);
    let mut before = ' ';
    for character in unaccented(text).chain([' ']) {
        // C, C++ and C# are three names.
        let goes_on =
            character.is_alphanumeric() || ("+#".contains(character) && !written.is_empty());
        if !written.is_empty() && (!goes_on || is_unspaced(character) || is_unspaced(before)) {
            let case = match written.starts_with(char::is_uppercase) {
                true if written.chars().all(char::is_uppercase) => Case::Capitals,
                true => Case::Capitalised,
                false => Case::Lower,
            };
            // By way of capitals, so that ß matches SS.
            let spelling = written.to_uppercase().to_lowercase();
            words.push(Word { spelling, gap, case });
            written.clear();
            gap = Gap::Space;
        }
        match character {
            _ if goes_on => written.push(character),
            '\n' | '。' => gap = Gap::Sentence,
            ' ' if ".?!".contains(before) => gap = Gap::Sentence,
            ' ' => {}
            _ => gap = gap.max(Gap::Punctuation),
        }
        before = character;
    }
    words
}

/// Words whose capital letter does not make them a name.
#[rustfmt::skip]
fn opens_sentences(word: &str) -> bool {
    matches!(
        word,
        "about" | "according" | "after" | "also" | "although" | "answer" | "assistant" | "because"
            | "before" | "but" | "could" | "currently" | "describe" | "dr" | "during" | "explain"
            | "give" | "he" | "her" | "here" | "his" | "however" | "if" | "list" | "mr" | "mrs"
            | "ms" | "name" | "no" | "now" | "one" | "only" | "originally" | "our" | "please" | "question"
            | "remind" | "say" | "she" | "should" | "since" | "so" | "sure" | "tell" | "their"
            | "then" | "there" | "these" | "they" | "those" | "today" | "unlike" | "user" | "we"
            | "well" | "while" | "whom" | "will" | "would" | "yes" | "you" | "your"
    )
}
