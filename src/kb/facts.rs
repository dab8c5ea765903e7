//! A table of facts that takes edits, indexed by the names of their subjects.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;

use super::fact::Fact;
use super::names::Name;
use crate::error::{Error, ErrorCode, Result, bail};

pub const MAX_FACTS: usize = 2_000_000;

/// Clones are cheap, and do not see each other's edits. An edit that fails changes nothing.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Vec<Fact>")]
pub struct Facts(Arc<Table>);

/// Counts up as facts are added or changed, so that the newest of two rivals is known.
type Serial = u64;

#[derive(Clone, Debug, Default)]
struct Table {
    facts: BTreeMap<Serial, Arc<Fact>>,
    by_id: FxHashMap<String, Serial>,
    /// Subjects and aliases.
    by_name: FxHashMap<Name, Vec<Serial>>,
    longest_name: usize,
    /// The highest number that has been an id. None is given out twice.
    last_number: u64,
}

impl TryFrom<Vec<Fact>> for Facts {
    type Error = Error;

    fn try_from(list: Vec<Fact>) -> Result<Self> {
        let mut facts = Self::default();
        facts.add(list).map(|_| facts)
    }
}

impl Facts {
    /// Adds all the facts or none, and returns their ids.
    pub fn add(&mut self, mut facts: Vec<Fact>) -> Result<Vec<String>> {
        if self.len() + facts.len() > MAX_FACTS {
            bail!(InvalidFact, "a KB holds at most {MAX_FACTS} facts");
        }
        let refuse =
            |row, cause| ErrorCode::InvalidFact.because(format_args!("row {row}: {cause}"));
        let mut ids = FxHashSet::default();
        for (fact, row) in facts.iter_mut().zip(1..) {
            fact.tidy().map_err(|cause| refuse(row, cause))?;
            if let Some(id) = &fact.id
                && (self.0.by_id.contains_key(id) || !ids.insert(id))
            {
                return Err(refuse(row, format!("the id {id:?} is taken")));
            }
        }
        let numbers = ids.into_iter().filter_map(|id| id.parse::<u32>().ok());
        self.skip_numbers(numbers.max().unwrap_or(0).into());
        let table = Arc::make_mut(&mut self.0);
        Ok(facts.into_iter().map(|fact| table.insert(fact)).collect())
    }

    /// Puts `fact` in the place of the one with this id, which it keeps.
    pub fn update(&mut self, id: &str, mut fact: Fact) -> Result<()> {
        fact.id = Some(id.to_owned());
        fact.tidy().map_err(|cause| ErrorCode::InvalidFact.because(cause))?;
        self.remove(id)?;
        Arc::make_mut(&mut self.0).insert(fact);
        Ok(())
    }

    pub fn remove(&mut self, id: &str) -> Result<()> {
        let fact = self.get(id)?.clone();
        let table = Arc::make_mut(&mut self.0);
        let serial = table.by_id.remove(id).unwrap_or_default();
        table.facts.remove(&serial);
        for (name, _) in fact.names().map(|name| Name::of(name)) {
            if let Some(serials) = table.by_name.get_mut(&name) {
                serials.retain(|&other| other != serial);
                if serials.is_empty() {
                    table.by_name.remove(&name);
                }
            }
        }
        Ok(())
    }

    pub fn get(&self, id: &str) -> Result<&Fact> {
        let unknown = || ErrorCode::UnknownFact.because(format_args!("there is no fact {id:?}"));
        Ok(&self.0.facts[self.0.by_id.get(id).ok_or_else(unknown)?])
    }

    /// Oldest first. A fact that was updated counts as new.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Fact> {
        self.0.facts.values().map(Arc::as_ref)
    }

    pub fn len(&self) -> usize {
        self.0.facts.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.facts.is_empty()
    }

    /// The facts of the subjects that have this name or alias, oldest first.
    pub fn about(&self, name: &str) -> Vec<&Fact> {
        self.named(Name::of(name).0).into_iter().map(Arc::as_ref).collect()
    }

    /// Each fact that has a newer one of the same subject and relation, with the newest of those.
    pub(crate) fn overruled(&self) -> Vec<(&Fact, &Fact)> {
        let mut newest = FxHashMap::default();
        let pairs = self.0.facts.values().rev().filter_map(|fact| {
            let newer =
                *newest.entry((Name::of(&fact.subject).0, fact.relation_key())).or_insert(fact);
            (newer.id != fact.id).then_some((&**fact, &**newer))
        });
        let mut pairs: Vec<_> = pairs.collect();
        pairs.reverse();
        pairs
    }

    pub(super) fn has_name(&self, name: Name) -> bool {
        self.0.by_name.contains_key(&name)
    }

    /// The facts that have this name or alias themselves.
    pub(super) fn listed(&self, name: Name) -> impl Iterator<Item = &Fact> {
        self.0.by_name.get(&name).into_iter().flatten().map(|serial| &*self.0.facts[serial])
    }

    pub(super) fn named(&self, name: Name) -> Vec<&Arc<Fact>> {
        let listed = |name| self.0.by_name.get(&name).into_iter().flatten().copied();
        let subject = |serial| Name::of(&self.0.facts[&serial].subject).0;
        let subjects: FxHashSet<Name> = listed(name).map(subject).collect();
        let own = |name| listed(name).filter(move |&serial| subject(serial) == name);
        let mut serials: Vec<Serial> = subjects.into_iter().flat_map(own).collect();
        serials.sort_unstable();
        serials.dedup();
        serials.iter().map(|serial| &self.0.facts[serial]).collect()
    }

    /// In words.
    pub(super) fn longest_name(&self) -> usize {
        self.0.longest_name
    }

    pub(super) fn last_number(&self) -> u64 {
        self.0.last_number
    }

    pub(super) fn skip_numbers(&mut self, last: u64) {
        Arc::make_mut(&mut self.0).last_number = self.0.last_number.max(last);
    }
}

impl Table {
    fn insert(&mut self, mut fact: Fact) -> String {
        while fact.id.as_ref().is_none_or(|id| self.by_id.contains_key(id)) {
            self.last_number = self.last_number.wrapping_add(1);
            fact.id = Some(self.last_number.to_string());
        }
        let serial = self.facts.last_key_value().map_or(0, |(last, _)| last + 1);
        for (name, words) in fact.names().map(|name| Name::of(name)) {
            self.by_name.entry(name).or_default().push(serial);
            self.longest_name = self.longest_name.max(words);
        }
        let id = fact.id().to_owned();
        self.by_id.insert(id.clone(), serial);
        self.facts.insert(serial, Arc::new(fact));
        id
    }
}
