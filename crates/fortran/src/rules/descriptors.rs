//! Rules for subscripts, components, sections and descriptors.

use lowtide_dialects::gpu;
use lowtide_ir::number::{IntOp, IntPredicate};
use lowtide_ir::{Op, Result, Type, Value, ValueId, bail, ensure};
use lowtide_lower::{Lowering, Outputs, Rule, rules};
use lowtide_targets::checks::{CheckedAddress, DescribeBuffer};
use lowtide_targets::llvm;

use super::array::{Array, Dimension, UNKNOWN_EXTENT, exactly};
use super::values::{convert, same_value};
use super::{size_of, storage_type, wide};
use crate::fir::types::{self, Record};
use crate::fir::{self, Inquiry};
use crate::{cuf, layout, names};

pub static RULES: &[Rule] = rules![
    fir::Declare => declare,
    fir::Shape => shape,
    fir::AssumedSizeExtent => |_: Op<'_>, out: &mut Lowering<'_>| Ok(out.index(UNKNOWN_EXTENT)),
    fir::Element => element,
    fir::Coordinate => coordinate,
    fir::Embox => |op: fir::Embox<'_>, out| rebox(*op, out, op.shape(), op.slice()),
    fir::Rebox => |op: fir::Rebox<'_>, out| rebox(*op, out, op.shape(), op.slice()),
    fir::Inquire => inquire,
    fir::Dimension => dimension,
    fir::IsContiguous => |op: fir::IsContiguous<'_>, out: &mut Lowering<'_>| {
        Array::described_by(out, op.descriptor())?.is_contiguous(out, if op.innermost() { 1 } else { usize::MAX })
    },
];

fn shape(op: fir::Shape<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let numbers: Outputs = op.numbers().iter().map(|number| wide(out, number)).collect();
    let ty = llvm::array(op.cx, numbers.len() as u64, Type::I64);
    ensure!(out.convert_type(op.result().ty())? == ty, op, "has a type that does not suit its operands");
    Ok(out.aggregate(ty, &numbers))
}

/// The lower bounds and the extents, as far as the shape has them.
fn bounds(out: &mut Lowering<'_>, shape: Option<Value<'_>>) -> (Outputs, Outputs) {
    let Some(shape) = shape else { return Default::default() };
    let value = out.value(shape);
    let mut numbers = |def, start: i64, step: i64| -> Outputs {
        let rank = shape.ty().as_dialect(shape.cx, def).map_or(0, |shape| shape.numbers[0]);
        (0..rank).map(|dimension| out.extract(value, &[start + step * dimension])).collect()
    };
    let lower = numbers(&types::SHIFT, 0, 1).into_iter().chain(numbers(&types::SHAPE_SHIFT, 0, 2)).collect();
    (lower, numbers(&types::SHAPE, 0, 1).into_iter().chain(numbers(&types::SHAPE_SHIFT, 1, 2)).collect())
}

/// The array at an address or in a box. Its lower bounds are those of the shape, or else 1, even in a box.
fn shaped(out: &mut Lowering<'_>, memory: Value<'_>, shape: Option<Value<'_>>) -> Result<Array> {
    let cx = out.cx;
    let (lower, mut extents) = bounds(out, shape);
    let mut array = if let Some(held) = types::pointee(cx, memory.ty()) {
        let (sizes, element) = types::sizes_and_element(cx, held);
        let base = out.value(memory);
        if extents.is_empty() {
            extents = sizes.iter().map(|&size| out.int(Type::I64, size.max(UNKNOWN_EXTENT))).collect();
        }
        Array::contiguous(out, base, element, &extents)?
    } else {
        Array::described_by(out, memory)?
    };
    for (index, dimension) in array.dimensions.iter_mut().enumerate() {
        dimension.lower = lower.get(index).copied().unwrap_or_else(|| out.int(Type::I64, 1));
    }
    Ok(array)
}

