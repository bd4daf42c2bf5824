//! Loads, stores and atomics, and the checks on them.

use lowtide_ir::Loc;
use smallvec::SmallVec;

use super::Step;
use crate::checks::order::Channel;
use crate::checks::races::Record;
use crate::checks::undefined::{Cause, Origin};
use crate::memory::{Allocation, DISCARDED, Space, same_allocation};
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
            for piece in &access.pieces {
                match piece.size {
                    4 => step.load_piece(access.address, Piece { size: 4, ..*piece }),
                    _ => step.load_piece(access.address, *piece),
                }
            }
            if step.block.is_checked() {
                step.check_load(access);
            }
        });
        if access.atomicity != Atomicity::Plain {
            self.watch_for_spinning(access);
        }
    }

    #[inline(always)]
    fn load_piece(&self, address: Register, Piece { register, offset, size }: Piece) {
        let (addresses, values) = (self.row(address), self.row(register));
        let first = addresses[self.active.lowest()].get();
        let likely = self.memories.allocation(first);
        let load = |lane: usize| {
            let address = addresses[lane].get().wrapping_add(offset);
            let allocation =
                if same_allocation(address, first) { likely } else { self.memories.allocation(address) };
            let read =
                |from: &Allocation| Some(from.bytes.read(from.position(address, size as u64, lane)?, size));
            values[lane].set(allocation.and_then(read).unwrap_or(0));
        };
        if self.is_dense { (0..self.width).for_each(load) } else { self.active.into_iter().for_each(load) }
    }

    fn check_load(&mut self, access: &Access) {
        let (record, addresses) = (access.record(false), self.row(access.address));
        self.require_defined(access.address, access.loc, "as an address");
        access.pieces.iter().for_each(|piece| self.undefined.define(piece.register, self.active));
        for lane in self.active {
            let address = addresses[lane].get();
            let Some((allocation, at)) = self.check(lane, address, access.size, access.alignment, record, 0)
            else {
                continue;
            };
            for piece in &access.pieces {
                if !allocation.is_written(at + piece.offset as usize, piece.size) {
                    let origin = self.origin_of(lane, address + piece.offset, access.loc);
                    self.undefined.set(piece.register, lane, Some(origin));
                }
            }
        }
    }

    /// An access outside its allocation writes nothing.
    pub fn store(&mut self, access: &Access) {
        self.synchronised(access, true, |step| {
            let addresses = step.row(access.address);
            if step.block.is_checked() {
                step.check_store(access);
            }
            for piece in &access.pieces {
                let values = step.row(piece.register);
                for lane in step.active {
                    if let Some((allocation, at)) =
                        step.memories.place(addresses[lane].get(), access.size, lane)
                    {
                        allocation.bytes.write(at + piece.offset as usize, piece.size, values[lane].get());
                    }
                }
            }
        });
    }

    fn check_store(&mut self, access: &Access) {
        let (record, addresses) = (access.record(true), self.row(access.address));
        self.require_defined(access.address, access.loc, "as an address");
        for lane in self.active {
            let mix = |value: u64, piece: &Piece| {
                value.wrapping_mul(0x0100_0000_01B3) ^ self.get(piece.register, lane)
            };
            let (address, value) = (addresses[lane].get(), access.pieces.iter().fold(0, mix));
            let Some((allocation, at)) =
                self.check(lane, address, access.size, access.alignment, record, value)
            else {
                continue;
            };
            for piece in &access.pieces {
                let origin = self.undefined.origin(piece.register, lane);
                let is_defined =
                    self.keep_origin(lane, address + piece.offset, piece.size, origin, access.loc);
                allocation.set_written(at + piece.offset as usize, piece.size, is_defined);
            }
        }
    }

    /// Replaces a scalar with what `update` makes of it, lane after lane. The access's piece gets the old value.
    pub fn update(
        &mut self,
        access: &Access,
        operands: &[Register],
        update: impl Fn(&Self, usize, u64) -> u64,
    ) {
        let (Piece { register, size, .. }, is_checked) = (access.pieces[0], self.block.is_checked());
        self.take_turn_if_global(access.address);
        self.require_defined(access.address, access.loc, "as an address");
        operands.iter().for_each(|&operand| self.require_defined(operand, access.loc, "in an atomic update"));
        self.undefined.define(register, self.active);
        for lane in self.active {
            let address = self.get(access.address, lane);
            self.acquire(lane, address);
            let place = match is_checked {
                true => self.check(lane, address, access.size, access.alignment, access.record(true), 0),
                false => self.memories.place(address, access.size, lane),
            };
            let old = place.map_or(0, |(allocation, at)| allocation.bytes.read(at, size));
            if let Some((allocation, at)) = place {
                allocation.bytes.write(at, size, update(self, lane, old));
                if !allocation.is_written(at, size) {
                    self.update_unwritten(
                        access,
                        lane,
                        (allocation, at),
                        update(self, lane, !old) == update(self, lane, old),
                    );
                }
            }
            self.row(register)[lane].set(old);
            self.release(lane, address, access.atomicity);
        }
        self.block.tick();
        self.watch_for_spinning(access);
    }

    /// What an update leaves is defined only if it did not depend on what was there.
    fn update_unwritten(
        &mut self,
        access: &Access,
        lane: usize,
        place: (&Allocation, usize),
        is_exchange: bool,
    ) {
        let (address, Piece { register, size, .. }) = (self.get(access.address, lane), access.pieces[0]);
        let origin = self.origin_of(lane, address, access.loc);
        self.undefined.set(register, lane, Some(origin));
        let is_defined = self.keep_origin(lane, address, size, (!is_exchange).then_some(origin), access.loc);
        place.0.set_written(place.1, size, is_defined);
    }

    /// `memmove` for one lane.
    pub fn copy_bytes(&mut self, lane: usize, [target, source, size]: [u64; 3], site: Site) {
        let from = self.range(lane, source, size, Record::new(site, false, false), 0);
        let first = from.map_or(0, |(from, at)| from.bytes.read(at, size.min(8) as usize));
        let to = self.range(lane, target, size, Record::new(site, true, false), first);
        let Some(((from, from_at), (to, to_at))) = from.zip(to) else { return };
        let (loc, grain) =
            (self.block.grid.program.loc(site), 1 << (target | source | size | 4).trailing_zeros());
        for count in (0..size).step_by(grain) {
            let offset = if target > source { size - grain as u64 - count } else { count };
            let (from_at, to_at) = (from_at + offset as usize, to_at + offset as usize);
            to.bytes.write(to_at, grain, from.bytes.read(from_at, grain));
            let origin =
                (!from.is_written(from_at, grain)).then(|| self.origin_of(lane, source + offset, loc));
            // The host may copy a whole buffer of which only part is of any use.
            let is_defined = origin.is_none()
                || (!self.block.grid.is_host && self.keep_origin(lane, target + offset, grain, origin, loc));
            to.set_written(to_at, grain, is_defined);
        }
    }

    /// Writes `count` copies of a value of `size` bytes, for one lane.
    pub fn fill_bytes(&mut self, lane: usize, [target, value, count]: [u64; 3], size: usize, site: Site) {
        let (bytes, record) = (count.saturating_mul(size as u64), Record::new(site, true, false));
        let Some((to, start)) = self.range(lane, target, bytes, record, value) else { return };
        for at in (start..start + bytes as usize).step_by(size) {
            to.bytes.write(at, size, value);
            to.set_written(at, size, true);
        }
    }

    /// A read by a library function. If its value is `used`, it must have been written.
    pub fn peek(
        &mut self,
        lane: usize,
        address: u64,
        size: usize,
        site: Site,
        used: Option<&str>,
    ) -> Option<u64> {
        let (allocation, at) = self.range(lane, address, size as u64, Record::new(site, false, false), 0)?;
        if let Some(how) = used.filter(|_| !allocation.is_written(at, size)) {
            let loc = self.block.grid.program.loc(site);
            self.report_undefined(lane, self.origin_of(lane, address, loc), loc, how);
        }
        Some(allocation.bytes.read(at, size))
    }

    fn range(
        &mut self,
        lane: usize,
        address: u64,
        size: u64,
        record: Record,
        value: u64,
    ) -> Option<(&'s Allocation, usize)> {
        match self.block.is_checked() {
            _ if size == 0 => None,
            true => self.check(lane, address, size, 1, record, value),
            false => self.memories.place(address, size, lane),
        }
    }

    /// Gives the place of one lane's access, unless it has none.
    #[inline(always)]
    fn check(
        &mut self,
        lane: usize,
        address: u64,
        size: u64,
        alignment: u64,
        record: Record,
        value: u64,
    ) -> Option<(&'s Allocation, usize)> {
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
        if let Some(accesses) = self.block.accesses.as_mut().filter(|_| Space::of(address) != Space::Stack)
            && let Some(race) = accesses.add(address, size, record.by(self.first_thread + lane, value))
        {
            self.block.grid.report_race(&mut self.block.faults, self.memories, self.block.index, race);
        }
        Some(place)
    }

    fn origin_key(&self, lane: usize, address: u64) -> (u64, usize) {
        (address, if Space::of(address) == Space::Stack { self.first_thread + lane } else { 0 })
    }

    /// Where the lack of a value at an address goes back to.
    fn origin_of(&self, lane: usize, address: u64, loc: Loc) -> Origin {
        let stored = self.block.stored_origins.get(&self.origin_key(lane, address));
        stored.copied().unwrap_or(Origin { loc, cause: Cause::Read(address) })
    }

    /// Whether the memory counts as written once a value is stored. In global memory it is a result, and so used.
    #[inline]
    fn keep_origin(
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

    /// Runs a load or a store with the ordering that its atomicity gives.
    #[inline]
    fn synchronised(&mut self, access: &Access, writes: bool, run: impl FnOnce(&mut Self)) {
        let is_atomic = access.atomicity != Atomicity::Plain;
        if is_atomic {
            self.take_turn_if_global(access.address);
            self.active
                .into_iter()
                .filter(|_| !writes)
                .for_each(|lane| self.acquire(lane, self.get(access.address, lane)));
        }
        run(self);
        if is_atomic && writes {
            self.active
                .into_iter()
                .for_each(|lane| self.release(lane, self.get(access.address, lane), access.atomicity));
            self.block.tick();
        }
    }

    fn take_turn_if_global(&mut self, address: Register) {
        if !self.lanes_where([address], |[address]| Space::of(address) == Space::Global).is_empty() {
            self.block.take_turn(self.memories);
        }
    }

    fn acquire(&mut self, lane: usize, address: u64) {
        if let Some(accesses) = &mut self.block.accesses {
            accesses.order.acquire(self.first_thread + lane, channel(address));
        }
    }

    fn release(&mut self, lane: usize, address: u64, atomicity: Atomicity) {
        if let Some(accesses) = &mut self.block.accesses {
            accesses.order.release(
                self.first_thread + lane,
                channel(address),
                atomicity == Atomicity::Relaxed,
            );
        }
    }

    fn watch_for_spinning(&mut self, access: &Access) {
        let lane = self.active.lowest();
        let seen = access.pieces.first().map_or(0, |piece| self.get(piece.register, lane));
        self.block.spinning.saw([self.get(access.address, lane), seen]);
    }

    /// Orders the accesses of the running lanes before what any of them does next.
    pub fn meet_in_wave(&mut self) {
        if let Some(accesses) = &mut self.block.accesses {
            accesses.order.meet_in_wave(self.first_thread, self.active);
        }
    }

    pub fn fence(&mut self) {
        if let Some(accesses) = &mut self.block.accesses {
            self.active.into_iter().for_each(|lane| accesses.order.fence(self.first_thread + lane));
            accesses.order.tick();
        }
    }
}

fn channel(address: u64) -> Channel {
    Channel::new(address, Space::of(address) == Space::Global)
}

impl Access {
    fn record(&self, writes: bool) -> Record {
        Record::new(self.site, writes, self.atomicity != Atomicity::Plain)
    }
}
