//! Atomics and fences, and the order that they give.

use super::{Access, Atomicity, Piece, Step};
use crate::checks::order::Channel;
use crate::memory::{Allocation, Space};
use crate::program::Register;

impl Step<'_, '_> {
    /// Replaces a scalar with what `update` makes of it, lane after lane. The access's piece gets the old value.
    pub fn update(
        &mut self,
        access: &Access,
        operands: &[Register],
        update: impl Fn(&Self, usize, u64) -> u64,
    ) {
        let Piece { register, size, .. } = access.pieces[0];
        self.take_turn_if_global(access.address);
        self.require_defined(access.address, access.loc, "as an address");
        operands.iter().for_each(|&operand| self.require_defined(operand, access.loc, "in an atomic update"));
        self.undefined.define(register, self.active);
        for lane in self.active {
            let address = self.get(access.address, lane);
            self.acquire(lane, address);
            let place = self.place(access, lane, access.record(true), 0);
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

    /// Runs a load or a store with the ordering that its atomicity gives.
    #[inline]
    pub(super) fn synchronised(&mut self, access: &Access, writes: bool, run: impl FnOnce(&mut Self)) {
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

    pub(super) fn watch_for_spinning(&mut self, access: &Access) {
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
