//! Allocations, and the addresses that remember which one they came from.
//!
//! An address holds a space, the number of an allocation, and an offset that starts in the middle of its field. So
//! arithmetic that strays, forwards or back, still names the allocation that it started from.

mod allocation;
mod bytes;
mod heap;
mod label;
mod loans;
mod undo;
mod workgroup;

pub use allocation::{Allocation, GlobalMemory, Home, Identity, Registration};
pub use label::Label;
pub use loans::Loan;
use lowtide_ir::Loc;
use lowtide_ir::number::truncate;
pub use undo::Undo;
pub use workgroup::Layout;

use crate::program::ANY_VARIABLE;

const OFFSET_BITS: u32 = 36;
const INDEX_BITS: u32 = 26;
/// As on the chip, an address in a cluster's shared memory has the rank of its block from this bit on.
const RANK_SHIFT: u32 = 24;
const LARGEST_ALLOCATION: u64 = 1 << (OFFSET_BITS - 1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Space {
    Global,
    /// The number is that of a variable, and the offset counts from the start of all workgroup memory.
    Workgroup,
    /// The lanes of a wave share an address, and each has bytes of its own behind it.
    Stack,
    Code,
}

/// Reads here give zero and writes do nothing, and neither is a fault.
pub const DISCARDED: u64 = Space::Code.start((1 << INDEX_BITS) - 1);

impl Space {
    pub const fn start(self, index: usize) -> u64 {
        ((self as u64) << INDEX_BITS | index as u64) << OFFSET_BITS | LARGEST_ALLOCATION
    }

    #[inline]
    pub fn of(address: u64) -> Self {
        match address >> (INDEX_BITS + OFFSET_BITS) {
            0 => Self::Global,
            1 => Self::Workgroup,
            2 => Self::Stack,
            _ => Self::Code,
        }
    }
}

#[inline]
pub fn index_of(address: u64) -> usize {
    truncate(address >> OFFSET_BITS, INDEX_BITS) as usize
}

#[inline]
pub fn offset_of(address: u64) -> i64 {
    truncate(address, OFFSET_BITS) as i64 - LARGEST_ALLOCATION as i64
}

#[inline]
pub fn same_allocation(first: u64, second: u64) -> bool {
    (first ^ second) >> OFFSET_BITS == 0
}

/// The same, and in the same block of a cluster.
#[inline]
pub fn same_region(first: u64, second: u64) -> bool {
    same_allocation(first, second)
        && (Space::of(first) != Space::Workgroup || rank_of(first) == rank_of(second))
}

/// For an address in workgroup memory, the block of the cluster that it is in.
#[inline(always)]
pub fn rank_of(address: u64) -> usize {
    (address as u32 >> RANK_SHIFT) as usize
}

/// The same place in another block. No cluster has the last rank, which stands for all that are too large.
#[inline(always)]
pub fn in_rank(address: u64, rank: usize) -> u64 {
    address & !(0xFF << RANK_SHIFT) | (rank.min(0xFF) as u64) << RANK_SHIFT
}

/// The part of an allocation that an address may reach.
#[derive(Clone, Copy)]
pub struct Region<'m> {
    pub allocation: &'m Allocation,
    /// The address of the allocation's first byte.
    pub base: u64,
    pub start: u64,
    pub end: u64,
}

impl Region<'_> {
    #[inline(always)]
    pub fn holds(&self, address: u64, size: u64) -> bool {
        let offset = address.wrapping_sub(self.base);
        (self.start..self.end).contains(&offset) && size <= self.end - offset
    }

    /// Where in the allocation's bytes a lane's address is.
    #[inline(always)]
    pub fn position(&self, address: u64, lane: usize) -> usize {
        (address - self.base + self.allocation.lane_stride * lane as u64) as usize
    }

    #[inline(always)]
    pub fn space(&self) -> Space {
        Space::of(self.base)
    }

    /// The one address that a byte has, whichever variable it was reached through.
    #[inline(always)]
    pub fn canonical(&self, address: u64) -> u64 {
        match self.space() {
            Space::Workgroup => Space::Workgroup.start(ANY_VARIABLE) + u64::from(address as u32),
            _ => address,
        }
    }
}

/// The buffer that an address belongs to, as the program sees it.
#[derive(Clone, Copy)]
pub struct Buffer<'m> {
    pub identity: &'m Identity,
    pub size: u64,
    /// That of the address, from the buffer's start.
    pub offset: i64,
    pub is_dynamic: bool,
    pub freed_at: Option<Loc>,
    /// In a cluster of several blocks, the one whose workgroup memory it is.
    pub rank: Option<usize>,
}

impl<'m> Buffer<'m> {
    fn new(identity: &'m Identity, size: u64, offset: i64) -> Self {
        Self { identity, size, offset, is_dynamic: false, freed_at: identity.freed_at, rank: None }
    }
}

/// The allocations that one wave can reach.
#[derive(Clone, Copy)]
pub struct Memories<'m> {
    pub global: &'m GlobalMemory,
    /// That of each block of the cluster.
    pub workgroup: Option<(&'m [Allocation], &'m Layout)>,
    pub stack: &'m [Allocation],
}

impl<'m> Memories<'m> {
    pub fn only_global(global: &'m GlobalMemory) -> Self {
        Self { global, workgroup: None, stack: &[] }
    }

    #[inline(always)]
    pub fn region(&self, address: u64) -> Option<Region<'m>> {
        let base = address >> OFFSET_BITS << OFFSET_BITS | LARGEST_ALLOCATION;
        // Testing for all four spaces here would be an indirect jump.
        if Space::of(address) != Space::Workgroup {
            let (allocation, end) = self.allocation_elsewhere(address)?;
            return Some(Region { allocation, base, start: 0, end });
        }
        let (allocations, layout) = self.workgroup?;
        let window = layout.windows.get(index_of(address))?;
        let allocation = allocations.get(rank_of(address))?;
        Some(Region {
            allocation,
            base: in_rank(base, rank_of(address)),
            start: window.start,
            end: window.end,
        })
    }

    /// With the size that the address may reach.
    #[inline(never)]
    fn allocation_elsewhere(&self, address: u64) -> Option<(&'m Allocation, u64)> {
        let allocations = match Space::of(address) {
            Space::Global => &self.global.allocations[..],
            Space::Stack => self.stack,
            _ => return None,
        };
        match allocations.get(index_of(address)) {
            Some(allocation) => Some((allocation, allocation.size)),
            None => self.global.heap.allocation(address),
        }
    }

    pub fn buffer(&self, address: u64) -> Option<Buffer<'m>> {
        match Space::of(address) {
            Space::Workgroup => {
                let (allocations, layout) = self.workgroup?;
                let rank = Some(rank_of(address)).filter(|&rank| allocations.len() > rank.max(1));
                Some(Buffer {
                    rank,
                    ..layout.buffer(if rank.is_some() { in_rank(address, 0) } else { address })?
                })
            }
            Space::Global if index_of(address) == 0 => None,
            Space::Global if index_of(address) >= heap::FIRST_INDEX => self.global.heap.buffer(address),
            _ => {
                let Allocation { identity, size, .. } = self.region(address)?.allocation;
                Some(Buffer::new(identity, *size, offset_of(address)))
            }
        }
    }
}
