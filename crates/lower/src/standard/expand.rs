//! Arith ops as simpler arith ops, for the `arith-expand` pass.

use lowtide_dialects::arith::{self, FastMath};
use lowtide_ir::number::{CastOp, FloatFormat, FloatOp, FloatPredicate, IntOp, IntPredicate};
use lowtide_ir::{Op, Result, ValueId};

use super::small_floats;
use crate::{Lowering, Outputs, Rule, rules};

pub static ARITH: &[Rule] = rules![
    arith::IntBinary[&arith::CEILDIVSI, &arith::CEILDIVUI, &arith::FLOORDIVSI] => divide,
    arith::IntBinary[&arith::MAXSI, &arith::MAXUI, &arith::MINSI, &arith::MINUI] => int_extreme,
    arith::FloatBinary[&arith::MAXIMUMF, &arith::MINIMUMF, &arith::MAXNUMF, &arith::MINNUMF] => float_extreme,
];

/// Casts from and to the formats in `Options::expanded_floats`.
pub static FLOAT_CASTS: &[Rule] = rules![arith::ExtF => extend, arith::TruncF => truncate];

fn divide(op: arith::IntBinary<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let operands = out.values(op.operands());
    Ok(out.rounded_division(*op.row(), operands[0], operands[1]))
}

fn int_extreme(op: arith::IntBinary<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let predicate = match op.row() {
        IntOp::MaxS => IntPredicate::Sgt,
        IntOp::MaxU => IntPredicate::Ugt,
        IntOp::MinS => IntPredicate::Slt,
        _ => IntPredicate::Ult,
    };
    let lhs = out.value(op.lhs());
    let rhs = out.value(op.rhs());
    let lhs_wins = out.compare(predicate, lhs, rhs);
    Ok(out.select(lhs_wins, lhs, rhs))
}

fn float_extreme(op: arith::FloatBinary<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let lhs = out.value(op.lhs());
    let rhs = out.value(op.rhs());
    let ty = op.result().ty();
    let is_max = matches!(op.row(), FloatOp::Maximum | FloatOp::MaxNum);
    let lhs_wins = out.compare_floats(
        if is_max { FloatPredicate::Ugt } else { FloatPredicate::Ult },
        lhs,
        rhs,
        FastMath::NONE,
    );
    let mut result = out.select(lhs_wins, lhs, rhs);
    let passes_nan = matches!(op.row(), FloatOp::Maximum | FloatOp::Minimum);
    if passes_nan {
        // Equal values differ at most in the sign of a zero.
        let int = op.cx.int_type(ty.element(op.cx).bit_width(op.cx).unwrap_or(0));
        let [lhs_bits, rhs_bits] = [lhs, rhs].map(|side| out.cast_lanes(CastOp::Bitcast, side, int));
        let bits = out.int_op(if is_max { IntOp::And } else { IntOp::Or }, lhs_bits, rhs_bits);
        let of_equals = out.bitcast(bits, ty);
        let are_equal = out.compare_floats(FloatPredicate::Oeq, lhs, rhs, FastMath::NONE);
        result = out.select(are_equal, of_equals, result);
    }
    let rhs_is_nan = out.compare_floats(FloatPredicate::Uno, rhs, rhs, FastMath::NONE);
    if passes_nan {
        return Ok(out.select(rhs_is_nan, rhs, result));
    }
    let lhs_is_nan = out.compare_floats(FloatPredicate::Uno, lhs, lhs, FastMath::NONE);
    Ok(out.select(lhs_is_nan, rhs, result))
}

fn expanded_format(op: Op<'_>, out: &Lowering<'_>, end: lowtide_ir::Value<'_>) -> Option<FloatFormat> {
    end.ty()
        .element(op.cx)
        .float_format(op.cx)
        .filter(|&format| out.options.expanded_floats >> format as u32 & 1 == 1)
}

fn extend(op: arith::ExtF<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let Some(format) = expanded_format(*op, out, op.input()) else { return out.copy(*op) };
    let input = out.value(op.input());
    let bits = out.cast_lanes(CastOp::Bitcast, input, op.cx.int_type(format.width()));
    let value = small_floats::decode(out, format, bits);
    Ok([out.cast(CastOp::FloatResize, value, op.result().ty())][..].into())
}

fn truncate(op: arith::TruncF<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let Some(format) = expanded_format(*op, out, op.result()).filter(|_| op.rounding().is_none()) else {
        return out.copy(*op);
    };
    let input = out.value(op.input());
    let bits = small_floats::encode(out, format, input);
    Ok([out.bitcast(bits, op.result().ty())][..].into())
}
