//! AMD's intrinsics.

pub mod assembly;
pub mod buffers;
mod lanes;
mod mode;
mod packed;
mod products;
mod transposes;
mod waits;

use super::calls::Call;
use super::position::{self, along_axis};
use super::{External, integers};
use crate::decode::Decoder;
use lowtide_ir::Result;
pub use waits::RULES;

pub static EXTERNALS: &[&[External]] = &[
    WAVES,
    buffers::EXTERNALS,
    lanes::EXTERNALS,
    mode::EXTERNALS,
    packed::EXTERNALS,
    products::EXTERNALS,
    transposes::EXTERNALS,
    waits::EXTERNALS,
];

static WAVES: &[External] = externals![
    "llvm.amdgcn.workitem.id.*" | "__ockl_get_local_id" => |d, call| along_axis(d, call, position::THREAD),
    "llvm.amdgcn.workgroup.id.*" | "__ockl_get_group_id" => |d, call| along_axis(d, call, position::BLOCK),
    "llvm.amdgcn.cluster.id.*" => |d, call| along_axis(d, call, position::CLUSTER),
    "__ockl_get_local_size" => |d, call| along_axis(d, call, position::BLOCK_SIZE),
    "__ockl_get_num_groups" => |d, call| along_axis(d, call, position::GRID_SIZE),
    "llvm.amdgcn.wave.id" => |d, _| Ok(d.per_wave(|step| step.wave() as u64)),
    "llvm.amdgcn.wavefrontsize" => |d, _| Ok(d.constant(d.loader.settings.chip.wave_size.into())),
    "llvm.amdgcn.s.nop" | "llvm.amdgcn.s.sleep" | "llvm.amdgcn.s.setprio" | "llvm.amdgcn.iglp.opt" | "llvm.amdgcn.sched.*"
        | "llvm.amdgcn.flat.prefetch" | "llvm.amdgcn.global.prefetch" => |_, _| Ok(()),
    "llvm.amdgcn.perm" => |d, call| integers::bits(d, call, |_, [high, low, selectors]| permuted_bytes(high << 32 | low, selectors)),
];

fn permuted_bytes(bytes: u64, selectors: u64) -> u64 {
    let byte = |selector: u64| match selector {
        0..8 => bytes >> (8 * selector) & 0xFF,
        8..12 => (bytes >> (16 * (selector - 8) + 15) & 1) * 0xFF,
        12 => 0,
        _ => 0xFF,
    };
    (0..4).fold(0, |word, at| word | byte(selectors >> (8 * at) & 0xFF) << (8 * at))
}
