//! Float arithmetic that rounds in a direction other than to nearest even, which not every chip can select.
//!
//! The result is computed to nearest in `f64`, with the sign of its error, and then moved if it went the wrong way.

use lowtide_dialects::arith::{FastMath, Rounding};
use lowtide_ir::number::{CastOp, FloatOp, FloatPredicate, IntOp, IntPredicate};
use lowtide_ir::{Op, Result, Type, ValueId};
use lowtide_targets::llvm::{self, intr};

use super::rounding;
use crate::{Lowering, Outputs};

/// Below this, the error of a product or a quotient could underflow.
const TINY: i32 = -900;

/// The nearest `f64`, and a number with the sign of what the exact result exceeds it by. NaN means nothing.
struct Inexact {
    nearest: ValueId,
    error: ValueId,
}

/// `operation` is `None` for a fused multiply-add.
pub fn arithmetic(
    op: Op<'_>,
    out: &mut Lowering<'_>,
    operation: Option<FloatOp>,
    rounding: Rounding,
) -> Result<Outputs> {
    let element = op.results().at(0).ty().element(op.cx);
    let is_narrow = matches!(element, Type::F16 | Type::BF16 | Type::F32);
    if !is_narrow && (element != Type::F64 || operation.is_none() || rounding == Rounding::ToNearestAway) {
        return out.leave(op, format_args!("it cannot round '{}' {}", element.show(op.cx), rounding.word()));
    }
    let result = out.elementwise(op, |out, ty, rows| {
        let wide: Outputs =
            rows.iter().map(|&row| out.cast_lanes(CastOp::FloatResize, row, Type::F64)).collect();
        let inexact = match operation {
            Some(FloatOp::Add) => sum(out, wide[0], wide[1], rounding),
            Some(FloatOp::Sub) => {
                let negated = negate(out, wide[1]);
                sum(out, wide[0], negated, rounding)
            }
            Some(FloatOp::Mul) => product(out, wide[0], wide[1]),
            Some(_) => quotient(out, wide[0], wide[1]),
            None => {
                let exact = plain(out, FloatOp::Mul, wide[0], wide[1]);
                sum(out, exact, wide[2], rounding)
            }
        };
        if !is_narrow {
            return Ok(step(out, inexact, rounding));
        }
        let odd = round_to_odd(out, inexact);
        Ok(rounding::truncate(out, odd, ty, rounding))
    })?;
    Ok([result][..].into())
}

fn plain(out: &mut Lowering<'_>, operation: FloatOp, lhs: ValueId, rhs: ValueId) -> ValueId {
    out.float_op(operation, lhs, rhs, FastMath::NONE)
}

fn apply(out: &mut Lowering<'_>, def: &'static lowtide_ir::OpDef, operands: &[ValueId]) -> ValueId {
    out.with_fastmath(def, operands, out.type_of(operands[0]), FastMath::NONE)
}

fn negate(out: &mut Lowering<'_>, value: ValueId) -> ValueId {
    apply(out, llvm::FNeg::def(), &[value])
}

fn is(out: &mut Lowering<'_>, value: ValueId, predicate: FloatPredicate, number: f64) -> ValueId {
    let number = out.float(out.type_of(value), number);
    out.compare_floats(predicate, value, number, FastMath::NONE)
}

/// `2^exponent` where `value` is tiny, and otherwise 1.
fn scale_if_tiny(out: &mut Lowering<'_>, value: ValueId, exponent: i32) -> ValueId {
    let size = apply(out, &intr::FABS, &[value]);
    let is_tiny = is(out, size, FloatPredicate::Olt, 2f64.powi(TINY));
    let [scale, one] = [2f64.powi(exponent), 1.0].map(|number| out.float(out.type_of(value), number));
    out.select(is_tiny, scale, one)
}

