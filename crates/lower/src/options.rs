//! What a conversion may be told.

use std::ops::RangeInclusive;

use lowtide_targets::chips::Chip;

use crate::math::LibraryCall;
use crate::{Frontend, Target};

pub const INDEX_WIDTHS: RangeInclusive<u32> = 8..=64;

#[derive(Clone, Copy)]
pub struct Options {
    pub index_width: u32,
    /// A memref crosses a function's boundary as one pointer, and not as the fields of its descriptor.
    pub bare_pointers: bool,
    pub style: Style,
    pub purpose: Purpose,
    /// Set for device code.
    pub target: Option<&'static Target>,
    /// The maths library of host code, which otherwise gets intrinsics.
    pub host_library: Option<fn(LibraryCall) -> Option<String>>,
    pub chip: Option<&'static Chip>,
    pub frontend: Option<&'static Frontend>,
    /// `redux.sync` may be used.
    pub has_redux: bool,
    /// `gpu.printf` calls OpenCL's `printf`, and not the host calls of HIP.
    pub opencl_printf: bool,
    pub allocator: Allocator,
    /// Bit `n` is set if `arith-expand` spells out the casts of `FloatFormat` number `n`.
    pub expanded_floats: u32,
    pub vectors: VectorPromises,
    /// `convert-vector-to-scf` leaves the transfers of up to this many dimensions as they are.
    pub transfer_rank: usize,
    /// A `vector.multi_reduction` that keeps its last dimension becomes reductions too, and not sums of rows.
    pub reduces_by_element: bool,
}

/// How the lowered code is written. It never decides a value or a refusal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// Op for op as upstream's passes write it, since people's tests read that text.
    Upstream,
    /// Folded as it is emitted, with what is known of the hardware.
    Lean,
}

/// What `convert-vector-to-llvm` is allowed to assume.
#[derive(Clone, Copy)]
pub struct VectorPromises {
    /// A reduction of floats may take its lanes in any order.
    pub reassociates: bool,
    /// A load or a store is aligned to its whole vector.
    pub is_aligned: bool,
    /// The bound of a mask fits in 32 bits.
    pub has_short_indices: bool,
}

/// What the lowered code is for. The executor gets the code that LLVM would, and a little more.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Compile,
    /// Every failed assertion has a message.
    Run,
    /// The ops of [`lowtide_targets::checks`] are emitted too.
    CheckedRun,
}

/// The functions that host code gets its heap memory from.
#[derive(Clone, Copy)]
pub struct Allocator {
    pub aligned: bool,
    /// `_mlir_memref_to_llvm_alloc` and its kin, in place of the C library's.
    pub generic: bool,
}

impl Options {
    pub const DEFAULT: Options = Options {
        index_width: 64,
        bare_pointers: false,
        style: Style::Upstream,
        purpose: Purpose::Compile,
        target: None,
        host_library: None,
        chip: None,
        frontend: None,
        has_redux: false,
        opencl_printf: false,
        allocator: Allocator { aligned: false, generic: false },
        expanded_floats: 0,
        vectors: VectorPromises { reassociates: false, is_aligned: false, has_short_indices: false },
        transfer_rank: 1,
        reduces_by_element: false,
    };
}