/// A checked run is told the name and the bounds of each variable that has an allocation to itself.
fn declare(op: fir::Declare<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let cx = op.cx;
    let memory = fir::origin(op.memory());
    let is_whole = match memory.defining_op() {
        Some(maker) => {
            maker.is::<fir::Allocation>()
                || maker.is::<fir::AddressOf>()
                || maker.to().is_some_and(cuf::SharedMemory::is_static)
        }
        None => gpu::is_kernel(out.owner),
    };
    let element = types::sizes_and_element(cx, types::referent(cx, op.memory().ty())).1;
    let holds_box = types::pointee(cx, op.memory().ty()).is_some_and(|held| types::is_box(cx, held));
    if let Some((bytes, _)) =
        layout::measure(cx, element).filter(|_| out.is_checked() && is_whole && !holds_box)
    {
        let array = shaped(out, op.memory(), op.shape())?;
        let unit = out.int(Type::I64, 1);
        let endless = out.int(Type::I64, i64::MAX);
        let in_elements = Array::strided(out, array.base, element, &array.extents(), unit).dimensions;
        let strides: Outputs = in_elements.iter().map(|dimension| dimension.byte_stride).collect();
        let sizes: Outputs =
            array.extents().into_iter().map(|extent| out.int_op(IntOp::MinU, extent, endless)).collect();
        let described = out
            .op(DescribeBuffer::def())
            .operand(array.base)
            .operands(&sizes)
            .operands(&strides)
            .operands(&array.lower_bounds());
        described
            .set(DescribeBuffer::SLOT.element_bytes, bytes as i64)
            .set(DescribeBuffer::SLOT.variable, cx.name(names::plain(&cx[op.uniq_name()])))
            .emit();
    }
    same_value(*op, out)
}

/// What a section takes of one dimension. With no `last_and_step`, it takes one element and drops the dimension.
struct Range {
    first: ValueId,
    last_and_step: Option<[ValueId; 2]>,
}

fn ranges<'a>(out: &mut Lowering<'_>, slice: Value<'a>, rank: usize) -> Result<(Vec<Range>, fir::Slice<'a>)> {
    let slice = slice.defined_by::<fir::Slice>().filter(|slice| slice.triples().len() == 3 * rank);
    let Some(slice) = slice else { bail!(out.loc, "this needs a 'fir.slice' of rank {rank}") };
    ensure!(slice.substring().is_empty(), out.loc, "device code cannot use substrings");
    let range = |dimension| {
        let [first, last, step] = [0, 1, 2].map(|part| slice.triples().at(3 * dimension + part));
        let is_range = last.defining_op().is_none_or(|op| *op.def() != fir::UNDEFINED);
        Range { first: wide(out, first), last_and_step: is_range.then(|| [wide(out, last), wide(out, step)]) }
    };
    Ok(((0..rank).map(range).collect(), slice))
}

fn offsets_of(out: &mut Lowering<'_>, array: &Array, subscripts: &[ValueId]) -> Outputs {
    array
        .dimensions
        .iter()
        .zip(subscripts)
        .map(|(dimension, &at)| exactly(out, IntOp::Sub, at, dimension.lower))
        .collect()
}

fn element(op: fir::Element<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let array = shaped(out, op.array(), op.shape())?;
    let mut subscripts: Outputs = op.indices().iter().map(|index| wide(out, index)).collect();
    let rank = array.dimensions.len();
    ensure!(subscripts.len() == rank, op, "needs {rank} subscripts");
    let mut path = Vec::new();
    if let Some(slice) = op.slice() {
        let (ranges, slice) = ranges(out, slice, rank)?;
        let offsets = offsets_of(out, &array, &subscripts);
        for ((subscript, range), offset) in subscripts.iter_mut().zip(ranges).zip(offsets) {
            if let Some([_, step]) = range.last_and_step {
                let along = exactly(out, IntOp::Mul, offset, step);
                *subscript = exactly(out, IntOp::Add, range.first, along);
            }
        }
        path.extend(slice.path().iter().map(Step::By));
    }
    let offsets = offsets_of(out, &array, &subscripts);
    let address = array.at(out, &offsets);
    let address = checked_address(out, &array, address, &subscripts, None);
    Ok(follow(out, address, array.element, &path)?.0)
}

/// In a checked run, gives `address` if the element at `subscripts` exists or `is_on` is false.
fn checked_address(
    out: &mut Lowering<'_>,
    array: &Array,
    address: ValueId,
    subscripts: &[ValueId],
    is_on: Option<ValueId>,
) -> ValueId {
    if !out.is_checked() {
        return address;
    }
    let ty = out.type_of(address);
    let [subscripts, extents, origins] =
        [subscripts, &array.extents(), &array.lower_bounds()].map(|values| out.where_on(is_on, values, 1));
    let check = out.op(CheckedAddress::def()).operand(address).operands(&subscripts).operands(&extents);
    check.operands(&origins).set(CheckedAddress::SLOT.reach, &vec![1; subscripts.len()]).result(ty)
}

