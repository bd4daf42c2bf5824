//! The nvgpu dialect: NVIDIA's tensor cores, copy engines and mbarriers, on memrefs and vectors.

mod copies;
mod floats;
mod mbarrier;
mod mma;
mod tma;
mod types;
mod warpgroup;

pub use copies::*;
pub use floats::*;
use lowtide_dialects::gpu;
use lowtide_ir::def::*;
use lowtide_ir::{Attr, Context, Op, Result, Type, Value, Values};
use lowtide_syntax::Dialect;
pub use mbarrier::*;
pub use mma::*;
pub use tma::*;
pub use types::*;
pub use warpgroup::*;

pub(crate) static DIALECT: Dialect = Dialect {
    name: "nvgpu",
    ops: &[copies::OPS, floats::OPS, mbarrier::OPS, mma::OPS, tma::OPS, warpgroup::OPS],
    types: types::SYNTAX,
    enums: &[Swizzle::DEF, Promotion::DEF, Fill::DEF, Interleave::DEF, ReciprocalRounding::DEF],
    hooks: &[types::HOOKS],
    ..Dialect::EMPTY
};

/// Whether a memory space is shared memory, by its number or by its name.
pub fn is_shared(cx: &Context, space: Option<Attr>) -> bool {
    space.is_some_and(|space| {
        space.as_int(cx) == Some(crate::nvvm::SHARED_SPACE.into())
            || gpu::AddressSpace::read(cx, space) == Some(gpu::AddressSpace::Workgroup)
    })
}

fn require_shared(op: Op<'_>, memref: Type) -> Result<()> {
    let cx = op.cx;
    ensure!(is_shared(cx, memref.memory_space(cx)), op, "needs '{}' to be in shared memory", memref.show(cx));
    Ok(())
}

fn require_indices(op: Op<'_>, memref: Value<'_>, indices: Values<'_>) -> Result<()> {
    let rank = memref.ty().rank(op.cx);
    ensure!(indices.len() == rank, op, "needs {rank} indices for '{}'", memref.ty().show(op.cx));
    Ok(())
}
