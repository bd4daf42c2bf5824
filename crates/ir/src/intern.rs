//! An append-only set that threads share: reads take no lock, and an insert locks one shard.

use std::hash::{BuildHasher, Hash};
use std::num::NonZeroU32;
use std::sync::{Mutex, PoisonError};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

const SHARDS: usize = 16;

pub(crate) struct Interner<T> {
    items: boxcar::Vec<T>,
    /// Each entry keeps its hash, so that growing a table reads no item.
    shards: [Mutex<HashTable<(u64, NonZeroU32)>>; SHARDS],
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self { items: boxcar::Vec::new(), shards: Default::default() }
    }
}

impl<T> Interner<T> {
    #[inline]
    pub fn get(&self, id: NonZeroU32) -> &T {
        &self.items[id.get() as usize - 1]
    }

    /// The id of the item that `key` stands for. Ids count from 1.
    pub fn intern<K: Hash>(
        &self,
        key: K,
        same: impl Fn(&T, &K) -> bool,
        make: impl FnOnce(K) -> T,
    ) -> NonZeroU32 {
        let hash = FxBuildHasher.hash_one(&key);
        let shard = &self.shards[(hash >> 40) as usize % SHARDS];
        let mut table = shard.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&(_, id)) = table.find(hash, |&(known, id)| known == hash && same(self.get(id), &key)) {
            return id;
        }
        let id = NonZeroU32::MIN.saturating_add(self.items.push(make(key)) as u32);
        table.insert_unique(hash, (hash, id), |entry| entry.0);
        id
    }
}
