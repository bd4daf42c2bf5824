//! Loads and stores of whole vectors, masked or not, and gathers and scatters.

use lowtide_dialects::vector::{self, Lanes};
use lowtide_ir::number::CastOp;
use lowtide_ir::{Attr, Op, OpDef, Result, Type, Value, ValueId, Values, ensure};
use lowtide_targets::llvm::{self, Access, GepIndex, NoWrap, intr};

use super::masks::all_of;
use super::tile::{Tile, length, repeat, shape_of, split};
use crate::emit::{Extent, Extents, positions};
use crate::types::size_and_alignment;
use crate::{IntoOutputs, Lowering, Outputs};

/// The part of a memref that starts at one element and runs along some of its dimensions.
pub struct Window {
    start: ValueId,
    element: Type,
    /// One for each dimension of the window.
    strides: Extents,
    /// The alignment is that of the start.
    access: Access,
}

impl Window {
    /// `dims` are the dimensions of the memref that the window runs along.
    pub fn new(
        out: &mut Lowering<'_>,
        memref: Value<'_>,
        indices: &[ValueId],
        dims: impl IntoIterator<Item = usize>,
        in_bounds: bool,
    ) -> Result<Self> {
        let (start, element) = (
            out.unchecked_address(memref, indices, in_bounds)?,
            out.convert_type(memref.ty().element(out.cx))?,
        );
        let strides = dims.into_iter().map(|dim| out.stride(memref, dim)).collect();
        Ok(Self { start, element, strides, access: Access::default() })
    }

    /// For an access that the source promises is inside the memref. `reach` is its size along a dimension.
    pub fn checked(
        self,
        out: &mut Lowering<'_>,
        memref: Value<'_>,
        indices: &[ValueId],
        reach: impl Fn(usize) -> i64,
    ) -> Self {
        Self { start: out.checked_address(self.start, memref, indices, reach), ..self }
    }

    /// A window along the last dimensions of the memref, one for each of the vector's.
    fn trailing(
        out: &mut Lowering<'_>,
        memref: Value<'_>,
        indices: &[ValueId],
        vector: Type,
        access: Access,
    ) -> Result<Self> {
        let (cx, rank) = (out.cx, memref.ty().rank(out.cx));
        let (outer, _) = split(vector.shape(cx));
        ensure!(
            outer.len() < rank.max(1),
            out.loc,
            "'{}' has more dimensions than its memref",
            vector.show(cx)
        );
        Ok(Self {
            access,
            ..Self::new(out, memref, indices, rank.saturating_sub(outer.len() + 1)..rank, false)?
        })
    }

    /// The address of the element at a position, whose missing indices are zero, and what is known of it.
    pub fn at(&self, out: &mut Lowering<'_>, position: &[i64]) -> (ValueId, Access) {
        let offset = position.iter().zip(&self.strides).fold(Extent::Static(0), |sum, (&index, &stride)| {
            let step = out.extent_product(Extent::Static(index), stride);
            out.extent_sum(sum, step)
        });
        let (size, natural) = size_and_alignment(out.cx, self.element);
        let promised = self.access.alignment.unwrap_or(natural as i64);
        let bytes = if let Extent::Static(elements) = offset {
            elements.wrapping_mul(size as i64)
        } else {
            size as i64
        };
        let access = Access { alignment: Some(1 << (promised | bytes).trailing_zeros()), ..self.access };
        if offset == Extent::Static(0) {
            return (self.start, access);
        }
        let offset = out.extent_value(offset);
        (out.advance(self.start, self.element, offset, NoWrap::NONE), access)
    }

    /// Whether a row of this length is consecutive elements.
    fn is_dense(&self, length: i64) -> bool {
        length == 1 || self.strides.last().is_none_or(|&stride| stride == Extent::Static(1))
    }

    /// Reads the row at a position. A mask comes with the row that stands in for the lanes it leaves out.
    pub fn load_row(
        &self,
        out: &mut Lowering<'_>,
        position: &[i64],
        length: i64,
        mask: Option<[ValueId; 2]>,
    ) -> Result<ValueId> {
        let ty = out.cx.vector_type(&[length], self.element);
        if !self.is_dense(length) {
            let lane = |lane| {
                let (address, access) = self.at(out, &[position, &[lane]].concat());
                let load =
                    |out: &mut Lowering<'_>| Ok(out.load(self.element, address, access).into_outputs());
                match mask.map(|rows| rows.map(|row| out.lane(row, lane))) {
                    Some([is_on, fallback]) => out.if_then(is_on, &[fallback], load),
                    None => load(out),
                }
                .map(|loaded| loaded[0])
            };
            let lanes = (0..length).map(lane).collect::<Result<Vec<_>>>()?;
            return Ok(out.vector_of(&lanes));
        }
        let (address, access) = self.at(out, position);
        Ok(match mask {
            Some([mask, fallback]) => {
                masked_read(out, intr::MaskedLoad::def(), [address, mask, fallback], access)
            }
            None => out.load_row(ty, address, access),
        })
    }

