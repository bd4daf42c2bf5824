//! The circular functions and their inverses.

use std::f64::consts::TAU;

use lowtide_ir::number::FloatPredicate::*;

use super::coefficients::*;
use super::real::{Bool, Int, Real, two_to};
use super::reduction::quarter_turns;
use super::wide::Wide;
use crate::{Math, Rounding};

/// The sine and the cosine, from those of what is left after some quarter turns.
fn turned<'b>(sine: Real<'b>, cosine: Real<'b>, turns: Int<'b>) -> [Real<'b>; 2] {
    let is_odd = turns.is_odd();
    [
        sine.unless(is_odd, cosine).flipped_by(turns << 30),
        cosine.unless(is_odd, sine).flipped_by((turns + 1) << 30),
    ]
}

pub fn sincos(x: Real<'_>) -> [Real<'_>; 2] {
    if x.site.is_rough && !x.is_double() {
        let angle = if x.site.is_amd { x * TAU.recip() } else { x };
        return [Math::Sin, Math::Cos].map(|math| angle.unary(math));
    }
    let (angle, turns) = quarter_turns(x);
    let square = angle * angle;
    turned(angle.odd_series(&SIN), square.fma(square.polynomial(&COS), 1.0), turns)
}

pub fn tan(x: Real<'_>) -> Real<'_> {
    if x.site.is_rough && !x.is_double() {
        let [sine, cosine] = sincos(x);
        return sine * cosine.unary(Math::Rcp);
    }
    let (angle, turns) = quarter_turns(x);
    let tangent = angle.odd_series(&TAN);
    let square = angle * angle;
    let low = (square * angle).fma(square.polynomial(&TAN), angle - tangent);
    let quotient = Wide::from(x.like(-1.0)) / Wide { high: tangent, low };
    tangent.unless(turns.is_odd(), quotient.rounded())
}

pub fn sincospi(x: Real<'_>) -> [Real<'_>; 2] {
    let in_turn = (x * 0.5).round(Rounding::Nearest).fma(-2.0, x);
    let (halves, turns) = in_turn.nearest_multiple(2.0);
    let rest = halves.fma(-0.5, in_turn);
    let square = rest * rest;
    let pi = x.wide_constant(&PI);
    let sine = rest.fma(pi.high, rest * square.fma(square.polynomial(&SIN_PI), pi.low));
    let [sine, cosine] = turned(sine, square.fma(square.polynomial(&COS_PI), 1.0), turns);
    // A zero of the sine has the argument's sign, and one of the cosine is positive.
    [sine.unless(sine.is(Oeq, 0.0), x * 0.0), cosine + 0.0]
}

/// `quarters π / 2 + factor angle`, where the factor is a power of two with a sign.
fn from_axis<'b>(quarters: Real<'b>, factor: Real<'b>, angle: Wide<'b>) -> Real<'b> {
    let half_pi = quarters.wide_constant(&HALF_PI);
    let axis = quarters * half_pi.high;
    let high = factor.fma(angle.high, axis);
    let lost = factor.fma(angle.high, axis - high);
    high + factor.fma(angle.low, quarters.fma(half_pi.low, lost))
}

/// The arcsine of |x| up to ½. Beyond that, it is half the arccosine of |x|, and the condition holds.
fn arc(x: Real<'_>) -> (Wide<'_>, Bool<'_>) {
    let is_far = x.abs().is(Ogt, 0.5);
    let folded = x.abs().fma(-0.5, 0.5);
    let root = Wide::from(folded).sqrt();
    let square = (x * x).unless(is_far, folded);
    let high = x.abs().unless(is_far, root.high);
    let low = (high * square).fma(square.polynomial(&ASIN), x.like(0.0).unless(is_far, root.low));
    (Wide { high, low }, is_far)
}

pub fn asin(x: Real<'_>) -> Real<'_> {
    let (angle, is_far) = arc(x);
    angle.rounded().unless(is_far, from_axis(x.like(1.0), x.like(-2.0), angle)).copysign(x)
}

pub fn acos(x: Real<'_>) -> Real<'_> {
    let (angle, is_far) = arc(x);
    let quarters = x.like(1.0).unless(is_far, x.like(0.0).unless(x.has_sign(), 2.0));
    from_axis(quarters, x.like(-1.0).unless(is_far, 2.0).flipped_by(x.top()), angle)
}

/// Of a ratio from 0 to 1.
fn arctangent(ratio: Real<'_>) -> Wide<'_> {
    let square = ratio * ratio;
    Wide { high: ratio, low: square * square.polynomial(&ATAN) * ratio }
}

pub fn atan(x: Real<'_>) -> Real<'_> {
    let is_steep = x.abs().is(Ogt, 1.0);
    let angle = arctangent(x.abs().unless(is_steep, x.abs().at_most(two_to(100)).reciprocal()));
    angle.rounded().unless(is_steep, from_axis(x.like(1.0), x.like(-1.0), angle)).copysign(x)
}

pub fn atan2<'b>(y: Real<'b>, x: Real<'b>) -> Real<'b> {
    let is_steep = y.abs().is(Ogt, x.abs());
    let ratio = y.abs().unless(is_steep, x.abs()) / x.abs().unless(is_steep, y.abs());
    // Two zeros or two infinities would give NaN.
    let ratio = ratio.unless(x.abs().is(Oeq, y.abs()), x.like(1.0).unless(y.is(Oeq, 0.0), 0.0));
    let quarters = x.like(0.0).unless(x.has_sign(), 2.0).unless(is_steep, 1.0);
    let factor = x.like(1.0).unless(is_steep, -1.0).flipped_by(x.top());
    from_axis(quarters, factor, arctangent(ratio)).copysign(y)
}
