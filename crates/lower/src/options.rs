//! What a conversion may be told.

use lowtide_targets::chips::Chip;

use crate::math::LibraryCall;
use crate::{Frontend, Target};

#[derive(Clone, Copy)]
pub struct Options {
    pub index_width: u32,
    /// A memref crosses a function's boundary as one pointer, and not as the fields of its descriptor.
    pub bare_pointers: bool,
    /// Folds as it emits, and uses what is known of the hardware. Without it the text is upstream's.
    pub lean: bool,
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
        lean: false,
        purpose: Purpose::Compile,
        target: None,
        host_library: None,
        chip: None,
        frontend: None,
        has_redux: false,
        opencl_printf: false,
        allocator: Allocator { aligned: false, generic: false },
        expanded_floats: 0,
    };
}
