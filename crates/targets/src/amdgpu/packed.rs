//! Conversions from and to floats of 8 bits or fewer, which a word holds several of.

use lowtide_ir::def::*;
use lowtide_ir::number::FloatFormat::{F4E2M1FN, F8E8M0FNU};
use lowtide_ir::{Context, Result, Type};

use super::{FP8, OCP_FP8, SCALED_FORMATS, WIDE_FLOATS, holds, lanes, one_of, width};

/// How many of these floats fill a word, if the scaling conversions know them.
fn word_length(cx: &Context, ty: Type) -> Option<i64> {
    (holds(cx, ty, OCP_FP8) || holds(cx, ty, &[F4E2M1FN])).then(|| 32 / i64::from(width(cx, ty)))
}

const SOME_FP8: Constraint = Is("up to four 8-bit floats", |cx, ty| {
    holds(cx, ty, FP8) && (ty.is_float(cx) || matches!(lanes(cx, ty), Some(..=4)))
});
const FOUR_FP8: Constraint =
    Is("a vector of four 8-bit floats", |cx, ty| holds(cx, ty, FP8) && lanes(cx, ty) == Some(4));
const ONE_OR_TWO: Constraint =
    Is("f32 or vector<2xf32>", |cx, ty| ty == Type::F32 || ty == cx.vector_type(&[2], Type::F32));
const PART_WORD: Constraint = Is("up to 32 bits of 8-bit or 4-bit floats", |cx, ty| {
    lanes(cx, ty).zip(word_length(cx, ty)).is_some_and(|(lanes, most)| lanes <= most)
});
const WORD: Constraint = Is("32 bits of 8-bit or 4-bit floats", |cx, ty| {
    lanes(cx, ty).is_some() && lanes(cx, ty) == word_length(cx, ty)
});
const PAIR: Constraint =
    Is("a vector of two f32, f16 or bf16", |cx, ty| holds(cx, ty, WIDE_FLOATS) && lanes(cx, ty) == Some(2));
const UP_TO_PAIR: Constraint = Is("a vector of one or two f32, f16 or bf16", |cx, ty| {
    holds(cx, ty, WIDE_FLOATS) && matches!(lanes(cx, ty), Some(1 | 2))
});
const MATRIX_PART: Constraint = Is("eight 4-bit or 8-bit floats, or sixteen 6-bit floats", |cx, ty| {
    holds(cx, ty, SCALED_FORMATS) && lanes(cx, ty) == Some(if width(cx, ty) == 6 { 16 } else { 8 })
});
const FOUR_SCALES: Constraint =
    Is("vector<4xf8E8M0FNU>", |cx, ty| holds(cx, ty, &[F8E8M0FNU]) && lanes(cx, ty) == Some(4));

ops! {
    /// Widens the element, or the pair of elements, with this index.
    Widen = "amdgpu.ext_packed_fp8" {
        operands { source: One(SOME_FP8) }
        props { index: One(Int32) }
        results { result: One(ONE_OR_TWO) }
        syntax: "{attrs} {source}[{index}] : {type source} to {type result}",
        effects: PURE,
        verify: |op| one_of(op, Widen::SLOT.index, &[0, 1, 2, 3]),
    }

    /// Narrows two floats into one half of `existing`.
    NarrowPair = "amdgpu.packed_trunc_2xfp8" {
        operands { first: One(F32), second: Maybe(F32), existing: Maybe(SameAs(result)) }
        props { index "wordIndex": One(Int32) }
        results { result: One(FOUR_FP8) }
        syntax: "{attrs} {first}, {if second}{second}{else}undef{end} into {if existing}{existing}{else}undef{end}\
                 [word {index}] : {type first} to {type result}{if existing} into {type existing}{end}",
        effects: PURE,
        verify: |op| one_of(op, NarrowPair::SLOT.index, &[0, 1]),
    }

    /// Narrows a float into one element of `existing`, with stochastic rounding.
    NarrowAtRandom = "amdgpu.packed_stoch_round_fp8" {
        operands { source: One(F32), seed: One(I32), existing: Maybe(SameAs(result)) }
        props { index "storeIndex": One(Int32) }
        results { result: One(FOUR_FP8) }
        syntax: "{attrs} {source} + {seed} into {if existing}{existing}{else}undef{end}[{index}] \
                 : {type source} to {type result}{if existing} into {type existing}{end}",
        effects: PURE,
        verify: |op| one_of(op, NarrowAtRandom::SLOT.index, &[0, 1, 2, 3]),
    }

    /// Widens the pair of elements with this index, and multiplies it by the scale.
    WidenScaled = "amdgpu.scaled_ext_packed" {
        operands { source: One(PART_WORD), scale: One(F32) }
        props { index: One(Int32) }
        results { result: One(PAIR) }
        syntax: "{attrs} {source}[{index}], {scale} : {type source} to {type result}",
        effects: PURE,
        verify: |op| one_of(op, WidenScaled::SLOT.index, &[0, 1, 2, 3, 4, 5, 6, 7]),
    }

    /// Divides by the scale, and narrows into the pair of elements of `existing` with this index.
    NarrowScaled = "amdgpu.packed_scaled_trunc" {
        operands { source: One(UP_TO_PAIR), scale: One(F32), existing: Maybe(SameAs(result)) }
        props { index: One(Int32) }
        results { result: One(WORD) }
        syntax: "{attrs} {source} into {if existing}{existing}{else}undef{end}[{index}], {scale} \
                 : {type source} to {type result}{if existing} into {type existing}{end}",
        effects: PURE,
        verify: |op| one_of(op, NarrowScaled::SLOT.index, &[0, 1, 2, 3, 4, 5, 6, 7]),
    }

    /// Widens a lane's part of a matrix, with scales that half of the wave holds.
    WidenMatrix = "amdgpu.scaled_ext_packed_matrix" {
        operands { source: One(MATRIX_PART), scales: One(FOUR_SCALES) }
        props { block "blockSize": One(Int32), first_lane "firstScaleLane": One(Int32), first_byte "firstScaleByte": One(Int32) }
        results { result: One(Is("a vector of f32, f16 or bf16", |cx, ty| holds(cx, ty, WIDE_FLOATS))) }
        syntax: "{attrs} {source} scale({scales}) blockSize({block}) firstScaleLane({first_lane}) firstScaleByte({first_byte}) \
                 : {type source}, {type scales} -> {type result}",
        effects: PURE,
        verify: verify_matrix,
    }
}

fn verify_matrix(op: WidenMatrix<'_>) -> Result<()> {
    let cx = op.cx;
    let source = op.source().ty();
    ensure!(lanes(cx, source) == lanes(cx, op.result().ty()), op, "must keep the number of elements");
    one_of(*op, WidenMatrix::SLOT.block, &[16, 32])?;
    one_of(*op, WidenMatrix::SLOT.first_lane, &[0, 16])?;
    let bytes: &[i64] = match (width(cx, source), op.block(), op.first_lane()) {
        (8, 32, _) => &[0, 1, 2, 3],
        (8, _, 0) => &[0],
        (8, _, _) => &[2],
        (_, 32, _) => &[0, 2],
        _ => &[0, 1],
    };
    one_of(*op, WidenMatrix::SLOT.first_byte, bytes)
}
