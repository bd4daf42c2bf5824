//! Allocating, registering and freeing global memory.

use lowtide_ir::{Loc, Result};

use super::Host;
use crate::checks::faults::Check;
use crate::checks::shadow::Kind;
use crate::machine::no_room;
use crate::memory::{Allocation, Home, Registration, Space, index_of, offset_of};
use crate::program::{Pool, Site};

impl Host<'_, '_> {
    pub(super) fn allocate(&mut self, bytes: u64, pool: Pool, loc: Loc) -> Result<u64> {
        let home = match pool {
            Pool::Stack | Pool::Heap => Home::Host,
            Pool::Device { is_shared } if self.get(is_shared, loc) != 0 => Home::Shared,
            Pool::Device { .. } => Home::Device,
        };
        let address =
            self.memory.allocate(bytes, self.block.is_checked, loc).ok_or_else(|| no_room(bytes, loc))?;
        self.memory.get_mut(address).home = home;
        self.stack.extend(matches!(pool, Pool::Stack).then_some(address));
        Ok(address)
    }

    fn allocation(&self, address: u64) -> Option<&Allocation> {
        self.memory.allocations.get(index_of(address)).filter(|_| Space::of(address) == Space::Global)
    }

    /// There is a `stream` if it is the runtime that is asked, and not the C library.
    pub(super) fn free(&mut self, address: u64, stream: Option<u64>, loc: Loc) {
        let allocation = self.allocation(address).filter(|_| offset_of(address) == 0);
        let earlier = allocation.and_then(|allocation| allocation.identity.freed_at);
        let home = allocation.map(|allocation| allocation.home);
        if let Some(home) = home.filter(|_| earlier.is_none() && !self.stack.contains(&address)) {
            if (home == Home::Host) == stream.is_some() && self.block.is_checked {
                self.report_wrong_free(address, home, loc);
            }
            self.release(address, stream, loc);
        } else if address != 0 && self.block.is_checked {
            self.step(|step| {
                step.report_at(Check::Dealloc.at(loc), 0, address, |_, target| match earlier {
                    Some(earlier) => loc
                        .error(format_args!("use after dealloc: {} is freed a second time", target.buffer()))
                        .note_at(earlier, "it was first freed here"),
                    None => loc.error("this dealloc frees something that no alloc gave"),
                });
            });
        }
    }

    fn report_wrong_free(&mut self, address: u64, home: Home, loc: Loc) {
        let (side, right) = if home == Home::Host { ("host", "memref") } else { ("device", "gpu") };
        self.step(|step| {
            step.report_at(Check::Host.at(loc), 0, address, |_, target| {
                loc.error(format_args!("{side} memory: only {right}.dealloc can free {}", target.buffer()))
            });
        });
    }

    pub(super) fn release(&mut self, address: u64, stream: Option<u64>, loc: Loc) {
        if let Some(earlier) = self.block.streams.as_mut().and_then(|streams| streams.free(address, stream)) {
            let worker = stream.filter(|&stream| stream != 0).map(|_| "a dealloc");
            self.step(|step| step.report_unwaited(loc, worker, "frees", None, earlier));
        }
        self.memory.free(address, loc);
    }

    pub(super) fn register(&mut self, address: u64, bytes: u64, is_wanted: bool, loc: Loc) {
        let Some(size) = self.allocation(address).map(|allocation| allocation.size) else { return };
        let start = u64::try_from(offset_of(address)).unwrap_or(size);
        let offsets = start..start.saturating_add(bytes).min(size);
        if offsets.is_empty() {
            return;
        }
        if let Some(streams) = self.block.streams.as_mut().filter(|_| !is_wanted)
            && let Some(earlier) =
                streams.access(address..address + (offsets.end - start), Site::default(), Kind::Write)
        {
            self.step(|step| step.report_unwaited(loc, None, "unregisters", None, earlier));
        }
        let registration = if is_wanted { Registration::Current } else { Registration::EndedAt(loc) };
        self.memory.get_mut(address).registrations.insert(offsets, registration);
    }
}
