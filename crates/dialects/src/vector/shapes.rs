//! The ops that rearrange whole vectors.

use lowtide_ir::def::*;
use lowtide_ir::{Context, Op, Result, Slot, Type, element_count};
use lowtide_syntax::{Hook, OpState, Parser};

use super::{FIXED, ROWS, extents, fold, must_be, same_elements, scalable, vector_of};

ops! {
    /// Repeats a scalar, or a vector along new leading dimensions and along those of size 1.
    Broadcast = "vector.broadcast" {
        operands { source: One(ANY) }
        results { result: One(VECTOR) }
        syntax: "{source}{attrs} : {type source} to {type result}",
        effects: PURE,
        verify: verify_broadcast,
        fold: fold::rearrangement,
    }

    ShapeCast = "vector.shape_cast" {
        operands { source: One(VECTOR) }
        results { result: One(VECTOR) }
        syntax: "{source}{attrs} : {type source} to {type result}",
        effects: PURE,
        verify: verify_shape_cast,
        fold: fold::shape_cast,
    }

    /// Reads the bits of each row as another element type.
    Bitcast = "vector.bitcast" {
        operands { source: One(VECTOR) }
        results { result: One(VECTOR) }
        syntax: "{source}{attrs} : {type source} to {type result}",
        effects: PURE,
        verify: verify_bitcast,
        fold: fold::bitcast,
    }

    /// Dimension `n` of the result is dimension `permutation[n]` of the source.
    Transpose = "vector.transpose" {
        operands { source: One(VECTOR) }
        props { permutation: One(I64Array) }
        results { result: One(VECTOR) }
        syntax: "{source}, {permutation}{attrs} : {type source} to {type result}",
        effects: PURE,
        verify: verify_transpose,
        fold: fold::transpose,
    }

    /// Picks along the first dimension of two vectors laid end to end. -1 picks poison.
    Shuffle = "vector.shuffle" {
        operands { first: One(FIXED), second: One(FIXED) }
        props { mask: One(I64Array) }
        results { result: One(ROWS) }
        syntax: "{first}, {second} {mask}{attrs} : {type first}, {type second}{@shuffle_type}",
        effects: PURE,
        verify: verify_shuffle,
        fold: fold::shuffle,
    }

    Interleave = "vector.interleave" {
        operands { lhs: One(VECTOR), rhs: One(SameAs(lhs)) }
        results { result: One(Derived(lhs, |cx, ty| with_row_length(cx, ty, |length| length.checked_mul(2)))) }
        syntax: "{lhs}, {rhs}{attrs} : {type lhs} -> {type result}",
        effects: PURE,
    }

    Deinterleave = "vector.deinterleave" {
        operands { source: One(ROWS) }
        results { even "res1": One(Derived(source, halved)), odd "res2": One(SameAs(even)) }
        syntax: "{source}{attrs} : {type source} -> {type even}",
        effects: PURE,
    }
}

pub(super) static HOOKS: &[Hook] =
    &[Hook { name: "shuffle_type", parse: infer_shuffle_type, print: |_, _, _| {} }];

fn with_row_length(cx: &Context, ty: Type, change: impl Fn(i64) -> Option<i64>) -> Option<Type> {
    let mut outer = extents(cx, ty);
    let (length, is_scalable) = outer.next_back().unwrap_or((1, false));
    Some(vector_of(cx, outer.chain([(change(length)?, is_scalable)]), ty.as_vector(cx)?.element))
}

fn halved(cx: &Context, ty: Type) -> Option<Type> {
    with_row_length(cx, ty, |length| (length % 2 == 0).then_some(length / 2))
}

fn shuffled(cx: &Context, source: Type, count: usize) -> Type {
    vector_of(cx, [(count as i64, false)].into_iter().chain(extents(cx, source).skip(1)), source.element(cx))
}

