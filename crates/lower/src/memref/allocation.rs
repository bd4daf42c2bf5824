//! Memory on the stack, on the heap, in a workgroup and in globals.

use lowtide_dialects::memref;
use lowtide_ir::number::{CastOp, IntOp};
use lowtide_ir::{
    Attr, Body, Builder, Op, Result, Traits, Type, ValueId, Values, bail, element_count, ensure, limits,
};
use lowtide_targets::llvm::{self, Linkage, NoWrap, intr};
use lowtide_targets::spaces::{GENERIC_SPACE, PRIVATE_SPACE};

use super::casts::{allocated_pointer, contiguous_with};
use super::descriptor::{Layout, stated_layout};
use crate::emit::{Extent, with_element_type};
use crate::types::{WORKGROUP_SPACE, size_and_alignment};
use crate::{Lowering, Outputs};

/// How many elements a memref with a static shape and layout spans, from its pointer to its last.
pub fn static_length(out: &mut Lowering<'_>, ty: Type) -> Result<i64> {
    let cx = out.cx;
    let _ = out.static_layout(ty)?;
    let (strides, offset) = stated_layout(cx, ty);
    let reach = |last: i64, (&size, &stride): (&i64, &i64)| {
        last.checked_add((size - 1).checked_mul(stride).filter(|&step| step >= 0)?)
    };
    let last = ty.shape(cx).iter().zip(&strides).try_fold(offset, reach).filter(|_| offset >= 0);
    match last.and_then(|last| last.checked_add(1)) {
        _ if element_count(ty.shape(cx)) == Some(0) => Ok(0),
        Some(length) => Ok(length),
        None => bail!(
            out.loc,
            "'{}' cannot be allocated: it is too large, or its layout runs backwards",
            ty.show(cx)
        ),
    }
}

/// The layout of what an allocation makes, and the number of elements to make room for.
pub fn planned(out: &mut Lowering<'_>, ty: Type, sizes: Values<'_>) -> Result<(Layout, Extent)> {
    if sizes.is_empty() || ty.as_memref(out.cx).is_some_and(|memref| memref.layout.is_some()) {
        return Ok((out.static_layout(ty)?, Extent::Static(static_length(out, ty)?)));
    }
    Ok(contiguous_with(out, ty, sizes))
}

pub fn alloca(op: memref::Alloca<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let ty = op.memref().ty();
    let (layout, count) = planned(out, op.memref().ty(), op.sizes())?;
    let element = out.convert_type(ty.element(op.cx))?;
    let space = out.address_space(ty)?;
    if let Some(target) = out.options.target.filter(|target| space != 0 && space != target.stack_space) {
        // NVIDIA's own number for the stack is 5 too, though its pointers there are generic.
        if space == WORKGROUP_SPACE {
            return in_workgroup(*op, out, op.alignment());
        } else if space != PRIVATE_SPACE || target.stack_space != GENERIC_SPACE {
            return out.leave(*op, format_args!("the stack is not in address space {space}"));
        }
    }
    let make = |out: &mut Lowering<'_>| {
        let count = out.extent_value(count);
        out.alloca(element, count, space, op.alignment())
    };
    let is_fixed =
        matches!(count, Extent::Static(_)) && out.options.target.is_some() && !may_outlive_its_turn(op, out);
    let pointer = if is_fixed { out.in_entry_block(make) } else { make(out) };
    Ok([out.new_buffer(ty, [pointer; 2], &layout, op.loc())?][..].into())
}

/// Whether one buffer may still be in use when a loop comes round and makes the next. A counted loop frees its own.
fn may_outlive_its_turn(op: memref::Alloca<'_>, out: &Lowering<'_>) -> bool {
    let mut up_to_scope =
        std::iter::successors(Some(*op), |op| op.parent()).take_while(|op| !op.has(Traits::ALLOCATION_SCOPE));
    let may_repeat = |op: Op<'_>| op.has(Traits::LOOP) || op.block().is_some_and(|block| !block.is_entry());
    up_to_scope.any(may_repeat) && out.is_forwarded(op.memref())
}

