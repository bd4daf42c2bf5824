//! The nvvm ops that flang emits for threads, warps and barriers.
//!
//! `warpsize` is 32 in flang's output, so on AMD a wave of 64 lanes is two warps.

use lowtide_ir::number::{CastOp, IntOp, IntPredicate};
use lowtide_ir::{Op, Result, Type, ValueId};
use lowtide_lower::{Count, Lowering, Outputs, Rule, rules};
use lowtide_targets::llvm::{self, Access, AtomicOp, Ordering};
use lowtide_targets::nvvm::{self, BarrierReduction, MatchKind, MemoryScope, VoteKind};
use lowtide_targets::rocdl;

use crate::passes::predefined::VARIABLES;

const WARP_SIZE: i64 = 32;

/// The vendor's table knows the register, and what the kernel's launches say of its value.
pub static REGISTERS: &[Rule] = rules![nvvm::Register => register];

pub static NVVM_ON_AMD: &[Rule] = rules![
    nvvm::Barrier0 => barrier,
    nvvm::Barrier => counting_barrier,
    nvvm::WarpBarrier => warp_barrier,
    nvvm::MemoryBarrier => memory_barrier,
    nvvm::Vote => vote,
    nvvm::Match => match_lanes,
];

fn register(op: nvvm::Register<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let read = VARIABLES.iter().find_map(|variable| {
        Some((variable.query, variable.registers.iter().position(|&def| def == op.def())?))
    });
    match read.filter(|_| op.result().ty() == Type::I32) {
        Some((query, axis)) => Ok([out.in_block(query, axis)][..].into()),
        None => out.copy(*op),
    }
}

fn barrier(_: Op<'_>, out: &mut Lowering<'_>) -> Result<()> {
    (out.target().barrier)(out);
    Ok(())
}

/// No scope is the whole system.
fn fence(out: &mut Lowering<'_>, ordering: Ordering, scope: Option<&str>) {
    let slot = llvm::Fence::SLOT;
    let scope = scope.map(|scope| out.cx.name(scope));
    out.op(llvm::Fence::def()).set(slot.ordering, ordering).set_maybe(slot.syncscope, scope).emit();
}

fn memory_barrier(op: nvvm::MemoryBarrier<'_>, out: &mut Lowering<'_>) -> Result<()> {
    let scope = match op.scope() {
        MemoryScope::Block => Some("workgroup"),
        MemoryScope::Cluster | MemoryScope::Gpu => Some("agent"),
        MemoryScope::System => None,
    };
    fence(out, Ordering::SeqCst, scope);
    Ok(())
}

/// The lanes of a wave run in step, so only the compiler has to be held back.
fn warp_barrier(_: Op<'_>, out: &mut Lowering<'_>) -> Result<()> {
    let name = out.cx.name("llvm.amdgcn.wave.barrier");
    fence(out, Ordering::Release, Some("wavefront"));
    out.op(llvm::CallIntrinsic::def()).set(llvm::CallIntrinsic::SLOT.intrinsic, name).emit();
    fence(out, Ordering::Acquire, Some("wavefront"));
    Ok(())
}