/// The same for the first and the last element of a section, unless it is empty.
fn checked_section(out: &mut Lowering<'_>, array: &Array, start: ValueId, ranges: &[Range]) -> ValueId {
    if !out.is_checked() {
        return start;
    }
    let first: Outputs = ranges.iter().map(|range| range.first).collect();
    let mut last = first.clone();
    let mut has_elements = out.int(Type::I1, 1);
    for (range, subscript) in ranges.iter().zip(&mut last) {
        let Some([limit, step]) = range.last_and_step else { continue };
        let count = super::control::trip_count(out, [range.first, limit, step]);
        let is_filled = out.compare_with(IntPredicate::Sgt, count, 0);
        has_elements = out.and(has_elements, is_filled);
        let steps = out.int_op_by(IntOp::Sub, count, 1);
        let distance = out.mul(steps, step);
        *subscript = out.add(range.first, distance);
    }
    [first, last]
        .iter()
        .fold(start, |start, corner| checked_address(out, array, start, corner, Some(has_elements)))
}

/// `fir.embox` and `fir.rebox`.
fn rebox(
    op: Op<'_>,
    out: &mut Lowering<'_>,
    shape: Option<Value<'_>>,
    slice: Option<Value<'_>>,
) -> Result<ValueId> {
    let mut array = shaped(out, op.operands().at(0), shape)?;
    let (lower, extents) = bounds(out, shape);
    if let Some(slice) = slice {
        array = section(out, &array, slice)?;
    } else if op.is::<fir::Rebox>() && !extents.is_empty() {
        let first = array
            .dimensions
            .first()
            .map_or_else(|| size_of(out, array.element), |first| Ok(first.byte_stride))?;
        array = Array::strided(out, array.base, array.element, &extents, first);
        array.dimensions.iter_mut().zip(lower).for_each(|(dimension, lower)| dimension.lower = lower);
    }
    // The lower bound of an empty dimension is 1.
    for dimension in &mut array.dimensions {
        let is_empty = out.compare_with(IntPredicate::Eq, dimension.extent, 0);
        let one = out.int(Type::I64, 1);
        dimension.lower = out.select(is_empty, one, dimension.lower);
    }
    array.boxed(out, op.results().at(0).ty())
}

fn section(out: &mut Lowering<'_>, array: &Array, slice: Value<'_>) -> Result<Array> {
    let (ranges, slice) = ranges(out, slice, array.dimensions.len())?;
    let offsets = offsets_of(out, array, &ranges.iter().map(|range| range.first).collect::<Outputs>());
    let start = array.at(out, &offsets);
    let lower = out.int(Type::I64, 1);
    let zero = out.int(Type::I64, 0);
    let start = checked_section(out, array, start, &ranges);
    let (base, element) =
        follow(out, start, array.element, &slice.path().iter().map(Step::By).collect::<Vec<_>>())?;
    let kept = |(range, whole): (&Range, &Dimension)| {
        let [last, step] = range.last_and_step?;
        let count = super::control::trip_count(out, [range.first, last, step]);
        Some(Dimension {
            lower,
            extent: out.int_op(IntOp::MaxS, count, zero),
            byte_stride: out.mul(whole.byte_stride, step),
        })
    };
    Ok(Array { base, element, dimensions: ranges.iter().zip(&array.dimensions).filter_map(kept).collect() })
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Member(i64),
    /// A subscript from 0, a constant position, or a `fir.field_index`.
    By(Value<'a>),
}

fn subscripts(out: &mut Lowering<'_>, steps: &mut &[Step<'_>], rank: usize) -> Result<Outputs> {
    let subscript = |step: &Step<'_>| match *step {
        Step::By(value) if value.ty().is_int_or_index(value.cx) => Some(wide(out, value)),
        _ => None,
    };
    let taken = steps.split_off(..rank).and_then(|taken| taken.iter().map(subscript).collect());
    taken.ok_or_else(|| out.loc.error(format_args!("this needs {rank} subscripts")))
}

