//! The nvvm dialect: the intrinsics of NVIDIA's GPUs.

mod attrs;
mod registers;
mod warp;

pub use attrs::*;
use lowtide_syntax::{AttrSyntax, Dialect};
pub use registers::*;
pub use warp::*;

pub(crate) static DIALECT: Dialect = Dialect {
    name: "nvvm",
    ops: &[registers::OPS, warp::OPS],
    enums: &[ShuffleKind::DEF, VoteKind::DEF, ReduxKind::DEF, BarrierReduction::DEF],
    attrs: &[AttrSyntax { def: Target::DEF, parse: parse_target, print: |p, attr| p.record(attr) }],
    verify_attribute,
    ..Dialect::EMPTY
};
