//! Simplifications that let ops see more of a buffer's type.

use lowtide_dialects::memref::{Alloc, Alloca, AtomicRmw, Cast, CopyAll, Dealloc, Load, Store};
use lowtide_dialects::mixed::{self, Mixed};
use lowtide_ir::{DYNAMIC, OpId, Value};

use crate::Rewriter;

/// The source of a cast that only hides sizes.
fn before_cast(value: Value<'_>) -> Option<Value<'_>> {
    let source = value.defined_by::<Cast>()?.source();
    let (from, to) = (source.ty().as_memref(value.cx)?, value.ty().as_memref(value.cx)?);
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
    let (cx, op) = (rewriter.cx, rewriter.get(id));
    let operands = op.to().map(Alloc::sizes).or(op.to().map(Alloca::sizes))?;
    let ty = op.results().at(0).ty();
    let memref = ty.as_memref(cx).filter(|memref| memref.layout.is_none())?;
    let mut sizes = mixed::zip(&memref.shape, operands);
    for size in &mut sizes {
        *size = size.constant().filter(|&size| size >= 0).map_or(*size, Mixed::Static);
    }
    let (shape, dynamic) = mixed::unzip(&sizes);
    if dynamic.len() == operands.len() {
        return None;
    }
    let (def, props, attrs) = (op.def(), op.props().to_vec(), op.attr_dict());
    drop(sizes);
    let known = cx.memref_type(&shape, memref.element, None, memref.space);
    let buffer = rewriter.op(def).operands(&dynamic).props(&props).attrs(attrs).result(known);
    let cast = rewriter.op(Cast::def()).operand(buffer).result(ty);
    rewriter.replace(id, &[cast]);
    Some(())
}
