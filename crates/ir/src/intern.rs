//! An append-only set that threads share: reads take no lock, and an insert locks one shard.

use std::hash::{BuildHasher, Hash};
use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, PoisonError};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

const SHARDS: usize = 16;
const RECENT: usize = 1024;

pub(crate) struct Interner<T> {
    items: boxcar::Vec<T>,
    /// Each entry keeps its hash, so that growing a table reads no item.
    shards: [Mutex<HashTable<(u64, NonZeroU32)>>; SHARDS],
    /// Ids by their hash, or 0. Most items are asked for again and again, and are found here with no lock.
    recent: Box<[AtomicU32; RECENT]>,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        let recent = Box::new([const { AtomicU32::new(0) }; RECENT]);
        Self { items: boxcar::Vec::new(), shards: Default::default(), recent }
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
        let recent = &self.recent[hash as usize % RECENT];
        if let Some(id) = NonZeroU32::new(recent.load(Ordering::Acquire))
            && same(self.get(id), &key)
        {
            return id;
        }
        let shard = &self.shards[(hash >> 40) as usize % SHARDS];
        let mut table = shard.lock().unwrap_or_else(PoisonError::into_inner);
        let known = table.find(hash, |&(known, id)| known == hash && same(self.get(id), &key));
        let id = known.map(|entry| entry.1).unwrap_or_else(|| {
            let id = NonZeroU32::MIN.saturating_add(self.items.push(make(key)) as u32);
            table.insert_unique(hash, (hash, id), |entry| entry.0);
            id
        });
        recent.store(id.get(), Ordering::Release);
        id
    }
}
