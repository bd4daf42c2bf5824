//! What each function should give, and how far from that it may be.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, SQRT_2};

use pxfm::*;

pub struct Reference {
    pub name: &'static str,
    pub arity: usize,
    /// In ULP.
    pub limit: f64,
    pub value: fn(&[f64]) -> f64,
}

/// The result is the nearest number.
pub const EXACT: f64 = 0.5;

const fn row(name: &'static str, arity: usize, limit: f64, value: fn(&[f64]) -> f64) -> Reference {
    Reference { name, arity, limit, value }
}

/// What √2 lacks as an `f64`.
fn root_two_rest() -> f64 {
    (-SQRT_2).mul_add(SQRT_2, 2.0) / (2.0 * SQRT_2)
}

fn normcdf(x: f64) -> f64 {
    let z = -x * FRAC_1_SQRT_2;
    let lost = (-x).mul_add(FRAC_1_SQRT_2, -z) - x * root_two_rest() / 2.0;
    let correction = if z.is_finite() { lost * FRAC_2_SQRT_PI * f_exp(-z * z) } else { 0.0 };
    (f_erfc(z) - correction) / 2.0
}

/// pxfm's overflows too soon at both ends.
fn erfcx(x: f64) -> f64 {
    match x {
        1e100.. => FRAC_2_SQRT_PI / 2.0 / x,
        -26.628..-26.0 => 2.0 * f_exp(x * x).mul_add(x.mul_add(x, -x * x), f_exp(x * x)),
        ..-26.0 => 2.0 * f_exp(x * x),
        _ => f_erfcx(x),
    }
}

/// The length to the power of 1 or -1, from a sum that keeps what each step rounds off.
fn length(sides: &[f64], power: i32) -> f64 {
    if sides.iter().any(|side| side.is_infinite()) {
        return f64::INFINITY.powi(power);
    }
    if sides.iter().any(|side| side.is_nan()) || sides.iter().all(|&side| side == 0.0) {
        return sides.iter().sum::<f64>().abs().powi(power);
    }
    let scale = sides.iter().map(|&side| libm::ilogb(side)).max().unwrap();
    let (sum, lost) =
        sides.iter().map(|&side| libm::ldexp(side, -scale)).fold((0f64, 0.0), |(sum, lost), side| {
            let square = side * side;
            (
                sum + square,
                lost + side.mul_add(side, -square) + (square.max(sum) - (sum + square) + square.min(sum)),
            )
        });
    let root = sum.sqrt();
    let excess = ((-root).mul_add(root, sum) + lost) / (2.0 * sum);
    let (near, excess) =
        if power == 1 { (root, excess) } else { (root.recip(), (-root).mul_add(root.recip(), 1.0) - excess) };
    libm::ldexp(near.mul_add(excess, near), power * scale)
}

fn sinpi(x: f64) -> f64 {
    if x.fract() == 0.0 { 0f64.copysign(x) } else { f_sinpi(x) }
}

pub static REFERENCES: &[Reference] = &[
    row("fabs", 1, EXACT, |x| x[0].abs()),
    row("floor", 1, EXACT, |x| x[0].floor()),
    row("ceil", 1, EXACT, |x| x[0].ceil()),
    row("trunc", 1, EXACT, |x| x[0].trunc()),
    row("rint", 1, EXACT, |x| x[0].round_ties_even()),
    row("round", 1, EXACT, |x| x[0].round()),
    row("canonicalize", 1, EXACT, |x| x[0]),
    row("saturate", 1, EXACT, |x| if x[0] > 0.0 { x[0].min(1.0) } else { 0.0 }),
    row("logb", 1, EXACT, |x| {
        if x[0].is_finite() && x[0] != 0.0 { libm::ilogb(x[0]).into() } else { x[0].abs().log2() }
    }),
    row("frexp", 1, EXACT, |x| libm::frexp(x[0]).0),
    row("modf", 1, EXACT, |x| libm::modf(x[0]).0),
    row("fdim", 2, EXACT, |x| libm::fdim(x[0], x[1])),
    row("fmod", 2, EXACT, |x| libm::fmod(x[0], x[1])),
    row("remainder", 2, EXACT, |x| libm::remainder(x[0], x[1])),
    row("sqrt", 1, EXACT, |x| x[0].sqrt()),
    row("rsqrt", 1, 2.0, |x| f_rsqrt(x[0])),
    row("cbrt", 1, 2.0, |x| f_cbrt(x[0])),
    row("rcbrt", 1, 2.0, |x| f_rcbrt(x[0])),
    row("hypot", 2, 2.0, |x| length(x, 1)),
    row("rhypot", 2, 2.0, |x| length(x, -1)),
    row("norm3d", 3, 2.0, |x| length(x, 1)),
    row("rnorm4d", 4, 4.0, |x| length(x, -1)),
    row("exp", 1, 2.0, |x| f_exp(x[0])),
    row("exp2", 1, 2.0, |x| f_exp2(x[0])),
    row("exp10", 1, 2.0, |x| f_exp10(x[0])),
    row("expm1", 1, 2.0, |x| f_expm1(x[0])),
    row("log", 1, 2.0, |x| f_log(x[0])),
    row("log2", 1, 2.0, |x| f_log2(x[0])),
    row("log10", 1, 2.0, |x| f_log10(x[0])),
    row("log1p", 1, 2.0, |x| f_log1p(x[0])),
    row("pow", 2, 2.0, |x| f_pow(x[0], x[1])),
    row("sin", 1, 2.0, |x| f_sin(x[0])),
    row("cos", 1, 2.0, |x| f_cos(x[0])),
    row("tan", 1, 4.0, |x| f_tan(x[0])),
    row("sinpi", 1, 2.0, |x| sinpi(x[0])),
    row("cospi", 1, 2.0, |x| f_cospi(x[0]) + 0.0),
    row("asin", 1, 2.0, |x| f_asin(x[0])),
    row("acos", 1, 2.0, |x| f_acos(x[0])),
    row("atan", 1, 2.0, |x| f_atan(x[0])),
    row("atan2", 2, 2.0, |x| f_atan2(x[0], x[1])),
    row("sinh", 1, 2.0, |x| f_sinh(x[0])),
    row("cosh", 1, 2.0, |x| f_cosh(x[0])),
    row("tanh", 1, 2.0, |x| f_tanh(x[0])),
    row("asinh", 1, 2.0, |x| f_asinh(x[0])),
    row("acosh", 1, 2.0, |x| f_acosh(x[0])),
    row("atanh", 1, 2.0, |x| f_atanh(x[0])),
    row("erf", 1, 2.0, |x| f_erf(x[0])),
    row("erfc", 1, 4.0, |x| f_erfc(x[0])),
    row("erfcx", 1, 4.0, |x| erfcx(x[0])),
    row("erfinv", 1, 2.0, |x| f_erfinv(x[0])),
    row("erfcinv", 1, 2.0, |x| f_erfcinv(x[0])),
    row("normcdf", 1, 4.0, |x| normcdf(x[0])),
    row("normcdfinv", 1, 4.0, |x| {
        let z = f_erfcinv(2.0 * x[0]);
        0.0 - if z.is_finite() { z.mul_add(SQRT_2, z * root_two_rest()) } else { z }
    }),
    row("tgamma", 1, 4.0, |x| f_tgamma(x[0])),
    row("lgamma", 1, 4.0, |x| f_lgamma(x[0])),
];
