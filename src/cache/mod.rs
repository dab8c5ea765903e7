//! Which pages hold which encoding, under a budget. One request uses the cache at a time: it
//! reserves pages, publishes each encoding once it is whole, and releases the rest.

use std::collections::{HashMap, HashSet};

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
    free: Vec<PageId>,
    /// Pages from this one on have never been used.
    extent: usize,
    age: u64,
}

impl Cache {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, ..Self::default() }
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    pub fn extent(&self) -> usize {
        self.extent
    }

    pub fn contains(&self, key: Key) -> bool {
        self.published.contains_key(&key)
    }

    /// The pages of a published or reserved encoding.
    pub fn pages(&self, key: Key) -> &[PageId] {
        self.published.get(&key).map_or_else(|| &self.reserved[&key], |entry| &entry.pages)
    }

    /// Takes so many pages for each key in `wanted`, evicting anything but `used`.
    /// Together those two must fit the capacity.
    pub fn reserve(&mut self, wanted: &[(Key, usize)], used: &HashSet<Key>) {
        for key in used {
            if let Some(entry) = self.published.get_mut(key) {
                entry.uses += 1;
                entry.priority = self.age + entry.uses;
            }
        }
        let count: usize = wanted.iter().map(|(_, pages)| pages).sum();
        let fresh = count.saturating_sub(self.free.len()).min(self.capacity - self.extent);
        self.free.extend((self.extent..self.extent + fresh).rev().map(|page| PageId(page as u32)));
        self.extent += fresh;
        if self.free.len() < count {
            self.evict(count, used);
        }
        for &(key, pages) in wanted {
            self.reserved.insert(key, self.free.split_off(self.free.len() - pages));
        }
    }

    fn evict(&mut self, count: usize, used: &HashSet<Key>) {
        let unused = self.published.iter().filter(|(key, _)| !used.contains(key));
        let mut victims: Vec<_> = unused.map(|(&key, entry)| (entry.priority, key)).collect();
        victims.sort_unstable();
        for (priority, key) in victims {
            if self.free.len() >= count {
                break;
            }
            self.age = priority;
            self.free.extend(self.published.remove(&key).into_iter().flat_map(|entry| entry.pages));
        }
    }

    pub fn publish(&mut self, key: Key) {
        if let Some(pages) = self.reserved.remove(&key) {
            self.published.insert(key, Entry { pages, uses: 1, priority: self.age + 1 });
        }
    }

    /// Frees what was reserved and not published.
    pub fn release(&mut self) {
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
        let wanted = if cache.contains(key) { vec![] } else { vec![(key, 2)] };
        cache.reserve(&wanted, &HashSet::from([key]));
        cache.publish(key);
    }

    #[test]
    fn an_often_used_entry_outlasts_a_burst_but_not_for_ever() {
        let mut cache = Cache::new(6);
        (0..5).for_each(|_| store(&mut cache, 0));
        (1..7).for_each(|name| store(&mut cache, name));
        assert!(cache.contains(Key([0; 32])));
        assert!(!cache.contains(Key([1; 32])));
        (7..30).for_each(|name| store(&mut cache, name));
        assert!(!cache.contains(Key([0; 32])));
        assert_eq!(cache.extent(), 6);
    }
}
