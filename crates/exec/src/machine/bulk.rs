//! What library functions do to memory, one lane at a time.

use lowtide_ir::number::little_endian;

use super::Step;
use crate::checks::races::Changes;
use crate::checks::shadow::{Kind, Run};
use crate::memory::{DISCARDED, Region, same_allocation};
use crate::program::{Mode, Site};

impl<'s> Step<'s, '_> {
    /// `memmove` for one lane.
    pub fn copy_bytes(&mut self, lane: usize, [target, source, size]: [u64; 3], site: Site) {
        let from = self.find_bytes(lane, source, size, site, Kind::Read);
        let to = self.find_bytes(lane, target, size, site, Kind::Write);
        let Some((from, to)) = from.zip(to) else { return };
        let byte = |region: Region<'_>, address: u64| {
            region.allocation.bytes.read(region.position(address, lane), 1)
        };
        self.enter_bytes(from, Run::alone(source, size, lane), site, Kind::Read, &|_| true);
        self.enter_bytes(to, Run::alone(target, size, lane), site, Kind::Write, &|address| {
            let offset = address - to.canonical(target);
            byte(from, source + offset) != byte(to, target + offset)
        });
        let grain = 1 << (target | source | size | 4).trailing_zeros();
        for count in (0..size).step_by(grain) {
            let offset = if target > source { size - grain as u64 - count } else { count };
            let from_at = from.position(source + offset, lane);
            let to_at = to.position(target + offset, lane);
            to.allocation.bytes.write(to_at, grain, from.allocation.bytes.read(from_at, grain));
            if from.allocation.is_all_written() && to.allocation.is_all_written() {
                continue;
            }
            if self.block.grid.is_host {
                // The host may copy a whole buffer of which only part is of any use.
                to.allocation.set_written(
                    to_at..to_at + grain,
                    from.allocation.unwritten(from_at, grain).count_ones() < grain as u32,
                );
            } else {
                let mark = self.mark_in_memory(from, lane, source + offset, grain, site);
                self.store_mark(to, lane, target + offset, grain, mark, site);
            }
        }
    }

    /// Writes `count` copies of an element, for one lane.
    pub fn fill_bytes(&mut self, lane: usize, target: u64, element: &[u8], count: u64, site: Site) {
        let bytes = count.saturating_mul(element.len() as u64);
        let Some(to) = self.find_bytes(lane, target, bytes, site, Kind::Write) else { return };
        let start = to.position(target, lane);
        self.enter_bytes(to, Run::alone(target, bytes, lane), site, Kind::Write, &|address| {
            let offset = (address - to.canonical(target)) as usize;
            to.allocation.bytes.read(start + offset, 1) != element[offset % element.len()].into()
        });
        let grain = 1 << (element.len() | 4).trailing_zeros();
        for (at, part) in (start..start + bytes as usize).step_by(grain).zip(element.chunks(grain).cycle()) {
            to.allocation.bytes.write(at, grain, little_endian(part));
        }
        to.allocation.set_written(start..start + bytes as usize, true);
    }

    /// A read by a library function. If its value is `used`, it must be defined.
    pub fn peek(
        &mut self,
        lane: usize,
        address: u64,
        size: usize,
        site: Site,
        used: Option<&str>,
    ) -> Option<u64> {
        let region = self.find_bytes(lane, address, size as u64, site, Kind::Read)?;
        self.enter_bytes(region, Run::alone(address, size as u64, lane), site, Kind::Read, &|_| true);
        if let Some((how, mark)) = used.zip(self.mark_in_memory(region, lane, address, size, site)) {
            self.report_use(lane, mark, self.loc(site), how);
        }
        Some(region.allocation.bytes.read(region.position(address, lane), size))
    }

    pub(super) fn find_bytes(
        &mut self,
        lane: usize,
        address: u64,
        size: u64,
        site: Site,
        kind: Kind,
    ) -> Option<Region<'s>> {
        let region = self.memories.region(address).filter(|region| size > 0 && region.holds(address, size));
        if region.is_none() && size > 0 && self.block.is_checked && !same_allocation(address, DISCARDED) {
            self.report_stray(lane, address, size, site, kind);
        }
        if let Some(region) = region.filter(|region| self.has_limits(region, kind.writes())) {
            self.check_bytes(region, lane, address..address + size, site, kind);
        }
        region
    }

    /// What a library function reads counts as used.
    pub(super) fn enter_bytes(
        &mut self,
        region: Region<'_>,
        run: Run,
        site: Site,
        kind: Kind,
        changes: Changes<'_>,
    ) {
        if kind.writes() {
            let offset = run.address - region.base;
            self.poll.note_effect();
            self.save(region, run.address, run.size);
            self.before_write(region, offset..offset + run.size, Mode::Plain);
        }
        self.enter(
            Run { address: region.canonical(run.address), ..run },
            self.entry(site, kind, Mode::Plain),
            changes,
        );
        self.take_conflicts(|step, conflict| step.block.report_race(step.memories, conflict, None));
    }
}
