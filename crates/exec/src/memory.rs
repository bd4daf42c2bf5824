//! Allocations, and the addresses that remember which one they came from.
//!
//! An address holds a space, the number of an allocation, and an offset that starts in the middle of its field. So
//! arithmetic that strays, forwards or back, still names the allocation that it started from.

use std::collections::VecDeque;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use lowtide_ir::Loc;
use lowtide_ir::number::truncate;

use crate::Label;
use crate::machine::Lanes;

const OFFSET_BITS: u32 = 36;
const INDEX_BITS: u32 = 26;
const LARGEST_ALLOCATION: u64 = 1 << (OFFSET_BITS - 1);
/// How many freed allocations keep their numbers, so that a use of them is still known for what it is.
const QUARANTINE: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Space {
    Global,
    Workgroup,
    /// The lanes of a wave share an address, and each has bytes of its own behind it.
    Stack,
    Code,
}

/// Reads here give zero and writes do nothing, and neither is a fault.
pub const DISCARDED: u64 = Space::Code.start((1 << INDEX_BITS) - 1);

impl Space {
    pub const fn start(self, index: usize) -> u64 {
        ((self as u64) << INDEX_BITS | index as u64) << OFFSET_BITS | LARGEST_ALLOCATION
    }

    #[inline]
    pub fn of(address: u64) -> Self {
        match address >> (INDEX_BITS + OFFSET_BITS) {
            0 => Self::Global,
            1 => Self::Workgroup,
            2 => Self::Stack,
            _ => Self::Code,
        }
    }
}

#[inline]
pub fn index_of(address: u64) -> usize {
    truncate(address >> OFFSET_BITS, INDEX_BITS) as usize
}

#[inline]
pub fn offset_of(address: u64) -> i64 {
    truncate(address, OFFSET_BITS) as i64 - LARGEST_ALLOCATION as i64
}

#[inline]
pub fn same_allocation(first: u64, second: u64) -> bool {
    (first ^ second) >> OFFSET_BITS == 0
}

/// Bytes that the blocks on all threads can reach.
#[derive(Default)]
pub struct Bytes(Box<[AtomicU32]>);

impl Bytes {
    fn zeroed(length: u64) -> Option<Self> {
        bytemuck::try_zeroed_slice_box(usize::try_from(length.div_ceil(4)).ok()?).ok().map(Self)
    }

    fn clear(&mut self) {
        self.0.iter_mut().for_each(|word| *word.get_mut() = 0);
    }

    /// `size` is at most 8.
    #[inline]
    pub fn read(&self, at: usize, size: usize) -> u64 {
        let word = |at: usize| u64::from(self.0[at / 4].load(Relaxed));
        match (size, at % 4) {
            (4, 0) => word(at),
            (8, 0) => word(at) | word(at + 4) << 32,
            (_, skipped) if skipped + size <= 4 => truncate(word(at) >> (8 * skipped), 8 * size as u32),
            _ => (at..at + size).rfold(0, |value, at| value << 8 | word(at) >> (at % 4 * 8) & 0xFF),
        }
    }

    /// Reads aligned words.
    #[inline]
    pub fn word_reader(&self) -> impl Fn(usize) -> u64 {
        let words = &*self.0;
        move |at| words[at / 4].load(Relaxed).into()
    }

    #[inline]
    pub fn write(&self, at: usize, size: usize, value: u64) {
        match (size, at % 4) {
            (4, 0) => self.0[at / 4].store(value as u32, Relaxed),
            _ => self.write_other(at, size, value),
        }
    }

    fn write_other(&self, at: usize, size: usize, value: u64) {
        // Another block may be writing the rest of the word.
        let part = |at: usize, size: usize, value: u64| {
            let change = truncate(self.read(at, size) ^ value, 8 * size as u32) as u32;
            self.0[at / 4].fetch_xor(change << (at % 4 * 8), Relaxed);
        };
        match (size, at % 4) {
            (8, 0) => (0..2).for_each(|n| self.0[at / 4 + n].store((value >> (32 * n)) as u32, Relaxed)),
            (_, skipped) if skipped + size <= 4 => part(at, size, value),
            _ => (0..size).for_each(|byte| part(at + byte, 1, value >> (8 * byte))),
        }
    }

    /// Reads `count` bits, at most 8, from bit `at`.
    #[inline]
    fn bits(&self, at: usize, count: usize) -> u64 {
        let word = |at: usize| u64::from(self.0[at / 32].load(Relaxed));
        let next = if at % 32 + count > 32 { word(at + 32) << 32 } else { 0 };
        (word(at) | next) >> (at % 32) & ((1 << count) - 1)
    }

    fn set_bits(&self, at: usize, count: usize, value: bool) {
        let change = (self.bits(at, count) ^ if value { (1 << count) - 1 } else { 0 }) << (at % 32);
        for (word, change) in self.0[at / 32..].iter().zip([change as u32, (change >> 32) as u32]) {
            if change != 0 && value {
                word.fetch_or(change, Relaxed);
            } else if change != 0 {
                word.fetch_and(!change, Relaxed);
            }
        }
    }
}

pub struct Allocation {
    pub bytes: Bytes,
    /// What one thread sees. It is 0 once the allocation is freed.
    pub size: u64,
    pub lane_stride: u64,
    /// A bit for each byte, unless all of them count as written.
    written: Option<Bytes>,
    pub made_at: Loc,
    pub freed_at: Option<Loc>,
    pub label: OnceLock<Label>,
}

