//! Powers, as `exp(y log |x|)` with a logarithm that has digits to spare.

use lowtide_ir::number::FloatPredicate::*;
use lowtide_ir::number::IntPredicate;

use super::exponential::{exp_of_wide, exp2};
use super::logarithm::{estimate_log2, or_special, precise_log};
use super::real::{Int, Real};
use super::wide::Wide;
use crate::{Format, Math, Rounding, Ty};

/// Of a number that is not negative.
pub fn rough_pow<'b>(x: Real<'b>, y: Real<'b>) -> Real<'b> {
    exp2(y * estimate_log2(x))
}

/// `|x|^y`, unless that is `0 * infinity` in the exponent.
fn magnitude<'b>(x: Real<'b>, y: Wide<'b>) -> Real<'b> {
    let site = x.site;
    if !x.is_double() && (site.is_rough || site.is_narrow() && site.is_amd) {
        return rough_pow(x.abs(), y.rounded());
    }
    let log = precise_log(x.abs());
    exp_of_wide(Wide { high: or_special(log.high, x.abs()), ..log } * y)
}

/// The powers that a product gives within 2 ULP, and all small ones if it may be rough.
fn by_multiplying(x: Real<'_>, power: f64) -> Option<Real<'_>> {
    let most = if x.site.is_rough { 64.0 } else { 3.0 };
    if power == -1.0 {
        return Some(x.like(1.0) / x);
    }
    let power = (power.fract() == 0.0 && (0.0..=most).contains(&power)).then_some(power as u32)?;
    let step = |product: Real<'_>, place: u32| {
        let square = x.with(product.value) * x.with(product.value);
        if power >> place & 1 == 0 { square } else { square * x }
    };
    Some((0..u32::BITS - power.leading_zeros()).rev().fold(x.like(1.0), step))
}

pub fn pow<'b>(x: Real<'b>, y: Real<'b>) -> Real<'b> {
    if let Some(product) = y.constant().and_then(|power| by_multiplying(x, power)) {
        return product;
    }
    let size = magnitude(x, y.into()).unless(x.abs().is(Oeq, 1.0) | y.is(Oeq, 0.0), 1.0);
    // What is left of a division by 2 is 0 for an even power, 1 for an odd one, and NaN for an infinite one.
    let parity = (y * 0.5).round(Rounding::Zero).fma(-2.0, y).abs();
    let is_invalid = x.is(Olt, 0.0) & x.is(Ogt, f64::NEG_INFINITY) & y.round(Rounding::Zero).is(Une, y);
    size.unless(parity.is(Oeq, 1.0), size.copysign(x)).unless(is_invalid, f64::NAN)
}

/// Of an `f32` and a word, by repeated squaring in `f64`, which has the digits and the range to spare.
fn by_squaring<'b>(x: Real<'b>, power: Int<'b>) -> Real<'b> {
    let base = x.to(Format::F64);
    let first = [base.like(1.0).value, base.value, power.max(-power).value];
    let [product, ..] = x.site.repeat(first, |[product, square, bits]| {
        let [product, square] = [product, square].map(|value| base.with(value));
        let bits = x.site.int(bits);
        let rest = bits.shift_unsigned(1);
        let product = product.unless(bits.is_odd(), product * square);
        (rest.is(IntPredicate::Ne, 0), [product.value, (square * square).value, rest.value])
    });
    let product = base.with(product);
    let refined = product.reciprocal();
    let inverse = refined.unless(refined.is_nan(), product.unary(Math::Rcp));
    product.unless(power.is(IntPredicate::Slt, 0), inverse).to(x.format)
}

pub fn powi<'b>(x: Real<'b>, power: Int<'b>) -> Real<'b> {
    if let Some(product) = power.constant().and_then(|power| by_multiplying(x, power as f64)) {
        return product;
    }
    if !x.is_double() && power.ty() == Ty::B32 && x.site.has_fast_doubles() {
        return by_squaring(x, power);
    }
    let y = if x.is_double() && power.ty() == Ty::B32 {
        power.to_real(x.format, true).into()
    } else {
        // The first part is exact, unless the power is so large that its digits do not matter.
        Wide::ordered_sum((power & !0x7FF).to_real(x.format, true), (power & 0x7FF).to_real(x.format, true))
    };
    let size = magnitude(x, y).unless(y.high.is(Oeq, 0.0), 1.0);
    size.unless(power.is_odd(), size.copysign(x))
}