/// The address and the type of a part of the `ty` at `address`.
fn follow(
    out: &mut Lowering<'_>,
    mut address: ValueId,
    mut ty: Type,
    mut steps: &[Step<'_>],
) -> Result<(ValueId, Type)> {
    let cx = out.cx;
    while let Some(&step) = steps.first() {
        let (sizes, element) = types::sizes_and_element(cx, ty);
        if !sizes.is_empty() {
            ensure!(
                sizes.iter().rev().skip(1).all(|&size| size >= 0),
                out.loc,
                "this needs an array of a known shape"
            );
            let extents: Outputs =
                sizes.iter().map(|&size| out.int(Type::I64, size.max(UNKNOWN_EXTENT))).collect();
            let offsets = subscripts(out, &mut steps, sizes.len())?;
            (address, ty) = (Array::contiguous(out, address, element, &extents)?.at(out, &offsets), element);
            continue;
        }
        let position = match step {
            Step::Member(position) => usize::try_from(position).ok(),
            Step::By(value) => match value.defined_by::<fir::Member>() {
                Some(field) => Record::of(cx, ty).and_then(|record| record.position(cx, field.member())),
                None => fir::origin(value).constant_int().and_then(|position| position.try_into().ok()),
            },
        };
        let member = position.and_then(|position| Some((position, *layout::members(cx, ty)?.get(position)?)));
        let Some((position, member)) = member else {
            bail!(out.loc, "this names no part of '{}'", ty.show(cx))
        };
        (address, ty, steps) =
            (out.member_address(address, storage_type(out, ty)?, &[position as i32]), member, &steps[1..]);
    }
    Ok((address, ty))
}

fn coordinate(op: fir::Coordinate<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let mut indices = op.indices().iter();
    let step = |field| {
        indices.by_ref().take((field == fir::BY_OPERAND).into()).next().map_or(Step::Member(field), Step::By)
    };
    let steps: Vec<_> = op.path().into_iter().map(step).collect();
    let mut steps = &steps[..];
    let (address, ty) = match types::pointee(op.cx, op.base().ty()) {
        Some(ty) => (out.value(op.base()), ty),
        None => {
            let array = Array::described_by(out, op.base())?;
            let offsets = subscripts(out, &mut steps, array.dimensions.len())?;
            (array.at(out, &offsets), array.element)
        }
    };
    Ok(follow(out, address, ty, steps)?.0)
}

fn inquire(op: fir::Inquire<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    if *op.row() == Inquiry::IsPresent {
        let address = out.value(op.subject());
        return convert(out, address, op.subject().ty(), op.result().ty());
    }
    let array = Array::described_by(out, op.subject())?;
    let answer = match op.row() {
        Inquiry::Address | Inquiry::IsPresent => array.base,
        Inquiry::ElementSize => size_of(out, array.element)?,
        Inquiry::Rank => out.int(Type::I64, array.dimensions.len() as i64),
        Inquiry::Count => array.count(out),
        Inquiry::IsAssumedSize => match array.dimensions.last() {
            Some(last) => out.compare_with(IntPredicate::Eq, last.extent, UNKNOWN_EXTENT),
            None => out.int(Type::I1, 0),
        },
    };
    convert(out, answer, out.type_of(answer), op.result().ty())
}

/// Dimension number `index`, from 0, which need not be a constant.
pub fn pick_dimension(out: &mut Lowering<'_>, array: &Array, index: ValueId) -> Result<[ValueId; 3]> {
    let mut numbers = array.dimensions.iter().map(|at| [at.lower, at.extent, at.byte_stride]).zip(0..);
    let Some((first, _)) = numbers.next() else { bail!(out.loc, "a scalar has no dimensions") };
    Ok(numbers.fold(first, |so_far, (numbers, position)| {
        let is_it = out.compare_with(IntPredicate::Eq, index, position);
        [0, 1, 2].map(|field| out.select(is_it, numbers[field], so_far[field]))
    }))
}

fn dimension(op: fir::Dimension<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let array = Array::described_by(out, op.descriptor())?;
    let index = wide(out, op.dimension());
    pick_dimension(out, &array, index)?
        .into_iter()
        .map(|number| convert(out, number, Type::I64, Type::INDEX))
        .collect()
}
