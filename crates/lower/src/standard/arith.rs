//! Rules for arith, and for index, whose ops have the same rows.

use lowtide_dialects::arith::{self, FastMath, Overflow, Rounding};
use lowtide_dialects::{index, ub};
use lowtide_ir::number::{CastOp, FloatOp, IntOp, IntPredicate};
use lowtide_ir::{Op, Result, Type, ValueId};
use lowtide_targets::llvm;

use super::small_floats::{self, is_small};
use super::{directed, rounding};
use crate::emit::Promises;
use crate::{Lowering, Outputs, Rule, rules};

pub static ARITH: &[Rule] = rules![
    arith::Constant => constant,
    arith::Wrapping => |op: arith::Wrapping<'_>, out| int_binary(*op, out, Promises { overflow: op.overflow(), exact: false }),
    arith::Dividing => |op: arith::Dividing<'_>, out| int_binary(*op, out, Promises { overflow: Overflow::NONE, exact: op.exact() }),
    arith::IntBinary => plain_int_binary,
    arith::AddExtended => add_extended,
    arith::MulExtended => mul_extended,
    arith::FloatBinary => |op: arith::FloatBinary<'_>, out: &mut Lowering<'_>| match op.rounding() {
        None | Some(Rounding::ToNearestEven) => Ok([float_binary(op, out)?][..].into()),
        Some(rounding) => directed::arithmetic(*op, out, Some(*op.row()), rounding),
    },
    arith::FlushDenormals => flush_denormals,
    arith::ConvertF => convert_float,
    arith::NegF => negate,
    arith::CmpI => |op: arith::CmpI<'_>, out| compare(*op, out, op.predicate()),
    arith::CmpF => compare_floats,
    arith::Select => select,
    arith::Cast => cast,
    arith::TruncI => truncate_int,
    arith::ExtF => cast,
    arith::TruncF => truncate_float,
    arith::ScalingExtF => |op: Op<'_>, out| scale(op, out, FloatOp::Mul, None),
    arith::ScalingTruncF => scale_down,
];

pub static INDEX: &[Rule] = rules![
    index::Constant => constant,
    index::BoolConstant => constant,
    index::Binary => plain_int_binary,
    index::Cmp => |op: index::Cmp<'_>, out| compare(*op, out, op.predicate().into()),
    index::Cast => cast,
    index::SizeOf => |_: Op<'_>, out: &mut Lowering<'_>| Ok(out.index(out.options.index_width.into())),
];

pub static UB: &[Rule] = rules![ub::Poison => poison, ub::Unreachable => unreachable];

fn constant(op: Op<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    op.results().at(0).constant().map_or_else(|| Err(op.error("has no value")), |value| out.constant(value))
}

fn poison(op: Op<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let ty = out.convert_type(op.results().at(0).ty())?;
    Ok(out.poison(ty))
}

fn unreachable(_: Op<'_>, out: &mut Lowering<'_>) -> Result<()> {
    out.op(llvm::Unreachable::def()).emit();
    Ok(())
}

fn row<T: Copy + 'static>(op: Op<'_>) -> T {
    *op.def().row().expect("the rule is listed for ops with this kind of row")
}

fn plain_int_binary(op: Op<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    int_binary(op, out, Promises::default())
}

fn int_binary(op: Op<'_>, out: &mut Lowering<'_>, promises: Promises) -> Result<ValueId> {
    out.elementwise(op, |out, _, rows| Ok(out.int_op_with(row(op), rows[0], rows[1], promises)))
}

fn add_extended(op: arith::AddExtended<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    out.elementwise_many(*op, |out, rows| {
        let result = out.int_op(*op.row(), rows[0], rows[1]);
        let [less, more] = if *op.row() == IntOp::Add { [result, rows[0]] } else { [rows[0], rows[1]] };
        Ok([result, out.compare(IntPredicate::Ult, less, more)][..].into())
    })
}

fn mul_extended(op: arith::MulExtended<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let resize = if *op.row() { CastOp::SignedResize } else { CastOp::UnsignedResize };
    out.elementwise_many(*op, |out, rows| {
        let ty = out.type_of(rows[0]);
        let width = ty.element(out.cx).bit_width(out.cx).unwrap_or(0);
        let [lhs, rhs] = [0, 1].map(|side| out.cast_lanes(resize, rows[side], op.cx.int_type(2 * width)));
        let product = out.mul(lhs, rhs);
        let low = out.cast(resize, product, ty);
        let high = out.int_op_by(IntOp::ShrU, product, width.into());
        Ok([low, out.cast(resize, high, ty)][..].into())
    })
}

