//! Buffer descriptors, and the accesses that go through one.

use lowtide_ir::number::{CastOp, IntOp};
use lowtide_ir::{Op, OpDef, Result, Type, Value, ValueId, bail, ensure};
use lowtide_targets::amdgpu::{self, AddressSpace, BufferAccess, Update};
use lowtide_targets::chips::Features;
use lowtide_targets::{llvm, rocdl};

use super::instructions::chip;
use crate::emit::Extent;
use crate::memref::descriptor::Layout;
use crate::types::size_and_alignment;
use crate::{Lowering, Outputs};

// The fields of a descriptor's last word. The format is unused, but a descriptor with none is invalid.
const FORMAT_32_BIT_FLOAT: i64 = 7 << 12 | 4 << 15;
const RESOURCE_LEVEL: i64 = 1 << 24;
const CHECK_OFFSETS: i64 = 3 << 28;
const CHECK_NOTHING: i64 = 2 << 28;
/// In the stride field.
const CACHE_SWIZZLE: i64 = 1 << 14;

/// Before gfx1250 a descriptor has 32 bits for the size.
const MOST_BYTES: i64 = u32::MAX as i64;

struct Buffer {
    base: ValueId,
    /// An `i64`.
    bytes: ValueId,
    swizzle_stride: Option<ValueId>,
    checks_bounds: bool,
}

impl Buffer {
    fn pointer(self, op: Op<'_>, out: &mut Lowering<'_>, space: AddressSpace) -> Result<ValueId> {
        let chip = chip(op, out)?;
        let flags = match (chip.has(Features::GFX10), self.checks_bounds) {
            _ if chip.has(Features::GFX1250) => 0,
            (false, _) => FORMAT_32_BIT_FLOAT,
            (true, true) => FORMAT_32_BIT_FLOAT | RESOURCE_LEVEL | CHECK_OFFSETS,
            (true, false) => FORMAT_32_BIT_FLOAT | RESOURCE_LEVEL | CHECK_NOTHING,
        };
        let stride = match self.swizzle_stride.filter(|_| chip.has(Features::GFX942)) {
            Some(stride) => {
                let stride = out.cast(CastOp::UnsignedResize, stride, Type::I16);
                out.int_op_by(IntOp::Or, stride, CACHE_SWIZZLE)
            }
            None => out.int(Type::I16, 0),
        };
        let bytes = match out.constant_int(self.bytes) {
            _ if chip.has(Features::GFX1250) => self.bytes,
            Some(bytes @ 0..) if bytes > MOST_BYTES => {
                bail!(op, "can reach 4 GiB on {}, but its buffer has {bytes} bytes", chip.name)
            }
            // The descriptor would keep the low bits, and hide elements that are within reach.
            None => out.int_op_by(IntOp::MinU, self.bytes, MOST_BYTES),
            _ => self.bytes,
        };
        let operands = [self.base, stride, bytes, out.i32(flags)];
        Ok(out.op(rocdl::MakeBuffer::def()).operands(&operands).result(llvm::pointer(op.cx, space.number())))
    }
}

fn element_size(out: &mut Lowering<'_>, memref: Value<'_>) -> Result<i64> {
    Ok(size_and_alignment(out.cx, out.convert_type(memref.ty().element(out.cx))?).0 as i64)
}

/// The bytes that a memref spans, after `skipped` elements that lie ahead of it.
fn span(out: &mut Lowering<'_>, memref: Value<'_>, skipped: Extent) -> Result<ValueId> {
    let Layout { sizes, strides, .. } = out.layout(memref);
    let reaches: Vec<_> =
        sizes.into_iter().zip(strides).map(|(size, stride)| out.extent_product(size, stride)).collect();
    let longest = reaches.into_iter().reduce(|a, b| match (a, b) {
        (Extent::Static(a), Extent::Static(b)) => Extent::Static(a.max(b)),
        _ => {
            let a = out.extent_value(a);
            let b = out.extent_value(b);
            Extent::Dynamic(out.int_op(IntOp::MaxU, a, b))
        }
    });
    let size = element_size(out, memref)?;
    Ok(match out.extent_sum(longest.unwrap_or(Extent::Static(1)), skipped) {
        Extent::Static(elements) => out.int(Type::I64, elements.saturating_mul(size)),
        Extent::Dynamic(elements) => {
            let elements = out.cast(CastOp::UnsignedResize, elements, Type::I64);
            out.int_op_by(IntOp::Mul, elements, size)
        }
    })
}

pub fn fat_cast(op: amdgpu::FatBufferCast<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let source = op.source();
    let mut layout = out.layout(op.source());
    let base = if op.resets_offset() {
        layout.offset = Extent::Static(0);
        out.first_element(source)?
    } else {
        let descriptor = out.value(source);
        out.aligned_pointer(descriptor)
    };
    let bytes = match op.valid_bytes() {
        Some(bytes) => out.value(bytes),
        None => span(out, source, layout.offset)?,
    };
    let swizzle_stride = op.swizzle_stride().map(|stride| out.value(stride));
    let buffer = Buffer { base, bytes, swizzle_stride, checks_bounds: op.checks_bounds() };
    let pointer = buffer.pointer(*op, out, AddressSpace::FatRawBuffer)?;
    out.descriptor(op.result().ty(), [pointer; 2], &layout)
}

