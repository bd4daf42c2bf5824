//! AMD's table, and the rules that only it has.

mod barriers;
mod buffers;
mod dot;
mod instructions;
mod lds_barriers;
mod loads;
mod matrix;
mod matrix_tables;
mod packed;
mod packed_tables;
mod permutes;
mod products;
mod reductions;
mod runtime;
mod tiles;
mod wave;
mod wave_size;
mod workgroup;

use lowtide_dialects::cf;
use lowtide_dialects::gpu::{self, Query};
use lowtide_ir::def::PropType;
use lowtide_ir::{Attr, Context, NamedAttr, OpDef, Type};
use lowtide_targets::chips::Vendor;
use lowtide_targets::spaces::PRIVATE_SPACE;
use lowtide_targets::{amdgpu, rocdl};
pub use wave_size::{check_wave_size, noting_wave_needs};

use crate::math::LibraryCall;
use crate::target::Launch;
use crate::{Rule, Target, rules};

pub static AMD: Target = Target {
    vendor: Vendor::Amd,
    stack_space: PRIVATE_SPACE,
    address_space: |cx, space| amdgpu::AddressSpace::read(cx, space).map(amdgpu::AddressSpace::number),
    convert_type: |cx, _, ty| {
        let barrier = (ty == gpu::named_barrier_type(cx))
            .then(|| lowtide_targets::llvm::pointer(cx, crate::WORKGROUP_SPACE));
        let state = ty.as_dialect(cx, &amdgpu::BARRIER_STATE_TYPE).map(|_| Type::I64);
        barrier.or(state).or_else(|| tiles::convert_type(cx, ty))
    },
    library: ocml,
    registers,
    llvm_is_last: true,
    mark_kernel,
    dynamic_bytes: runtime::dynamic_bytes,
    barrier: |out| _ = out.op(rocdl::Barrier::def()).emit(),
    printf: runtime::printf,
    lane_id: wave::lane_id,
    wave_size: wave::size,
    active_lanes: wave::active_lanes,
    ballot: wave::ballot,
    shuffle: wave::shuffle,
    read_lane: |out, word, source, _| wave::permute(out, &[word], source)[0],
    rules: &[RULES, AMDGPU],
};

static RULES: &[Rule] = rules![
    gpu::Barrier => barriers::barrier,
    gpu::InitializeNamedBarrier => barriers::initialize,
    cf::Assert => runtime::assert,
    gpu::SubgroupBroadcast => wave::broadcast,
    gpu::SubgroupReduce => reductions::subgroup_reduce,
];

pub static AMDGPU: &[Rule] = rules![
    amdgpu::Mfma => matrix::mfma,
    amdgpu::SparseMfma => products::sparse_mfma,
    amdgpu::ScaledMfma => products::scaled_mfma,
    amdgpu::Wmma => products::wmma,
    amdgpu::ScaledWmma => products::scaled_wmma,
    amdgpu::SparseWmma => products::sparse_wmma,
    amdgpu::Dot => dot::dot,
    amdgpu::FatBufferCast => buffers::fat_cast,
    amdgpu::BufferLoad => buffers::load,
    amdgpu::BufferUpdate => buffers::update,
    amdgpu::BufferExchange => buffers::exchange,
    amdgpu::LdsBarrier => workgroup::barrier,
    amdgpu::SchedBarrier => workgroup::sched_barrier,
    amdgpu::CounterWait => workgroup::wait,
    amdgpu::GatherToLds => loads::gather,
    amdgpu::AsyncLoadToLds => loads::load_async,
    amdgpu::Prefetch => loads::prefetch,
    amdgpu::GlobalTransposeLoad => loads::global_transpose_load,
    amdgpu::TransposeLoad => loads::transpose_load,
    amdgpu::BarrierInit => lds_barriers::init,
    amdgpu::BarrierPoll => lds_barriers::poll,
    amdgpu::BarrierArrive => lds_barriers::arrive,
    amdgpu::BarrierArriveAsync => lds_barriers::arrive_async,
    amdgpu::BarrierField => lds_barriers::field,
    amdgpu::Dpp => permutes::dpp,
    amdgpu::Swizzle => permutes::swizzle,
    amdgpu::SwapRows => permutes::swap_rows,
    amdgpu::PermuteByLane => permutes::by_lane,
    amdgpu::Widen => packed::widen,
    amdgpu::NarrowPair => packed::narrow_pair,
    amdgpu::NarrowAtRandom => packed::narrow_at_random,
    amdgpu::WidenScaled => packed::widen_scaled,
    amdgpu::NarrowScaled => packed::narrow_scaled,
    amdgpu::WidenMatrix => packed::widen_matrix,
    amdgpu::MakeBase => tiles::base,
    amdgpu::MakeDescriptor => |op: amdgpu::MakeDescriptor<'_>, out| tiles::descriptor(*op, out, op.description(), None),
    amdgpu::MakeGatherDescriptor => |op: amdgpu::MakeGatherDescriptor<'_>, out| {
        tiles::descriptor(*op, out, op.description(), Some(op.rows()))
    },
    amdgpu::MoveTile => tiles::move_tile,
];

/// What is missing here, the back end does as well or better.
fn ocml(LibraryCall { name, ty, .. }: LibraryCall) -> Option<String> {
    let is_instruction =
        matches!(name, "fabs" | "sqrt" | "round" | "rint" | "trunc" | "copysign" | "fma" | "fmax" | "fmin");
    match (name, ty) {
        ("" | "abs" | "sincos" | "isnan" | "isinf" | "isfinite", _) | ("exp" | "log", Type::F32) => None,
        (_, Type::F16 | Type::F32 | Type::F64) if is_instruction => None,
        (_, Type::F16) => Some(format!("__ocml_{name}_f16")),
        (_, Type::F32) => Some(format!("__ocml_{name}_f32")),
        (_, Type::F64) => Some(format!("__ocml_{name}_f64")),
        _ => None,
    }
}

fn registers(query: Query) -> Option<[&'static OpDef; 3]> {
    use rocdl::*;
    Some(match query {
        Query::ThreadId => [&WORKITEM_ID_X, &WORKITEM_ID_Y, &WORKITEM_ID_Z],
        Query::BlockDim => [&WORKGROUP_DIM_X, &WORKGROUP_DIM_Y, &WORKGROUP_DIM_Z],
        Query::BlockId => [&WORKGROUP_ID_X, &WORKGROUP_ID_Y, &WORKGROUP_ID_Z],
        Query::GridDim => [&GRID_DIM_X, &GRID_DIM_Y, &GRID_DIM_Z],
        Query::ClusterId => [&CLUSTER_ID_X, &CLUSTER_ID_Y, &CLUSTER_ID_Z],
        _ => return None,
    })
}

fn mark_kernel(cx: &Context, launch: &Launch, attrs: &mut Vec<NamedAttr>) {
    attrs.push((cx.name(rocdl::KERNEL), Attr::UNIT));
    if let Some(block) = launch.block {
        let threads = block.iter().fold(1i64, |threads, &size| threads.saturating_mul(size));
        attrs.push((cx.name("rocdl.reqd_work_group_size"), cx.dense_array(Type::I32, &block)));
        attrs.push((cx.name("rocdl.flat_work_group_size"), cx.string(format!("{threads},{threads}"))));
    }
}
