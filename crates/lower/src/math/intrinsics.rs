//! Math that needs no library: an intrinsic of LLVM, or a short formula.

use lowtide_dialects::arith::FastMath;
use lowtide_dialects::math::{self, Function};
use lowtide_ir::number::{CastOp, FloatFormat, FloatOp, FloatPredicate, IntOp, IntPredicate};
use lowtide_ir::{Op, OpDef, Result, Type, ValueId};
use lowtide_targets::llvm::{self, intr};

use super::fastmath;
use crate::standard::directed;
use crate::standard::small_floats::is_small;
use crate::{Lowering, Outputs, Rule, rules};
use lowtide_dialects::arith::Rounding;

pub static MATH: &[Rule] = rules![
    math::Unary => float_function,
    math::Binary => float_function,
    math::Fma => |op, out| fma(op, out, float_function),
    math::FPowI => float_function,
    math::ClampF => float_function,
    math::Classify => float_function,
    math::SinCos => sincos,
    math::IntUnary => int_function,
    math::IPowI => int_power,
];

fn intrinsic(function: Function) -> Option<&'static OpDef> {
    use Function::*;
    Some(match function {
        AbsF => &intr::FABS,
        Acos => &intr::ACOS,
        Asin => &intr::ASIN,
        Atan => &intr::ATAN,
        Atan2 => &intr::ATAN2,
        Ceil => &intr::CEIL,
        CopySign => &intr::COPYSIGN,
        Cos => &intr::COS,
        Cosh => &intr::COSH,
        Exp => &intr::EXP,
        Exp2 => &intr::EXP2,
        Floor => &intr::FLOOR,
        Fma => &intr::FMA,
        FPowI => &intr::POWI,
        Log => &intr::LOG,
        Log10 => &intr::LOG10,
        Log2 => &intr::LOG2,
        PowF => &intr::POW,
        Round => &intr::ROUND,
        RoundEven => &intr::ROUNDEVEN,
        Sin => &intr::SIN,
        Sinh => &intr::SINH,
        Sqrt => &intr::SQRT,
        Tan => &intr::TAN,
        Tanh => &intr::TANH,
        Trunc => &intr::TRUNC,
        _ => return None,
    })
}

/// The classes that `llvm.is.fpclass` tests for.
fn classes(function: Function) -> Option<i64> {
    const NAN: i64 = 0x3;
    const INFINITE: i64 = 0x204;
    const NORMAL: i64 = 0x108;
    const ALL: i64 = 0x3FF;
    match function {
        Function::IsNan => Some(NAN),
        Function::IsInf => Some(INFINITE),
        Function::IsNormal => Some(NORMAL),
        Function::IsFinite => Some(ALL & !NAN & !INFINITE),
        _ => None,
    }
}

pub(super) fn function_of(op: Op<'_>) -> Function {
    *op.def().row().expect("the row of a math op is its function")
}

pub(super) fn float_function(op: Op<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    use Function::*;
    let function = function_of(op);
    let flags = fastmath(op);
    if matches!(function, Acosh | Asinh | Atanh | Cbrt | Erf | Erfc) {
        return out.leave(op, "LLVM has no intrinsic for it");
    }
    let format = op.operands().at(0).ty().element(op.cx).float_format(op.cx);
    let result = out.float_elementwise(op, |out, rows| {
        Ok(match format.filter(|&format| function == IsNormal && is_small(format)) {
            Some(format) => is_normal_in(out, format, rows[0]),
            None => apply(out, function, rows, flags),
        })
    })?;
    Ok([result][..].into())
}

/// For a small float that is held as an `f32`, in which its subnormal numbers are normal.
fn is_normal_in(out: &mut Lowering<'_>, format: FloatFormat, value: ValueId) -> ValueId {
    let least = format.decode(if format.mantissa_bits() == 0 { 0 } else { 1 << format.mantissa_bits() });
    let size = apply(out, Function::AbsF, &[value], FastMath::NONE);
    let least = out.float(out.type_of(value), least);
    let is_large = out.compare_floats(FloatPredicate::Oge, size, least, FastMath::NONE);
    let is_finite = apply(out, Function::IsFinite, &[value], FastMath::NONE);
    out.and(is_large, is_finite)
}

