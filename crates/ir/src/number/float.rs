//! MLIR's float formats: their layouts, their rounding from `f64` and their decimal text.

use std::fmt::Write;

use num_bigint::{BigInt, Sign};
use rustc_apfloat::ieee::{Double, Quad, Single, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert};

use super::Bits;

/// What a format does with the encodings that IEEE 754 keeps for infinities and NaNs.
#[derive(Clone, Copy, PartialEq)]
enum Specials {
    Ieee,
    /// No infinity; all ones is NaN.
    NanAllOnes,
    /// No infinity; negative zero is NaN.
    NanNegativeZero,
    FiniteOnly,
}

struct Layout {
    name: &'static str,
    width: u32,
    mantissa: u32,
    bias: i32,
    specials: Specials,
}

macro_rules! formats {
    ($($format:ident $name:literal $width:literal $mantissa:literal $bias:literal $specials:ident;)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        pub enum FloatFormat { $($format),* }

        impl FloatFormat {
            pub fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$format),)*
                    _ => None,
                }
            }
        }

        static LAYOUTS: &[Layout] = &[$(
            Layout { name: $name, width: $width, mantissa: $mantissa, bias: $bias, specials: Specials::$specials }
        ),*];
    };
}

formats! {
    // format, name, width, stored mantissa bits, bias, specials
    F4E2M1FN "f4E2M1FN" 4 1 1 FiniteOnly;
    F6E2M3FN "f6E2M3FN" 6 3 1 FiniteOnly;
    F6E3M2FN "f6E3M2FN" 6 2 3 FiniteOnly;
    F8E3M4 "f8E3M4" 8 4 3 Ieee;
    F8E4M3 "f8E4M3" 8 3 7 Ieee;
    F8E4M3FN "f8E4M3FN" 8 3 7 NanAllOnes;
    F8E4M3FNUZ "f8E4M3FNUZ" 8 3 8 NanNegativeZero;
    F8E4M3B11FNUZ "f8E4M3B11FNUZ" 8 3 11 NanNegativeZero;
    F8E5M2 "f8E5M2" 8 2 15 Ieee;
    F8E5M2FNUZ "f8E5M2FNUZ" 8 2 16 NanNegativeZero;
    F8E8M0FNU "f8E8M0FNU" 8 0 127 NanAllOnes;
    BF16 "bf16" 16 7 127 Ieee;
    F16 "f16" 16 10 15 Ieee;
    TF32 "tf32" 19 10 127 Ieee;
    F32 "f32" 32 23 127 Ieee;
    F64 "f64" 64 52 1023 Ieee;
    F80 "f80" 80 64 16383 Ieee;
    F128 "f128" 128 112 16383 Ieee;
}

impl FloatFormat {
    fn layout(self) -> &'static Layout {
        &LAYOUTS[self as usize]
    }

    pub fn name(self) -> &'static str {
        self.layout().name
    }

    pub fn width(self) -> u32 {
        self.layout().width
    }

    pub fn mantissa_bits(self) -> u32 {
        self.layout().mantissa
    }

    /// The bits of the nearest value, ties to even. Too large a value gives infinity, or NaN if the format
    /// has no infinity, or the largest value if it has neither.
    #[inline]
    pub fn encode(self, value: f64) -> Bits {
        match self {
            Self::F32 => (value as f32).to_bits().into(),
            Self::F64 => value.to_bits().into(),
            Self::F80 => convert::<Double, X87DoubleExtended>(value.to_bits().into()),
            Self::F128 => convert::<Double, Quad>(value.to_bits().into()),
            Self::F8E8M0FNU if value.is_nan() || value < 0.0 => 0xFF,
            // Adding half of the mantissa's range carries into the exponent from 1.5 up.
            Self::F8E8M0FNU => {
                (((value.abs().to_bits() + (1 << 51)) >> 52) as i32 - 896).clamp(0, 255) as Bits
            }
            _ => self.layout().encode(value).into(),
        }
    }

    /// The bits of the value that is nearest to an integer. The format must be no wider than `f64`.
    pub fn encode_integer(self, value: &BigInt) -> Bits {
        // Rounding to odd first keeps a second rounding from going wrong.
        let kept = if self == Self::F64 { 64 } else { f64::MANTISSA_DIGITS };
        let dropped = value.bits().saturating_sub(kept.into());
        let is_inexact = value.trailing_zeros().is_some_and(|zeros| zeros < dropped);
        let top =
            (value.magnitude() >> dropped).iter_u64_digits().next().unwrap_or(0) | u64::from(is_inexact);
        let size = top as f64 * 2f64.powi(dropped.min(2000) as i32);
        self.encode(if value.sign() == Sign::Minus { -size } else { size })
    }

    /// The largest finite value of a format that is narrower than `f64` and has a sign.
    pub fn largest(self) -> f64 {
        self.decode(self.layout().largest().into())
    }

    /// Exact, but for `f80` and `f128`.
    #[inline]
    pub fn decode(self, bits: Bits) -> f64 {
        match self {
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F64 => f64::from_bits(bits as u64),
            Self::F80 => f64::from_bits(convert::<X87DoubleExtended, Double>(bits) as u64),
            Self::F128 => f64::from_bits(convert::<Quad, Double>(bits) as u64),
            Self::F8E8M0FNU if bits == 0xFF => f64::NAN,
            Self::F8E8M0FNU => 2f64.powi(bits as i32 - 127),
            _ => self.layout().decode(bits as u32),
        }
    }

    /// Writes a literal that reads back as `bits`, choosing its form as MLIR does. Returns whether it is decimal.
    pub fn write_literal(self, bits: Bits, out: &mut String) -> bool {
        let start = out.len();
        let value = self.decode(bits);
        let reads_back =
            |text: &str| text.contains('.') && text.parse().is_ok_and(|x| self.encode(x) == bits);
        if value.is_finite() {
            for short in [true, false] {
                let _ = match self {
                    Self::F32 => write_decimal(Single::from_bits(bits), short, out),
                    _ => write_decimal(Double::from_bits(value.to_bits().into()), short, out),
                };
                if reads_back(&out[start..]) {
                    return true;
                }
                out.truncate(start);
            }
        }
        let _ = write!(out, "0x{bits:X}");
        false
    }
}

