//! Loads and stores that do not check their bounds.

use lowtide_ir::def::*;
use lowtide_ir::{Op, Result, Type, TypeData, Value, Values, element_count};

use super::{MASK, ROWS, must_be, same_elements, scalable};

pub(super) const BUFFER: Constraint =
    Is("a ranked memref or tensor", |cx, ty| !ty.is_vector(cx) && ty.ranked_shape(cx).is_some());
const OFFSETS: Constraint =
    Is("a vector of integers", |cx, ty| ty.is_vector(cx) && ty.element(cx).is_int_or_index(cx));
pub(super) const TENSOR: Constraint = Is("a tensor", |cx, ty| ty.is_tensor(cx));

/// Which elements of memory the lanes that a mask selects stand for.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Lanes {
    /// Lane `n` is element `n`.
    InPlace,
    /// The selected lanes are consecutive elements.
    Packed,
}

ops! {
    Load = "vector.load" {
        operands { base: One(RANKED_MEMREF), indices: Many(INDEX) }
        props { nontemporal: Implied(Bool), alignment: Maybe(Alignment) }
        results { result: One(VECTOR) }
        syntax: "{base}[{indices}]{attrs} : {type base}, {type result}",
        effects: &[Reads(base)],
        verify: |op: Load<'_>| verify_plain(*op, op.base(), op.indices(), op.result()),
    }

    Store = "vector.store" {
        operands { value: One(VECTOR), base: One(RANKED_MEMREF), indices: Many(INDEX) }
        props { nontemporal: Implied(Bool), alignment: Maybe(Alignment) }
        syntax: "{value}, {base}[{indices}]{attrs} : {type base}, {type value}",
        effects: &[Writes(base)],
        verify: |op: Store<'_>| verify_plain(*op, op.base(), op.indices(), op.value()),
    }

    MaskedLoad: Lanes = [
        MASKED_LOAD = "vector.maskedload", Lanes::InPlace;
        EXPAND_LOAD = "vector.expandload", Lanes::Packed;
    ] {
        operands { base: One(RANKED_MEMREF), indices: Many(INDEX), mask: One(BoolShapedAs(result)), fallback: One(SameAs(result)) }
        props { alignment: Maybe(Alignment) }
        results { result: One(ROWS) }
        syntax: "{base}[{indices}], {mask}, {fallback}{attrs} : {type base}, {type mask}, {type fallback} into {type result}",
        effects: &[Reads(base)],
        verify: |op: MaskedLoad<'_>| verify_access(*op, op.base(), op.indices(), op.result()),
    }

    MaskedStore: Lanes = [
        MASKED_STORE = "vector.maskedstore", Lanes::InPlace;
        COMPRESS_STORE = "vector.compressstore", Lanes::Packed;
    ] {
        operands { base: One(RANKED_MEMREF), indices: Many(INDEX), mask: One(BoolShapedAs(value)), value: One(ROWS) }
        props { alignment: Maybe(Alignment) }
        syntax: "{base}[{indices}], {mask}, {value}{attrs} : {type base}, {type mask}, {type value}",
        effects: &[Writes(base)],
        verify: |op: MaskedStore<'_>| verify_access(*op, op.base(), op.indices(), op.value()),
    }

    /// Each lane is `offsets` elements on from the one that `indices` select.
    Gather = "vector.gather" {
        operands { base: One(BUFFER), indices: Many(INDEX), offsets: One(OFFSETS), mask: One(MASK), fallback: One(SameAs(result)) }
        props { alignment: Maybe(Alignment) }
        results { result: One(ROWS) }
        syntax: "{base}[{indices}] [{offsets}], {mask}, {fallback}{attrs} \
                 : {type base}, {type offsets}, {type mask}, {type fallback} into {type result}",
        effects: &[Reads(base)],
        verify: |op: Gather<'_>| verify_scattered(*op, op.base(), op.indices(), [op.offsets(), op.mask(), op.result()]),
    }

    Scatter = "vector.scatter" {
        operands { base: One(BUFFER), indices: Many(INDEX), offsets: One(OFFSETS), mask: One(MASK), value: One(ROWS) }
        props { alignment: Maybe(Alignment) }
        results { updated: Maybe(TENSOR) }
        syntax: "{base}[{indices}] [{offsets}], {mask}, {value}{attrs} \
                 : {type base}, {type offsets}, {type mask}, {type value}{if updated} -> {type updated}{end}",
        effects: &[Writes(base)],
        verify: |op: Scatter<'_>| verify_scattered(*op, op.base(), op.indices(), [op.offsets(), op.mask(), op.value()]),
    }

    /// Views trailing dimensions of a buffer as the dimensions of vectors.
    TypeCast = "vector.type_cast" {
        operands { source: One(RANKED_MEMREF) }
        results { result: One(RANKED_MEMREF) }
        syntax: "{source}{attrs} : {type source} to {type result}",
        effects: PURE,
        verify: verify_type_cast,
    }
}

pub(super) fn verify_indices(op: Op<'_>, base: Value<'_>, indices: Values<'_>) -> Result<()> {
    let rank = base.ty().rank(op.cx);
    ensure!(indices.len() == rank, op, "has {} indices for a buffer of rank {rank}", indices.len());
    Ok(())
}

fn verify_access(op: Op<'_>, base: Value<'_>, indices: Values<'_>, vector: Value<'_>) -> Result<()> {
    same_elements(op, base, vector)?;
    verify_indices(op, base, indices)
}

fn verify_plain(op: Op<'_>, base: Value<'_>, indices: Values<'_>, vector: Value<'_>) -> Result<()> {
    let cx = op.cx;
    let ty = vector.ty();
    let element = base.ty().element(op.cx);
    if element.is_vector(cx) {
        must_be(op, "vector", vector, element)?;
        return verify_indices(op, base, indices);
    }
    let is_single = element_count(ty.shape(cx)) == Some(1) && scalable(cx, ty) == 0;
    let strides = base.ty().as_memref(cx).and_then(|memref| memref.strides_and_offset(cx));
    let is_dense = strides.is_some_and(|(strides, _)| strides.last().is_none_or(|&stride| stride == 1));
    ensure!(is_single || is_dense, op, "needs a stride of 1 in the last dimension of its memref");
    ensure!(ty.rank(cx) <= base.ty().rank(cx), op, "has a vector of higher rank than its memref");
    verify_access(op, base, indices, vector)
}

fn verify_scattered(
    op: Op<'_>,
    base: Value<'_>,
    indices: Values<'_>,
    [offsets, mask, vector]: [Value<'_>; 3],
) -> Result<()> {
    let cx = op.cx;
    must_be(op, "offsets", offsets, vector.ty().with_element(cx, offsets.ty().element(cx)))?;
    must_be(op, "mask", mask, vector.ty().with_element(cx, Type::I1))?;
    verify_access(op, base, indices, vector)
}

fn verify_type_cast(op: TypeCast<'_>) -> Result<()> {
    let cx = op.cx;
    let contents = |value: Value<'_>| {
        let TypeData::MemRef(memref) = &cx[value.ty()] else { return None };
        let is_dense = memref.strides_and_offset(cx) == Some((memref.row_major_strides(), 0));
        let shape = [&memref.shape, memref.element.shape(cx)].concat();
        (is_dense && element_count(&shape).is_some()).then_some((
            shape,
            memref.element.element(cx),
            memref.space,
        ))
    };
    let (Some(from), Some(to)) = (contents(op.source()), contents(op.result())) else {
        bail!(op, "needs memrefs with static shapes and the identity layout");
    };
    ensure!(from == to, op, "must keep the shape, the scalar type and the memory space");
    Ok(())
}