/// The operands that follow the data: the descriptor, the two offsets in bytes, and the cache policy.
fn address(op: Op<'_>, out: &mut Lowering<'_>, access: BufferAccess<'_>) -> Result<[ValueId; 4]> {
    let BufferAccess { memref, checks_bounds, .. } = access;
    let base = out.first_element(memref)?;
    let bytes = span(out, memref, Extent::Static(0))?;
    let buffer = Buffer { base, bytes, swizzle_stride: None, checks_bounds }.pointer(
        op,
        out,
        AddressSpace::BufferResource,
    )?;
    let mut offset = out.i32(access.offset.unwrap_or(0));
    for (dim, index) in access.indices.iter().enumerate() {
        let index = out.value(index);
        let stride = out.stride(memref, dim);
        let stride = out.extent_value(stride);
        let stride = out.cast(CastOp::SignedResize, stride, Type::I32);
        let step = out.mul(index, stride);
        offset = out.add(step, offset);
    }
    let size = element_size(out, memref)?;
    let zero = out.i32(0);
    let scalar_offset = access.scalar_offset.map_or(zero, |offset| out.value(offset));
    Ok([
        buffer,
        out.int_op_by(IntOp::Mul, offset, size),
        out.int_op_by(IntOp::Mul, scalar_offset, size),
        zero,
    ])
}

/// The type that a value has in memory, and the one that the instruction moves it as.
fn data_types(op: Op<'_>, out: &mut Lowering<'_>, ty: Type) -> Result<[Type; 2]> {
    let cx = op.cx;
    let converted = out.convert_type(ty)?;
    let Some(width) = converted.element(cx).bit_width(cx) else { bail!(op, "cannot move '{}'", ty.show(cx)) };
    let (stored, lanes) = match *converted.shape(cx) {
        [lanes] => (out.memory_type(converted), lanes),
        _ if converted.is_int(cx) => (cx.int_type(width.next_power_of_two().max(8)), 1),
        _ => (converted, 1),
    };
    let element = stored.element(cx);
    let width = i64::from(element.bit_width(cx).unwrap_or(0));
    let moved = match width * lanes {
        32 | 64 if lanes == 1 => element,
        64 | 96 | 128 if width == 32 || width == 64 => stored,
        16 if element == Type::F16 => element,
        bits @ (8 | 16 | 32) => cx.int_type(bits as u32),
        bits @ (64 | 96 | 128) => cx.vector_type(&[bits / 32], Type::I32),
        bits => bail!(op, "can move 8, 16, 32, 64, 96 or 128 bits, but '{}' has {bits}", ty.show(cx)),
    };
    Ok([stored, moved])
}

fn to_memory(out: &mut Lowering<'_>, value: Value<'_>, [stored, moved]: [Type; 2]) -> ValueId {
    let value = out.value(value);
    let stored = out.cast(CastOp::UnsignedResize, value, stored);
    out.bitcast(stored, moved)
}

/// Emits an access that gives a value.
fn fetch(
    op: Op<'_>,
    out: &mut Lowering<'_>,
    def: &'static OpDef,
    operands: &[ValueId],
    [stored, moved]: [Type; 2],
) -> Result<ValueId> {
    let ty = out.convert_type(op.results().at(0).ty())?;
    let moved = out.op(def).operands(operands).result(moved);
    let stored = out.bitcast(moved, stored);
    Ok(out.cast(CastOp::UnsignedResize, stored, ty))
}

pub fn load(op: amdgpu::BufferLoad<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let types = data_types(*op, out, op.value().ty())?;
    let address = address(*op, out, op.access())?;
    fetch(*op, out, &rocdl::BUFFER_LOAD, &address, types)
}

pub fn update(op: amdgpu::BufferUpdate<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let chip = chip(*op, out)?;
    let ty = op.value().ty();
    let (def, needs) = match op.row() {
        Update::Store => (&rocdl::BUFFER_STORE, Features::AMD),
        Update::MaxSigned => (&rocdl::BUFFER_SMAX, Features::AMD),
        Update::MinUnsigned => (&rocdl::BUFFER_UMIN, Features::AMD),
        Update::AddFloat => (&rocdl::BUFFER_FADD, rocdl::adds_floats(*op)),
        Update::MaxFloat => (&rocdl::BUFFER_FMAX, rocdl::compares_floats(*op)),
    };
    ensure!(chip.has(needs), op, "is not supported on {} for '{}'", chip.name, ty.show(op.cx));
    let types = if *op.row() == Update::Store { data_types(*op, out, ty)? } else { [ty; 2] };
    let value = to_memory(out, op.value(), types);
    let address = address(*op, out, op.access())?;
    let old = op.old().map(|_| ty);
    let new = out.op(def).operand(value).operands(&address).finish(old.as_slice());
    Ok(out.body.results(new).into())
}

pub fn exchange(op: amdgpu::BufferExchange<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let cx = op.cx;
    let ty = op.value().ty();
    let [stored, _] = data_types(*op, out, op.value().ty())?;
    let bits = size_and_alignment(cx, stored).0 * 8;
    ensure!(bits == 32 || bits == 64, op, "can exchange 32 or 64 bits, not '{}'", ty.show(cx));
    let types = [stored, cx.int_type(bits as u32)];
    let mut operands: Outputs =
        [op.desired(), op.expected()].map(|value| to_memory(out, value, types))[..].into();
    operands.extend(address(*op, out, op.access())?);
    fetch(*op, out, &rocdl::BUFFER_CMPSWAP, &operands, types)
}
