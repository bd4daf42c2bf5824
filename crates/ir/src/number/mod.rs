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

/// The number in up to 8 bytes, of which the least significant is first.
#[inline]
pub fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
}
