//! The barriers of gfx1250 that live in workgroup memory, each as one `i64`.

use lowtide_ir::number::{CastOp, IntOp};
use lowtide_ir::{Op, Result, Type, Value, ValueId, Values};
use lowtide_targets::amdgpu::{self, INIT_COUNT, PENDING_COUNT};
use lowtide_targets::chips::Features;
use lowtide_targets::llvm::{self, Ordering};
use lowtide_targets::rocdl;

use super::instructions::require;
use crate::Lowering;

const ALIGNMENT: i64 = 8;
const SCOPE: &str = "workgroup";

fn address(op: Op<'_>, out: &mut Lowering<'_>, barriers: Value<'_>, indices: Values<'_>) -> Result<ValueId> {
    require(op, out, Features::GFX1250)?;
    let indices = out.values(indices);
    out.element_address(barriers, &indices, true)
}

pub fn init(op: amdgpu::BarrierInit<'_>, out: &mut Lowering<'_>) -> Result<()> {
    let address = address(*op, out, op.barriers(), op.indices())?;
    // The phase changes when the pending count falls below zero.
    let participants = out.value(op.participants());
    let count = out.int_op_by(IntOp::Sub, participants, 1);
    let count = out.int_op_by(IntOp::And, count, (1 << PENDING_COUNT.bits) - 1);
    let pending = out.cast(CastOp::UnsignedResize, count, Type::I64);
    let initial = out.int_op_by(IntOp::Shl, pending, INIT_COUNT.first_bit.into());
    let state = out.or(initial, pending);
    let slot = llvm::Store::SLOT;
    let store = out.op(llvm::Store::def()).operands(&[state, address]).set(slot.alignment, ALIGNMENT);
    store.set(slot.ordering, Ordering::Release).set(slot.syncscope, op.cx.name(SCOPE)).emit();
    Ok(())
}

pub fn poll(op: amdgpu::BarrierPoll<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let address = address(*op, out, op.barriers(), op.indices())?;
    let slot = llvm::Load::SLOT;
    let load = out.op(llvm::Load::def()).operand(address).set(slot.alignment, ALIGNMENT);
    Ok(load.set(slot.ordering, Ordering::Acquire).set(slot.syncscope, op.cx.name(SCOPE)).result(Type::I64))
}

pub fn arrive(op: amdgpu::BarrierArrive<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let operands = [address(*op, out, op.barriers(), op.indices())?, out.value(op.count())];
    Ok(out.op(&rocdl::DS_BARRIER_ARRIVE).operands(&operands).result(Type::I64))
}

pub fn arrive_async(op: amdgpu::BarrierArriveAsync<'_>, out: &mut Lowering<'_>) -> Result<()> {
    let address = address(*op, out, op.barriers(), op.indices())?;
    out.op(&rocdl::DS_ASYNC_BARRIER_ARRIVE).operand(address).emit();
    Ok(())
}

pub fn field(op: amdgpu::BarrierField<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let state = out.value(op.state());
    let shifted = out.int_op_by(IntOp::ShrU, state, op.row().first_bit.into());
    let bits = out.int_op_by(IntOp::And, shifted, (1 << op.row().bits) - 1);
    Ok(out.cast(CastOp::UnsignedResize, bits, op.result().ty()))
}
