//! What each type becomes in the llvm dialect.

use lowtide_dialects::gpu;
use lowtide_ir::def::PropType;
use lowtide_ir::{Attr, Context, DYNAMIC, Type, TypeData, VectorType, element_count, limits};
use lowtide_targets::llvm;
pub use lowtide_targets::spaces::WORKGROUP_SPACE;
use lowtide_targets::spaces::{CONSTANT_SPACE, GLOBAL_SPACE};

use crate::standard::small_floats::is_small;
use crate::{Options, Purpose};

/// The error says why there is no such type. It follows "the type '...'".
pub fn convert(cx: &Context, options: &Options, ty: Type) -> Result<Type, String> {
    let index = cx.int_type(options.index_width);
    Ok(match &cx[ty] {
        TypeData::Index => index,
        TypeData::Int(width, _) if (1..=limits::COMPILED_INTEGER_BITS).contains(width) => cx.int_type(*width),
        TypeData::Int(..) => {
            return Err(format!("is outside the limit of 1 to {} bits", limits::COMPILED_INTEGER_BITS));
        }
        TypeData::Float(format) if is_small(*format) => cx.int_type(format.width()),
        TypeData::Complex(part) => llvm::structure(cx, &[convert(cx, options, *part)?; 2]),
        TypeData::Function(_) => llvm::pointer(cx, 0),
        TypeData::Vector(vector) => convert_vector(cx, options, vector)?,
        TypeData::MemRef(memref) => {
            convert(cx, options, memref.element).map_err(|reason| format!("holds a type that {reason}"))?;
            let (strides, offset) =
                memref.strides_and_offset(cx).ok_or("has a layout that is not strided")?;
            if options.index_width < 64
                && reach(&memref.shape, &strides, offset) >> (options.index_width - 1) > 0
            {
                return Err(format!(
                    "has elements beyond the reach of an index of {} bits",
                    options.index_width
                ));
            }
            let pointer = llvm::pointer(cx, address_space(cx, options, memref.space)?);
            let list = llvm::array(cx, memref.shape.len() as u64, index);
            llvm::structure(
                cx,
                &[pointer, pointer, index, list, list][..if memref.shape.is_empty() { 3 } else { 5 }],
            )
        }
        TypeData::UnrankedMemRef { .. } => llvm::structure(cx, &[index, llvm::pointer(cx, 0)]),
        TypeData::Tensor(_) => {
            return Err("is a tensor; bufferize it first, with --one-shot-bufferize".into());
        }
        TypeData::Dialect(_) if ty == gpu::token_type(cx) => llvm::pointer(cx, 0),
        _ if llvm::is_compatible(cx, ty) => ty,
        _ => {
            let converted = options.target.and_then(|target| (target.convert_type)(cx, options, ty));
            converted
                .or_else(|| crate::nvgpu::convert_type(cx, ty))
                .or_else(|| (options.frontend?.convert_type)(cx, ty))
                .ok_or("has no counterpart in LLVM")?
        }
    })
}

/// How many elements from its pointer a memref's furthest is, as far as its type says.
fn reach(shape: &[i64], strides: &[i64], offset: i64) -> u64 {
    let known = |number: i64| if number == DYNAMIC { 0 } else { number.unsigned_abs() };
    let along = |(&size, &stride)| known(size).saturating_sub(1).saturating_mul(known(stride));
    shape.iter().zip(strides).map(along).fold(known(offset), u64::saturating_add)
}

/// A vector of several dimensions is nested arrays of its rows. One of no dimensions has one lane.
fn convert_vector(cx: &Context, options: &Options, vector: &VectorType) -> Result<Type, String> {
    if vector.scalable != 0 {
        return Err("is scalable, which no GPU is".into());
    }
    if element_count(&vector.shape).is_none_or(|count| count > limits::VECTOR_ELEMENTS) {
        return Err(format!("has more than the limit of {} elements", limits::VECTOR_ELEMENTS));
    }
    let (lanes, outer) = vector.shape.split_last().unwrap_or((&1, &[]));
    let row = cx.vector_type(&[*lanes], convert(cx, options, vector.element)?);
    Ok(outer.iter().rfold(row, |inner, &size| llvm::array(cx, size as u64, inner)))
}

/// The number that LLVM has for a memref's memory space.
pub fn address_space(cx: &Context, options: &Options, space: Option<Attr>) -> Result<u32, String> {
    let Some(space) = space else { return Ok(0) };
    let number = match (space.as_int(cx), options.target) {
        (Some(number), _) => u32::try_from(number).ok().filter(|number| *number < 1 << 24),
        (_, Some(target)) => match gpu::AddressSpace::read(cx, space) {
            Some(gpu::AddressSpace::Global) => Some(GLOBAL_SPACE),
            Some(gpu::AddressSpace::Workgroup) => Some(WORKGROUP_SPACE),
            Some(gpu::AddressSpace::Private) => Some(target.stack_space),
            Some(gpu::AddressSpace::Constant) => Some(CONSTANT_SPACE),
            None => (target.address_space)(cx, space),
        },
        // To the executor's host, all memory is alike.
        _ => (options.purpose != Purpose::Compile).then_some(0),
    };
    number.ok_or_else(|| format!("is in the memory space {}, which has no number here", space.show(cx)))
}

/// The bytes from one value of an llvm type to the next in an array, and their alignment.
pub fn size_and_alignment(cx: &Context, ty: Type) -> (u64, u64) {
    if let Some((length, element)) = llvm::as_array(cx, ty) {
        let (size, alignment) = size_and_alignment(cx, element);
        return (size.saturating_mul(length), alignment);
    }
    if let Some(structure) = llvm::as_struct(cx, ty) {
        let pad = |size: u64, alignment| size.checked_next_multiple_of(alignment).unwrap_or(u64::MAX);
        let (size, alignment) = structure.fields.iter().fold((0, 1), |(offset, widest), &field| {
            let (size, alignment) = size_and_alignment(cx, field);
            let alignment = if structure.form == llvm::StructForm::Packed { 1 } else { alignment };
            (pad(offset, alignment).saturating_add(size), alignment.max(widest))
        });
        return (pad(size, alignment), alignment);
    }
    let lanes = element_count(ty.shape(cx)).unwrap_or(1) as u64;
    let bits = u64::from(ty.element(cx).bit_width(cx).unwrap_or(64)).saturating_mul(lanes);
    let size = bits.div_ceil(8).next_power_of_two();
    (size, size)
}
