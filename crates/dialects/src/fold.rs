//! Folders for any op whose row is an `IntOp`, a `FloatOp` or a `CastOp`, and for comparisons.

use lowtide_ir::number::{CastOp, FloatFormat, FloatOp, FloatPredicate, IntOp, IntPredicate, truncate};
use lowtide_ir::{Attr, Builder, Context, Folded, Op, OpDef, Type, Value, ValueId, limits};

use crate::{arith, index, ub};

/// The `fold` of an op whose first property is its value.
pub fn constant(op: Op<'_>) -> Option<Folded> {
    op.props()[0].map(Folded::Constant)
}

/// Makes the constant that an op of the kind `folded` has come to, in the dialect that suits that op.
/// The llvm dialect's ops are left for LLVM to fold.
pub fn materialize(b: &mut Builder<'_>, folded: &OpDef, value: Attr, ty: Type) -> Option<ValueId> {
    let def = match (folded.dialect(), ty) {
        ("llvm", _) => return None,
        _ if ub::PoisonValue::of(b.cx, value).is_some() => ub::Poison::def(),
        _ if value.ty(b.cx) != Some(ty) => return None,
        ("index", Type::INDEX) => index::Constant::def(),
        ("index", Type::I1) => index::BoolConstant::def(),
        _ => arith::Constant::def(),
    };
    Some(b.op(def).props(&[Some(value)]).result(ty))
}

/// Computes a constant of type `ty` from the bits of constant operands, lane by lane.
pub fn lanes<const N: usize>(
    cx: &Context,
    ty: Type,
    operands: [Attr; N],
    compute: impl Fn([u64; N]) -> Option<u64>,
) -> Option<Attr> {
    let element = ty.element(cx);
    let is_narrow = |ty: Type| ty.element(cx).bit_width(cx).is_some_and(|width| width <= 64);
    let is_plain = |attr: &Attr| attr.as_dense(cx).is_some() || attr.as_bits(cx).is_some();
    if !is_narrow(ty) || !operands.iter().all(|attr| is_plain(attr) && attr.ty(cx).is_some_and(is_narrow)) {
        return None;
    }
    let lane = |index| {
        let bits =
            operands.map(|attr| attr.as_dense(cx).map(|dense| dense.bits(cx, index)).or(attr.as_bits(cx)));
        Some(cx.scalar_from_bits(element, compute(bits.map(|bits| bits.unwrap_or_default() as u64))?.into()))
    };
    match operands.iter().filter_map(|attr| attr.as_dense(cx)).find(|dense| !dense.is_splat(cx)) {
        None => Some(cx.splat(ty, lane(0)?)),
        Some(dense) if dense.count(cx) as i64 > limits::VECTOR_ELEMENTS => None,
        Some(dense) => Some(cx.dense(ty, (0..dense.count(cx)).map(lane).collect::<Option<Vec<_>>>()?)),
    }
}

/// The bits that every lane of a constant holds.
pub fn splat_bits(value: Value<'_>) -> Option<u64> {
    value.constant()?.splat_value(value.cx)?.as_bits(value.cx)?.try_into().ok()
}

/// An index has 32 bits or 64, so a result is only certain if both give it.
fn at_width(
    ty: Type,
    width: u32,
    a: u64,
    b: u64,
    apply: impl Fn(u32, u64, u64) -> Option<u64>,
) -> Option<u64> {
    let result = apply(width, a, b)?;
    (ty != Type::INDEX || apply(32, truncate(a, 32), truncate(b, 32))? == truncate(result, 32))
        .then_some(result)
}

pub fn int_binary(op: Op<'_>) -> Option<Folded> {
    int_operation(*op.def().row()?, op.operands().at(0), op.operands().at(1))
}

/// What `lhs operation rhs` comes to, if no op is needed for it.
pub fn int_operation(operation: IntOp, lhs: Value<'_>, rhs: Value<'_>) -> Option<Folded> {
    use IntOp::*;
    let cx = lhs.cx;
    let ty = lhs.ty();
    let left = lhs.constant();
    let right = rhs.constant();
    if left.is_none() && right.is_none() && lhs != rhs {
        return None;
    }
    let element = ty.element(cx);
    let width = element.bit_width(cx).filter(|&width| width <= 64)?;
    if let Some(constants) = left.zip(right) {
        let apply =
            |[a, b]: [u64; 2]| at_width(element, width, a, b, |width, a, b| operation.apply(width, a, b));
        return lanes(cx, ty, constants.into(), apply).map(Folded::Constant);
    }
    let zero = || {
        let is_static =
            !ty.is_tensor(cx) || ty.ranked_shape(cx).and_then(lowtide_ir::element_count).is_some();
        is_static.then(|| cx.splat(ty, cx.int(element, 0)).into())
    };
    let (lhs, rhs) = if left.is_some() && operation.commutes() { (rhs, lhs) } else { (lhs, rhs) };
    match (operation, splat_bits(rhs)) {
        (Sub | Xor, _) if lhs == rhs => zero(),
        (And | Or | MaxS | MaxU | MinS | MinU, _) if lhs == rhs => Some(lhs.into()),
        (Mul | And, Some(0)) => Some(rhs.into()),
        (RemS | RemU, Some(1)) => zero(),
        (_, bits @ Some(_)) if bits == operation.right_identity(width) => Some(lhs.into()),
        _ => None,
    }
}

