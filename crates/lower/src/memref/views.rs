//! Views that keep the buffer and change its layout. In an expansion they become `memref.reinterpret_cast`.

use lowtide_dialects::memref::{self, ExtractStridedMetadata, ReinterpretCast};
use lowtide_ir::number::IntPredicate;
use lowtide_ir::{DYNAMIC, Dims, Op, Result, Type, Types, Value, ValueId};

use super::descriptor::{Layout, stated_layout};
use crate::emit::{Extent, Extents};
use crate::{Lowering, Outputs, Rule, rules};

pub static VIEWS: &[Rule] = rules![
    memref::SubView => subview,
    memref::Transpose => transpose,
    memref::ExpandShape => expand_shape,
    memref::CollapseShape => collapse_shape,
];

/// The view of the op's first operand that has the layout which `change` makes of its own.
fn view(
    op: Op<'_>,
    out: &mut Lowering<'_>,
    change: impl FnOnce(&mut Lowering<'_>, Layout) -> Layout,
) -> Result<ValueId> {
    let source = op.operands().at(0);
    let ty = op.results().at(0).ty();
    let (buffer, layout) =
        if out.emits_llvm() { (out.value(source), out.layout(source)) } else { metadata(out, source) };
    let mut layout = change(out, layout);

    let (strides, offset) = stated_layout(op.cx, ty);
    let stated = [&[offset][..], ty.shape(op.cx), &strides].concat();
    let extents = [&mut layout.offset].into_iter().chain(&mut layout.sizes).chain(&mut layout.strides);
    extents
        .zip(stated)
        .filter(|entry| entry.1 != DYNAMIC)
        .for_each(|(extent, number)| *extent = Extent::Static(number));

    if out.emits_llvm() {
        let pointers = out.pointers(buffer);
        return out.descriptor(ty, pointers, &layout);
    }
    let [offsets, sizes, strides] = [&[layout.offset][..], &layout.sizes, &layout.strides].map(split);
    let slot = ReinterpretCast::SLOT;
    let cast = out
        .op(ReinterpretCast::def())
        .operand(buffer)
        .operands(&offsets.1)
        .operands(&sizes.1)
        .operands(&strides.1);
    Ok(cast
        .set(slot.static_offsets, &offsets.0)
        .set(slot.static_sizes, &sizes.0)
        .set(slot.static_strides, &strides.0)
        .result(ty))
}

fn metadata(out: &mut Lowering<'_>, memref: Value<'_>) -> (ValueId, Layout) {
    let cx = out.cx;
    let ty = memref.ty();
    let source = out.value(memref);
    let mut types = Types::from_elem(Type::INDEX, 2 + 2 * ty.rank(cx));
    types[0] = cx.memref_type(&[], ty.element(cx), None, ty.memory_space(cx));
    let op = out.op(ExtractStridedMetadata::def()).operand(source).finish(&types);
    let results = out.body.results(op);
    let (strides, offset) = stated_layout(cx, ty);
    let extents = |numbers: &[i64], first: usize| -> Extents {
        numbers
            .iter()
            .zip(&results[first..])
            .map(|(&number, &value)| Extent::or_else(number, || value))
            .collect()
    };
    let sizes = extents(ty.shape(cx), 2);
    let strides = extents(&strides, 2 + ty.rank(cx));
    (results[0], Layout { offset: extents(&[offset], 1)[0], sizes, strides })
}

/// The numbers of a mixed list, and its operands.
fn split(extents: &[Extent]) -> (Dims, Outputs) {
    let mut numbers = Dims::new();
    let mut values = Outputs::new();
    for &extent in extents {
        numbers.push(match extent {
            Extent::Static(number) => number,
            Extent::Dynamic(value) => {
                values.push(value);
                DYNAMIC
            }
        });
    }
    (numbers, values)
}

fn subview(op: memref::SubView<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    view(*op, out, |out, source| {
        let [offsets, sizes, steps] = [op.offsets(), op.sizes(), op.strides()].map(|list| out.extents(list));
        let mut layout = Layout { offset: source.offset, sizes: Extents::new(), strides: Extents::new() };
        for (dim, is_dropped) in op.dropped_dims().into_iter().enumerate() {
            let skipped = out.extent_product(offsets[dim], source.strides[dim]);
            layout.offset = out.extent_sum(layout.offset, skipped);
            if !is_dropped {
                layout.sizes.push(sizes[dim]);
                layout.strides.push(out.extent_product(steps[dim], source.strides[dim]));
            }
        }
        layout
    })
}

fn transpose(op: memref::Transpose<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    view(*op, out, |_, source| {
        let (sizes, strides) = op.order().map(|dim| (source.sizes[dim], source.strides[dim])).unzip();
        Layout { offset: source.offset, sizes, strides }
    })
}

fn expand_shape(op: memref::ExpandShape<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    view(*op, out, |out, source| {
        let sizes = out.extents(op.sizes());
        if out.is_checked() && out.emits_llvm() {
            super::shapes::check_expansion(out, op, &source.sizes, &sizes);
        }
        let mut strides = Extents::from_elem(Extent::Static(1), sizes.len());
        for (group, mut stride) in op.groups().into_iter().zip(source.strides) {
            for dim in group.clone().rev() {
                strides[dim] = stride;
                if dim > group.start {
                    stride = out.extent_product(stride, sizes[dim]);
                }
            }
        }
        Layout { offset: source.offset, sizes, strides }
    })
}

fn collapse_shape(op: memref::CollapseShape<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    view(*op, out, |out, source| {
        let collapse = |group: std::ops::Range<usize>| {
            let mut size = Extent::Static(1);
            let mut stride = source.strides[group.start];
            for dim in group {
                size = out.extent_product(size, source.sizes[dim]);
                stride = stride_unless_single(out, source.sizes[dim], source.strides[dim], stride);
            }
            (size, stride)
        };
        let (sizes, strides) = op.groups().into_iter().map(collapse).unzip();
        Layout { offset: source.offset, sizes, strides }
    })
}

/// The stride of a dimension of size 1 is never used, so it may be anything.
fn stride_unless_single(out: &mut Lowering<'_>, size: Extent, stride: Extent, otherwise: Extent) -> Extent {
    match size {
        Extent::Static(1) => otherwise,
        Extent::Dynamic(size) if stride != otherwise => {
            let [stride, otherwise] = [stride, otherwise].map(|extent| out.extent_value(extent));
            let is_single = out.compare_with(IntPredicate::Eq, size, 1);
            Extent::Dynamic(out.select(is_single, otherwise, stride))
        }
        _ => stride,
    }
}
