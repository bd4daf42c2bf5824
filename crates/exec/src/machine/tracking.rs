//! What a checked run does at each access: it follows marks into and out of memory, and looks for races.

use lowtide_ir::number::truncate;

use super::Step;
use super::access::Group;
use crate::checks::marks::{Cause, Mark};
use crate::checks::races::{Changes, Conflict};
use crate::checks::shadow::{BY_COPY, Entry, Kind, Run};
use crate::memory::{Region, Space};
use crate::program::registers::{CHUNK, Operand};
use crate::program::{Access, Lanes, Mode, Piece, Scope, Site};

/// Up to this many bytes, one look at their bits is quicker than one for each lane.
const SHORT_EXTENT: u64 = 2048;

impl<'s> Step<'s, '_> {
    #[inline(never)]
    pub(super) fn check_load(&mut self, access: &Access, group: &Group<'s>) {
        self.check_reach(access, group, false);
        if !self.marks.is_empty() {
            self.require_address(access);
            access.pieces.iter().for_each(|piece| self.marks.clear(piece.register, group.lanes));
        }
        if !group.region.allocation.is_all_written() {
            self.mark_unwritten(access, group);
        }
        if group.region.space() != Space::Stack && !self.defer_read(access, group) {
            self.enter_read(access, group);
        }
    }

    #[inline(always)]
    fn defer_read(&mut self, access: &Access, group: &Group<'s>) -> bool {
        let wave = self.first_thread >> self.block.grid.settings.chip.wave_size.ilog2();
        let is_plain = group.region.space() == Space::Workgroup
            && access.mode == Mode::Plain
            && self.block.grid.replay.is_none();
        let Some(races) = &mut self.block.races else { return true };
        if !is_plain || races.order.copies.has_tracked(wave) {
            return false;
        }
        let Some(read) = races.deferred.defer(group.extent.clone()) else { return false };
        read.site = access.site;
        read.time = races.order.now;
        read.size = access.size;
        read.first_thread = self.first_thread;
        read.lanes = group.lanes;
        u64::spread(self.file, access.address);
        for (chunk, offsets) in
            read.offsets.as_chunks_mut::<CHUNK>().0[..self.file.chunks].iter_mut().enumerate()
        {
            // The low half of an address in workgroup memory is its offset.
            *offsets = u64::chunk(self.file, access.address, chunk).map(|address| address as u32);
        }
        true
    }

    #[inline(never)]
    fn enter_read(&mut self, access: &Access, group: &Group<'s>) {
        if group.region.space() == Space::Workgroup {
            self.wait_for_tracked_copies();
        }
        let addresses = self.read(access.address);
        let like = self.entry(access.site, access.kind(false), access.mode);
        let mut left = group.lanes;
        while let Some(run) =
            Run::take(&mut left, access.size, |lane| group.region.canonical(addresses[lane]), |_| true)
        {
            self.enter(run, like, &|_| true);
        }
        self.take_conflicts(|step, conflict| {
            let lane = usize::from(conflict.later.thread) - step.first_thread;
            let start = group.region.canonical(addresses[lane]);
            for piece in &access.pieces {
                let races = |byte: u64| {
                    let place = (start + piece.offset + byte).wrapping_sub(conflict.line);
                    place < 64 && conflict.bytes >> place & 1 != 0
                };
                let bits = (0..piece.size as u64)
                    .filter(|&byte| races(byte))
                    .fold(0, |bits, byte| bits | 0xFF << (8 * byte));
                let cause = Cause::Race {
                    address: conflict.address(),
                    reader: conflict.later.thread,
                    writer: conflict.earlier,
                };
                step.marks.add(piece.register, lane, Mark::whole(access.site, cause).with_bits(bits));
            }
        });
    }

    #[inline(never)]
    fn mark_unwritten(&mut self, access: &Access, group: &Group<'s>) {
        let Group { region, ref extent, .. } = *group;
        let is_short = region.allocation.lane_stride == 0 && extent.end - extent.start <= SHORT_EXTENT;
        if is_short && region.allocation.is_written(extent.start as usize..extent.end as usize) {
            return;
        }
        for lane in group.lanes {
            let address = self.get(access.address, lane);
            let at = region.position(address, lane);
            if !region.allocation.is_written(at..at + access.size as usize) {
                for &Piece { register, offset, size } in &access.pieces {
                    let mark = self.mark_in_memory(region, lane, address + offset, size, access.site);
                    self.marks.set(register, lane, mark);
                }
            }
        }
    }

    fn stored_key(&self, region: Region<'_>, lane: usize, address: u64) -> (u64, usize) {
        (
            region.canonical(address),
            if region.space() == Space::Stack { self.thread_in_cluster(lane) } else { 0 },
        )
    }

    /// The undefined bits of up to 8 bytes, and where they go back to.
    pub(super) fn mark_in_memory(
        &self,
        region: Region<'_>,
        lane: usize,
        address: u64,
        size: usize,
        site: Site,
    ) -> Option<Mark> {
        let unwritten = region.allocation.unwritten(region.position(address, lane), size);
        let is_padding = unwritten != truncate(!0, size as u32);
        let of_byte = |byte: usize| {
            let stored = self.block.stored_marks.get(&self.stored_key(region, lane, address + byte as u64));
            let mark = stored.copied().unwrap_or(Mark {
                bits: 0xFF,
                site,
                cause: Cause::Unwritten { address, is_padding },
            });
            mark.with_bits(mark.bits << (8 * byte))
        };
        Lanes(unwritten).map(of_byte).reduce(Mark::merged)?
    }

    /// Records what is defined of up to 8 bytes that were stored. A race is reported at any store that others can see,
    /// and other marks only in global memory, where they are a result.
    pub(super) fn store_mark(
        &mut self,
        region: Region<'_>,
        lane: usize,
        address: u64,
        size: usize,
        mark: Option<Mark>,
        site: Site,
    ) {
        let at = region.position(address, lane);
        region.allocation.set_written(at..at + size, true);
        let Some(mark) = mark.and_then(|mark| mark.with_bits(truncate(mark.bits, 8 * size as u32))) else {
            return;
        };
        let is_result = region.space() == Space::Global && !self.block.grid.is_host;
        let is_partial = mark.bits != truncate(!0, 8 * size as u32);
        match mark.cause {
            // The rest of a word that is filled bit by bit, or of a struct.
            Cause::Unwritten { address: source, is_padding }
                if is_result && is_partial && (is_padding || source == address) => {}
            _ if is_result => self.report_use(lane, mark, self.loc(site), "as a result, in global memory"),
            Cause::Race { .. } | Cause::Pending(_) if region.space() == Space::Workgroup => {
                self.report_use(lane, mark, self.loc(site), "in a store to workgroup memory");
            }
            _ => {
                for byte in 0..size {
                    if let Some(mark) = mark.with_bits(mark.bits >> (8 * byte) & 0xFF) {
                        region.allocation.set_written(at + byte..at + byte + 1, false);
                        self.block
                            .stored_marks
                            .insert(self.stored_key(region, lane, address + byte as u64), mark);
                    }
                }
            }
        }
    }

    pub(super) fn check_store(&mut self, access: &Access, group: &Group<'s>) {
        self.check_reach(access, group, true);
        let region = group.region;
        let addresses = self.read(access.address);
        let is_tracked = region.space() != Space::Stack && self.block.races.is_some();
        self.before_write(region, group.extent.clone(), access.mode);
        let like = self.entry(access.site, access.kind(true), access.mode);
        let mut left = group.lanes;
        loop {
            let is_repeat = |lane: usize| {
                is_tracked
                    && access
                        .pieces
                        .iter()
                        .all(|piece| self.get(piece.register, lane) == self.get(piece.register, lane - 1))
            };
            let Some(run) =
                Run::take(&mut left, access.size, |lane| region.canonical(addresses[lane]), is_repeat)
            else {
                break;
            };
            if is_tracked {
                self.enter_write(access, region, run, like);
            }
            self.write_lanes(access, region, Lanes(Lanes::first(run.lanes).0 << run.lane));
            if !region.allocation.is_all_written() {
                // The lanes of a run are neighbours in the allocation, unless each has bytes of its own.
                let apart = if region.allocation.lane_stride == 0 { 1 } else { run.lanes };
                let size = if apart == 1 { run.end() - run.address } else { run.size };
                for (lane, &address) in addresses.iter().enumerate().skip(run.lane).take(apart) {
                    let at = region.position(address, lane);
                    region.allocation.set_written(at..at + size as usize, true);
                }
            }
        }
        self.take_conflicts(|_, _| {});
        for &Piece { register, offset, size } in &access.pieces {
            for lane in self.marks.lanes(register) & group.lanes {
                self.store_mark(
                    region,
                    lane,
                    addresses[lane] + offset,
                    size,
                    self.marks.get(register, lane),
                    access.site,
                );
            }
        }
    }

    #[inline]
    fn enter_write(&mut self, access: &Access, region: Region<'_>, run: Run, like: Entry) {
        self.save(region, run.address, run.end() - run.address);
        let file = &*self.file;
        let changes = |byte: u64| {
            let lane = run.lane + ((byte - run.address) / run.size) as usize;
            let offset = (byte - run.address) % run.size;
            let piece = access
                .pieces
                .iter()
                .find(|piece| (piece.offset..piece.offset + piece.size as u64).contains(&offset));
            let old = region
                .allocation
                .bytes
                .read(region.position(file.get(access.address, lane) + offset, lane), 1);
            piece.is_some_and(|piece| {
                file.get(piece.register, lane) >> (8 * (offset - piece.offset)) & 0xFF != old
            })
        };
        if let Some(races) = &mut self.block.races {
            races.enter(run, self.first_thread, like, &changes);
        }
    }

    /// Keeps what a write is about to replace, for a second run.
    #[inline]
    pub(super) fn save(&self, region: Region<'_>, address: u64, size: u64) {
        if let Some(undo) = self.block.grid.undo.filter(|_| region.space() == Space::Global) {
            undo.save(region.allocation, address, size);
        }
    }

    pub(super) fn before_write(&mut self, region: Region<'_>, extent: std::ops::Range<u64>, mode: Mode) {
        let Some(races) = self.block.races.as_mut().filter(|_| region.space() == Space::Workgroup) else {
            return;
        };
        if let Some(copy) = races.order.copies.all.last_mut().filter(|_| mode == Mode::Async) {
            let known = if copy.extent.is_empty() { &extent } else { &copy.extent };
            copy.extent = known.start.min(extent.start)..known.end.max(extent.end);
        }
        races.before_write(extent);
        if mode != Mode::Async {
            self.wait_for_tracked_copies();
        }
    }

    pub(super) fn entry(&self, site: Site, kind: Kind, mode: Mode) -> Entry {
        let time = self.block.races.as_ref().map_or(0, |races| match mode {
            Mode::Async => BY_COPY | (races.order.copies.all.len() as u32 - 1),
            _ => races.order.now,
        });
        let is_local =
            matches!(mode, Mode::Atomic(ordering) if self.block.grid.reach(ordering.scope) < Scope::Device);
        Entry::new(self.block.index, time, site, kind, is_local)
    }

    #[inline]
    pub(super) fn enter(&mut self, run: Run, like: Entry, changes: Changes<'_>) {
        let Some(races) = self.block.races.as_mut().filter(|_| Space::of(run.address) != Space::Stack) else {
            return;
        };
        races.enter(run, self.first_thread, like, changes);
        if let Some(replay) = self.block.grid.replay.filter(|_| !like.kind.writes()) {
            races.foresee(replay, run, self.first_thread, like);
        }
    }

    /// Deals with the conflicts of the access just made. Those of a read go to `mark`.
    #[inline]
    pub(super) fn take_conflicts(&mut self, mut mark: impl FnMut(&mut Self, &Conflict)) {
        let Some(races) = self.block.races.as_mut().filter(|races| !races.conflicts.is_empty()) else {
            return;
        };
        for conflict in std::mem::take(&mut races.conflicts) {
            if !conflict.later.kind.writes() {
                mark(self, &conflict);
            } else if conflict.earlier.kind.writes() || conflict.earlier.copy.is_some() {
                self.block.report_race(self.memories, &conflict, None);
            } else {
                self.block.suspect(&conflict, true);
            }
        }
    }
}
