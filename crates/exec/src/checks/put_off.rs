//! Reads of workgroup buffers that nothing has written since the last barrier.
//!
//! They race with nothing so far. Mostly the next barrier comes before any write, and they never need looking at.

use std::mem::take;

use super::races::Record;
use crate::memory::index_of;

const MOST_THREADS: usize = 1 << 15;

#[derive(Default)]
pub struct PutOff {
    barrier: u32,
    /// A bit for each buffer that has been read, and for each that has been written.
    read: u64,
    written: u64,
    /// Each with its size, and how many of `threads` made it.
    reads: Vec<(Record, u64, usize)>,
    /// Each with its address.
    threads: Vec<(usize, u64)>,
}

fn bit_for(address: u64) -> u64 {
    1 << (index_of(address) % 64)
}

impl PutOff {
    /// Forgets what came before the barrier at this time.
    #[inline]
    pub fn since(&mut self, barrier: u32) -> &mut Self {
        if self.barrier != barrier {
            (self.barrier, self.read, self.written) = (barrier, 0, 0);
            self.reads.clear();
            self.threads.clear();
        }
        self
    }

    /// Gives whether the read can wait.
    #[inline]
    pub fn take(
        &mut self,
        buffer: u64,
        size: u64,
        read: Record,
        threads: impl Iterator<Item = (usize, u64)>,
    ) -> bool {
        let before = self.threads.len();
        let can_wait = self.written & bit_for(buffer) == 0 && before < MOST_THREADS;
        if can_wait {
            self.read |= bit_for(buffer);
            self.threads.extend(threads);
            self.reads.push((read, size, self.threads.len() - before));
        }
        can_wait
    }

    /// Notes an access that cannot wait, and gives the reads that must go first, each with its address and size.
    #[inline]
    pub fn due_before(
        &mut self,
        address: u64,
        writes: bool,
    ) -> Option<impl Iterator<Item = (u64, u64, Record)> + use<>> {
        self.written |= bit_for(address) * u64::from(writes);
        (self.read & bit_for(address) != 0).then(|| {
            self.read = 0;
            let reads = take(&mut self.reads).into_iter();
            let reads = reads.flat_map(|(read, size, count)| std::iter::repeat_n((read, size), count));
            reads
                .zip(take(&mut self.threads))
                .map(|((read, size), (thread, address))| (address, size, read.by(thread, 0)))
        })
    }
}
