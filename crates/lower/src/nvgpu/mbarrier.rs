//! A group of mbarriers is a pointer to an array of `i64` in shared memory.

use lowtide_ir::number::CastOp;
use lowtide_ir::{Result, Type, Value, ValueId};
use lowtide_targets::chips::Features;
use lowtide_targets::llvm::{self, NoWrap};
use lowtide_targets::{nvgpu, nvvm};

use super::{instruction, optional, word};
use crate::{Lowering, Outputs};

pub fn create(op: nvgpu::CreateMbarriers<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    out.require(*op, Features::SM_80)?;
    let count = nvgpu::MbarrierGroup::of_value(op.barriers()).count();
    let first = out.workgroup_array(Type::I64, count as u64, Some(8));
    let space = llvm::address_space(op.cx, out.convert_type(op.barriers().ty())?);
    Ok(out.to_address_space(first, space.unwrap_or(nvvm::SHARED_SPACE)))
}

/// As a pointer to shared memory.
pub fn address(out: &mut Lowering<'_>, group: Value<'_>, index: Value<'_>) -> ValueId {
    let first = out.value(group);
    let index = out.value(index);
    let first = out.to_address_space(first, nvvm::SHARED_SPACE);
    out.advance(first, Type::I64, index, NoWrap::NONE)
}

pub fn get(op: nvgpu::MbarrierAddress<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let barrier = address(out, op.barriers(), op.index());
    Ok(out.op(&llvm::PTRTOINT).operand(barrier).result(op.address().ty()))
}

pub fn init(op: nvgpu::InitMbarrier<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let operands = [address(out, op.barriers(), op.index()), word(out, op.count())];
    let predicate = optional(out, op.predicate());
    instruction(*op, out, nvvm::MbarrierInit::def(), &[], |new| new.operands(&operands).operands(&predicate))
}

pub fn arrive(op: nvgpu::Arrive<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let barrier = address(out, op.barriers(), op.index());
    instruction(*op, out, &nvvm::MBARRIER_ARRIVE, &[Type::I64], |new| new.operand(barrier))
}

pub fn arrive_incomplete(op: nvgpu::ArriveIncomplete<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let operands = [address(out, op.barriers(), op.index()), word(out, op.count())];
    instruction(*op, out, &nvvm::ARRIVE_NOCOMPLETE, &[Type::I64], |new| new.operands(&operands))
}

pub fn arrive_expecting(op: nvgpu::ArriveExpecting<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let operands = [address(out, op.barriers(), op.index()), word(out, op.bytes())];
    let predicate = optional(out, op.predicate());
    instruction(*op, out, nvvm::ArriveExpecting::def(), &[], |new| {
        new.operands(&operands).operands(&predicate)
    })
}

pub fn test_wait(op: nvgpu::TestWait<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let operands = [address(out, op.barriers(), op.index()), out.value(op.token())];
    instruction(*op, out, nvvm::TestWait::def(), &[Type::I1], |new| new.operands(&operands))
}

pub fn wait_for_parity(op: nvgpu::WaitForParity<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    out.require(*op, Features::SM_90)?;
    let barrier = address(out, op.barriers(), op.index());
    let parity = out.value(op.parity());
    let operands = [barrier, out.cast(CastOp::UnsignedResize, parity, Type::I32), word(out, op.ticks())];
    instruction(*op, out, nvvm::WaitForParity::def(), &[], |new| new.operands(&operands))
}
