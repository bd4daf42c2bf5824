//! The matrix multiply-accumulate instructions of gfx11 and gfx12.

use lowtide_ir::def::*;

use super::dots::{Clamps, ReusesA, ReusesB, SignedA, SignedB, UpperHalf};
use super::signatures::gfx1250;
use super::{AccumulatorModifier, MatrixFormat, ScaleFormat, ScaleRow};
use crate::chips::Features;
use crate::intrinsic::{Intrinsic, call};

pub(super) const NUMBERS: Constraint = Is("a number or a 1-D vector of numbers", |cx, ty| {
    ty.rank(cx) <= 1 && crate::llvm::lane_type(cx, ty).bit_width(cx).is_some()
});
const AS_A_LIST: &str = "{operands}{attrs} : {signature operands result}";

const PLAIN: Intrinsic = call("C(A, A, C)").needs(Features::WMMA);
const HALF: Intrinsic = call("C(A, A, C, opsel=i1)").needs(Features::WMMA).also_needs(|op| {
    if op.to().is_some_and(HalfWmma::opsel) { Features::BEFORE_GFX12 } else { Features::empty() }
});
const INTEGER: Intrinsic = call("C(signA=i1, A, signB=i1, A, C, clamp=i1)").needs(Features::WMMA);
const SIGNED: Intrinsic = gfx1250("C(signA=i1, A, signB=i1, A, modC=i16, C, reuseA=i1, reuseB=i1)");
const SMALL_FLOATS: Intrinsic = gfx1250("C(A, A, modC=i16, C, reuseA=i1, reuseB=i1)");

/// `$factors` and the accumulator, then a scale of type `$scale` for each factor.
macro_rules! scaled {
    ($factors:literal, $scale:ident) => {
        gfx1250(concat!(
            "C(",
            $factors,
            ", modC=i16, C, scaleAType=i32, fmtScaleA=i32, ",
            stringify!($scale),
            ", scaleBType=i32, fmtScaleB=i32, ",
            stringify!($scale),
            ", reuseA=i1, reuseB=i1)"
        ))
    };
}

shared_props! {
    FormatA = MatrixFormat;
    FormatB = MatrixFormat;
    ScaleRowA = ScaleRow;
    ScaleRowB = ScaleRow;
    ScaleFormatA = ScaleFormat;
    ScaleFormatB = ScaleFormat;
}

