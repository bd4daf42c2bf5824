//! What a checked run is told: indices, shapes and promises. Any other lowering emits nothing here.

use std::fmt::Display;

use lowtide_ir::{Dims, Loc, Result, Type, Value, ValueId};
use lowtide_targets::checks::{CheckBound, CheckEqual, DescribeBuffer};
use lowtide_targets::spaces::FAT_BUFFER_SPACE;

use super::{Extent, Extents};
use crate::memref::bounds::Bounds;
use crate::memref::descriptor::Layout;
use crate::{Lowering, Outputs, Purpose, size_and_alignment};

impl Lowering<'_> {
    pub fn is_checked(&self) -> bool {
        self.options.purpose == Purpose::CheckedRun
    }

    /// Whether the hardware defines what an access outside the memref does.
    pub fn has_range_check(&self, memref: Value<'_>) -> bool {
        self.address_space(memref.ty()).is_ok_and(|space| space == FAT_BUFFER_SPACE)
    }

    /// `address` is that of the element at `indices`. `reach` says how far the access runs along a dimension.
    pub fn checked_address(
        &mut self,
        address: ValueId,
        memref: Value<'_>,
        indices: &[ValueId],
        reach: impl Fn(usize) -> i64,
    ) -> ValueId {
        let Some(bounds) = Bounds::of(self, memref) else { return address };
        bounds.check(self, address, indices, &(0..indices.len()).map(reach).collect::<Dims>(), None)
    }

    /// The values where `is_on` holds, and elsewhere a number that passes the check which they go to.
    pub fn where_on(&mut self, is_on: Option<ValueId>, values: &[ValueId], harmless: i64) -> Outputs {
        let Some(is_on) = is_on else { return values.into() };
        let pick = |&value: &ValueId| {
            let harmless = self.int_like(value, harmless);
            self.select(is_on, value, harmless)
        };
        values.iter().map(pick).collect()
    }

    pub fn size_values(&mut self, memref: Value<'_>) -> Outputs {
        let sizes: Extents = (0..memref.ty().rank(self.cx)).map(|dim| self.size(memref, dim)).collect();
        self.extent_values(&sizes)
    }

    /// The descriptor of a memref that is a whole new buffer. `named` is where the source gives it its name.
    pub fn new_buffer(
        &mut self,
        memref: Type,
        pointers: [ValueId; 2],
        layout: &Layout,
        named: Loc,
    ) -> Result<ValueId> {
        if self.is_checked() {
            let bytes = size_and_alignment(self.cx, self.convert_type(memref.element(self.cx))?).0;
            let start = self.advance_by(pointers[1], layout.offset, bytes as i64);
            let sizes = self.extent_values(&layout.sizes);
            let strides = self.extent_values(&layout.strides);
            let outer = std::mem::replace(&mut self.loc, named);
            let op = self.op(DescribeBuffer::def()).operand(start).operands(&sizes).operands(&strides);
            op.set(DescribeBuffer::SLOT.element_bytes, bytes as i64).emit();
            self.loc = outer;
        }
        self.descriptor(memref, pointers, layout)
    }

    pub fn new_static_buffer(&mut self, memref: Type, pointer: ValueId, named: Loc) -> Result<ValueId> {
        let layout = self.static_layout(memref)?;
        self.new_buffer(memref, [pointer; 2], &layout, named)
    }

    /// The `upper_bound` that the lowering may rely on. A checked run relies on none.
    pub fn trusted_bound(&self, bound: Option<i64>) -> Option<i64> {
        bound.filter(|_| !self.is_checked())
    }

    /// A size may equal its bound, and an id may not.
    pub fn check_bound(&mut self, value: ValueId, bound: Option<i64>, is_size: bool) {
        if let Some(bound) = bound.filter(|&bound| bound > 0 && self.is_checked()) {
            let op = self.op(CheckBound::def()).operand(value).set(CheckBound::SLOT.bound, bound);
            op.set(CheckBound::SLOT.most, bound - i64::from(!is_size)).emit();
        }
    }

    /// Two numbers of shapes must be equal. `mismatch` says what is wrong if not, with `{}` for each in turn.
    pub fn check_equal(&mut self, numbers: [ValueId; 2], mismatch: impl Display) {
        if !self.is_checked() {
            return;
        }
        let [lhs, rhs] = numbers.map(|number| self.constant_int(number));
        if numbers[0] != numbers[1] && (lhs.is_none() || lhs != rhs) {
            let mismatch = self.cx.name(mismatch.to_string());
            self.op(CheckEqual::def()).operands(&numbers).set(CheckEqual::SLOT.mismatch, mismatch).emit();
        }
    }

    pub fn extent_values(&mut self, extents: &[Extent]) -> Outputs {
        extents.iter().map(|&extent| self.extent_value(extent)).collect()
    }

    fn advance_by(&mut self, pointer: ValueId, elements: Extent, bytes: i64) -> ValueId {
        let offset = self.extent_product(elements, Extent::Static(bytes));
        let offset = self.extent_value(offset);
        self.advance(pointer, Type::I8, offset, Default::default())
    }
}
