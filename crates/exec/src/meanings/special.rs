//! The special functions of the device libraries that the host's maths library lacks.

use std::f64::consts::{FRAC_2_SQRT_PI, PI, TAU};

pub fn sin_pi(x: f64) -> f64 {
    libm::sin(PI * (x - x.round())) * (1.0 - 2.0 * x.round().rem_euclid(2.0))
}

pub fn cos_pi(x: f64) -> f64 {
    libm::sin(PI * (0.5 - libm::remainder(x, 2.0).abs()))
}

/// Where `erfc` underflows, a few terms of its continued fraction are exact.
pub fn scaled_erfc(x: f64) -> f64 {
    if x < 10.0 {
        return libm::exp(x * x) * libm::erfc(x);
    }
    (1..20).rfold(x, |tail, n| x + f64::from(n) / 2.0 / tail).recip() / PI.sqrt()
}

pub fn inverse_erf(y: f64) -> f64 {
    if y.abs() > 0.5 {
        return inverse_erfc(1.0 - y.abs()).copysign(y);
    }
    let newton = |x: f64, _| x - (libm::erf(x) - y) / FRAC_2_SQRT_PI * libm::exp(x * x);
    (0..8).fold(y / FRAC_2_SQRT_PI, newton)
}

/// The logarithm of `erfc` is concave and never underflows, so Newton's method on it converges from anywhere.
pub fn inverse_erfc(y: f64) -> f64 {
    match y {
        0.0 => f64::INFINITY,
        0.5..=1.5 => inverse_erf(1.0 - y),
        1.5.. => -inverse_erfc(2.0 - y),
        _ => (0..10).fold((-libm::log(y)).sqrt(), |x, _| {
            let scaled = scaled_erfc(x);
            x + (libm::log(scaled) - x * x - libm::log(y)) * scaled / FRAC_2_SQRT_PI
        }),
    }
}

/// The modified Bessel function of order 0 or 1: its power series, or far out its asymptotic one.
pub fn bessel_i(order: i32, x: f64) -> f64 {
    let size = x.abs();
    let value = if size < 30.0 {
        let ratio = |k: i32| size * size / f64::from(4 * k * (k + order));
        (1..80).rfold(1.0, |tail, k| 1.0 + ratio(k) * tail) * (size / 2.0).powi(order)
    } else {
        let size = size.clamp(0.0, 1e3);
        let ratio = |k: i32| f64::from((2 * k - 1).pow(2) - 4 * order) / (f64::from(8 * k) * size);
        let half = libm::exp(size / 2.0);
        (1..30).rfold(1.0, |tail, k| 1.0 + ratio(k) * tail) * half / (TAU * size).sqrt() * half
    };
    if order == 1 { value.copysign(x) } else { value }
}

#[test]
fn inverses_undo_their_functions() {
    for x in [-1.5, -0.3, 1e-3, 0.47, 0.48, 1.2] {
        assert!((inverse_erf(libm::erf(x)) / x - 1.0).abs() < 1e-13, "{x}");
    }
    for x in [-1.0, 0.2, 0.5, 3.0, 26.0] {
        assert!((inverse_erfc(libm::erfc(x)) / x - 1.0).abs() < 1e-13, "{x}");
    }
    assert_eq!([inverse_erf(-1.0), inverse_erf(0.0)], [f64::NEG_INFINITY, 0.0]);
    assert!(inverse_erf(1.5).is_nan() && inverse_erfc(2.5).is_nan());
}

#[test]
fn both_series_give_the_integral_that_defines_a_bessel_function() {
    for (order, x) in [(0, 1.0), (1, -2.5), (0, 29.9), (1, 29.9), (0, 30.0), (1, 45.0)] {
        let angles = (0..200).map(|step| TAU * f64::from(step) / 200.0);
        let mean = angles.map(|t| (x * t.cos()).exp() * (f64::from(order) * t).cos()).sum::<f64>() / 200.0;
        assert!((bessel_i(order, x) / mean - 1.0).abs() < 1e-13, "{order} {x}");
    }
}
