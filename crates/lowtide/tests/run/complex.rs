//! Complex functions at the edges of their range, from `run` alone and after the passes.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, LN_2, PI, SQRT_2};

use lowtide::{Argument, Buffer, Launch, RunOptions, Source};

use crate::common::{LOWTIDE, succeed};

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;
const MAX: f64 = f64::MAX;
const LEAST: f64 = 5e-324;

type Pair = [f64; 2];

/// `body` computes `%r` from `%z` and `%w`. All have the type `!c`, which is `complex<f64>`.
fn check(body: &str, rows: &[[Pair; 3]]) {
    let text = format!(
        "!c = complex<f64>
         gpu.module @m {{ gpu.func @k(%data: memref<?x!c>) kernel {{
           %row = gpu.thread_id x
           %first = affine.apply affine_map<()[n] -> (2 * n)>()[%row]
           %second = affine.apply affine_map<()[n] -> (2 * n + 1)>()[%row]
           %z = memref.load %data[%first] : memref<?x!c>
           %w = memref.load %data[%second] : memref<?x!c>
           {body}
           memref.store %r, %data[%first] : memref<?x!c>
           gpu.return
         }} }}"
    );
    let lowered =
        succeed(LOWTIDE, &["opt", "--convert-complex-to-standard", "--convert-complex-to-llvm"], &text);
    assert!(!lowered.contains("= complex."), "{lowered}");
    let launch = Launch::new("k").block([rows.len() as u32, 1, 1]);
    for (chip, text) in [("sm_90", &text), ("gfx942", &text), ("sm_90", &lowered)] {
        let mut bytes: Vec<u8> =
            rows.iter().flat_map(|row| row[..2].concat()).flat_map(f64::to_le_bytes).collect();
        let options = RunOptions::new().target(chip.parse().unwrap());
        let source = Source::new("k.mlir", text.clone());
        lowtide::run(&source, &launch, &mut [Argument::Buffer(Buffer::from_bytes(&mut bytes, 16))], &options)
            .unwrap();
        let data: Vec<f64> =
            bytes.chunks(8).map(|part| f64::from_le_bytes(part.try_into().unwrap())).collect();
        for ([z, w, wanted], found) in rows.iter().zip(data.chunks(4)) {
            let is_right = wanted.iter().zip(found).all(|(&wanted, &found)| agree(wanted, found));
            assert!(is_right, "{chip}: {body} of {z:?} and {w:?} is {wanted:?}, not {:?}", &found[..2]);
        }
    }
}

fn agree(wanted: f64, found: f64) -> bool {
    let is_near = wanted.is_normal() && (found / wanted - 1.0).abs() < 1e-13;
    is_near || wanted.to_bits() == found.to_bits() || (wanted.is_nan() && found.is_nan())
}

fn check_unary(name: &str, rows: &[[Pair; 2]]) {
    let rows: Vec<_> = rows.iter().map(|&[z, wanted]| [z, z, wanted]).collect();
    check(&format!("%r = complex.{name} %z : !c"), &rows);
}

#[test]
fn a_quotient_overflows_only_if_its_result_does() {
    check(
        "%r = complex.div %z, %w : !c",
        &[
            [[1.0, 2.0], [3.0, 4.0], [0.44, 0.08]],
            [[MAX, MAX], [MAX, MAX], [1.0, 0.0]],
            [[3.0 * LEAST, LEAST], [LEAST, 2.0 * LEAST], [1.0, -1.0]],
            [[1.0, -1.0], [0.0, 0.0], [INF, -INF]],
            [[INF, NAN], [2.0, 1.0], [INF, -INF]],
            [[1.0, 2.0], [-INF, INF], [0.0, -0.0]],
            [[0.0, 0.0], [0.0, 0.0], [NAN, NAN]],
        ],
    );
}

#[test]
fn sizes_and_angles() {
    check(
        "%0 = complex.abs %z : !c\n %1 = complex.angle %w : !c\n %r = complex.create %0, %1 : !c",
        &[
            [[3e300, -4e300], [-1.0, -0.0], [5e300, -PI]],
            [[3.0 * LEAST, 4.0 * LEAST], [INF, INF], [5.0 * LEAST, FRAC_PI_4]],
            [[NAN, -INF], [0.0, -0.0], [INF, -0.0]],
        ],
    );
    check_unary(
        "sign",
        &[
            [[MAX, -MAX], [SQRT_2 / 2.0, -SQRT_2 / 2.0]],
            [[0.0, -0.0], [0.0, -0.0]],
            [[-INF, 1.0], [-1.0, 0.0]],
        ],
    );
}

#[test]
fn roots_keep_to_their_side_of_the_cut() {
    check_unary(
        "sqrt",
        &[
            [[-4.0, -0.0], [0.0, -2.0]],
            [[-0.0, 0.0], [0.0, 0.0]],
            [[0.0, MAX], [(MAX / 2.0).sqrt(); 2]],
            [[4.0 * LEAST, 0.0], [2.0 * LEAST.sqrt(), 0.0]],
            [[NAN, -INF], [INF, -INF]],
            [[-INF, 1.0], [0.0, INF]],
        ],
    );
    check_unary("rsqrt", &[[[3.0, 4.0], [0.4, -0.2]], [[INF, 1.0], [0.0, -0.0]], [[0.0, 0.0], [INF, NAN]]]);
}