fn sum(out: &mut Lowering<'_>, lhs: ValueId, rhs: ValueId, rounding: Rounding) -> Inexact {
    // Terms that cancel give -0 only when rounding downward.
    let nearest = if rounding == Rounding::Downward {
        let negated = negate(out, lhs);
        let difference = plain(out, FloatOp::Sub, negated, rhs);
        negate(out, difference)
    } else {
        plain(out, FloatOp::Add, lhs, rhs)
    };
    let [left_size, right_size] = [lhs, rhs].map(|term| apply(out, &intr::FABS, &[term]));
    let is_left_larger = out.compare_floats(FloatPredicate::Oge, left_size, right_size, FastMath::NONE);
    let larger = out.select(is_left_larger, lhs, rhs);
    let smaller = out.select(is_left_larger, rhs, lhs);
    let added = plain(out, FloatOp::Sub, nearest, larger);
    Inexact { nearest, error: plain(out, FloatOp::Sub, smaller, added) }
}

fn product(out: &mut Lowering<'_>, lhs: ValueId, rhs: ValueId) -> Inexact {
    let nearest = plain(out, FloatOp::Mul, lhs, rhs);
    let scale = scale_if_tiny(out, nearest, 550);
    let [lhs, rhs, halfway] = [lhs, rhs, nearest].map(|value| plain(out, FloatOp::Mul, value, scale));
    let scaled = plain(out, FloatOp::Mul, halfway, scale);
    let negated = negate(out, scaled);
    Inexact { nearest, error: apply(out, &intr::FMA, &[lhs, rhs, negated]) }
}

fn quotient(out: &mut Lowering<'_>, lhs: ValueId, rhs: ValueId) -> Inexact {
    let nearest = plain(out, FloatOp::Div, lhs, rhs);
    let scale = scale_if_tiny(out, lhs, 200);
    let [dividend, scaled] = [lhs, nearest].map(|value| plain(out, FloatOp::Mul, value, scale));
    let negated = negate(out, scaled);
    let remainder = apply(out, &intr::FMA, &[negated, rhs, dividend]);
    let opposite = negate(out, remainder);
    let is_negative = is(out, rhs, FloatPredicate::Olt, 0.0);
    Inexact { nearest, error: out.select(is_negative, opposite, remainder) }
}

/// The bits of the nearest value, whether the exact one is closer to zero, and whether it is further from it.
fn position(out: &mut Lowering<'_>, inexact: &Inexact) -> [ValueId; 3] {
    let bits = out.cast_lanes(CastOp::Bitcast, inexact.nearest, Type::I64);
    let is_negative = out.compare_with(IntPredicate::Slt, bits, 0);
    let [is_below, is_above] =
        [FloatPredicate::Olt, FloatPredicate::Ogt].map(|side| is(out, inexact.error, side, 0.0));
    [bits, out.select(is_negative, is_above, is_below), out.select(is_negative, is_below, is_above)]
}

fn step(out: &mut Lowering<'_>, inexact: Inexact, rounding: Rounding) -> ValueId {
    let [bits, is_inside, _] = position(out, &inexact);
    let moves = match rounding {
        Rounding::Downward => is(out, inexact.error, FloatPredicate::Olt, 0.0),
        Rounding::Upward => is(out, inexact.error, FloatPredicate::Ogt, 0.0),
        _ => is_inside,
    };
    let [inwards, outwards] = [IntOp::Sub, IntOp::Add].map(|direction| out.int_op_by(direction, bits, 1));
    let neighbour = out.select(is_inside, inwards, outwards);
    let bits = out.select(moves, neighbour, bits);
    out.bitcast(bits, out.type_of(inexact.nearest))
}

/// Of the two values around an inexact result, the one whose last bit is set. Narrowing that rounds only once.
fn round_to_odd(out: &mut Lowering<'_>, inexact: Inexact) -> ValueId {
    let [bits, is_inside, is_outside] = position(out, &inexact);
    let inwards = out.int_op_by(IntOp::Sub, bits, 1);
    let truncated = out.select(is_inside, inwards, bits);
    let odd = out.int_op_by(IntOp::Or, truncated, 1);
    let is_inexact = out.or(is_inside, is_outside);
    let bits = out.select(is_inexact, odd, bits);
    out.bitcast(bits, out.type_of(inexact.nearest))
}
