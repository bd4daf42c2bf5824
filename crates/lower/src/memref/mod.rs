//! Rules for memref.

pub mod access;
mod allocation;
pub mod bounds;
mod casts;
pub mod descriptor;
mod shapes;
mod views;

pub use allocation::{planned, static_length};
use lowtide_dialects::memref;
use lowtide_ir::Op;
pub use views::VIEWS;

use crate::{Lowering, Rule, rules};

/// All but the [`VIEWS`].
pub static MEMREF: &[Rule] = rules![
    memref::Load => access::load,
    memref::Store => access::store,
    memref::AtomicRmw => access::atomic_rmw,
    memref::GenericAtomicRmw => access::generic_atomic_rmw,
    memref::CopyAll => access::copy,
    memref::Prefetch => access::prefetch,
    memref::AssumeAlignment => access::assume_alignment,
    memref::DistinctObjects => |op: Op<'_>, out: &mut Lowering<'_>| Ok(out.values(op.operands())),
    memref::Alloc => allocation::alloc,
    memref::Alloca => allocation::alloca,
    memref::AllocaScope => allocation::alloca_scope,
    memref::Dealloc => allocation::dealloc,
    memref::Global => allocation::global,
    memref::GetGlobal => allocation::get_global,
    memref::Cast => casts::cast,
    memref::MemorySpaceCast => casts::memory_space_cast,
    memref::ReinterpretCast => casts::reinterpret_cast,
    memref::Reshape => casts::reshape,
    memref::ViewBytes => casts::view,
    memref::Dim => casts::dim,
    memref::Rank => casts::rank,
    memref::ExtractStridedMetadata => casts::extract_strided_metadata,
    memref::ExtractAlignedPointer => casts::extract_aligned_pointer,
];