impl Allocation {
    /// `None` if there is no room. With several `copies`, each lane has one.
    pub fn new(size: u64, copies: usize, is_undefined: bool, made_at: Loc) -> Option<Self> {
        let padded = (size < LARGEST_ALLOCATION).then(|| size.next_multiple_of(8))?;
        let (total, lane_stride) = (padded * copies as u64, if copies > 1 { padded } else { 0 });
        let written = if is_undefined { Some(Bytes::zeroed(total / 8)?) } else { None };
        Some(Self { bytes: Bytes::zeroed(total)?, size, lane_stride, written, ..Self::empty(made_at) })
    }

    pub fn empty(made_at: Loc) -> Self {
        let (bytes, label) = Default::default();
        Self { bytes, size: 0, lane_stride: 0, written: None, made_at, freed_at: None, label }
    }

    /// Makes it as it was when new.
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.written.iter_mut().for_each(Bytes::clear);
    }

    /// Where in `bytes` a lane's access starts, if all of it is inside.
    #[inline]
    pub fn position(&self, address: u64, size: u64, lane: usize) -> Option<usize> {
        let offset = offset_of(address) as u64;
        (offset < self.size && size <= self.size - offset)
            .then(|| (offset + self.lane_stride * lane as u64) as usize)
    }

    /// A number that is partly written counts as written, since it may only be a carrier for narrower ones.
    #[inline]
    pub fn is_written(&self, at: usize, size: usize) -> bool {
        self.written.as_ref().is_none_or(|written| written.bits(at, size) != 0)
    }

    /// Those of some lanes whose bytes are not written.
    #[inline]
    pub fn unwritten(&self, lanes: Lanes, at: impl Fn(usize) -> usize, size: usize) -> Lanes {
        match &self.written {
            Some(written) if lanes.into_iter().any(|lane| written.bits(at(lane), size) == 0) => {
                lanes.having(|lane| !self.is_written(at(lane), size))
            }
            _ => Lanes(0),
        }
    }

    #[inline]
    pub fn set_written(&self, at: usize, size: usize, is_written: bool) {
        if let Some(written) = &self.written {
            written.set_bits(at, size, is_written);
        }
    }

    pub fn copy_in(&self, bytes: &[u8]) {
        for (chunk, at) in bytes.chunks(4).zip((0..).step_by(4)) {
            let word = chunk.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
            self.bytes.write(at, chunk.len(), word);
        }
    }

    pub fn copy_out(&self) -> Vec<u8> {
        let mut bytes: Vec<_> =
            self.bytes.0.iter().flat_map(|word| word.load(Relaxed).to_le_bytes()).collect();
        bytes.truncate(self.size as usize);
        bytes
    }
}

/// What the host and all blocks share. Allocation 0 is left empty, for null.
pub struct GlobalMemory {
    pub allocations: Vec<Allocation>,
    freed: VecDeque<usize>,
}

impl GlobalMemory {
    pub fn new() -> Self {
        Self { allocations: vec![Allocation::empty(Loc::UNKNOWN)], freed: VecDeque::new() }
    }

    /// Gives its address, unless there is no room.
    pub fn allocate(&mut self, size: u64, is_undefined: bool, at: Loc) -> Option<u64> {
        let allocation = Allocation::new(size, 1, is_undefined, at)?;
        let reused = (self.freed.len() > QUARANTINE).then(|| self.freed.pop_front()).flatten();
        let index = reused.unwrap_or(self.allocations.len());
        match reused {
            Some(index) => self.allocations[index] = allocation,
            None if index >> INDEX_BITS == 0 => self.allocations.push(allocation),
            None => return None,
        }
        Some(Space::Global.start(index))
    }

    pub fn get(&self, address: u64) -> &Allocation {
        &self.allocations[index_of(address)]
    }

    pub fn free(&mut self, address: u64, at: Loc) {
        let allocation = &mut self.allocations[index_of(address)];
        let label = std::mem::take(&mut allocation.label);
        *allocation = Allocation { freed_at: Some(at), label, ..Allocation::empty(allocation.made_at) };
        self.freed.push_back(index_of(address));
    }
}

/// The allocations that one wave can reach, by space.
#[derive(Clone, Copy)]
pub struct Memories<'m>([&'m [Allocation]; 4]);

impl<'m> Memories<'m> {
    pub fn new(global: &'m GlobalMemory, workgroup: &'m [Allocation], stack: &'m [Allocation]) -> Self {
        Self([&global.allocations, workgroup, stack, &[]])
    }

    #[inline]
    pub fn allocation(&self, address: u64) -> Option<&'m Allocation> {
        self.0[Space::of(address) as usize].get(index_of(address))
    }

    /// The allocation that holds all of an access, and the position in it.
    #[inline]
    pub fn place(&self, address: u64, size: u64, lane: usize) -> Option<(&'m Allocation, usize)> {
        let allocation = self.allocation(address)?;
        Some((allocation, allocation.position(address, size, lane)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_write_reads_back_and_leaves_its_neighbours() {
        for (at, size) in (0..8).flat_map(|at| (1..=8).map(move |size| (at, size))) {
            let bytes = Bytes::zeroed(20).unwrap();
            (0..20).for_each(|at| bytes.write(at, 1, 0xEE));
            bytes.write(at, size, 0x8877_6655_4433_2211);
            assert_eq!(bytes.read(at, size), truncate(0x8877_6655_4433_2211, 8 * size as u32));
            assert!((0..at).chain(at + size..20).all(|at| bytes.read(at, 1) == 0xEE));
        }
    }

    #[test]
    fn written_bytes_are_known_across_words() {
        let allocation = Allocation::new(64, 1, true, Loc::UNKNOWN).unwrap();
        allocation.set_written(29, 8, true);
        allocation.set_written(31, 2, false);
        let written: Vec<_> = (0..64).filter(|&at| allocation.is_written(at, 1)).collect();
        assert_eq!(written, [29, 30, 33, 34, 35, 36]);
    }
}
