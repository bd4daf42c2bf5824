//! Rules for nvgpu. Some emit nvvm ops that [`crate::nvidia::INLINE_PTX`] then spells out.

mod copies;
mod floats;
mod mbarrier;
mod mma;
mod tma;
mod warpgroup;

use lowtide_ir::number::CastOp;
use lowtide_ir::{Context, NewOp, Op, OpDef, Result, Type, Value, ValueId};
use lowtide_targets::{features_needed, llvm, nvgpu, nvvm};

use crate::{Lowering, Outputs, Rule, rules};

pub static DEVICE: &[Rule] = rules![
    nvgpu::LoadMatrix => mma::load,
    nvgpu::Mma => mma::dense,
    nvgpu::SparseMma => mma::sparse,
    nvgpu::AsyncCopy => copies::copy,
    nvgpu::CommitCopies => copies::commit,
    nvgpu::WaitForCopies => copies::wait,
    nvgpu::CreateMbarriers => mbarrier::create,
    nvgpu::MbarrierAddress => mbarrier::get,
    nvgpu::InitMbarrier => mbarrier::init,
    nvgpu::Arrive => mbarrier::arrive,
    nvgpu::ArriveIncomplete => mbarrier::arrive_incomplete,
    nvgpu::ArriveExpecting => mbarrier::arrive_expecting,
    nvgpu::TestWait => mbarrier::test_wait,
    nvgpu::WaitForParity => mbarrier::wait_for_parity,
    nvgpu::FenceTensorMap => tma::fence,
    nvgpu::PrefetchTensorMap => tma::prefetch,
    nvgpu::TensorLoad => tma::load,
    nvgpu::TensorStore => tma::store,
    nvgpu::DescribeMatrix => warpgroup::describe,
    nvgpu::ZeroAccumulator => warpgroup::zero,
    nvgpu::GroupMma => warpgroup::multiply,
    nvgpu::StoreAccumulator => warpgroup::store,
    nvgpu::Reciprocal => floats::reciprocal,
    nvgpu::ExtF => floats::extend,
    nvgpu::TruncF => floats::truncate,
];

pub static HOST: &[Rule] = rules![nvgpu::CreateTensorMap => tma::create_map];

/// The llvm type for one of the dialect's. Host code has them too, to pass them to a kernel.
pub fn convert_type(cx: &Context, ty: Type) -> Option<Type> {
    if let Some(group) = nvgpu::MbarrierGroup::of_type(cx, ty) {
        let is_shared = nvgpu::is_shared(cx, Some(group.space()));
        Some(llvm::pointer(cx, if is_shared { nvvm::SHARED_SPACE } else { nvvm::GENERIC_SPACE }))
    } else if let Some(accumulator) = nvgpu::Accumulator::of_type(cx, ty) {
        warpgroup::accumulator_type(cx, accumulator.matrix())
    } else if nvgpu::TensorMap::of_type(cx, ty).is_some() {
        Some(llvm::pointer(cx, nvvm::GENERIC_SPACE))
    } else if nvgpu::MatrixDescriptor::of_type(cx, ty).is_some() || ty == nvgpu::phase_token(cx) {
        Some(Type::I64)
    } else {
        (ty == nvgpu::copy_token(cx)).then_some(Type::I32)
    }
}

/// Emits an nvvm op for `source`, which is refused if the instruction has no such form or the chip lacks it.
fn instruction(
    source: Op<'_>,
    out: &mut Lowering<'_>,
    def: &'static OpDef,
    results: &[Type],
    build: impl FnOnce(NewOp<'_>) -> NewOp<'_>,
) -> Result<Outputs> {
    let id = build(out.op(def)).finish(results);
    let new = out.body.op(source.cx, id);
    (def.verify)(new)
        .map_err(|error| source.error(format_args!("has no instruction: {}", error.message())))?;
    out.require(source, features_needed(new))?;
    Ok(new.results().ids.into())
}

/// An index as the `i32` that instructions take.
fn word(out: &mut Lowering<'_>, index: Value<'_>) -> ValueId {
    let index = out.value(index);
    out.cast(CastOp::SignedResize, index, Type::I32)
}

fn optional(out: &mut Lowering<'_>, operand: Option<Value<'_>>) -> Outputs {
    operand.map(|operand| out.value(operand)).into_iter().collect()
}
