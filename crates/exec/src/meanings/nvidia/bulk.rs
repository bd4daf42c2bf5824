//! Bulk copies of a run of bytes, and where any copy to shared memory lands.

use lowtide_ir::Result;

use super::cluster::ranks_in;
use super::reduction::{Reduction, put};
use super::{commit, in_each_lane, wait};
use crate::decode::Decoder;
use crate::machine::Step;
use crate::machine::proxy::{CHUNK_BYTES, Issuer};
use crate::meanings::External;
use crate::meanings::calls::Call;
use crate::memory::{in_rank, rank_of};
use crate::order::copies::CopyKind;
use crate::program::tensor_map::MOST_TILE_BYTES;
use crate::program::{Lanes, Register};

const ALL_BYTES: u64 = 0xFFFF;

pub static EXTERNALS: &[External] = externals![
    "llvm.nvvm.cp.async.bulk.commit.group" => |d, _| commit(d, CopyKind::Outgoing),
    "llvm.nvvm.cp.async.bulk.wait.group*" => |d, call| call.immediates(d, 0).and_then(|[left]| wait(d, CopyKind::Outgoing, left)),
    "llvm.nvvm.cp.async.bulk.prefetch.*" | "llvm.nvvm.cp.async.bulk.tensor.prefetch.*" => |_, _| Ok(()),
    "llvm.nvvm.cp.async.bulk.global.to.shared.cluster" => |d, call| multicast_mask(d, call, 4).and_then(|mask| to_shared(d, call, mask, None)),
    "llvm.nvvm.cp.async.bulk.global.to.shared.cta" | "llvm.nvvm.cp.async.bulk.shared.cta.to.cluster"
        => |d, call| to_shared(d, call, None, None),
    "llvm.nvvm.cp.async.bulk.shared.cta.to.global" => |d, call| to_global(d, call, None, None),
    "llvm.nvvm.cp.async.bulk.shared.cta.to.global.bytemask"
        => |d, call| call.scalars_from(d, 5).and_then(|[bytes]| to_global(d, call, Some(bytes), None)),
    // LLVM has no such intrinsics. The PTX reader gives them the arguments of the plain copies.
    "lowtide.reduce.to.shared.*" => |d, call| Reduction::of_call(d, call).and_then(|how| to_shared(d, call, None, Some(how))),
    "lowtide.reduce.to.global.*" => |d, call| Reduction::of_call(d, call).and_then(|how| to_global(d, call, None, Some(how))),
];

/// The argument at `index`, if the flag that follows it and the cache hint says that it counts.
pub fn multicast_mask(d: &Decoder<'_, '_, '_>, call: &Call, index: usize) -> Result<Option<Register>> {
    let [mask] = call.scalars_from(d, index)?;
    Ok((call.immediates(d, index + 2)? != [0]).then_some(mask))
}

/// The place of a copy in shared memory, and the mbarrier that counts its bytes.
#[derive(Clone, Copy)]
pub struct Landing {
    pub target: u64,
    pub mbarrier: u64,
    /// The blocks that each get it at those offsets.
    pub multicast: Option<u64>,
    /// The mbarrier may be in the other block of a pair.
    pub is_paired: bool,
}

impl Landing {
    pub fn new(target: u64, mbarrier: u64) -> Self {
        Self { target, mbarrier, multicast: None, is_paired: false }
    }

    /// Each block gets a copy of its own, since a wait in one says nothing of the others. `copy` is given its
    /// target, and gives the bytes that it has moved.
    pub fn deliver(
        self,
        step: &mut Step<'_, '_>,
        by: Issuer,
        mut copy: impl FnMut(&mut Step<'_, '_>, u64) -> u64,
    ) {
        let peer = usize::from(self.is_paired);
        let mut land = |step: &mut Step<'_, '_>, target, mbarrier| {
            step.issue(Lanes(1 << by.lane), CopyKind::Signalled, by.site);
            let bytes = copy(step, target);
            step.signal_bytes(by.lane, mbarrier, bytes, by.site);
        };
        match self.multicast {
            Some(mask) => {
                let mut tally = None;
                for rank in ranks_in(step, by, mask) {
                    let counter = rank & !peer | rank_of(self.mbarrier) & peer;
                    land(step, in_rank(self.target, rank), in_rank(self.mbarrier, counter));
                    // The chip reads the source only once.
                    tally = tally.or(step.block.tally.take());
                }
                step.block.tally = step.block.tally.take().or(tally);
            }
            None if rank_of(self.target) | peer == rank_of(self.mbarrier) | peer => {
                land(step, self.target, self.mbarrier);
            }
            None => step.trap(by, "copies to one block, and counts the bytes at an mbarrier of another"),
        }
    }
}

#[derive(Clone, Copy)]
struct Run {
    source: u64,
    size: u64,
    /// A bit for each byte of a chunk that is copied.
    bytes: u64,
    reduction: Option<Reduction>,
}

fn to_shared(
    d: &mut Decoder<'_, '_, '_>,
    call: &Call,
    mask: Option<Register>,
    reduction: Option<Reduction>,
) -> Result<()> {
    let [target, mbarrier, source, size] = call.scalars(d)?;
    let operands = [target, mbarrier, source, size, mask.unwrap_or(size)];
    in_each_lane(d, operands, move |step, lane, [target, mbarrier, source, size, ranks], site| {
        let issuer = Issuer { lane, site };
        let run = Run { source, size, bytes: ALL_BYTES, reduction };
        let landing = Landing { multicast: mask.map(|_| ranks), ..Landing::new(target, mbarrier) };
        landing.deliver(step, issuer, |step, target| run.copy(step, issuer, target));
    });
    Ok(())
}

fn to_global(
    d: &mut Decoder<'_, '_, '_>,
    call: &Call,
    bytes: Option<Register>,
    reduction: Option<Reduction>,
) -> Result<()> {
    let [target, source, size] = call.scalars(d)?;
    let operands = [target, source, size, bytes.unwrap_or_else(|| d.constant(ALL_BYTES))];
    in_each_lane(d, operands, move |step, lane, [target, source, size, bytes], site| {
        let issuer = step.issue(Lanes(1 << lane), CopyKind::Outgoing, site);
        Run { source, size, bytes: bytes & ALL_BYTES, reduction }.copy(step, issuer, target);
    });
    Ok(())
}

impl Run {
    /// Gives the bytes that it has moved.
    fn copy(self, step: &mut Step<'_, '_>, issuer: Issuer, target: u64) -> u64 {
        let Self { source, size, bytes, reduction } = self;
        if size > MOST_TILE_BYTES || !size.is_multiple_of(CHUNK_BYTES) {
            let what = format!("copies {size} bytes, which is no multiple of 16 that fits in shared memory");
            step.trap(issuer, &what);
            return 0;
        }
        step.require_alignment(issuer, target, CHUNK_BYTES);
        step.require_alignment(issuer, source, CHUNK_BYTES);
        let grain = if bytes == ALL_BYTES { CHUNK_BYTES } else { 1 };
        for offset in (0..size).step_by(grain as usize).filter(|at| bytes >> (at % CHUNK_BYTES) & 1 != 0) {
            let chunk = step.read_chunk(issuer, source.wrapping_add(offset), grain);
            put(step, issuer, reduction, target.wrapping_add(offset), grain, &chunk);
        }
        size
    }
}
