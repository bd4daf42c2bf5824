//! The error function, its complement, their inverses, and the normal distribution.

use std::f64::consts::FRAC_2_SQRT_PI;

use lowtide_ir::number::FloatPredicate::*;

use super::coefficients::*;
use super::exponential::{Exponential, exp_of_wide};
use super::logarithm::precise_log;
use super::real::{Real, two_to};
use super::wide::Wide;
use crate::Math;

pub fn erf(x: Real<'_>) -> Real<'_> {
    if x.is_double() {
        let size = x.abs().at_most(6.0);
        let excess = size.polynomial(&ERF_EXPONENT);
        let high = size.fma(excess, size);
        let exponent = Wide { high, low: size.fma(excess, size - high) };
        return Exponential::of(-exponent).less_one(0).copysign(x);
    }
    let complement = x.abs().binary(Math::Min, 4.0).polynomial(&ERF_FAR).unary(Math::Exp2);
    x.fma((x * x).polynomial(&ERF_NEAR), x).unless(x.abs().is(Oge, 1.0), (1.0 - complement).copysign(x))
}

/// `exp(x²) erfc(x)`, for x from 0 to 2¹⁰⁰.
fn scaled_complement(x: Wide<'_>) -> Wide<'_> {
    let size = x.high;
    let inverse = (size + 3.0).reciprocal();
    let estimate = inverse.fma(-6.0, 1.0);
    // What (x - 3) / (x + 3) lacks, in an order that is exact where the polynomial is steep.
    let residual =
        (-estimate).fma(size, (estimate + 1.0).fma(-3.0, size)).plus_product(1.0 - estimate, x.low);
    let ratio = residual.fma(inverse, estimate);
    let one = size.like(1.0);
    let divisor = Wide::sum(one, size * 2.0).plus_low(x.low * 2.0);
    Wide::ordered_sum(one, ratio.polynomial(&ERFCX)) / divisor
}

/// `2^shift erfc(x)`, given |x| and its exact square.
fn complement<'b>(
    is_negative: super::real::Bool<'b>,
    size: Wide<'b>,
    square: Wide<'b>,
    shift: i64,
) -> Real<'b> {
    let exponential = Exponential::of(-square);
    let scaled = scaled_complement(size);
    let fraction = exponential.fraction();
    let tail = fraction.fma(scaled.high, fraction * scaled.low).scaled(exponential.power + shift);
    tail.unless(is_negative, two_to(shift + 1) - tail)
}

pub fn erfc(x: Real<'_>) -> Real<'_> {
    let size = x.abs().at_most(x.by_format(11.0, 28.0));
    complement(x.is(Olt, 0.0), size.into(), Wide::product(size, size), 0)
}

pub fn normcdf(x: Real<'_>) -> Real<'_> {
    let size = x.abs().at_most(x.by_format(15.0, 40.0));
    let half = size * 0.5;
    complement(x.is(Ogt, 0.0), Wide::from(half) * x.wide_constant(&SQRT_2), Wide::product(half, size), -1)
}

pub fn erfcx(x: Real<'_>) -> Real<'_> {
    let huge = two_to(60);
    let of_size = scaled_complement(x.abs().at_most(huge).into()).rounded();
    let of_others = || x.is(Ogt, huge).either(x, || x.like(FRAC_2_SQRT_PI / 2.0) / x, || of_size);
    x.is(Olt, 0.0).either(x, || exp_of_wide(Wide::product(x, x)).fma(2.0, -of_size), of_others)
}

/// `erfinv(x)`, given `1 - x²`, which is what it depends on near the ends.
fn inverse<'b>(x: Wide<'b>, gap: Wide<'b>) -> Wide<'b> {
    let like = x.high;
    let log = precise_log(gap.high);
    // Where the gap is denormal it has no low part.
    let w = -log.plus_low(gap.low * (gap.high + like.least_normal()).unary(Math::Rcp));
    let near = || [like.like(1.0), ((w.high - 2.0) + w.low).polynomial(&ERFINV_NEAR)].map(|part| part.value);
    let far = || {
        let root = w.sqrt();
        let size = root.rounded();
        let middle = || ((root.high - 4.0) + root.low).polynomial(&ERFINV_MIDDLE);
        let excess =
            size.is(Olt, 6.1).either(like, middle, || (size.reciprocal() - 0.125).polynomial(&ERFINV_FAR));
        [root.high.value, (excess + root.low).value]
    };
    let [high, low] = w.high.is(Olt, 4.0).branch(near, far).map(|part| like.with(part));
    Wide { high, low }.normalised() * x
}

/// Puts right what is at an end of the domain or outside it.
fn or_end<'b>(result: Wide<'b>, x: Real<'b>, gap: Real<'b>) -> Real<'b> {
    result.rounded().unless(gap.is(Oeq, 0.0), f64::INFINITY).unless(gap.is(Ult, 0.0), f64::NAN).copysign(x)
}

pub fn erfinv(x: Real<'_>) -> Real<'_> {
    let one = x.like(1.0);
    let gap = Wide::ordered_sum(one, -x) * Wide::ordered_sum(one, x);
    or_end(inverse(x.into(), gap), x, gap.high)
}

/// `erfcinv(y)`, after `finish`.
fn inverse_complement<'b>(y: Real<'b>, finish: impl FnOnce(Wide<'b>) -> Wide<'b>) -> Real<'b> {
    let x = Wide::ordered_sum(y.like(1.0), -y);
    let gap = Wide::ordered_sum(y.like(2.0), -y) * y.into();
    or_end(finish(inverse(x, gap)), x.high, gap.high)
}

pub fn erfcinv(y: Real<'_>) -> Real<'_> {
    inverse_complement(y, |result| result)
}

pub fn normcdfinv(p: Real<'_>) -> Real<'_> {
    0.0 - inverse_complement(p * 2.0, |result| result * p.wide_constant(&SQRT_2))
}