pub fn float_binary(op: Op<'_>) -> Option<Folded> {
    let cx = op.cx;
    let lhs = op.operands().at(0);
    let rhs = op.operands().at(1);
    let right = rhs.constant()?;
    let format = lhs.ty().element(cx).float_format(cx)?;
    let operation = *op.def().row::<FloatOp>()?;
    if let Some(left) = lhs.constant() {
        let apply = |[a, b]: [u64; 2]| {
            Some(format.encode(operation.apply(format.decode(a.into()), format.decode(b.into()))) as u64)
        };
        return lanes(cx, lhs.ty(), [left, right], apply).map(Folded::Constant);
    }
    let identity = operation.right_identity()?;
    let is_identity =
        format.width() <= 64 && format.decode(splat_bits(rhs)?.into()).to_bits() == identity.to_bits();
    is_identity.then_some(lhs.into())
}

pub fn cast(op: Op<'_>) -> Option<Folded> {
    cast_operation(*op.def().row()?, op.operands().at(0), op.results().at(0).ty())
}

/// What casting `input` to `ty` comes to, if no op is needed for it.
pub fn cast_operation(operation: CastOp, input: Value<'_>, ty: Type) -> Option<Folded> {
    if input.ty() == ty {
        return Some(input.into());
    }
    let cx = input.cx;
    let constant = input.constant()?;
    let from = input.ty().element(cx);
    let to = ty.element(cx);
    let same_lanes = input.ty().ranked_shape(cx) == ty.ranked_shape(cx);
    let apply = |[bits]: [u64; 1]| {
        let result = operation.apply(cx, from, to, bits).filter(|_| same_lanes)?;
        let is_certain = match (from, to.float_format(cx)) {
            (Type::INDEX, _) => operation.apply(cx, Type::I32, to, truncate(bits, 32)) == Some(result),
            // A literal is rounded to a power of two, where a cast drops the mantissa.
            (_, Some(FloatFormat::F8E8M0FNU)) => {
                CastOp::FloatResize.apply(cx, to, from, result) == Some(bits)
            }
            _ => true,
        };
        is_certain.then_some(result)
    };
    lanes(cx, ty, [constant], apply).map(Into::into)
}

pub fn int_comparison(predicate: IntPredicate, lhs: Value<'_>, rhs: Value<'_>) -> Option<Folded> {
    let cx = lhs.cx;
    if lhs == rhs && !lhs.ty().is_tensor(cx) {
        let truth = Attr::from_bool(predicate.holds(1, 0, 0));
        return Some(cx.splat(lhs.ty().with_element(cx, Type::I1), truth).into());
    }
    let constants = [lhs.constant()?, rhs.constant()?];
    let element = lhs.ty().element(cx);
    let width = element.bit_width(cx)?;
    let holds =
        |[a, b]: [u64; 2]| at_width(element, width, a, b, |w, a, b| Some(predicate.holds(w, a, b).into()));
    lanes(cx, lhs.ty().with_element(cx, Type::I1), constants, holds).map(Folded::Constant)
}

pub fn float_comparison(predicate: FloatPredicate, lhs: Value<'_>, rhs: Value<'_>) -> Option<Folded> {
    let cx = lhs.cx;
    let constants = [lhs.constant()?, rhs.constant()?];
    let format = lhs.ty().element(cx).float_format(cx)?;
    let holds =
        |[a, b]: [u64; 2]| Some(predicate.holds(format.decode(a.into()), format.decode(b.into())).into());
    lanes(cx, lhs.ty().with_element(cx, Type::I1), constants, holds).map(Folded::Constant)
}

/// For an op whose operands are a condition and the two values that it chooses between.
pub fn select(op: Op<'_>) -> Option<Folded> {
    let [condition, if_true, if_false] = [0, 1, 2].map(|index| op.operands().at(index));
    if if_true == if_false {
        return Some(if_true.into());
    }
    Some(if splat_bits(condition)? == 1 { if_true } else { if_false }.into())
}
