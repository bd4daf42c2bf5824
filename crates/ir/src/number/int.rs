//! Integers of any size, which allocate only beyond 64 bits.

use std::fmt::{self, Display};

use num_bigint::{BigInt, Sign};

use super::{Bits, little_endian, sign_extend, truncate};

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum Int {
    Small(i64),
    /// Never a value that `Small` can hold.
    Big(Box<BigInt>),
}

impl From<i64> for Int {
    fn from(value: i64) -> Self {
        Self::Small(value)
    }
}

impl From<BigInt> for Int {
    fn from(value: BigInt) -> Self {
        i64::try_from(&value).map_or_else(|_| Self::Big(Box::new(value)), Self::Small)
    }
}

impl Int {
    pub fn from_bits(bits: Bits) -> Self {
        i64::try_from(bits).map_or_else(|_| BigInt::from(bits).into(), Self::Small)
    }

    /// Reads two's complement.
    pub fn from_le_bytes(bytes: &[u8]) -> Self {
        if bytes.len() > 8 {
            return BigInt::from_signed_bytes_le(bytes).into();
        }
        Self::Small(sign_extend(little_endian(bytes), bytes.len() as u32 * 8))
    }

    pub fn to_big(&self) -> BigInt {
        match self {
            Self::Small(value) => (*value).into(),
            Self::Big(value) => (**value).clone(),
        }
    }

    pub fn is_negative(&self) -> bool {
        match self {
            Self::Small(value) => *value < 0,
            Self::Big(value) => value.sign() == Sign::Minus,
        }
    }

    /// The value with the same low `width` bits that a signed or an unsigned type of that width holds.
    pub fn wrap(self, width: u32, signed: bool) -> Self {
        match self {
            Self::Small(value) if signed => Self::Small(sign_extend(value as u64, width.min(64))),
            Self::Small(value) if width < 64 => Self::Small(truncate(value as u64, width) as i64),
            Self::Small(0..) => self,
            _ => {
                let modulus = BigInt::from(1) << width;
                let low: BigInt = self.to_big() & (&modulus - 1);
                let negative = signed && width > 0 && low.bit(u64::from(width - 1));
                if negative { low - modulus } else { low }.into()
            }
        }
    }

    pub fn fits(&self, width: u32, signed: bool) -> bool {
        self.clone().wrap(width, signed) == *self
    }

    /// The low `width` bits, or `None` if that is more than 128.
    pub fn to_bits(&self, width: u32) -> Option<Bits> {
        match self {
            Self::Small(value) if width <= 64 => Some(truncate(*value as u64, width).into()),
            _ if width <= Bits::BITS => self.clone().wrap(width, false).to_big().try_into().ok(),
            _ => None,
        }
    }

    /// Appends the low `width` bits, padded with zeros to whole bytes.
    pub fn push_le_bytes(&self, width: u32, bytes: &mut Vec<u8>) {
        let end = bytes.len() + width.div_ceil(8).max(1) as usize;
        match self.to_bits(width) {
            Some(bits) => bytes.extend(bits.to_le_bytes()),
            None => bytes.extend(self.clone().wrap(width, false).to_big().to_bytes_le().1),
        }
        bytes.resize(end, 0);
    }
}

impl Display for Int {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Small(value) => value.fmt(f),
            Self::Big(value) => value.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wraps_to_signed_and_unsigned_widths() {
        assert_eq!(Int::Small(255).wrap(8, true), Int::Small(-1));
        assert_eq!(Int::Small(-1).wrap(8, false), Int::Small(255));
        assert_eq!(Int::Small(-1).wrap(64, false).to_string(), u64::MAX.to_string());
        assert_eq!(Int::from_bits(u128::MAX).wrap(128, true), Int::Small(-1));
        assert!(!Int::Small(128).fits(8, true) && Int::Small(128).fits(8, false));
    }

    #[test]
    fn bytes_round_trip_beyond_128_bits() {
        let mut bytes = Vec::new();
        Int::Small(-2).push_le_bytes(130, &mut bytes);
        assert_eq!((bytes.len(), bytes[0], bytes[16]), (17, 0xFE, 0x03));
        assert_eq!(Int::from_le_bytes(&bytes).wrap(130, true), Int::Small(-2));
    }
}
