//! Floats that LLVM has no type for, converted and computed with through their bits.

use lowtide_dialects::arith::FastMath;
use lowtide_ir::number::IntOp::{Add, And, MaxS, MinS, Shl, ShrU, Sub};
use lowtide_ir::number::{CastOp, FloatFormat, FloatOp, IntPredicate};
use lowtide_ir::{Type, ValueId};

use crate::Lowering;

/// Whether values of the format are held as integers in the llvm dialect.
pub fn is_small(format: FloatFormat) -> bool {
    format.width() <= 8
}

/// Turns the bits of `format`, held in an integer of its width, into an `f32`.
pub fn decode(out: &mut Lowering<'_>, format: FloatFormat, bits: ValueId) -> ValueId {
    let bits = out.cast_lanes(CastOp::UnsignedResize, bits, Type::I32);
    let as_f32 = |value: f64| i64::from((value as f32).to_bits());
    let mut result;
    if format == FloatFormat::BF16 {
        result = out.int_op_by(Shl, bits, 16);
    } else if format == FloatFormat::F8E8M0FNU {
        result = out.int_op_by(Shl, bits, 23);
        for special in [0, 0xFF] {
            result = replace_if(
                out,
                IntPredicate::Eq,
                bits,
                special,
                as_f32(format.decode(special as u128)),
                result,
            );
        }
    } else {
        let sign_bit = 1 << (format.width() - 1);
        let mantissa = i64::from(format.mantissa_bits());
        let magnitude = out.int_op_by(And, bits, sign_bit - 1);
        let shifted = out.int_op_by(Shl, magnitude, 23 - mantissa);
        let normal = out.int_op_by(Add, shifted, as_f32(format.decode(1 << mantissa)) - (1 << 23));

        let steps = out.cast_lanes(CastOp::UnsignedToFloat, magnitude, Type::F32);
        let step = out.float(out.type_of(steps), format.decode(1));
        let subnormal = out.float_op(FloatOp::Mul, steps, step, FastMath::NONE);
        let subnormal = out.cast_lanes(CastOp::Bitcast, subnormal, Type::I32);
        let is_subnormal = out.compare_with(IntPredicate::Ult, magnitude, 1 << mantissa);
        result = out.select(is_subnormal, subnormal, normal);

        // Infinity, if there is one, and then the NaNs follow the largest value.
        for special in (largest(format) + 1..sign_bit).take(2) {
            let value = as_f32(format.decode(special as u128));
            result = replace_if(out, IntPredicate::Uge, magnitude, special, value, result);
        }
        if format.decode(sign_bit as u128).is_nan() {
            result = replace_if(out, IntPredicate::Eq, bits, sign_bit, as_f32(f64::NAN), result);
        }
        let sign = out.int_op_by(And, bits, sign_bit);
        let sign = out.int_op_by(Shl, sign, (32 - format.width()).into());
        result = out.or(result, sign);
    }
    out.cast_lanes(CastOp::Bitcast, result, Type::F32)
}

/// Rounds a float to the nearest value of `format`, ties to even, and gives its bits as an integer of its width.
pub fn encode(out: &mut Lowering<'_>, format: FloatFormat, value: ValueId) -> ValueId {
    let cx = out.cx;
    // Narrowing an f64 to f32 first would round twice.
    let is_wide = out.type_of(value).element(cx).bit_width(cx) > Some(32);
    let (float, int, carrier) = if is_wide {
        (Type::F64, Type::I64, FloatFormat::F64)
    } else {
        (Type::F32, Type::I32, FloatFormat::F32)
    };
    let carried = |value: f64| carrier.encode(value) as i64;
    let top = i64::from(carrier.width() - 1);
    let dropped = i64::from(carrier.mantissa_bits() - format.mantissa_bits());

    let value = out.cast_lanes(CastOp::FloatResize, value, float);
    let bits = out.cast_lanes(CastOp::Bitcast, value, int);
    let magnitude = out.int_op_by(And, bits, i64::MAX >> (63 - top));
    let mut result;
    if format == FloatFormat::F8E8M0FNU {
        // The scale of a block is its exponent alone, so the mantissa is dropped and not rounded.
        let exponent = out.int_op_by(ShrU, magnitude, dropped);
        let exponent = out.int_op_by(Sub, exponent, (carried(1.0) >> dropped) - 127);
        let exponent = out.int_op_by(MaxS, exponent, 0);
        result = out.int_op_by(MinS, exponent, 0xFF);
    } else {
        let least_normal = carried(format.decode(1 << format.mantissa_bits()));
        let kept = out.int_op_by(ShrU, magnitude, dropped);
        let is_odd = out.int_op_by(And, kept, 1);
        let rebias = (1 << carrier.mantissa_bits()) - least_normal;
        let nudged = out.int_op_by(Add, magnitude, rebias + (1 << (dropped - 1)) - 1);
        let nudged = out.add(nudged, is_odd);
        let normal = out.int_op_by(ShrU, nudged, dropped);

        // Adding this leaves the number of subnormal steps, rounded, in the low bits.
        let magic = format.decode(1) * 2f64.powi(carrier.mantissa_bits() as i32);
        let absolute = out.cast_lanes(CastOp::Bitcast, magnitude, float);
        let addend = out.float(out.type_of(value), magic);
        let sum = out.float_op(FloatOp::Add, absolute, addend, FastMath::NONE);
        let sum = out.cast_lanes(CastOp::Bitcast, sum, int);
        let subnormal = out.int_op_by(Sub, sum, carried(magic));
        let is_subnormal = out.compare_with(IntPredicate::Ult, magnitude, least_normal);
        let rounded = out.select(is_subnormal, subnormal, normal);

        let special = |value| format.encode(value) as i64;
        result =
            replace_if(out, IntPredicate::Ugt, rounded, largest(format), special(f64::INFINITY), rounded);
        result =
            replace_if(out, IntPredicate::Ugt, magnitude, carried(f64::INFINITY), special(f64::NAN), result);
        let sign = out.int_op_by(ShrU, bits, top);
        let sign = out.int_op_by(Shl, sign, (format.width() - 1).into());
        result = out.or(result, sign);
        if format.encode(-0.0) == 0 {
            result = replace_if(out, IntPredicate::Eq, rounded, 0, 0, result);
        }
    }
    out.cast_lanes(CastOp::UnsignedResize, result, cx.int_type(format.width()))
}

/// The bits of the largest finite value.
fn largest(format: FloatFormat) -> i64 {
    (0..1 << (format.width() - 1)).rfind(|&bits| format.decode(bits as u128).is_finite()).unwrap_or(0)
}

/// `tested predicate bound ? replacement : otherwise`
fn replace_if(
    out: &mut Lowering<'_>,
    predicate: IntPredicate,
    tested: ValueId,
    bound: i64,
    replacement: i64,
    otherwise: ValueId,
) -> ValueId {
    let condition = out.compare_with(predicate, tested, bound);
    let replacement = out.int_like(otherwise, replacement);
    out.select(condition, replacement, otherwise)
}

/// Gives a float that LLVM can compute with. `element` is the value's element type in the source.
pub fn widen(out: &mut Lowering<'_>, element: Type, value: ValueId) -> ValueId {
    element
        .float_format(out.cx)
        .filter(|&format| is_small(format))
        .map_or(value, |format| decode(out, format, value))
}

/// The way back from [`widen`].
pub fn narrow(out: &mut Lowering<'_>, element: Type, value: ValueId) -> ValueId {
    element
        .float_format(out.cx)
        .filter(|&format| is_small(format))
        .map_or(value, |format| encode(out, format, value))
}