fn write_decimal(value: impl Float, short: bool, out: &mut String) -> std::fmt::Result {
    // rustc_apfloat reads the width as the most padding zeros, and `#` as "keep trailing zeros".
    if short { write!(out, "{value:#0$.6}", 0) } else { write!(out, "{value}") }
}

fn convert<From: Float + FloatConvert<To>, To: Float>(bits: Bits) -> Bits {
    From::from_bits(bits).convert(&mut false).value.to_bits()
}

impl Layout {
    fn sign_bit(&self) -> u32 {
        1 << (self.width - 1)
    }

    fn largest(&self) -> u32 {
        let all_ones = self.sign_bit() - 1;
        match self.specials {
            Specials::Ieee => all_ones - (1 << self.mantissa),
            Specials::NanAllOnes => all_ones - 1,
            Specials::NanNegativeZero | Specials::FiniteOnly => all_ones,
        }
    }

    fn encode(&self, value: f64) -> u32 {
        let sign = if value.is_sign_negative() { self.sign_bit() } else { 0 };
        let least_exponent = 1 - self.bias;
        let exponent = ((value.abs().to_bits() >> 52) as i32 - 1023).max(least_exponent);
        let steps = (value.abs() * 2f64.powi(self.mantissa as i32 - exponent)).round_ties_even();
        // Subnormal numbers, and a carry into the exponent, both fall out of this sum.
        let magnitude = (((exponent - least_exponent) as u32) << self.mantissa).saturating_add(steps as u32);
        let in_range = value.is_finite() && magnitude <= self.largest();
        match self.specials {
            Specials::NanNegativeZero if !in_range => self.sign_bit(),
            Specials::NanNegativeZero if magnitude == 0 => 0,
            _ if in_range => sign | magnitude,
            Specials::Ieee if value.is_nan() => sign | (self.largest() + 1) | 1 << (self.mantissa - 1),
            Specials::FiniteOnly => sign | self.largest(),
            _ => sign | (self.largest() + 1),
        }
    }

    fn decode(&self, bits: u32) -> f64 {
        let magnitude = bits & (self.sign_bit() - 1);
        let exponent = magnitude >> self.mantissa;
        let fraction = magnitude & ((1 << self.mantissa) - 1);
        let value = if self.specials == Specials::NanNegativeZero && bits == self.sign_bit() {
            f64::NAN
        } else if magnitude > self.largest() {
            if self.specials == Specials::Ieee && fraction == 0 { f64::INFINITY } else { f64::NAN }
        } else {
            let steps = fraction + (exponent.min(1) << self.mantissa);
            f64::from(steps) * 2f64.powi(exponent.max(1) as i32 - self.bias - self.mantissa as i32)
        };
        if bits & self.sign_bit() == 0 { value } else { -value }
    }
}

#[cfg(test)]
mod tests {
    use super::FloatFormat::{self, *};
    use super::LAYOUTS;

    #[test]
    fn every_value_of_the_small_formats_round_trips() {
        for layout in LAYOUTS.iter().filter(|layout| layout.width <= 16) {
            let format = FloatFormat::from_name(layout.name).unwrap();
            for bits in (0..1 << layout.width).filter(|&bits| !format.decode(bits).is_nan()) {
                assert_eq!(format.encode(format.decode(bits)), bits, "{format:?}");
            }
        }
    }

    #[test]
    fn rounds_ties_to_even_and_overflows_by_format() {
        assert_eq!(F16.encode(2049.0), F16.encode(2048.0));
        assert_eq!(F16.encode(2051.0), F16.encode(2052.0));
        assert_eq!(F16.encode(65520.0), 0x7C00);
        assert_eq!(F8E4M3FN.decode(0x7E), 448.0);
        assert_eq!(F8E4M3FN.encode(1000.0), 0x7F);
        assert_eq!(F8E4M3FNUZ.encode(-0.0), 0);
        assert_eq!(F4E2M1FN.decode(F4E2M1FN.encode(-100.0)), -6.0);
    }

    #[test]
    fn literals_take_the_shortest_form_that_reads_back() {
        let literal = |format: FloatFormat, value| {
            let mut text = String::new();
            format.write_literal(format.encode(value), &mut text);
            text
        };
        assert_eq!(literal(F32, 1.0), "1.000000e+00");
        assert_eq!(literal(F32, 0.123456789), "0.123456791");
        assert_eq!(literal(F16, 0.1), "9.997550e-02");
        assert_eq!(literal(F32, f64::NEG_INFINITY), "0xFF800000");
    }
}
