//! The `llvm.intr` ops: the intrinsics that every target has.

/// The operands or the results of a member of a family, one value each.
macro_rules! values {
    ($($name:ident: $constraint:expr),*) => { &[$(ValueDef::one(stringify!($name), $constraint)),*] };
}

/// The properties of a member of a family, all required.
macro_rules! required {
    ($($name:ident: $kind:ty),*) => { &[$(PropDef::new::<$kind>(stringify!($name), Presence::One)),*] };
}

pub(crate) use {required, values};

pub(super) mod constrained;
pub(super) mod math;
pub(super) mod memory;
pub(super) mod predicated;
pub(super) mod runtime;
pub(super) mod vectors;

pub use constrained::*;
use lowtide_ir::Slot;
use lowtide_ir::def::{Constraint, Later, SameAs};
pub use math::*;
pub use memory::*;
pub use predicated::*;
pub use runtime::*;
pub use vectors::*;

const LIKE_FIRST: Constraint = SameAs(Slot::Operand(0));
const LIKE_SECOND: Constraint = SameAs(Slot::Operand(1));
const NEW: &[Later] = &[Later::New];
const AS_A_CALL: &str = "({operands}){attrs} : {signature operands results}";
const AS_A_LIST: &str = "{operands}{attrs} : {signature operands results}";
