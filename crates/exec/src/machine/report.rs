//! The words for each fault that a thread can commit.

use std::fmt::Display;

use lowtide_ir::{Diagnostic, Loc};

use super::Step;
use super::barrier::places;
use super::block::Block;
use super::grid::Grid;
use super::wave::Wave;
use crate::checks::faults::{Check, Key};
use crate::checks::marks::{Cause, Mark};
use crate::checks::races::Conflict;
use crate::checks::shadow::{BY_COPY, Kind, Party};
use crate::checks::suspects::Contested;
use crate::checks::target::Target;
use crate::memory::{Memories, Space};
use crate::order::Clock;
use crate::program::{Register, Site, Spaces};

impl Grid<'_> {
    pub fn block_name(&self, block: u64) -> String {
        let [x, y, z] = self.position_of(block);
        format!("block ({x}, {y}, {z})")
    }

    pub fn thread_name(&self, block: u64, thread: usize) -> String {
        let [x, y, z] = self.thread_ids[thread];
        match self.is_host {
            true => "the host".into(),
            false => format!("thread ({x}, {y}, {z}) of {}", self.block_name(block)),
        }
    }

    fn race_key(&self, conflict: &Conflict) -> Key {
        Check::Race
            .between(self.code.program.loc(conflict.earlier.site), self.code.program.loc(conflict.later.site))
    }
}

impl Block<'_> {
    /// `used` says who uses the value of a read, where and how.
    #[cold]
    pub(super) fn report_race(
        &mut self,
        memories: Memories<'_>,
        conflict: &Conflict,
        used: Option<(usize, Loc, &str)>,
    ) {
        let grid = self.grid;
        let index = self.index;
        let Conflict { earlier, later, .. } = *conflict;
        let wave = |party: Party| (party.block, u32::from(party.thread) / grid.settings.chip.wave_size);
        // Lanes of one wave often run in step on the chip, so a pair from two waves is the better proof.
        self.faults.add(grid.race_key(conflict), 1, (wave(earlier) != wave(later)).into(), || {
            let target = Target::new(grid.settings.cx, memories, conflict.address());
            let [who, other] =
                [later, earlier].map(|party| grid.thread_name(party.block, party.thread.into()));
            let [here, there] = [later, earlier].map(|party| grid.code.program.loc(party.site));
            let verb = earlier.kind.verb();
            let note = match earlier.copy {
                Some(copy) => format!(
                    "{other} starts an asynchronous {} it here, and no {} orders the two",
                    if earlier.kind.writes() { "copy to" } else { "read of" },
                    copy.wait()
                ),
                None if earlier.block == later.block => {
                    format!("{other} {verb} it here, and no barrier or atomic orders the two")
                }
                None if earlier.kind.is_atomic() && later.kind.is_atomic() => {
                    format!("{other} {verb} it here, and the scope of one of them ends at its block")
                }
                None if Space::of(conflict.line) == Space::Workgroup => {
                    format!(
                        "{other} {verb} it here, and no cluster barrier, mbarrier or atomic orders the two"
                    )
                }
                None => {
                    format!("{other} {verb} it here, and no release and acquire across blocks order the two")
                }
            };
            let mut error = here
                .error(format_args!("data race: {who} {} {}", later.kind.verb(), target.element()))
                .note_at(there, note);
            if let Some((user, loc, how)) = used.filter(|used| used.1 != here && used.1 != there) {
                error = error
                    .note_at(loc, format_args!("{} uses the value {how}", grid.thread_name(index, user)));
            }
            target.shown_in(error)
        });
    }

    /// Leaves a conflict to a second run. With `is_current`, its later access is being made now.
    #[cold]
    pub(super) fn suspect(&mut self, conflict: &Conflict, is_current: bool) {
        let Conflict { line, bytes, earlier, later, time } = *conflict;
        let Some(races) = self.races.as_ref().filter(|_| self.grid.replay.is_none()) else { return };
        self.suspects.keys.insert(self.grid.race_key(conflict));
        self.suspects.spans_blocks |= earlier.block != later.block;
        if !earlier.kind.writes() && self.suspects.wants(line, bytes, later) {
            let horizon = if is_current {
                races.order.horizon(later.thread.into(), Spaces::ALL)
            } else {
                Clock::default()
            };
            let time = if time & BY_COPY == 0 { time } else { races.order.now };
            self.suspects.add(Contested { line, bytes, writer: later, time, horizon });
        }
    }

    /// Says who waits for what.
    pub(super) fn deadlock(&self, waves: &[Wave], memories: Memories<'_>) -> Diagnostic {
        let name = |thread| self.grid.thread_name(self.index, thread);
        let mut waits: Vec<(Loc, String)> = Vec::new();
        for wave in waves {
            wave.polls(&mut |lanes, _, watch| {
                let loc = self.grid.code.program.loc(watch.site);
                if waits.iter().all(|wait| wait.0 != loc) {
                    let element = Target::new(self.grid.settings.cx, memories, watch.address).element();
                    let who = name(wave.first_thread + lanes.lowest());
                    waits.push((
                        loc,
                        match self.mbarriers.get(&watch.address) {
                            Some(barrier) => {
                                format!("{who} waits at the mbarrier {element}, {}", barrier.lacks())
                            }
                            None => format!("{who} waits for {element} to change from {}", watch.value),
                        },
                    ));
                    if wave.holds_lanes_back() {
                        let chip = self.grid.settings.chip.name;
                        waits.push((
                            Loc::UNKNOWN,
                            format!("on {chip}, the other lanes of its wave cannot run meanwhile"),
                        ));
                    }
                }
            });
        }
        let arrivals: Vec<_> = waves.iter().flat_map(|wave| wave.arrivals(self)).collect();
        for place in places(waves, &arrivals) {
            let text = format!(
                "{} threads wait for more at this barrier, starting with {}",
                place.count,
                name(place.first)
            );
            waits.push((place.segment.loc, text));
        }
        let error = waits[0].0.error(format_args!("deadlock: {}", waits[0].1));
        waits[1..].iter().fold(error, |error, (loc, text)| error.note_at(*loc, text))
    }
}

