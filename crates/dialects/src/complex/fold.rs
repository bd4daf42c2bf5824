//! Folds. One that could change a value, were it only the sign of a zero, needs the fast-math flags that allow it.

use lowtide_ir::{Folded, Value};

use super::{Binary, Bitcast, Constant, Create, Function, Part, Unary};
use crate::arith::FastMath;

/// With these, floats behave as real numbers do, but for rounding.
const PLAIN_NUMBERS: FastMath = FastMath::NNAN.union(FastMath::NINF).union(FastMath::NSZ);
const ALGEBRA: FastMath = PLAIN_NUMBERS.union(FastMath::REASSOC);

pub fn unary(op: Unary<'_>) -> Option<Folded> {
    let inner = op.operand().defined_by::<Unary>()?;
    let cancels = match (op.row(), inner.row()) {
        (Function::Neg, Function::Neg) | (Function::Conj, Function::Conj) => true,
        (Function::Exp, Function::Log) => op.fastmath().contains(ALGEBRA),
        _ => false,
    };
    cancels.then(|| inner.operand().into())
}

pub fn binary(op: Binary<'_>) -> Option<Folded> {
    if constant_parts(op.rhs()).is_some_and(|parts| is_identity(op, parts)) {
        return Some(op.lhs().into());
    }
    let undone = |outer: Value<'_>, other: Value<'_>, inverse: Function| {
        let inner = outer.defined_by::<Binary>()?;
        (*inner.row() == inverse && inner.rhs() == other).then(|| inner.lhs().into())
    };
    match op.row() {
        _ if !op.fastmath().contains(ALGEBRA) => None,
        Function::Add => {
            undone(op.lhs(), op.rhs(), Function::Sub).or_else(|| undone(op.rhs(), op.lhs(), Function::Sub))
        }
        Function::Sub => undone(op.lhs(), op.rhs(), Function::Add),
        _ => None,
    }
}

fn constant_parts(value: Value<'_>) -> Option<[f64; 2]> {
    let &[real, imaginary] = value.defined_by::<Constant>()?.value() else { return None };
    let is_exact = real.ty(value.cx)?.bit_width(value.cx)? <= 64;
    is_exact.then_some([real.as_float(value.cx)?, imaginary.as_float(value.cx)?])
}

fn is_identity(op: Binary<'_>, parts: [f64; 2]) -> bool {
    let is_zero = |negative: bool| {
        let has_sign = parts.iter().all(|part| part.is_sign_negative() == negative);
        parts == [0.0; 2] && (has_sign || op.fastmath().contains(FastMath::NSZ))
    };
    match op.row() {
        Function::Add => is_zero(true),
        Function::Sub => is_zero(false),
        Function::Mul | Function::Div => parts == [1.0, 0.0] && op.fastmath().contains(PLAIN_NUMBERS),
        _ => false,
    }
}

pub fn part(op: Part<'_>) -> Option<Folded> {
    match op.operand().defined_by::<Constant>() {
        Some(constant) => constant.value().get(*op.row()).map(|&part| part.into()),
        None => Some(op.operand().defined_by::<Create>()?.operands().at(*op.row()).into()),
    }
}

pub fn create(op: Create<'_>) -> Option<Folded> {
    let real = op.real().defined_by::<Part>()?;
    let imaginary = op.imaginary().defined_by::<Part>()?;
    let is_whole = [*real.row(), *imaginary.row()] == [0, 1] && real.operand() == imaginary.operand();
    is_whole.then(|| real.operand().into())
}

pub fn bitcast(op: Bitcast<'_>) -> Option<Folded> {
    let earlier = op.input().defined_by::<Bitcast>().map(Bitcast::input);
    [op.input()].into_iter().chain(earlier).find(|value| value.ty() == op.result().ty()).map(Folded::from)
}
