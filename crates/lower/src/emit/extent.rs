//! Sizes, strides and offsets, which stay numbers for as long as they are known.

use lowtide_dialects::mixed::{Mixed, MixedList};
use lowtide_ir::number::IntOp;
use lowtide_ir::{DYNAMIC, ValueId};
use smallvec::SmallVec;

use crate::Lowering;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Extent {
    Static(i64),
    /// An index in the new body.
    Dynamic(ValueId),
}

pub type Extents = SmallVec<[Extent; 4]>;

impl Extent {
    /// The number from a type, or what `find` gives if the type has a `?` there.
    pub fn or_else(number: i64, find: impl FnOnce() -> ValueId) -> Self {
        if number == DYNAMIC { Self::Dynamic(find()) } else { Self::Static(number) }
    }
}

impl Lowering<'_> {
    pub fn extents(&mut self, list: MixedList<'_>) -> Extents {
        let convert = |item| match item {
            Mixed::Static(number) => Extent::Static(number),
            Mixed::Dynamic(value) => Extent::Dynamic(self.value(value)),
        };
        list.into_iter().map(convert).collect()
    }

    pub fn extent_value(&mut self, extent: Extent) -> ValueId {
        match extent {
            Extent::Static(number) => self.index(number),
            Extent::Dynamic(value) => value,
        }
    }

    pub fn extent_sum(&mut self, lhs: Extent, rhs: Extent) -> Extent {
        self.combine_extents(IntOp::Add, 0, lhs, rhs)
    }

    pub fn extent_product(&mut self, lhs: Extent, rhs: Extent) -> Extent {
        if lhs == Extent::Static(0) || rhs == Extent::Static(0) {
            return Extent::Static(0);
        }
        self.combine_extents(IntOp::Mul, 1, lhs, rhs)
    }

    fn combine_extents(&mut self, operation: IntOp, identity: i64, lhs: Extent, rhs: Extent) -> Extent {
        match (lhs, rhs) {
            (Extent::Static(a), Extent::Static(b)) => {
                Extent::Static(operation.apply(64, a as u64, b as u64).unwrap_or_default() as i64)
            }
            (Extent::Static(number), other) | (other, Extent::Static(number)) if number == identity => other,
            _ => {
                let lhs = self.extent_value(lhs);
                let rhs = self.extent_value(rhs);
                Extent::Dynamic(self.int_op(operation, lhs, rhs))
            }
        }
    }

    /// The strides of a contiguous row-major array, and its number of elements.
    pub fn row_major(&mut self, sizes: &[Extent]) -> (Extents, Extent) {
        let mut strides = Extents::new();
        let mut count = Extent::Static(1);
        for &size in sizes.iter().rev() {
            strides.push(count);
            count = self.extent_product(count, size);
        }
        strides.reverse();
        (strides, count)
    }
}
