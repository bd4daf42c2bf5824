//! The memref dialect: buffers, their views, and the ops that read and write them.

mod access;
mod buffers;
mod casts;
mod dma;
mod queries;
mod reshapes;
mod views;

pub use access::*;
pub use buffers::*;
pub use casts::*;
pub use dma::*;
use lowtide_ir::def::*;
use lowtide_ir::{Context, DYNAMIC, Dims, Op, Result, Type, Value, Values};
use lowtide_syntax::Dialect;
pub use queries::*;
pub use reshapes::*;
pub use views::*;

pub(crate) static DIALECT: Dialect = Dialect {
    name: "memref",
    ops: &[access::OPS, buffers::OPS, casts::OPS, dma::OPS, queries::OPS, reshapes::OPS, views::OPS],
    hooks: &[access::HOOKS, buffers::HOOKS, dma::HOOKS, views::HOOKS],
    ..Dialect::EMPTY
};

/// The strides and the offset of a ranked memref whose layout is strided.
pub fn strides_and_offset(cx: &Context, ty: Type) -> Option<(Dims, i64)> {
    ty.as_memref(cx)?.strides_and_offset(cx)
}

/// The product of two sizes or strides, either of which may be dynamic.
pub fn times(a: i64, b: i64) -> i64 {
    match (a, b) {
        (0, _) | (_, 0) => 0,
        (DYNAMIC, _) | (_, DYNAMIC) => DYNAMIC,
        _ => a.checked_mul(b).unwrap_or(DYNAMIC),
    }
}

/// The sum of two offsets, either of which may be dynamic.
pub fn plus(a: i64, b: i64) -> i64 {
    if a == DYNAMIC || b == DYNAMIC { DYNAMIC } else { a.checked_add(b).unwrap_or(DYNAMIC) }
}

pub fn one_index_per_dimension(op: Op<'_>, memref: Value<'_>, indices: Values<'_>) -> Result<()> {
    let wanted = memref.ty().rank(op.cx);
    let found = indices.len();
    ensure!(found == wanted, op, "has {found} indices for a memref of rank {wanted}");
    Ok(())
}

/// Whether two memrefs may have the same sizes at run time.
pub fn shapes_may_agree(cx: &Context, a: Type, b: Type) -> bool {
    a.ranked_shape(cx)
        .zip(b.ranked_shape(cx))
        .is_none_or(|(a, b)| a.len() == b.len() && a.iter().zip(b).all(|(&a, &b)| may_agree(a, b)))
}

fn may_agree(a: i64, b: i64) -> bool {
    a == b || a == DYNAMIC || b == DYNAMIC
}

/// Checks that the source and the result agree in `what`.
fn keeps(op: Op<'_>, what: &str, agree: impl Fn(Type, Type) -> bool) -> Result<()> {
    let (from, to) = op.cast_types();
    ensure!(
        agree(from, to),
        op,
        "cannot change the {what}, from '{}' to '{}'",
        from.show(op.cx),
        to.show(op.cx)
    );
    Ok(())
}

fn keeps_element(op: Op<'_>) -> Result<()> {
    keeps(op, "element type", |from, to| from.element(op.cx) == to.element(op.cx))
}

fn keeps_space(op: Op<'_>) -> Result<()> {
    keeps(op, "memory space", |from, to| from.memory_space(op.cx) == to.memory_space(op.cx))
}

fn has_identity_layouts(op: Op<'_>) -> Result<()> {
    for ty in <[Type; 2]>::from(op.cast_types()) {
        let is_identity = ty.as_memref(op.cx).is_none_or(|memref| memref.has_identity_layout(op.cx));
        ensure!(is_identity, op, "needs the identity layout, unlike '{}'", ty.show(op.cx));
    }
    Ok(())
}

fn has_result_type(op: Op<'_>, wanted: Type, agrees: bool) -> Result<()> {
    ensure!(
        agrees,
        op,
        "must have the result type '{}', not '{}'",
        wanted.show(op.cx),
        op.cast_types().1.show(op.cx)
    );
    Ok(())
}

/// The `fold` of a view that changes nothing if it keeps the type.
fn fold_same_type(op: Op<'_>) -> Option<Folded> {
    let (from, to) = op.cast_types();
    (from == to).then(|| op.operands().at(0).into())
}
