//! Simplifications of arithmetic that need a new op, and so are more than folds.

use lowtide_dialects::arith::{self, Cast, CmpI, Select, TruncI, Wrapping};
use lowtide_dialects::fold;
use lowtide_ir::number::{IntOp, IntPredicate};
use lowtide_ir::{Folded, OpId, Type};

use crate::Rewriter;

/// `(x + 1) + 2` is `x + 3`, and likewise for products.
pub fn merge_constants(rewriter: &mut Rewriter<'_>, op: OpId) -> Option<()> {
    let outer = rewriter.get(op).to::<Wrapping>().filter(|outer| outer.row().commutes())?;
    let inner = outer.lhs().defined_by::<Wrapping>().filter(|inner| inner.def() == outer.def())?;
    inner.rhs().constant().and(outer.rhs().constant())?;
    let Folded::Constant(merged) = fold::int_operation(*outer.row(), inner.rhs(), outer.rhs())? else {
        return None;
    };
    let def = outer.def();
    let base = inner.lhs().id;
    let ty = outer.result().ty();
    let merged = arith::constant(rewriter, merged);
    let result = rewriter.op(def).operands(&[base, merged]).result(ty);
    rewriter.replace(op, &[result]);
    Some(())
}

/// `(a - b) + b` and `(a + b) - b` are `a`.
pub fn cancel_difference(rewriter: &mut Rewriter<'_>, op: OpId) -> Option<()> {
    let outer = rewriter.get(op).to::<Wrapping>()?;
    let inner = outer.lhs().defined_by::<Wrapping>()?;
    let left = match (inner.row(), outer.row()) {
        (IntOp::Sub, IntOp::Add) | (IntOp::Add, IntOp::Sub) if inner.rhs() == outer.rhs() => inner.lhs(),
        (IntOp::Add, IntOp::Sub) if inner.lhs() == outer.rhs() => inner.rhs(),
        _ => return None,
    };
    rewriter.replace(op, &[left.id]);
    Some(())
}

/// Two extensions of one kind are one, and a cast back from a wider type undoes the cast to it.
pub fn merge_casts(rewriter: &mut Rewriter<'_>, op: OpId) -> Option<()> {
    let cx = rewriter.cx;
    let outer = rewriter.get(op);
    let inner = outer.operands().get(0)?.defined_by::<Cast>()?;
    let source = inner.input();
    let ty = outer.results().get(0)?.ty();
    let extends = [&arith::EXTSI, &arith::EXTUI].contains(&inner.def());
    let is_index_cast = [&arith::INDEX_CAST, &arith::INDEX_CASTUI].contains(&inner.def());
    // An index has at least 32 bits and at most 64.
    let keeps_bits = || match (source.ty().element(cx), inner.result().ty().element(cx)) {
        (Type::INDEX, middle) => middle.bit_width(cx) >= Some(64),
        (from, _) => from.bit_width(cx) <= Some(32),
    };
    let repeats = inner.def() == outer.def();
    let undoes = (extends && outer.is::<TruncI>())
        || (repeats && (*inner.def() == arith::BITCAST || (is_index_cast && keeps_bits())));
    let def = inner.def();
    let original = source.id;
    let result = if undoes && source.ty() == ty {
        original
    } else {
        (extends && repeats).then(|| rewriter.op(def).operand(original).result(ty))?
    };
    rewriter.replace(op, &[result]);
    Some(())
}

pub fn constant_to_the_right(rewriter: &mut Rewriter<'_>, op: OpId) -> Option<()> {
    use IntPredicate::*;
    let comparison = rewriter.get(op).to::<CmpI>().filter(|op| op.rhs().constant().is_none())?;
    comparison.lhs().constant()?;
    let mirrored = [Eq, Ne, Sgt, Sge, Slt, Sle, Ugt, Uge, Ult, Ule][comparison.predicate() as usize];
    let predicate = mirrored.attr(rewriter.cx);
    rewriter.body.operands_mut(op).swap(0, 1);
    rewriter.body.set_prop(op, CmpI::SLOT.predicate, Some(predicate));
    Some(())
}

/// `c ? true : false` is `c`.
pub fn select_of_booleans(rewriter: &mut Rewriter<'_>, op: OpId) -> Option<()> {
    let select =
        rewriter.get(op).to::<Select>().filter(|select| select.condition().ty() == select.result().ty())?;
    let is_identity = fold::splat_bits(select.if_true())? == 1 && fold::splat_bits(select.if_false())? == 0;
    let condition = select.condition().id;
    is_identity.then(|| rewriter.replace(op, &[condition]))
}
