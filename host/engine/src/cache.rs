//! A cache bounded by count and by bytes, from which values are taken out while they are in use.

use std::hash::Hash;

use hashlink::LinkedHashMap;

pub(crate) struct Cache<K, V> {
    /// Oldest first, each with its size.
    entries: LinkedHashMap<K, (V, usize)>,
    bytes: usize,
    max_entries: usize,
    max_bytes: usize,
}

impl<K: Hash + Eq, V> Cache<K, V> {
    pub fn new(max_entries: usize, max_bytes: usize) -> Self {
        Self {
            entries: LinkedHashMap::new(),
            bytes: 0,
            max_entries,
            max_bytes,
        }
    }

    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        self.entries.to_back(key).map(|(value, _)| value)
    }

    pub fn take(&mut self, key: &K) -> Option<V> {
        let (value, bytes) = self.entries.remove(key)?;
        self.bytes -= bytes;
        Some(value)
    }

    /// Returns what had to make room, so that the caller can drop it outside its lock.
    pub fn put(&mut self, key: K, value: V, bytes: usize) -> Vec<V> {
        let mut evicted = Vec::from_iter(self.take(&key));
        self.entries.insert(key, (value, bytes));
        self.bytes += bytes;
        while (self.entries.len() > self.max_entries || self.bytes > self.max_bytes)
            && let Some((_, (value, bytes))) = self.entries.pop_front()
        {
            self.bytes -= bytes;
            evicted.push(value);
        }
        evicted
    }

    pub fn clear(&mut self) {
        self.entries.clear();
        self.bytes = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_recently_used_makes_room_by_count_and_by_size() {
        let mut cache = Cache::new(2, 100);
        assert!(cache.put(1, "a", 10).is_empty());
        assert!(cache.put(2, "b", 10).is_empty());
        cache.get_mut(&1);
        assert_eq!(cache.put(3, "c", 10), ["b"]);
        assert_eq!(cache.put(4, "d", 95), ["a", "c"]);
        assert_eq!(cache.take(&4), Some("d"));
        assert!(cache.put(5, "e", 100).is_empty());
    }
}
