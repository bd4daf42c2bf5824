//! What the type of an operand or a result must be. The parser also infers unwritten types from these.

use super::Slot;
use crate::{Context, Type, TypeData};

#[derive(Clone, Copy)]
pub enum Constraint {
    /// Any type that passes the test. The text follows "must be" in a message.
    Is(&'static str, fn(&Context, Type) -> bool),
    Exactly(Type),
    /// One type, which has to be interned first.
    Built(fn(&Context) -> Type),
    /// The type of another value or of a property. Two `Many` groups match one by one.
    SameAs(Slot),
    /// A type worked out from that of another value or of a property.
    Derived(Slot, fn(&Context, Type) -> Option<Type>),
}

#[allow(non_snake_case, reason = "reads as a variant in definitions")]
pub const fn ElementOf(slot: Slot) -> Constraint {
    Constraint::Derived(slot, |cx, ty| Some(ty.element(cx)))
}

/// `i1`, in the shape of the other value.
#[allow(non_snake_case, reason = "reads as a variant in definitions")]
pub const fn BoolShapedAs(slot: Slot) -> Constraint {
    Constraint::Derived(slot, |cx, ty| Some(ty.with_element(cx, Type::I1)))
}

/// The type of one lane of a vector or a tensor. Any other type is its own lane.
pub fn lane(cx: &Context, ty: Type) -> Type {
    if ty.is_memref(cx) { ty } else { ty.element(cx) }
}

use Constraint::{Exactly, Is};

pub const ANY: Constraint = Is("any type", |_, _| true);
pub const INDEX: Constraint = Exactly(Type::INDEX);
pub const I1: Constraint = Exactly(Type::I1);
pub const I8: Constraint = Exactly(Type::I8);
pub const I16: Constraint = Exactly(Type::I16);
pub const I32: Constraint = Exactly(Type::I32);
pub const I64: Constraint = Exactly(Type::I64);
pub const F32: Constraint = Exactly(Type::F32);
pub const INT: Constraint = Is("an integer", |cx, ty| ty.is_int(cx));
pub const SIGNLESS_INT: Constraint = Is("a signless integer", |cx, ty| ty.is_signless(cx));
pub const INT_OR_INDEX: Constraint =
    Is("a signless integer or an index", |cx, ty| ty == Type::INDEX || ty.is_signless(cx));
pub const BOOL_LIKE: Constraint = Is("i1, or a vector of i1", |cx, ty| lane(cx, ty) == Type::I1);
pub const INT_LIKE: Constraint =
    Is("a signless integer, or a vector of them", |cx, ty| lane(cx, ty).is_signless(cx));
pub const INT_OR_INDEX_LIKE: Constraint = Is(
    "a signless integer or an index, or a vector of them",
    |cx, ty| matches!(lane(cx, ty), lane if lane == Type::INDEX || lane.is_signless(cx)),
);
pub const FLOAT_LIKE: Constraint = Is("a float, or a vector of floats", |cx, ty| lane(cx, ty).is_float(cx));
pub const VECTOR: Constraint = Is("a vector", |cx, ty| ty.is_vector(cx));
pub const MEMREF: Constraint = Is("a memref", |cx, ty| ty.is_memref(cx));
pub const RANKED_MEMREF: Constraint = Is("a ranked memref", |cx, ty| matches!(cx[ty], TypeData::MemRef(_)));
pub const STRIDED_MEMREF: Constraint = Is("a memref with a strided layout", |cx, ty| {
    ty.as_memref(cx).is_some_and(|memref| memref.strides_and_offset(cx).is_some())
});