ops! {
    /// Accumulates in `f32`.
    Wmma: Intrinsic = [
        WMMA_F32_16X16X16_BF16 = "rocdl.wmma.f32.16x16x16.bf16", PLAIN;
        WMMA_F32_16X16X16_F16 = "rocdl.wmma.f32.16x16x16.f16", PLAIN;
        WMMA_F32_16X16X16_BF8_BF8 = "rocdl.wmma.f32.16x16x16.bf8_bf8", PLAIN.needs(Features::WMMA_GFX12);
        WMMA_F32_16X16X16_BF8_FP8 = "rocdl.wmma.f32.16x16x16.bf8_fp8", PLAIN.needs(Features::WMMA_GFX12);
        WMMA_F32_16X16X16_FP8_BF8 = "rocdl.wmma.f32.16x16x16.fp8_bf8", PLAIN.needs(Features::WMMA_GFX12);
        WMMA_F32_16X16X16_FP8_FP8 = "rocdl.wmma.f32.16x16x16.fp8_fp8", PLAIN.needs(Features::WMMA_GFX12);
    ] {
        operands { a: One(NUMBERS), b: One(NUMBERS), c: One(NUMBERS) }
        results { result: One(NUMBERS) }
        syntax: AS_A_LIST,
    }

    /// On gfx11, `opsel` says which half of each word accumulates.
    HalfWmma: Intrinsic = [
        WMMA_BF16_16X16X16_BF16 = "rocdl.wmma.bf16.16x16x16.bf16", HALF;
        WMMA_F16_16X16X16_F16 = "rocdl.wmma.f16.16x16x16.f16", HALF;
    ] {
        operands { a: One(NUMBERS), b: One(NUMBERS), c: One(NUMBERS) }
        props { opsel: Defaulted(UpperHalf) }
        results { result: One(NUMBERS) }
        syntax: AS_A_LIST,
    }

    /// The sign properties say which factors are signed.
    IntegerWmma: Intrinsic = [
        WMMA_I32_16X16X16_IU4 = "rocdl.wmma.i32.16x16x16.iu4", INTEGER;
        WMMA_I32_16X16X16_IU8 = "rocdl.wmma.i32.16x16x16.iu8", INTEGER;
        WMMA_I32_16X16X32_IU4 = "rocdl.wmma.i32.16x16x32.iu4", INTEGER.needs(Features::WMMA_GFX12);
    ] {
        operands { a: One(NUMBERS), b: One(NUMBERS), c: One(NUMBERS) }
        props {
            sign_a "signA": Defaulted(SignedA), sign_b "signB": Defaulted(SignedB),
            clamp: Defaulted(Clamps),
        }
        results { result: One(NUMBERS) }
        syntax: AS_A_LIST,
    }

    /// The same for gfx1250.
    LongIntegerWmma: Intrinsic = [
        WMMA_I32_16X16X64_IU8 = "rocdl.wmma.i32.16x16x64.iu8",
            gfx1250("C(signA=i1, A, signB=i1, A, C, reuseA=i1, reuseB=i1, clamp=i1)");
    ] {
        operands { a: One(NUMBERS), b: One(NUMBERS), c: One(NUMBERS) }
        props {
            sign_a "signA": Defaulted(SignedA), sign_b "signB": Defaulted(SignedB),
            reuse_a "reuseA": Defaulted(ReusesA), reuse_b "reuseB": Defaulted(ReusesB),
            clamp: Defaulted(Clamps),
        }
        results { result: One(NUMBERS) }
        syntax: AS_A_LIST,
    }

    /// The sign properties negate a factor, and `modifier` negates `c` or takes its absolute value.
    LongWmma: Intrinsic = [
        WMMA_BF16_16X16X32_BF16 = "rocdl.wmma.bf16.16x16x32.bf16", SIGNED;
        WMMA_F16_16X16X32_F16 = "rocdl.wmma.f16.16x16x32.f16", SIGNED;
        WMMA_F32_16X16X32_BF16 = "rocdl.wmma.f32.16x16x32.bf16", SIGNED;
        WMMA_F32_16X16X32_F16 = "rocdl.wmma.f32.16x16x32.f16", SIGNED;
        WMMA_F32_16X16X4_F32 = "rocdl.wmma.f32.16x16x4.f32", SIGNED;
        WMMA_BF16F32_16X16X32_BF16 = "rocdl.wmma.bf16f32.16x16x32.bf16",
            gfx1250("D(signA=i1, A, signB=i1, A, modC=i16, C, reuseA=i1, reuseB=i1)");
    ] {
        operands { a: One(NUMBERS), b: One(NUMBERS), c: One(NUMBERS) }
        props {
            sign_a "signA": Defaulted(SignedA), sign_b "signB": Defaulted(SignedB),
            modifier "modC": Defaulted(AccumulatorModifier),
            reuse_a "reuseA": Defaulted(ReusesA), reuse_b "reuseB": Defaulted(ReusesB),
        }
        results { result: One(NUMBERS) }
        syntax: AS_A_LIST,
    }

    /// Multiplies 8-bit floats that are packed into words.
    Fp8Wmma: Intrinsic = [
        WMMA_F16_16X16X128_BF8_BF8 = "rocdl.wmma.f16.16x16x128.bf8_bf8", SMALL_FLOATS;
        WMMA_F16_16X16X128_BF8_FP8 = "rocdl.wmma.f16.16x16x128.bf8_fp8", SMALL_FLOATS;
        WMMA_F16_16X16X128_FP8_BF8 = "rocdl.wmma.f16.16x16x128.fp8_bf8", SMALL_FLOATS;
        WMMA_F16_16X16X128_FP8_FP8 = "rocdl.wmma.f16.16x16x128.fp8_fp8", SMALL_FLOATS;
        WMMA_F16_16X16X64_BF8_BF8 = "rocdl.wmma.f16.16x16x64.bf8_bf8", SMALL_FLOATS;
        WMMA_F16_16X16X64_BF8_FP8 = "rocdl.wmma.f16.16x16x64.bf8_fp8", SMALL_FLOATS;
        WMMA_F16_16X16X64_FP8_BF8 = "rocdl.wmma.f16.16x16x64.fp8_bf8", SMALL_FLOATS;
        WMMA_F16_16X16X64_FP8_FP8 = "rocdl.wmma.f16.16x16x64.fp8_fp8", SMALL_FLOATS;
        WMMA_F32_16X16X128_BF8_BF8 = "rocdl.wmma.f32.16x16x128.bf8_bf8", SMALL_FLOATS;
        WMMA_F32_16X16X128_BF8_FP8 = "rocdl.wmma.f32.16x16x128.bf8_fp8", SMALL_FLOATS;
        WMMA_F32_16X16X128_FP8_BF8 = "rocdl.wmma.f32.16x16x128.fp8_bf8", SMALL_FLOATS;
        WMMA_F32_16X16X128_FP8_FP8 = "rocdl.wmma.f32.16x16x128.fp8_fp8", SMALL_FLOATS;
        WMMA_F32_16X16X64_BF8_BF8 = "rocdl.wmma.f32.16x16x64.bf8_bf8", SMALL_FLOATS;
        WMMA_F32_16X16X64_BF8_FP8 = "rocdl.wmma.f32.16x16x64.bf8_fp8", SMALL_FLOATS;
        WMMA_F32_16X16X64_FP8_BF8 = "rocdl.wmma.f32.16x16x64.fp8_bf8", SMALL_FLOATS;
        WMMA_F32_16X16X64_FP8_FP8 = "rocdl.wmma.f32.16x16x64.fp8_fp8", SMALL_FLOATS;
    ] {
        operands { a: One(NUMBERS), b: One(NUMBERS), c: One(NUMBERS) }
        props {
            modifier "modC": Defaulted(AccumulatorModifier),
            reuse_a "reuseA": Defaulted(ReusesA), reuse_b "reuseB": Defaulted(ReusesB),
        }
        results { result: One(NUMBERS) }
        syntax: AS_A_LIST,
    }

    /// Each factor has a format of its own, and scales for its blocks.
    ScaledWmma: Intrinsic = [
        WMMA_SCALE_F32_16X16X128_F8F6F4 = "rocdl.wmma.scale.f32.16x16x128.f8f6f4", scaled!("fmtA=i32, A, fmtB=i32, B", i32);
        WMMA_SCALE16_F32_16X16X128_F8F6F4 = "rocdl.wmma.scale16.f32.16x16x128.f8f6f4", scaled!("fmtA=i32, A, fmtB=i32, B", i64);
    ] {
        operands { a: One(NUMBERS), b: One(NUMBERS), c: One(NUMBERS), scale_a: One(SIGNLESS_INT), scale_b: One(SIGNLESS_INT) }
        props {
            format_a "fmtA": Defaulted(FormatA), format_b "fmtB": Defaulted(FormatB),
            modifier "modC": Defaulted(AccumulatorModifier),
            scale_a_lanes "scaleAType": Defaulted(ScaleRowA), scale_a_format "fmtScaleA": Defaulted(ScaleFormatA),
            scale_b_lanes "scaleBType": Defaulted(ScaleRowB), scale_b_format "fmtScaleB": Defaulted(ScaleFormatB),
            reuse_a "reuseA": Defaulted(ReusesA), reuse_b "reuseB": Defaulted(ReusesB),
        }
        results { result: One(NUMBERS) }
        syntax: AS_A_LIST,
    }

    /// The same for 4-bit floats only.
    ScaledFp4Wmma: Intrinsic = [
        WMMA_SCALE_F32_32X16X128_F4 = "rocdl.wmma.scale.f32.32x16x128.f4", scaled!("A, B", i32);
        WMMA_SCALE16_F32_32X16X128_F4 = "rocdl.wmma.scale16.f32.32x16x128.f4", scaled!("A, B", i64);
    ] {
        operands { a: One(NUMBERS), b: One(NUMBERS), c: One(NUMBERS), scale_a: One(SIGNLESS_INT), scale_b: One(SIGNLESS_INT) }
        props {
            modifier "modC": Defaulted(AccumulatorModifier),
            scale_a_lanes "scaleAType": Defaulted(ScaleRowA), scale_a_format "fmtScaleA": Defaulted(ScaleFormatA),
            scale_b_lanes "scaleBType": Defaulted(ScaleRowB), scale_b_format "fmtScaleB": Defaulted(ScaleFormatB),
            reuse_a "reuseA": Defaulted(ReusesA), reuse_b "reuseB": Defaulted(ReusesB),
        }
        results { result: One(NUMBERS) }
        syntax: AS_A_LIST,
    }
}
