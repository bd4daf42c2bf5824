//! Dot products of packed numbers, added to an accumulator.

use lowtide_ir::def::*;

use super::signatures::fits_signature;
use crate::chips::Features;
use crate::intrinsic::{Intrinsic, call};
use crate::llvm::VALUE;

pub(super) const fn flag<K: PropType>(label: &'static str) -> PropDef {
    PropDef::new::<K>(label, Presence::Defaulted(|_| lowtide_ir::Attr::FALSE))
}

shared_props! {
    SignedA = Bool;
    SignedB = Bool;
    Clamps = Bool;
    ReusesA = Bool;
    ReusesB = Bool;
    /// The 16-bit sums are in the upper halves of their registers.
    UpperHalf = Bool;
}

const CLAMP: &[PropDef] = &[flag::<Clamps>("clamp")];
const SIGNS: &[PropDef] = &[flag::<SignedA>("signA"), flag::<SignedB>("signB"), flag::<Clamps>("clamp")];
const WORDS: Intrinsic = call("i32(i32, i32, i32, clamp=i1)");
const HALF_WORDS: Intrinsic = call("i32(v2i16, v2i16, i32, clamp=i1)").needs(Features::DOT_I16);
const MIXED_SIGNS: Intrinsic =
    call("i32(signA=i1, i32, signB=i1, i32, i32, clamp=i1)").needs(Features::GFX11);
const SMALL_FLOATS: Intrinsic = call("f32(i32, i32, f32)").needs(Features::WMMA_GFX12);

ops! {
    /// The number in the name counts the products. `clamp` saturates the sum.
    Dot: Intrinsic = [
        FDOT2 = "rocdl.fdot2", call("f32(v2f16, v2f16, f32, clamp=i1)").needs(Features::DOT.union(Features::BEFORE_GFX1250)),
            props: CLAMP;
        FDOT2_F16_F16 = "rocdl.fdot2.f16.f16", call("f16(v2f16, v2f16, f16)").needs(Features::WMMA);
        FDOT2_BF16_BF16 = "rocdl.fdot2.bf16.bf16", call("bf16(v2bf16, v2bf16, bf16)").needs(Features::WMMA);
        FDOT2_F32_BF16 = "rocdl.fdot2.f32.bf16", call("f32(v2bf16, v2bf16, f32, clamp=i1)").needs(Features::DOT_BF16),
            props: CLAMP;
        SDOT2 = "rocdl.sdot2", HALF_WORDS, props: CLAMP;
        UDOT2 = "rocdl.udot2", HALF_WORDS, props: CLAMP;
        SDOT4 = "rocdl.sdot4", WORDS.needs(Features::DOT), props: CLAMP;
        UDOT4 = "rocdl.udot4", WORDS.needs(Features::DOT), props: CLAMP;
        SDOT8 = "rocdl.sdot8", WORDS.needs(Features::DOT), props: CLAMP;
        UDOT8 = "rocdl.udot8", WORDS.needs(Features::DOT), props: CLAMP;
        SUDOT4 = "rocdl.sudot4", MIXED_SIGNS, props: SIGNS;
        SUDOT8 = "rocdl.sudot8", MIXED_SIGNS, props: SIGNS;
        DOT4_F32_BF8_BF8 = "rocdl.dot4.f32.bf8.bf8", SMALL_FLOATS;
        DOT4_F32_BF8_FP8 = "rocdl.dot4.f32.bf8.fp8", SMALL_FLOATS;
        DOT4_F32_FP8_BF8 = "rocdl.dot4.f32.fp8.bf8", SMALL_FLOATS;
        DOT4_F32_FP8_FP8 = "rocdl.dot4.f32.fp8.fp8", SMALL_FLOATS;
    ] {
        operands { a: One(VALUE), b: One(VALUE), c: One(VALUE) }
        results { result: One(VALUE) }
        syntax: "{operands}{attrs} : {signature operands result}",
        effects: PURE,
        later: &[Later::New],
        verify: fits_signature,
    }
}
