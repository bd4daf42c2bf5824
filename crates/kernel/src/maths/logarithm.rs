//! Logarithms, and the inverse hyperbolic functions that are made of them.
//!
//! Each starts from `x = 2^power (1 + offset)`, with `1 + offset` from √½ to √2.

use std::f64::consts::FRAC_1_SQRT_2;

use lowtide_ir::number::FloatPredicate::*;
use lowtide_ir::number::IntPredicate;

use super::coefficients::*;
use super::real::{Numbers, Real, two_to};
use super::wide::Wide;
use crate::Math;

/// `u = offset / (1 + offset / 2)`, of which `log(1 + offset)` is the odd function `2 atanh(u / 2)`.
fn ratio(offset: Real<'_>) -> Wide<'_> {
    let half = offset * 0.5;
    let inverse = (half + 1.0).reciprocal();
    let high = offset * inverse;
    Wide { high, low: (-high).fma(half, offset - high) * inverse }
}

/// `log(1 + offset) + small`. The low part is up to a fifth of the high one.
fn series<'b>(offset: Real<'b>, small: Real<'b>) -> Wide<'b> {
    if !offset.is_double() {
        return Wide { high: offset, low: (offset.polynomial(&LOG1P) * offset).fma(offset, small) };
    }
    let Wide { high, low } = ratio(offset);
    let square = high * high;
    Wide { high, low: (square * high).fma(square.polynomial(&LOG_BY_RATIO), low + small) }
}

/// `log(2^power (1 + offset)) + small`
fn natural<'b>(offset: Real<'b>, power: Real<'b>, small: Real<'b>) -> Real<'b> {
    let ln_2 = offset.wide_constant(&LN_2);
    // The nearest `f32` is within a thirtieth of a unit.
    let small = if offset.is_double() { power.fma(ln_2.low, small) } else { small };
    power.fma(ln_2.high, series(offset, small).rounded())
}

/// The offset and the power.
fn reduce(x: Real<'_>) -> (Real<'_>, Real<'_>) {
    let (fraction, power) = x.split_from(FRAC_1_SQRT_2);
    (fraction - 1.0, power.to_real(x.format, true))
}

/// Puts right the logarithm of what is not finite and positive.
pub fn or_special<'b>(result: Real<'b>, x: Real<'b>) -> Real<'b> {
    let normal = x.unless(x.is_tiny(), x * two_to(x.precision()));
    let is_ordinary = (normal.top() - 1).is(IntPredicate::Ult, x.like(f64::INFINITY).top() - 1);
    if !x.is_double() {
        return normal.unary(Math::Log2).unless(is_ordinary, result);
    }
    let special = x.like(f64::NAN).unless(x.is(Oeq, 0.0), f64::NEG_INFINITY).unless(x.is(Ogt, 0.0), x);
    special.unless(is_ordinary, result)
}

/// AMD's estimate is within 1 ULP. NVIDIA's is not, near 1.
fn takes_estimate(x: Real<'_>) -> bool {
    !x.is_double() && (x.site.is_amd || x.site.is_rough)
}

pub fn estimate_log2(x: Real<'_>) -> Real<'_> {
    let is_tiny = x.is_tiny();
    let estimate = x.unless(is_tiny, x * two_to(32)).unary(Math::Log2);
    estimate.unless(is_tiny, estimate - 32.0)
}

pub fn log(x: Real<'_>) -> Real<'_> {
    if takes_estimate(x) {
        return estimate_log2(x) * x.term(&LN_2, 0);
    }
    let (offset, power) = reduce(x);
    or_special(natural(offset, power, x.like(-0.0)), x)
}

/// `log(1 + offset)` in another base, given the logarithm of e in it.
fn in_base<'b>(offset: Real<'b>, of_e: &Numbers) -> Real<'b> {
    let Wide { high, low } = series(offset, offset.like(-0.0));
    let factor = offset.wide_constant(of_e);
    high.fma(factor.high, high.fma(factor.low, low * factor.high))
}

