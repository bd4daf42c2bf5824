//! Conversions between `f32` and 8-bit or 16-bit floats that are packed into words.

use lowtide_ir::def::*;

use super::signatures::operands_fit_signature;
use crate::chips::Features;
use crate::intrinsic::{Intrinsic, call};
use crate::llvm::VALUE;

const fn fp8(signature: &'static str) -> Intrinsic {
    call(signature).needs(Features::FP8)
}

ops! {
    /// Widens one byte of a word.
    WidenByte: Intrinsic = [
        CVT_F32_BF8 = "rocdl.cvt.f32.bf8", fp8("f32(i32, byteSel=i32)");
        CVT_F32_FP8 = "rocdl.cvt.f32.fp8", fp8("f32(i32, byteSel=i32)");
    ] {
        operands { source: One(VALUE) }
        props { byte "byteSel": One(Int32) }
        results { result: One(VALUE) }
        syntax: "{attrs} {source}[{byte}] : {type result}{@signature_types}",
        effects: PURE,
        verify: operands_fit_signature,
    }

    /// Widens the two bytes in one half of a word.
    WidenHalf: Intrinsic = [
        CVT_PK_F32_BF8 = "rocdl.cvt.pk.f32.bf8", fp8("v2f32(i32, wordSel=i1)");
        CVT_PK_F32_FP8 = "rocdl.cvt.pk.f32.fp8", fp8("v2f32(i32, wordSel=i1)");
    ] {
        operands { source: One(VALUE) }
        props { high "wordSel": One(Bit) }
        results { result: One(VALUE) }
        syntax: "{attrs} {source}[{high}] : {type result}{@signature_types}",
        effects: PURE,
        verify: operands_fit_signature,
    }

    /// Narrows two floats into one half of `old`.
    NarrowPair: Intrinsic = [
        CVT_PK_BF8_F32 = "rocdl.cvt.pk.bf8.f32", fp8("i32(f32, f32, i32, wordSel=i1)");
        CVT_PK_FP8_F32 = "rocdl.cvt.pk.fp8.f32", fp8("i32(f32, f32, i32, wordSel=i1)");
    ] {
        operands { first: One(VALUE), second: One(VALUE), old: One(VALUE) }
        props { high "wordSel": One(Bit) }
        results { result: One(VALUE) }
        syntax: "{attrs} {first}, {second} -> {old}[{high}] : {type result}{@signature_types}",
        effects: PURE,
        verify: operands_fit_signature,
    }

    /// Narrows a float into one byte of `old`, with stochastic rounding.
    NarrowAtRandom: Intrinsic = [
        CVT_SR_BF8_F32 = "rocdl.cvt.sr.bf8.f32", fp8("i32(f32, i32, i32, byteSel=i32)");
        CVT_SR_FP8_F32 = "rocdl.cvt.sr.fp8.f32", fp8("i32(f32, i32, i32, byteSel=i32)");
    ] {
        operands { source: One(VALUE), seed: One(VALUE), old: One(VALUE) }
        props { byte "byteSel": One(Int32) }
        results { result: One(VALUE) }
        syntax: "{attrs} {source}, {seed} -> {old}[{byte}] : {type result}{@signature_types}",
        effects: PURE,
        verify: operands_fit_signature,
    }

    /// Narrows two floats to `f16`, rounding towards zero.
    NarrowTowardsZero: Intrinsic = [
        CVT_PKRTZ = "rocdl.cvt.pkrtz", call("v2f16(f32, f32)");
    ] {
        operands { first: One(VALUE), second: One(VALUE) }
        results { result: One(VALUE) }
        syntax: "{attrs} {first}, {second} : {type result}{@signature_types}",
        effects: PURE,
        verify: operands_fit_signature,
    }
}