    pub fn store_row(
        &self,
        out: &mut Lowering<'_>,
        position: &[i64],
        row: ValueId,
        mask: Option<ValueId>,
    ) -> Result<()> {
        let length = length(out, row);
        if !self.is_dense(length) {
            return (0..length).try_for_each(|lane| {
                let ((address, access), value) =
                    (self.at(out, &[position, &[lane]].concat()), out.lane(row, lane));
                let is_on = mask.map(|mask| out.lane(mask, lane));
                let store = |out: &mut Lowering<'_>| {
                    out.store(value, address, access);
                    Ok(Outputs::new())
                };
                guarded(out, is_on, &[], store).map(drop)
            });
        }
        let (address, access) = self.at(out, position);
        match mask {
            Some(mask) => masked_write(out, &intr::MASKED_STORE, [row, address, mask], access),
            None => out.store_row(row, address, access),
        }
        Ok(())
    }

    /// The address of each lane of a gather or a scatter, whose offsets count along the last dimension.
    fn scattered(&self, out: &mut Lowering<'_>, mut offsets: ValueId) -> Result<(ValueId, Access)> {
        if let Some(&stride) = self.strides.last().filter(|&&stride| stride != Extent::Static(1)) {
            let (index, stride) = (out.index_type(), out.extent_value(stride));
            let (wide, stride) = (
                out.cast_lanes(CastOp::SignedResize, offsets, index),
                repeat(out, stride, length(out, offsets))?,
            );
            offsets = out.mul(wide, stride);
        }
        let (start, access) = self.at(out, &[]);
        Ok((
            llvm::GetElementPtr::build(out, self.element, start, &[GepIndex::Dynamic(offsets)], NoWrap::NONE),
            access,
        ))
    }
}

/// Runs `then` if there is no condition or it holds.
pub fn guarded(
    out: &mut Lowering<'_>,
    condition: Option<ValueId>,
    otherwise: &[ValueId],
    then: impl FnOnce(&mut Lowering<'_>) -> Result<Outputs>,
) -> Result<Outputs> {
    match condition.map(|condition| (condition, out.constant_int(condition))) {
        Some((_, Some(0))) => Ok(otherwise.into()),
        Some((condition, None)) => out.if_then(condition, otherwise, then),
        _ => then(out),
    }
}

fn alignment_attr(out: &Lowering<'_>, access: Access) -> Option<Attr> {
    access.alignment.map(|bytes| out.cx.int(Type::I32, bytes.min(1 << 30)))
}

fn masked_read(
    out: &mut Lowering<'_>,
    intrinsic: &'static OpDef,
    [address, mask, fallback]: [ValueId; 3],
    access: Access,
) -> ValueId {
    let (ty, alignment) = (out.type_of(fallback), alignment_attr(out, access));
    let stored = out.memory_type(ty);
    let fallback = out.cast(CastOp::UnsignedResize, fallback, stored);
    let row = out
        .op(intrinsic)
        .operands(&[address, mask, fallback])
        .set_labelled("alignment", alignment)
        .result(stored);
    out.cast(CastOp::UnsignedResize, row, ty)
}

fn masked_write(
    out: &mut Lowering<'_>,
    intrinsic: &'static OpDef,
    [row, address, mask]: [ValueId; 3],
    access: Access,
) {
    let (stored, alignment) = (out.memory_type(out.type_of(row)), alignment_attr(out, access));
    let row = out.cast(CastOp::UnsignedResize, row, stored);
    out.op(intrinsic).operands(&[row, address, mask]).set_labelled("alignment", alignment).emit();
}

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
    Ok(Window::trailing(out, memref, indices, vector, access)?.checked(out, memref, indices, reach))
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
        let (ty, address) = (out.convert_type(ty)?, whole_element(out, memref, indices)?);
        return Ok(out.load(ty, address, access));
    }
    let (window, shape) = (whole_window(out, memref, indices, ty, access)?, shape_of(out.cx, ty));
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
        let (value, address) = (out.value(vector), whole_element(out, memref, indices)?);
        out.store(value, address, access);
        return Ok(());
    }
    let (window, mut tile) =
        (whole_window(out, memref, indices, vector.ty(), access)?, Tile::of(out, vector));
    positions(split(&tile.shape).0)
        .zip(tile.rows(out))
        .try_for_each(|(position, row)| window.store_row(out, &position, row, None))
}