/// One row of a function that [`float_function`] accepts.
pub(super) fn apply(
    out: &mut Lowering<'_>,
    function: Function,
    rows: &[ValueId],
    flags: FastMath,
) -> ValueId {
    let ty = out.type_of(rows[0]);
    if let Some(classes) = classes(function) {
        let result = ty.with_element(out.cx, Type::I1);
        return out
            .op(intr::IsFpClass::def())
            .operands(rows)
            .set(intr::IsFpClass::SLOT.classes, classes)
            .result(result);
    }
    if let Some(def) = intrinsic(function) {
        return out.with_fastmath(def, rows, ty, flags);
    }
    if function == Function::ClampF {
        let not_too_high = out.float_op(FloatOp::Minimum, rows[0], rows[2], flags);
        return out.float_op(FloatOp::Maximum, not_too_high, rows[1], flags);
    }
    let one = out.float(ty, 1.0);
    match function {
        Function::ExpM1 => {
            let power = apply(out, Function::Exp, rows, flags);
            out.float_op(FloatOp::Sub, power, one, flags)
        }
        Function::Log1p => {
            let sum = out.float_op(FloatOp::Add, one, rows[0], flags);
            apply(out, Function::Log, &[sum], flags)
        }
        _ => {
            let root = apply(out, Function::Sqrt, rows, flags);
            out.float_op(FloatOp::Div, one, root, flags)
        }
    }
}

fn sincos(op: math::SinCos<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    out.elementwise_many(*op, |out, rows| {
        let pair = llvm::structure(op.cx, &[out.type_of(rows[0]); 2]);
        let pair = out.with_fastmath(&intr::SINCOS, rows, pair, op.fastmath());
        Ok([0, 1].map(|field| out.extract(pair, &[field]))[..].into())
    })
}

pub(super) fn int_function(op: math::IntUnary<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    out.elementwise(*op, |out, _, rows| Ok(out.count_or_abs(*op.row(), rows[0])))
}

impl Lowering<'_> {
    /// `AbsI`, `Ctlz`, `Cttz` or `Ctpop`, defined for every value.
    pub fn count_or_abs(&mut self, function: Function, value: ValueId) -> ValueId {
        let ty = self.type_of(value);
        let op = match function {
            Function::AbsI => self.op(intr::Abs::def()).set(intr::Abs::SLOT.is_int_min_poison, false),
            Function::Ctlz => self.op(&intr::CTLZ).set(intr::CountZeros::SLOT.is_zero_poison, false),
            Function::Cttz => self.op(&intr::CTTZ).set(intr::CountZeros::SLOT.is_zero_poison, false),
            _ => self.op(&intr::CTPOP),
        };
        op.operand(value).result(ty)
    }
}

/// By squaring. A negative power is the reciprocal cut towards zero, so it is 0 unless the base is 1 or -1.
fn int_power(op: math::IPowI<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let scalar = |out: &mut Lowering<'_>, operands: &[ValueId]| {
        let base = operands[0];
        let power = operands[1];
        let one = out.int_like(operands[0], 1);
        let magnitude = out.count_or_abs(Function::AbsI, power);
        let has_bits_left =
            |out: &mut Lowering<'_>, state: &[ValueId]| out.compare_with(IntPredicate::Ne, state[2], 0);
        let state = out.while_loop(&[one, base, magnitude], has_bits_left, |out, state| {
            let is_odd = out.cast(CastOp::UnsignedResize, state[2], Type::I1);
            let multiplied = out.mul(state[0], state[1]);
            let halved = match out.type_of(power) {
                Type::I1 => out.int_like(power, 0),
                _ => out.int_op_by(IntOp::ShrU, state[2], 1),
            };
            Ok([out.select(is_odd, multiplied, state[0]), out.mul(state[1], state[1]), halved][..].into())
        })?;
        let size = out.count_or_abs(Function::AbsI, base);
        let is_negative = out.compare_with(IntPredicate::Slt, power, 0);
        let is_large = out.compare(IntPredicate::Ne, size, one);
        let vanishes = out.and(is_negative, is_large);
        let zero = out.int_like(base, 0);
        Ok([out.select(vanishes, zero, state[0])][..].into())
    };
    out.elementwise(*op, |out, ty, rows| Ok(out.map_lanes(&[ty], rows, scalar)?[0]))
}

/// `to_nearest` lowers the op unless it rounds in another direction.
pub fn fma(
    op: math::Fma<'_>,
    out: &mut Lowering<'_>,
    to_nearest: fn(Op<'_>, &mut Lowering<'_>) -> Result<Outputs>,
) -> Result<Outputs> {
    match op.rounding() {
        None | Some(Rounding::ToNearestEven) => to_nearest(*op, out),
        Some(rounding) => directed::arithmetic(*op, out, None, rounding),
    }
}
