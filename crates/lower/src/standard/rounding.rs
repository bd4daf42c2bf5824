//! Narrowing a float in a direction other than to nearest even, which neither back end can select.

use lowtide_dialects::arith::{FastMath, Rounding};
use lowtide_ir::number::{CastOp, FloatOp, FloatPredicate, IntOp, IntPredicate};
use lowtide_ir::{Type, ValueId};

use crate::Lowering;

/// Rounds to nearest, then steps to the neighbouring value if that went the wrong way.
pub fn truncate(out: &mut Lowering<'_>, value: ValueId, ty: Type, rounding: Rounding) -> ValueId {
    let cx = out.cx;
    let wide = out.type_of(value);
    let int = cx.int_type(ty.element(cx).bit_width(cx).unwrap_or(0));
    let nearest = out.cast(CastOp::FloatResize, value, ty);
    let back = out.cast(CastOp::FloatResize, nearest, wide);
    let bits = out.cast_lanes(CastOp::Bitcast, nearest, int);
    let is_negative = out.compare_with(IntPredicate::Slt, bits, 0);
    let [too_high, too_low] = [FloatPredicate::Ogt, FloatPredicate::Olt]
        .map(|side| out.compare_floats(side, back, value, FastMath::NONE));
    let outwards = out.int_op_by(IntOp::Add, bits, 1);
    let inwards = out.int_op_by(IntOp::Sub, bits, 1);

    let (steps, neighbour) = match rounding {
        Rounding::Downward => (too_high, out.select(is_negative, outwards, inwards)),
        Rounding::Upward => (too_low, out.select(is_negative, inwards, outwards)),
        Rounding::TowardZero => (out.select(is_negative, too_low, too_high), inwards),
        Rounding::ToNearestAway | Rounding::ToNearestEven => {
            let further = out.bitcast(outwards, ty);
            let further = out.cast(CastOp::FloatResize, further, wide);
            let below = out.float_op(FloatOp::Sub, value, back, FastMath::NONE);
            let above = out.float_op(FloatOp::Sub, further, value, FastMath::NONE);
            (out.compare_floats(FloatPredicate::Oeq, below, above, FastMath::NONE), outwards)
        }
    };
    let bits = out.select(steps, neighbour, bits);
    out.bitcast(bits, ty)
}
