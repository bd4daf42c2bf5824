//! What joins the blocks of a cluster: its barrier, and addresses in each other's shared memory.

use lowtide_ir::Result;

use super::bulk::Landing;
use super::in_each_lane;
use super::reduction::{Reduction, put};
use crate::decode::Decoder;
use crate::machine::Step;
use crate::machine::proxy::{CHUNK_BYTES, Chunk, Issuer};
use crate::meanings::External;
use crate::meanings::calls::Call;
use crate::meanings::control::end;
use crate::meanings::position::{self, along_axis};
use crate::memory::{Space, in_rank, rank_of};
use crate::program::{Barrier, End, Lanes, Register};

pub static EXTERNALS: &[External] = externals![
    "llvm.nvvm.read.ptx.sreg.clusterid.*" => |d, call| along_axis(d, call, position::CLUSTER),
    "llvm.nvvm.read.ptx.sreg.nclusterid.*" => |d, call| along_axis(d, call, position::CLUSTERS),
    "llvm.nvvm.read.ptx.sreg.cluster.ctaid.*" => |d, call| along_axis(d, call, position::IN_CLUSTER),
    "llvm.nvvm.read.ptx.sreg.cluster.nctaid.*" => |d, call| along_axis(d, call, position::CLUSTER_SIZE),
    "llvm.nvvm.read.ptx.sreg.cluster.ctarank" => |d, _| Ok(d.per_wave(|step| step.block.rank as u64)),
    "llvm.nvvm.read.ptx.sreg.cluster.nctarank" => |d, _| Ok(d.per_wave(|step| step.block.grid.ranks)),
    "llvm.nvvm.is_explicit_cluster" | "llvm.nvvm.read.ptx.sreg.is_explicit_cluster"
        => |d, _| Ok(d.per_wave(|step| step.block.grid.launch.cluster.is_some().into())),
    "llvm.nvvm.barrier.cluster.arrive*" => |d, call| {
        let releases = !call.variant.contains("relaxed");
        let site = d.site();
        if !releases {
            d.follow_fences();
        }
        d.emit(move |step| step.arrive_in_cluster(releases, site));
        Ok(())
    },
    "llvm.nvvm.barrier.cluster.wait*" => |d, _| end(d, End::Barrier(Barrier { is_of_cluster: true, ..Barrier::default() })),
    "llvm.nvvm.mapa*" => |d, call| Ok(d.map(call.scalars(d)?, |[address, rank]| in_rank(address, rank as u32 as usize))),
    "llvm.nvvm.getctarank*" => |d, call| Ok(d.map(call.scalars(d)?, |[address]| rank_of(address) as u64)),
    "llvm.nvvm.isspacep.shared.cluster" => |d, call| super::is_in(d, call, Space::Workgroup),
    "llvm.nvvm.isspacep.shared" => |d, call| {
        let [address] = call.scalars(d)?;
        let own = d.per_wave(|step| step.block.rank as u64);
        Ok(d.map([address, own], |[address, own]| (Space::of(address) == Space::Workgroup && rank_of(address) as u64 == own).into()))
    },
    // LLVM has no such intrinsics. The PTX reader passes the address, the mbarrier and the value.
    "lowtide.st.async" => |d, call| store(d, call, None),
    "lowtide.red.async.*" => |d, call| Reduction::of_call(d, call).and_then(|how| store(d, call, Some(how))),
    "llvm.nvvm.clusterlaunchcontrol.try_cancel.*" => try_cancel,
    "llvm.nvvm.clusterlaunchcontrol.query_cancel.*" => |d, _| Ok(d.constant(0)),
];

/// The ranks that a mask of multicast names. It stops the block if the cluster lacks one.
pub fn ranks_in(step: &mut Step<'_, '_>, issuer: Issuer, mask: u64) -> Lanes {
    let ranks = step.block.grid.ranks;
    if mask >> ranks == 0 {
        return Lanes(mask);
    }
    step.trap(
        issuer,
        &format!("multicasts to the blocks of the mask {mask:#x}, and its cluster has {ranks}"),
    );
    Lanes(0)
}

/// The block's own rank, or both of its pair.
pub fn ranks_of_group(step: &mut Step<'_, '_>, issuer: Issuer, is_paired: bool) -> Lanes {
    let own = step.block.rank;
    if is_paired && step.block.grid.ranks.is_multiple_of(2) {
        return Lanes(3 << (own & !1));
    }
    if is_paired {
        step.trap(issuer, "uses cta_group::2, and its cluster is not made of pairs of blocks");
    }
    Lanes(1 << own)
}

fn store(d: &mut Decoder<'_, '_, '_>, call: &Call, reduction: Option<Reduction>) -> Result<()> {
    let value = call.argument(d, 2)?;
    let words = d.split(&value.registers, value.ty, 32)?;
    if !matches!(words.len(), 1 | 2 | 4) {
        return Err(call.unmodelled(d));
    }
    let operands: [Register; 2] = call.scalars(d)?;
    in_each_lane(d, operands, move |step, lane, [address, mbarrier], site| {
        let issuer = Issuer { lane, site };
        let size = 4 * words.len() as u64;
        let mut chunk = Chunk::default();
        for (bytes, &word) in chunk.bytes.chunks_mut(4).zip(&words) {
            bytes.copy_from_slice(&(step.get(word, lane) as u32).to_le_bytes());
            chunk.mark = chunk.mark.or(step.marks.get(word, lane).and_then(|mark| mark.with_bits(!0)));
        }
        step.require_alignment(issuer, address, size);
        Landing::new(address, mbarrier).deliver(step, issuer, |step, address| {
            put(step, issuer, reduction, address, size, &chunk);
            size
        });
    });
    Ok(())
}

/// A request to take over another cluster's work may fail, and here each one does.
fn try_cancel(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<()> {
    let is_for_all = call.variant.contains("multicast");
    let operands = call.scalars(d)?;
    in_each_lane(d, operands, move |step, lane, [response, mbarrier], site| {
        let issuer = Issuer { lane, site };
        let multicast = is_for_all.then_some(Lanes::first(step.block.grid.ranks as usize).0);
        step.require_alignment(issuer, response, CHUNK_BYTES);
        Landing { multicast, ..Landing::new(response, mbarrier) }.deliver(step, issuer, |step, response| {
            step.write_chunk(issuer, response, CHUNK_BYTES, &Chunk::default());
            CHUNK_BYTES
        });
    });
    Ok(())
}
