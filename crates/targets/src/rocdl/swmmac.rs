//! The matrix multiply-accumulate instructions of gfx12 whose first factor has two values in every four.

use lowtide_ir::def::*;

use super::dots::{Clamps, ReusesA, ReusesB, SignedA, SignedB, flag};
use super::signatures::gfx1250;
use super::wmma::NUMBERS;
use crate::chips::Features;
use crate::intrinsic::{Intrinsic, call};

const PLAIN: Intrinsic = call("C(A, B, C, I)").needs(Features::WMMA_GFX12);
const INTEGER: Intrinsic = call("C(signA=i1, A, signB=i1, B, C, I, clamp=i1)").needs(Features::WMMA_GFX12);
const LONG: Intrinsic = gfx1250("C(signA=i1, A, signB=i1, B, C, I, reuseA=i1, reuseB=i1)");
const LONG_INTEGER: Intrinsic = gfx1250("C(signA=i1, A, signB=i1, B, C, I, reuseA=i1, reuseB=i1, clamp=i1)");
const SMALL_FLOATS: Intrinsic = gfx1250("C(A, B, C, I, reuseA=i1, reuseB=i1)");

const SIGNS_AND_CLAMP: &[PropDef] =
    &[flag::<SignedA>("signA"), flag::<SignedB>("signB"), flag::<Clamps>("clamp")];
const SIGNS_AND_REUSE: &[PropDef] = &[
    flag::<SignedA>("signA"),
    flag::<SignedB>("signB"),
    flag::<ReusesA>("reuseA"),
    flag::<ReusesB>("reuseB"),
];
const ALL_FLAGS: &[PropDef] = &[
    flag::<SignedA>("signA"),
    flag::<SignedB>("signB"),
    flag::<ReusesA>("reuseA"),
    flag::<ReusesB>("reuseB"),
    flag::<Clamps>("clamp"),
];
const REUSE: &[PropDef] = &[flag::<ReusesA>("reuseA"), flag::<ReusesB>("reuseB")];

ops! {
    /// `positions` says where the values of `a` stand.
    SparseWmma: Intrinsic = [
        SWMMAC_BF16_16X16X32_BF16 = "rocdl.swmmac.bf16.16x16x32.bf16", PLAIN;
        SWMMAC_F16_16X16X32_F16 = "rocdl.swmmac.f16.16x16x32.f16", PLAIN;
        SWMMAC_F32_16X16X32_BF16 = "rocdl.swmmac.f32.16x16x32.bf16", PLAIN;
        SWMMAC_F32_16X16X32_F16 = "rocdl.swmmac.f32.16x16x32.f16", PLAIN;
        SWMMAC_F32_16X16X32_BF8_BF8 = "rocdl.swmmac.f32.16x16x32.bf8.bf8", PLAIN;
        SWMMAC_F32_16X16X32_BF8_FP8 = "rocdl.swmmac.f32.16x16x32.bf8.fp8", PLAIN;
        SWMMAC_F32_16X16X32_FP8_BF8 = "rocdl.swmmac.f32.16x16x32.fp8.bf8", PLAIN;
        SWMMAC_F32_16X16X32_FP8_FP8 = "rocdl.swmmac.f32.16x16x32.fp8.fp8", PLAIN;
        SWMMAC_I32_16X16X32_IU4 = "rocdl.swmmac.i32.16x16x32.iu4", INTEGER, props: SIGNS_AND_CLAMP;
        SWMMAC_I32_16X16X32_IU8 = "rocdl.swmmac.i32.16x16x32.iu8", INTEGER, props: SIGNS_AND_CLAMP;
        SWMMAC_I32_16X16X64_IU4 = "rocdl.swmmac.i32.16x16x64.iu4", INTEGER, props: SIGNS_AND_CLAMP;
        SWMMAC_BF16_16X16X64_BF16 = "rocdl.swmmac.bf16.16x16x64.bf16", LONG, props: SIGNS_AND_REUSE;
        SWMMAC_BF16F32_16X16X64_BF16 = "rocdl.swmmac.bf16f32.16x16x64.bf16", LONG, props: SIGNS_AND_REUSE;
        SWMMAC_F16_16X16X64_F16 = "rocdl.swmmac.f16.16x16x64.f16", LONG, props: SIGNS_AND_REUSE;
        SWMMAC_F32_16X16X64_BF16 = "rocdl.swmmac.f32.16x16x64.bf16", LONG, props: SIGNS_AND_REUSE;
        SWMMAC_F32_16X16X64_F16 = "rocdl.swmmac.f32.16x16x64.f16", LONG, props: SIGNS_AND_REUSE;
        SWMMAC_F16_16X16X128_BF8_BF8 = "rocdl.swmmac.f16.16x16x128.bf8.bf8", SMALL_FLOATS, props: REUSE;
        SWMMAC_F16_16X16X128_BF8_FP8 = "rocdl.swmmac.f16.16x16x128.bf8.fp8", SMALL_FLOATS, props: REUSE;
        SWMMAC_F16_16X16X128_FP8_BF8 = "rocdl.swmmac.f16.16x16x128.fp8.bf8", SMALL_FLOATS, props: REUSE;
        SWMMAC_F16_16X16X128_FP8_FP8 = "rocdl.swmmac.f16.16x16x128.fp8.fp8", SMALL_FLOATS, props: REUSE;
        SWMMAC_F32_16X16X128_BF8_BF8 = "rocdl.swmmac.f32.16x16x128.bf8.bf8", SMALL_FLOATS, props: REUSE;
        SWMMAC_F32_16X16X128_BF8_FP8 = "rocdl.swmmac.f32.16x16x128.bf8.fp8", SMALL_FLOATS, props: REUSE;
        SWMMAC_F32_16X16X128_FP8_BF8 = "rocdl.swmmac.f32.16x16x128.fp8.bf8", SMALL_FLOATS, props: REUSE;
        SWMMAC_F32_16X16X128_FP8_FP8 = "rocdl.swmmac.f32.16x16x128.fp8.fp8", SMALL_FLOATS, props: REUSE;
        SWMMAC_I32_16X16X128_IU8 = "rocdl.swmmac.i32.16x16x128.iu8", LONG_INTEGER, props: ALL_FLAGS;
    ] {
        operands { a: One(NUMBERS), b: One(NUMBERS), c: One(NUMBERS), positions: One(NUMBERS) }
        results { result: One(NUMBERS) }
        syntax: "{operands}{attrs} : {signature operands result}",
        later: &[Later::New],
    }
}
