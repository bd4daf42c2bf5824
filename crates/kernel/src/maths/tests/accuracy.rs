//! Measures each function's worst error. With `--nocapture` the tests print what they find.

use std::f64::consts::FRAC_PI_2;

use fastrand::Rng;
use lowtide_targets::llvm::FastMath;
use rayon::prelude::*;

use super::machine::{LANES, Lanes, Program, binade, decode, encode};
use super::references::{EXACT, REFERENCES, Reference};
use super::{CHIPS, FORMATS, special_values};
use crate::Format;
use crate::maths::function;
use crate::maths::real::two_to;

type Input = [f64; 4];

/// In units of the last place of the true value, which is itself rounded for `f64`. A wrong NaN or sign is infinite.
pub fn error(format: Format, got: f64, expected: f64) -> f64 {
    if got.is_nan() || expected.is_nan() {
        return if got.is_nan() == expected.is_nan() { 0.0 } else { f64::INFINITY };
    }
    if got.is_sign_negative() != expected.is_sign_negative() {
        return f64::INFINITY;
    }
    if format == Format::F64 && (got.is_infinite() || expected.is_infinite()) {
        return got.to_bits().abs_diff(expected.to_bits()) as f64;
    }
    // Infinity counts as the next power of two.
    let (end, epsilon, least) = match format {
        Format::F16 => (two_to(16), two_to(-10), two_to(-24)),
        Format::BF16 => (two_to(128), two_to(-7), two_to(-133)),
        Format::F32 => (two_to(128), two_to(-23), two_to(-149)),
        _ => (f64::INFINITY, f64::EPSILON, 0f64.next_up()),
    };
    let unit = binade(expected.abs().min(end / 2.0)) * epsilon;
    (got.abs().min(end) - expected.abs().min(end)).abs() / unit.max(least)
}

/// From the whole range, or from where functions change their method or lose digits.
pub fn random(rng: &mut Rng, format: Format) -> f64 {
    let digits = format.lane().mantissa_bits() as i32;
    let size = match rng.u32(..10) {
        0 | 1 => decode(format, rng.u64(..) & format.ty().mask()),
        2 | 3 => rng.f64(),
        4 | 5 => rng.f64() * 2f64.powi(rng.i32(0..5)),
        6 => rng.f64() * 2f64.powi(rng.i32(-digits..digits)),
        7 => rng.f64() * 2f64.powi(rng.i32(5..12)),
        8 => {
            f64::from(rng.u32(..20) >> rng.u32(..3)) / 2.0
                + (rng.f64() - 0.5) * 2f64.powi(-rng.i32(0..digits))
        }
        _ => (rng.u64(..) >> rng.u32(20..64)) as f64 * FRAC_PI_2,
    };
    decode(format, encode(format, if rng.u32(..3) == 0 { -size } else { size }))
}

/// The special values, in pairs if it takes several, and then so many random inputs.
fn samples(reference: &Reference, format: Format, count: usize) -> impl Iterator<Item = Input> {
    let specials = special_values(format);
    let seconds = if reference.arity == 1 { &specials[..1] } else { &specials[..] };
    let pairs: Vec<_> = specials.iter().flat_map(|&x| seconds.iter().map(move |&y| [x, y, 0.0, x])).collect();
    let mut rng = Rng::with_seed(1);
    let is_power = reference.name == "pow";
    pairs.into_iter().chain((0..count).map(move |_| {
        let mut input = [(); 4].map(|()| random(&mut rng, format));
        // The error grows with the result's exponent, so cover them all.
        if is_power && rng.bool() {
            let power = (rng.f64() * 2.1 - 1.1) * decode(format, 1).log2().abs() / input[0].abs().log2();
            input[1] = decode(format, encode(format, if input[0] < 0.0 { power.round() } else { power }));
        }
        input
    }))
}

fn every(format: Format, stride: usize) -> impl Iterator<Item = Input> {
    (0..=format.ty().mask()).step_by(stride).map(move |bits| [decode(format, bits), 0.0, 0.0, 0.0])
}

