//! An array while it is being lowered: its address, and the bounds and stride of each dimension.

use lowtide_dialects::arith::Overflow;
use lowtide_ir::number::{IntOp, IntPredicate};
use lowtide_ir::{Result, Type, Value, ValueId, bail, ensure};
use lowtide_lower::{Count, Lowering, Outputs, Promises, loop_nest};
use lowtide_targets::llvm::{self, Access, NoWrap};

use super::{memory, size_of, storage_type};
use crate::fir::types;
use crate::layout::{BASE, DIMENSIONS, ELEMENT_SIZE};

/// The extent of the last dimension of an assumed-size array.
pub const UNKNOWN_EXTENT: i64 = -1;

/// Each is an `i64`.
#[derive(Clone, Copy)]
pub struct Dimension {
    pub lower: ValueId,
    pub extent: ValueId,
    pub byte_stride: ValueId,
}

/// A scalar is an array with no dimensions.
#[derive(Clone)]
pub struct Array {
    pub base: ValueId,
    /// A type of FIR.
    pub element: Type,
    pub dimensions: Vec<Dimension>,
}

/// Address arithmetic does not overflow, and LLVM needs to know that to simplify loops.
pub fn exactly(out: &mut Lowering<'_>, operation: IntOp, lhs: ValueId, rhs: ValueId) -> ValueId {
    out.int_op_with(operation, lhs, rhs, Promises { overflow: Overflow::NSW, exact: false })
}

impl Array {
    /// Column-major, with lower bounds of 1.
    pub fn contiguous(
        out: &mut Lowering<'_>,
        base: ValueId,
        element: Type,
        extents: &[ValueId],
    ) -> Result<Self> {
        let first = size_of(out, element)?;
        Ok(Self::strided(out, base, element, extents, first))
    }

    /// The same, with `byte_stride` bytes from each element to the next.
    pub fn strided(
        out: &mut Lowering<'_>,
        base: ValueId,
        element: Type,
        extents: &[ValueId],
        mut byte_stride: ValueId,
    ) -> Self {
        let lower = out.int(Type::I64, 1);
        let mut dimensions = Vec::new();
        for &extent in extents {
            dimensions.push(Dimension { lower, extent, byte_stride });
            byte_stride = out.mul(byte_stride, extent);
        }
        Self { base, element, dimensions }
    }

    /// New room on the stack.
    pub fn temporary(out: &mut Lowering<'_>, element: Type, extents: &[ValueId]) -> Result<Self> {
        let base = memory::on_stack(out, element, extents)?;
        Self::contiguous(out, base, element, extents)
    }

