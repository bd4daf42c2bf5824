//! Atomics, fences and waits, and the order that they give.

use super::Step;
use super::access::Group;
use crate::checks::marks::{Cause, Mark};
use crate::checks::shadow::{Kind, Run};
use crate::memory::Space;
use crate::order::copies::CopyKind;
use crate::program::{Access, Lanes, Mode, Ordering, Piece, Register, Scope, Spaces};

impl<'s> Step<'s, '_> {
    /// Replaces a scalar with what `update` makes of it, lane after lane. The access's piece gets the old value.
    pub fn update(
        &mut self,
        access: &Access,
        operands: &[Register],
        update: &dyn Fn(&Self, usize, u64) -> u64,
    ) {
        let register = access.pieces[0].register;
        self.take_turn_if_global(access);
        self.require_address(access);
        let loc = self.loc(access.site);
        if let [_expected, _new] = operands {
            operands.iter().for_each(|&operand| self.accept_guess(access, operand));
        }
        operands.iter().for_each(|&operand| self.require_defined(operand, loc, "in an atomic update"));
        self.fill(register, |_, _| 0);
        self.for_each_group(access, true, |step, group| {
            step.check_reach(access, group, true);
            step.before_write(group.region, group.extent.clone(), access.mode);
            group.lanes.into_iter().for_each(|lane| step.update_lane(access, group, lane, update));
        });
        self.tick();
        self.note_poll(access);
    }

    /// A loop of compare-and-swap may start from a plain read of its address, as LLVM's do. The swap checks that value.
    fn accept_guess(&mut self, access: &Access, operand: Register) {
        for lane in self.marks.lanes(operand) & self.active {
            let target = self.get(access.address, lane);
            if let Some(Mark { cause: Cause::Race { address, .. }, .. }) = self.marks.get(operand, lane)
                && let Some(region) = self.memories.region(target)
                && address.wrapping_sub(region.canonical(target)) < access.size
            {
                self.marks.set(operand, lane, None);
            }
        }
    }

    fn update_lane(
        &mut self,
        access: &Access,
        group: &Group<'s>,
        lane: usize,
        update: &dyn Fn(&Self, usize, u64) -> u64,
    ) {
        let Piece { register, size, .. } = access.pieces[0];
        let region = group.region;
        let address = self.get(access.address, lane);
        let at = region.position(address, lane);
        let old = region.allocation.bytes.read(at, size);
        let new = update(self, lane, old);
        self.set(register, lane, old);
        if new != old {
            self.save(region, address, access.size);
            region.allocation.bytes.write(at, size, new);
            self.block.changes += 1;
            self.poll.note_effect();
        }
        if !self.block.is_checked {
            return;
        }
        // It is checked before it acquires: the order in which atomics happen to run does not order them.
        let canonical = region.canonical(address);
        self.enter(
            Run::alone(canonical, access.size, lane),
            self.entry(access.site, Kind::AtomicWrite, access.mode),
            &|_| true,
        );
        self.take_conflicts(|_, _| {});
        self.acquire(access, lane, canonical);
        self.release(access, lane, canonical, true);
        if let Some(mark) = self.mark_in_memory(region, lane, address, size, access.site) {
            self.marks.set(register, lane, Some(mark));
            // What an update leaves is defined only if it did not depend on what was there.
            let is_exchange = update(self, lane, old ^ mark.bits) == new;
            self.save(region, address, access.size);
            self.store_mark(region, lane, address, size, (!is_exchange).then_some(mark), access.site);
        }
    }

    #[inline(never)]
    pub(super) fn load_atomic(&mut self, access: &Access) {
        self.take_turn_if_global(access);
        self.load_scattered(access);
        self.for_each_address(access, |step, lane, address| step.acquire(access, lane, address));
        self.tick();
        self.note_poll(access);
    }

    #[inline(never)]
    pub(super) fn store_atomic(&mut self, access: &Access) {
        self.take_turn_if_global(access);
        self.require_address(access);
        self.for_each_group(access, true, |step, group| step.store_group(access, group));
        self.for_each_address(access, |step, lane, address| step.release(access, lane, address, false));
        self.tick();
        self.block.changes += 1;
        self.poll.note_effect();
    }

    fn for_each_address(&mut self, access: &Access, each: impl Fn(&mut Self, usize, u64)) {
        for lane in self.active {
            let address = self.get(access.address, lane);
            if let Some(region) =
                self.memories.region(address).filter(|region| region.holds(address, access.size))
            {
                each(self, lane, region.canonical(address));
            }
        }
    }

    fn take_turn_if_global(&mut self, access: &Access) {
        if !self.lanes_where([access.address], |[address]| Space::of(address) == Space::Global).is_empty() {
            self.block.take_turn();
        }
    }

    /// How an access orders, and whether that reaches other blocks. `None` if nothing could come of it.
    fn ordering_of(&self, access: &Access, address: u64) -> Option<(Ordering, bool)> {
        let Mode::Atomic(ordering) = access.mode else { return None };
        let grid = self.block.grid;
        let is_shared = Space::of(address) == Space::Global || grid.ranks > 1;
        let reaches_device = is_shared && grid.reach(ordering.scope) == Scope::Device;
        (grid.code.program.has_deciding_atomics && Space::of(address) != Space::Stack)
            .then_some((ordering, reaches_device))
    }

    fn acquire(&mut self, access: &Access, lane: usize, address: u64) {
        if let Some((ordering, reaches_device)) = self.ordering_of(access, address).filter(|_| access.decides)
            && let Some(races) = self.block.races.as_deref_mut()
        {
            let released = match Space::of(address) {
                Space::Workgroup => Some(&races.released_in_cluster),
                _ => races.history.as_deref().map(|history| &history.released),
            };
            races.order.acquire(
                self.first_thread + lane,
                address,
                ordering,
                released.filter(|_| reaches_device),
            );
        }
    }

    fn release(&mut self, access: &Access, lane: usize, address: u64, is_update: bool) {
        if let Some((ordering, reaches_device)) = self.ordering_of(access, address)
            && let Some(races) = self.block.races.as_deref_mut()
        {
            let released = match Space::of(address) {
                Space::Workgroup => Some(&mut races.released_in_cluster),
                _ => races.history.as_deref_mut().map(|history| &mut history.released),
            };
            let released = released.filter(|_| reaches_device);
            races.order.release(self.first_thread + lane, address, ordering, is_update, released);
        }
    }

    fn tick(&mut self) {
        self.block.races.iter_mut().for_each(|races| races.order.tick());
    }

    /// Orders what any lane of the wave has done before what any does next.
    pub fn meet_in_wave(&mut self) {
        let wave = self.wave();
        self.block.races.iter_mut().for_each(|races| races.order.meet(wave));
    }

    /// `runs_in_step` is for AMD, where a fence is all it takes to order the lanes of a wave.
    pub fn fence(&mut self, ordering: Ordering, spaces: Spaces, runs_in_step: bool) {
        let wave = self.wave();
        let grid = self.block.grid;
        let leaves_wave = ordering.scope > Scope::Wave;
        if runs_in_step && leaves_wave && ordering.releases {
            self.wait_for_tracked_copies();
        }
        let Some(races) = &mut self.block.races else { return };
        if runs_in_step && leaves_wave && ordering.releases && spaces.global {
            races.order.flush(wave);
        } else if runs_in_step {
            races.order.meet(wave);
        }
        if leaves_wave && grid.code.program.has_deciding_atomics {
            let ordering = Ordering { scope: grid.reach(ordering.scope), ..ordering };
            races.order.fence(wave, (!runs_in_step).then_some(self.active), ordering, spaces);
        }
    }

    /// The stores of [`Mode::Async`] that follow are this copy's.
    pub fn issue_copy(&mut self, kind: CopyKind) {
        let wave = self.wave();
        self.block.races.iter_mut().for_each(|races| races.order.copies.issue(wave, self.active, kind));
    }

    pub fn end_copy_group(&mut self, lanes: Lanes, kind: CopyKind) {
        let wave = self.wave();
        self.block.races.iter_mut().for_each(|races| races.order.copies.mark(wave, lanes, kind));
    }

    pub fn wait_for_copy_groups(&mut self, lanes: Lanes, kind: CopyKind, left: u64) {
        let wave = self.wave();
        if let Some(races) = &mut self.block.races {
            races.order.copies.wait_for_groups(wave, lanes, kind, left, races.order.now);
        }
    }

    /// For what AMD's counter of vector memory counts, other than copies.
    pub fn count_vector_memory(&mut self, instructions: u64) {
        let wave = self.wave();
        self.block.races.iter_mut().for_each(|races| races.order.copies.count_others(wave, instructions));
    }

    pub fn wait_for_vector_memory(&mut self, left: u64) {
        let wave = self.wave();
        if let Some(races) = &mut self.block.races {
            races.order.copies.wait_for_count(wave, left, races.order.now);
            if left == 0 { races.order.flush(wave) } else { races.order.meet(wave) }
        }
    }

    pub(super) fn wait_for_tracked_copies(&mut self) {
        let wave = self.wave();
        if let Some(races) = &mut self.block.races
            && races.order.copies.has_tracked(wave)
        {
            races.order.copies.wait_for_tracked(wave, races.order.now);
            races.order.meet(wave);
        }
    }
}
