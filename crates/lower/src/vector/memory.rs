//! Loads and stores of whole vectors, masked or not, and gathers and scatters.

use lowtide_dialects::vector::{self, Lanes};
use lowtide_ir::def::Alignment;
use lowtide_ir::{Op, Result, Type, Value, ValueId, Values, ensure};
use lowtide_targets::llvm::{Access, NoWrap, intr};

use super::masks::all_of;
use super::reach;
use super::tile::{Tile, length, shape_of, split};
use super::window::{Window, masked_read, masked_write};
use crate::emit::{Extent, positions};
use crate::types::size_and_alignment;
use crate::{IntoOutputs, Lowering, Outputs};

fn whole_element(out: &mut Lowering<'_>, memref: Value<'_>, indices: &[ValueId]) -> Result<ValueId> {
    let address = out.unchecked_address(memref, indices, false)?;
    Ok(out.checked_address(address, memref, indices, |_| 1))
}

/// The window of an access with no mask.
fn whole_window(
    out: &mut Lowering<'_>,
    memref: Value<'_>,
    indices: &[ValueId],
    vector: Type,
    access: Access,
) -> Result<Window> {
    let shape = vector.shape(out.cx);
    let reach = |dim: usize| (dim + shape.len()).checked_sub(indices.len()).map_or(1, |axis| shape[axis]);
    Ok(Window::trailing(out, memref, indices, vector, access)?.checked(out, reach))
}

/// Reads a vector from the elements of a memref that start at `indices`, or from the one that is a vector.
pub fn read(
    out: &mut Lowering<'_>,
    memref: Value<'_>,
    indices: &[ValueId],
    ty: Type,
    access: Access,
) -> Result<ValueId> {
    if memref.ty().element(out.cx) == ty {
        let ty = out.convert_type(ty)?;
        let address = whole_element(out, memref, indices)?;
        return Ok(out.load(ty, address, access));
    }
    let window = whole_window(out, memref, indices, ty, access)?;
    let shape = shape_of(out.cx, ty);
    let (outer, length) = split(shape);
    let rows = positions(outer).map(|position| window.load_row(out, &position, length, None));
    Tile::from_rows(shape, rows.collect::<Result<Vec<_>>>()?).finish(out, ty)
}

pub fn write(
    out: &mut Lowering<'_>,
    memref: Value<'_>,
    indices: &[ValueId],
    vector: Value<'_>,
    access: Access,
) -> Result<()> {
    if memref.ty().element(out.cx) == vector.ty() {
        let value = out.value(vector);
        let address = whole_element(out, memref, indices)?;
        out.store(value, address, access);
        return Ok(());
    }
    let window = whole_window(out, memref, indices, vector.ty(), access)?;
    let mut tile = Tile::of(out, vector);
    positions(split(&tile.shape).0)
        .zip(tile.rows(out))
        .try_for_each(|(position, row)| window.store_row(out, &position, row, None))
}

/// What the op states, or else what the pass was told.
fn alignment(out: &mut Lowering<'_>, stated: Option<i64>, vector: Type) -> Result<Option<i64>> {
    let cx = out.cx;
    if stated.is_some() || !out.options.vectors.is_aligned || !vector.is_vector(cx) {
        return Ok(stated);
    }
    let row = cx.vector_type(&[split(shape_of(cx, vector)).1], out.convert_type(vector.element(cx))?);
    Ok(Some(size_and_alignment(cx, out.memory_type(row)).1 as i64))
}

pub fn load(op: vector::Load<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let indices = out.values(op.indices());
    let access = Access {
        alignment: alignment(out, op.alignment(), op.result().ty())?,
        nontemporal: op.nontemporal(),
    };
    read(out, op.base(), &indices, op.result().ty(), access)
}

pub fn store(op: vector::Store<'_>, out: &mut Lowering<'_>) -> Result<()> {
    let indices = out.values(op.indices());
    let access =
        Access { alignment: alignment(out, op.alignment(), op.value().ty())?, nontemporal: op.nontemporal() };
    write(out, op.base(), &indices, op.value(), access)
}

/// The window of a masked access, a gather or a scatter.
fn window(
    op: Op<'_>,
    out: &mut Lowering<'_>,
    memref: Value<'_>,
    indices: Values<'_>,
    vector: Type,
) -> Result<Window> {
    ensure!(!memref.ty().element(op.cx).is_vector(op.cx), op, "cannot reach into a memref of vectors");
    let indices = out.values(indices);
    let alignment = op.prop_of::<Alignment>();
    let alignment = self::alignment(out, alignment, vector)?;
    Window::trailing(out, memref, &indices, vector, Access { alignment, nontemporal: false })
}

fn scattered_window(
    op: Op<'_>,
    out: &mut Lowering<'_>,
    memref: Value<'_>,
    indices: Values<'_>,
) -> Result<Window> {
    // Upstream's vectoriser reaches any element of a matrix from its first, by offsets that count through the rows.
    let is_flat = indices.len() > 1 && indices.iter().all(|index| index.constant_int() == Some(0));
    window(op, out, memref, indices, Type::NONE)
        .map(|window| if is_flat { window.unchecked() } else { window })
}