pub fn float_binary(op: arith::FloatBinary<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    out.float_elementwise(*op, |out, rows| Ok(out.float_op(*op.row(), rows[0], rows[1], op.fastmath())))
}

fn negate(op: arith::NegF<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    out.float_elementwise(*op, |out, rows| {
        Ok(out.with_fastmath(llvm::FNeg::def(), rows, out.type_of(rows[0]), op.fastmath()))
    })
}

/// This works on the bits, since a chip that flushes denormals in comparisons would not find them.
fn flush_denormals(op: arith::FlushDenormals<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let format = op.result().ty().element(op.cx).float_format(op.cx).filter(|format| format.width() <= 64);
    let Some(format) = format else { return out.leave(*op, "its floats are wider than 64 bits") };
    let sign = format.encode(-0.0) as i64;
    let magnitude = (u64::MAX >> (65 - format.width())) as i64;
    let exponent = magnitude & !((1 << format.mantissa_bits()) - 1);
    let value = out.elementwise(*op, |out, ty, rows| {
        let bits = out.cast_lanes(CastOp::Bitcast, rows[0], op.cx.int_type(format.width()));
        let [exponent, fraction] = [exponent, magnitude].map(|mask| out.int_op_by(IntOp::And, bits, mask));
        let is_tiny = out.compare_with(IntPredicate::Eq, exponent, 0);
        // In formats with no -0, those bits are a NaN.
        let has_fraction = out.compare_with(IntPredicate::Ne, fraction, 0);
        let is_denormal = out.and(is_tiny, has_fraction);
        let zero = out.int_op_by(IntOp::And, bits, sign);
        let flushed = out.select(is_denormal, zero, bits);
        Ok(out.bitcast(flushed, ty))
    })?;
    Ok([value][..].into())
}

/// An `f32` holds every value of the formats that have another of their width.
fn convert_float(op: arith::ConvertF<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let [from, to] = [op.input(), op.result()].map(|value| value.ty().element(op.cx));
    rounded(*op, out, op.rounding(), |out, rounding| {
        out.elementwise(*op, |out, ty, rows| {
            let wide = cast_row(
                out,
                CastOp::FloatResize,
                rows[0],
                from,
                Type::F32,
                ty.with_element(op.cx, Type::F32),
            );
            Ok(match rounding {
                Some(rounding) => rounding::truncate(out, wide, ty, rounding),
                None => cast_row(out, CastOp::FloatResize, wide, Type::F32, to, ty),
            })
        })
    })
}

fn compare(op: Op<'_>, out: &mut Lowering<'_>, predicate: IntPredicate) -> Result<ValueId> {
    out.elementwise(op, |out, _, rows| Ok(out.compare(predicate, rows[0], rows[1])))
}

fn compare_floats(op: arith::CmpF<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    out.float_elementwise(*op, |out, rows| {
        Ok(out.compare_floats(op.predicate(), rows[0], rows[1], op.fastmath()))
    })
}

fn select(op: arith::Select<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    if op.condition().ty() == Type::I1 {
        let values = out.values(op.operands());
        return Ok(out.select(values[0], values[1], values[2]));
    }
    out.elementwise(*op, |out, _, rows| Ok(out.select(rows[0], rows[1], rows[2])))
}

fn cast(op: Op<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let cx = op.cx;
    let input = op.operands().at(0);
    let result = op.results().at(0);
    if input.ty().is_memref(cx) {
        let from = input.ty().element(cx);
        let to = result.ty().element(cx);
        let width =
            |ty: Type| if ty == Type::INDEX { Some(out.options.index_width) } else { ty.bit_width(cx) };
        return match width(from) == width(to) {
            true => Ok([out.value(input)][..].into()),
            false => out.leave(op, "it would change the size of a memref's elements"),
        };
    }
    let from = input.ty().element(cx);
    let to = result.ty().element(cx);
    let is_non_negative = op.to().is_some_and(arith::Cast::is_non_negative);
    let value = out.elementwise(op, |out, ty, rows| {
        let cast = cast_row(out, row(op), rows[0], from, to, ty);
        let unsigned = out.new_value(cast).defined_by::<llvm::UnsignedCast>();
        if let Some(made) =
            unsigned.filter(|made| is_non_negative && made.operands().ids == rows).map(|made| made.id)
        {
            out.body.set_prop(made, llvm::UnsignedCast::SLOT.non_negative, Some(lowtide_ir::Attr::UNIT));
        }
        Ok(cast)
    })?;
    Ok([value][..].into())
}

