//! The amdgpu dialect: AMD's instructions on memrefs and vectors, one level above rocdl.

mod matrix;

use lowtide_syntax::Dialect;
pub use matrix::*;

pub(crate) static DIALECT: Dialect = Dialect {
    name: "amdgpu",
    ops: &[matrix::OPS],
    enums: &[LanePattern::DEF],
    hooks: &[matrix::HOOKS],
    ..Dialect::EMPTY
};
