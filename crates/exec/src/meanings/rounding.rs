//! Arithmetic and conversions whose names say how they round, as those of NVVM and libdevice do.

use std::cmp::Ordering;

use lowtide_ir::number::FloatFormat::{self, F16, F32, F64};
use lowtide_ir::number::{FloatOp, sign_extend, truncate};
use lowtide_ir::{Result, Type};
use lowtide_targets::llvm::Rounding;
use num_bigint::BigInt;

use super::arithmetic::float_op;
use super::calls::Call;
use super::library::rounded;
use crate::decode::Decoder;
use crate::program::Registers;
use crate::program::opcodes::Opcode;

/// Every finite `f64` is a whole multiple of 2 to the minus this.
const SCALE: usize = 1074;

/// Takes PTX's words, and those of libdevice and ocml.
pub fn named(word: &str) -> Option<Rounding> {
    Some(match word {
        "rn" | "rte" => Rounding::ToNearest,
        "rz" | "rtz" => Rounding::TowardZero,
        "rp" | "ru" | "rtp" => Rounding::Upward,
        "rm" | "rd" | "rtn" => Rounding::Downward,
        _ => return None,
    })
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Add,
    Sub,
    Mul,
    Div,
    Fma,
    Rcp,
    Sqrt,
}

impl Operation {
    pub fn named(name: &str) -> Option<Self> {
        use Operation::*;
        let names = [
            ("add", Add),
            ("sub", Sub),
            ("mul", Mul),
            ("div", Div),
            ("fma", Fma),
            ("rcp", Rcp),
            ("sqrt", Sqrt),
        ];
        names.into_iter().find(|row| row.0 == name).map(|row| row.1)
    }

    pub fn emit(self, d: &mut Decoder<'_, '_, '_>, call: &Call, way: Rounding) -> Result<Registers> {
        let format = d.format(call.result)?;
        let plain = match self {
            Self::Add => Some(FloatOp::Add),
            Self::Sub => Some(FloatOp::Sub),
            Self::Mul => Some(FloatOp::Mul),
            Self::Div => Some(FloatOp::Div),
            _ => None,
        };
        let is_usual = way == Rounding::ToNearest;
        let apply =
            move |bits: [u64; 3]| self.apply(format, way, bits.map(|bits| format.decode(bits.into())));
        match (self, plain) {
            (_, Some(plain)) if is_usual => call.lanewise(d, |d, [a, b]| float_op(d, plain, format, a, b)),
            (_, Some(_)) => call.lanewise(d, |d, lanes| d.map(lanes, move |[a, b]| apply([a, b, 0]))),
            (Self::Fma, _) if is_usual && format == F32 => {
                call.lanewise(d, |d, lanes: [_; 3]| d.compute(Opcode::FmaF32, &lanes))
            }
            (Self::Fma, _) => call.lanewise(d, |d, lanes| d.map(lanes, apply)),
            _ => call.lanewise(d, |d, lanes| d.map(lanes, move |[a]| apply([a, 0, 0]))),
        }
    }

    fn nearest(self, [a, b, c]: [f64; 3]) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Fma => a.mul_add(b, c),
            Self::Rcp => a.recip(),
            Self::Sqrt => a.sqrt(),
        }
    }

    /// On which side of `nearest` the exact result lies.
    fn side(self, inputs: [f64; 3], nearest: f64) -> Ordering {
        let divisor = match self {
            Self::Div => inputs[1],
            Self::Rcp => inputs[0],
            _ => 1.0,
        };
        if nearest.is_nan() || divisor == 0.0 || inputs.iter().any(|input| !input.is_finite()) {
            return Ordering::Equal;
        }
        if nearest.is_infinite() {
            return 0f64.total_cmp(&nearest);
        }
        let [a, b, c] = inputs.map(scaled);
        let nearest = scaled(nearest);
        let side = match self {
            Self::Add => (a + b).cmp(&nearest),
            Self::Sub => (a - b).cmp(&nearest),
            Self::Mul | Self::Fma => (a * b + (c << SCALE)).cmp(&(nearest << SCALE)),
            Self::Div => (a << SCALE).cmp(&(nearest * b)),
            Self::Rcp => (scaled(1.0) << SCALE).cmp(&(nearest * a)),
            Self::Sqrt => (a << SCALE).cmp(&nearest.pow(2)),
        };
        if divisor < 0.0 { side.reverse() } else { side }
    }

    /// The inputs that the operation does not have are zero.
    fn apply(self, format: FloatFormat, way: Rounding, inputs: [f64; 3]) -> u64 {
        let nearest = self.nearest(inputs);
        // Only a fused operation can suffer from being rounded to nearest twice.
        if way == Rounding::ToNearest && (self != Self::Fma || format == F64) {
            return format.encode(nearest) as u64;
        }
        let side = self.side(inputs, nearest);
        let is_sum = matches!(self, Self::Add | Self::Sub | Self::Fma);
        if way == Rounding::Downward && is_sum && nearest == 0.0 && side.is_eq() {
            // Terms that cancel give -0 here, which is how their negations would round upward.
            let [a, b, c] = inputs;
            return format.encode(-self.nearest([-a, if self == Self::Fma { b } else { -b }, -c])) as u64;
        }
        finish(format, way, nearest, side)
    }
}

