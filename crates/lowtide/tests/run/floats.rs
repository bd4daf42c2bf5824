//! NaN, signed zero, rounding and neutral elements, against Rust's `f64`.

use std::sync::LazyLock;

use crate::routes::{Number, Table, WAYS, rows};

const FLOATS: [Number; 4] = [Number("f16", 16), Number("bf16", 16), Number("f32", 32), Number("f64", 64)];
const INFINITY: f64 = f64::INFINITY;
const SPECIAL: [f64; 8] = [0.0, -0.0, 1.5, -2.5, -3.0, INFINITY, -INFINITY, f64::NAN];

/// The values of `f16` from zero to infinity, in the order of their bits.
static HALVES: LazyLock<Vec<f64>> = LazyLock::new(|| {
    let size = |bits: i32| {
        f64::from((bits & 0x3FF) + (bits >> 10).min(1) * 0x400) * 2f64.powi((bits >> 10).max(1) - 25)
    };
    (0..0x7C00).map(size).chain([INFINITY]).collect()
});

/// A format of 16 bits must hold the value exactly.
fn encode(ty: Number, value: f64) -> u128 {
    match ty.0 {
        "f16" if value.is_nan() => 0x7E00,
        "f16" => {
            HALVES.partition_point(|&size| size < value.abs()) as u128
                | u128::from(value.is_sign_negative()) << 15
        }
        "bf16" => encode(FLOATS[2], value) >> 16,
        "f32" => (value as f32).to_bits().into(),
        _ => value.to_bits().into(),
    }
}

fn decode(ty: Number, bits: u128) -> f64 {
    match ty.0 {
        "f16" => HALVES.get(bits as usize & 0x7FFF).unwrap_or(&f64::NAN) * [1.0, -1.0][bits as usize >> 15],
        "bf16" => decode(FLOATS[2], bits << 16),
        "f32" => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits as u64),
    }
}

/// Any NaN will do for another, but a zero must have its sign.
fn check<const N: usize>(ops: &str, operands: [Number; N], result: Number, rows: Vec<([u128; N], u128)>) {
    let is_nan = |bits| decode(result, bits).is_nan();
    Table { ops, operands, result, rows }
        .check_by(&WAYS, |found, wanted| found == wanted || (is_nan(found) && is_nan(wanted)));
}

fn check_special<const N: usize>(ops: &str, ty: Number, meaning: impl Fn([f64; N]) -> Option<f64>) {
    let compute = |bits: [u128; N]| Some(encode(ty, meaning(bits.map(|bits| decode(ty, bits)))?));
    check(ops, [ty; N], ty, rows([&SPECIAL.map(|value| encode(ty, value))[..]; N], compute));
}

fn maximum(a: f64, b: f64) -> f64 {
    if a.is_nan() || a > b || (a == b && b.is_sign_negative()) { a } else { b }
}

type Meaning = fn(f64, f64) -> Option<f64>;

/// The op, the kind of reduction, and the result. Which of two zeros `maxnumf` picks is left open.
const COMBINERS: [(&str, &str, Meaning); 6] = [
    ("addf", "add", |a, b| Some(a + b)),
    ("mulf", "mul", |a, b| Some(a * b)),
    ("maximumf", "maximumf", |a, b| Some(maximum(a, b))),
    ("minimumf", "minimumf", |a, b| Some(-maximum(-a, -b))),
    ("maxnumf", "maxnumf", |a, b| (a != 0.0 || b != 0.0).then(|| a.max(b))),
    ("minnumf", "minnumf", |a, b| (a != 0.0 || b != 0.0).then(|| a.min(b))),
];

#[test]
fn nan_and_the_zeros_in_arithmetic() {
    let roundings = [
        ("round", f64::round as fn(_) -> _),
        ("roundeven", f64::round_ties_even),
        ("trunc", f64::trunc),
        ("ceil", f64::ceil),
        ("floor", f64::floor),
    ];
    for ty in FLOATS {
        for (name, _, meaning) in COMBINERS {
            check_special(&format!("%r = arith.{name} %a, %b : {{A}}"), ty, |[a, b]| meaning(a, b));
        }
        check_special("%r = arith.remf %a, %b : {A}", ty, |[a, b]| Some(a % b));
        for (name, meaning) in roundings {
            check_special(&format!("%r = math.{name} %a : {{A}}"), ty, |[a]| Some(meaning(a)));
        }
    }
}

#[test]
fn lanes_that_are_masked_off_and_empty_loops_are_neutral() {
    for ((op, kind, meaning), ty) in
        COMBINERS.into_iter().flat_map(|combiner| [FLOATS[0], FLOATS[3]].map(|ty| (combiner, ty)))
    {
        let element = ty.0;
        let row = format!("vector<4x{}>", ty.0);
        let masked = format!(
            "%other = arith.constant 64.0 : {element}
             %lanes = vector.from_elements %other, %a, %other, %b : {row}
             %mask = arith.constant dense<[false, true, false, true]> : vector<4xi1>
             %r = vector.mask %mask {{ vector.reduction <{kind}>, %lanes : {row} into {element} }} : vector<4xi1> -> {element}"
        );
        let empty = format!(
            "%none = affine.parallel (%i) = (0) to (0) reduce (\"{op}\") -> {element} {{ affine.yield %a : {element} }}
             %first = arith.{op} %none, %a : {element}
             %r = arith.{op} %first, %b : {element}"
        );
        for ops in [masked, empty] {
            check_special(&ops, ty, |[a, b]| meaning(a, b));
        }
    }
}

