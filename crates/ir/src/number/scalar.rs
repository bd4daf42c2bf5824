//! What the arithmetic ops compute, on integers of up to 64 bits and floats up to `f64`.
//!
//! The arith, index and llvm dialects name these operations in their rows, so each is written once.

use std::cmp::Ordering;

use super::FloatFormat;
use crate::def::Spelling;
use crate::{Context, Type};

/// Keeps the low `width` bits.
#[inline]
pub fn truncate(bits: u64, width: u32) -> u64 {
    bits & u64::MAX.checked_shr(64 - width).unwrap_or(0)
}

/// Reads the low `width` bits as a signed number.
#[inline]
pub fn sign_extend(bits: u64, width: u32) -> i64 {
    if width == 0 { 0 } else { (bits as i64) << (64 - width) >> (64 - width) }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum IntOp {
    Add,
    Sub,
    Mul,
    DivS,
    DivU,
    CeilDivS,
    CeilDivU,
    FloorDivS,
    RemS,
    RemU,
    And,
    Or,
    Xor,
    Shl,
    ShrS,
    ShrU,
    MaxS,
    MaxU,
    MinS,
    MinU,
}

impl IntOp {
    /// Operands and result are zero-extended. `None` means that the result is undefined or poison.
    #[inline]
    pub fn apply(self, width: u32, lhs: u64, rhs: u64) -> Option<u64> {
        let a = sign_extend(lhs, width);
        let b = sign_extend(rhs, width);
        let quotient = || a.checked_div(b).filter(|&q| sign_extend(q as u64, width) == q);
        let shift = || (rhs < u64::from(width)).then_some(rhs);
        let bits = match self {
            Self::Add => lhs.wrapping_add(rhs),
            Self::Sub => lhs.wrapping_sub(rhs),
            Self::Mul => lhs.wrapping_mul(rhs),
            Self::DivS => quotient()? as u64,
            Self::DivU => lhs.checked_div(rhs)?,
            Self::CeilDivS => (quotient()? + i64::from(a % b != 0 && (a < 0) == (b < 0))) as u64,
            Self::CeilDivU => (rhs != 0).then(|| lhs.div_ceil(rhs))?,
            Self::FloorDivS => (quotient()? - i64::from(a % b != 0 && (a < 0) != (b < 0))) as u64,
            Self::RemS => (b != 0).then(|| a.wrapping_rem(b))? as u64,
            Self::RemU => lhs.checked_rem(rhs)?,
            Self::And => lhs & rhs,
            Self::Or => lhs | rhs,
            Self::Xor => lhs ^ rhs,
            Self::Shl => lhs << shift()?,
            Self::ShrS => (a >> shift()?) as u64,
            Self::ShrU => lhs >> shift()?,
            Self::MaxS => a.max(b) as u64,
            Self::MaxU => lhs.max(rhs),
            Self::MinS => a.min(b) as u64,
            Self::MinU => lhs.min(rhs),
        };
        Some(truncate(bits, width))
    }

    pub fn commutes(self) -> bool {
        use IntOp::*;
        matches!(self, Add | Mul | And | Or | Xor | MaxS | MaxU | MinS | MinU)
    }

    /// The `n` for which `x op n` is `x`, zero-extended.
    pub fn right_identity(self, width: u32) -> Option<u64> {
        use IntOp::*;
        let ones = truncate(u64::MAX, width);
        match self {
            Add | Sub | Or | Xor | Shl | ShrS | ShrU | MaxU => Some(0),
            Mul | DivS | DivU | CeilDivS | CeilDivU | FloorDivS => Some(1),
            And | MinU => Some(ones),
            MinS => Some(ones >> 1),
            MaxS => Some(ones ^ ones >> 1),
            RemS | RemU => None,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum FloatOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    /// Passes a NaN on, and puts -0 below +0.
    Maximum,
    Minimum,
    /// Ignores a NaN.
    MaxNum,
    MinNum,
    /// Ignores a NaN, and puts -0 below +0.
    MaximumNum,
    MinimumNum,
}

impl FloatOp {
    /// Rounding the result to a narrower format gives what that format's own arithmetic would.
    #[inline]
    pub fn apply(self, lhs: f64, rhs: f64) -> f64 {
        let unordered = lhs.is_nan() || rhs.is_nan();
        match self {
            Self::Add => lhs + rhs,
            Self::Sub => lhs - rhs,
            Self::Mul => lhs * rhs,
            Self::Div => lhs / rhs,
            Self::Rem => lhs % rhs,
            Self::Maximum | Self::Minimum if unordered => f64::NAN,
            Self::MaxNum | Self::MinNum | Self::MaximumNum | Self::MinimumNum if unordered => lhs.max(rhs),
            Self::Maximum | Self::MaxNum | Self::MaximumNum => std::cmp::max_by(lhs, rhs, f64::total_cmp),
            Self::Minimum | Self::MinNum | Self::MinimumNum => std::cmp::min_by(lhs, rhs, f64::total_cmp),
        }
    }

    /// The `n` for which `x op n` is `x`, whatever the sign of `x` and even if it is NaN.
    pub fn right_identity(self) -> Option<f64> {
        match self {
            Self::Add => Some(-0.0),
            Self::Sub => Some(0.0),
            Self::Mul | Self::Div => Some(1.0),
            Self::Maximum => Some(f64::NEG_INFINITY),
            Self::Minimum => Some(f64::INFINITY),
            Self::MaxNum | Self::MinNum | Self::MaximumNum | Self::MinimumNum => Some(f64::NAN),
            Self::Rem => None,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum CastOp {
    /// Sign-extends or truncates.
    SignedResize,
    /// Zero-extends or truncates.
    UnsignedResize,
    FloatResize,
    SignedToFloat,
    UnsignedToFloat,
    FloatToSigned,
    FloatToUnsigned,
    Bitcast,
}

/// What a cast needs to know of a type of up to 64 bits.
#[derive(Clone, Copy)]
pub struct Scalar {
    pub width: u32,
    /// `None` for an integer.
    pub format: Option<FloatFormat>,
}

impl CastOp {
    /// Casts the bits of a scalar. `None` means that the result is poison, or that a type is too wide.
    pub fn apply(self, cx: &Context, from: Type, to: Type, bits: u64) -> Option<u64> {
        let narrow = |ty: Type| {
            Some(Scalar {
                width: ty.bit_width(cx).filter(|&width| width <= 64)?,
                format: ty.float_format(cx),
            })
        };
        self.between(narrow(from)?, narrow(to)?, bits)
    }

    #[inline]
    pub fn between(self, from: Scalar, to: Scalar, bits: u64) -> Option<u64> {
        let from_width = from.width;
        let to_width = to.width;
        let float = || Some(from.format?.decode(bits.into()));
        let encode = |value: f64| Some(to.format?.encode(value) as u64);
        let from_int = |value: i128| match i32::try_from(value) {
            Ok(small) => encode(small.into()),
            Err(_) => Some(to.format?.encode_integer(&value.into()) as u64),
        };
        let to_int = |range: std::ops::Range<i128>| {
            let value = float().filter(|value| value.is_finite())? as i128;
            range.contains(&value).then_some(value as u64)
        };
        let result = match self {
            Self::SignedResize => sign_extend(bits, from_width) as u64,
            Self::UnsignedResize | Self::Bitcast => bits,
            Self::FloatResize => encode(float()?)?,
            Self::SignedToFloat => from_int(sign_extend(bits, from_width).into())?,
            Self::UnsignedToFloat => from_int(bits.into())?,
            Self::FloatToSigned => to_int(-(1 << to_width) / 2..(1 << to_width) / 2)?,
            Self::FloatToUnsigned => to_int(0..1 << to_width)?,
        };
        Some(truncate(result, to_width))
    }
}

crate::enums! {
    IntPredicate = Spelling::Integer(Type::I64) => {
        Eq "eq", Ne "ne", Slt "slt", Sle "sle", Sgt "sgt", Sge "sge", Ult "ult", Ule "ule", Ugt "ugt", Uge "uge",
    }

    /// An ordered predicate is false if an operand is NaN, and an unordered one is true.
    FloatPredicate = Spelling::Integer(Type::I64) => {
        False "false", Oeq "oeq", Ogt "ogt", Oge "oge", Olt "olt", Ole "ole", One "one", Ord "ord",
        Ueq "ueq", Ugt "ugt", Uge "uge", Ult "ult", Ule "ule", Une "une", Uno "uno", True "true",
    }
}

impl IntPredicate {
    /// The operands are zero-extended.
    #[inline]
    pub fn holds(self, width: u32, lhs: u64, rhs: u64) -> bool {
        let a = sign_extend(lhs, width);
        let b = sign_extend(rhs, width);
        match self {
            Self::Eq => a == b,
            Self::Ne => a != b,
            Self::Slt => a < b,
            Self::Sle => a <= b,
            Self::Sgt => a > b,
            Self::Sge => a >= b,
            Self::Ult => lhs < rhs,
            Self::Ule => lhs <= rhs,
            Self::Ugt => lhs > rhs,
            Self::Uge => lhs >= rhs,
        }
    }
}

impl FloatPredicate {
    #[inline]
    pub fn holds(self, lhs: f64, rhs: f64) -> bool {
        use FloatPredicate::*;
        match lhs.partial_cmp(&rhs) {
            None => matches!(self, Ueq | Ugt | Uge | Ult | Ule | Une | Uno | True),
            Some(Ordering::Less) => matches!(self, Olt | Ole | One | Ord | Ult | Ule | Une | True),
            Some(Ordering::Equal) => matches!(self, Oeq | Oge | Ole | Ord | Ueq | Uge | Ule | True),
            Some(Ordering::Greater) => matches!(self, Ogt | Oge | One | Ord | Ugt | Uge | Une | True),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signed_divisions_agree_with_real_arithmetic_on_every_byte() {
        for (a, b) in (-128..128i64).flat_map(|a| (-128..128i64).map(move |b| (a, b))) {
            let exact = a as f64 / b as f64;
            let defined = b != 0 && (a, b) != (-128, -1);
            for (op, wanted) in [
                (IntOp::DivS, exact.trunc()),
                (IntOp::CeilDivS, exact.ceil()),
                (IntOp::FloorDivS, exact.floor()),
            ] {
                let got = op.apply(8, a as u8 as u64, b as u8 as u64).map(|bits| sign_extend(bits, 8));
                assert_eq!(got, defined.then_some(wanted as i64), "{op:?} {a} {b}");
            }
        }
    }

    #[test]
    fn maximum_passes_nan_on_and_maxnum_drops_it() {
        assert!(FloatOp::Maximum.apply(f64::NAN, 1.0).is_nan());
        assert_eq!(FloatOp::MaxNum.apply(f64::NAN, 1.0), 1.0);
        assert_eq!(FloatOp::MinNum.apply(2.0, f64::NAN), 2.0);
        assert!(FloatOp::Minimum.apply(0.0, -0.0).is_sign_negative());
    }
}