/// `from` and `to` are the element types in the source, and `ty` is the converted type of the result.
fn cast_row(
    out: &mut Lowering<'_>,
    operation: CastOp,
    value: ValueId,
    from: Type,
    to: Type,
    ty: Type,
) -> ValueId {
    if operation == CastOp::Bitcast {
        return out.bitcast(value, ty);
    }
    let value = small_floats::widen(out, from, value);
    match to.float_format(out.cx).filter(|&format| is_small(format)) {
        Some(format) if operation == CastOp::FloatResize => small_floats::encode(out, format, value),
        Some(format) => {
            let value = out.cast_lanes(operation, value, Type::F32);
            small_floats::encode(out, format, value)
        }
        None => out.cast(operation, value, ty),
    }
}

fn truncate_int(op: arith::TruncI<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let flags = Some(op.overflow())
        .filter(|flags| !flags.is_empty())
        .map(|flags| crate::emit::llvm_overflow(op.cx, flags));
    out.elementwise(*op, |out, ty, rows| {
        Ok(out.op(&llvm::TRUNC).operands(rows).set_attr_of::<llvm::Overflow>(flags).result(ty))
    })
}

/// Has `narrow` emit an op that rounds a float, and gives it the direction unless that is to nearest even.
fn rounded(
    op: Op<'_>,
    out: &mut Lowering<'_>,
    rounding: Option<Rounding>,
    narrow: impl FnOnce(&mut Lowering<'_>, Option<Rounding>) -> Result<ValueId>,
) -> Result<Outputs> {
    let rounding = rounding.filter(|&rounding| rounding != Rounding::ToNearestEven);
    if rounding.is_some() && op.results().at(0).ty().element(op.cx).float_format(op.cx).is_some_and(is_small)
    {
        return out.leave(op, "floats of 8 bits or fewer can only be rounded to nearest even");
    }
    Ok([narrow(out, rounding)?][..].into())
}

fn truncate_float(op: arith::TruncF<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    rounded(*op, out, op.rounding(), |out, rounding| match rounding {
        Some(rounding) => {
            out.elementwise(*op, |out, ty, rows| Ok(rounding::truncate(out, rows[0], ty, rounding)))
        }
        None => Ok(cast(*op, out)?[0]),
    })
}

fn scale_down(op: arith::ScalingTruncF<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    rounded(*op, out, op.rounding(), |out, rounding| scale(*op, out, FloatOp::Div, rounding))
}

/// Only the exponent of the scale counts.
fn scale(
    op: Op<'_>,
    out: &mut Lowering<'_>,
    operation: FloatOp,
    rounding: Option<Rounding>,
) -> Result<ValueId> {
    use lowtide_ir::number::FloatFormat::F8E8M0FNU;
    let cx = op.cx;
    let [from, scale, to] =
        [op.operands().at(0), op.operands().at(1), op.results().at(0)].map(|value| value.ty().element(cx));
    let computed = if [from, to].contains(&Type::F64) { Type::F64 } else { Type::F32 };
    out.elementwise(op, |out, ty, rows| {
        let mut factor = rows[1];
        if scale.float_format(cx) != Some(F8E8M0FNU) {
            factor = small_floats::widen(out, scale, factor);
            factor = small_floats::encode(out, F8E8M0FNU, factor);
        }
        let factor = small_floats::decode(out, F8E8M0FNU, factor);
        let value = small_floats::widen(out, from, rows[0]);
        let [value, factor] =
            [value, factor].map(|value| out.cast_lanes(CastOp::FloatResize, value, computed));
        let scaled = out.float_op(operation, value, factor, FastMath::NONE);
        Ok(match rounding {
            Some(rounding) => rounding::truncate(out, scaled, ty, rounding),
            None => cast_row(out, CastOp::FloatResize, scaled, computed, to, ty),
        })
    })
}
