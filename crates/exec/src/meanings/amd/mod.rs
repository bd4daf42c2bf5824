//! AMD's intrinsics.

mod arithmetic;
pub mod assembly;
pub mod buffers;
mod lanes;
mod mode;
mod packed;
mod products;
mod transposes;
mod waits;

use super::External;
use super::calls::Call;
use super::position::{self, along_axis};
use crate::decode::Decoder;
use lowtide_ir::Result;
pub use waits::RULES;

pub static EXTERNALS: &[&[External]] = &[
    WAVES,
    arithmetic::EXTERNALS,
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
];
