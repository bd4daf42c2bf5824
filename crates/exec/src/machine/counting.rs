//! What a wave adds to its block's profile.

use smallvec::SmallVec;

use super::Step;
use crate::memory::{DISCARDED, Region, Space, same_allocation};
use crate::profile::Touch;
use crate::program::{Register, Site};

impl Step<'_, '_> {
    pub fn count_access(&mut self, site: Site, touch: Touch, address: Register, size: u64) {
        let addresses = self.read(address);
        let reaches = |&(_, address): &(u32, u64)| {
            !same_allocation(address, DISCARDED)
                && self.memories.region(address).is_some_and(|region| region.holds(address, 1))
                && Space::of(address) != Space::Stack
        };
        let lanes: SmallVec<[_; 64]> =
            self.active.map(|lane| (lane as u32, addresses[lane])).filter(reaches).collect();
        if let Some(tally) = self.block.tally.as_mut().filter(|_| !lanes.is_empty()) {
            tally.add_access(self.block.grid.settings.chip, site, touch, size, &lanes);
            self.count_work(site, 0, 0);
        }
    }

    /// For an op in which each running lane does so many operations.
    pub fn count_work(&mut self, site: Site, matrix_ops: u64, other_ops: u64) {
        let Some(tally) = &mut self.block.tally else { return };
        let active = self.active.size() as u64;
        let counts = tally.counts(site);
        counts.lanes += u64::from(self.block.grid.settings.chip.wave_size);
        counts.active_lanes += active;
        counts.matrix_ops += active * matrix_ops;
        counts.other_ops += active * other_ops;
    }

    /// For a product that one thread starts, and the tensor cores do.
    pub fn count_product(&mut self, site: Site, matrix_ops: u64) {
        self.block.tally.iter_mut().for_each(|tally| tally.counts(site).matrix_ops += matrix_ops);
    }

    #[inline]
    pub(super) fn count_chunk(&mut self, site: Site, region: Region<'_>, address: u64, size: u64) {
        if let Some(tally) = self.block.tally.as_mut().filter(|_| region.space() == Space::Global) {
            tally.add_bulk_bytes(self.block.grid.settings.chip, site, address, size);
        }
    }
}
