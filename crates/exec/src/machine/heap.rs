//! `malloc` and `free` in a kernel. Blocks take turns at them, so that each run gives the same addresses.

use super::Step;
use crate::checks::faults::Check;
use crate::checks::shadow::{Kind, Run};
use crate::program::Site;

impl Step<'_, '_> {
    /// Gives null if there is no room.
    pub fn allocate_on_heap(&mut self, size: u64, site: Site) -> u64 {
        self.block.take_turn();
        self.poll.note_effect();
        self.memories.global.heap.allocate(size, self.block.is_checked, self.loc(site)).unwrap_or(0)
    }

    /// It counts as a write, and so races with any use that is not ordered before it.
    pub fn free_on_heap(&mut self, lane: usize, address: u64, site: Site) {
        self.block.take_turn();
        let heap = &self.memories.global.heap;
        match heap.live_size(address).zip(self.memories.region(address)) {
            Some((size, region)) => {
                self.enter_bytes(region, Run::alone(address, size, lane), site, Kind::Write, &|_| true);
                heap.free(address, self.loc(site));
            }
            None if address != 0 && self.block.is_checked => {
                let loc = self.loc(site);
                self.report_at(Check::Dealloc.at(loc), lane, address, |who, target| {
                    match target.found.and_then(|buffer| buffer.freed_at) {
                        Some(earlier) => loc
                            .error(format_args!(
                                "use after dealloc: {who} frees {} a second time",
                                target.buffer()
                            ))
                            .note_at(earlier, "it was first freed here"),
                        None => {
                            loc.error(format_args!("{who} frees something that no malloc in a kernel gave"))
                        }
                    }
                });
            }
            None => {}
        }
    }
}