#[test]
fn narrowing_rounds_in_the_direction_asked() {
    let wide = FLOATS[3];
    let narrow = FLOATS[0];
    let values = [2049.0, 2051.0, 2049.000001, 2048.0, 65505.0, 65520.0, 1e30, 1e-7];
    let values = values.map(|size| [size, -size].map(|value| encode(wide, value)));
    for mode in ["to_nearest_even", "downward", "upward", "toward_zero", "to_nearest_away"] {
        let round = |[bits]: [u128; 1]| {
            let value = decode(wide, bits);
            let at = HALVES.partition_point(|&size| size <= value.abs());
            let inner = HALVES[at - 1];
            let outer = HALVES[at];
            let middle = (inner + outer.min(65536.0)) / 2.0;
            let goes_out = value.abs() > inner
                && match mode {
                    "downward" => value < 0.0,
                    "upward" => value > 0.0,
                    "toward_zero" => false,
                    _ => {
                        value.abs() > middle
                            || (value.abs() == middle && (mode == "to_nearest_away" || at % 2 == 0))
                    }
                };
            Some(encode(narrow, (if goes_out { outer } else { inner }).copysign(value)))
        };
        let rows = rows([values.as_flattened()], round);
        check(&format!("%r = arith.truncf %a {mode} : {{A}} to {{R}}"), [wide], narrow, rows.clone());
        let by_one = rows.into_iter().map(|([value], rounded)| ([value, 127], rounded)).collect();
        let ops = format!("%r = arith.scaling_truncf %a, %b {mode} : {{A}}, {{B}} to {{R}}");
        check(&ops, [wide, Number("f8E8M0FNU", 8)], narrow, by_one);
    }
}

#[test]
fn a_power_keeps_every_bit_of_its_exponent() {
    for (ty, power) in
        FLOATS.into_iter().zip([Number("i64", 64), Number("i8", 8), Number("index", 64), Number("i128", 128)])
    {
        let powers = [0, 3, -2, 1 << 32, (1 << 62) + 1, -(1 << 31) - 1].map(|value| power.bits(value));
        let rows =
            rows([&[-1.0, 0.5, -2.0, -0.0].map(|base| encode(ty, base)), &powers], |[base, exponent]| {
                let base = decode(ty, base);
                let exponent = power.signed(exponent);
                Some(encode(
                    ty,
                    base.abs().powf(exponent as f64).copysign(if exponent % 2 == 0 { 1.0 } else { base }),
                ))
            });
        check("%r = math.fpowi %a, %b : {A}, {B}", [ty, power], ty, rows);
    }
}

#[test]
fn wide_integers_become_floats_with_one_rounding() {
    let int = Number("i64", 64);
    let single = FLOATS[2];
    let values = [i64::MIN, i64::MAX, -1, (1 << 60) + (1 << 36) + 1, (1 << 32) + 1]
        .map(|value| int.bits(value.into()));
    let table = |convert: fn(u128) -> f32| rows([&values], |[bits]| Some(convert(bits).to_bits().into()));
    check("%r = arith.sitofp %a : {A} to {R}", [int], single, table(|bits| bits as i64 as f32));
    check("%r = arith.uitofp %a : {A} to {R}", [int], single, table(|bits| bits as f32));
}

#[test]
fn small_floats_are_judged_in_their_own_format() {
    let all: Vec<_> = (0..128).collect();
    let flag = Number("i1", 1);
    for (name, normal) in [("f8E4M3FN", 8..0x7F), ("f8E5M2", 4..0x7C)] {
        let rows = rows([&all], |[bits]| Some(normal.contains(&bits).into()));
        Table { ops: "%r = math.isnormal %a : {A}", operands: [Number(name, 8)], result: flag, rows }.check();
    }
    // With no infinity or NaN to start from, a maximum starts from the least value.
    for (name, width, least) in [("f8E4M3FN", 8, 0xFE), ("f4E2M1FN", 4, 0xF)] {
        let ops = &format!(
            "%r = affine.parallel (%i) = (0) to (2) reduce (\"maximumf\") -> {name} {{ affine.yield %a : {name} }}"
        );
        let ty = Number(name, width);
        let rows = vec![([1], 1), ([least], least)];
        Table { ops, operands: [ty], result: ty, rows }.check();
    }
    // A scale is an exponent alone, whether or not the cast is folded.
    let rows = rows([&[1.0, 1.5, 1.9, -3.0, 0.3].map(|value| encode(FLOATS[2], value))], |[bits]| {
        Some(bits >> 23 & 0xFF)
    });
    Table {
        ops: "%r = arith.truncf %a : {A} to {R}",
        operands: [FLOATS[2]],
        result: Number("f8E8M0FNU", 8),
        rows,
    }
    .check();
}

#[test]
fn a_multiplication_is_rounded_before_it_is_added() {
    let body = "%odd = arith.constant 4097 : i32
        %sum = arith.addi %t, %odd : i32
        %x = arith.sitofp %sum : i32 to f32
        %base = arith.constant -16777216.0 : f32
        %square = arith.mulf %x, %x : f32
        %rest = arith.addf %square, %base : f32
        %r = arith.fptosi %rest : f32 to i32";
    let expected: Vec<_> = (4097..4129).map(|x| (x * x) as f32 as i32 - (1 << 24)).collect();
    assert_eq!(crate::per_thread("sm_90", 32, body), expected);
}
