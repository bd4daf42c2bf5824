//! Quotients and remainders.

use lowtide_ir::number::FloatPredicate::*;
use lowtide_ir::number::IntPredicate::Sgt;

use super::real::{Int, Real, two_to};
use crate::Math;

/// Of `f32`. A divisor past 2¹²⁶ gives zero.
pub fn rough_quotient<'b>(x: Real<'b>, y: Real<'b>) -> Real<'b> {
    // NVIDIA's approximate division takes denormal divisors, and AMD's does not.
    let is_tiny = if x.site.is_amd { x.site.bool(false) } else { y.abs().is_tiny() };
    let [x, y] = [x, y].map(|operand| operand.unless(is_tiny, operand * two_to(24)));
    x * y.unary(Math::Rcp)
}

/// The remainder of `|x| / |y|`, and the low bits of the quotient, by long division.
fn long_division<'b>(x: Real<'b>, y: Real<'b>) -> (Real<'b>, Int<'b>) {
    let site = x.site;
    let is_invalid = x.abs().is(Ueq, f64::INFINITY) | y.is(Ueq, 0.0);
    let divide = || {
        let (dividend, from) = x.abs().split_from(1.0);
        let (divisor, to) = y.abs().split_from(1.0);
        let inverse = divisor.reciprocal();
        let first = [dividend.value, (from - to).value, site.word(0).value];
        let [rest, _, quotient] = site.repeat(first, |[rest, places, quotient]| {
            // A digit this short is off by less than 1, so what is left is exact.
            let step = site.int(places).min(x.by_format(20, 30));
            let shifted = x.with(rest) * x.power_of_two(step);
            let (digit, digit_bits) = shifted.nearest_multiple(inverse);
            let places = site.int(places) - step;
            let quotient = (site.int(quotient) << step) + digit_bits;
            (places.is(Sgt, 0), [(-digit).fma(divisor, shifted).value, places.value, quotient.value])
        });
        let rest = x.with(rest);
        let is_over = rest.is(Olt, 0.0);
        [rest.unless(is_over, rest + divisor).scaled(to).value, (site.int(quotient) - is_over.to_int()).value]
    };
    let keep = || [x.abs().unless(is_invalid, f64::NAN).value, site.word(0).value];
    let [rest, quotient] = (is_invalid | x.abs().is(Olt, y.abs())).branch(keep, divide);
    (x.with(rest), site.int(quotient))
}

pub fn fmod<'b>(x: Real<'b>, y: Real<'b>) -> Real<'b> {
    long_division(x, y).0.copysign(x)
}

/// The quotient is rounded to nearest. It is given with its sign and its three lowest bits.
pub fn remquo<'b>(x: Real<'b>, y: Real<'b>) -> (Real<'b>, Int<'b>) {
    let (rest, quotient) = long_division(x, y);
    let short = y.abs() - rest;
    let goes_up = rest.is(Ogt, short) | (rest.is(Oeq, short) & quotient.is_odd());
    let bits = (quotient + goes_up.to_int()) & 7;
    let sign = (x.top() ^ y.top()) >> 31;
    (rest.unless(goes_up, -short).flipped_by(x.top()), (bits ^ sign) - sign)
}
