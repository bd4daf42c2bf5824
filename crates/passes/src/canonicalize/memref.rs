//! Simplifications that let ops see more of a buffer's type.

use lowtide_dialects::memref::{
    Alloc, Alloca, AtomicRmw, Cast, CopyAll, Dealloc, Load, Store, SubView, first_dim_out_of_bounds,
    strides_and_offset, subview_type,
};
use lowtide_dialects::mixed::{self, Mixed, MixedList};
use lowtide_ir::{DYNAMIC, Dims, OpId, Value};

use crate::Rewriter;

/// The source of a cast that only hides sizes.
fn before_cast(value: Value<'_>) -> Option<Value<'_>> {
    let source = value.defined_by::<Cast>()?.source();
    let from = source.ty().as_memref(value.cx)?;
    let to = value.ty().as_memref(value.cx)?;
    let hides_only = from.shape.iter().zip(&to.shape).all(|(from, to)| from == to || *to == DYNAMIC);
    (hides_only && (from.layout.is_none() || to.layout.is_some())).then_some(source)
}

pub fn look_through_casts(rewriter: &mut Rewriter<'_>, id: OpId) -> Option<()> {
    let op = rewriter.get(id);
    let mut buffers = match op.def() {
        _ if op.is::<Load>() || op.is::<Dealloc>() => 0..1,
        _ if op.is::<Store>() || op.is::<AtomicRmw>() => 1..2,
        _ if op.is::<CopyAll>() => 0..2,
        _ => return None,
    };
    let (index, source) =
        buffers.find_map(|index| Some((index, before_cast(op.operands().at(index))?.id)))?;
    rewriter.body.operands_mut(id)[index] = source;
    Some(())
}

/// An allocation whose sizes are constants gets them in its type.
pub fn make_sizes_static(rewriter: &mut Rewriter<'_>, id: OpId) -> Option<()> {
    let cx = rewriter.cx;
    let op = rewriter.get(id);
    let operands = op.to().map(Alloc::sizes).or(op.to().map(Alloca::sizes))?;
    let ty = op.results().at(0).ty();
    let memref = ty.as_memref(cx).filter(|memref| memref.layout.is_none())?;
    let (shape, dynamic) = mixed::unzip(&with_constants(mixed::zip(&memref.shape, operands)));
    if dynamic.len() == operands.len() {
        return None;
    }
    let def = op.def();
    let props = op.props().to_vec();
    let attrs = op.attr_dict();
    let known = cx.memref_type(&shape, memref.element, None, memref.space);
    let buffer = rewriter.op(def).operands(&dynamic).props(&props).attrs(attrs).result(known);
    let cast = rewriter.op(Cast::def()).operand(buffer).result(ty);
    rewriter.replace(id, &[cast]);
    Some(())
}

/// Negative constants stay operands, since not every list may hold one.
fn with_constants(mut list: MixedList<'_>) -> MixedList<'_> {
    for entry in &mut list {
        *entry = entry.constant().filter(|&number| number >= 0).map_or(*entry, Mixed::Static);
    }
    list
}

/// A subview gets into its type the constants among its operands, and what a cast hid of its source.
pub fn make_subview_static(rewriter: &mut Rewriter<'_>, id: OpId) -> Option<()> {
    let cx = rewriter.cx;
    let op = rewriter.get(id).to::<SubView>()?;
    let is_strided = |source: &Value<'_>| strides_and_offset(cx, source.ty()).is_some();
    let source = before_cast(op.source()).filter(is_strided).unwrap_or(op.source());
    let [offsets, sizes, strides] =
        [op.offsets(), op.sizes(), op.strides()].map(|list| mixed::unzip(&with_constants(list)));
    let operand_count = 1 + offsets.1.len() + sizes.1.len() + strides.1.len();
    // Code that never runs may reach outside its buffer, but only a dynamic subview may say so.
    let is_valid = first_dim_out_of_bounds(source.ty().shape(cx), &offsets.0, &sizes.0, &strides.0).is_none();
    if !is_valid || (source == op.source() && operand_count == op.operands().len()) {
        return None;
    }
    let (full_strides, offset) =
        strides_and_offset(cx, subview_type(cx, source.ty(), &offsets.0, &sizes.0, &strides.0))?;
    let kept = sizes.0.iter().zip(full_strides).zip(op.dropped_dims()).filter(|(_, dropped)| !dropped);
    let (shape, kept_strides): (Dims, Dims) = kept.map(|((&size, stride), _)| (size, stride)).unzip();
    let ty = op.result().ty();
    let source = source.id;
    let attrs = op.attr_dict();
    let known =
        cx.memref_type(&shape, ty.element(cx), Some(cx.strided(&kept_strides, offset)), ty.memory_space(cx));
    let view = rewriter
        .op(SubView::def())
        .operand(source)
        .operands(&offsets.1)
        .operands(&sizes.1)
        .operands(&strides.1);
    let view = view.set(SubView::SLOT.static_offsets, &offsets.0).set(SubView::SLOT.static_sizes, &sizes.0);
    let view = view.set(SubView::SLOT.static_strides, &strides.0).attrs(attrs).result(known);
    let cast = rewriter.op(Cast::def()).operand(view).result(ty);
    rewriter.replace(id, &[cast]);
    Some(())
}
