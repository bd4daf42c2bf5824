//! The words for each fault that a thread can commit.

use std::fmt::Display;

use lowtide_ir::{Diagnostic, Loc};

use super::Step;
use super::grid::Grid;
use crate::checks::faults::{Faults, Kind};
use crate::checks::label::Target;
use crate::checks::races::{Race, Record};
use crate::checks::undefined::{Cause, Origin};
use crate::launch::position;
use crate::memory::{Memories, offset_of};
use crate::program::Register;

impl Grid<'_> {
    pub fn block_name(&self, block: u64) -> String {
        let [x, y, z] = position(block, self.launch.grid);
        format!("block ({x}, {y}, {z})")
    }

    pub fn thread_name(&self, block: u64, thread: usize) -> String {
        let [x, y, z] = self.thread_ids[thread];
        match self.is_host {
            true => "the host".into(),
            false => format!("thread ({x}, {y}, {z}) of {}", self.block_name(block)),
        }
    }

    #[cold]
    pub fn report_race(&self, faults: &mut Faults, memories: Memories<'_>, block: u64, race: Race) {
        let Race { address, earlier, earlier_block, later } = race;
        let [first, second] = [earlier, later].map(|record| self.program.loc(record.site()));
        faults.report(Kind::Race.between(first, second), || {
            let (target, who) =
                (Target::new(self.settings.cx, memories, address), self.thread_name(block, later.thread()));
            let other = self.thread_name(earlier_block.unwrap_or(block), earlier.thread());
            let between = if earlier_block.is_some() { "atomic" } else { "barrier or atomic" };
            let error = second.error(format_args!("data race: {who} {} {}", later.verb(), target.element()));
            let note = format_args!("{other} {} it here, and no {between} orders the two", earlier.verb());
            target.shown_in(error.note_at(first, note))
        });
    }
}

impl Step<'_, '_> {
    /// `describe` is given the name of the thread, and what is at `address`.
    #[cold]
    pub fn report_at(
        &mut self,
        kind: Kind,
        loc: Loc,
        lane: usize,
        address: u64,
        describe: impl FnOnce(&str, &Target<'_>) -> Diagnostic,
    ) {
        let (grid, block, thread) = (self.block.grid, self.block.index, self.first_thread + lane);
        let target = Target::new(grid.settings.cx, self.memories, address);
        let describe = || target.shown_in(describe(&grid.thread_name(block, thread), &target));
        self.block.faults.report(kind.at(loc), describe);
    }

    /// `describe` is given the name of the thread.
    pub fn report<M: Display>(
        &mut self,
        kind: Kind,
        loc: Loc,
        lane: usize,
        describe: impl FnOnce(&str) -> M,
    ) {
        self.report_at(kind, loc, lane, 0, |who, _| loc.error(describe(who)));
    }

    #[cold]
    pub(super) fn report_stray(&mut self, lane: usize, address: u64, size: u64, record: Record) {
        let (loc, verb) = (self.block.grid.program.loc(record.site()), record.verb());
        let freed_at = self.memories.allocation(address).and_then(|allocation| allocation.freed_at);
        let kind = if freed_at.is_some() { Kind::Freed } else { Kind::Bounds };
        self.report_at(kind, loc, lane, address, |who, target| match (target.allocation, freed_at) {
            (_, Some(freed_at)) => loc
                .error(format_args!("use after dealloc: {who} {verb} {}", target.element()))
                .note_at(freed_at, "the buffer was freed here"),
            (Some(allocation), _) => loc.error(format_args!(
                "out of bounds: {who} {verb} {size} bytes at byte {} of {}, which has {}",
                offset_of(address),
                target.buffer(),
                allocation.size
            )),
            _ => loc.error(format_args!(
                "out of bounds: {who} {verb} the address {address:#x}, which is in no buffer"
            )),
        });
    }

    #[cold]
    pub fn report_misaligned(&mut self, lane: usize, address: u64, alignment: u64, loc: Loc, verb: &str) {
        let offset = offset_of(address);
        self.report_at(Kind::Alignment, loc, lane, address, |who, target| {
            let error = loc.error(format_args!("misaligned access: {who} {verb} {}", target.element()));
            error
                .note(format_args!("that is byte {offset}, and the access needs an alignment of {alignment}"))
        });
    }

    /// `how` follows "the value is used".
    #[inline]
    pub fn require_defined(&mut self, register: Register, loc: Loc, how: &str) {
        for lane in self.undefined.lanes(register) & self.active {
            let origin = self.undefined.origin(register, lane);
            origin.into_iter().for_each(|origin| self.report_undefined(lane, origin, loc, how));
        }
    }

    #[cold]
    pub(super) fn report_undefined(
        &mut self,
        lane: usize,
        Origin { loc, cause }: Origin,
        used_at: Loc,
        how: &str,
    ) {
        let address = if let Cause::Read(address) = cause { address } else { 0 };
        self.report_at(Kind::Undefined, loc, lane, address, |who, target| {
            let message = match cause {
                Cause::Read(_) => format!("uninitialised read: nothing has written {}", target.element()),
                Cause::AbsentLane(lane) => {
                    format!("undefined value: lane {lane} is read, but does not take part")
                }
                Cause::Overflow => "undefined value: this overflows, though it promises not to".into(),
            };
            loc.error(message).note_at(used_at, format_args!("{who} uses the value {how}"))
        });
    }
}