fn infer_shuffle_type<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    let slot = Shuffle::SLOT;
    let count = op.prop(slot.mask).and_then(|mask| I64Array::read(p.cx, mask)).map_or(0, <[_]>::len);
    ensure!(count > 0, op, "must pick at least one element");
    op.add_types(slot.result, &[shuffled(p.cx, op.types(slot.first)[0], count)]);
    Ok(())
}

fn verify_broadcast(op: Broadcast<'_>) -> Result<()> {
    let cx = op.cx;
    let from = op.source().ty();
    let to = op.result().ty();
    same_elements(*op, op.source(), op.result())?;
    ensure!(from.is_vector(cx) || from == to.element(cx), op, "needs a vector or a scalar as its source");
    ensure!(from.rank(cx) <= to.rank(cx), op, "has a source of higher rank than its result");
    for (from, to) in extents(cx, from).rev().zip(extents(cx, to).rev()) {
        ensure!(
            from == to || from == (1, false),
            op,
            "cannot stretch a dimension of size {} to {}",
            from.0,
            to.0
        );
    }
    Ok(())
}

fn verify_shape_cast(op: ShapeCast<'_>) -> Result<()> {
    same_elements(*op, op.source(), op.result())?;
    let size = |ty: Type| (element_count(ty.shape(op.cx)), scalable(op.cx, ty).count_ones());
    ensure!(size(op.source().ty()) == size(op.result().ty()), op, "must keep the number of elements");
    Ok(())
}

fn verify_bitcast(op: Bitcast<'_>) -> Result<()> {
    let cx = op.cx;
    let from = op.source().ty();
    let to = op.result().ty();
    let outer = |ty| extents(cx, ty).rev().skip(1);
    let is_same = from.rank(cx) == to.rank(cx) && outer(from).eq(outer(to));
    ensure!(is_same, op, "may change only the last dimension");
    let row_bits = |ty: Type| {
        i128::from(ty.element(cx).bit_width(cx).unwrap_or(64))
            * i128::from(*ty.shape(cx).last().unwrap_or(&1))
    };
    ensure!(
        row_bits(from) == row_bits(to),
        op,
        "turns rows of {} bits into rows of {}",
        row_bits(from),
        row_bits(to)
    );
    Ok(())
}

/// Checks that `dims` are distinct dimensions of a vector of this rank.
pub(super) fn verify_dimensions(op: Op<'_>, dims: &[i64], rank: usize) -> Result<()> {
    let mut seen = vec![false; rank];
    for &dim in dims {
        let Some(seen) = usize::try_from(dim).ok().and_then(|dim| seen.get_mut(dim)) else {
            bail!(op, "names dimension {dim} of a vector of rank {rank}");
        };
        ensure!(!std::mem::replace(seen, true), op, "names dimension {dim} twice");
    }
    Ok(())
}

fn verify_transpose(op: Transpose<'_>) -> Result<()> {
    let cx = op.cx;
    let source = op.source().ty();
    let permutation = op.permutation();
    ensure!(
        permutation.len() == source.rank(cx),
        op,
        "needs one entry for each dimension in its permutation"
    );
    verify_dimensions(*op, permutation, source.rank(cx))?;
    let sizes: Vec<_> = extents(cx, source).collect();
    let wanted = vector_of(cx, permutation.iter().map(|&dim| sizes[dim as usize]), source.element(cx));
    must_be(*op, "result", op.result(), wanted)
}

fn verify_shuffle(op: Shuffle<'_>) -> Result<()> {
    let cx = op.cx;
    let first = op.first().ty();
    let second = op.second().ty();
    let count = op.mask().len();
    let is_alike = first.rank(cx) == second.rank(cx) && shuffled(cx, first, 1) == shuffled(cx, second, 1);
    ensure!(is_alike, op, "needs operands that differ only in their first dimension");
    let length = |ty: Type| *ty.shape(cx).first().unwrap_or(&1);
    let total = length(first).saturating_add(length(second));
    if let Some(pick) = op.mask().iter().find(|pick| !(-1..total).contains(pick)) {
        bail!(op, "picks element {pick} of {total}");
    }
    must_be(*op, "result", op.result(), shuffled(cx, first, count))
}
