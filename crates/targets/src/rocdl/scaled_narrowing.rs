//! Conversions that divide floats by a scale, and pack them into 8 bits or fewer.

use lowtide_ir::def::*;

use super::signatures::{fits_signature, gfx950, gfx1250};
use crate::intrinsic::Intrinsic;
use crate::llvm::VALUE;

ops! {
    /// Narrows a whole vector.
    NarrowAll: Intrinsic = [
        CVT_SCALEF32_PK16_BF6_BF16 = "rocdl.cvt.scalef32.pk16.bf6.bf16", gfx1250("v3i32(v16bf16, f32)");
        CVT_SCALEF32_PK16_BF6_F16 = "rocdl.cvt.scalef32.pk16.bf6.f16", gfx1250("v3i32(v16f16, f32)");
        CVT_SCALEF32_PK16_BF6_F32 = "rocdl.cvt.scalef32.pk16.bf6.f32", gfx1250("v3i32(v16f32, f32)");
        CVT_SCALEF32_PK16_FP6_BF16 = "rocdl.cvt.scalef32.pk16.fp6.bf16", gfx1250("v3i32(v16bf16, f32)");
        CVT_SCALEF32_PK16_FP6_F16 = "rocdl.cvt.scalef32.pk16.fp6.f16", gfx1250("v3i32(v16f16, f32)");
        CVT_SCALEF32_PK16_FP6_F32 = "rocdl.cvt.scalef32.pk16.fp6.f32", gfx1250("v3i32(v16f32, f32)");
        CVT_SCALEF32_PK32_BF6_BF16 = "rocdl.cvt.scalef32.pk32.bf6.bf16", gfx950("v6i32(v32bf16, f32)");
        CVT_SCALEF32_PK32_BF6_F16 = "rocdl.cvt.scalef32.pk32.bf6.f16", gfx950("v6i32(v32f16, f32)");
        CVT_SCALEF32_PK32_FP6_BF16 = "rocdl.cvt.scalef32.pk32.fp6.bf16", gfx950("v6i32(v32bf16, f32)");
        CVT_SCALEF32_PK32_FP6_F16 = "rocdl.cvt.scalef32.pk32.fp6.f16", gfx950("v6i32(v32f16, f32)");
        CVT_SCALEF32_PK8_BF8_BF16 = "rocdl.cvt.scalef32.pk8.bf8.bf16", gfx1250("v2i32(v8bf16, f32)");
        CVT_SCALEF32_PK8_BF8_F16 = "rocdl.cvt.scalef32.pk8.bf8.f16", gfx1250("v2i32(v8f16, f32)");
        CVT_SCALEF32_PK8_BF8_F32 = "rocdl.cvt.scalef32.pk8.bf8.f32", gfx1250("v2i32(v8f32, f32)");
        CVT_SCALEF32_PK8_FP4_BF16 = "rocdl.cvt.scalef32.pk8.fp4.bf16", gfx1250("i32(v8bf16, f32)");
        CVT_SCALEF32_PK8_FP4_F16 = "rocdl.cvt.scalef32.pk8.fp4.f16", gfx1250("i32(v8f16, f32)");
        CVT_SCALEF32_PK8_FP4_F32 = "rocdl.cvt.scalef32.pk8.fp4.f32", gfx1250("i32(v8f32, f32)");
        CVT_SCALEF32_PK8_FP8_BF16 = "rocdl.cvt.scalef32.pk8.fp8.bf16", gfx1250("v2i32(v8bf16, f32)");
        CVT_SCALEF32_PK8_FP8_F16 = "rocdl.cvt.scalef32.pk8.fp8.f16", gfx1250("v2i32(v8f16, f32)");
        CVT_SCALEF32_PK8_FP8_F32 = "rocdl.cvt.scalef32.pk8.fp8.f32", gfx1250("v2i32(v8f32, f32)");
    ] {
        operands { source: One(VALUE), scale: One(VALUE) }
        results { result: One(VALUE) }
        syntax: "{attrs} {source}, {scale} : {type result}{@signature_types}",
        effects: PURE,
        verify: fits_signature,
    }

    /// Narrows two vectors, whose lanes alternate in the result.
    NarrowTwoVectors: Intrinsic = [
        CVT_SCALEF32_2XPK16_BF6_F32 = "rocdl.cvt.scalef32.2xpk16.bf6.f32", gfx950("v6i32(v16f32, v16f32, f32)");
        CVT_SCALEF32_2XPK16_FP6_F32 = "rocdl.cvt.scalef32.2xpk16.fp6.f32", gfx950("v6i32(v16f32, v16f32, f32)");
    ] {
        operands { first: One(VALUE), second: One(VALUE), scale: One(VALUE) }
        results { result: One(VALUE) }
        syntax: "{attrs} {first}, {second}, {scale} : {type result}{@signature_types}",
        effects: PURE,
        verify: fits_signature,
    }

    /// Narrows a whole vector, with stochastic rounding.
    NarrowAllAtRandom: Intrinsic = [
        CVT_SCALEF32_SR_PK16_BF6_BF16 = "rocdl.cvt.scalef32.sr.pk16.bf6.bf16", gfx1250("v3i32(v16bf16, i32, f32)");
        CVT_SCALEF32_SR_PK16_BF6_F16 = "rocdl.cvt.scalef32.sr.pk16.bf6.f16", gfx1250("v3i32(v16f16, i32, f32)");
        CVT_SCALEF32_SR_PK16_BF6_F32 = "rocdl.cvt.scalef32.sr.pk16.bf6.f32", gfx1250("v3i32(v16f32, i32, f32)");
        CVT_SCALEF32_SR_PK16_FP6_BF16 = "rocdl.cvt.scalef32.sr.pk16.fp6.bf16", gfx1250("v3i32(v16bf16, i32, f32)");
        CVT_SCALEF32_SR_PK16_FP6_F16 = "rocdl.cvt.scalef32.sr.pk16.fp6.f16", gfx1250("v3i32(v16f16, i32, f32)");
        CVT_SCALEF32_SR_PK16_FP6_F32 = "rocdl.cvt.scalef32.sr.pk16.fp6.f32", gfx1250("v3i32(v16f32, i32, f32)");
        CVT_SCALEF32_SR_PK32_BF6_BF16 = "rocdl.cvt.scalef32.sr.pk32.bf6.bf16", gfx950("v6i32(v32bf16, i32, f32)");
        CVT_SCALEF32_SR_PK32_BF6_F16 = "rocdl.cvt.scalef32.sr.pk32.bf6.f16", gfx950("v6i32(v32f16, i32, f32)");
        CVT_SCALEF32_SR_PK32_BF6_F32 = "rocdl.cvt.scalef32.sr.pk32.bf6.f32", gfx950("v6i32(v32f32, i32, f32)");
        CVT_SCALEF32_SR_PK32_FP6_BF16 = "rocdl.cvt.scalef32.sr.pk32.fp6.bf16", gfx950("v6i32(v32bf16, i32, f32)");
        CVT_SCALEF32_SR_PK32_FP6_F16 = "rocdl.cvt.scalef32.sr.pk32.fp6.f16", gfx950("v6i32(v32f16, i32, f32)");
        CVT_SCALEF32_SR_PK32_FP6_F32 = "rocdl.cvt.scalef32.sr.pk32.fp6.f32", gfx950("v6i32(v32f32, i32, f32)");
        CVT_SCALEF32_SR_PK8_BF8_BF16 = "rocdl.cvt.scalef32.sr.pk8.bf8.bf16", gfx1250("v2i32(v8bf16, i32, f32)");
        CVT_SCALEF32_SR_PK8_BF8_F16 = "rocdl.cvt.scalef32.sr.pk8.bf8.f16", gfx1250("v2i32(v8f16, i32, f32)");
        CVT_SCALEF32_SR_PK8_BF8_F32 = "rocdl.cvt.scalef32.sr.pk8.bf8.f32", gfx1250("v2i32(v8f32, i32, f32)");
        CVT_SCALEF32_SR_PK8_FP4_BF16 = "rocdl.cvt.scalef32.sr.pk8.fp4.bf16", gfx1250("i32(v8bf16, i32, f32)");
        CVT_SCALEF32_SR_PK8_FP4_F16 = "rocdl.cvt.scalef32.sr.pk8.fp4.f16", gfx1250("i32(v8f16, i32, f32)");
        CVT_SCALEF32_SR_PK8_FP4_F32 = "rocdl.cvt.scalef32.sr.pk8.fp4.f32", gfx1250("i32(v8f32, i32, f32)");
        CVT_SCALEF32_SR_PK8_FP8_BF16 = "rocdl.cvt.scalef32.sr.pk8.fp8.bf16", gfx1250("v2i32(v8bf16, i32, f32)");
        CVT_SCALEF32_SR_PK8_FP8_F16 = "rocdl.cvt.scalef32.sr.pk8.fp8.f16", gfx1250("v2i32(v8f16, i32, f32)");
        CVT_SCALEF32_SR_PK8_FP8_F32 = "rocdl.cvt.scalef32.sr.pk8.fp8.f32", gfx1250("v2i32(v8f32, i32, f32)");
    ] {
        operands { source: One(VALUE), seed: One(VALUE), scale: One(VALUE) }
        results { result: One(VALUE) }
        syntax: "{attrs} {source}, {seed}, {scale} : {type result}{@signature_types}",
        effects: PURE,
        verify: fits_signature,
    }

    /// Narrows into one byte of `old`, with stochastic rounding.
    NarrowIntoByteAtRandom: Intrinsic = [
        CVT_SCALEF32_SR_BF8_BF16 = "rocdl.cvt.scalef32.sr.bf8.bf16", gfx950("i32(i32, bf16, i32, f32, dstSelIndex=i32)");
        CVT_SCALEF32_SR_BF8_F16 = "rocdl.cvt.scalef32.sr.bf8.f16", gfx950("i32(i32, f16, i32, f32, dstSelIndex=i32)");
        CVT_SCALEF32_SR_BF8_F32 = "rocdl.cvt.scalef32.sr.bf8.f32", gfx950("i32(i32, f32, i32, f32, dstSelIndex=i32)");
        CVT_SCALEF32_SR_FP8_BF16 = "rocdl.cvt.scalef32.sr.fp8.bf16", gfx950("i32(i32, bf16, i32, f32, dstSelIndex=i32)");
        CVT_SCALEF32_SR_FP8_F16 = "rocdl.cvt.scalef32.sr.fp8.f16", gfx950("i32(i32, f16, i32, f32, dstSelIndex=i32)");
        CVT_SCALEF32_SR_FP8_F32 = "rocdl.cvt.scalef32.sr.fp8.f32", gfx950("i32(i32, f32, i32, f32, dstSelIndex=i32)");
        CVT_SCALEF32_SR_PK_FP4_BF16 = "rocdl.cvt.scalef32.sr.pk.fp4.bf16", gfx950("i32(i32, v2bf16, i32, f32, dstSelIndex=i32)");
        CVT_SCALEF32_SR_PK_FP4_F16 = "rocdl.cvt.scalef32.sr.pk.fp4.f16", gfx950("i32(i32, v2f16, i32, f32, dstSelIndex=i32)");
        CVT_SCALEF32_SR_PK_FP4_F32 = "rocdl.cvt.scalef32.sr.pk.fp4.f32", gfx950("i32(i32, v2f32, i32, f32, dstSelIndex=i32)");
    ] {
        operands { old: One(VALUE), source: One(VALUE), seed: One(VALUE), scale: One(VALUE) }
        props { byte "dstSelIndex": One(Int32) }
        results { result: One(VALUE) }
        syntax: "{attrs} {source}, {seed}, {scale} -> {old}[{byte}] : {type result}{@signature_types}",
        effects: PURE,
        verify: fits_signature,
    }

    /// Narrows a vector of two into one half of `old`.
    NarrowIntoHalf: Intrinsic = [
        CVT_SCALEF32_PK_BF8_BF16 = "rocdl.cvt.scalef32.pk.bf8.bf16", gfx950("v2i16(v2i16, v2bf16, f32, dstLoHiSel=i1)");
        CVT_SCALEF32_PK_BF8_F16 = "rocdl.cvt.scalef32.pk.bf8.f16", gfx950("v2i16(v2i16, v2f16, f32, dstLoHiSel=i1)");
        CVT_SCALEF32_PK_FP8_BF16 = "rocdl.cvt.scalef32.pk.fp8.bf16", gfx950("v2i16(v2i16, v2bf16, f32, dstLoHiSel=i1)");
        CVT_SCALEF32_PK_FP8_F16 = "rocdl.cvt.scalef32.pk.fp8.f16", gfx950("v2i16(v2i16, v2f16, f32, dstLoHiSel=i1)");
    ] {
        operands { old: One(VALUE), source: One(VALUE), scale: One(VALUE) }
        props { high "dstLoHiSel": One(Bit) }
        results { result: One(VALUE) }
        syntax: "{attrs} {source}, {scale} -> {old}[{high}] : {type result}{@signature_types}",
        effects: PURE,
        verify: fits_signature,
    }

    /// The same for two scalars.
    NarrowPairIntoHalf: Intrinsic = [
        CVT_SCALEF32_PK_BF8_F32 = "rocdl.cvt.scalef32.pk.bf8.f32", gfx950("v2i16(v2i16, f32, f32, f32, dstLoHiSel=i1)");
        CVT_SCALEF32_PK_FP8_F32 = "rocdl.cvt.scalef32.pk.fp8.f32", gfx950("v2i16(v2i16, f32, f32, f32, dstLoHiSel=i1)");
    ] {
        operands { old: One(VALUE), first: One(VALUE), second: One(VALUE), scale: One(VALUE) }
        props { high "dstLoHiSel": One(Bit) }
        results { result: One(VALUE) }
        syntax: "{attrs} {first}, {second}, {scale} -> {old}[{high}] : {type result}{@signature_types}",
        effects: PURE,
        verify: fits_signature,
    }

    /// Narrows a vector of two into one byte of `old`.
    NarrowIntoByte: Intrinsic = [
        CVT_SCALEF32_PK_FP4_BF16 = "rocdl.cvt.scalef32.pk.fp4.bf16", gfx950("i32(i32, v2bf16, f32, dstSelIndex=i32)");
        CVT_SCALEF32_PK_FP4_F16 = "rocdl.cvt.scalef32.pk.fp4.f16", gfx950("i32(i32, v2f16, f32, dstSelIndex=i32)");
    ] {
        operands { old: One(VALUE), source: One(VALUE), scale: One(VALUE) }
        props { byte "dstSelIndex": One(Int32) }
        results { result: One(VALUE) }
        syntax: "{attrs} {source}, {scale} -> {old}[{byte}] : {type result}{@signature_types}",
        effects: PURE,
        verify: fits_signature,
    }

    /// The same for two scalars.
    NarrowPairIntoByte: Intrinsic = [
        CVT_SCALEF32_PK_FP4_F32 = "rocdl.cvt.scalef32.pk.fp4.f32", gfx950("i32(i32, f32, f32, f32, dstSelIndex=i32)");
    ] {
        operands { old: One(VALUE), first: One(VALUE), second: One(VALUE), scale: One(VALUE) }
        props { byte "dstSelIndex": One(Int32) }
        results { result: One(VALUE) }
        syntax: "{attrs} {first}, {second}, {scale} -> {old}[{byte}] : {type result}{@signature_types}",
        effects: PURE,
        verify: fits_signature,
    }
}
