//! Which pages hold which encoding, under a budget. One request uses the cache at a time: it
//! reserves pages, publishes each encoding once it is whole, and releases the rest.

#[cfg(not(target_arch = "wasm32"))]
mod folder;
mod store;

use std::collections::{HashMap, HashSet};

#[cfg(not(target_arch = "wasm32"))]
pub use self::folder::{FolderStore, replace_file};
pub use self::store::{Pending, Records, Store, record_name};
use crate::batch::PageId;
use crate::layout::Key;

struct Entry {
    pages: Vec<PageId>,
    uses: u64,
    /// The cache's age at the last use, plus all uses. The lowest is evicted first, so an often
    /// used subgraph outlasts a stream of blocks read once, yet does not stay for ever.
    priority: u64,
}

#[derive(Default)]
pub struct Cache {
    capacity: usize,
    published: HashMap<Key, Entry>,
    reserved: HashMap<Key, Vec<PageId>>,
    pinned: HashSet<Key>,
    free: Vec<PageId>,
    /// Pages from this one on have never been used.
    extent: usize,
    age: u64,
    /// Pages for work that is never kept. They do not count against the capacity.
    scratch: Vec<PageId>,
}

impl Cache {
    pub const SCRATCH_PAGES: usize = 32;

    pub fn new(capacity: usize) -> Self {
        Self { capacity, ..Self::default() }
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    pub fn extent(&self) -> usize {
        self.extent
    }

    /// The most pages that the extent can reach.
    pub fn limit(&self) -> usize {
        self.capacity + self.scratch.len()
    }

    /// They are set aside on the first call.
    pub fn scratch(&mut self) -> &[PageId] {
        if self.scratch.is_empty() {
            let pages = self.extent..self.extent + Self::SCRATCH_PAGES;
            self.extent = pages.end;
            self.scratch.extend(pages.map(|page| PageId(page as u32)));
        }
        &self.scratch
    }

    /// Keeps these from eviction until the next release.
    pub fn pin(&mut self, keys: impl IntoIterator<Item = Key>) {
        self.pinned.extend(keys);
    }

    pub fn contains(&self, key: Key) -> bool {
        self.published.contains_key(&key)
    }

    /// Counts a use of an encoding, and returns whether it is here.
    pub fn touch(&mut self, key: Key) -> bool {
        let Some(entry) = self.published.get_mut(&key) else { return false };
        entry.uses += 1;
        entry.priority = self.age + entry.uses;
        true
    }

    /// The pages of a published or reserved encoding.
    pub fn pages(&self, key: Key) -> &[PageId] {
        self.published.get(&key).map_or_else(|| &self.reserved[&key], |entry| &entry.pages)
    }

    /// What is pinned and what is reserved must together fit the capacity.
    pub fn reserve(&mut self, key: Key, pages: usize) {
        let fresh = pages.saturating_sub(self.free.len()).min(self.limit() - self.extent);
        self.free.extend((self.extent..self.extent + fresh).map(|page| PageId(page as u32)));
        self.extent += fresh;
        while self.free.len() < pages {
            let unpinned = self.published.iter().filter(|(key, _)| !self.pinned.contains(key));
            let lowest = unpinned.map(|(&key, entry)| (entry.priority, key)).min();
            let (priority, victim) = lowest.expect("requests are checked against the capacity");
            self.age = self.age.max(priority);
            self.free
                .extend(self.published.remove(&victim).into_iter().flat_map(|entry| entry.pages));
        }
        self.reserved.insert(key, self.free.split_off(self.free.len() - pages));
    }

    pub fn publish(&mut self, key: Key) {
        if let Some(pages) = self.reserved.remove(&key) {
            self.published.insert(key, Entry { pages, uses: 1, priority: self.age + 1 });
        }
    }

    /// Frees what was reserved and not published, and unpins the rest.
    pub fn release(&mut self) {
        self.pinned.clear();
        self.free.extend(self.reserved.drain().flat_map(|(_, pages)| pages));
    }

    pub fn clear(&mut self) {
        *self = Self::new(self.capacity);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn store(cache: &mut Cache, name: u8) {
        let key = Key([name; 32]);
        if !cache.touch(key) {
            cache.reserve(key, 2);
            cache.publish(key);
        }
    }

    #[test]
    fn an_often_used_entry_outlasts_a_burst_but_not_for_ever() {
        let mut cache = Cache::new(6);
        (0..5).for_each(|_| store(&mut cache, 0));
        (1..7).for_each(|name| store(&mut cache, name));
        assert!(cache.published.contains_key(&Key([0; 32])));
        assert!(!cache.published.contains_key(&Key([1; 32])));
        (7..30).for_each(|name| store(&mut cache, name));
        assert!(!cache.published.contains_key(&Key([0; 32])));
        assert_eq!(cache.extent(), 6);
    }
}
