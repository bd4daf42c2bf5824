//! The command's heap and stack, set up so that a short run makes few page faults and system calls.
//!
//! Blocks come from a small static arena first, and then from mimalloc. That is quicker on long runs, but
//! it touches a page for each size of block.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicUsize, Ordering};

use mimalloc::MiMalloc;

const ARENA_BYTES: usize = 1 << 20;

#[repr(C, align(4096))]
struct Allocator {
    arena: UnsafeCell<[u8; ARENA_BYTES]>,
    used: AtomicUsize,
}

// SAFETY: threads take disjoint parts of the arena, by atomic changes of `used`.
unsafe impl Sync for Allocator {}

#[global_allocator]
static ALLOCATOR: Allocator =
    Allocator { used: AtomicUsize::new(0), arena: UnsafeCell::new([0; ARENA_BYTES]) };

/// Returns whether the main thread's stack can now grow as deep as any input needs.
#[cfg(target_os = "linux")]
pub fn prepare() -> bool {
    /// Every run uses about this much of the arena, and one call maps it for half the cost of the faults.
    const SURELY_USED: usize = 128 << 10;
    let mut stack = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the advice changes no byte of the arena, and `stack` outlives the calls.
    unsafe {
        libc::madvise(ALLOCATOR.base().cast(), SURELY_USED, libc::MADV_POPULATE_WRITE);
        // Linux leaves 128 MiB free below the stack, whatever the limit was at the start.
        libc::getrlimit(libc::RLIMIT_STACK, &mut stack) == 0 && {
            stack.rlim_cur = stack.rlim_cur.max(lowtide_ir::limits::STACK_BYTES as libc::rlim_t);
            libc::setrlimit(libc::RLIMIT_STACK, &stack) == 0
        }
    }
}

#[cfg(not(target_os = "linux"))]
pub fn prepare() -> bool {
    false
}

impl Allocator {
    fn base(&self) -> *mut u8 {
        self.arena.get().cast()
    }

    #[inline]
    fn offset_of(&self, block: *mut u8) -> Option<usize> {
        Some(block.addr().wrapping_sub(self.base().addr())).filter(|&offset| offset < ARENA_BYTES)
    }

    /// Moves the end of what is used, if it is at `from` and `to` is in the arena.
    fn move_end(&self, from: usize, to: usize) -> bool {
        to < ARENA_BYTES && self.used.compare_exchange(from, to, Ordering::AcqRel, Ordering::Relaxed).is_ok()
    }

    /// The first block that does not fit closes the arena, so that threads do not go on contending for it.
    #[inline]
    fn take(&self, layout: Layout) -> Option<*mut u8> {
        let used = Some(self.used.load(Ordering::Relaxed)).filter(|&used| used < ARENA_BYTES)?;
        let start = used + self.base().wrapping_add(used).align_offset(layout.align());
        if self.move_end(used, start.saturating_add(layout.size())) {
            return Some(self.base().wrapping_add(start));
        }
        self.used.store(ARENA_BYTES, Ordering::Relaxed);
        None
    }
}

// SAFETY: a block of the arena is aligned, and is handed out again only after it has been given back as the
// last one. Every other block is mimalloc's.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.take(layout).unwrap_or_else(|| unsafe { MiMalloc.alloc(layout) })
    }

    /// mimalloc knows when memory is zero already.
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        match self.take(layout) {
            Some(block) => {
                unsafe { block.write_bytes(0, layout.size()) };
                block
            }
            None => unsafe { MiMalloc.alloc_zeroed(layout) },
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match self.offset_of(block) {
            Some(start) => _ = self.move_end(start + layout.size(), start),
            None => unsafe { MiMalloc.dealloc(block, layout) },
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let Some(start) = self.offset_of(block) else {
            return unsafe { MiMalloc.realloc(block, layout, size) };
        };
        if self.move_end(start + layout.size(), start + size) {
            return block;
        }
        let moved = unsafe { self.alloc(Layout::from_size_align_unchecked(size, layout.align())) };
        if !moved.is_null() {
            unsafe { moved.copy_from_nonoverlapping(block, layout.size().min(size)) };
        }
        moved
    }
}
