//! The dense matrix multiply-accumulate instructions of the gfx9 matrix cores.

use lowtide_ir::def::*;

use super::{LanePattern, MatrixFormat};
use crate::chips::Features;
use crate::intrinsic::{Intrinsic, call};
use crate::llvm::VALUE;

/// Two factors and an accumulator, then the immediates `cbsz`, `abid` and `blgp`.
macro_rules! mfma {
    ($factor:ident -> $sum:ident, $feature:ident) => {
        call(concat!(stringify!($sum), "(", stringify!($factor, $factor, $sum), ", i32!, i32!, i32!)"))
            .needs(Features::$feature)
    };
}

const SCALED: &[Later] = &[
    Later::Immediate("cbsz", 3, MatrixFormat::KIND),
    Later::Immediate("blgp", 4, MatrixFormat::KIND),
    Later::Immediate("opselA", 5, Int32::KIND),
    Later::Immediate("opselB", 7, Int32::KIND),
    Later::Syntax(
        "{arguments}, {cbsz}, {blgp}, {opselA}, {arguments}, {opselB}, {arguments}{attrs} : {signature arguments result}",
    ),
];

ops! {
    Mfma: Intrinsic = [
        MFMA_F32_16X16X16BF16_1K = "rocdl.mfma.f32.16x16x16bf16.1k", mfma!(v4i16 -> v4f32, GFX90A);
        MFMA_F32_16X16X16F16 = "rocdl.mfma.f32.16x16x16f16", mfma!(v4f16 -> v4f32, MAI);
        MFMA_F32_16X16X1F32 = "rocdl.mfma.f32.16x16x1f32", mfma!(f32 -> v16f32, MAI);
        MFMA_F32_16X16X2BF16 = "rocdl.mfma.f32.16x16x2bf16", mfma!(v2i16 -> v16f32, MAI_BEFORE_GFX942);
        MFMA_F32_16X16X32_BF16 = "rocdl.mfma.f32.16x16x32.bf16", mfma!(v8bf16 -> v4f32, GFX950);
        MFMA_F32_16X16X32_BF8_BF8 = "rocdl.mfma.f32.16x16x32.bf8.bf8", mfma!(i64 -> v4f32, FP8_MFMA);
        MFMA_F32_16X16X32_BF8_FP8 = "rocdl.mfma.f32.16x16x32.bf8.fp8", mfma!(i64 -> v4f32, FP8_MFMA);
        MFMA_F32_16X16X32_F16 = "rocdl.mfma.f32.16x16x32.f16", mfma!(v8f16 -> v4f32, GFX950);
        MFMA_F32_16X16X32_FP8_BF8 = "rocdl.mfma.f32.16x16x32.fp8.bf8", mfma!(i64 -> v4f32, FP8_MFMA);
        MFMA_F32_16X16X32_FP8_FP8 = "rocdl.mfma.f32.16x16x32.fp8.fp8", mfma!(i64 -> v4f32, FP8_MFMA);
        MFMA_F32_16X16X4BF16_1K = "rocdl.mfma.f32.16x16x4bf16.1k", mfma!(v4i16 -> v16f32, GFX90A);
        MFMA_F32_16X16X4F16 = "rocdl.mfma.f32.16x16x4f16", mfma!(v4f16 -> v16f32, MAI);
        MFMA_F32_16X16X4F32 = "rocdl.mfma.f32.16x16x4f32", mfma!(f32 -> v4f32, MAI);
        MFMA_F32_16X16X8_XF32 = "rocdl.mfma.f32.16x16x8.xf32", mfma!(v2f32 -> v4f32, XF32);
        MFMA_F32_16X16X8BF16 = "rocdl.mfma.f32.16x16x8bf16", mfma!(v2i16 -> v4f32, MAI_BEFORE_GFX942);
        MFMA_F32_32X32X16_BF16 = "rocdl.mfma.f32.32x32x16.bf16", mfma!(v8bf16 -> v16f32, GFX950);
        MFMA_F32_32X32X16_BF8_BF8 = "rocdl.mfma.f32.32x32x16.bf8.bf8", mfma!(i64 -> v16f32, FP8_MFMA);
        MFMA_F32_32X32X16_BF8_FP8 = "rocdl.mfma.f32.32x32x16.bf8.fp8", mfma!(i64 -> v16f32, FP8_MFMA);
        MFMA_F32_32X32X16_F16 = "rocdl.mfma.f32.32x32x16.f16", mfma!(v8f16 -> v16f32, GFX950);
        MFMA_F32_32X32X16_FP8_BF8 = "rocdl.mfma.f32.32x32x16.fp8.bf8", mfma!(i64 -> v16f32, FP8_MFMA);
        MFMA_F32_32X32X16_FP8_FP8 = "rocdl.mfma.f32.32x32x16.fp8.fp8", mfma!(i64 -> v16f32, FP8_MFMA);
        MFMA_F32_32X32X1F32 = "rocdl.mfma.f32.32x32x1f32", mfma!(f32 -> v32f32, MAI);
        MFMA_F32_32X32X2BF16 = "rocdl.mfma.f32.32x32x2bf16", mfma!(v2i16 -> v32f32, MAI_BEFORE_GFX942);
        MFMA_F32_32X32X2F32 = "rocdl.mfma.f32.32x32x2f32", mfma!(f32 -> v16f32, MAI);
        MFMA_F32_32X32X4_XF32 = "rocdl.mfma.f32.32x32x4.xf32", mfma!(v2f32 -> v16f32, XF32);
        MFMA_F32_32X32X4BF16 = "rocdl.mfma.f32.32x32x4bf16", mfma!(v2i16 -> v16f32, MAI_BEFORE_GFX942);
        MFMA_F32_32X32X4BF16_1K = "rocdl.mfma.f32.32x32x4bf16.1k", mfma!(v4i16 -> v32f32, GFX90A);
        MFMA_F32_32X32X4F16 = "rocdl.mfma.f32.32x32x4f16", mfma!(v4f16 -> v32f32, MAI);
        MFMA_F32_32X32X8BF16_1K = "rocdl.mfma.f32.32x32x8bf16.1k", mfma!(v4i16 -> v16f32, GFX90A);
        MFMA_F32_32X32X8F16 = "rocdl.mfma.f32.32x32x8f16", mfma!(v4f16 -> v16f32, MAI);
        MFMA_F32_4X4X1F32 = "rocdl.mfma.f32.4x4x1f32", mfma!(f32 -> v4f32, MAI);
        MFMA_F32_4X4X2BF16 = "rocdl.mfma.f32.4x4x2bf16", mfma!(v2i16 -> v4f32, MAI_BEFORE_GFX942);
        MFMA_F32_4X4X4BF16_1K = "rocdl.mfma.f32.4x4x4bf16.1k", mfma!(v4i16 -> v4f32, GFX90A);
        MFMA_F32_4X4X4F16 = "rocdl.mfma.f32.4x4x4f16", mfma!(v4f16 -> v4f32, MAI);
        MFMA_F64_16X16X4F64 = "rocdl.mfma.f64.16x16x4f64", mfma!(f64 -> v4f64, GFX90A);
        MFMA_F64_4X4X4F64 = "rocdl.mfma.f64.4x4x4f64", mfma!(f64 -> f64, GFX90A);
        MFMA_I32_16X16X16I8 = "rocdl.mfma.i32.16x16x16i8", mfma!(i32 -> v4i32, MAI_BEFORE_GFX942);
        MFMA_I32_16X16X32_I8 = "rocdl.mfma.i32.16x16x32.i8", mfma!(i64 -> v4i32, GFX942);
        MFMA_I32_16X16X4I8 = "rocdl.mfma.i32.16x16x4i8", mfma!(i32 -> v16i32, MAI);
        MFMA_I32_16X16X64_I8 = "rocdl.mfma.i32.16x16x64.i8", mfma!(v4i32 -> v4i32, GFX950);
        MFMA_I32_32X32X16_I8 = "rocdl.mfma.i32.32x32x16.i8", mfma!(i64 -> v16i32, GFX942);
        MFMA_I32_32X32X32_I8 = "rocdl.mfma.i32.32x32x32.i8", mfma!(v4i32 -> v16i32, GFX950);
        MFMA_I32_32X32X4I8 = "rocdl.mfma.i32.32x32x4i8", mfma!(i32 -> v32i32, MAI);
        MFMA_I32_32X32X8I8 = "rocdl.mfma.i32.32x32x8i8", mfma!(i32 -> v16i32, MAI_BEFORE_GFX942);
        MFMA_I32_4X4X4I8 = "rocdl.mfma.i32.4x4x4i8", mfma!(i32 -> v4i32, MAI);
        MFMA_SCALE_F32_16X16X128_F8F6F4 = "rocdl.mfma.scale.f32.16x16x128.f8f6f4",
            call("v4f32(A, B, v4f32, i32!, i32!, i32!, i32, i32!, i32)").needs(Features::GFX950), later: SCALED;
        MFMA_SCALE_F32_32X32X64_F8F6F4 = "rocdl.mfma.scale.f32.32x32x64.f8f6f4",
            call("v16f32(A, B, v16f32, i32!, i32!, i32!, i32, i32!, i32)").needs(Features::GFX950), later: SCALED;
    ] {
        operands { arguments: Many(VALUE) }
        results { result: One(VALUE) }
        syntax: "{arguments}{attrs} : {signature arguments result}",
        later: &[
            Later::Immediate("cbsz", 3, Int32::KIND),
            Later::Immediate("abid", 4, Int32::KIND),
            Later::Immediate("blgp", 5, LanePattern::KIND),
            Later::Syntax("{arguments}, {cbsz}, {abid}, {blgp}{attrs} : {signature arguments result}"),
        ],
    }
}