impl Step<'_, '_> {
    #[inline]
    pub fn loc(&self, site: Site) -> Loc {
        self.block.grid.code.program.loc(site)
    }

    /// `describe` is given the name of the thread, and what is at `address`.
    #[cold]
    pub fn report_at(
        &mut self,
        key: Key,
        lane: usize,
        address: u64,
        describe: impl FnOnce(&str, &Target<'_>) -> Diagnostic,
    ) {
        let grid = self.block.grid;
        let block = self.block.index;
        let thread = self.first_thread + lane;
        let target = Target::new(grid.settings.cx, self.memories, address);
        self.block
            .faults
            .report(key, || target.shown_in(describe(&grid.thread_name(block, thread), &target)));
    }

    /// `describe` is given the name of the thread.
    pub fn report<M: Display>(
        &mut self,
        check: Check,
        loc: Loc,
        lane: usize,
        describe: impl FnOnce(&str) -> M,
    ) {
        self.report_at(check.at(loc), lane, 0, |who, _| loc.error(describe(who)));
    }

    /// The same for a fault that ends the launch, once the rest of this block has run.
    pub fn fail<M: Display>(&mut self, loc: Loc, lane: usize, describe: impl FnOnce(&str) -> M) {
        self.report_at(Key::fatal(loc), lane, 0, |who, _| loc.error(describe(who)));
        self.block.has_failed = true;
    }

    #[cold]
    pub(super) fn report_stray(&mut self, lane: usize, address: u64, size: u64, site: Site, kind: Kind) {
        let loc = self.loc(site);
        let verb = kind.verb();
        let freed_at = self.memories.buffer(address).and_then(|buffer| buffer.freed_at);
        let check = if freed_at.is_some() { Check::Dealloc } else { Check::Bounds };
        self.report_at(check.at(loc), lane, address, |who, target| match (target.found, freed_at) {
            (_, Some(freed_at)) => loc
                .error(format_args!("use after dealloc: {who} {verb} {}", target.element()))
                .note_at(freed_at, "the buffer was freed here"),
            (Some(buffer), _) => loc.error(format_args!(
                "out of bounds: {who} {verb} {size} bytes at byte {} of {}, which has {}",
                buffer.offset,
                target.buffer(),
                buffer.size
            )),
            _ => loc.error(format_args!(
                "out of bounds: {who} {verb} the address {address:#x}, which is in no buffer"
            )),
        });
    }

    #[cold]
    pub fn report_misaligned(&mut self, lane: usize, address: u64, alignment: u64, loc: Loc, verb: &str) {
        self.report_at(Check::Alignment.at(loc), lane, address, |who, target| {
            let error = loc.error(format_args!("misaligned access: {who} {verb} {}", target.element()));
            error.note(format_args!(
                "that is byte {}, and the access needs an alignment of {alignment}",
                target.offset()
            ))
        });
    }

    /// `how` follows "uses the value".
    #[inline(always)]
    pub fn require_defined(&mut self, register: Register, loc: Loc, how: &str) {
        if !self.marks.is_empty() {
            for lane in self.marks.lanes(register) & self.active {
                self.marks
                    .get(register, lane)
                    .into_iter()
                    .for_each(|mark| self.report_use(lane, mark, loc, how));
            }
        }
    }

    #[cold]
    pub(super) fn report_use(
        &mut self,
        lane: usize,
        Mark { site, cause, .. }: Mark,
        used_at: Loc,
        how: &str,
    ) {
        let loc = self.loc(site);
        let (check, address) = match cause {
            Cause::Race { address, reader, writer } => {
                let later =
                    Party { block: self.block.index, site, thread: reader, kind: Kind::Read, copy: None };
                let conflict = Conflict { line: address, bytes: 1, earlier: writer, later, time: 0 };
                self.block.suspects.spans_blocks |= writer.block != later.block;
                return self.block.report_race(
                    self.memories,
                    &conflict,
                    Some((self.first_thread + lane, used_at, how)),
                );
            }
            Cause::Pending(_) => (Check::Race, 0),
            Cause::Unwritten { address, .. } => (Check::Uninitialised, address),
            Cause::AbsentLane(_) | Cause::Poison(_) => (Check::Undefined, 0),
        };
        self.report_at(check.at(loc), lane, address, |who, target| {
            let message = match cause {
                Cause::AbsentLane(lane) => {
                    format!("undefined value: lane {lane} is read, but does not take part")
                }
                Cause::Pending(_) => "missing wait: no wgmma.wait_group has completed this product".into(),
                Cause::Poison(reason) => format!("undefined value: {reason}"),
                _ => format!("uninitialised read: nothing has written {}", target.element()),
            };
            loc.error(message).note_at(used_at, format_args!("{who} uses the value {how}"))
        });
    }
}