    /// What a box describes, or the box that a reference leads to.
    pub fn described_by(out: &mut Lowering<'_>, descriptor: Value<'_>) -> Result<Self> {
        let cx = out.cx;
        let address = out.value(descriptor);
        let ty = types::pointee(cx, descriptor.ty()).unwrap_or(descriptor.ty());
        let Some(described) = types::boxed(cx, ty) else {
            bail!(out.loc, "expected a box, not '{}'", ty.show(cx))
        };
        let fields = storage_type(out, ty)?;
        let (sizes, element) = types::sizes_and_element(cx, described);
        let read = |out: &mut Lowering<'_>, ty, position: &[i32]| {
            let field = out.member_address(address, fields, position);
            out.load(ty, field, Access::default())
        };
        let dimension = |(index, &size): (i32, &i64)| {
            let [lower, extent, byte_stride] =
                [0, 1, 2].map(|field| read(out, Type::I64, &[DIMENSIONS, 3 * index + field]));
            Dimension { lower, extent: if size < 0 { extent } else { out.int(Type::I64, size) }, byte_stride }
        };
        let dimensions = (0..).zip(sizes).map(dimension).collect();
        Ok(Self { base: read(out, llvm::pointer(cx, 0), &[BASE]), element, dimensions })
    }

    /// Fills in a descriptor whose type is the box `ty`. Device code never reads its type code or its rank.
    pub fn describe_at(&self, out: &mut Lowering<'_>, address: ValueId, ty: Type) -> Result<()> {
        let fields = storage_type(out, ty)?;
        let rank = types::sizes_and_element(out.cx, types::referent(out.cx, ty)).0.len();
        let fits = types::is_box(out.cx, ty) && rank == self.dimensions.len();
        ensure!(
            fits,
            out.loc,
            "'{}' cannot describe an array of rank {}",
            ty.show(out.cx),
            self.dimensions.len()
        );
        let size = size_of(out, self.element)?;
        let mut write = |value, position: &[i32]| {
            let field = out.member_address(address, fields, position);
            out.store(value, field, Access::default());
        };
        write(self.base, &[BASE]);
        write(size, &[ELEMENT_SIZE]);
        let numbers = self.dimensions.iter().flat_map(|at| [at.lower, at.extent, at.byte_stride]);
        numbers.zip(0..).for_each(|(number, index)| write(number, &[DIMENSIONS, index]));
        Ok(())
    }

    /// A new descriptor, on the stack.
    pub fn boxed(&self, out: &mut Lowering<'_>, ty: Type) -> Result<ValueId> {
        let address = out.stack_slot(storage_type(out, ty)?);
        self.describe_at(out, address, ty).map(|()| address)
    }

    pub fn extents(&self) -> Outputs {
        self.dimensions.iter().map(|dimension| dimension.extent).collect()
    }

    pub fn lower_bounds(&self) -> Outputs {
        self.dimensions.iter().map(|dimension| dimension.lower).collect()
    }

    pub fn count(&self, out: &mut Lowering<'_>) -> ValueId {
        let one = out.int(Type::I64, 1);
        self.dimensions.iter().fold(one, |count, dimension| out.mul(count, dimension.extent))
    }

    /// The address of an element, by its distance from the first along each dimension.
    pub fn at(&self, out: &mut Lowering<'_>, offsets: &[ValueId]) -> ValueId {
        let mut bytes = out.int(Type::I64, 0);
        for (dimension, &offset) in self.dimensions.iter().zip(offsets) {
            let along = exactly(out, IntOp::Mul, offset, dimension.byte_stride);
            bytes = exactly(out, IntOp::Add, bytes, along);
        }
        out.advance(self.base, Type::I8, bytes, NoWrap::NONE)
    }

    pub fn get(&self, out: &mut Lowering<'_>, offsets: &[ValueId]) -> Result<ValueId> {
        let ty = storage_type(out, self.element)?;
        let address = self.at(out, offsets);
        Ok(out.load(ty, address, Access::default()))
    }

    /// Runs `body` on the offsets of each element in storage order, and on the values that it carries.
    pub fn fold(
        &self,
        out: &mut Lowering<'_>,
        initial: &[ValueId],
        body: impl Fn(&mut Lowering<'_>, &[ValueId], &[ValueId]) -> Result<Outputs>,
    ) -> Result<Outputs> {
        let start = out.int(Type::I64, 0);
        let step = out.int(Type::I64, 1);
        let counts: Vec<_> =
            self.extents().into_iter().rev().map(|end| Count { start, end, step, unsigned: false }).collect();
        loop_nest(out, &counts, initial, &|out, counters, carried| {
            body(out, &counters.iter().rev().copied().collect::<Outputs>(), carried)
        })
    }

    /// Sets each element to what `element` gives for its offsets.
    pub fn fill(
        &self,
        out: &mut Lowering<'_>,
        element: impl Fn(&mut Lowering<'_>, &[ValueId]) -> Result<ValueId>,
    ) -> Result<()> {
        let set = |out: &mut Lowering<'_>, offsets: &[ValueId], _: &[ValueId]| {
            let value = element(out, offsets)?;
            let address = self.at(out, offsets);
            out.store(value, address, Access::default());
            Ok(Outputs::new())
        };
        self.fold(out, &[], set).map(drop)
    }

    /// A checked run reports arrays of unlike shapes. A scalar conforms to any. `roles` names the two.
    pub fn check_conforms(&self, out: &mut Lowering<'_>, other: &Self, roles: [&str; 2]) {
        let [own_role, other_role] = roles;
        for ((own, other), dim) in self.dimensions.iter().zip(&other.dimensions).zip(1..) {
            let mismatch =
                format_args!("dimension {dim} has extent {{}} in {own_role}, and {{}} in {other_role}");
            out.check_equal([own.extent, other.extent], mismatch);
        }
    }

    /// A contiguous copy, on the stack.
    pub fn copied(&self, out: &mut Lowering<'_>) -> Result<Self> {
        let copy = Self::temporary(out, self.element, &self.extents())?;
        copy.fill(out, |out, offsets| self.get(out, offsets)).map(|()| copy)
    }

    /// Whether the first `rank` dimensions have no gaps. One of a single element may have any stride.
    pub fn is_contiguous(&self, out: &mut Lowering<'_>, rank: usize) -> Result<ValueId> {
        let mut packed = size_of(out, self.element)?;
        let count = self.count(out);
        let mut so_far = out.int(Type::I1, 1);
        let is_empty = out.compare_with(IntPredicate::Eq, count, 0);
        for dimension in self.dimensions.iter().take(rank) {
            let is_packed = out.compare(IntPredicate::Eq, dimension.byte_stride, packed);
            let is_single = out.compare_with(IntPredicate::Eq, dimension.extent, 1);
            let suits = out.or(is_packed, is_single);
            (so_far, packed) = (out.and(so_far, suits), out.mul(packed, dimension.extent));
        }
        Ok(out.or(so_far, is_empty))
    }
}
