//! The values of the ops and flags that came after MLIR 22.

use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float, Round};

use crate::routes::{Number, Table, WAYS, rows};

const I1: Number = Number("i1", 1);
const I32: Number = Number("i32", 32);
const F32: Number = Number("f32", 32);
const WORDS: [u128; 7] = [0, 1, 0xF0F0, 0x1234_5678, 0x7FFF_FFFF, 0x8000_0000, 0xFFFF_FFFF];

const DIRECTIONS: [(&str, Round); 4] = [
    ("downward", Round::TowardNegative),
    ("upward", Round::TowardPositive),
    ("toward_zero", Round::TowardZero),
    ("to_nearest_away", Round::NearestTiesToAway),
];

/// Values whose sums and products overflow, underflow, cancel, tie and lose bits.
fn edges<F: Float>() -> Vec<u128> {
    let third = (F::from_u128(1).value / F::from_u128(3).value).value;
    let half_of_last_bit = F::from_u128(1).value.scalbn(-(F::PRECISION as i32));
    let sizes = [
        F::ZERO,
        F::SMALLEST,
        F::smallest_normalized(),
        half_of_last_bit,
        third,
        F::from_u128(1).value,
        F::largest(),
    ];
    let others = [-F::SMALLEST.next_up().value, -third, -F::from_u128(7).value, F::INFINITY];
    sizes.into_iter().chain(others).map(F::to_bits).collect()
}

fn check<F: Float, const N: usize>(ops: &str, ty: Number, meaning: impl Fn([F; N]) -> F) {
    let edges = edges::<F>();
    let some: Vec<_> = edges.iter().copied().step_by(if N > 2 { 2 } else { 1 }).collect();
    let rows = rows([&some[..]; N], |bits| Some(meaning(bits.map(F::from_bits)).to_bits()));
    let agree =
        |found, wanted| found == wanted || F::from_bits(found).is_nan() && F::from_bits(wanted).is_nan();
    Table { ops, operands: [ty; N], result: ty, rows }.check_by(&[WAYS[0], WAYS[4]], agree);
}

fn check_directions<F: Float>(ty: Number) {
    let is_narrow = ty.1 < 64;
    for (word, round) in DIRECTIONS.into_iter().take(if is_narrow { 4 } else { 3 }) {
        let binary = |name: &str| format!("%r = arith.{name} %a, %b {word} : {{R}}");
        check(&binary("addf"), ty, |[a, b]: [F; 2]| a.add_r(b, round).value);
        check(&binary("subf"), ty, |[a, b]: [F; 2]| a.sub_r(b, round).value);
        check(&binary("mulf"), ty, |[a, b]: [F; 2]| a.mul_r(b, round).value);
        check(&binary("divf"), ty, |[a, b]: [F; 2]| a.div_r(b, round).value);
        if is_narrow {
            let fused = format!("%r = math.fma %a, %b, %c {word} : {{R}}");
            check(&fused, ty, |[a, b, c]: [F; 3]| a.mul_add_r(b, c, round).value);
        }
    }
}

#[test]
fn arithmetic_rounds_in_each_direction() {
    check_directions::<Half>(Number("f16", 16));
    check_directions::<BFloat>(Number("bf16", 16));
    check_directions::<Single>(F32);
    check_directions::<Double>(Number("f64", 64));
}

#[test]
fn a_denormal_is_flushed_to_its_own_zero() {
    let flush = |[a]: [Single; 1]| if a.is_denormal() { Single::ZERO.copy_sign(a) } else { a };
    check("%r = arith.flush_denormals %a : {R}", F32, flush);
}

#[test]
fn maximumnumf_ignores_nan_and_orders_zeros() {
    let [zero, negative_zero, one, nan] = [0.0, -0.0, 1.0, f32::NAN].map(|value| u128::from(value.to_bits()));
    let rows = vec![
        ([zero, negative_zero], zero),
        ([negative_zero, zero], zero),
        ([nan, one], one),
        ([one, nan], one),
    ];
    Table { ops: "%r = arith.maximumnumf %a, %b : {R}", operands: [F32; 2], result: F32, rows }.check();
}

#[test]
fn convertf_rounds_once() {
    let rows = vec![([0x3C01], 0x3F80), ([0x3C05], 0x3F81), ([0x7C00], 0x7F80), ([0x8001], 0xB380)];
    let operands = [Number("f16", 16)];
    Table { ops: "%r = arith.convertf %a : {A} to {R}", operands, result: Number("bf16", 16), rows }.check();
}

#[test]
fn integers_that_llvm_22_has_no_intrinsic_for() {
    let pairs = |mask: u128| (0..32).filter(move |bit| mask >> bit & 1 == 1).zip(0..);
    type Meaning<'a> = &'a dyn Fn(u128, u128) -> u128;
    let meanings: [(&str, Meaning<'_>); 4] = [
        ("umulh", &|a, b| (a * b) >> 32),
        ("smulh", &|a, b| I32.bits((I32.signed(a) * I32.signed(b)) >> 32)),
        ("pdep", &|a, b| pairs(b).map(|(masked, low)| (a >> low & 1) << masked).sum()),
        ("pext", &|a, b| pairs(b).map(|(masked, low)| (a >> masked & 1) << low).sum()),
    ];
    for (name, meaning) in meanings {
        let ops = &format!("%r = llvm.intr.{name}(%a, %b) : ({{A}}, {{B}}) -> {{R}}");
        let rows = rows([&WORDS[..]; 2], |[a, b]| Some(meaning(a, b)));
        Table { ops, operands: [I32; 2], result: I32, rows }.check();
    }
    let rows = rows([&WORDS[..]; 2], |[a, b]| Some((a < b).into()));
    Table { ops: "%d, %r = arith.subui_extended %a, %b : {A}, {R}", operands: [I32; 2], result: I1, rows }
        .check();
}

#[test]
fn a_ballot_has_a_bit_for_each_lane() {
    let body = "%two = arith.constant 2 : i32
        %below = arith.cmpi ult, %t, %two : i32
        gpu.barrier scope <subgroup>
        %wide = gpu.ballot %below : i64
        %r = arith.trunci %wide : i64 to i32";
    ["gfx942", "gfx1100", "sm_80"]
        .into_iter()
        .for_each(|chip| crate::assert_per_thread(chip, 32, body, |_| 3));
}

#[test]
fn indices_are_split_and_joined_lane_by_lane() {
    let body = "%many = vector.broadcast %thread : index to vector<2x2xindex>
        %digits:2 = affine.delinearize_index %many into (4, 5) : vector<2x2xindex>, vector<2x2xindex>
        %joined = affine.linearize_index [%digits#1, %digits#0] by (5, 100) : vector<2x2xindex>
        %one = vector.extract %joined[1, 1] : index from vector<2x2xindex>
        %r = arith.index_cast %one : index to i32";
    crate::assert_per_thread("gfx942", 20, body, |thread| thread % 5 * 100 + thread / 5);
}