#[test]
fn exponentials_and_logarithms() {
    let steep = |x: f64, turn: f64| (x / 2.0).exp() * turn * (x / 2.0).exp();
    check_unary(
        "exp",
        &[
            [[710.0, FRAC_PI_4], [steep(710.0, SQRT_2 / 2.0); 2]],
            [[INF, -0.0], [INF, -0.0]],
            [[INF, NAN], [INF, NAN]],
            [[-INF, 2.0], [-0.0, 0.0]],
            [[NAN, 0.0], [NAN, 0.0]],
        ],
    );
    check_unary(
        "expm1",
        &[[[1e-20, 1e-20], [1e-20, 1e-20]], [[0.0, 1e-20], [-5e-41, 1e-20]], [[-INF, 0.0], [-1.0, 0.0]]],
    );
    check_unary(
        "log",
        &[
            [[MAX, MAX], [MAX.ln() + LN_2 / 2.0, FRAC_PI_4]],
            [[1.0, 1e-20], [5e-41, 1e-20]],
            [[-0.0, -0.0], [-INF, -PI]],
            [[NAN, INF], [INF, NAN]],
        ],
    );
    check_unary(
        "log1p",
        &[[[1e-20, -1e-20], [1e-20, -1e-20]], [[-1.0, 0.0], [-INF, 0.0]], [[-1.0, 2.0], [LN_2, FRAC_PI_2]]],
    );
}

#[test]
fn circular_and_hyperbolic_functions() {
    check_unary(
        "sin",
        &[[[1.0, 2.0], [1f64.sin() * 2f64.cosh(), 1f64.cos() * 2f64.sinh()]], [[-0.0, INF], [-0.0, INF]]],
    );
    check_unary("cos", &[[[0.0, 710.0], [710f64.cosh(), -0.0]], [[0.0, -INF], [INF, 0.0]]]);
    check_unary("tan", &[[[1.0, 0.0], [1f64.tan(), 0.0]], [[1.0, -1000.0], [0.0, -1.0]]]);
    check_unary(
        "tanh",
        &[
            [[30.0, FRAC_PI_4], [1.0, 2.0 * (-60f64).exp()]],
            [[-INF, 2.0], [-1.0, -0.0]],
            [[NAN, -0.0], [NAN, -0.0]],
        ],
    );
    check(
        "%0 = complex.atan2 %z, %w : !c\n %1 = complex.re %0 : !c\n %r = complex.create %1, %1 : !c",
        &[[[1e300, 0.0], [-1e300, 0.0], [3.0 * FRAC_PI_4; 2]]],
    );
}

#[test]
fn powers() {
    check(
        "%r = complex.pow %z, %w : !c",
        &[
            [[0.0, 1.0], [0.0, 1.0], [(-FRAC_PI_2).exp(), 0.0]],
            [[NAN, NAN], [0.0, 0.0], [1.0, 0.0]],
            [[0.0, 0.0], [2.0, 0.0], [0.0, 0.0]],
            [[INF, 0.0], [2.0, 0.0], [INF, 0.0]],
        ],
    );
    check(
        "%x = complex.re %w : !c\n %n = arith.fptosi %x : f64 to i8\n %r = complex.powi %z, %n : !c, i8",
        &[
            [[1.0, 1.0], [5.0, 0.0], [-4.0, -4.0]],
            [[2.0, 0.0], [-128.0, 0.0], [0.5f64.powi(128), 0.0]],
            [[INF, 1.0], [1.0, 0.0], [INF, 1.0]],
            [[NAN, 1.0], [0.0, 0.0], [1.0, 0.0]],
        ],
    );
}

#[test]
fn narrow_parts_do_not_overflow_on_the_way() {
    for part in ["f32", "bf16", "f16", "f8E5M2"] {
        let body = format!(
            "%x = complex.re %z : !c
             %narrow = arith.truncf %x : f64 to {part}
             %pair = complex.create %narrow, %narrow : complex<{part}>
             %one = complex.div %pair, %pair : complex<{part}>
             %size = complex.abs %one : complex<{part}>
             %wide = arith.extf %size : {part} to f64
             %r = complex.create %wide, %x : !c"
        );
        let large = if matches!(part, "f32" | "bf16") { 3e38 } else { 57344.0 };
        check(&body, &[[[large, 0.0], [0.0; 2], [1.0, large]]]);
    }
}

#[test]
fn an_integer_power_may_stand_where_only_one_block_can() {
    let body = "%c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %c2 = arith.constant 2 : index
        %n = arith.constant 3 : i32
        %r = scf.for %i = %c0 to %c2 step %c1 iter_args(%base = %z) -> !c {
          %cube = complex.powi %base, %n : !c, i32
          scf.yield %cube : !c
        }";
    check(body, &[[[1.0, 1.0], [0.0; 2], [16.0, 16.0]]]);
}
