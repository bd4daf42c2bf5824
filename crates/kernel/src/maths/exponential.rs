//! Exponentials, and the hyperbolic functions that are made of them.

use lowtide_ir::number::FloatPredicate::*;

use super::coefficients::*;
use super::real::{Int, Numbers, Real, two_to};
use super::wide::Wide;
use crate::Math;

/// `exp(x) = 2^power (1 + head + tail)`, where the head is exact and the tail is small beside it.
pub struct Exponential<'b> {
    pub power: Int<'b>,
    head: Real<'b>,
    tail: Real<'b>,
}

impl<'b> Exponential<'b> {
    /// The argument is within [`limit`].
    pub fn of(x: Wide<'b>) -> Self {
        let ln_2 = x.high.wide_constant(&LN_2);
        let (multiple, power) = x.high.nearest_multiple(x.high.term(&LOG2_E, 0));
        let head = multiple.fma(-ln_2.high, x.high);
        let low = multiple.fma(-ln_2.low, x.low);
        let rest = head + low;
        Self { power, head, tail: (rest * rest).fma(rest.polynomial(&EXP), low) }
    }

    /// From 0.7 to 1.42.
    pub fn fraction(&self) -> Real<'b> {
        self.head + self.tail + 1.0
    }

    pub fn value(&self) -> Real<'b> {
        self.fraction().scaled(self.power)
    }

    /// The value less 1, times 2 to the power of `shift`. The power that this makes is that of a normal number.
    pub fn less_one(&self, shift: i64) -> Real<'b> {
        let scale = self.head.power_of_two(self.power + shift);
        scale.fma(self.tail, scale.fma(self.head, scale - two_to(shift)))
    }
}

/// Well past where `exp` overflows or gives zero, but where its power can still be applied in two halves.
pub fn limit(x: Real<'_>) -> f64 {
    x.by_format(160.0, 1280.0)
}

/// Of any number, whose low part may be NaN where the high part is huge.
pub fn exp_of_wide(x: Wide<'_>) -> Real<'_> {
    let end = limit(x.high);
    Exponential::of(Wide { high: x.high.within(end), ..x.without_low_beyond(end) }).value()
}

/// `2^(x log)`, by the hardware's estimate. It takes no branch or select: a result that is out of range comes of an
/// ordinary power of two and an estimate that is far from 1.
fn by_estimate<'b>(x: Real<'b>, log: &Numbers) -> Real<'b> {
    let log = [0, 1].map(|piece| x.term(log, piece));
    if x.site.is_rough || x.site.is_narrow() {
        return exp2(x * log[0]);
    }
    // The sum's low bits are the power with its bias.
    let shifter = 1.5 * two_to(23) + 127.0;
    let shifted = x.binary(Math::Max, -126.0 / log[0]).binary(Math::Min, 127.0 / log[0]).fma(log[0], shifter);
    let rest = x.fma(log[1], x.fma(log[0], shifter - shifted));
    rest.unary(Math::Exp2) * x.with_top(shifted.bits() << 23)
}

fn in_base<'b>(x: Real<'b>, log: &Numbers) -> Real<'b> {
    let bounded = x.within(limit(x) / x.term(log, 0));
    Exponential::of(Wide::from(bounded) * x.wide_constant(log)).value()
}

pub fn exp(x: Real<'_>) -> Real<'_> {
    if x.is_double() { Exponential::of(x.within(limit(x)).into()).value() } else { by_estimate(x, &LOG2_E) }
}

pub fn exp10(x: Real<'_>) -> Real<'_> {
    if x.is_double() { in_base(x, &LN_10) } else { by_estimate(x, &LOG2_10) }
}

pub fn exp2(x: Real<'_>) -> Real<'_> {
    if x.is_double() {
        return in_base(x, &LN_2);
    }
    let is_tiny = if x.site.is_normal { x.site.bool(false) } else { x.is(Olt, -126.0) };
    let estimate = x.unless(is_tiny, x + 64.0).unary(Math::Exp2);
    estimate.unless(is_tiny, estimate * two_to(-64))
}

pub fn expm1(x: Real<'_>) -> Real<'_> {
    // Halved, since the largest results have a power that no number has.
    let bounded = x.at_most(x.by_format(89.0, 710.0)).unless(x.is(Olt, -40.0), -40.0);
    (Exponential::of(bounded.into()).less_one(-1) * 2.0).unless(x.abs().is(Olt, two_to(-60)), x)
}

/// `(exp(x) + sign exp(-x)) / 2`, for x that is not negative.
fn half_sum(x: Real<'_>, sign: f64) -> Real<'_> {
    let exponential = Exponential::of(x.at_most(limit(x)).into());
    let fraction = exponential.fraction();
    let weight = x.power_of_two(exponential.power.min(40) * -2);
    (fraction.reciprocal() * sign).fma(weight, fraction).scaled(exponential.power - 1)
}

pub fn cosh(x: Real<'_>) -> Real<'_> {
    half_sum(x.abs(), 1.0)
}

/// An `f32` takes both ways, which costs less than a branch.
fn near_or_far<'b>(x: Real<'b>, end: f64, near: &Numbers, far: impl FnOnce() -> Real<'b>) -> Real<'b> {
    let is_near = x.abs().is(Olt, end);
    if x.is_double() {
        return is_near.either(x, || x.odd_series(near), || far().copysign(x));
    }
    far().copysign(x).unless(is_near, x.odd_series(near))
}

pub fn sinh(x: Real<'_>) -> Real<'_> {
    near_or_far(x, 1.0, &SINH, || half_sum(x.abs(), -1.0))
}

pub fn tanh(x: Real<'_>) -> Real<'_> {
    near_or_far(x, x.by_format(1.0, 0.625), &TANH, || {
        let exponential = if x.is_double() {
            let parts = Exponential::of((x.abs().at_most(20.0) * 2.0).into());
            parts.fraction().fma(x.power_of_two(parts.power), 1.0)
        } else {
            (x.abs() * (2.0 * x.term(&LOG2_E, 0))).unary(Math::Exp2) + 1.0
        };
        exponential.reciprocal().fma(-2.0, 1.0)
    })
}
