//! Conversions that widen packed floats of 8 bits or fewer, and multiply them by a scale.

use lowtide_ir::def::*;

use super::signatures::{fits_signature, gfx950, gfx1250};
use crate::intrinsic::Intrinsic;
use crate::llvm::VALUE;

ops! {
    /// Takes its scale from a byte that some lane of the wave holds.
    WidenMatrix: Intrinsic = [
        CVT_SCALE_PK16_BF16_BF6 = "rocdl.cvt.scale.pk16.bf16.bf6", gfx1250("v16bf16(v3i32, i32, scaleSel=i32)");
        CVT_SCALE_PK16_BF16_FP6 = "rocdl.cvt.scale.pk16.bf16.fp6", gfx1250("v16bf16(v3i32, i32, scaleSel=i32)");
        CVT_SCALE_PK16_F16_BF6 = "rocdl.cvt.scale.pk16.f16.bf6", gfx1250("v16f16(v3i32, i32, scaleSel=i32)");
        CVT_SCALE_PK16_F16_FP6 = "rocdl.cvt.scale.pk16.f16.fp6", gfx1250("v16f16(v3i32, i32, scaleSel=i32)");
        CVT_SCALE_PK16_F32_BF6 = "rocdl.cvt.scale.pk16.f32.bf6", gfx1250("v16f32(v3i32, i32, scaleSel=i32)");
        CVT_SCALE_PK16_F32_FP6 = "rocdl.cvt.scale.pk16.f32.fp6", gfx1250("v16f32(v3i32, i32, scaleSel=i32)");
        CVT_SCALE_PK8_BF16_BF8 = "rocdl.cvt.scale.pk8.bf16.bf8", gfx1250("v8bf16(v2i32, i32, scaleSel=i32)");
        CVT_SCALE_PK8_BF16_FP4 = "rocdl.cvt.scale.pk8.bf16.fp4", gfx1250("v8bf16(i32, i32, scaleSel=i32)");
        CVT_SCALE_PK8_BF16_FP8 = "rocdl.cvt.scale.pk8.bf16.fp8", gfx1250("v8bf16(v2i32, i32, scaleSel=i32)");
        CVT_SCALE_PK8_F16_BF8 = "rocdl.cvt.scale.pk8.f16.bf8", gfx1250("v8f16(v2i32, i32, scaleSel=i32)");
        CVT_SCALE_PK8_F16_FP4 = "rocdl.cvt.scale.pk8.f16.fp4", gfx1250("v8f16(i32, i32, scaleSel=i32)");
        CVT_SCALE_PK8_F16_FP8 = "rocdl.cvt.scale.pk8.f16.fp8", gfx1250("v8f16(v2i32, i32, scaleSel=i32)");
        CVT_SCALE_PK8_F32_BF8 = "rocdl.cvt.scale.pk8.f32.bf8", gfx1250("v8f32(v2i32, i32, scaleSel=i32)");
        CVT_SCALE_PK8_F32_FP4 = "rocdl.cvt.scale.pk8.f32.fp4", gfx1250("v8f32(i32, i32, scaleSel=i32)");
        CVT_SCALE_PK8_F32_FP8 = "rocdl.cvt.scale.pk8.f32.fp8", gfx1250("v8f32(v2i32, i32, scaleSel=i32)");
    ] {
        operands { source: One(VALUE), scale: One(VALUE) }
        props { selector "scaleSel": One(Int32) }
        results { result: One(VALUE) }
        syntax: "{attrs} {source}, {scale}[{selector}] : {type result}{@signature_types}",
        effects: PURE,
        verify: fits_signature,
    }

    /// Widens a whole vector.
    WidenAll: Intrinsic = [
        CVT_SCALEF32_PK32_BF16_BF6 = "rocdl.cvt.scalef32.pk32.bf16.bf6", gfx950("v32bf16(v6i32, f32)");
        CVT_SCALEF32_PK32_BF16_FP6 = "rocdl.cvt.scalef32.pk32.bf16.fp6", gfx950("v32bf16(v6i32, f32)");
        CVT_SCALEF32_PK32_F16_BF6 = "rocdl.cvt.scalef32.pk32.f16.bf6", gfx950("v32f16(v6i32, f32)");
        CVT_SCALEF32_PK32_F16_FP6 = "rocdl.cvt.scalef32.pk32.f16.fp6", gfx950("v32f16(v6i32, f32)");
        CVT_SCALEF32_PK32_F32_BF6 = "rocdl.cvt.scalef32.pk32.f32.bf6", gfx950("v32f32(v6i32, f32)");
        CVT_SCALEF32_PK32_F32_FP6 = "rocdl.cvt.scalef32.pk32.f32.fp6", gfx950("v32f32(v6i32, f32)");
    ] {
        operands { source: One(VALUE), scale: One(VALUE) }
        results { result: One(VALUE) }
        syntax: "{attrs} {source}, {scale} : {type result}{@signature_types}",
        effects: PURE,
        verify: fits_signature,
    }

    /// Widens what one byte of a word holds.
    WidenScaledByte: Intrinsic = [
        CVT_SCALEF32_F32_BF8 = "rocdl.cvt.scalef32.f32.bf8", gfx950("f32(i32, f32, srcSelIndex=i32)");
        CVT_SCALEF32_F32_FP8 = "rocdl.cvt.scalef32.f32.fp8", gfx950("f32(i32, f32, srcSelIndex=i32)");
        CVT_SCALEF32_PK_BF16_FP4 = "rocdl.cvt.scalef32.pk.bf16.fp4", gfx950("v2bf16(i32, f32, srcSelIndex=i32)");
        CVT_SCALEF32_PK_F16_FP4 = "rocdl.cvt.scalef32.pk.f16.fp4", gfx950("v2f16(i32, f32, srcSelIndex=i32)");
        CVT_SCALEF32_PK_F32_FP4 = "rocdl.cvt.scalef32.pk.f32.fp4", gfx950("v2f32(i32, f32, srcSelIndex=i32)");
    ] {
        operands { source: One(VALUE), scale: One(VALUE) }
        props { byte "srcSelIndex": One(Int32) }
        results { result: One(VALUE) }
        syntax: "{attrs} {source}[{byte}], {scale} : {type result}{@signature_types}",
        effects: PURE,
        verify: fits_signature,
    }

    /// Widens the two bytes in one half of a word.
    WidenScaledHalf: Intrinsic = [
        CVT_SCALEF32_PK_BF16_BF8 = "rocdl.cvt.scalef32.pk.bf16.bf8", gfx950("v2bf16(i32, f32, srcLoHiSel=i1)");
        CVT_SCALEF32_PK_BF16_FP8 = "rocdl.cvt.scalef32.pk.bf16.fp8", gfx950("v2bf16(i32, f32, srcLoHiSel=i1)");
        CVT_SCALEF32_PK_F16_BF8 = "rocdl.cvt.scalef32.pk.f16.bf8", gfx950("v2f16(i32, f32, srcLoHiSel=i1)");
        CVT_SCALEF32_PK_F16_FP8 = "rocdl.cvt.scalef32.pk.f16.fp8", gfx950("v2f16(i32, f32, srcLoHiSel=i1)");
        CVT_SCALEF32_PK_F32_BF8 = "rocdl.cvt.scalef32.pk.f32.bf8", gfx950("v2f32(i32, f32, srcLoHiSel=i1)");
        CVT_SCALEF32_PK_F32_FP8 = "rocdl.cvt.scalef32.pk.f32.fp8", gfx950("v2f32(i32, f32, srcLoHiSel=i1)");
    ] {
        operands { source: One(VALUE), scale: One(VALUE) }
        props { high "srcLoHiSel": One(Bit) }
        results { result: One(VALUE) }
        syntax: "{attrs} {source}[{high}], {scale} : {type result}{@signature_types}",
        effects: PURE,
        verify: fits_signature,
    }

    /// Widens one byte into one lane of `old`.
    WidenIntoHalf: Intrinsic = [
        CVT_SCALEF32_F16_BF8 = "rocdl.cvt.scalef32.f16.bf8", gfx950("v2f16(v2f16, i32, f32, srcSelIndex=i32, dstLoHiSel=i1)");
        CVT_SCALEF32_F16_FP8 = "rocdl.cvt.scalef32.f16.fp8", gfx950("v2f16(v2f16, i32, f32, srcSelIndex=i32, dstLoHiSel=i1)");
    ] {
        operands { old: One(VALUE), source: One(VALUE), scale: One(VALUE) }
        props { byte "srcSelIndex": One(Int32), high "dstLoHiSel": One(Bit) }
        results { result: One(VALUE) }
        syntax: "{attrs} {source}[{byte}], {scale} -> {old}[{high}] : {type result}{@signature_types}",
        effects: PURE,
        verify: fits_signature,
    }
}
