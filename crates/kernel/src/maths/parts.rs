//! The functions that take a number apart or put it together, and so are exact.

use lowtide_ir::number::FloatPredicate::*;
use lowtide_ir::number::IntPredicate;

use super::real::{Bool, Int, Real, two_to};
use crate::{Format, Math, Rounding, Ty};

/// Of a word.
pub const SIGN: i64 = 1 << 31;

impl<'b> Real<'b> {
    /// Whether it is below the least normal number, which no `f16` but zero is.
    pub fn is_tiny(self) -> Bool<'b> {
        if self.site.given == Format::F16 { self.site.bool(false) } else { self.is(Olt, self.least_normal()) }
    }

    pub fn has_sign(self) -> Bool<'b> {
        self.top().is(IntPredicate::Slt, 0)
    }

    /// Negated if the word's top bit is set.
    pub fn flipped_by(self, word: Int<'b>) -> Self {
        self.with_top(self.top() ^ (word & SIGN))
    }

    /// Keeps a NaN. An `f64` keeps its low word too, so it ends a little past the limit.
    pub fn at_most(self, limit: f64) -> Self {
        self.with_top(self.top().unless(self.is(Ogt, limit), self.like(limit).top()))
    }

    /// As [`Self::at_most`], on both sides of zero.
    pub fn within(self, limit: f64) -> Self {
        let end = (self.top() & SIGN) | self.like(limit).top();
        self.with_top(self.top().unless(self.abs().is(Ogt, limit), end))
    }

    /// The whole number nearest to a product, as a float and as a word. It is below 2²² or 2⁵¹.
    pub fn nearest_multiple(self, factor: impl super::real::Operand<Self>) -> (Self, Int<'b>) {
        // Beside this, the last place is worth 1.
        let shifter = 1.5 * two_to(self.precision() - 1);
        let shifted = self.fma(factor, shifter);
        (shifted - shifter, shifted.bits().low() - self.like(shifter).bits().low())
    }

    /// A normal number of this format.
    pub fn power_of_two(self, power: Int<'b>) -> Self {
        self.like(0.0).with_top((power << self.exponent_shift()) + self.like(1.0).top())
    }

    /// As `ldexp`, for a power below twice the bias, and a number that half of the power leaves normal.
    pub fn scaled(self, power: Int<'b>) -> Self {
        if self.site.is_amd {
            return self.hardware_ldexp(power);
        }
        let half = power >> 1;
        self * self.power_of_two(half) * self.power_of_two(power - half)
    }

    /// A finite positive number as a fraction from `least` up to twice that, and a power of two.
    pub fn split_from(self, least: f64) -> (Self, Int<'b>) {
        let is_tiny = self.is_tiny();
        let normal = self.unless(is_tiny, self * two_to(self.precision()));
        let (fraction, power) = normal.split_normal(least);
        (fraction, power.unless(is_tiny, power - self.precision()))
    }

    pub fn split_normal(self, least: f64) -> (Self, Int<'b>) {
        let power = (self.top() - self.like(least).top()) >> self.exponent_shift();
        (self.with_top(self.top() - (power << self.exponent_shift())), power)
    }

    /// Whether it is zero, infinite or NaN.
    pub fn is_special(self) -> Bool<'b> {
        self.is(Oeq, 0.0) | self.abs().is(Ueq, f64::INFINITY)
    }
}

pub fn ldexp<'b>(x: Real<'b>, power: Int<'b>) -> Real<'b> {
    let clamped = |power: Int<'b>, low: i64, high: i64| power.max(low).min(high);
    let mut rest = if power.ty() == Ty::B64 { clamped(power, -9999, 9999).low() } else { power };
    if x.site.is_amd {
        return x.hardware_ldexp(rest);
    }
    let steps = [(); 3].map(|()| {
        let step = clamped(rest, 1 - x.bias(), x.bias());
        rest = rest - step;
        step
    });
    // The largest comes last. If an earlier one rounds, that gives zero whatever the rounding was.
    steps.into_iter().rev().fold(x, |x, step| x * x.power_of_two(step))
}

pub fn frexp(x: Real<'_>) -> (Real<'_>, Int<'_>) {
    let (fraction, power) = x.abs().split_from(0.5);
    (fraction.copysign(x).unless(x.is_special(), x), power.unless(x.is_special(), 0))
}

/// Zero and NaN give the least integer, and an infinity the greatest.
pub fn ilogb(x: Real<'_>) -> Int<'_> {
    x.abs().split_from(1.0).1.unless(x.is(Ueq, 0.0), SIGN).unless(x.abs().is(Oeq, f64::INFINITY), SIGN - 1)
}

/// Of the caller's own bits, since a conversion may drop the sign of a NaN.
pub fn signbit(x: Real<'_>) -> Int<'_> {
    let given = x.to(x.site.given).bits();
    if x.is_double() { x.top() } else { given.resize(Ty::B32, true) }.shift_unsigned(31)
}

pub fn logb(x: Real<'_>) -> Real<'_> {
    let power = x.abs().split_from(1.0).1.to_real(x.format, true);
    power.unless(x.abs().is(Ueq, f64::INFINITY), x.abs()).unless(x.is(Oeq, 0.0), f64::NEG_INFINITY)
}

pub fn modf(x: Real<'_>) -> [Real<'_>; 2] {
    let whole = x.round(Rounding::Zero);
    [(x - whole).unless(x.is(Oeq, whole), 0.0).copysign(x), whole]
}

/// Ties go away from zero.
pub fn round(x: Real<'_>) -> Real<'_> {
    // A whole half would carry the number just below it up to 1.
    let almost_half = 0.5 - two_to(-x.precision() - 1);
    (x + x.like(almost_half).copysign(x)).round(Rounding::Zero)
}

pub fn fdim<'b>(x: Real<'b>, y: Real<'b>) -> Real<'b> {
    (x - y).unless(x.is(Ole, y), 0.0)
}

/// NaN gives 0.
pub fn saturate(x: Real<'_>) -> Real<'_> {
    x.binary(Math::Max, 0.0).binary(Math::Min, 1.0)
}

pub fn nextafter<'b>(from: Real<'b>, to: Real<'b>) -> Real<'b> {
    let given = from.site.given;
    let ty = given.ty().max(Ty::B32);
    let bits = from.to(given).bits().resize(ty, false);
    let is_outward = from.is(Olt, to).to_int().is(IntPredicate::Eq, from.is(Ogt, 0.0).to_int());
    let step = from.site.word(-1).unless(is_outward, 1).resize(ty, true);
    let next = from.site.real((bits + step).resize(given.ty(), false).value, given).to(from.format);
    let least = from.like(given.lane().decode(1)).copysign(to);
    next.unless(from.is(Oeq, 0.0), least).unless(from.is(Oeq, to), to).unless(from.is(Uno, to), f64::NAN)
}
