//! AMD's intrinsics.

pub mod buffers;
mod lanes;
mod packed;
mod products;

use lowtide_ir::Result;
use lowtide_targets::{llvm, rocdl};

use super::calls::Call;
use super::control::end;
use super::position::{self, along_axis};
use super::{External, Rule, integers};
use crate::decode::Decoder;
use crate::program::{Barrier, End};

pub static RULES: &[Rule] = rules![rocdl::Barrier => |d, _| end(d, End::Barrier(Barrier::default()))];

pub static EXTERNALS: &[&[External]] =
    &[WAVES, buffers::EXTERNALS, lanes::EXTERNALS, packed::EXTERNALS, products::EXTERNALS];

static WAVES: &[External] = externals![
    "llvm.amdgcn.workitem.id.*" | "__ockl_get_local_id" => |d, call| along_axis(d, call, position::THREAD),
    "llvm.amdgcn.workgroup.id.*" | "__ockl_get_group_id" => |d, call| along_axis(d, call, position::BLOCK),
    "llvm.amdgcn.cluster.id.*" => |d, call| along_axis(d, call, position::CLUSTER),
    "__ockl_get_local_size" => |d, call| along_axis(d, call, position::BLOCK_SIZE),
    "__ockl_get_num_groups" => |d, call| along_axis(d, call, position::GRID_SIZE),
    "llvm.amdgcn.wavefrontsize" => |d, _| Ok(d.constant(d.loader.settings.chip.wave_size.into())),
    "llvm.amdgcn.s.barrier" | "asm s_barrier" => |d, _| bare_barrier(d),
    // What lies between a signal and its wait is taken to come before the barrier.
    "llvm.amdgcn.s.barrier.signal" => |d, call| of_whole_block(d, call),
    "llvm.amdgcn.s.barrier.wait" => |d, call| of_whole_block(d, call).and_then(|()| bare_barrier(d)),
    // Accesses are complete at once here. A wait for them still shows that the lanes mean to see each other's.
    "llvm.amdgcn.wave.barrier" | "llvm.amdgcn.s.waitcnt" | "llvm.amdgcn.s.wait.*" | "asm s_waitcnt*" | "asm s_wait_*" => |d, _| {
        d.emit(|step| step.meet_in_wave());
        Ok(())
    },
    "llvm.amdgcn.s.nop" | "llvm.amdgcn.s.sleep" | "llvm.amdgcn.s.setprio" | "llvm.amdgcn.iglp.opt" | "llvm.amdgcn.sched.*"
        | "llvm.amdgcn.flat.prefetch" | "llvm.amdgcn.global.prefetch" | "asm s_nop" => |_, _| Ok(()),
    "llvm.amdgcn.perm" => |d, call| integers::bits(d, call, |_, [high, low, selectors]| permuted_bytes(high << 32 | low, selectors)),
];

/// After a fence it is the whole of `amdgpu.lds_barrier`, which all threads must reach.
fn bare_barrier(d: &mut Decoder<'_, '_, '_>) -> Result<()> {
    let is_fenced = d.op.next().is_some_and(|next| next.is::<llvm::Fence>());
    end(d, End::Barrier(Barrier { counts_waves: !is_fenced, ..Barrier::default() }))
}

fn of_whole_block(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<()> {
    call.immediates(d, 0).and_then(|[id]| if id as i16 == -1 { Ok(()) } else { Err(call.unmodelled(d)) })
}

fn permuted_bytes(bytes: u64, selectors: u64) -> u64 {
    let byte = |selector: u64| match selector {
        0..8 => bytes >> (8 * selector) & 0xFF,
        8..12 => (bytes >> (16 * (selector - 8) + 15) & 1) * 0xFF,
        12 => 0,
        _ => 0xFF,
    };
    (0..4).fold(0, |word, at| word | byte(selectors >> (8 * at) & 0xFF) << (8 * at))
}
