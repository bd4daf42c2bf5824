//! The accesses of NVIDIA's asynchronous proxy: bulk copies, and products that read shared memory.

use std::ops::Range;

use super::Step;
use crate::checks::faults::Check;
use crate::checks::marks::{Cause, Mark};
use crate::checks::shadow::{Kind, Run};
use crate::memory::{Region, Space};
use crate::order::copies::CopyKind;
use crate::program::{Lanes, Mode, Site};

/// The most that one access moves, and the unit of every swizzle.
pub const CHUNK_BYTES: u64 = 16;

#[derive(Default)]
pub struct Chunk {
    pub bytes: [u8; CHUNK_BYTES as usize],
    /// Why some of them are undefined.
    pub mark: Option<Mark>,
}

/// Who makes the accesses of the latest asynchronous op.
#[derive(Clone, Copy)]
pub struct Issuer {
    pub lane: usize,
    pub site: Site,
}

/// Only the block keeps track of its copies, so an access to global memory is over at once.
fn mode_in(region: Region<'_>) -> Mode {
    if region.space() == Space::Workgroup { Mode::Async } else { Mode::Plain }
}

impl Step<'_, '_> {
    pub fn issue(&mut self, lanes: Lanes, kind: CopyKind, site: Site) -> Issuer {
        let wave = self.wave();
        self.poll.note_effect();
        self.block.tally.iter_mut().for_each(|tally| tally.start_bulk_copy());
        self.block.races.iter_mut().for_each(|races| races.order.copies.issue(wave, lanes, kind));
        Issuer { lane: lanes.lowest(), site }
    }

    pub fn fence_proxy(&mut self) {
        if let Some(races) = &mut self.block.races {
            races.order.tick();
            races.order.proxy_fenced = races.order.now;
        }
    }

    pub fn trap(&mut self, Issuer { lane, site }: Issuer, what: &str) {
        self.block.trap(self.loc(site), self.first_thread + lane, what);
    }

    fn chunk_in(&self, Issuer { lane, site }: Issuer, region: Region<'_>, address: u64, size: u64) -> Chunk {
        let mut chunk = Chunk::default();
        let start = region.position(address, lane);
        for (byte, at) in chunk.bytes[..size as usize].iter_mut().zip(start..) {
            *byte = region.allocation.bytes.read(at, 1) as u8;
        }
        if !region.allocation.is_all_written() && !region.allocation.is_written(start..start + size as usize)
        {
            chunk.mark =
                (0..size).find_map(|byte| self.mark_in_memory(region, lane, address + byte, 1, site));
        }
        chunk
    }

    /// Reads the first `size` bytes of a chunk. Outside every buffer they are zero.
    pub fn read_chunk(&mut self, issuer: Issuer, address: u64, size: u64) -> Chunk {
        let Issuer { lane, site } = issuer;
        let Some(region) = self.find_bytes(lane, address, size, site, Kind::Read) else {
            return Chunk::default();
        };
        self.count_chunk(site, region, address, size);
        let chunk = self.chunk_in(issuer, region, address, size);
        let run = Run::alone(region.canonical(address), size, lane);
        let like = self.entry(site, Kind::Read, mode_in(region));
        self.enter(run, like, &|_| true);
        let mut has_raced = false;
        self.take_conflicts(|step, conflict| {
            has_raced = true;
            step.block.report_race(step.memories, conflict, None);
        });
        if let Some(races) =
            self.block.races.as_mut().filter(|_| region.space() == Space::Workgroup && !has_raced)
            && let Some(writer) = races.unfenced_write(run, like)
        {
            let [here, there] = [site, writer.site].map(|site| self.loc(site));
            let other = self.block.grid.thread_name(writer.block, writer.thread.into());
            self.report_at(Check::Race.between(here, there), lane, address, |who, target| {
                here.error(format_args!(
                    "missing proxy fence: {who} reads {} asynchronously",
                    target.element()
                ))
                .note_at(there, format_args!("{other} writes it here, and no fence.proxy.async follows"))
            });
        }
        chunk
    }

    pub fn write_chunk(&mut self, issuer: Issuer, address: u64, size: u64, chunk: &Chunk) {
        if let Some(region) = self.find_bytes(issuer.lane, address, size, issuer.site, Kind::Write) {
            self.put_chunk(issuer, region, address..address + size, chunk, Kind::Write);
        }
    }

    /// Atomically replaces the first `size` bytes of a chunk with what `update` makes of them and of `operands`.
    pub fn update_chunk(
        &mut self,
        issuer: Issuer,
        address: u64,
        size: u64,
        operands: &Chunk,
        update: impl Fn(u128, u128) -> u128,
    ) {
        let Some(region) = self.find_bytes(issuer.lane, address, size, issuer.site, Kind::AtomicWrite) else {
            return;
        };
        if region.space() == Space::Global {
            self.block.take_turn();
        }
        let old = self.chunk_in(issuer, region, address, size);
        let bytes = update(u128::from_le_bytes(old.bytes), u128::from_le_bytes(operands.bytes)).to_le_bytes();
        let mark = operands.mark.or(old.mark);
        self.put_chunk(issuer, region, address..address + size, &Chunk { bytes, mark }, Kind::AtomicWrite);
        self.block.changes += 1;
    }

    fn put_chunk(
        &mut self,
        issuer: Issuer,
        region: Region<'_>,
        range: Range<u64>,
        chunk: &Chunk,
        kind: Kind,
    ) {
        let Issuer { lane, site } = issuer;
        let address = range.start;
        let size = range.end - range.start;
        let start = region.position(address, lane);
        let run = Run::alone(region.canonical(address), size, lane);
        let offset = address - region.base;
        self.count_chunk(site, region, address, size);
        self.save(region, address, size);
        self.before_write(region, offset..offset + size, mode_in(region));
        self.enter(run, self.entry(site, kind, mode_in(region)), &|byte| {
            let at = (byte - run.address) as usize;
            region.allocation.bytes.read(start + at, 1) != chunk.bytes[at].into()
        });
        self.take_conflicts(|_, _| {});
        for (&byte, at) in chunk.bytes[..size as usize].iter().zip(start..) {
            region.allocation.bytes.write(at, 1, byte.into());
        }
        region.allocation.set_written(start..start + size as usize, true);
        if let Some(mark) = chunk.mark {
            (0..size).for_each(|byte| self.store_mark(region, lane, address + byte, 1, Some(mark), site));
        }
    }

    /// Gives whether the address is a multiple of `alignment`.
    pub fn require_alignment(&mut self, issuer: Issuer, address: u64, alignment: u64) -> bool {
        let is_aligned = address.is_multiple_of(alignment);
        if !is_aligned && self.block.is_checked {
            self.report_misaligned(issuer.lane, address, alignment, self.loc(issuer.site), "copies");
        }
        is_aligned
    }

    /// What the results of the latest product carry until it is waited for.
    pub fn pending_mark(&self, site: Site) -> Option<Mark> {
        let races = self.block.races.as_ref()?;
        Some(Mark::whole(site, Cause::Pending(races.order.copies.all.len() - 1)))
    }

    pub fn wait_for_products(&mut self, left: u64) {
        self.wait_for_copy_groups(self.active, CopyKind::Product, left);
        self.meet_in_wave();
        if let Some(races) = &self.block.races {
            let copies = &races.order.copies.all;
            self.marks
                .clear_if(|cause| matches!(cause, Cause::Pending(copy) if copies[copy].pending.is_empty()));
        }
    }
}
