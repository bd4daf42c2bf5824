//! The heap that kernels allocate from. It grows while blocks on other threads are reading it.
//!
//! Each `malloc` has a number of its own for good, so a stale address is always known for what it is. Only the bytes
//! behind it are used again.

use std::sync::{Mutex, OnceLock, PoisonError};

use lowtide_ir::Loc;
use rustc_hash::FxHashMap;

use super::{Allocation, Buffer, INDEX_BITS, Identity, Space, index_of, offset_of};

/// The heap has the upper half of the numbers of global memory.
pub(super) const FIRST_INDEX: usize = 1 << (INDEX_BITS - 1);
/// Past this many bytes in use, `malloc` gives null.
const CAPACITY: u64 = 1 << 30;

struct Piece {
    size: u64,
    storage: usize,
    identity: Identity,
    freed_at: OnceLock<Loc>,
}

#[derive(Default)]
struct Ledger {
    /// By size.
    spare: FxHashMap<u64, Vec<usize>>,
    used: u64,
    /// The pieces of earlier launches that this one has freed. A second run needs their bytes.
    held_back: Vec<usize>,
}

#[derive(Default)]
pub struct Heap {
    pieces: boxcar::Vec<Piece>,
    storage: boxcar::Vec<Allocation>,
    ledger: Mutex<Ledger>,
    /// How many pieces earlier launches made.
    pub(super) inherited: usize,
}

impl Heap {
    fn piece(&self, address: u64) -> Option<&Piece> {
        let number =
            index_of(address).checked_sub(FIRST_INDEX).filter(|_| Space::of(address) == Space::Global);
        self.pieces.get(number?)
    }

    pub(super) fn storage_of(&self, piece: usize) -> &Allocation {
        &self.storage[self.pieces[piece].storage]
    }

    /// `None` if there is no room.
    pub fn allocate(&self, size: u64, is_undefined: bool, at: Loc) -> Option<u64> {
        let mut ledger = self.ledger.lock().unwrap_or_else(PoisonError::into_inner);
        let rounded = size.checked_next_power_of_two().filter(|&size| size <= CAPACITY - ledger.used)?;
        if self.pieces.count() == FIRST_INDEX {
            return None;
        }
        let storage = match ledger.spare.get_mut(&rounded).and_then(Vec::pop) {
            Some(spare) => spare,
            None => self.storage.push(Allocation::new(rounded, 1, is_undefined, at)?),
        };
        self.storage[storage].set_written(0..size as usize, false);
        ledger.used += rounded;
        let piece = Piece { size, storage, identity: Identity::new(at), freed_at: OnceLock::new() };
        Some(Space::Global.start(FIRST_INDEX + self.pieces.push(piece)))
    }

    /// The size of what `malloc` gave at this address, unless that is freed.
    pub fn live_size(&self, address: u64) -> Option<u64> {
        let piece = self.piece(address).filter(|_| offset_of(address) == 0)?;
        piece.freed_at.get().is_none().then_some(piece.size)
    }

    /// The address must be [live](Self::live_size).
    pub fn free(&self, address: u64, at: Loc) {
        let mut ledger = self.ledger.lock().unwrap_or_else(PoisonError::into_inner);
        let number = index_of(address) - FIRST_INDEX;
        match self.pieces[number].freed_at.set(at) {
            Ok(()) if number < self.inherited => ledger.held_back.push(number),
            Ok(()) => self.release(&mut ledger, number),
            Err(_) => {}
        }
    }

    fn release(&self, ledger: &mut Ledger, piece: usize) {
        let size = self.storage_of(piece).size;
        ledger.used -= size;
        ledger.spare.entry(size).or_default().push(self.pieces[piece].storage);
    }

    fn take_ledger(&mut self) -> Ledger {
        std::mem::take(self.ledger.get_mut().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn begin_launch(&mut self) {
        let mut ledger = self.take_ledger();
        std::mem::take(&mut ledger.held_back).into_iter().for_each(|piece| self.release(&mut ledger, piece));
        self.ledger = Mutex::new(ledger);
        self.inherited = self.pieces.count();
    }

    /// Takes back each `malloc` and `free` of this launch.
    pub(super) fn rewind(&mut self) {
        let mut ledger = self.take_ledger();
        for piece in self.inherited..self.pieces.count() {
            if self.pieces[piece].freed_at.get().is_none() {
                self.release(&mut ledger, piece);
            }
        }
        let mut kept: Vec<_> = std::mem::take(&mut self.pieces).into_iter().take(self.inherited).collect();
        ledger.held_back.drain(..).for_each(|piece| _ = kept[piece].freed_at.take());
        self.pieces = kept.into_iter().collect();
        self.ledger = Mutex::new(ledger);
    }

    #[inline(never)]
    /// With the size of the piece, which may be smaller.
    pub(super) fn allocation(&self, address: u64) -> Option<(&Allocation, u64)> {
        let piece = self.piece(address).filter(|piece| piece.freed_at.get().is_none())?;
        Some((&self.storage[piece.storage], piece.size))
    }

    pub(super) fn buffer(&self, address: u64) -> Option<Buffer<'_>> {
        let Piece { size, identity, freed_at, .. } = self.piece(address)?;
        Some(Buffer { freed_at: freed_at.get().copied(), ..Buffer::new(identity, *size, offset_of(address)) })
    }
}

#[test]
fn bytes_are_used_again_and_addresses_are_not() {
    let mut heap = Heap::default();
    let first = heap.allocate(24, true, Loc::UNKNOWN).unwrap();
    heap.free(first, Loc::UNKNOWN);
    let second = heap.allocate(30, true, Loc::UNKNOWN).unwrap();
    assert_eq!([first, second].map(|address| heap.live_size(address)), [None, Some(30)]);
    assert_eq!((heap.storage.count(), heap.allocate(CAPACITY, true, Loc::UNKNOWN)), (1, None));

    heap.begin_launch();
    heap.free(second, Loc::UNKNOWN);
    let third = heap.allocate(32, true, Loc::UNKNOWN);
    heap.rewind();
    assert_eq!((heap.live_size(second), heap.allocate(32, true, Loc::UNKNOWN)), (Some(30), third));
}
