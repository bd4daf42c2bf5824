//! The rocdl dialect: the intrinsics of AMD's GPUs.

mod attrs;
mod mfma;
mod registers;
mod wave;

pub use attrs::*;
use lowtide_syntax::{AttrSyntax, Dialect};
pub use mfma::*;
pub use registers::*;
pub use wave::*;

pub(crate) static DIALECT: Dialect = Dialect {
    name: "rocdl",
    ops: &[registers::OPS, wave::OPS, mfma::OPS],
    attrs: &[AttrSyntax { def: Target::DEF, parse: parse_target, print: |p, attr| p.record(attr) }],
    verify_attribute,
    ..Dialect::EMPTY
};
