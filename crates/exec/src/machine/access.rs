//! Loads and stores, and the checks on every access.

use lowtide_ir::Loc;
use smallvec::SmallVec;

use super::step::GROUP;
use super::{SIGN, Step};
use crate::checks::races::Record;
use crate::checks::undefined::{Cause, Origin};
use crate::memory::{Allocation, DISCARDED, Space, offset_of, same_allocation};
use crate::program::{Register, Site};

#[derive(Clone, Copy, PartialEq)]
pub enum Atomicity {
    Plain,
    Relaxed,
    /// What the thread did before is ordered before what follows a later atomic read of the address.
    Releases,
}

/// The bytes of an access that one register holds.
#[derive(Clone, Copy)]
pub struct Piece {
    pub register: Register,
    pub offset: u64,
    pub size: usize,
}

pub struct Access {
    pub address: Register,
    pub pieces: SmallVec<[Piece; 1]>,
    pub size: u64,
    pub alignment: u64,
    pub atomicity: Atomicity,
    pub loc: Loc,
    pub site: Site,
}

impl<'s> Step<'s, '_> {
    /// An access outside its allocation reads zero.
    pub fn load(&mut self, access: &Access) {
        self.synchronised(access, false, |step| {
            if step.block.is_checked() {
                step.require_defined(access.address, access.loc, "as an address");
                access.pieces.iter().for_each(|piece| step.undefined.define(piece.register, step.active));
            }
            match step.holder(access) {
                Some(holder) => step.load_together(access, holder),
                None => step.active.into_iter().for_each(|lane| step.load_alone(access, lane)),
            }
        });
        if access.atomicity != Atomicity::Plain {
            self.watch_for_spinning(access);
        }
    }

    /// The allocation in which every lane's access lies, aligned, with the address of its start.
    fn holder(&self, access: &Access) -> Option<(&'s Allocation, u64)> {
        let first = self.get(access.address, self.active.lowest());
        let (allocation, start) =
            (self.memories.allocation(first)?, first.wrapping_sub(offset_of(first) as u64));
        let (last, too_fine) = (allocation.size.checked_sub(access.size)?, access.alignment - 1);
        let wrong = self.any_bits([access.address], |[address]| {
            let offset = address.wrapping_sub(start);
            (last.wrapping_sub(offset) & SIGN) | (offset & (SIGN | too_fine))
        });
        (wrong == 0).then_some((allocation, start))
    }

    fn load_together(&mut self, access: &Access, (allocation, start): (&'s Allocation, u64)) {
        let (is_checked, addresses) = (self.block.is_checked(), self.row(access.address));
        for &Piece { register, offset, size } in &access.pieces {
            let (values, base, stride) =
                (self.row(register), offset.wrapping_sub(start), allocation.lane_stride);
            let at = |lane: usize| {
                addresses[lane].get().wrapping_add(base).wrapping_add(stride * lane as u64) as usize
            };
            let is_word = size == 4 && (access.alignment | offset).is_multiple_of(4);
            if is_word && self.is_dense && stride == 0 {
                let read = allocation.bytes.word_reader();
                for (values, addresses) in
                    values.as_chunks::<GROUP>().0.iter().zip(addresses.as_chunks::<GROUP>().0)
                {
                    (0..GROUP)
                        .for_each(|n| values[n].set(read(addresses[n].get().wrapping_add(base) as usize)));
                }
            } else {
                self.active
                    .into_iter()
                    .for_each(|lane| values[lane].set(allocation.bytes.read(at(lane), size)));
            }
            for lane in allocation.unwritten(self.active, at, size) {
                self.mark_unwritten(access, register, lane, offset);
            }
        }
        if !is_checked || Space::of(start) == Space::Stack {
            return;
        }
        let (record, first_thread) = (access.record(false), self.first_thread);
        let lanes = self.active.map(|lane| (first_thread + lane, addresses[lane].get()));
        if self
            .block
            .accesses
            .as_mut()
            .is_some_and(|accesses| !accesses.put_off(start, access.size, record, lanes.clone()))
        {
            lanes.for_each(|(thread, address)| {
                self.check_for_race(address, access.size, record.by(thread, 0))
            });
        }
    }

    fn load_alone(&mut self, access: &Access, lane: usize) {
        let place = self.place(access, lane, access.record(false), 0);
        for &Piece { register, offset, size } in &access.pieces {
            let place = place.map(|(allocation, at)| (allocation, at + offset as usize));
            self.row(register)[lane].set(place.map_or(0, |(allocation, at)| allocation.bytes.read(at, size)));
            if place.is_some_and(|(allocation, at)| !allocation.is_written(at, size)) {
                self.mark_unwritten(access, register, lane, offset);
            }
        }
    }

    fn mark_unwritten(&mut self, access: &Access, register: Register, lane: usize, offset: u64) {
        let origin = self.origin_of(lane, self.get(access.address, lane) + offset, access.loc);
        self.undefined.set(register, lane, Some(origin));
    }

    /// An access outside its allocation writes nothing.
    pub fn store(&mut self, access: &Access) {
        self.synchronised(access, true, |step| {
            match (!step.block.is_checked()).then(|| step.holder(access)).flatten() {
                Some(holder) => step.store_together(access, holder),
                None => {
                    step.require_defined(access.address, access.loc, "as an address");
                    step.active.into_iter().for_each(|lane| step.store_alone(access, lane));
                }
            }
        });
    }

    fn store_together(&self, access: &Access, (allocation, start): (&Allocation, u64)) {
        let addresses = self.row(access.address);
        for &Piece { register, offset, size } in &access.pieces {
            let values = self.row(register);
            for lane in self.active {
                let at = addresses[lane].get() - start + offset + allocation.lane_stride * lane as u64;
                allocation.bytes.write(at as usize, size, values[lane].get());
            }
        }
    }

    fn store_alone(&mut self, access: &Access, lane: usize) {
        let mix =
            |value: u64, piece: &Piece| value.wrapping_mul(0x0100_0000_01B3) ^ self.get(piece.register, lane);
        let (address, digest) = (self.get(access.address, lane), access.pieces.iter().fold(0, mix));
        let Some((allocation, at)) = self.place(access, lane, access.record(true), digest) else { return };
        for &Piece { register, offset, size } in &access.pieces {
            allocation.bytes.write(at + offset as usize, size, self.get(register, lane));
            let origin = self.undefined.origin(register, lane);
            let is_defined = self.keep_origin(lane, address + offset, size, origin, access.loc);
            allocation.set_written(at + offset as usize, size, is_defined);
        }
    }

    #[inline(always)]
    pub(super) fn place(
        &mut self,
        access: &Access,
        lane: usize,
        record: Record,
        value: u64,
    ) -> Option<(&'s Allocation, usize)> {
        self.check(lane, self.get(access.address, lane), access.size, access.alignment, record, value)
    }

    /// Gives the place of one lane's access, unless it has none.
    #[inline(always)]
    pub(super) fn check(
        &mut self,
        lane: usize,
        address: u64,
        size: u64,
        alignment: u64,
        record: Record,
        value: u64,
    ) -> Option<(&'s Allocation, usize)> {
        if !self.block.is_checked() {
            return self.memories.place(address, size, lane);
        }
        let Some(place) = self.memories.place(address, size, lane) else {
            if !same_allocation(address, DISCARDED) {
                self.report_stray(lane, address, size, record);
            }
            return None;
        };
        if address & (alignment - 1) != 0 {
            self.report_misaligned(
                lane,
                address,
                alignment,
                self.block.grid.program.loc(record.site()),
                record.verb(),
            );
        }
        if Space::of(address) != Space::Stack {
            self.check_for_race(address, size, record.by(self.first_thread + lane, value));
        }
        Some(place)
    }

    #[inline]
    fn check_for_race(&mut self, address: u64, size: u64, record: Record) {
        if let Some(race) =
            self.block.accesses.as_mut().and_then(|accesses| accesses.add(address, size, record))
        {
            self.block.grid.report_race(&mut self.block.faults, self.memories, self.block.index, race);
        }
    }

    fn origin_key(&self, lane: usize, address: u64) -> (u64, usize) {
        (address, if Space::of(address) == Space::Stack { self.first_thread + lane } else { 0 })
    }

    /// Where the lack of a value at an address goes back to.
    pub(super) fn origin_of(&self, lane: usize, address: u64, loc: Loc) -> Origin {
        let stored = self.block.stored_origins.get(&self.origin_key(lane, address));
        stored.copied().unwrap_or(Origin { loc, cause: Cause::Read(address) })
    }

    /// Whether the memory counts as written once a value is stored. In global memory it is a result, and so used.
    #[inline]
    pub(super) fn keep_origin(
        &mut self,
        lane: usize,
        address: u64,
        size: usize,
        origin: Option<Origin>,
        loc: Loc,
    ) -> bool {
        let Some(origin) = origin else { return true };
        if Space::of(address) == Space::Global && !self.block.grid.is_host {
            self.report_undefined(lane, origin, loc, "as a result, in global memory");
            return true;
        }
        for byte in address..address + size as u64 {
            self.block.stored_origins.insert(self.origin_key(lane, byte), origin);
        }
        false
    }
}

impl Access {
    pub(super) fn record(&self, writes: bool) -> Record {
        Record::new(self.site, writes, self.atomicity != Atomicity::Plain)
    }
}
