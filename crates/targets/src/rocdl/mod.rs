//! The rocdl dialect: the intrinsics of AMD's GPUs.

mod asynchronous;
mod attrs;
mod dots;
mod fp8;
mod math;
mod memory;
mod mfma;
mod names;
mod permutes;
mod registers;
mod scaled_narrowing;
mod scaled_widening;
mod scheduling;
mod signatures;
mod smfmac;
mod swmmac;
mod wave;
mod wmma;

pub use asynchronous::*;
pub use attrs::*;
pub use dots::*;
pub use fp8::*;
use lowtide_syntax::{AttrSyntax, Dialect};
pub use math::*;
pub use memory::*;
pub use mfma::*;
pub use names::*;
pub use permutes::*;
pub use registers::*;
pub use scaled_narrowing::*;
pub use scaled_widening::*;
pub use scheduling::*;
pub use signatures::{operand_types, result_type};
pub use smfmac::*;
pub use swmmac::*;
pub use wave::*;
pub use wmma::*;

pub(crate) static DIALECT: Dialect = Dialect {
    name: "rocdl",
    ops: &[
        crate::legacy::OPS,
        registers::OPS,
        wave::OPS,
        mfma::OPS,
        fp8::OPS,
        math::OPS,
        memory::OPS,
        permutes::OPS,
        scaled_narrowing::OPS,
        scaled_widening::OPS,
        scheduling::OPS,
        smfmac::OPS,
        wmma::OPS,
        swmmac::OPS,
        dots::OPS,
        asynchronous::OPS,
    ],
    hooks: &[signatures::HOOKS],
    attrs: &[
        AttrSyntax { def: Target::DEF, parse: parse_target, print: attrs::print_target },
        names::BUFFER_FLAG,
        names::TYPED_BUFFER_FLAG,
    ],
    enums: names::ENUMS,
    constant: Some(|b, value| crate::llvm::Constant::build(b, lowtide_ir::Type::I32, value)),
    verify_attribute,
    ..Dialect::EMPTY
};
