//! Internal to lowtide: MLIR's standard dialects, from builtin to gpu.

pub mod affine;
pub mod arith;
pub mod builtin;
pub mod carried;
pub mod cf;
pub mod complex;
pub mod dlti;
pub mod fold;
pub mod func;
pub mod function;
pub mod gpu;
pub mod index;
pub mod math;
pub mod memref;
pub mod mixed;
pub mod numbers;
pub mod scf;
pub mod ub;
pub mod vector;

use lowtide_syntax::Registry;

pub fn register(registry: &mut Registry) {
    registry.add(&builtin::DIALECT);
    registry.add(&arith::DIALECT);
    registry.add(&func::DIALECT);
    registry.add(&affine::DIALECT);
    registry.add(&vector::DIALECT);
    registry.add(&ub::DIALECT);
    registry.add(&cf::DIALECT);
    registry.add(&index::DIALECT);
    registry.add(&math::DIALECT);
    registry.add(&scf::DIALECT);
    registry.add(&memref::DIALECT);
    registry.add(&gpu::DIALECT);
    registry.add(&dlti::DIALECT);
    registry.add(&complex::DIALECT);
}
