//! Allocating, filling and copying device memory from the host.

use lowtide_dialects::gpu;
use lowtide_ir::{Result, Type, Value, ValueId, ensure};
use lowtide_targets::llvm;

use super::streams::{call, on_stream, on_stream_or_null};
use crate::emit::Extent;
use crate::memref::descriptor::ALLOCATED;
use crate::memref::planned;
use crate::{Lowering, Outputs, Purpose, size_and_alignment};

/// The bytes that `count` elements of a memref take.
pub fn bytes(out: &mut Lowering<'_>, memref: Type, count: Extent) -> Result<ValueId> {
    let element = out.convert_type(memref.element(out.cx))?;
    let bytes = out.extent_product(count, Extent::Static(size_and_alignment(out.cx, element).0 as i64));
    Ok(out.extent_value(bytes))
}

/// The first element of a memref, and how many follow it without a gap.
pub fn span(out: &mut Lowering<'_>, memref: Value<'_>) -> Result<(ValueId, Extent)> {
    let cx = out.cx;
    let ty = memref.ty();
    let is_dense = ty.as_memref(cx).is_some_and(|memref| {
        let wanted = memref.row_major_strides();
        let found = memref.strides_and_offset(cx).unwrap_or_default().0;
        let agrees =
            |dim: usize| memref.shape[dim] == 1 || (wanted[dim] >= 0 && found.get(dim) == Some(&wanted[dim]));
        memref.layout.is_none() || (0..wanted.len()).all(agrees)
    });
    ensure!(is_dense, out.loc, "the runtime needs contiguous elements, which '{}' may not have", ty.show(cx));
    let sizes: Vec<_> = (0..ty.rank(cx)).map(|dim| out.size(memref, dim)).collect();
    let count = out.row_major(&sizes).1;
    let first = out.first_element(memref)?;
    Ok((out.to_address_space(first, 0), count))
}

pub fn alloc(op: gpu::Alloc<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let ty = op.memref().ty();
    let (layout, count) = planned(out, ty, op.sizes())?;
    let bytes = bytes(out, ty, count)?;
    let space = out.address_space(ty)?;
    on_stream_or_null(*op, out, |out, stream| {
        let is_shared = out.int(Type::I8, op.host_shared().into());
        let pointer =
            out.call_library("mgpuMemAlloc", &[bytes, stream, is_shared], llvm::pointer(op.cx, 0))?;
        let pointer = out.to_address_space(pointer, space);
        Ok([out.new_buffer(ty, [pointer; 2], &layout, op.loc())?][..].into())
    })
}

pub fn dealloc(op: gpu::Dealloc<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let descriptor = out.value(op.memref());
    let pointer = out.extract(descriptor, &[ALLOCATED]);
    let pointer = out.to_address_space(pointer, 0);
    on_stream_or_null(*op, out, |out, stream| {
        call(out, "mgpuMemFree", &[pointer, stream]).map(|()| Outputs::new())
    })
}

pub fn memcpy(op: gpu::Memcpy<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let (source, count) = span(out, op.source())?;
    let (target, _) = span(out, op.target())?;
    if out.is_checked() {
        out.check_copy(op.source(), op.target());
    }
    let bytes = bytes(out, op.source().ty(), count)?;
    on_stream(*op, out, |out, stream| {
        call(out, "mgpuMemcpy", &[target, source, bytes, stream]).map(|()| Outputs::new())
    })
}

pub fn memset(op: gpu::Memset<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let value = out.value(op.value());
    let (name, bits) = match out.type_of(value).bit_width(op.cx) {
        Some(16) => ("mgpuMemset16", Type::I16),
        Some(32) => ("mgpuMemset32", Type::I32),
        _ if out.options.purpose != Purpose::Compile => return fill(op, out, value),
        _ => return out.leave(*op, "the runtime fills memory only with numbers of 16 or 32 bits"),
    };
    let (target, count) = span(out, op.target())?;
    let value = out.bitcast(value, bits);
    let count = out.extent_value(count);
    on_stream(*op, out, |out, stream| {
        call(out, name, &[target, value, count, stream]).map(|()| Outputs::new())
    })
}

/// The executor has one function for all widths, which takes the element in memory.
fn fill(op: gpu::Memset<'_>, out: &mut Lowering<'_>, value: ValueId) -> Result<Outputs> {
    let (target, count) = span(out, op.target())?;
    let count = out.extent_value(count);
    let size = bytes(out, op.target().ty(), Extent::Static(1))?;
    let element = out.spill(value);
    on_stream(*op, out, |out, stream| {
        call(out, "lowtide.fill", &[target, element, size, count, stream]).map(|()| Outputs::new())
    })
}

pub fn register(op: gpu::HostRegistration<'_>, out: &mut Lowering<'_>) -> Result<()> {
    let ty = op.memref().ty();
    let descriptor = out.value(op.memref());
    let element_size = bytes(out, ty, Extent::Static(1))?;
    let mut arguments = out.unpack_fields(ty, descriptor);
    arguments.push(element_size);
    call(out, if *op.row() { "mgpuMemHostRegisterMemRef" } else { "mgpuMemHostUnregisterMemRef" }, &arguments)
}

pub fn set_device(op: gpu::SetDefaultDevice<'_>, out: &mut Lowering<'_>) -> Result<()> {
    let device = out.value(op.device());
    call(out, "mgpuSetDefaultDevice", &[device])
}
