//! The addresses that a vector covers in a memref, and the loads and stores of its rows.

use std::rc::Rc;

use lowtide_ir::number::CastOp;
use lowtide_ir::{Attr, Dims, OpDef, Result, Type, Value, ValueId, ensure};
use lowtide_targets::llvm::{self, Access, GepIndex, NoWrap, intr};
use smallvec::SmallVec;

use super::reach::{Lanes, Reach};
use super::tile::{length, repeat, split};
use crate::emit::{Extent, Extents};
use crate::memref::bounds::Bounds;
use crate::types::size_and_alignment;
use crate::{IntoOutputs, Lowering, Outputs};

/// The part of a memref that starts at one element and runs along some of its dimensions.
#[derive(Clone)]
pub struct Window {
    start: ValueId,
    pub element: Type,
    /// One for each dimension of the window.
    pub strides: Extents,
    /// The alignment is that of the start.
    access: Access,
    /// In a checked run, unless the window has been checked as a whole.
    reach: Option<Rc<Reach>>,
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
        let start = out.unchecked_address(memref, indices, in_bounds)?;
        let element = out.convert_type(memref.ty().element(out.cx))?;
        let dims: SmallVec<[usize; 4]> = dims.into_iter().collect();
        let strides = dims.iter().map(|&dim| out.stride(memref, dim)).collect();
        let reach =
            Bounds::of(out, memref).map(|bounds| Rc::new(Reach { bounds, start: indices.into(), dims }));
        Ok(Self { start, element, strides, access: Access::default(), reach })
    }

    /// For an access that the source promises is inside the memref. `reach` is its size along a dimension.
    pub fn checked(mut self, out: &mut Lowering<'_>, reach: impl Fn(usize) -> i64) -> Self {
        if let Some(whole) = self.reach.take() {
            let reach: Dims = (0..whole.start.len()).map(reach).collect();
            self.start = whole.bounds.check(out, self.start, &whole.start, &reach, None);
        }
        self
    }

    /// The window through which to access these lanes of the row at a position.
    pub fn checked_row(&self, out: &mut Lowering<'_>, position: &[i64], lanes: Lanes) -> Self {
        let start =
            self.reach.as_ref().map_or(self.start, |reach| reach.check(out, self.start, position, lanes));
        Self { start, reach: None, ..self.clone() }
    }

    /// The same window, for accesses that need only stay inside the buffer.
    pub fn unchecked(self) -> Self {
        Self { reach: None, ..self }
    }

    /// A window along the last dimensions of the memref, one for each of the vector's.
    pub fn trailing(
        out: &mut Lowering<'_>,
        memref: Value<'_>,
        indices: &[ValueId],
        vector: Type,
        access: Access,
    ) -> Result<Self> {
        let cx = out.cx;
        let rank = memref.ty().rank(out.cx);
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
        if self.reach.is_some() {
            let lanes = mask.map_or(Lanes::All(length), |[mask, _]| Lanes::Masked(mask));
            return self.checked_row(out, position, lanes).load_row(out, position, length, mask);
        }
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
        if self.reach.is_some() {
            let lanes = mask.map_or(Lanes::All(length), Lanes::Masked);
            return self.checked_row(out, position, lanes).store_row(out, position, row, mask);
        }
        if !self.is_dense(length) {
            return (0..length).try_for_each(|lane| {
                let (address, access) = self.at(out, &[position, &[lane]].concat());
                let value = out.lane(row, lane);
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
    pub fn scattered(
        &self,
        out: &mut Lowering<'_>,
        mut offsets: ValueId,
        mask: ValueId,
    ) -> Result<(ValueId, Access)> {
        let window = self.checked_row(out, &[], Lanes::Scattered { offsets, mask });
        if let Some(&stride) = self.strides.last().filter(|&&stride| stride != Extent::Static(1)) {
            let index = out.index_type();
            let stride = out.extent_value(stride);
            let wide = out.cast_lanes(CastOp::SignedResize, offsets, index);
            let stride = repeat(out, stride, length(out, offsets))?;
            offsets = out.mul(wide, stride);
        }
        let (start, access) = window.at(out, &[]);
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

pub fn masked_read(
    out: &mut Lowering<'_>,
    intrinsic: &'static OpDef,
    [address, mask, fallback]: [ValueId; 3],
    access: Access,
) -> ValueId {
    let ty = out.type_of(fallback);
    let alignment = alignment_attr(out, access);
    let stored = out.memory_type(ty);
    let fallback = out.cast(CastOp::UnsignedResize, fallback, stored);
    let row = out
        .op(intrinsic)
        .operands(&[address, mask, fallback])
        .set_attr_of::<llvm::LaneAlignment>(alignment)
        .result(stored);
    out.cast(CastOp::UnsignedResize, row, ty)
}

pub fn masked_write(
    out: &mut Lowering<'_>,
    intrinsic: &'static OpDef,
    [row, address, mask]: [ValueId; 3],
    access: Access,
) {
    let stored = out.memory_type(out.type_of(row));
    let alignment = alignment_attr(out, access);
    let row = out.cast(CastOp::UnsignedResize, row, stored);
    out.op(intrinsic).operands(&[row, address, mask]).set_attr_of::<llvm::LaneAlignment>(alignment).emit();
}
