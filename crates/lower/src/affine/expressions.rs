//! Affine expressions as arithmetic. Every divisor is positive, and every division rounds down or up.

use lowtide_dialects::affine;
use lowtide_dialects::arith::Overflow;
use lowtide_ir::number::{IntOp, IntPredicate, sign_extend};
use lowtide_ir::{AffineExpr, AffineMap, AffineOp, Op, Result, Type, ValueId, Values, ensure};

use crate::emit::Promises;
use crate::{Lowering, Outputs, Rule, rules};

pub static INDEX_OPS: &[Rule] = rules![affine::Delinearize => delinearize, affine::Linearize => linearize];

const NO_SIGNED_WRAP: Promises = Promises { overflow: Overflow::NSW, exact: false };

pub fn evaluate(
    out: &mut Lowering<'_>,
    expr: &AffineExpr,
    map: &AffineMap,
    inputs: Values<'_>,
) -> Result<ValueId> {
    let (operation, [lhs, rhs]) = match expr {
        AffineExpr::Binary(operation, sides) => (*operation, &**sides),
        AffineExpr::Constant(value) => return exact_index(out, *value),
        leaf => return Ok(out.value(inputs.at(map.input_position(leaf).unwrap_or_default()))),
    };
    let divides = !matches!(operation, AffineOp::Add | AffineOp::Mul);
    if let Some(divisor) = rhs.as_constant().filter(|_| divides) {
        ensure!(
            divisor > 0,
            out.loc,
            "an affine expression can only divide by a positive number, not {divisor}"
        );
    }
    let lhs = evaluate(out, lhs, map, inputs)?;
    let rhs = evaluate(out, rhs, map, inputs)?;
    Ok(match operation {
        AffineOp::Add => out.add(lhs, rhs),
        AffineOp::Mul => out.int_op_with(IntOp::Mul, lhs, rhs, NO_SIGNED_WRAP),
        AffineOp::Mod => modulo(out, lhs, rhs),
        AffineOp::FloorDiv => divide_down(out, lhs, rhs),
        AffineOp::CeilDiv => out.rounded_division(IntOp::CeilDivS, lhs, rhs),
    })
}

/// Affine arithmetic does not wrap round, so a number cannot be cut to fit.
pub fn exact_index(out: &mut Lowering<'_>, value: i64) -> Result<ValueId> {
    let width = out.options.index_width;
    ensure!(
        sign_extend(value as u64, width) == value,
        out.loc,
        "{value} does not fit in an index of {width} bits"
    );
    Ok(out.index(value))
}

pub fn results(out: &mut Lowering<'_>, map: &AffineMap, inputs: Values<'_>) -> Result<Outputs> {
    map.results.iter().map(|result| evaluate(out, result, map, inputs)).collect()
}

/// The least or the greatest of `exprs`, of which there is at least one.
pub fn extreme(
    out: &mut Lowering<'_>,
    pick: IntOp,
    exprs: &[AffineExpr],
    map: &AffineMap,
    inputs: Values<'_>,
) -> Result<ValueId> {
    let values = exprs.iter().map(|expr| evaluate(out, expr, map, inputs)).collect::<Result<Outputs>>()?;
    Ok(values[1..].iter().fold(values[0], |best, &next| out.int_op(pick, best, next)))
}

pub fn extreme_op(op: affine::Extreme<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    extreme(out, *op.row(), &op.map().results, op.map(), op.inputs())
}

/// `n`, if the divisor is two to the power of `n` and the text need not be upstream's.
fn power_of_two(out: &Lowering<'_>, divisor: ValueId) -> Option<i64> {
    let divisor = out.constant_int(divisor).filter(|&divisor| out.is_lean() && divisor > 0)?;
    (divisor.count_ones() == 1).then(|| divisor.trailing_zeros().into())
}

/// For a negative `a`, `a floordiv b` is `!(!a / b)`, and no step of that overflows.
fn divide_down(out: &mut Lowering<'_>, value: ValueId, divisor: ValueId) -> ValueId {
    if let Some(shift) = power_of_two(out, divisor) {
        return out.int_op_by(IntOp::ShrS, value, shift);
    }
    let is_negative = out.compare_with(IntPredicate::Slt, value, 0);
    let invert_if_negative = |out: &mut Lowering<'_>, value| {
        let inverted = out.int_op_by(IntOp::Xor, value, -1);
        out.select(is_negative, inverted, value)
    };
    let dividend = invert_if_negative(out, value);
    let quotient = out.int_op(IntOp::DivU, dividend, divisor);
    invert_if_negative(out, quotient)
}

fn modulo(out: &mut Lowering<'_>, value: ValueId, divisor: ValueId) -> ValueId {
    if let Some(shift) = power_of_two(out, divisor) {
        return out.int_op_by(IntOp::And, value, (1 << shift) - 1);
    }
    let remainder = out.int_op(IntOp::RemS, value, divisor);
    let is_negative = out.compare_with(IntPredicate::Slt, remainder, 0);
    let raised = out.add(remainder, divisor);
    out.select(is_negative, raised, remainder)
}

/// A size, in each lane if `like` is a vector.
fn size_like(out: &mut Lowering<'_>, size: crate::emit::Extent, like: ValueId) -> ValueId {
    let size = out.extent_value(size);
    let ty = out.type_of(like);
    match *ty.shape(out.cx) {
        _ if !ty.is_vector(out.cx) => size,
        [lanes] if out.emits_llvm() => out.splat(size, lanes),
        _ => out.op(lowtide_dialects::vector::Broadcast::def()).operand(size).result(ty),
    }
}

/// Runs `each` on every row of the first operands. An expansion keeps vectors whole.
fn by_rows(
    op: Op<'_>,
    out: &mut Lowering<'_>,
    operands: Values<'_>,
    mut each: impl FnMut(&mut Lowering<'_>, &[ValueId]) -> Result<Outputs>,
) -> Result<Outputs> {
    let operands = out.values(operands);
    let types = out.convert_types(op.results())?;
    if out.emits_llvm() && !types.is_empty() {
        out.map_rows(&types, &operands, each)
    } else {
        each(out, &operands)
    }
}

fn delinearize(op: affine::Delinearize<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    by_rows(*op, out, op.operands().slice(..1), |out, rows| {
        let mut rest = rows[0];
        let mut digits = Outputs::new();
        for size in out.extents(op.inner_sizes()).into_iter().rev() {
            let size = size_like(out, size, rest);
            digits.push(modulo(out, rest, size));
            rest = divide_down(out, rest, size);
        }
        digits.push(rest);
        Ok(digits.into_iter().rev().take(op.digits().len()).collect())
    })
}

fn linearize(op: affine::Linearize<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    if op.digits().is_empty() {
        return Ok([out.constant(op.cx.splat(op.linear().ty(), op.cx.int(Type::INDEX, 0)))?][..].into());
    }
    by_rows(*op, out, op.digits(), |out, digits| {
        let sizes = out.extents(op.inner_sizes());
        let linear = digits[1..].iter().zip(sizes).fold(digits[0], |sum, (&digit, size)| {
            let size = size_like(out, size, digit);
            let shifted = out.int_op_with(IntOp::Mul, sum, size, NO_SIGNED_WRAP);
            out.int_op_with(IntOp::Add, shifted, digit, NO_SIGNED_WRAP)
        });
        Ok([linear][..].into())
    })
}
