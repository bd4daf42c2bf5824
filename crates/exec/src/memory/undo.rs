//! What global memory held before a launch, so that the launch can be run again.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::heap::FIRST_INDEX;
use super::{Allocation, GlobalMemory, index_of, offset_of};

const PAGE_BYTES: usize = 1 << 14;

/// The words of a page, and then its bits for written bytes.
type Page = OnceLock<Box<[u32]>>;

/// A page is copied when it is first written.
pub struct Undo {
    allocations: Vec<OnceLock<Box<[Page]>>>,
    /// For what earlier launches left on the heap.
    heap: Vec<OnceLock<Box<[Page]>>>,
}

fn cells(allocation: &Allocation, page: usize) -> impl Iterator<Item = &AtomicU32> {
    let words = allocation.bytes.words().iter().skip(page * PAGE_BYTES / 4).take(PAGE_BYTES / 4);
    let written = allocation.written.as_ref().map_or(&[][..], |written| written.words());
    words.chain(written.iter().skip(page * PAGE_BYTES / 32).take(PAGE_BYTES / 32))
}

impl Undo {
    pub fn new(memory: &GlobalMemory) -> Self {
        let unsaved = |count: usize| (0..count).map(|_| OnceLock::new()).collect();
        Self { allocations: unsaved(memory.allocations.len()), heap: unsaved(memory.heap.inherited) }
    }

    /// For bytes of `allocation` that are about to be written.
    #[inline]
    pub fn save(&self, allocation: &Allocation, address: u64, size: u64) {
        let index = index_of(address);
        let Some(pages) = self.allocations.get(index).or_else(|| self.heap.get(index - FIRST_INDEX)) else {
            return;
        };
        let pages =
            pages.get_or_init(|| (0..allocation.size).step_by(PAGE_BYTES).map(|_| Page::new()).collect());
        let start = offset_of(address) as usize;
        for page in start / PAGE_BYTES..(start + size as usize).div_ceil(PAGE_BYTES) {
            pages[page].get_or_init(|| cells(allocation, page).map(|cell| cell.load(Relaxed)).collect());
        }
    }

    pub fn restore(self, memory: &mut GlobalMemory) {
        memory.heap.rewind();
        let on_heap = (0..memory.heap.inherited).map(|piece| memory.heap.storage_of(piece)).zip(self.heap);
        for (allocation, pages) in memory.allocations.iter().zip(self.allocations).chain(on_heap) {
            let Some(pages) = pages.into_inner() else { continue };
            for (page, saved) in pages.into_iter().enumerate() {
                let saved = saved.into_inner().unwrap_or_default();
                cells(allocation, page).zip(saved).for_each(|(cell, word)| cell.store(word, Relaxed));
            }
            if let Some(written) = &allocation.written {
                let count: u64 =
                    written.words().iter().map(|word| u64::from(word.load(Relaxed).count_ones())).sum();
                allocation.unwritten.store(allocation.size - count, Relaxed);
            }
        }
    }
}
