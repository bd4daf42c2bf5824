//! The casts that LLVM 22 gets wrong.

use lowtide_ir::number::{CastOp, IntOp};
use lowtide_ir::{Op, Result, Type, ValueId};
use lowtide_targets::llvm::{self, intr};

use super::lanes;
use crate::{Lowering, Outputs, Rule, rules};

pub static CASTS: &[Rule] = rules![llvm::Cast => cast, llvm::UnsignedCast => cast];

/// Fewer than an `f32` holds, and at least two more than a `bf16` does.
const KEPT_BITS: i64 = 22;

pub fn is_int_to_bf16(op: Op<'_>) -> bool {
    [&llvm::SITOFP, &llvm::UITOFP].contains(&op.def()) && op.results().at(0).ty().element(op.cx) == Type::BF16
}

fn cast(op: Op<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    if op.def() == &llvm::BITCAST {
        return lanes::bitcast(op, out);
    }
    if !is_int_to_bf16(op) {
        return lanes::lanewise(op, out);
    }
    let input = out.value(op.operands().at(0));
    let is_signed = op.def() == &llvm::SITOFP;
    out.map_lanes(&[op.results().at(0).ty()], &[input], |out, lane| {
        Ok([to_bf16(out, lane[0], is_signed)][..].into())
    })
}

/// LLVM goes by way of `f32`, which rounds twice, and takes a signed `i1` for unsigned.
fn to_bf16(out: &mut Lowering<'_>, mut value: ValueId, is_signed: bool) -> ValueId {
    let width = i64::from(out.type_of(value).bit_width(out.cx).unwrap_or(0));
    if width == 1 {
        let [set, clear] =
            [if is_signed { -1.0 } else { 1.0 }, 0.0].map(|number| out.float(Type::BF16, number));
        return out.select(value, set, clear);
    }
    if width > KEPT_BITS + 2 {
        value = round_to_odd(out, value, width, is_signed);
    }
    out.cast(if is_signed { CastOp::SignedToFloat } else { CastOp::UnsignedToFloat }, value, Type::BF16)
}

/// Clears all but the leading bits, and sets the last of those if any were lost. Only the last rounding then counts.
fn round_to_odd(out: &mut Lowering<'_>, value: ValueId, width: i64, is_signed: bool) -> ValueId {
    let ty = out.type_of(value);
    let mut magnitude = value;
    if is_signed {
        let sign = out.int_op_by(IntOp::ShrS, value, width - 1);
        magnitude = out.int_op(IntOp::Xor, value, sign);
    }
    let magnitude = out.int_op_by(IntOp::Or, magnitude, 1);
    let zeros =
        out.op(&intr::CTLZ).operand(magnitude).set(intr::CountZeros::SLOT.is_zero_poison, true).result(ty);
    let ones = out.int(ty, -1);
    let below_kept = out.int_op_by(IntOp::ShrU, ones, KEPT_BITS);
    let lost = out.int_op(IntOp::ShrU, below_kept, zeros);
    let low = out.and(value, lost);
    let carried = out.add(low, lost);
    let marked = out.or(value, carried);
    let kept = out.int_op(IntOp::Xor, lost, ones);
    out.and(marked, kept)
}
