//! One allocation, and the set of those in global memory.

use std::collections::VecDeque;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use lowtide_ir::Loc;
use lowtide_ir::number::little_endian;
use rangemap::RangeMap;

use super::bytes::Bytes;
use super::heap::{FIRST_INDEX, Heap};
use super::loans::Loans;
use super::{LARGEST_ALLOCATION, Label, Space, index_of};

/// How many freed allocations keep their numbers, so that a use of them is still known for what it is.
const QUARANTINE: usize = 1024;

/// What a report says of a buffer.
pub struct Identity {
    pub made_at: Loc,
    pub freed_at: Option<Loc>,
    pub label: OnceLock<Label>,
}

impl Identity {
    pub fn new(made_at: Loc) -> Self {
        Self { made_at, freed_at: None, label: OnceLock::new() }
    }
}

/// Who can reach an allocation. The runtime's copies and fills reach them all.
#[derive(Clone, Copy, PartialEq)]
pub enum Home {
    Device,
    /// Kernels reach only what is registered.
    Host,
    Shared,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Registration {
    Current,
    EndedAt(Loc),
}

pub struct Allocation {
    pub bytes: Bytes,
    /// What one thread sees. It is 0 once the allocation is freed.
    pub size: u64,
    pub lane_stride: u64,
    /// A bit for each byte, unless all of them count as written.
    pub(super) written: Option<Bytes>,
    /// How many of those bits are clear.
    pub(super) unwritten: AtomicU64,
    pub home: Home,
    pub is_constant: bool,
    /// By offset. What was never registered is left out.
    pub registrations: RangeMap<u64, Registration>,
    pub identity: Identity,
}

impl Allocation {
    /// `None` if there is no room. With several `copies`, each lane has one.
    pub fn new(size: u64, copies: usize, is_undefined: bool, made_at: Loc) -> Option<Self> {
        let padded = (size < LARGEST_ALLOCATION).then(|| size.next_multiple_of(8))?;
        let total = padded * copies as u64;
        Some(Self {
            bytes: Bytes::zeroed(total)?,
            size,
            lane_stride: if copies > 1 { padded } else { 0 },
            written: if is_undefined { Some(Bytes::zeroed(total / 8)?) } else { None },
            unwritten: AtomicU64::new(if is_undefined { size * copies as u64 } else { 0 }),
            ..Self::empty(Identity::new(made_at))
        })
    }

    pub(super) fn empty(identity: Identity) -> Self {
        Self {
            bytes: Bytes::default(),
            size: 0,
            lane_stride: 0,
            written: None,
            unwritten: AtomicU64::new(0),
            home: Home::Device,
            is_constant: false,
            registrations: RangeMap::new(),
            identity,
        }
    }

    /// The first of these offsets that a kernel cannot reach.
    pub fn first_unregistered(&self, offsets: std::ops::Range<u64>) -> Option<u64> {
        if self.home != Home::Host {
            return None;
        }
        // Neighbouring registrations are kept as one.
        match self.registrations.get_key_value(&offsets.start) {
            Some((range, Registration::Current)) => (range.end < offsets.end).then_some(range.end),
            _ => Some(offsets.start),
        }
    }

    /// Makes workgroup memory as it was when new. Nothing reaches the first `reserved` bytes.
    pub fn clear(&mut self, reserved: u64) {
        self.bytes.clear();
        if let Some(written) = &mut self.written {
            written.clear();
            *self.unwritten.get_mut() = self.size - reserved;
        }
    }

    #[inline(always)]
    pub fn is_all_written(&self) -> bool {
        self.unwritten.load(Relaxed) == 0
    }

    /// A bit for each of up to 32 bytes that nothing has written.
    #[inline]
    pub fn unwritten(&self, at: usize, size: usize) -> u64 {
        self.written.as_ref().map_or(0, |written| written.bits(at, size) ^ ((1 << size) - 1))
    }

    pub fn is_written(&self, range: std::ops::Range<usize>) -> bool {
        range.clone().step_by(32).all(|at| self.unwritten(at, (range.end - at).min(32)) == 0)
    }

    pub fn set_written(&self, range: std::ops::Range<usize>, is_written: bool) {
        let Some(written) = &self.written else { return };
        let pieces = range.clone().step_by(32);
        let changed: u64 =
            pieces.map(|at| u64::from(written.set_bits(at, (range.end - at).min(32), is_written))).sum();
        if changed > 0 {
            self.unwritten.fetch_add(if is_written { changed.wrapping_neg() } else { changed }, Relaxed);
        }
    }

    pub fn copy_in(&self, bytes: &[u8]) {
        let (whole, rest) = bytes.as_chunks();
        for (word, &bytes) in self.bytes.words().iter().zip(whole) {
            word.store(u32::from_le_bytes(bytes), Relaxed);
        }
        if !rest.is_empty() {
            self.bytes.write(4 * whole.len(), rest.len(), little_endian(rest));
        }
    }

    pub fn copy_out(&self) -> Vec<u8> {
        let words: Vec<_> = self.bytes.words().iter().map(|word| word.load(Relaxed).to_le_bytes()).collect();
        let mut bytes = words.into_flattened();
        bytes.truncate(self.size as usize);
        bytes
    }
}

/// What the host and all blocks share. Allocation 0 is left empty, for null.
pub struct GlobalMemory {
    pub allocations: Vec<Allocation>,
    pub heap: Heap,
    freed: VecDeque<usize>,
    pub(super) loans: Loans,
}

impl GlobalMemory {
    pub fn new() -> Self {
        Self {
            allocations: vec![Allocation::empty(Identity::new(Loc::UNKNOWN))],
            heap: Heap::default(),
            freed: VecDeque::new(),
            loans: Loans::default(),
        }
    }

    /// Gives its address, unless there is no room.
    pub fn allocate(&mut self, size: u64, is_undefined: bool, at: Loc) -> Option<u64> {
        let allocation = Allocation::new(size, 1, is_undefined, at)?;
        let reused = (self.freed.len() > QUARANTINE).then(|| self.freed.pop_front()).flatten();
        let index = reused.unwrap_or(self.allocations.len());
        match reused {
            Some(index) => self.allocations[index] = allocation,
            None if index < FIRST_INDEX => self.allocations.push(allocation),
            None => return None,
        }
        Some(Space::Global.start(index))
    }

    pub fn get(&self, address: u64) -> &Allocation {
        &self.allocations[index_of(address)]
    }

    pub fn get_mut(&mut self, address: u64) -> &mut Allocation {
        &mut self.allocations[index_of(address)]
    }

    pub fn free(&mut self, address: u64, at: Loc) {
        let allocation = &mut self.allocations[index_of(address)];
        let label = std::mem::take(&mut allocation.identity.label);
        *allocation =
            Allocation::empty(Identity { made_at: allocation.identity.made_at, freed_at: Some(at), label });
        self.freed.push_back(index_of(address));
    }
}

#[test]
fn written_bytes_are_known_across_words() {
    let allocation = Allocation::new(64, 1, true, Loc::UNKNOWN).unwrap();
    allocation.set_written(29..37, true);
    allocation.set_written(31..33, false);
    let written: Vec<_> = (0..64).filter(|&at| allocation.unwritten(at, 1) == 0).collect();
    assert_eq!(written, [29, 30, 33, 34, 35, 36]);
    assert!(!allocation.is_all_written());
    allocation.set_written(0..64, true);
    assert!(allocation.is_all_written());
}
