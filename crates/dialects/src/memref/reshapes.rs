//! Views that keep the elements in order and change the rank.

use std::ops::Range;

use lowtide_ir::def::*;
use lowtide_ir::{Attr, Context, DYNAMIC, Dims, Op, Result, Type};
use smallvec::SmallVec;

use super::{
    fold_same_type, has_identity_layouts, has_result_type, keeps_element, may_agree, strides_and_offset,
    times,
};
use crate::mixed::{self, MixedList};

const SHAPE: Constraint = Is("a 1-D memref of signless integers or indices", |cx, ty| {
    ty.is_memref(cx) && ty.rank(cx) == 1 && (ty.element(cx) == Type::INDEX || ty.element(cx).is_signless(cx))
});

/// For each dimension of the lower rank, those of the higher rank that make it up.
pub type Groups = SmallVec<[Range<usize>; 4]>;

prop_types! {
    Reassociation: &'a [Attr] = "an array of arrays of i64", Form::Attribute,
        |cx, attr| array_of(cx, attr, |group| array_of(cx, group, |n| Int64::read(cx, n).is_some()).is_some()),
        Array::write;
}

ops! {
    CollapseShape = "memref.collapse_shape" {
        operands { source: One(STRIDED_MEMREF) }
        props { reassociation: One(Reassociation) }
        results { result "collapse_shape": One(STRIDED_MEMREF) }
        syntax: "{source} {reassociation}{attrs} : {type source} into {type result}",
        effects: PURE,
        verify: verify_collapse,
        fold: fold_collapse,
    }

    ExpandShape = "memref.expand_shape" {
        operands { source: One(STRIDED_MEMREF), dynamic_sizes: Many(INDEX) }
        props { reassociation: One(Reassociation), static_sizes "static_output_shape": One(I64Array) }
        results { result "expand_shape": One(STRIDED_MEMREF) }
        syntax: "{source} {reassociation} output_shape {@mixed_list dynamic_sizes static_sizes}{attrs} \
                 : {type source} into {type result}",
        effects: PURE,
        verify: verify_expand,
        fold: fold_same_type,
    }

    /// Takes the new sizes from a buffer.
    Reshape = "memref.reshape" {
        operands { source: One(MEMREF), shape: One(SHAPE) }
        results { result "reshape": One(MEMREF) }
        syntax: "{source}({shape}){attrs} : {signature operands results}",
        effects: PURE,
        verify: verify_reshape,
    }
}

impl CollapseShape<'_> {
    pub fn groups(self) -> Groups {
        groups(self.cx, self.reassociation())
    }
}

impl<'a> ExpandShape<'a> {
    pub fn groups(self) -> Groups {
        groups(self.cx, self.reassociation())
    }

    pub fn sizes(self) -> MixedList<'a> {
        mixed::zip(self.static_sizes(), self.dynamic_sizes())
    }
}

fn groups(cx: &Context, reassociation: &[Attr]) -> Groups {
    let mut end = 0;
    let range = |group: &Attr| {
        let start = end;
        end += group.as_array(cx).map_or(0, <[_]>::len);
        start..end
    };
    reassociation.iter().map(range).collect()
}

fn verify_groups(op: Op<'_>, reassociation: &[Attr], collapsed: &[i64], expanded: &[i64]) -> Result<()> {
    let cx = op.cx;
    let groups = groups(op.cx, reassociation);
    ensure!(
        groups.len() == collapsed.len(),
        op,
        "has {} groups for a rank of {}",
        groups.len(),
        collapsed.len()
    );
    if collapsed.is_empty() {
        ensure!(expanded.iter().all(|&size| size == 1), op, "can only pair rank 0 with sizes that are all 1");
        return Ok(());
    }
    let listed = reassociation.iter().filter_map(|group| group.as_array(cx)).flatten().map(|n| n.as_int(cx));
    let in_order = listed.eq((0..expanded.len() as i64).map(Some)) && !groups.iter().any(Range::is_empty);
    ensure!(in_order, op, "must list each of the {} dimensions once, in order", expanded.len());
    for (index, (group, &size)) in groups.into_iter().zip(collapsed).enumerate() {
        let product = lowtide_ir::element_count(&expanded[group]).unwrap_or(DYNAMIC);
        ensure!(size == product, op, "has a size in dimension {index} that is not the product of its group");
    }
    Ok(())
}

