//! NVIDIA's table, and the rules that only it has.

mod barriers;
mod inline;
mod later;
mod matrices;
mod runtime;
mod warp;

pub use inline::INLINE_PTX;
pub use later::LATER_PTX;
use lowtide_dialects::cf;
use lowtide_dialects::gpu::{self, Query};
use lowtide_ir::def::PropType;
use lowtide_ir::{Attr, Context, NamedAttr, OpDef, Type};
use lowtide_targets::chips::Vendor;
use lowtide_targets::nvvm;
use lowtide_targets::spaces::GENERIC_SPACE;

use crate::math::LibraryCall;
use crate::target::Launch;
use crate::{Lowering, Rule, Target, rules};

pub static NVIDIA: Target = Target {
    vendor: Vendor::Nvidia,
    stack_space: GENERIC_SPACE,
    address_space: |cx, space| nvvm::MemorySpace::read(cx, space).map(|space| space.bits() as u32),
    convert_type: |cx, _, ty| barriers::convert_type(cx, ty).or_else(|| matrices::convert_type(cx, ty)),
    library: libdevice,
    registers,
    llvm_is_last: false,
    mark_kernel,
    dynamic_bytes: |out, _| out.op(&nvvm::DYNAMIC_SMEM_SIZE).result(Type::I32),
    barrier: |out| _ = out.op(nvvm::Barrier0::def()).emit(),
    printf: runtime::printf,
    lane_id: warp::lane_id,
    wave_size: |out| out.i32(warp::LANES),
    active_lanes: warp::active_lanes,
    ballot: warp::ballot,
    shuffle: warp::shuffle,
    read_lane: warp::read_lane,
    rules: &[RULES, ASSERT, barriers::RULES, matrices::RULES, crate::nvgpu::DEVICE],
};

static RULES: &[Rule] = rules![gpu::SubgroupReduce => warp::subgroup_reduce];

/// The executor has CUDA's function for a failed assertion, whatever it runs.
pub static ASSERT: &[Rule] =
    rules![cf::Assert => |op, out: &mut Lowering<'_>| out.requesting_first(|out| runtime::assert(op, out))];

fn libdevice(LibraryCall { name, ty, fast }: LibraryCall) -> Option<String> {
    let stem = match (name, ty) {
        ("abs", Type::I32) => "abs",
        ("" | "abs", _) => return None,
        ("isfinite", Type::F32) => return Some("__nv_finitef".into()),
        ("isfinite" | "isinf" | "isnan", Type::F64) => return Some(format!("__nv_{name}d")),
        ("pown", Type::F32 | Type::F64) => "powi",
        (_, Type::F32 | Type::F64) => name,
        _ => return None,
    };
    let has_fast =
        matches!(name, "cos" | "sin" | "tan" | "sincos" | "exp" | "log" | "log2" | "log10" | "pow");
    Some(match ty {
        Type::F32 if fast && has_fast => format!("__nv_fast_{stem}f"),
        Type::F32 => format!("__nv_{stem}f"),
        _ => format!("__nv_{stem}"),
    })
}

fn registers(query: Query) -> Option<[&'static OpDef; 3]> {
    use nvvm::*;
    Some(match query {
        Query::ThreadId => [&TID_X, &TID_Y, &TID_Z],
        Query::BlockDim => [&NTID_X, &NTID_Y, &NTID_Z],
        Query::BlockId => [&CTAID_X, &CTAID_Y, &CTAID_Z],
        Query::GridDim => [&NCTAID_X, &NCTAID_Y, &NCTAID_Z],
        Query::ClusterId => [&CLUSTERID_X, &CLUSTERID_Y, &CLUSTERID_Z],
        Query::ClusterDim => [&NCLUSTERID_X, &NCLUSTERID_Y, &NCLUSTERID_Z],
        Query::ClusterBlockId => [&CLUSTER_CTAID_X, &CLUSTER_CTAID_Y, &CLUSTER_CTAID_Z],
        Query::ClusterDimBlocks => [&CLUSTER_NCTAID_X, &CLUSTER_NCTAID_Y, &CLUSTER_NCTAID_Z],
        Query::GlobalId => return None,
    })
}

fn mark_kernel(cx: &Context, launch: &Launch, attrs: &mut Vec<NamedAttr>) {
    // PTX does not allow both bounds on one kernel, and the one that is there says more.
    let is_required = attrs.iter().any(|entry| cx[entry.0] == "nvvm.reqntid");
    attrs.push((cx.name(nvvm::KERNEL), Attr::UNIT));
    for (name, sizes) in
        [("nvvm.maxntid", launch.block.filter(|_| !is_required)), ("nvvm.cluster_dim", launch.cluster)]
    {
        attrs.extend(sizes.map(|sizes| (cx.name(name), cx.dense_array(Type::I32, &sizes))));
    }
}