/// For a packed access, calls `each` with the lane, whether it is selected, and the address it would have.
fn each_packed_lane(
    out: &mut Lowering<'_>,
    window: &Window,
    position: &[i64],
    mask: ValueId,
    mut each: impl FnMut(&mut Lowering<'_>, i64, ValueId, ValueId) -> Result<()>,
) -> Result<()> {
    let (mut address, _) = window.checked_row(out, position, reach::Lanes::Packed(mask)).at(out, position);
    let stride = out.extent_value(*window.strides.last().unwrap_or(&Extent::Static(1)));
    let zero = out.index(0);
    for lane in 0..length(out, mask) {
        let is_on = out.lane(mask, lane);
        each(out, lane, is_on, address)?;
        let step = out.select(is_on, stride, zero);
        address = out.advance(address, window.element, step, NoWrap::NONE);
    }
    Ok(())
}

pub fn masked_load(op: vector::MaskedLoad<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let ty = op.result().ty();
    let shape = op.result().ty().shape(op.cx);
    let window = window(*op, out, op.base(), op.indices(), ty)?;
    let (outer, length) = split(shape);
    let masks = Tile::of(out, op.mask()).rows(out);
    let mut rows = Tile::of(out, op.fallback()).rows(out);
    for ((position, mask), row) in positions(outer).zip(masks).zip(&mut rows) {
        match op.row() {
            Lanes::InPlace => *row = window.load_row(out, &position, length, Some([mask, *row]))?,
            Lanes::Packed => each_packed_lane(out, &window, &position, mask, |out, lane, is_on, address| {
                *row = out.if_then(is_on, &[*row], |out| {
                    let value = out.load(window.element, address, Access::default());
                    Ok(out.with_lane(*row, value, lane).into_outputs())
                })?[0];
                Ok(())
            })?,
        }
    }
    Tile::from_rows(shape, rows).finish(out, ty)
}

pub fn masked_store(op: vector::MaskedStore<'_>, out: &mut Lowering<'_>) -> Result<()> {
    let ty = op.value().ty();
    let outer = split(op.value().ty().shape(op.cx)).0;
    let window = window(*op, out, op.base(), op.indices(), ty)?;
    let masks = Tile::of(out, op.mask()).rows(out);
    let rows = Tile::of(out, op.value()).rows(out);
    positions(outer).zip(masks).zip(rows).try_for_each(|((position, mask), row)| match op.row() {
        Lanes::InPlace => window.store_row(out, &position, row, Some(mask)),
        Lanes::Packed => each_packed_lane(out, &window, &position, mask, |out, lane, is_on, address| {
            let store = |out: &mut Lowering<'_>| {
                let value = out.lane(row, lane);
                out.store(value, address, Access::default());
                Ok(Outputs::new())
            };
            out.if_then(is_on, &[], store).map(drop)
        }),
    })
}

pub fn gather(
    op: vector::Gather<'_>,
    out: &mut Lowering<'_>,
    outer_mask: Option<Value<'_>>,
) -> Result<ValueId> {
    let window = scattered_window(*op, out, op.base(), op.indices())?;
    let ty = out.convert_type(op.result().ty())?;
    let operands: Outputs = [op.offsets(), op.fallback(), op.mask()]
        .into_iter()
        .chain(outer_mask)
        .map(|value| out.value(value))
        .collect();
    let gathered = out.map_rows(&[ty], &operands, |out, rows| {
        let mask = all_of(out, [Some(rows[2]), rows.get(3).copied()]).unwrap_or(rows[2]);
        let (addresses, access) = window.scattered(out, rows[0], mask)?;
        Ok(masked_read(out, intr::MaskedGather::def(), [addresses, mask, rows[1]], access).into_outputs())
    })?;
    Ok(gathered[0])
}

pub fn scatter(op: vector::Scatter<'_>, out: &mut Lowering<'_>) -> Result<()> {
    let window = scattered_window(*op, out, op.base(), op.indices())?;
    let [offsets, masks, rows] =
        [op.offsets(), op.mask(), op.value()].map(|value| Tile::of(out, value).rows(out));
    for ((offsets, mask), row) in offsets.into_iter().zip(masks).zip(rows) {
        let (addresses, access) = window.scattered(out, offsets, mask)?;
        masked_write(out, &intr::MASKED_SCATTER, [row, addresses, mask], access);
    }
    Ok(())
}

pub fn type_cast(op: vector::TypeCast<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let cx = op.cx;
    let scalar = out.convert_type(op.source().ty().element(op.cx).element(op.cx))?;
    for end in [op.source(), op.result()] {
        let element = end.ty().element(cx);
        let packed = size_and_alignment(cx, scalar).0 * element.shape(cx).iter().product::<i64>() as u64;
        let converted = out.convert_type(element)?;
        if size_and_alignment(cx, converted).0 != packed {
            return out.leave(
                *op,
                format_args!("'{}' is not laid out in memory as its elements are", element.show(cx)),
            );
        }
    }
    let source = out.value(op.source());
    let layout = out.static_layout(op.result().ty())?;
    let pointers = out.pointers(source);
    Ok(out.descriptor(op.result().ty(), pointers, &layout)?.into_outputs())
}
