//! The gamma function and its logarithm, by Stirling's series.

use lowtide_ir::number::FloatPredicate::*;

use super::coefficients::*;
use super::exponential::Exponential;
use super::logarithm::{log, precise_log};
use super::real::{Numbers, Real, two_to};
use super::trigonometric::sincospi;
use super::wide::Wide;
use crate::Rounding;

/// Where the series is good from.
const START: f64 = 8.0;

/// `Γ(x) = exp(exponent) / divisor`, for x that is not tiny. Past `limit` the exponent is that of the limit.
fn exponent_and_divisor(x: Real<'_>, limit: Option<f64>) -> (Wide<'_>, Wide<'_>) {
    let one = Wide::from(x.like(1.0));
    let values = |steps: Real<'_>, divisor: Wide<'_>| [steps.value, divisor.high.value, divisor.low.value];
    // Γ(x) = Γ(x + n) / (x (x + 1) ... (x + n - 1))
    let stepped = || {
        x.site.repeat(values(x.like(0.0), one), |carried| {
            let [steps, high, low] = carried.map(|value| x.with(value));
            let next = steps + 1.0;
            ((x + next).is(Olt, START), values(next, Wide { high, low } * Wide::sum(x, steps)))
        })
    };
    // Γ(x) = π / (Γ(-x) |x| sin(πx))
    let reflected = || values(x.like(0.0), Wide::product(-x, sincospi(x)[0]) * x.wide_constant(&INVERSE_PI));
    let is_reflected = x.is(Ole, -START);
    let far = || is_reflected.branch(reflected, || values(x.like(0.0), one));
    let [steps, high, low] = x.abs().is(Olt, START).branch(stepped, far).map(|value| x.with(value));

    let start = x.unless(is_reflected, -x);
    let z = Wide::sum(limit.map_or(start, |limit| start.at_most(limit)), steps);
    let log = precise_log(z.high);
    let inverse = z.high.reciprocal();
    let series = (inverse * inverse).polynomial(&STIRLING) * inverse;
    let shift = z.low * inverse.fma(-0.5, log.high);
    let product = Wide::ordered_sum(z.high, x.like(-0.5)) * Wide { high: log.high - 1.0, ..log };
    let sum = (product + x.wide_constant(&STIRLING_OFFSET)).plus_low(series + shift).normalised();
    let [sum_high, sum_low] = [sum.high, sum.low].map(|part| part.unless(is_reflected, -part));
    (Wide { high: sum_high, low: sum_low }, Wide { high, low }.normalised())
}

/// Minus infinity counts as one.
fn is_pole(x: Real<'_>) -> super::real::Bool<'_> {
    x.is(Olt, 0.0) & x.round(Rounding::Zero).is(Oeq, x)
}

pub fn tgamma(x: Real<'_>) -> Real<'_> {
    let of_others = || {
        let (exponent, divisor) = exponent_and_divisor(x, Some(x.by_format(50.0, 200.0)));
        let exponential = Exponential::of(exponent);
        (Wide::from(exponential.fraction()) / divisor).rounded().scaled(exponential.power)
    };
    x.abs().is(Olt, two_to(-60)).either(x, || x.like(1.0) / x, of_others).unless(is_pole(x), f64::NAN)
}

/// Around its zeros below -2, the error is small only beside 1.
pub fn lgamma(x: Real<'_>) -> Real<'_> {
    let is_near = |zero: f64| (x - zero).abs().is(Olt, 0.25);
    let near = |zero: f64, terms: &Numbers| {
        let offset = x - zero;
        offset.fma(offset.polynomial(terms), offset * (zero - 1.5)) + 0.0
    };
    let far = || {
        let (exponent, divisor) = exponent_and_divisor(x, None);
        let log = precise_log(divisor.high.abs()).plus_low(divisor.low * divisor.high.reciprocal());
        let result = (exponent + -log).rounded();
        // An overflow on the way leaves a NaN.
        result.unless((result.is_nan() & !x.is_nan()) | is_pole(x), f64::INFINITY)
    };
    let of_others = || x.abs().is(Olt, two_to(-60)).either(x, || -log(x.abs()), far);
    let past_one = || is_near(2.0).either(x, || near(2.0, &LGAMMA_AT_2), of_others);
    is_near(1.0).either(x, || near(1.0, &LGAMMA_AT_1), past_one)
}
