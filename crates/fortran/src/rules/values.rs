//! Rules for conversions, complex arithmetic, and the parts of a value.

use lowtide_dialects::arith::FastMath;
use lowtide_dialects::complex::Function;
use lowtide_ir::number::{CastOp, FloatPredicate, IntPredicate};
use lowtide_ir::{Attr, Op, Result, Type, TypeData, Value, ValueId, bail};
use lowtide_lower::complex;
use lowtide_lower::formula::evaluate;
use lowtide_lower::{Lowering, Rule, rules};
use lowtide_targets::checks::CheckedAddress;
use lowtide_targets::llvm;

use crate::fir::{self, types};
use crate::layout;

pub static RULES: &[Rule] = rules![
    fir::Convert => conversion,
    fir::NoReassoc => same_value,
    fir::Pack => same_value,
    fir::Blank => |op: fir::Blank<'_>, out: &mut Lowering<'_>| {
        out.convert_type(op.result().ty()).map(|ty| if *op.row() { out.zero(ty) } else { out.poison(ty) })
    },
    fir::Extract => |op: fir::Extract<'_>, out: &mut Lowering<'_>| {
        let position = position(*op, op.position(), op.result())?;
        let whole = out.value(op.whole());
        Ok(out.extract(whole, &position))
    },
    fir::Insert => |op: fir::Insert<'_>, out: &mut Lowering<'_>| {
        let position = position(*op, op.position(), op.part())?;
        let whole = out.value(op.whole());
        let part = out.value(op.part());
        Ok(out.insert(whole, part, &position))
    },
    fir::ComplexArithmetic => |op: fir::ComplexArithmetic<'_>, out| complex_function(*op, out, *op.row(), op.fastmath()),
    fir::CompareComplex => compare_complex,
];

pub fn same_value(op: Op<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let value = out.value(op.operands().at(0));
    convert(out, value, op.operands().at(0).ty(), op.results().at(0).ty())
}

fn position(op: Op<'_>, written: &[Attr], part: Value<'_>) -> Result<Vec<i64>> {
    match layout::locate(op.cx, op.operands().at(0).ty(), written) {
        Some((position, ty)) if layout::storage_type(op.cx, ty) == layout::value_type(op.cx, part.ty()) => {
            Ok(position)
        }
        _ => bail!(op, "has a position that leads to no '{}'", part.ty().show(op.cx)),
    }
}

fn conversion(op: fir::Convert<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    // flang 22 has `atomiccas` give whether it swapped. It is defined to give the value that it found.
    let outcome = op.value().defined_by::<llvm::ExtractValue>().filter(|part| part.position() == [1]);
    if let Some(exchange) = outcome.and_then(|part| part.container().defined_by::<llvm::CmpXchg>()) {
        let pair = out.value(exchange.result());
        let ty = out.convert_type(op.result().ty())?;
        let found = out.extract(pair, &[0]);
        // A conversion to another kind of integer has been merged into this one.
        if ty.is_int(op.cx) && out.type_of(found).is_int(op.cx) {
            return Ok(out.cast(CastOp::SignedResize, found, ty));
        } else if ty.bit_width(op.cx) == out.type_of(found).bit_width(op.cx) {
            return Ok(out.bitcast(found, ty));
        }
    }
    // The first element of a section need not exist, for the section may be empty.
    let value = same_value(*op, out)?;
    let is_section = types::is_array(op.cx, types::referent(op.cx, op.result().ty()));
    Ok(out
        .new_value(value)
        .defined_by::<CheckedAddress>()
        .filter(|_| is_section)
        .map_or(value, |check| check.address().id))
}

/// Converts a new value between two types of FIR. Whatever is not zero is true.
pub fn convert(out: &mut Lowering<'_>, mut value: ValueId, from: Type, to: Type) -> Result<ValueId> {
    let cx = out.cx;
    let had = out.type_of(value);
    let wanted = out.convert_type(to)?;
    let is_truth = |ty| ty == Type::I1 || types::is_logical(cx, ty);
    if from == to {
        return Ok(value);
    }
    if llvm::is_pointer(cx, had) && wanted.is_int(cx) {
        value = out.op(&llvm::PTRTOINT).operand(value).result(Type::I64);
    }
    if (is_truth(from) || is_truth(to)) && out.type_of(value).int_width(cx) > Some(1) {
        value = out.compare_with(IntPredicate::Ne, value, 0);
    }
    let had = out.type_of(value);
    let is_unsigned = had == Type::I1 || from.is_unsigned(cx);
    let cast = match (&cx[had], &cx[wanted]) {
        _ if had == wanted => return Ok(value),
        (TypeData::Int(..), TypeData::Int(..)) => {
            if is_unsigned {
                CastOp::UnsignedResize
            } else {
                CastOp::SignedResize
            }
        }
        (TypeData::Int(..), TypeData::Float(_)) => {
            if is_unsigned {
                CastOp::UnsignedToFloat
            } else {
                CastOp::SignedToFloat
            }
        }
        (TypeData::Float(_), TypeData::Int(..)) => {
            if to.is_unsigned(cx) {
                CastOp::FloatToUnsigned
            } else {
                CastOp::FloatToSigned
            }
        }
        (TypeData::Float(_), TypeData::Float(_)) => {
            if had.bit_width(cx) == wanted.bit_width(cx) {
                value = out.cast(CastOp::FloatResize, value, Type::F32);
            }
            CastOp::FloatResize
        }
        (TypeData::Int(..), _) if llvm::is_pointer(cx, wanted) => {
            return Ok(out.op(&llvm::INTTOPTR).operand(value).result(wanted));
        }
        _ => {
            let Some((from, to)) = complex::part_type(cx, had).zip(complex::part_type(cx, wanted)) else {
                bail!(out.loc, "'{}' cannot be converted to '{}'", from.show(cx), to.show(cx))
            };
            let [re, im] = [0, 1].map(|part| out.extract(value, &[part]));
            let parts = [convert(out, re, from, to)?, convert(out, im, from, to)?];
            return Ok(out.aggregate(wanted, &parts));
        }
    };
    Ok(out.cast(cast, value, wanted))
}

fn complex_function(
    op: Op<'_>,
    out: &mut Lowering<'_>,
    function: Function,
    flags: FastMath,
) -> Result<ValueId> {
    let operands = out.values(op.operands());
    evaluate(out, flags, &operands, |operands| complex::apply(function, operands))?
        .ok_or_else(|| out.cannot_lower(op))
}

fn compare_complex(op: fir::CompareComplex<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let function = match op.predicate() {
        FloatPredicate::Oeq => Function::Equal,
        FloatPredicate::Une => Function::NotEqual,
        _ => bail!(op, "can only compare for equality"),
    };
    complex_function(*op, out, function, op.fastmath())
}
