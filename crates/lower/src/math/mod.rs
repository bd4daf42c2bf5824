//! Rules for math: LLVM's own intrinsics, and calls into a vendor's library.

mod intrinsics;
mod library;

pub use intrinsics::MATH;
pub use library::{LIBRARY_MATH, LibraryCall};
use lowtide_dialects::arith::FastMath;
use lowtide_ir::Op;

pub fn fastmath(op: Op<'_>) -> FastMath {
    op.prop_of::<FastMath>().unwrap_or_default()
}
