//! Limits on which tokens an answer may have.

use crate::error::{Result, bail};

/// Given the token just taken, or none at the start, returns a bit for each token that may come
/// next. `ErrorCode::InvalidRequest` suits its errors.
pub type Constraint = Box<dyn FnMut(Option<u32>) -> Result<Vec<u32>>>;

/// A set of tokens, as a bit for each.
#[derive(Clone)]
pub struct TokenSet(pub Vec<u32>);

impl TokenSet {
    pub fn new(vocabulary: usize, is_full: bool) -> Self {
        Self(vec![if is_full { u32::MAX } else { 0 }; vocabulary.div_ceil(32)])
    }

    pub fn insert(&mut self, token: u32) {
        self.0[token as usize / 32] |= 1 << (token % 32);
    }

    pub fn contains(&self, token: u32) -> bool {
        self.0[token as usize / 32] >> (token % 32) & 1 == 1
    }
}

pub struct Guide {
    constraint: Constraint,
    /// How many tokens the constraint has been told of, and what it then allowed.
    known: Option<(usize, TokenSet)>,
}

impl Guide {
    pub fn new(constraint: Constraint) -> Self {
        Self { constraint, known: None }
    }

    /// `answer` is at most one token longer than at the last call.
    pub fn allowed(&mut self, answer: &[u32], vocabulary: usize) -> Result<TokenSet> {
        if let Some((_, allowed)) =
            self.known.as_ref().filter(|(length, _)| *length == answer.len())
        {
            return Ok(allowed.clone());
        }
        let mut allowed = TokenSet((self.constraint)(answer.last().copied())?);
        allowed.0.resize(vocabulary.div_ceil(32), 0);
        if !(0..vocabulary as u32).any(|token| allowed.contains(token)) {
            bail!(InvalidRequest, "the constraint allows no token after {} tokens", answer.len());
        }
        self.known = Some((answer.len(), allowed.clone()));
        Ok(allowed)
    }
}