pub fn alloca_scope(op: memref::AllocaScope<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    // On a device, the allocations of a fixed size are made once for the function.
    let mut grows = out.options.target.is_none();
    op.walk(&mut |inner| {
        grows |= inner.to::<memref::Alloca>().is_some_and(|alloca| !alloca.sizes().is_empty())
    });
    let pointer = llvm::pointer(op.cx, out.options.target.map_or(0, |target| target.stack_space));
    let saved = grows.then(|| out.op(&intr::STACKSAVE).result(pointer));
    let results = out.inline(op.body(), &[])?;
    if let Some(saved) = saved {
        out.op(&intr::STACKRESTORE).operand(saved).emit();
    }
    Ok(results)
}

fn in_workgroup(op: Op<'_>, out: &mut Lowering<'_>, alignment: Option<i64>) -> Result<Outputs> {
    if !op.operands().is_empty() {
        return out.leave(op, "workgroup memory of a dynamic size comes from gpu.dynamic_shared_memory");
    }
    let ty = op.results().at(0).ty();
    let element = out.convert_type(ty.element(op.cx))?;
    let length = static_length(out, ty)?;
    let pointer = out.workgroup_array(element, length as u64, alignment);
    Ok([out.new_static_buffer(ty, pointer, op.loc())?][..].into())
}

const NO_HEAP: &str = "a kernel has no heap; use memref.alloca, or a static size in workgroup memory";

pub fn alloc(op: memref::Alloc<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let ty = op.memref().ty();
    let space = out.address_space(op.memref().ty())?;
    if out.options.target.is_some() {
        return if space == WORKGROUP_SPACE {
            in_workgroup(*op, out, op.alignment())
        } else {
            out.leave(*op, NO_HEAP)
        };
    }
    let (layout, count) = planned(out, op.memref().ty(), op.sizes())?;
    let element = out.convert_type(ty.element(op.cx))?;
    let (size, natural) = size_and_alignment(op.cx, element);
    let bytes = out.extent_product(count, Extent::Static(size as i64));
    let alignment = op.alignment().or(ty.element(op.cx).is_vector(op.cx).then_some(natural as i64));
    let pointers = on_heap(out, bytes, alignment)?.map(|pointer| out.to_address_space(pointer, space));
    Ok([out.new_buffer(ty, pointers, &layout, op.loc())?][..].into())
}

fn heap_function(out: &Lowering<'_>, name: &str) -> String {
    if out.options.allocator.generic {
        format!("_mlir_memref_to_llvm_{}", name.replace("malloc", "alloc"))
    } else {
        name.into()
    }
}

/// The allocated and the aligned pointer.
fn on_heap(out: &mut Lowering<'_>, bytes: Extent, alignment: Option<i64>) -> Result<[ValueId; 2]> {
    let pointer = llvm::pointer(out.cx, 0);
    let bytes = out.extent_value(bytes);
    if out.options.allocator.aligned {
        let alignment = alignment.unwrap_or(16);
        let padded = out.int_op_by(IntOp::Add, bytes, alignment - 1);
        let bytes = out.int_op_by(IntOp::And, padded, -alignment);
        let alignment = out.index(alignment);
        return Ok([out.call_library(&heap_function(out, "aligned_alloc"), &[alignment, bytes], pointer)?; 2]);
    }
    let bytes = alignment.map_or(bytes, |alignment| out.int_op_by(IntOp::Add, bytes, alignment));
    let allocated = out.call_library(&heap_function(out, "malloc"), &[bytes], pointer)?;
    let Some(alignment) = alignment else { return Ok([allocated; 2]) };
    let index = out.index_type();
    let zero = out.index(0);
    let address = out.op(&llvm::PTRTOINT).operand(allocated).result(index);
    let negated = out.sub(zero, address);
    let padding = out.int_op_by(IntOp::And, negated, alignment - 1);
    let padding = out.cast(CastOp::UnsignedResize, padding, index);
    Ok([allocated, out.advance(allocated, Type::I8, padding, NoWrap::NONE)])
}

pub fn dealloc(op: memref::Dealloc<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    if out.options.target.is_none() {
        let pointer = allocated_pointer(out, op.memref())?;
        let pointer = out.to_address_space(pointer, 0);
        out.call_external(&heap_function(out, "free"), &[pointer], None)?;
    } else if out.address_space(op.memref().ty())? != WORKGROUP_SPACE {
        return out.leave(*op, NO_HEAP);
    }
    Ok(Outputs::new())
}

