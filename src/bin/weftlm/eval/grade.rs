//! Whether a free-form answer is right.

pub struct Expected {
    /// Any one of these will do.
    pub answers: Vec<String>,
    /// Other options that the question offers. The answer must name the right one before them.
    pub rivals: Vec<String>,
}

impl Expected {
    pub fn any_of(answers: Vec<String>) -> Self {
        Self { answers, rivals: Vec::new() }
    }

    pub fn is_met_by(&self, text: &str) -> bool {
        let first =
            |phrases: &[String]| phrases.iter().filter_map(|phrase| find(text, phrase)).min();
        first(&self.answers)
            .is_some_and(|right| first(&self.rivals).is_none_or(|wrong| right <= wrong))
    }
}

/// Where `text` has `phrase` as whole words, whatever the case and punctuation.
pub fn find(text: &str, phrase: &str) -> Option<usize> {
    spaced(text).find(&spaced(phrase))
}

/// Each word in lower case, between spaces.
pub fn spaced(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    format!(" {} ", words.collect::<Vec<_>>().join(" ").to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_words_named_before_any_rival_count() {
        let expected = Expected { answers: vec!["St. Ives".into()], rivals: vec!["Bath".into()] };
        assert!(expected.is_met_by("It is st ives, not Bath."));
        assert!(!expected.is_met_by("Bath, not St. Ives."));
        assert!(!expected.is_met_by("West Ives"));
    }
}
