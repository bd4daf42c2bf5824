//! Spreads independent work over threads, and keeps its results in order.

use std::num::NonZeroUsize;
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use crate::limits;

/// Below this many ops, starting threads costs more than it saves.
const OPS_WORTH_THREADS: usize = 4000;

/// A thread pool that starts when it is first needed.
#[derive(Clone, Default)]
pub struct Workers {
    /// `None` means one thread for each core.
    threads: Option<NonZeroUsize>,
    pool: Arc<OnceLock<Option<rayon::ThreadPool>>>,
}

impl Workers {
    pub fn new(threads: Option<NonZeroUsize>) -> Self {
        Self { threads, pool: Arc::default() }
    }

    /// Maps `items`, which hold `ops` ops in all, on several threads if that is worthwhile.
    pub fn map<T: Send, R: Send>(&self, items: Vec<T>, ops: usize, work: impl Fn(T) -> R + Sync) -> Vec<R> {
        if ops >= OPS_WORTH_THREADS
            && items.len() > 1
            && let Some(pool) = self.pool()
        {
            return pool.install(|| items.into_par_iter().with_max_len(1).map(&work).collect());
        }
        items.into_iter().map(work).collect()
    }

    /// Maps `items`, each of which is worth a thread.
    pub fn map_heavy<T: Send, R: Send>(&self, items: Vec<T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
        self.map(items, usize::MAX, work)
    }

    /// How many items [`Self::map_heavy`] works on at once.
    pub fn count(&self) -> usize {
        self.pool().map_or(1, rayon::ThreadPool::current_num_threads)
    }

    fn pool(&self) -> Option<&rayon::ThreadPool> {
        let start = || {
            let threads = self.threads.or_else(|| std::thread::available_parallelism().ok())?.get();
            let builder = rayon::ThreadPoolBuilder::new().num_threads(threads);
            (threads > 1).then(|| builder.stack_size(limits::STACK_BYTES).build().ok())?
        };
        self.pool.get_or_init(start).as_ref()
    }
}
