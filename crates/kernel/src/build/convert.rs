//! Conversions between floats and integers. Those that a chip lacks go through others, and still round only once.

use lowtide_ir::number::{CastOp, FloatPredicate, IntOp::*, IntPredicate, Scalar};
use lowtide_targets::chips::{Features, Vendor};

use super::Builder;
use super::floats::has_float;
use crate::{Format, Math, Number, Number::*, Op, Rounding, Ty, Value, Values};

fn scalar(number: Number) -> Scalar {
    Scalar { width: number.ty().bits(), format: number.format().map(Format::lane) }
}

/// Whether each value of one is a value of the other.
fn is_exact(from: Number, to: Number) -> bool {
    matches!((from, to), (F16 | BF16, F32 | F64) | (F32 | S32 | U32, F64))
}

impl Builder {
    /// To an integer it cuts towards zero, and to a float it rounds to nearest.
    pub fn convert(&mut self, value: Value, from: impl Into<Number>, to: impl Into<Number>) -> Value {
        let to = to.into();
        let rounding = if to.format().is_some() { Rounding::Nearest } else { Rounding::Zero };
        self.convert_with(value, from.into(), to, rounding)
    }

    /// Whether [`Self::convert_with`] can round this way.
    pub fn can_convert(&self, from: Number, to: Number, rounding: Rounding) -> bool {
        let is_free = rounding == Rounding::Nearest || to.format().is_none() || is_exact(from, to);
        is_free || self.chip.vendor == Vendor::Nvidia && (to != BF16 || self.chip.has(Features::SM_90))
    }

    pub fn convert_with(&mut self, value: Value, from: Number, to: Number, rounding: Rounding) -> Value {
        let value = self.defined(value);
        let rounding = if is_exact(from, to) { Rounding::Nearest } else { rounding };
        if from == to {
            return value;
        }
        if let Some(simpler) = self.fold_conversion(value, from, to, rounding) {
            return simpler;
        }
        let is_amd = self.chip.vendor == Vendor::Amd;
        let is_nearest = rounding == Rounding::Nearest;
        let through = |b: &mut Self, middle| {
            let value = b.convert(value, from, middle);
            b.convert_with(value, middle, to, rounding)
        };
        match (from, to) {
            (BF16, F32) => {
                let zero = self.bits(Ty::B16, 0);
                self.pack(zero, value)
            }
            (BF16, _) | (F16, BF16) => through(self, F32),
            (F16, _) if is_amd && to != F32 => through(self, F32),
            (F32, BF16) if !self.chip.has(Features::SM_80) && !self.chip.has(Features::GFX950) => {
                self.round_to_bf16(value)
            }
            (F64, BF16 | F16) if is_nearest && (is_amd || to == BF16 && !self.chip.has(Features::SM_90)) => {
                let odd = self.round_to_odd_f32(value);
                self.convert(odd, F32, to)
            }
            // An integer that an f32 cannot hold is far past the largest f16.
            (S32 | U32 | S64 | U64, F16) if is_amd => through(self, F32),
            (S32 | U32, BF16) if is_nearest && self.facts(value).range.is_within(EXACT_IN_F32) => {
                through(self, F32)
            }
            (S32 | U32, BF16) if is_nearest => through(self, F64),
            (S64 | U64, BF16) if is_nearest => self.through_odd_f64(value, from, to),
            (S64 | U64, F32) if is_amd => self.through_odd_f64(value, from, to),
            (S64 | U64, F64) if is_amd => self.wide_int_to_f64(value, from),
            (F32, S64 | U64) if is_amd => through(self, F64),
            (_, S32 | U32 | S64 | U64) if is_amd && rounding != Rounding::Zero => {
                let whole = self.round(from.format().unwrap_or(Format::F32), rounding, value);
                self.convert(whole, from, to)
            }
            (F64, S64 | U64) if is_amd => self.f64_to_wide_int(value, to),
            _ => self.pure(Op::Convert { from, to, rounding }, &[value], to.ty()),
        }
    }

