//! Ops that read a memref's descriptor, or make another of the same buffer.

use lowtide_dialects::memref;
use lowtide_ir::number::CastOp;
use lowtide_ir::{Op, Result, Type, Value, ValueId};
use lowtide_targets::llvm::{self, Access, NoWrap};

use super::descriptor::{ALIGNED, ALLOCATED, Layout, OFFSET, SIZES, STRIDES};
use super::shapes;
use crate::emit::{Extent, Extents};
use crate::{Lowering, Outputs};

/// The fields of an unranked descriptor.
const RANK: i64 = 0;
const RANKED: i64 = 1;

fn is_ranked(memref: Value<'_>) -> bool {
    memref.ty().as_memref(memref.cx).is_some()
}

/// The address of the ranked descriptor inside an unranked memref, and the type that it has at this rank.
fn ranked_part(out: &mut Lowering<'_>, memref: Value<'_>, rank: usize) -> Result<(ValueId, Type)> {
    let cx = out.cx;
    let ty = memref.ty();
    let unranked = out.value(memref);
    let ranked = cx.memref_type(&vec![1; rank], ty.element(cx), None, ty.memory_space(cx));
    Ok((out.extract(unranked, &[RANKED]), out.convert_type(ranked)?))
}

fn pointers(out: &mut Lowering<'_>, memref: Value<'_>) -> Result<[ValueId; 2]> {
    let descriptor = if is_ranked(memref) {
        out.value(memref)
    } else {
        let (address, ty) = ranked_part(out, memref, 0)?;
        out.load(ty, address, Access::default())
    };
    Ok(out.pointers(descriptor))
}

pub fn cast(op: memref::Cast<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let source = out.value(op.source());
    let ty = out.convert_type(op.result().ty())?;
    Ok(match (is_ranked(op.source()), is_ranked(op.result())) {
        (true, false) => {
            let address = out.spill(source);
            let rank = out.index(op.source().ty().rank(op.cx) as i64);
            out.aggregate(ty, &[rank, address])
        }
        (false, true) => {
            let address = out.extract(source, &[RANKED]);
            if out.is_checked() {
                return checked_ranked(op, out, source, address);
            }
            out.load(ty, address, Access::default())
        }
        // What the source's type states need not be in its descriptor, and the result's may leave it open.
        (true, true) if op.source().ty() != op.result().ty() => {
            let pointers = out.pointers(source);
            let layout = out.layout(op.source());
            if out.is_checked() {
                shapes::check_cast(out, &layout, op.result().ty());
            }
            out.descriptor(op.result().ty(), pointers, &layout)?
        }
        _ => source,
    })
}

/// The ranked descriptor at `address`, inside `unranked`. One of another rank is not read, since it may be shorter.
fn checked_ranked(
    op: memref::Cast<'_>,
    out: &mut Lowering<'_>,
    unranked: ValueId,
    address: ValueId,
) -> Result<ValueId> {
    let ty = op.result().ty();
    let rank = out.extract(unranked, &[RANK]);
    let has_rank = shapes::check_rank(out, rank, ty);
    let converted = out.convert_type(ty)?;
    let empty = out.zero(converted);
    let read = out.if_then(has_rank, &[empty], |out| {
        let descriptor = out.load(converted, address, Access::default());
        let offset = Extent::Dynamic(out.extract(descriptor, &[OFFSET]));
        let [sizes, strides] = [SIZES, STRIDES].map(|list| {
            (0..ty.rank(op.cx) as i64)
                .map(|dim| Extent::Dynamic(out.extract(descriptor, &[list, dim])))
                .collect()
        });
        shapes::check_cast(out, &Layout { offset, sizes, strides }, ty);
        Ok([descriptor][..].into())
    })?;
    Ok(read[0])
}

pub fn memory_space_cast(op: memref::MemorySpaceCast<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    if !is_ranked(op.source()) {
        return out.leave(*op, "only a ranked memref can change its memory space");
    }
    let source = out.value(op.source());
    let space = out.address_space(op.result().ty())?;
    let mut fields = out.unpack_fields(op.source().ty(), source);
    for pointer in [ALLOCATED, ALIGNED] {
        fields[pointer as usize] = out.to_address_space(fields[pointer as usize], space);
    }
    Ok([out.pack_fields(op.result().ty(), &fields)?][..].into())
}

pub fn reinterpret_cast(op: memref::ReinterpretCast<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let pointers = pointers(out, op.source())?;
    let [offsets, sizes, strides] = [op.offsets(), op.sizes(), op.strides()].map(|list| out.extents(list));
    out.descriptor(op.result().ty(), pointers, &Layout { offset: offsets[0], sizes, strides })
}