fn scaled(value: f64) -> BigInt {
    let (fraction, exponent) = libm::frexp(value);
    BigInt::from(libm::ldexp(fraction, 53) as i64) << (exponent + SCALE as i32) >> 53
}

/// Rounds an exact value, of which the nearest `f64` is known and on which side of that it lies.
fn finish(format: FloatFormat, way: Rounding, nearest: f64, side: Ordering) -> u64 {
    let neighbour = match side {
        Ordering::Less => nearest.next_down(),
        Ordering::Equal => return rounded(format, nearest, way),
        Ordering::Greater => nearest.next_up(),
    };
    let takes_neighbour = match way {
        // Of the two, the odd one is neither a value of a narrower format nor a tie.
        _ if format != F64 => nearest.to_bits().is_multiple_of(2),
        Rounding::Upward => side.is_gt(),
        Rounding::Downward => side.is_lt(),
        Rounding::TowardZero => neighbour.abs() < nearest.abs(),
        _ => false,
    };
    rounded(format, if takes_neighbour { neighbour } else { nearest }, way)
}

#[derive(Clone, Copy)]
pub enum Number {
    Float(FloatFormat),
    Integer { width: u32, is_signed: bool },
}

/// The two sides of a name such as `f2ull` or `double2int`.
pub fn conversion(name: &str) -> Option<[Number; 2]> {
    let number = |name| {
        Some(match name {
            "h" | "half" => Number::Float(F16),
            "f" | "float" => Number::Float(F32),
            "d" | "double" => Number::Float(F64),
            "i" | "int" | "ui" | "uint" => Number::Integer { width: 32, is_signed: name.starts_with('i') },
            "ll" | "ull" => Number::Integer { width: 64, is_signed: name == "ll" },
            _ => return None,
        })
    };
    let (from, to) = name.split_once('2')?;
    Some([number(from)?, number(to)?])
}

/// A float that is out of an integer's range gives the nearest end. NaN gives 0 from `f32` to 32 bits, else the top bit.
pub fn convert(
    d: &mut Decoder<'_, '_, '_>,
    call: &Call,
    numbers: [Number; 2],
    way: Rounding,
) -> Result<Registers> {
    let is_as_named = |number: Number, ty: Type| match number {
        Number::Float(format) => d.narrow_bits(ty).is_ok_and(|bits| bits == format.width()),
        Number::Integer { width, .. } => d.narrow_bits(ty).is_ok_and(|bits| bits == width),
    };
    if !is_as_named(numbers[0], call.argument(d, 0)?.ty) || !is_as_named(numbers[1], call.result) {
        return Err(call.unmodelled(d));
    }
    let converted = move |[bits]: [u64; 1]| match numbers {
        [Number::Float(from), Number::Float(to)] => rounded(to, from.decode(bits.into()), way),
        [Number::Integer { width, is_signed }, Number::Float(to)] => {
            let value = if is_signed { sign_extend(bits, width).into() } else { i128::from(bits) };
            finish(to, way, value as f64, value.cmp(&(value as f64 as i128)))
        }
        [Number::Float(from), Number::Integer { width, is_signed }] => {
            let value = from.decode(bits.into());
            let whole = match way {
                _ if value.is_nan() => return u64::from(from == F64 || width == 64) << (width - 1),
                Rounding::Upward => value.ceil(),
                Rounding::Downward => value.floor(),
                Rounding::TowardZero => value.trunc(),
                _ => value.round_ties_even(),
            };
            let least = if is_signed { -1 << (width - 1) } else { 0 };
            truncate((whole as i128).clamp(least, least + (1 << width) - 1) as u64, width)
        }
        [Number::Integer { .. }, Number::Integer { .. }] => bits,
    };
    call.lanewise(d, |d, lanes| d.map(lanes, converted))
}

#[test]
fn directed_results_enclose_the_exact_one() {
    let both = |operation: Operation, format: FloatFormat, inputs| {
        [Rounding::Downward, Rounding::Upward]
            .map(|way| format.decode(operation.apply(format, way, inputs).into()))
    };
    assert_eq!(both(Operation::Add, F64, [1.0, 1e-300, 0.0]), [1.0, 1f64.next_up()]);
    assert_eq!(both(Operation::Sub, F32, [1.0, 1e-30, 0.0]), [1f32.next_down().into(), 1.0]);
    assert_eq!(both(Operation::Mul, F64, [1e300, 1e300, 0.0]), [f64::MAX, f64::INFINITY]);
    assert_eq!(both(Operation::Mul, F64, [1e-300, 1e-300, 0.0]), [0.0, 5e-324]);
    assert_eq!(both(Operation::Div, F64, [1.0, -3.0, 0.0]), [(-1f64 / 3.0).next_down(), -1.0 / 3.0]);
    assert_eq!(both(Operation::Sqrt, F64, [2.0, 0.0, 0.0]), [2f64.sqrt().next_down(), 2f64.sqrt()]);
    assert_eq!(both(Operation::Rcp, F32, [4.0, 0.0, 0.0]), [0.25; 2]);
    assert_eq!(both(Operation::Fma, F32, [2.0, 3.0, -6.0]).map(f64::is_sign_negative), [true, false]);
}
