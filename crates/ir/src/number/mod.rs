//! Number formats, and the scalar arithmetic that gives ops their meaning.

mod float;
mod int;
mod interval;
mod scalar;

pub use float::FloatFormat;
pub use int::Int;
pub use interval::Interval;
pub use scalar::{CastOp, FloatOp, FloatPredicate, IntOp, IntPredicate, Scalar, sign_extend, truncate};

/// The bits of a number, zero-extended.
pub type Bits = u128;