pub fn log2(x: Real<'_>) -> Real<'_> {
    if takes_estimate(x) {
        return estimate_log2(x);
    }
    let (offset, power) = reduce(x);
    or_special(power + in_base(offset, &LOG2_E), x)
}

pub fn log10(x: Real<'_>) -> Real<'_> {
    let of_2 = x.wide_constant(&LOG10_2);
    if takes_estimate(x) {
        let estimate = estimate_log2(x);
        if x.site.is_rough || x.site.is_narrow() {
            return estimate * of_2.high;
        }
        let product = estimate.fma(of_2.high, estimate * of_2.low);
        return product.unless(product.is_nan(), estimate);
    }
    let (offset, power) = reduce(x);
    or_special(power.fma(of_2.high, power.fma(of_2.low, in_base(offset, &LOG10_E))), x)
}

/// With 7 more bits than an `f32` has, or 11 more than an `f64`, of a finite positive number.
pub fn precise_log(x: Real<'_>) -> Wide<'_> {
    let (offset, power) = reduce(x);
    let ratio = ratio(offset);
    let square = Wide::product(ratio.high, ratio.high);
    let twelfth = x.wide_constant(&TWELFTH);
    let higher = square.high.polynomial(&LOG_PRECISE);
    let high = square.high.fma(higher, twelfth.high);
    let low = square.high.fma(higher, twelfth.high - high) + twelfth.low;
    let factor = if x.is_double() { Wide { high, low } } else { high.into() };
    let rest = square * ratio.high.into() * factor;
    // The series' slope is 1 / (1 - u² / 4).
    let slope = if x.is_double() { square.high.fma(1.0 / 16.0, 0.25) } else { x.like(0.25) };
    let shift = (square.high * slope).fma(ratio.low, ratio.low);
    let sum = Wide::ordered_sum(ratio.high, rest.high).plus_low(rest.low + shift);
    let ln_2 = x.wide_constant(&LN_2);
    let high = power.fma(ln_2.high, sum.high);
    Wide { high, low: (power.fma(ln_2.high, -high) + sum.high) + power.fma(ln_2.low, sum.low) }
}

/// `log(2^doublings x)`, of a normal positive number.
fn of_wide<'b>(x: Wide<'b>, doublings: Real<'b>) -> Real<'b> {
    let (fraction, power) = x.high.split_normal(FRAC_1_SQRT_2);
    let offset = fraction - 1.0;
    // The low part needs few digits of the reciprocal, but all of them where the offset is close to zero.
    let inverse = offset.fma(offset - 1.0, 1.0) * offset.power_of_two(-power.min(100));
    natural(offset, power.to_real(offset.format, true) + doublings, x.low * inverse)
}

pub fn log1p(x: Real<'_>) -> Real<'_> {
    let sum = Wide::ordered_sum(x.like(1.0), x);
    let result = of_wide(sum, x.like(-0.0)).unless(x.is(Ole, -1.0), f64::NAN);
    result.unless(x.is(Oeq, -1.0), f64::NEG_INFINITY).unless(x.is_special() & x.is(Uge, 0.0), x)
}

/// `log(x + √(x² + offset))`, for x that is finite and not negative.
fn area(x: Real<'_>, offset: f64) -> Real<'_> {
    let root = (Wide::product(x, x) + x.like(offset).into()).normalised().sqrt();
    let sum = (root + x.into()).normalised();
    // The offset is lost beside such a square, which may overflow.
    let is_large = x.is(Ogt, two_to(30));
    let argument = Wide { high: sum.high.unless(is_large, x), low: sum.low.unless(is_large, 0.0) };
    of_wide(argument, x.like(0.0).unless(is_large, 1.0))
}

/// Below this, `x³` is lost beside x.
fn negligible(x: Real<'_>) -> f64 {
    two_to(-x.precision() / 2 - 1)
}

pub fn asinh(x: Real<'_>) -> Real<'_> {
    let is_same = x.abs().is(Olt, negligible(x)) | x.abs().is(Ueq, f64::INFINITY);
    area(x.abs(), 1.0).copysign(x).unless(is_same, x)
}

pub fn acosh(x: Real<'_>) -> Real<'_> {
    area(x, -1.0).unless(x.is(Oeq, f64::INFINITY), x).unless(x.is(Ult, 1.0), f64::NAN)
}

pub fn atanh(x: Real<'_>) -> Real<'_> {
    let size = x.abs();
    let one = x.like(1.0);
    let quotient = (Wide::ordered_sum(one, size) / Wide::ordered_sum(one, -size)).normalised();
    let result = (of_wide(quotient, x.like(-0.0)) * 0.5).unless(size.is(Oeq, 1.0), f64::INFINITY);
    result.unless(size.is(Ugt, 1.0), f64::NAN).copysign(x).unless(size.is(Olt, negligible(x)), x)
}
