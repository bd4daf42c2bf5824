//! Where a thread is in its wave, its workgroup and the grid.

use lowtide_ir::def::*;

use crate::chips::Features;
use crate::intrinsic::{Intrinsic, call};
use crate::legacy::AnyRange;
use crate::llvm::VALUE;

const REGISTER: Intrinsic = call("i32()");
pub const LOCAL_SIZE_FUNCTION: &str = "__ockl_get_local_size";
pub const GROUP_COUNT_FUNCTION: &str = "__ockl_get_num_groups";

ops! {
    /// The result may have any integer type.
    Register: Intrinsic = [
        WORKITEM_ID_X = "rocdl.workitem.id.x", REGISTER;
        WORKITEM_ID_Y = "rocdl.workitem.id.y", REGISTER;
        WORKITEM_ID_Z = "rocdl.workitem.id.z", REGISTER;
        WORKGROUP_ID_X = "rocdl.workgroup.id.x", REGISTER;
        WORKGROUP_ID_Y = "rocdl.workgroup.id.y", REGISTER;
        WORKGROUP_ID_Z = "rocdl.workgroup.id.z", REGISTER;
        CLUSTER_ID_X = "rocdl.cluster.id.x", REGISTER.needs(Features::GFX1250);
        CLUSTER_ID_Y = "rocdl.cluster.id.y", REGISTER.needs(Features::GFX1250);
        CLUSTER_ID_Z = "rocdl.cluster.id.z", REGISTER.needs(Features::GFX1250);
        CLUSTER_WORKGROUP_ID_X = "rocdl.cluster.workgroup.id.x", REGISTER.needs(Features::GFX1250), later: &[Later::New];
        CLUSTER_WORKGROUP_ID_Y = "rocdl.cluster.workgroup.id.y", REGISTER.needs(Features::GFX1250), later: &[Later::New];
        CLUSTER_WORKGROUP_ID_Z = "rocdl.cluster.workgroup.id.z", REGISTER.needs(Features::GFX1250), later: &[Later::New];
        WAVE_ID = "rocdl.wave.id", REGISTER.needs(Features::GFX12), later: &[Later::New];
        WORKGROUP_DIM_X = "rocdl.workgroup.dim.x", call("i64(0=i32)").named(LOCAL_SIZE_FUNCTION);
        WORKGROUP_DIM_Y = "rocdl.workgroup.dim.y", call("i64(1=i32)").named(LOCAL_SIZE_FUNCTION);
        WORKGROUP_DIM_Z = "rocdl.workgroup.dim.z", call("i64(2=i32)").named(LOCAL_SIZE_FUNCTION);
        GRID_DIM_X = "rocdl.grid.dim.x", call("i64(0=i32)").named(GROUP_COUNT_FUNCTION);
        GRID_DIM_Y = "rocdl.grid.dim.y", call("i64(1=i32)").named(GROUP_COUNT_FUNCTION);
        GRID_DIM_Z = "rocdl.grid.dim.z", call("i64(2=i32)").named(GROUP_COUNT_FUNCTION);
        WAVEFRONTSIZE = "rocdl.wavefrontsize", REGISTER;
    ] {
        props { range: Maybe(AnyRange) }
        results { result: One(VALUE) }
        syntax: "{if range} range {range}{end}{attrs} : {type result}",
        effects: PURE,
    }

    /// Adds to `base` the bits of `mask` that belong to lower lanes, in one half of the wave.
    MaskedBitCount: Intrinsic = [
        MBCNT_LO = "rocdl.mbcnt.lo", call("i32(i32, i32)");
        MBCNT_HI = "rocdl.mbcnt.hi", call("i32(i32, i32)");
    ] {
        operands { mask: One(I32), base: One(I32) }
        props { arg_attrs: Maybe(ArgumentAttrs), res_attrs: Maybe(ResultAttrs) }
        results { result: One(I32) }
        syntax: "{mask}, {base}{attrs} : {signature operands result}",
        effects: PURE,
    }
}