/// Counts in workgroup memory. The first barrier keeps a thread that comes round again from clearing the count early.
fn counting_barrier(op: nvvm::Barrier<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let (Some((reduction, predicate)), Some(_)) = (op.reduction().zip(op.predicate()), op.result()) else {
        return out.copy(*op);
    };
    let counter = out.workgroup_array(Type::I32, 1, None);
    let predicate = out.value(predicate);
    let zero = out.i32(0);
    let thread = out.linear_thread_id();
    let barrier = out.target().barrier;
    barrier(out);
    let is_first = out.compare_with(IntPredicate::Eq, thread, 0);
    out.if_then(is_first, &[], |out| {
        out.store(zero, counter, Access::default());
        Ok(Outputs::new())
    })?;
    barrier(out);
    let counts = out.compare_with(
        if reduction == BarrierReduction::And { IntPredicate::Eq } else { IntPredicate::Ne },
        predicate,
        0,
    );
    let added = out.cast(CastOp::UnsignedResize, counts, Type::I32);
    let slot = llvm::AtomicRmw::SLOT;
    let scope = op.cx.name("workgroup");
    let update =
        out.op(llvm::AtomicRmw::def()).operands(&[counter, added]).set(slot.operation, AtomicOp::Add);
    update.set(slot.ordering, Ordering::Monotonic).set(slot.syncscope, scope).result(Type::I32);
    barrier(out);
    let count = out.load(Type::I32, counter, Access::default());
    let answer = match reduction {
        BarrierReduction::Count => count,
        BarrierReduction::And => out.compare_with(IntPredicate::Eq, count, 0),
        BarrierReduction::Or => out.compare_with(IntPredicate::Ne, count, 0),
    };
    Ok([out.cast(CastOp::UnsignedResize, answer, Type::I32)][..].into())
}

/// The lanes among `members` of this lane's warp for which the predicate holds.
fn ballot(out: &mut Lowering<'_>, members: ValueId, predicate: ValueId) -> ValueId {
    let wave = out.cx.int_type(out.most_lanes());
    let mut lanes = out.op(rocdl::Ballot::def()).operand(predicate).result(wave);
    if wave != Type::I32 {
        let lane = (out.target().lane_id)(out, None);
        let first = out.int_op_by(IntOp::And, lane, -WARP_SIZE);
        let first = out.cast(CastOp::UnsignedResize, first, wave);
        lanes = out.int_op(IntOp::ShrU, lanes, first);
    }
    let lanes = out.cast(CastOp::UnsignedResize, lanes, Type::I32);
    out.and(lanes, members)
}

fn taking_part(out: &mut Lowering<'_>, members: ValueId) -> ValueId {
    let here = out.int(Type::I1, 1);
    ballot(out, members, here)
}

fn vote(op: nvvm::Vote<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let members = out.value(op.mask());
    let predicate = out.value(op.predicate());
    let ayes = ballot(out, members, predicate);
    let is_unanimous = |out: &mut Lowering<'_>| {
        let voters = taking_part(out, members);
        out.compare(IntPredicate::Eq, ayes, voters)
    };
    Ok(match op.kind() {
        VoteKind::Ballot => ayes,
        VoteKind::Any => out.compare_with(IntPredicate::Ne, ayes, 0),
        VoteKind::All => is_unanimous(out),
        VoteKind::Uniform => {
            let all = is_unanimous(out);
            let none = out.compare_with(IntPredicate::Eq, ayes, 0);
            out.or(all, none)
        }
    })
}

/// One ballot for each bit of the value strikes out the lanes that differ in it.
fn match_lanes(op: nvvm::Match<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let members = out.value(op.mask());
    let value = out.value(op.value());
    let ty = op.value().ty();
    let voters = taking_part(out, members);
    let width = if ty == Type::I32 { 32 } else { 64 };
    let bits =
        Count { start: out.int(ty, 0), end: out.int(ty, width), step: out.int(ty, 1), unsigned: false };
    let equal = out.counted_loop(bits, &[voters], |out, bit, equal| {
        let shifted = out.int_op(IntOp::ShrU, value, bit);
        let is_set = out.cast(CastOp::UnsignedResize, shifted, Type::I1);
        let set = ballot(out, members, is_set);
        let clear = out.int_op_by(IntOp::Xor, set, -1);
        let alike = out.select(is_set, set, clear);
        Ok([out.and(equal[0], alike)][..].into())
    })?[0];
    if op.kind() == MatchKind::Any {
        return Ok(equal);
    }
    let all_agree = out.compare(IntPredicate::Eq, equal, voters);
    let none = out.i32(0);
    let lanes = out.select(all_agree, members, none);
    Ok(out.aggregate(op.result().ty(), &[lanes, all_agree]))
}