/// LLVM misplaces the initial values of an `i24` and its like in PTX, so a global has the type that they are padded to.
fn stored_element(out: &mut Lowering<'_>, memref: Type) -> Result<Type> {
    let element = out.convert_type(memref.element(out.cx))?;
    Ok(match element.int_width(out.cx).filter(|_| out.options.target.is_some()) {
        Some(width @ 9..128) => out.cx.int_type(width.next_power_of_two()),
        _ => element,
    })
}

/// Nested arrays of the elements.
fn global_type(out: &mut Lowering<'_>, memref: Type) -> Result<Type> {
    let cx = out.cx;
    let element = stored_element(out, memref)?;
    if memref.as_memref(cx).is_some_and(|memref| memref.layout.is_some()) {
        return Ok(llvm::array(cx, static_length(out, memref)? as u64, element));
    }
    Ok(memref.shape(cx).iter().rfold(element, |inner, &size| llvm::array(cx, size as u64, inner)))
}

pub fn global(op: memref::Global<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    if let Err(problem) = out.convert_type(op.ty()) {
        return out.leave(*op, problem.message());
    }
    let cx = op.cx;
    let ty = global_type(out, op.ty())?;
    let space = out.address_space(op.ty())?;
    let value = op.elements().map(|elements| initial_value(op, out, elements, ty)).transpose()?;
    let is_public = op.sym_visibility().is_none_or(|word| cx[word] == "public");
    // A workgroup buffer with no value is defined here, unless it has no size and so is the dynamic one.
    let is_defined =
        op.initial_value().is_some() || (space == WORKGROUP_SPACE && !op.ty().shape(cx).contains(&0));
    let linkage = if is_defined && (!is_public || space == WORKGROUP_SPACE) {
        Linkage::Private
    } else {
        Linkage::External
    };

    let slot = llvm::Global::SLOT;
    let loc = out.loc;
    let (element, length) = llvm::flatten(cx, ty);
    // What is defined elsewhere has the alignment that it was given there.
    let is_ours = is_defined || space == WORKGROUP_SPACE;
    let alignment =
        if is_ours { out.buffer_alignment(element, length, op.alignment()) } else { op.alignment() };
    let global =
        llvm::Global::build(out, op.sym_name(), ty, linkage, space).set(slot.constant, op.constant());
    let global = global.set_maybe(slot.value, value).set_maybe(slot.alignment, alignment).emit();
    if is_defined && value.is_none() {
        let mut body = Body::default();
        let mut initializer = Builder { loc, ..Builder::new(cx, &mut body) };
        let (region, block) = initializer.new_region(&[]);
        initializer.enter(block);
        let undefined = initializer.op(&llvm::UNDEF).result(ty);
        initializer.op(llvm::Return::def()).operand(undefined).emit();
        out.body.set_nested(global, &[region], body);
    }
    Ok(Outputs::new())
}

fn initial_value(op: memref::Global<'_>, out: &mut Lowering<'_>, elements: Attr, ty: Type) -> Result<Attr> {
    let cx = op.cx;
    let limit = limits::INITIALIZER_BYTES;
    ensure!(
        size_and_alignment(cx, ty).0 <= limit,
        op,
        "has an initial value past the limit of {limit} bytes"
    );
    let is_plain = op.ty().as_memref(cx).is_some_and(|memref| memref.layout.is_none());
    ensure!(is_plain, op, "cannot have an initial value as well as a layout");
    let element = op.ty().element(cx);
    let elements = if element.bit_width(cx).is_some() {
        with_element_type(cx, elements, stored_element(out, op.ty())?)
    } else {
        elements
    };
    Ok(elements
        .splat_value(cx)
        .filter(|_| op.ty().rank(cx) == 0 && element.bit_width(cx).is_some())
        .unwrap_or(elements))
}

pub fn get_global(op: memref::GetGlobal<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let ty = op.result().ty();
    let address = out.address_of(op.global(), out.address_space(ty)?);
    let global = out.symbols.and_then(|symbols| symbols.get(op.global()));
    out.new_static_buffer(ty, address, global.map_or(op.loc(), Op::loc))
}
