//! The matrix multiply-accumulate instructions whose first factor has two values in every four.

use lowtide_ir::def::*;

use crate::chips::Features;
use crate::intrinsic::{Intrinsic, call};
use crate::llvm::VALUE;

/// Two factors, an accumulator and the positions of the values, then the immediates `cbsz` and `abid`.
macro_rules! smfmac {
    ($sparse:ident, $dense:ident -> $sum:ident, $feature:ident) => {
        call(concat!(stringify!($sum), "(", stringify!($sparse, $dense, $sum), ", i32, i32!, i32!)"))
            .needs(Features::$feature)
    };
}

ops! {
    SparseMfma: Intrinsic = [
        SMFMAC_F32_16X16X128_BF8_BF8 = "rocdl.smfmac.f32.16x16x128.bf8.bf8", smfmac!(v4i32, v8i32 -> v4f32, GFX950);
        SMFMAC_F32_16X16X128_BF8_FP8 = "rocdl.smfmac.f32.16x16x128.bf8.fp8", smfmac!(v4i32, v8i32 -> v4f32, GFX950);
        SMFMAC_F32_16X16X128_FP8_BF8 = "rocdl.smfmac.f32.16x16x128.fp8.bf8", smfmac!(v4i32, v8i32 -> v4f32, GFX950);
        SMFMAC_F32_16X16X128_FP8_FP8 = "rocdl.smfmac.f32.16x16x128.fp8.fp8", smfmac!(v4i32, v8i32 -> v4f32, GFX950);
        SMFMAC_F32_16X16X32_BF16 = "rocdl.smfmac.f32.16x16x32.bf16", smfmac!(v4i16, v8i16 -> v4f32, GFX942);
        SMFMAC_F32_16X16X32_F16 = "rocdl.smfmac.f32.16x16x32.f16", smfmac!(v4f16, v8f16 -> v4f32, GFX942);
        SMFMAC_F32_16X16X64_BF16 = "rocdl.smfmac.f32.16x16x64.bf16", smfmac!(v8bf16, v16bf16 -> v4f32, GFX950);
        SMFMAC_F32_16X16X64_BF8_BF8 = "rocdl.smfmac.f32.16x16x64.bf8.bf8", smfmac!(v2i32, v4i32 -> v4f32, FP8_MFMA);
        SMFMAC_F32_16X16X64_BF8_FP8 = "rocdl.smfmac.f32.16x16x64.bf8.fp8", smfmac!(v2i32, v4i32 -> v4f32, FP8_MFMA);
        SMFMAC_F32_16X16X64_F16 = "rocdl.smfmac.f32.16x16x64.f16", smfmac!(v8f16, v16f16 -> v4f32, GFX950);
        SMFMAC_F32_16X16X64_FP8_BF8 = "rocdl.smfmac.f32.16x16x64.fp8.bf8", smfmac!(v2i32, v4i32 -> v4f32, FP8_MFMA);
        SMFMAC_F32_16X16X64_FP8_FP8 = "rocdl.smfmac.f32.16x16x64.fp8.fp8", smfmac!(v2i32, v4i32 -> v4f32, FP8_MFMA);
        SMFMAC_F32_32X32X16_BF16 = "rocdl.smfmac.f32.32x32x16.bf16", smfmac!(v4i16, v8i16 -> v16f32, GFX942);
        SMFMAC_F32_32X32X16_F16 = "rocdl.smfmac.f32.32x32x16.f16", smfmac!(v4f16, v8f16 -> v16f32, GFX942);
        SMFMAC_F32_32X32X32_BF16 = "rocdl.smfmac.f32.32x32x32.bf16", smfmac!(v8bf16, v16bf16 -> v16f32, GFX950);
        SMFMAC_F32_32X32X32_BF8_BF8 = "rocdl.smfmac.f32.32x32x32.bf8.bf8", smfmac!(v2i32, v4i32 -> v16f32, FP8_MFMA);
        SMFMAC_F32_32X32X32_BF8_FP8 = "rocdl.smfmac.f32.32x32x32.bf8.fp8", smfmac!(v2i32, v4i32 -> v16f32, FP8_MFMA);
        SMFMAC_F32_32X32X32_F16 = "rocdl.smfmac.f32.32x32x32.f16", smfmac!(v8f16, v16f16 -> v16f32, GFX950);
        SMFMAC_F32_32X32X32_FP8_BF8 = "rocdl.smfmac.f32.32x32x32.fp8.bf8", smfmac!(v2i32, v4i32 -> v16f32, FP8_MFMA);
        SMFMAC_F32_32X32X32_FP8_FP8 = "rocdl.smfmac.f32.32x32x32.fp8.fp8", smfmac!(v2i32, v4i32 -> v16f32, FP8_MFMA);
        SMFMAC_F32_32X32X64_BF8_BF8 = "rocdl.smfmac.f32.32x32x64.bf8.bf8", smfmac!(v4i32, v8i32 -> v16f32, GFX950);
        SMFMAC_F32_32X32X64_BF8_FP8 = "rocdl.smfmac.f32.32x32x64.bf8.fp8", smfmac!(v4i32, v8i32 -> v16f32, GFX950);
        SMFMAC_F32_32X32X64_FP8_BF8 = "rocdl.smfmac.f32.32x32x64.fp8.bf8", smfmac!(v4i32, v8i32 -> v16f32, GFX950);
        SMFMAC_F32_32X32X64_FP8_FP8 = "rocdl.smfmac.f32.32x32x64.fp8.fp8", smfmac!(v4i32, v8i32 -> v16f32, GFX950);
        SMFMAC_I32_16X16X128_I8 = "rocdl.smfmac.i32.16x16x128.i8", smfmac!(v4i32, v8i32 -> v4i32, GFX950);
        SMFMAC_I32_16X16X64_I8 = "rocdl.smfmac.i32.16x16x64.i8", smfmac!(v2i32, v4i32 -> v4i32, GFX942);
        SMFMAC_I32_32X32X32_I8 = "rocdl.smfmac.i32.32x32x32.i8", smfmac!(v2i32, v4i32 -> v16i32, GFX942);
        SMFMAC_I32_32X32X64_I8 = "rocdl.smfmac.i32.32x32x64.i8", smfmac!(v4i32, v8i32 -> v16i32, GFX950);
    ] {
        operands { arguments: Many(VALUE) }
        results { result: One(VALUE) }
        syntax: "{arguments}{attrs} : {signature arguments result}",
        later: &[
            Later::Immediate("cbsz", 4, Int32::KIND),
            Later::Immediate("abid", 5, Int32::KIND),
            Later::Syntax("{arguments}, {cbsz}, {abid}{attrs} : {signature arguments result}"),
        ],
    }
}
