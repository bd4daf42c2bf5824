//! The conversions of narrow floats that came after LLVM 22. A scale is a pair of `ue8m0`, one for each value.

use lowtide_ir::def::*;

use super::convert::*;
use super::operands::{PositiveZero, Relu, SourceFormat, TargetFormat};
use crate::chips::Features;
use crate::intrinsic::{IN_PTX, Intrinsic};

const FROM_HALVES: Intrinsic = IN_PTX.needs(Features::ANY_100A);
const FIXED_POINT: Intrinsic = IN_PTX.needs(Features::ONLY_100A);
const TAKES_BF16X2: &[ValueDef] = &[ValueDef::one("input", BF16X2)];
const TAKES_I8_AND_SCALE: &[ValueDef] =
    &[ValueDef::one("input", I8), ValueDef { arity: Arity::Maybe, ..ValueDef::one("scale", I16) }];

ops! {
    HalvesToSmall: Intrinsic = [
        F16X2_TO_F6X2 = "nvvm.convert.f16x2.to.f6x2", FROM_HALVES;
        BF16X2_TO_F6X2 = "nvvm.convert.bf16x2.to.f6x2", FROM_HALVES, operands: TAKES_BF16X2;
        F16X2_TO_F4X2 = "nvvm.convert.f16x2.to.f4x2", FROM_HALVES, results: GIVES_I8, verify: |op| narrows_to(op, FOUR_BITS);
        BF16X2_TO_F4X2 = "nvvm.convert.bf16x2.to.f4x2", FROM_HALVES, operands: TAKES_BF16X2, results: GIVES_I8,
            verify: |op| narrows_to(op, FOUR_BITS);
    ] {
        operands { input: One(F16X2) }
        props { relu: Defaulted(Relu), format "dstTy": One(TargetFormat), rounding "rnd": Implied(Rounding, Rounding::Nearest), pzo: Implied(PositiveZero) }
        results { result: One(TWO_BYTES) }
        syntax: "{input}{attrs} : {type input} -> {type result}({format})",
        effects: PURE,
        verify: |op| narrows_to(op, SIX_BITS),
        later: &[Later::New],
    }

    SmallToBfloats: Intrinsic = [
        F6X2_TO_BF16X2 = "nvvm.convert.f6x2.to.bf16x2", FROM_HALVES, verify: |op| has_format(op, SIX_BITS).and(verify_saturation(op));
        F4X2_TO_BF16X2 = "nvvm.convert.f4x2.to.bf16x2", FROM_HALVES, operands: TAKES_I8_AND_SCALE,
            verify: |op| has_format(op, FOUR_BITS).and(verify_saturation(op));
    ] {
        operands { input: One(I8X2), scale: Maybe(I16) }
        props { format "srcType": One(SourceFormat), saturation "sat": Defaulted(Saturation), relu: Defaulted(Relu) }
        results { result: One(BF16X2) }
        syntax: "{input}{if scale}, {scale}{end}{attrs} : {type input}({format}) -> {type result}",
        effects: PURE,
        later: &[Later::New, SCALED_WIDENING],
    }

    /// `s2f6` is a signed byte with six bits after the point.
    PairToFixed = "nvvm.convert.f32x2.to.s2f6x2" {
        operands { high: One(F32), low: One(F32), scale: Maybe(I16) }
        props { relu: Defaulted(Relu) }
        results { result: One(TWO_BYTES) }
        syntax: "{high}, {low}{if scale}, {scale}{end}{attrs} : {type result}",
        effects: PURE,
        row: &FIXED_POINT,
        later: &[Later::New, Later::Syntax("{high}, {low} scale_factor = {scale}{attrs} : {type result}")],
    }

    BfloatsToFixed = "nvvm.convert.bf16x2.to.s2f6x2" {
        operands { input: One(BF16X2), scale: Maybe(I16) }
        props { relu: Defaulted(Relu) }
        results { result: One(TWO_BYTES) }
        syntax: "{input}{if scale}, {scale}{end}{attrs} : {type input} -> {type result}",
        effects: PURE,
        row: &FIXED_POINT,
        later: &[Later::New, LABELLED_SCALE],
    }

    FixedToBfloats = "nvvm.convert.s2f6x2.to.bf16x2" {
        operands { input: One(I8X2), scale: Maybe(I16) }
        props { saturation "sat": Defaulted(Saturation), relu: Defaulted(Relu) }
        results { result: One(BF16X2) }
        syntax: "{input}{if scale}, {scale}{end}{attrs} : {type input} -> {type result}",
        effects: PURE,
        verify: verify_saturation,
        row: &FIXED_POINT,
        later: &[Later::New, LABELLED_SCALE],
    }
}

const LABELLED_SCALE: Later =
    Later::Syntax("{input} scale_factor = {scale}{attrs} : {type input} -> {type result}");
