//! Text as the words that searching and linking compare, whatever their case, accents or ending.

use icu_normalizer::DecomposingNormalizerBorrowed;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// A word, or a run of words, by its hash.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term(u64);

impl Term {
    pub fn then(self, next: Self) -> Self {
        Self(xxh3_64_with_seed(&next.0.to_le_bytes(), self.0))
    }

    pub fn of_run(words: &[Word]) -> Self {
        words.iter().fold(Self::default(), |run, word| run.then(word.term))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Plain,
    Capitalised,
    /// Too common to tell texts apart. Rarity alone cannot show that in a handful of blocks.
    Filler,
    /// One character of a script that is written without spaces.
    Unspaced,
}

#[derive(Clone, Copy, Debug)]
pub struct Word {
    pub term: Term,
    pub shape: Shape,
    /// Whether only spaces lie between this word and the one before.
    pub adjoins: bool,
}

pub fn unaccented(text: &str) -> impl Iterator<Item = char> {
    // Most text is ASCII, which the normaliser would only slow down.
    let (plain, other) = if text.is_ascii() { (text, "") } else { ("", text) };
    let other = const { &DecomposingNormalizerBorrowed::new_nfkd() }.normalize_iter(other.chars());
    plain.chars().chain(other.filter(|c| !('\u{300}'..='\u{36f}').contains(c)))
}

pub fn words(text: &str) -> Vec<Word> {
    let (mut words, mut spelling) = (Vec::with_capacity(text.len() / 4), String::new());
    let (mut capitalised, mut adjoins) = (false, false);
    for character in unaccented(text).chain([' ']) {
        let unspaced = is_unspaced(character);
        if character.is_alphanumeric() && !unspaced {
            capitalised |= spelling.is_empty() && character.is_uppercase();
            spelling.extend(character.to_lowercase());
            continue;
        }
        if !spelling.is_empty() {
            let shape = match (is_filler(&spelling), capitalised) {
                (true, _) => Shape::Filler,
                (_, true) => Shape::Capitalised,
                _ => Shape::Plain,
            };
            words.push(Word { term: Term(xxh3_64(stem(&spelling).as_bytes())), shape, adjoins });
            spelling.clear();
            (capitalised, adjoins) = (false, true);
        }
        if unspaced {
            words.push(Word { term: Term(character.into()), shape: Shape::Unspaced, adjoins });
        }
        adjoins = unspaced || (adjoins && character == ' ');
    }
    words
}

/// What a search matches. Without spaces, pairs of characters stand in for words.
pub fn terms(words: &[Word]) -> impl Iterator<Item = Term> {
    let single = words.iter().filter(|word| word.shape != Shape::Filler).map(|word| word.term);
    single.chain(pairs(words, Shape::Unspaced).map(|(_, pair)| pair))
}

/// Each two adjoining words of one shape, and where the first is.
pub fn pairs(words: &[Word], shape: Shape) -> impl Iterator<Item = (usize, Term)> {
    let both =
        move |pair: &[Word]| pair[0].shape == shape && pair[1].shape == shape && pair[1].adjoins;
    let pairs = words.windows(2).enumerate().filter(move |(_, pair)| both(pair));
    pairs.map(|(at, pair)| (at, Term::of_run(pair)))
}

/// Each term once, in order, with its count.
pub fn counted(terms: impl Iterator<Item = Term>) -> Vec<(Term, u32)> {
    let mut terms: Vec<Term> = terms.collect();
    terms.sort_unstable();
    let mut counts = Vec::with_capacity(terms.len());
    counts.extend(terms.chunk_by(Term::eq).map(|run| (run[0], run.len() as u32)));
    counts
}

/// Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han.
pub fn is_unspaced(character: char) -> bool {
    matches!(character, '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3040}'..='\u{9fff}' | '\u{20000}'..='\u{323af}')
}

/// Drops the commonest English endings. It need only map a word's forms to the same thing.
fn stem(word: &str) -> &str {
    let without = |word: &'_ str, ending: &str| {
        word.strip_suffix(ending).map(str::len).filter(|&length| length >= 3)
    };
    let word = &word[..without(word, "s").filter(|_| !word.ends_with("ss")).unwrap_or(word.len())];
    &word
        [..["ing", "ed", "e"].iter().find_map(|ending| without(word, ending)).unwrap_or(word.len())]
}

#[rustfmt::skip]
pub fn is_filler(word: &str) -> bool {
    matches!(
        word,
        "a" | "an" | "and" | "are" | "as" | "at" | "be" | "by" | "can" | "did" | "do" | "does"
            | "for" | "from" | "had" | "has" | "have" | "how" | "i" | "in" | "is" | "it" | "its"
            | "me" | "my" | "of" | "on" | "or" | "s" | "that" | "the" | "this" | "to" | "was"
            | "were" | "what" | "when" | "where" | "which" | "who" | "whose" | "why" | "with"
    )
}
