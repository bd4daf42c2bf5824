//! Members of structs and arrays, and lanes of 1-D vectors.

use lowtide_ir::{Dims, Type, Value, ValueId, element_count};
use lowtide_targets::llvm;

use crate::Lowering;

/// How many inserts are looked through for a member. The bound keeps long chains from taking quadratic time.
const INSERTS_SEARCHED: usize = 64;

impl Lowering<'_> {
    pub fn poison(&mut self, ty: Type) -> ValueId {
        self.op(&llvm::POISON).result(ty)
    }

    pub fn zero(&mut self, ty: Type) -> ValueId {
        self.op(&llvm::ZERO).result(ty)
    }

    /// A member of a struct or an array. In lean mode one that was just put there is used directly.
    pub fn extract(&mut self, mut container: ValueId, mut position: &[i64]) -> ValueId {
        if self.is_lean() {
            (container, position) = look_through_inserts(self.new_value(container), position);
            if let Some(part) = self.part_of_constant(container, position) {
                return part;
            }
        }
        if position.is_empty() { container } else { llvm::ExtractValue::build(self, container, position) }
    }

    fn part_of_constant(&mut self, container: ValueId, position: &[i64]) -> Option<ValueId> {
        let cx = self.cx;
        let dense = self.new_value(container).constant().filter(|_| !position.is_empty())?.as_dense(cx)?;
        let (outer, inner) = dense.ty.shape(cx).split_at_checked(position.len())?;
        let ty = llvm::member_at(cx, self.type_of(container), position)?;
        if !dense.ty.is_vector(cx) || llvm::flatten(cx, ty).1 != element_count(inner) || inner.is_empty() {
            return None;
        }
        let count = element_count(inner)?;
        let first = outer.iter().zip(position).fold(0, |first, (size, index)| first * size + index) * count;
        let numbers = (first..first + count).map(|index| dense.get(cx, index as usize));
        Some(self.typed_constant(cx.dense(cx.vector_type(inner, dense.ty.element(cx)), numbers), ty))
    }

    /// With an empty position, the member is the whole.
    pub fn insert(&mut self, container: ValueId, member: ValueId, position: &[i64]) -> ValueId {
        if position.is_empty() { member } else { llvm::InsertValue::build(self, container, member, position) }
    }

    /// A struct or an array with these members.
    pub fn aggregate(&mut self, ty: Type, members: &[ValueId]) -> ValueId {
        let empty = self.poison(ty);
        members.iter().zip(0..).fold(empty, |so_far, (&member, index)| self.insert(so_far, member, &[index]))
    }

    pub fn lane_at(&mut self, vector: ValueId, index: ValueId) -> ValueId {
        let element = self.type_of(vector).element(self.cx);
        self.op(llvm::ExtractElement::def()).operands(&[vector, index]).result(element)
    }

    pub fn lane(&mut self, vector: ValueId, index: i64) -> ValueId {
        let index = self.int(Type::I64, index);
        self.lane_at(vector, index)
    }

    pub fn with_lane_at(&mut self, vector: ValueId, value: ValueId, index: ValueId) -> ValueId {
        let ty = self.type_of(vector);
        self.op(llvm::InsertElement::def()).operands(&[vector, value, index]).result(ty)
    }

    pub fn with_lane(&mut self, vector: ValueId, value: ValueId, index: i64) -> ValueId {
        let index = self.int(Type::I64, index);
        self.with_lane_at(vector, value, index)
    }

    /// A 1-D vector of these scalars, of which there is at least one.
    pub fn vector_of(&mut self, lanes: &[ValueId]) -> ValueId {
        let empty = self.poison(self.cx.vector_type(&[lanes.len() as i64], self.type_of(lanes[0])));
        lanes.iter().zip(0..).fold(empty, |so_far, (&lane, index)| self.with_lane(so_far, lane, index))
    }

    /// A 1-D vector with `scalar` in each of its lanes.
    pub fn splat(&mut self, scalar: ValueId, lanes: i64) -> ValueId {
        let empty = self.poison(self.cx.vector_type(&[lanes], self.type_of(scalar)));
        let first = self.i32(0);
        let seeded = self.with_lane_at(empty, scalar, first);
        llvm::ShuffleVector::build(self, seeded, empty, &Dims::from_elem(0, lanes as usize))
    }
}

/// The value that holds the member most directly, and the member's position in that.
fn look_through_inserts<'p>(mut container: Value<'_>, mut position: &'p [i64]) -> (ValueId, &'p [i64]) {
    for _ in 0..INSERTS_SEARCHED {
        let Some(insert) = container.defined_by::<llvm::InsertValue>().filter(|_| !position.is_empty())
        else {
            break;
        };
        if let Some(rest) = position.strip_prefix(insert.position()) {
            (container, position) = (insert.value(), rest);
        } else if insert.position().starts_with(position) {
            break;
        } else {
            container = insert.container();
        }
    }
    (container.id, position)
}