/// Checks the result against the source with the new sizes, and the strides that `strides` works out.
fn verify_layout(op: Op<'_>, strides: impl FnOnce(&[i64]) -> Result<Dims>) -> Result<()> {
    let cx = op.cx;
    let (from, to) = op.cast_types();
    let has_layout = from.as_memref(cx).is_some_and(|memref| !memref.has_identity_layout(cx));
    let layout = match strides_and_offset(cx, from).filter(|_| has_layout) {
        Some((old, offset)) => Some(cx.strided(&strides(&old)?, offset)),
        None => None,
    };
    let wanted = cx.memref_type(to.shape(cx), from.element(cx), layout, from.memory_space(cx));
    has_result_type(op, wanted, wanted == to)
}

fn verify_collapse(op: CollapseShape<'_>) -> Result<()> {
    let sizes = op.source().ty().shape(op.cx);
    verify_groups(*op, op.reassociation(), op.result().ty().shape(op.cx), sizes)?;
    let stride_of = |strides: &[i64], group: Range<usize>| {
        let inner = group.clone().rfind(|&n| sizes[n] != 1).unwrap_or(group.start);
        let stride = if sizes[inner] == DYNAMIC && inner > group.start { DYNAMIC } else { strides[inner] };
        let mut spanned = stride;
        for n in group.skip(1).rev() {
            spanned = times(spanned, sizes[n]);
            let is_contiguous = sizes[n - 1] == 1 || may_agree(spanned, strides[n - 1]);
            ensure!(is_contiguous, op, "cannot collapse dimensions that are not contiguous");
        }
        Ok(stride)
    };
    verify_layout(*op, |strides| op.groups().into_iter().map(|group| stride_of(strides, group)).collect())
}

fn verify_expand(op: ExpandShape<'_>) -> Result<()> {
    let sizes = op.result().ty().shape(op.cx);
    verify_groups(*op, op.reassociation(), op.source().ty().shape(op.cx), sizes)?;
    mixed::verify(*op, "output_shape", sizes.len(), op.static_sizes(), op.dynamic_sizes())?;
    let agrees = sizes.iter().zip(op.static_sizes()).all(|(&size, &given)| size == DYNAMIC || size == given);
    ensure!(agrees, op, "has an output_shape that differs from the shape of its result");
    verify_layout(*op, |old| {
        let mut strides = Dims::from_elem(1, sizes.len());
        for (group, mut stride) in op.groups().into_iter().zip(old.iter().copied()) {
            for n in group.rev() {
                strides[n] = stride;
                stride = times(stride, sizes[n]);
            }
        }
        Ok(strides)
    })
}

fn fold_collapse(op: CollapseShape<'_>) -> Option<Folded> {
    let undone =
        op.source().defined_by::<ExpandShape>().filter(|inner| inner.reassociation() == op.reassociation());
    let original = undone.map(ExpandShape::source).filter(|original| original.ty() == op.result().ty());
    original.map(Into::into).or_else(|| fold_same_type(*op))
}

fn verify_reshape(op: Reshape<'_>) -> Result<()> {
    keeps_element(*op)?;
    has_identity_layouts(*op)?;
    let Some(shape) = op.result().ty().ranked_shape(op.cx) else { return Ok(()) };
    let rank = shape.len();
    ensure!(
        op.shape().ty().shape(op.cx) == [rank as i64],
        op,
        "needs a shape of {rank} sizes for its result"
    );
    Ok(())
}