pub fn load(op: vector::Load<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let (indices, access) =
        (out.values(op.indices()), Access { alignment: op.alignment(), nontemporal: op.nontemporal() });
    read(out, op.base(), &indices, op.result().ty(), access)
}

pub fn store(op: vector::Store<'_>, out: &mut Lowering<'_>) -> Result<()> {
    let (indices, access) =
        (out.values(op.indices()), Access { alignment: op.alignment(), nontemporal: op.nontemporal() });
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
    let (indices, alignment) =
        (out.values(indices), op.prop_labelled("alignment").and_then(|bytes| bytes.as_int(op.cx)));
    Window::trailing(out, memref, &indices, vector, Access { alignment, nontemporal: false })
}

/// For a packed access, calls `each` with the lane, whether it is selected, and the address it would have.
fn each_packed_lane(
    out: &mut Lowering<'_>,
    window: &Window,
    position: &[i64],
    mask: ValueId,
    mut each: impl FnMut(&mut Lowering<'_>, i64, ValueId, ValueId) -> Result<()>,
) -> Result<()> {
    let (mut address, _) = window.at(out, position);
    let (stride, zero) =
        (out.extent_value(*window.strides.last().unwrap_or(&Extent::Static(1))), out.index(0));
    for lane in 0..length(out, mask) {
        let is_on = out.lane(mask, lane);
        each(out, lane, is_on, address)?;
        let step = out.select(is_on, stride, zero);
        address = out.advance(address, window.element, step, NoWrap::NONE);
    }
    Ok(())
}

pub fn masked_load(op: vector::MaskedLoad<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let (ty, shape) = (op.result().ty(), op.result().ty().shape(op.cx));
    let (window, (outer, length)) = (window(*op, out, op.base(), op.indices(), ty)?, split(shape));
    let (masks, mut rows) = (Tile::of(out, op.mask()).rows(out), Tile::of(out, op.fallback()).rows(out));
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
    let (ty, outer) = (op.value().ty(), split(op.value().ty().shape(op.cx)).0);
    let window = window(*op, out, op.base(), op.indices(), ty)?;
    let (masks, rows) = (Tile::of(out, op.mask()).rows(out), Tile::of(out, op.value()).rows(out));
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
    let (window, ty) =
        (window(*op, out, op.base(), op.indices(), Type::NONE)?, out.convert_type(op.result().ty())?);
    let operands: Outputs = [op.offsets(), op.fallback(), op.mask()]
        .into_iter()
        .chain(outer_mask)
        .map(|value| out.value(value))
        .collect();
    let gathered = out.map_rows(&[ty], &operands, |out, rows| {
        let ((addresses, access), mask) =
            (window.scattered(out, rows[0])?, all_of(out, [Some(rows[2]), rows.get(3).copied()]));
        Ok(masked_read(out, intr::MaskedGather::def(), [addresses, mask.unwrap_or(rows[2]), rows[1]], access)
            .into_outputs())
    })?;
    Ok(gathered[0])
}

pub fn scatter(op: vector::Scatter<'_>, out: &mut Lowering<'_>) -> Result<()> {
    let window = window(*op, out, op.base(), op.indices(), Type::NONE)?;
    let [offsets, masks, rows] =
        [op.offsets(), op.mask(), op.value()].map(|value| Tile::of(out, value).rows(out));
    for ((offsets, mask), row) in offsets.into_iter().zip(masks).zip(rows) {
        let (addresses, access) = window.scattered(out, offsets)?;
        masked_write(out, &intr::MASKED_SCATTER, [row, addresses, mask], access);
    }
    Ok(())
}

pub fn type_cast(op: vector::TypeCast<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let (cx, scalar) = (op.cx, out.convert_type(op.source().ty().element(op.cx).element(op.cx))?);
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
    let (source, layout) = (out.value(op.source()), out.static_layout(op.result().ty())?);
    let pointers = out.pointers(source);
    Ok(out.descriptor(op.result().ty(), pointers, &layout)?.into_outputs())
}
