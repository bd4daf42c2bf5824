//! PTX's special registers.

use lowtide_ir::Result;
use lowtide_ir::def::*;

use crate::chips::Features;
use crate::intrinsic::{Intrinsic, call};
use crate::legacy::AnyRange;
use crate::llvm::{ConstantRange, VALUE};

const REGISTER: Intrinsic = call("i32()");
const CLUSTER_REGISTER: Intrinsic = REGISTER.needs(Features::SM_90);

ops! {
    /// A register that may be given a range. The result may have any integer type.
    Register: Intrinsic = [
        TID_X = "nvvm.read.ptx.sreg.tid.x", REGISTER;
        TID_Y = "nvvm.read.ptx.sreg.tid.y", REGISTER;
        TID_Z = "nvvm.read.ptx.sreg.tid.z", REGISTER;
        NTID_X = "nvvm.read.ptx.sreg.ntid.x", REGISTER;
        NTID_Y = "nvvm.read.ptx.sreg.ntid.y", REGISTER;
        NTID_Z = "nvvm.read.ptx.sreg.ntid.z", REGISTER;
        CTAID_X = "nvvm.read.ptx.sreg.ctaid.x", REGISTER;
        CTAID_Y = "nvvm.read.ptx.sreg.ctaid.y", REGISTER;
        CTAID_Z = "nvvm.read.ptx.sreg.ctaid.z", REGISTER;
        NCTAID_X = "nvvm.read.ptx.sreg.nctaid.x", REGISTER;
        NCTAID_Y = "nvvm.read.ptx.sreg.nctaid.y", REGISTER;
        NCTAID_Z = "nvvm.read.ptx.sreg.nctaid.z", REGISTER;
        CLUSTERID_X = "nvvm.read.ptx.sreg.clusterid.x", CLUSTER_REGISTER;
        CLUSTERID_Y = "nvvm.read.ptx.sreg.clusterid.y", CLUSTER_REGISTER;
        CLUSTERID_Z = "nvvm.read.ptx.sreg.clusterid.z", CLUSTER_REGISTER;
        NCLUSTERID_X = "nvvm.read.ptx.sreg.nclusterid.x", CLUSTER_REGISTER;
        NCLUSTERID_Y = "nvvm.read.ptx.sreg.nclusterid.y", CLUSTER_REGISTER;
        NCLUSTERID_Z = "nvvm.read.ptx.sreg.nclusterid.z", CLUSTER_REGISTER;
        CLUSTER_CTAID_X = "nvvm.read.ptx.sreg.cluster.ctaid.x", CLUSTER_REGISTER;
        CLUSTER_CTAID_Y = "nvvm.read.ptx.sreg.cluster.ctaid.y", CLUSTER_REGISTER;
        CLUSTER_CTAID_Z = "nvvm.read.ptx.sreg.cluster.ctaid.z", CLUSTER_REGISTER;
        CLUSTER_NCTAID_X = "nvvm.read.ptx.sreg.cluster.nctaid.x", CLUSTER_REGISTER;
        CLUSTER_NCTAID_Y = "nvvm.read.ptx.sreg.cluster.nctaid.y", CLUSTER_REGISTER;
        CLUSTER_NCTAID_Z = "nvvm.read.ptx.sreg.cluster.nctaid.z", CLUSTER_REGISTER;
        CLUSTER_CTARANK = "nvvm.read.ptx.sreg.cluster.ctarank", CLUSTER_REGISTER;
        CLUSTER_NCTARANK = "nvvm.read.ptx.sreg.cluster.nctarank", CLUSTER_REGISTER;
        LANEID = "nvvm.read.ptx.sreg.laneid", REGISTER;
        WARPSIZE = "nvvm.read.ptx.sreg.warpsize", REGISTER;
        WARPID = "nvvm.read.ptx.sreg.warpid", REGISTER;
        NWARPID = "nvvm.read.ptx.sreg.nwarpid", REGISTER;
        SMID = "nvvm.read.ptx.sreg.smid", REGISTER;
        NSMID = "nvvm.read.ptx.sreg.nsmid", REGISTER;
        GRIDID = "nvvm.read.ptx.sreg.gridid", REGISTER;
    ] {
        props { range: Maybe(AnyRange) }
        results { result: One(VALUE) }
        syntax: "{if range} range {range}{end}{attrs} : {type result}",
        effects: PURE,
        verify: has_a_proper_range,
    }

    PlainRegister: Intrinsic = [
        LANEMASK_EQ = "nvvm.read.ptx.sreg.lanemask.eq", REGISTER;
        LANEMASK_LE = "nvvm.read.ptx.sreg.lanemask.le", REGISTER;
        LANEMASK_LT = "nvvm.read.ptx.sreg.lanemask.lt", REGISTER;
        LANEMASK_GE = "nvvm.read.ptx.sreg.lanemask.ge", REGISTER;
        LANEMASK_GT = "nvvm.read.ptx.sreg.lanemask.gt", REGISTER;
        TOTAL_SMEM_SIZE = "nvvm.read.ptx.sreg.total.smem.size",
            REGISTER.named("llvm.nvvm.read.ptx.sreg.total_smem_size");
        DYNAMIC_SMEM_SIZE = "nvvm.read.ptx.sreg.dynamic.smem.size",
            REGISTER.named("llvm.nvvm.read.ptx.sreg.dynamic_smem_size");
        AGGR_SMEM_SIZE = "nvvm.read.ptx.sreg.aggr.smem.size",
            CLUSTER_REGISTER.needs(Features::PTX_81).named("llvm.nvvm.read.ptx.sreg.aggr_smem_size");
        CLOCK = "nvvm.read.ptx.sreg.clock", REGISTER, effects: &[Unknown];
        CLOCK64 = "nvvm.read.ptx.sreg.clock64", call("i64()"), effects: &[Unknown];
        GLOBALTIMER = "nvvm.read.ptx.sreg.globaltimer", call("i64()"), effects: &[Unknown];
        GLOBALTIMER_LO = "nvvm.read.ptx.sreg.globaltimer.lo", REGISTER, effects: &[Unknown];
        ENVREG0 = "nvvm.read.ptx.sreg.envreg0", REGISTER;
        ENVREG1 = "nvvm.read.ptx.sreg.envreg1", REGISTER;
        ENVREG2 = "nvvm.read.ptx.sreg.envreg2", REGISTER;
        ENVREG3 = "nvvm.read.ptx.sreg.envreg3", REGISTER;
        ENVREG4 = "nvvm.read.ptx.sreg.envreg4", REGISTER;
        ENVREG5 = "nvvm.read.ptx.sreg.envreg5", REGISTER;
        ENVREG6 = "nvvm.read.ptx.sreg.envreg6", REGISTER;
        ENVREG7 = "nvvm.read.ptx.sreg.envreg7", REGISTER;
        ENVREG8 = "nvvm.read.ptx.sreg.envreg8", REGISTER;
        ENVREG9 = "nvvm.read.ptx.sreg.envreg9", REGISTER;
        ENVREG10 = "nvvm.read.ptx.sreg.envreg10", REGISTER;
        ENVREG11 = "nvvm.read.ptx.sreg.envreg11", REGISTER;
        ENVREG12 = "nvvm.read.ptx.sreg.envreg12", REGISTER;
        ENVREG13 = "nvvm.read.ptx.sreg.envreg13", REGISTER;
        ENVREG14 = "nvvm.read.ptx.sreg.envreg14", REGISTER;
        ENVREG15 = "nvvm.read.ptx.sreg.envreg15", REGISTER;
        ENVREG16 = "nvvm.read.ptx.sreg.envreg16", REGISTER;
        ENVREG17 = "nvvm.read.ptx.sreg.envreg17", REGISTER;
        ENVREG18 = "nvvm.read.ptx.sreg.envreg18", REGISTER;
        ENVREG19 = "nvvm.read.ptx.sreg.envreg19", REGISTER;
        ENVREG20 = "nvvm.read.ptx.sreg.envreg20", REGISTER;
        ENVREG21 = "nvvm.read.ptx.sreg.envreg21", REGISTER;
        ENVREG22 = "nvvm.read.ptx.sreg.envreg22", REGISTER;
        ENVREG23 = "nvvm.read.ptx.sreg.envreg23", REGISTER;
        ENVREG24 = "nvvm.read.ptx.sreg.envreg24", REGISTER;
        ENVREG25 = "nvvm.read.ptx.sreg.envreg25", REGISTER;
        ENVREG26 = "nvvm.read.ptx.sreg.envreg26", REGISTER;
        ENVREG27 = "nvvm.read.ptx.sreg.envreg27", REGISTER;
        ENVREG28 = "nvvm.read.ptx.sreg.envreg28", REGISTER;
        ENVREG29 = "nvvm.read.ptx.sreg.envreg29", REGISTER;
        ENVREG30 = "nvvm.read.ptx.sreg.envreg30", REGISTER;
        ENVREG31 = "nvvm.read.ptx.sreg.envreg31", REGISTER;
    ] {
        results { result: One(VALUE) }
        syntax: "{attrs} : {type result}",
        effects: PURE,
    }
}

fn has_a_proper_range(op: Register<'_>) -> Result<()> {
    let is_proper = op.range().is_none_or(ConstantRange::is_proper);
    ensure!(
        is_proper,
        op,
        "has a range whose bounds are equal, but neither the least nor the greatest value"
    );
    Ok(())
}