    fn fold_conversion(
        &mut self,
        value: Value,
        from: Number,
        to: Number,
        rounding: Rounding,
    ) -> Option<Value> {
        let cast = match (from.format(), to.format()) {
            (Some(_), Some(_)) => CastOp::FloatResize,
            (Some(_), None) if to.is_signed() => CastOp::FloatToSigned,
            (Some(_), None) => CastOp::FloatToUnsigned,
            _ if from.is_signed() => CastOp::SignedToFloat,
            _ => CastOp::UnsignedToFloat,
        };
        let is_usual = rounding == if to.format().is_some() { Rounding::Nearest } else { Rounding::Zero };
        let is_nan =
            from.format().and_then(|format| self.float_constant(format, value)).is_some_and(f64::is_nan);
        if let Some(bits) = self.constant(value).filter(|_| is_usual && !is_nan) {
            return Some(self.bits(to.ty(), cast.between(scalar(from), scalar(to), bits)?));
        }
        let facts = self.facts(value);
        if matches!(from, S64 | U64) && facts.fits_i32() && (from == S64 || facts.range.is_natural()) {
            let low = self.low(value);
            return Some(self.convert_with(low, S32, to, rounding));
        }
        let narrower = |value: Value| match self.op(value) {
            Op::Convert { from: first, to: middle, .. }
                if middle == from && first.format().is_some() && is_exact(first, middle) =>
            {
                Some((self.operands(value)[0], first))
            }
            Op::Pack if from == F32 && self.constant(self.operands(value)[0]) == Some(0) => {
                Some((self.operands(value)[1], BF16))
            }
            _ => None,
        };
        let unwidened = |value| narrower(value).filter(|source| source.1 == to).map(|source| source.0);
        if let Some(source) = unwidened(value) {
            return Some(source);
        }
        // One operation on widened operands rounds as it would in their own format.
        let Op::Float(math @ (Math::Add | Math::Sub | Math::Mul), format, Rounding::Nearest) = self.op(value)
        else {
            return None;
        };
        let narrow = to
            .format()
            .filter(|&narrow| is_usual && from == format.into() && has_float(self.chip, math, narrow))?;
        let operands: Values =
            self.operands(value).iter().map(|&operand| unwidened(operand)).collect::<Option<_>>()?;
        (!format.is_pair()).then(|| self.float(math, narrow, &operands))
    }

    fn round_to_bf16(&mut self, value: Value) -> Value {
        let kept = self.int_by(ShrU, value, 16);
        let is_odd = self.int_by(And, kept, 1);
        let tied = self.int(Add, value, is_odd);
        let rounded = self.int_by(Add, tied, 0x7FFF);
        let is_nan = self.float_compare(FloatPredicate::Uno, Format::F32, value, value);
        let quiet = self.int_by(Or, value, 0x40_0000);
        let word = self.select(is_nan, quiet, rounded);
        self.high(word)
    }

    /// An inexact result has its last bit set, so that a second rounding cannot take it for a tie.
    fn round_to_odd_f32(&mut self, value: Value) -> Value {
        let near = self.convert(value, F64, F32);
        let back = self.convert(near, F32, F64);
        let is_inexact = self.float_compare(FloatPredicate::One, Format::F64, back, value);
        let sizes = [back, value].map(|number| self.float(Math::Abs, Format::F64, &[number]));
        let is_too_large = self.float_compare(FloatPredicate::Ogt, Format::F64, sizes[0], sizes[1]);
        let step = self.bool_to_int(is_too_large, Ty::B32, true);
        let cut = self.int(Add, near, step);
        let last = self.bool_to_int(is_inexact, Ty::B32, false);
        self.int(Or, cut, last)
    }

    fn through_odd_f64(&mut self, value: Value, from: Number, to: Number) -> Value {
        const DROPPED: u64 = (1 << 11) - 1;
        let dropped = self.int_by(And, value, DROPPED);
        let carried = self.int_by(Add, dropped, DROPPED);
        let marked = self.int(Or, value, carried);
        let odd = self.int_by(And, marked, !DROPPED);
        let shifted = self.int_by(Add, value, if from == S64 { 1 << 53 } else { 0 });
        let is_exact =
            self.compare_with(IntPredicate::Ult, shifted, if from == S64 { 1 << 54 } else { 1 << 53 });
        let exact = self.select(is_exact, value, odd);
        let wide = self.convert(exact, from, F64);
        self.convert(wide, F64, to)
    }

    fn wide_int_to_f64(&mut self, value: Value, from: Number) -> Value {
        let [low, high] = [self.low(value), self.high(value)];
        let high = self.convert(high, Number::int(Ty::B32, from.is_signed()), F64);
        let low = self.convert(low, U32, F64);
        let weight = self.real(Format::F64, WORD);
        self.float(Math::Fma, Format::F64, &[high, weight, low])
    }

    fn f64_to_wide_int(&mut self, value: Value, to: Number) -> Value {
        let whole = self.round(Format::F64, Rounding::Zero, value);
        let scale = self.real(Format::F64, WORD.recip());
        let words = self.float(Math::Mul, Format::F64, &[whole, scale]);
        let high = self.round(Format::F64, Rounding::Down, words);
        let weight = self.real(Format::F64, -WORD);
        let low = self.float(Math::Fma, Format::F64, &[high, weight, whole]);
        let low = self.convert(low, F64, U32);
        let high = self.convert(high, F64, Number::int(Ty::B32, to.is_signed()));
        self.pack(low, high)
    }
}

const WORD: f64 = (1u64 << 32) as f64;
const EXACT_IN_F32: lowtide_ir::number::Interval = lowtide_ir::number::Interval::new(0, 1 << 24);
