//! The folders of the ops that only move elements about.

use lowtide_ir::{Dense, Folded, Op, Type, Value, element_count};

use super::{Bitcast, Broadcast, Extract, FromElements, Insert, ShapeCast, Shuffle, ToElements, Transpose};
use crate::mixed::Mixed;
use crate::ub::{Poison, PoisonValue};

/// A constant of type `ty` whose elements are all the one that `source` has throughout.
fn uniform(source: Value<'_>, ty: Type) -> Option<Folded> {
    let constant = source.constant()?;
    if source.defined_by::<Poison>().is_some() {
        return Some(constant.into());
    }
    Some(source.cx.splat(ty, constant.splat_value(source.cx)?).into())
}

/// For an op that fills its result from its one operand, and leaves it alone if the types are the same.
pub fn rearrangement(op: Op<'_>) -> Option<Folded> {
    let source = op.operands().at(0);
    let ty = op.results().at(0).ty();
    if source.ty() == ty { Some(source.into()) } else { uniform(source, ty) }
}

/// For an op that writes its first operand over a part of its second.
pub fn replacement(op: Op<'_>) -> Option<Folded> {
    let value = op.operands().at(0);
    let dest = op.operands().at(1);
    if value.ty() == dest.ty() {
        return Some(value.into());
    }
    let splat = |value: Value<'_>| value.constant()?.splat_value(op.cx);
    (splat(value)? == splat(dest)?).then_some(dest.into())
}

pub fn shape_cast(op: ShapeCast<'_>) -> Option<Folded> {
    let source = op.source();
    let ty = op.result().ty();
    let undone = || source.defined_by::<ShapeCast>().map(ShapeCast::source).filter(|first| first.ty() == ty);
    let reshaped = || Some(op.cx.dense_from_bytes(ty, source.constant()?.as_dense(op.cx)?.bytes().into()));
    rearrangement(*op).or_else(|| undone().map(Folded::from)).or_else(|| reshaped().map(Folded::from))
}

pub fn bitcast(op: Bitcast<'_>) -> Option<Folded> {
    let cx = op.cx;
    let source = op.source();
    let ty = op.result().ty();
    let earlier = source.defined_by::<Bitcast>().map(Bitcast::source);
    if let Some(same) = [Some(source), earlier].into_iter().flatten().find(|value| value.ty() == ty) {
        return Some(same.into());
    }
    let is_zero = source.constant()?.as_dense(cx)?.bytes().iter().all(|&byte| byte == 0);
    let size = Dense::element_size(cx, ty.element(cx))?;
    is_zero.then(|| cx.dense_from_bytes(ty, vec![0; size]).into())
}

pub fn transpose(op: Transpose<'_>) -> Option<Folded> {
    if op.permutation().is_sorted() {
        Some(op.source().into())
    } else {
        uniform(op.source(), op.result().ty())
    }
}

pub fn shuffle(op: Shuffle<'_>) -> Option<Folded> {
    let length = *op.first().ty().shape(op.cx).first()?;
    let is_whole = |(source, start): &(Value<'_>, i64)| {
        source.ty() == op.result().ty() && op.mask().iter().zip(*start..).all(|(&pick, next)| pick == next)
    };
    [(op.first(), 0), (op.second(), length)].into_iter().find(is_whole).map(|(source, _)| source.into())
}

/// How many insertions an extraction looks back through, which keeps folding linear.
const INSERTIONS_SEARCHED: usize = 16;

pub fn extract(op: Extract<'_>) -> Option<Folded> {
    let cx = op.cx;
    let mut source = op.source();
    let ty = op.result().ty();
    if op.static_position().contains(&super::POISON_POSITION) {
        return Some(PoisonValue::build(cx).finish().into());
    }
    if source.ty() == ty && op.static_position().is_empty() {
        return Some(source.into());
    }
    if let Some(repeated) = source.defined_by::<Broadcast>().map(Broadcast::source)
        && repeated.ty() == ty
        && op.static_position().len() + ty.rank(cx) == source.ty().rank(cx)
    {
        return Some(repeated.into());
    }
    let known = |position: &[Mixed<'_>]| {
        position.iter().map(|index| index.constant()).collect::<Option<lowtide_ir::Dims>>()
    };
    let Some(position) = known(&op.position()) else { return uniform(source, ty) };
    for _ in 0..INSERTIONS_SEARCHED {
        let Some(insert) = source.defined_by::<Insert>() else { break };
        let written = known(&insert.position()).filter(|written| written.iter().all(|&index| index >= 0))?;
        if written.iter().zip(&position).all(|(a, b)| a == b) {
            return (written == position && insert.value().ty() == ty).then(|| insert.value().into());
        }
        source = insert.dest();
    }
    uniform(source, ty).or_else(|| extract_known(source, &position, ty))
}

/// The piece at a constant position of a constant, or of a list of elements.
fn extract_known(source: Value<'_>, position: &[i64], ty: Type) -> Option<Folded> {
    let cx = source.cx;
    let shape = source.ty().shape(source.cx);
    let append = |flat: i64, (&index, &size): (&i64, &i64)| {
        (0..size).contains(&index).then(|| flat.checked_mul(size)?.checked_add(index))?
    };
    let flat = position.iter().zip(shape).try_fold(0, append)? as usize;
    if let Some(list) = source.defined_by::<FromElements>() {
        return list.elements().get(flat).filter(|element| element.ty() == ty).map(Folded::from);
    }
    let dense = source.constant()?.as_dense(cx)?;
    if !ty.is_vector(cx) {
        return Some(dense.get(cx, flat).into());
    }
    let size = element_count(ty.shape(cx))? as usize * Dense::element_size(cx, ty.element(cx))?;
    Some(cx.dense_from_bytes(ty, dense.bytes().get(flat * size..)?.get(..size)?.into()).into())
}

pub fn from_elements(op: FromElements<'_>) -> Option<Folded> {
    let elements = op.elements();
    let ty = op.result().ty();
    if let Some(split) = elements.get(0)?.defined_by::<ToElements>() {
        return (split.elements().ids == elements.ids && split.source().ty() == ty)
            .then(|| split.source().into());
    }
    let numbers = elements.iter().map(|element| element.constant()?.splat_value(op.cx));
    Some(op.cx.dense(ty, numbers.collect::<Option<Vec<_>>>()?).into())
}
