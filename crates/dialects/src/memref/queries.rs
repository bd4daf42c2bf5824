//! Ops that ask a buffer for its sizes, its strides or its address.

use lowtide_ir::def::*;
use lowtide_ir::{DYNAMIC, Result, Type, Value};

use super::{Alloc, Alloca, Cast, SubView, ViewBytes};
use crate::mixed::{self, Mixed};

const WITH_DIMENSIONS: Constraint =
    Is("a memref whose rank is not 0", |cx, ty| ty.is_memref(cx) && ty.ranked_shape(cx) != Some(&[]));

ops! {
    Dim = "memref.dim" {
        operands { source: One(WITH_DIMENSIONS), index: One(INDEX) }
        results { result "dim": One(INDEX) }
        syntax: "{attrs} {source}, {index} : {type source}",
        effects: &[MayTrap],
        fold: fold_dim,
    }

    Rank = "memref.rank" {
        operands { memref: One(MEMREF) }
        results { result: One(INDEX) }
        syntax: "{memref}{attrs} : {type memref}",
        effects: PURE,
        fold: |op: Rank<'_>| Some(op.cx.int(Type::INDEX, op.memref().ty().ranked_shape(op.cx)?.len() as i64).into()),
    }

    ExtractAlignedPointer = "memref.extract_aligned_pointer_as_index" {
        operands { source: One(MEMREF) }
        results { result "intptr": One(INDEX) }
        syntax: "{source} : {type source} -> {type result}{attrs}",
        effects: PURE,
    }

    ExtractStridedMetadata = "memref.extract_strided_metadata" {
        operands { source: One(STRIDED_MEMREF) }
        results {
            base "base_buffer": One(Derived(source, |cx, ty| {
                Some(cx.memref_type(&[], ty.element(cx), None, ty.memory_space(cx)))
            })),
            offset "offset": One(INDEX),
            sizes "sizes": Many(INDEX),
            strides "strides": Many(INDEX),
        }
        syntax: "{source} : {type source} -> {type results}{attrs}",
        effects: PURE,
        verify: has_size_and_stride_per_dimension,
    }
}

fn has_size_and_stride_per_dimension(op: ExtractStridedMetadata<'_>) -> Result<()> {
    let rank = op.source().ty().rank(op.cx);
    ensure!(op.sizes().len() == rank, op, "must give {rank} sizes and {rank} strides");
    Ok(())
}

/// The size of a dimension, if the type or the op that made the buffer tells it.
pub fn known_size(memref: Value<'_>, dimension: usize) -> Option<Mixed<'_>> {
    let shape = memref.ty().ranked_shape(memref.cx);
    if let Some(&size) = shape.map_or(Some(&DYNAMIC), |shape| shape.get(dimension))
        && size != DYNAMIC
    {
        return Some(Mixed::Static(size));
    }
    let maker = memref.defining_op()?;
    if let Some(cast) = maker.to::<Cast>() {
        let size = *cast.source().ty().shape(memref.cx).get(dimension)?;
        return (size != DYNAMIC).then_some(Mixed::Static(size));
    }
    if let Some(view) = maker.to::<SubView>() {
        let kept = view.sizes().into_iter().zip(view.dropped_dims()).filter(|(_, dropped)| !dropped);
        return kept.map(|(size, _)| size).nth(dimension);
    }
    let sizes = maker
        .to()
        .map(Alloc::sizes)
        .or(maker.to().map(Alloca::sizes))
        .or(maker.to().map(ViewBytes::sizes))?;
    mixed::zip(shape?, sizes).get(dimension).copied()
}

fn fold_dim(op: Dim<'_>) -> Option<Folded> {
    Some(match known_size(op.source(), op.index().constant_int()?.try_into().ok()?)? {
        Mixed::Static(size) => op.cx.int(Type::INDEX, size).into(),
        Mixed::Dynamic(size) => size.into(),
    })
}
