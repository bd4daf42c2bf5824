//! Rules for the ops whose intrinsics came after LLVM 22. `compile` and `run` apply them with all the others.

use lowtide_dialects::arith::FastMath;
use lowtide_ir::number::{CastOp, FloatOp, IntOp, IntPredicate};
use lowtide_ir::{Op, Result, Type, ValueId};
use lowtide_targets::llvm::{self, AtomicOp, intr};
use lowtide_targets::rocdl;

use crate::memref::access::exchange_loop;
use crate::{Lowering, Outputs, Rule, rules};

pub static LATER_OPS: &[&[Rule]] = &[crate::nvidia::LATER_PTX, RULES];

static RULES: &[Rule] = rules![
    rocdl::ScalarBufferLoad => scalar_buffer_load,
    intr::IntPair[&intr::SMULH, &intr::UMULH] => high_half,
    intr::IntPair[&intr::PDEP, &intr::PEXT] => move_bits,
    intr::FloatReduction[&intr::REDUCE_FMAXIMUMNUM, &intr::REDUCE_FMINIMUMNUM] => reduce,
    llvm::AtomicRmw => update,
];

/// The operation of an atomic update that LLVM 22 lacks.
pub fn later_update(op: Op<'_>) -> Option<FloatOp> {
    match op.to::<llvm::AtomicRmw>()?.operation() {
        AtomicOp::FMaximumNum => Some(FloatOp::MaximumNum),
        AtomicOp::FMinimumNum => Some(FloatOp::MinimumNum),
        _ => None,
    }
}

fn update(op: llvm::AtomicRmw<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let Some(operation) = later_update(*op) else { return out.copy(*op) };
    let [address, value] = [op.address(), op.value()].map(|operand| out.value(operand));
    let combine = |out: &mut Lowering<'_>, old| Ok(out.float_op(operation, old, value, FastMath::NONE));
    Ok([exchange_loop(out, op.value().ty(), address, op.ordering(), op.syncscope(), combine)?][..].into())
}

fn high_half(op: intr::IntPair<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let resize = if op.def() == &intr::SMULH { CastOp::SignedResize } else { CastOp::UnsignedResize };
    let ty = op.result().ty();
    let width = ty.element(op.cx).bit_width(op.cx).unwrap_or(0);
    let [lhs, rhs] = [op.lhs(), op.rhs()].map(|factor| {
        let factor = out.value(factor);
        out.cast_lanes(resize, factor, op.cx.int_type(2 * width))
    });
    let product = out.mul(lhs, rhs);
    let high = out.int_op_by(IntOp::ShrU, product, width.into());
    Ok(out.cast(resize, high, ty))
}

/// Pairs each set bit of the mask, from the lowest, with the next of the low bits.
fn move_bits(op: intr::IntPair<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let value = out.value(op.lhs());
    let mut mask = out.value(op.rhs());
    let zero = out.int_like(value, 0);
    let mut low = out.int_like(value, 1);
    let mut result = zero;
    for _ in 0..op.result().ty().element(op.cx).bit_width(op.cx).unwrap_or(0) {
        let negated = out.sub(zero, mask);
        let masked = out.and(mask, negated);
        let [from, to] = if op.def() == &intr::PDEP { [low, masked] } else { [masked, low] };
        let bit = out.and(value, from);
        let is_set = out.compare_with(IntPredicate::Ne, bit, 0);
        let moved = out.select(is_set, to, zero);
        result = out.or(result, moved);
        mask = out.int_op(IntOp::Xor, mask, masked);
        low = out.add(low, low);
    }
    Ok(result)
}

fn reduce(op: intr::FloatReduction<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let def = if op.def() == &intr::REDUCE_FMAXIMUMNUM { &intr::MAXIMUMNUM } else { &intr::MINIMUMNUM };
    let vector = out.value(op.vector());
    let mut total = out.lane(vector, 0);
    for lane in 1..op.vector().ty().shape(op.cx)[0] {
        let lane = out.lane(vector, lane);
        let pair = out.op(def).operands(&[total, lane]);
        total = pair.set(intr::FloatPair::SLOT.fastmath, op.fastmath()).result(op.result().ty());
    }
    Ok(total)
}

/// LLVM 22 takes the descriptor only as four words.
fn scalar_buffer_load(op: rocdl::ScalarBufferLoad<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let cx = op.cx;
    let buffer = out.value(op.buffer());
    let bits = out.op(&llvm::PTRTOINT).operand(buffer).result(cx.int_type(128));
    let words = out.cast(CastOp::Bitcast, bits, cx.vector_type(&[4], Type::I32));
    let arguments = [words, out.value(op.offset()), out.i32(op.policy())];
    let call = out.op(llvm::CallIntrinsic::def()).operands(&arguments);
    let name = cx.name("llvm.amdgcn.s.buffer.load");
    Ok(call.set(llvm::CallIntrinsic::SLOT.intrinsic, name).result(op.result().ty()))
}
