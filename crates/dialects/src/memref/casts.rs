//! Ops that give the same elements another type, or promise something about them.

use lowtide_ir::def::*;
use lowtide_ir::{Context, Result, Type};

use super::{
    fold_same_type, keeps, keeps_element, keeps_space, may_agree, shapes_may_agree, strides_and_offset,
};

ops! {
    /// Trades static sizes and strides for dynamic ones or back, or a rank for none.
    Cast = "memref.cast" {
        operands { source: One(MEMREF) }
        results { result "cast": One(MEMREF) }
        syntax: "{source}{attrs} : {type source} to {type result}",
        effects: PURE,
        verify: verify_cast,
        fold: fold_cast,
    }

    MemorySpaceCast = "memref.memory_space_cast" {
        operands { source: One(MEMREF) }
        results { result "memspacecast": One(MEMREF) }
        syntax: "{source}{attrs} : {type source} to {type result}",
        effects: PURE,
        verify: verify_space_cast,
        fold: fold_same_type,
    }

    AssumeAlignment = "memref.assume_alignment" {
        operands { memref: One(RANKED_MEMREF) }
        props { alignment: One(Int32) }
        results { result "assume_align": One(SameAs(memref)) }
        syntax: "{memref}, {alignment}{attrs} : {type memref}",
        effects: PURE,
        verify: aligns_to_power_of_two,
        fold: |op: AssumeAlignment<'_>| {
            let inner = op.memref().defined_by::<AssumeAlignment>()?;
            (inner.alignment() == op.alignment()).then(|| op.memref().into())
        },
    }

    /// Promises that the buffers do not overlap.
    DistinctObjects = "memref.distinct_objects" {
        operands { buffers: Many(RANKED_MEMREF) }
        results { distinct: Many(SameAs(buffers)) }
        syntax: "{buffers}{attrs} : {type buffers}",
        effects: PURE,
        verify: has_a_buffer,
    }
}

fn layouts_may_agree(cx: &Context, from: Type, to: Type) -> bool {
    let Some((a, b)) = from.as_memref(cx).zip(to.as_memref(cx)) else { return true };
    a.layout == b.layout
        || strides_and_offset(cx, from).zip(strides_and_offset(cx, to)).is_some_and(|(from, to)| {
            let stride_agrees =
                |n: usize| a.shape[n] == 1 || b.shape[n] == 1 || may_agree(from.0[n], to.0[n]);
            may_agree(from.1, to.1) && (0..a.shape.len()).all(stride_agrees)
        })
}

fn verify_cast(op: Cast<'_>) -> Result<()> {
    let cx = op.cx;
    let has_rank = op.source().ty().as_memref(cx).or(op.result().ty().as_memref(cx)).is_some();
    ensure!(has_rank, op, "cannot cast one unranked memref to another");
    keeps_element(*op)?;
    keeps_space(*op)?;
    keeps(*op, "shape", |from, to| shapes_may_agree(cx, from, to))?;
    keeps(*op, "layout", |from, to| layouts_may_agree(cx, from, to))
}

fn fold_cast(op: Cast<'_>) -> Option<Folded> {
    let undone = op.source().defined_by::<Cast>().map(Cast::source);
    undone
        .filter(|original| original.ty() == op.result().ty())
        .map(Into::into)
        .or_else(|| fold_same_type(*op))
}

fn verify_space_cast(op: MemorySpaceCast<'_>) -> Result<()> {
    let cx = op.cx;
    keeps_element(*op)?;
    keeps(*op, "shape", |from, to| from.ranked_shape(cx) == to.ranked_shape(cx))?;
    let layout = |ty: Type| ty.as_memref(cx).and_then(|memref| memref.layout);
    keeps(*op, "layout", |from, to| layout(from) == layout(to))
}

fn aligns_to_power_of_two(op: AssumeAlignment<'_>) -> Result<()> {
    ensure!(op.alignment() > 0 && op.alignment().count_ones() == 1, op, "alignment must be power of 2");
    Ok(())
}

fn has_a_buffer(op: DistinctObjects<'_>) -> Result<()> {
    ensure!(!op.buffers().is_empty(), op, "expected at least one operand");
    Ok(())
}
