//! The affine dialect: loops, conditions and accesses whose indices are affine maps of values.

mod control;
mod indices;
mod inputs;
mod memory;
mod parallel;

pub use control::*;
pub use indices::*;
use lowtide_syntax::Dialect;
pub use memory::*;
pub use parallel::*;

pub(crate) static DIALECT: Dialect = Dialect {
    name: "affine",
    ops: &[control::OPS, parallel::OPS, indices::OPS, memory::OPS],
    hooks: &[control::HOOKS, parallel::HOOKS, indices::HOOKS, inputs::HOOKS],
    ..Dialect::EMPTY
};
