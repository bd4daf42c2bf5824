//! Reciprocals and roots: the hardware's estimates, refined by Newton's method.

use lowtide_ir::number::FloatPredicate::*;

use super::real::{Int, Real, two_to};
use crate::{Format, Math};

impl Real<'_> {
    /// Within 1 ULP, if it and the result are normal.
    pub fn reciprocal(self) -> Self {
        let estimate = self.unary(Math::Rcp);
        if !self.is_double() {
            return estimate;
        }
        let error = (-self).fma(estimate, 1.0);
        estimate.fma(error.fma(error, error), estimate)
    }

    /// Of a normal number.
    pub fn inverse_root(self) -> Self {
        let estimate = self.unary(Math::Rsqrt);
        if !self.is_double() {
            return estimate;
        }
        let error = (-(self * estimate)).fma(estimate, 1.0);
        (estimate * error).fma(error.fma(0.375, 0.5), estimate)
    }

    /// Gives a root a normal number. It takes a factor of 2⁶⁴ to this power of two.
    fn with_normal(self, power: i64, root: impl FnOnce(Self) -> Self) -> Self {
        let is_tiny = self.is_tiny();
        let result = root(self.unless(is_tiny, self * two_to(64)));
        result.unless(is_tiny, result * two_to(-power))
    }
}

pub fn sqrt(x: Real<'_>) -> Real<'_> {
    if x.site.is_rough && !x.is_double() {
        return x.with_normal(32, |x| x.unary(Math::RoughSqrt));
    }
    x.unary(Math::Sqrt)
}

pub fn rsqrt(x: Real<'_>) -> Real<'_> {
    x.with_normal(-32, |x| {
        let root = x.inverse_root();
        // Zero and infinity make the refinement NaN, and their estimates are right.
        root.unless(root.is_nan(), x.unary(Math::Rsqrt))
    })
}

/// A magnitude as `fraction * 8^power`, with the fraction from 1 to 8, and an estimate of `fraction^exponent`.
fn in_cubes(x: Real<'_>, exponent: f64) -> (Real<'_>, Int<'_>, Real<'_>) {
    let (fraction, power) = x.abs().split_from(1.0);
    // A division by 3, of a number made positive.
    let third = ((power + 1200) * 21846).shift_unsigned(16) - 400;
    let fraction = fraction.with_top(fraction.top() + ((power - third * 3) << x.exponent_shift()));
    let estimate = (fraction.to(Format::F32).unary(Math::Log2) * exponent).unary(Math::Exp2);
    (fraction, third, estimate.to(x.format))
}

pub fn cbrt(x: Real<'_>) -> Real<'_> {
    let (fraction, power, mut root) = in_cubes(x, 1.0 / 3.0);
    let slope = (root * root * 3.0).unary(Math::Rcp);
    for _ in 0..x.by_format(1, 2) {
        root = (-(root * root)).fma(root, fraction).fma(slope, root);
    }
    (root * x.power_of_two(power)).copysign(x).unless(x.is_special(), x)
}

pub fn rcbrt(x: Real<'_>) -> Real<'_> {
    let (fraction, power, mut root) = in_cubes(x, -1.0 / 3.0);
    for _ in 0..x.by_format(1, 2) {
        root = (-(root * root)).fma(root * fraction, 1.0).fma(root * (1.0 / 3.0), root);
    }
    (root * x.power_of_two(-power)).copysign(x).unless(x.is_special(), x.unary(Math::Rcp))
}

/// The sum of the squares of sides that are scaled to keep it in range, and the power of two that they were divided by.
fn sum_of_squares<'b>(sides: &[Real<'b>]) -> (Real<'b>, Int<'b>) {
    let x = sides[0];
    let top = sides.iter().fold(x.site.word(0), |top, side| top.max(side.abs().top()));
    let power = ((top >> x.exponent_shift()) - x.bias()).max(1 - x.bias()).min(x.bias() - 1);
    let scale = x.power_of_two(-power);
    let first = x * scale;
    let sum =
        sides[1..].iter().map(|&side| side * scale).fold(first * first, |sum, side| side.fma(side, sum));
    // An infinite side wins over a NaN.
    let is_infinite = |holds, side: &Real<'b>| holds | side.abs().is(Oeq, f64::INFINITY);
    (sum.unless(sides.iter().fold(x.site.bool(false), is_infinite), f64::INFINITY), power)
}

pub fn length<'b>(sides: &[Real<'b>]) -> Real<'b> {
    let (sum, power) = sum_of_squares(sides);
    let root = super::wide::Wide::from(sum).sqrt().rounded();
    root.unless(root.is_nan(), sum) * sum.power_of_two(power)
}

pub fn inverse_length<'b>(sides: &[Real<'b>]) -> Real<'b> {
    let (sum, power) = sum_of_squares(sides);
    let estimate = sum.inverse_root();
    let root = (-(sum * estimate)).fma(estimate, 1.0).fma(estimate * 0.5, estimate);
    root.unless(root.is_nan(), sum.unary(Math::Rsqrt)) * sum.power_of_two(-power)
}