/// Gives what is past its limit.
fn measure(reference: &Reference, format: Format, mut inputs: impl Iterator<Item = Input>) -> Vec<String> {
    let Reference { name, arity, limit, value } = *reference;
    let programs = CHIPS.map(|chip| {
        Program::new(chip, &vec![format.ty(); arity], |b, x| function(b, name, format, x, FastMath::NONE))
            .unwrap()
    });
    let mut machines = programs.each_ref().map(Program::machine);
    // For each chip, with exact estimates and with the worst.
    let mut worst = [[(0.0, [0.0; 4], 0.0, 0.0); 2]; 2];
    while let chunk @ [_, ..] = &inputs.by_ref().take(LANES).collect::<Vec<_>>()[..] {
        let column =
            |position: usize| std::array::from_fn(|lane| encode(format, chunk[lane % chunk.len()][position]));
        let arguments: Vec<Lanes> = (0..arity).map(column).collect();
        let expected: Vec<_> = chunk.iter().map(|input| value(&input[..arity])).collect();
        for chip in 0..2 {
            for (number, &skew) in programs[chip].skews.iter().enumerate() {
                machines[chip].run(&arguments, skew);
                for ((input, &expected), &bits) in chunk.iter().zip(&expected).zip(machines[chip].result(0)) {
                    let got = decode(format, bits);
                    let mut error = error(format, got, expected);
                    // Among its zeros there, the error is beside 1.
                    if name == "lgamma" && input[0] < -2.0 && expected.abs() < 1.0 {
                        error = (got - expected).abs() * (1u64 << format.lane().mantissa_bits()) as f64;
                    }
                    let is_limit = |x: f64| x == 0.0 || x.is_infinite();
                    if is_limit(input[0]) && (is_limit(expected) || expected.abs() == 1.0) && error > 0.0 {
                        error = f64::INFINITY;
                    }
                    let worst = &mut worst[chip][number.min(1)];
                    if error > worst.0 || error.is_nan() {
                        *worst = (error, *input, got, expected);
                    }
                }
            }
        }
    }
    let figures = worst.map(|[exact, skewed]| format!("{:.2} {:.2}", exact.0, skewed.0.max(exact.0)));
    println!("{name:12} {format:?}: {} {}, {} {}", CHIPS[0], figures[0], CHIPS[1], figures[1]);
    let mut faults = Vec::new();
    for (chip, worst) in CHIPS.into_iter().zip(worst) {
        for (is_skewed, (error, input, got, expected)) in [false, true].into_iter().zip(worst) {
            // NVIDIA's estimates are themselves allowed more than 2.
            let takes_estimate = chip == CHIPS[0] && ["exp", "exp2", "exp10", "rsqrt"].contains(&name);
            let limit = match format {
                Format::F16 | Format::BF16 if limit > EXACT => 0.51,
                Format::F32 if is_skewed && takes_estimate => 3.0,
                _ => limit,
            };
            if error > limit || error.is_nan() {
                let input = &input[..arity];
                faults.push(format!(
                    "{name}{input:?} in {format:?} on {chip} is {got:?}, not {expected:?}: {error:.2}"
                ));
            }
        }
    }
    faults
}

fn check(measure: impl Fn(&Reference) -> Vec<String> + Sync) {
    let names = std::env::var("LOWTIDE_MATHS_ONLY").ok();
    let is_chosen = |name| names.as_ref().is_none_or(|names| names.split(',').any(|chosen| chosen == name));
    let faults: Vec<_> =
        REFERENCES.par_iter().filter(|reference| is_chosen(reference.name)).flat_map(&measure).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

#[test]
fn samples_are_within_their_limits() {
    let count = setting("LOWTIDE_MATHS_SAMPLES", 256);
    check(|reference| {
        FORMATS.map(|format| measure(reference, format, samples(reference, format, count))).concat()
    });
}

/// No `f32` or `f64` is nearer to a multiple of π / 2 than the first of each.
#[test]
fn huge_angles_keep_their_digits() {
    let angles = [
        (Format::F32, vec![16367173.0 * two_to(72), two_to(16), f32::MAX.into()]),
        (Format::F64, vec![6381956970095103.0 * two_to(797), two_to(945).next_down(), two_to(945), f64::MAX]),
    ];
    check(|reference| {
        let is_circular = ["sin", "cos", "tan"].contains(&reference.name);
        let measured = |(format, angles): &(Format, Vec<f64>)| {
            measure(reference, *format, angles.iter().flat_map(|&angle| [[angle; 4], [-angle; 4]]))
        };
        angles.iter().filter(|_| is_circular).flat_map(measured).collect()
    });
}

#[test]
#[ignore = "slow in a debug build"]
fn all_inputs_of_16_bits_are_within_their_limits() {
    let formats = |reference: &Reference| if reference.arity == 1 { &FORMATS[..2] } else { &[] };
    check(|reference| {
        formats(reference).iter().flat_map(|&format| measure(reference, format, every(format, 1))).collect()
    });
}

/// With a stride of 1 it takes every input, and about an hour for each function.
#[test]
#[ignore = "slow in a debug build"]
fn a_sweep_of_f32_is_within_its_limits() {
    let stride = setting("LOWTIDE_MATHS_STRIDE", 262147);
    check(|reference| match reference.arity {
        1 => measure(reference, Format::F32, every(Format::F32, stride)),
        _ => Vec::new(),
    });
}
