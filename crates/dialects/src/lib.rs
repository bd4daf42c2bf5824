//! Internal to lowtide: MLIR's standard dialects, from builtin to gpu.

pub mod arith;
pub mod builtin;
pub mod fold;
pub mod func;
pub mod function;

use lowtide_syntax::Registry;

pub fn register(registry: &mut Registry) {
    registry.add(&builtin::DIALECT);
    registry.add(&arith::DIALECT);
    registry.add(&func::DIALECT);
}
