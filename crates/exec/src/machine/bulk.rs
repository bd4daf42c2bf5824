//! What library functions do to memory, one lane at a time.

use super::Step;
use crate::checks::races::Record;
use crate::memory::Allocation;
use crate::program::Site;

impl<'s> Step<'s, '_> {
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
        (size > 0).then(|| self.check(lane, address, size, 1, record, value))?
    }
}
