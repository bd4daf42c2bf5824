//! The caller's own memory, which a launch works on in place.
//!
//! A pointer is always an address of the executor's, so a stray one names its buffer. As an integer it is the caller's
//! address, which is what the caller's tables hold.

use std::ops::Range;
use std::sync::atomic::AtomicU32;

use lowtide_ir::Loc;

use super::bytes::Bytes;
use super::heap::FIRST_INDEX;
use super::{Allocation, GlobalMemory, Identity, LARGEST_ALLOCATION, Label, Space, index_of, offset_of};

/// One of the caller's buffers. The executor lets go of it when the launch ends.
pub struct Loan {
    pub words: &'static [AtomicU32],
    /// In bytes. The last word may hold more.
    pub size: u64,
    pub label: Label,
}

#[derive(Default)]
pub(super) struct Loans {
    /// The allocation of the first. The others follow it.
    first: usize,
    /// The caller's address of each.
    starts: Vec<u64>,
    /// The caller's addresses in order, with the allocation that each run is.
    sorted: Vec<(Range<u64>, usize)>,
}

impl GlobalMemory {
    /// `None` if they are too many or too large.
    pub fn borrow(&mut self, loans: Vec<Loan>) -> Option<()> {
        self.loans.first = self.allocations.len();
        for Loan { words, size, label } in loans {
            let index = self.allocations.len();
            if size >= LARGEST_ALLOCATION || size > 4 * words.len() as u64 || index >= FIRST_INDEX {
                return None;
            }
            let start = words.as_ptr().addr() as u64;
            let identity = Identity { label: label.into(), ..Identity::new(Loc::UNKNOWN) };
            self.allocations.push(Allocation {
                bytes: Bytes::lent(words),
                size,
                ..Allocation::empty(identity)
            });
            self.loans.starts.push(start);
            self.loans.sorted.push((start..start + size, index));
        }
        self.loans.sorted.sort_by_key(|(range, _)| (range.start, range.end));
        Some(())
    }

    /// Also drops what was allocated after [`Self::borrow`].
    pub fn give_back(&mut self) {
        self.allocations.truncate(std::mem::take(&mut self.loans).first);
    }

    /// The executor's address for one of the caller's, which may be a buffer's end.
    pub fn own_address(&self, address: u64) -> Option<u64> {
        let sorted = &self.loans.sorted;
        let (range, index) = sorted[..sorted.partition_point(|(range, _)| range.start <= address)].last()?;
        (address <= range.end).then(|| Space::Global.start(*index) + (address - range.start))
    }

    /// The reverse. A stray address has none, so it can still name its buffer.
    pub fn caller_address(&self, address: u64) -> Option<u64> {
        let start = self.loans.starts.get(index_of(address).checked_sub(self.loans.first)?)?;
        let offset = offset_of(address) as u64;
        (Space::of(address) == Space::Global && offset <= self.get(address).size).then(|| start + offset)
    }
}

#[test]
fn addresses_go_both_ways_up_to_the_end_of_a_loan() {
    static WORDS: [AtomicU32; 8] = [const { AtomicU32::new(0) }; 8];
    let loan = |words: &'static [AtomicU32], size| Loan { words, size, label: Label::named("x".into()) };
    let mut memory = GlobalMemory::new();
    memory.borrow(vec![loan(&WORDS[4..], 6), loan(&WORDS[..4], 16)]).unwrap();
    let start = WORDS.as_ptr().addr() as u64;
    for offset in 0..=22 {
        let own = memory.own_address(start + offset).unwrap();
        assert_eq!(index_of(own), if offset < 16 { 2 } else { 1 });
        assert_eq!(memory.caller_address(own), Some(start + offset));
    }
    assert_eq!(memory.own_address(start + 23), None);
    assert_eq!(memory.caller_address(Space::Global.start(1) + 7), None);
    memory.give_back();
    assert_eq!((memory.allocations.len(), memory.own_address(start)), (1, None));
}