/// The layout of a contiguous memref. `dynamic` gives the size of each dimension that the type leaves open.
pub fn contiguous(
    out: &mut Lowering<'_>,
    ty: Type,
    mut dynamic: impl FnMut(&mut Lowering<'_>, usize) -> ValueId,
) -> (Layout, Extent) {
    let sizes = ty.shape(out.cx).iter().enumerate();
    let sizes: Extents = sizes.map(|(dim, &size)| Extent::or_else(size, || dynamic(out, dim))).collect();
    let (strides, count) = out.row_major(&sizes);
    (Layout { offset: Extent::Static(0), sizes, strides }, count)
}

/// The same where the open sizes are operands, in order.
pub fn contiguous_with(out: &mut Lowering<'_>, ty: Type, sizes: lowtide_ir::Values<'_>) -> (Layout, Extent) {
    let mut taken = 0;
    contiguous(out, ty, |out, _| {
        taken += 1;
        out.value(sizes.at(taken - 1))
    })
}

pub fn reshape(op: memref::Reshape<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    if !is_ranked(op.result()) {
        return out.leave(*op, "its result must be ranked");
    }
    let pointers = pointers(out, op.source())?;
    let list = out.first_element(op.shape())?;
    let element = out.convert_type(op.shape().ty().element(op.cx))?;
    let (layout, count) = contiguous(out, op.result().ty(), |out, dim| {
        let dim = out.index(dim as i64);
        let address = out.advance(list, element, dim, NoWrap::INBOUNDS);
        let size = out.load(element, address, Access::default());
        out.cast(CastOp::SignedResize, size, out.index_type())
    });
    if out.is_checked() && is_ranked(op.source()) {
        shapes::check_reshape(out, op.source(), count);
    }
    Ok([out.descriptor(op.result().ty(), pointers, &layout)?][..].into())
}

pub fn view(op: memref::ViewBytes<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let [allocated, aligned] = pointers(out, op.source())?;
    let shift = out.value(op.byte_shift());
    let aligned = out.advance(aligned, Type::I8, shift, NoWrap::NONE);
    let (layout, _) = contiguous_with(out, op.result().ty(), op.sizes());
    out.descriptor(op.result().ty(), [allocated, aligned], &layout)
}

pub fn dim(op: memref::Dim<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let source = op.source();
    let rank = op.source().ty().rank(op.cx);
    if let Some(dim) = op.index().constant_int().filter(|dim| (0..rank as i64).contains(dim)) {
        let size = out.size(source, dim as usize);
        return Ok(out.extent_value(size));
    }
    let index = out.value(op.index());
    let ty = out.index_type();
    if is_ranked(source) {
        let sizes: Extents = (0..rank).map(|dim| out.size(source, dim)).collect();
        let sizes: Outputs = sizes.into_iter().map(|size| out.extent_value(size)).collect();
        let sizes = out.vector_of(&sizes);
        return Ok(out.lane_at(sizes, index));
    }
    let (descriptor, descriptor_type) = ranked_part(out, source, 1)?;
    let sizes = out.member_address(descriptor, descriptor_type, &[SIZES as i32]);
    let address = out.advance(sizes, ty, index, NoWrap::NONE);
    Ok(out.load(ty, address, Access::default()))
}

pub fn rank(op: memref::Rank<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let descriptor = out.value(op.memref());
    Ok(if is_ranked(op.memref()) {
        out.index(op.memref().ty().rank(op.cx) as i64)
    } else {
        out.extract(descriptor, &[RANK])
    })
}

pub fn extract_strided_metadata(op: Op<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let source = op.operands().at(0);
    let base = op.results().at(0).ty();
    let pointers = pointers(out, source)?;
    let whole = out.static_layout(base)?;
    let base = out.descriptor(base, pointers, &whole)?;
    let layout = out.layout(source);
    let extents = [layout.offset].into_iter().chain(layout.sizes).chain(layout.strides);
    Ok([base].into_iter().chain(extents.map(|extent| out.extent_value(extent))).collect())
}

pub fn extract_aligned_pointer(
    op: memref::ExtractAlignedPointer<'_>,
    out: &mut Lowering<'_>,
) -> Result<ValueId> {
    let [_, aligned] = pointers(out, op.source())?;
    let ty = out.index_type();
    Ok(out.op(&llvm::PTRTOINT).operand(aligned).result(ty))
}

pub fn allocated_pointer(out: &mut Lowering<'_>, memref: Value<'_>) -> Result<ValueId> {
    pointers(out, memref).map(|[allocated, _]| allocated)
}
