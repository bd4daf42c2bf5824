//! The instruction for each conversion of floats of 8 bits or fewer.

use lowtide_targets::rocdl::*;

use super::instructions::Element::{self, *};
use super::instructions::Table;

/// The source's element, then the result's.
pub type Ends = [Element; 2];

pub static WIDEN: &Table<Ends> = &[([Bf8, F32], &CVT_F32_BF8), ([Fp8, F32], &CVT_F32_FP8)];

pub static WIDEN_PAIR: &Table<Ends> = &[([Bf8, F32], &CVT_PK_F32_BF8), ([Fp8, F32], &CVT_PK_F32_FP8)];

pub static NARROW_PAIR: &Table<Ends> = &[([F32, Bf8], &CVT_PK_BF8_F32), ([F32, Fp8], &CVT_PK_FP8_F32)];

pub static NARROW_AT_RANDOM: &Table<Ends> = &[([F32, Bf8], &CVT_SR_BF8_F32), ([F32, Fp8], &CVT_SR_FP8_F32)];

pub static WIDEN_SCALED: &Table<Ends> = &[
    ([Bf8, Bf16], &CVT_SCALEF32_PK_BF16_BF8),
    ([Bf8, F16], &CVT_SCALEF32_PK_F16_BF8),
    ([Bf8, F32], &CVT_SCALEF32_PK_F32_BF8),
    ([Fp4, Bf16], &CVT_SCALEF32_PK_BF16_FP4),
    ([Fp4, F16], &CVT_SCALEF32_PK_F16_FP4),
    ([Fp4, F32], &CVT_SCALEF32_PK_F32_FP4),
    ([Fp8, Bf16], &CVT_SCALEF32_PK_BF16_FP8),
    ([Fp8, F16], &CVT_SCALEF32_PK_F16_FP8),
    ([Fp8, F32], &CVT_SCALEF32_PK_F32_FP8),
];

pub static NARROW_SCALED: &Table<Ends> = &[
    ([Bf16, Bf8], &CVT_SCALEF32_PK_BF8_BF16),
    ([Bf16, Fp4], &CVT_SCALEF32_PK_FP4_BF16),
    ([Bf16, Fp8], &CVT_SCALEF32_PK_FP8_BF16),
    ([F16, Bf8], &CVT_SCALEF32_PK_BF8_F16),
    ([F16, Fp4], &CVT_SCALEF32_PK_FP4_F16),
    ([F16, Fp8], &CVT_SCALEF32_PK_FP8_F16),
    ([F32, Bf8], &CVT_SCALEF32_PK_BF8_F32),
    ([F32, Fp4], &CVT_SCALEF32_PK_FP4_F32),
    ([F32, Fp8], &CVT_SCALEF32_PK_FP8_F32),
];

pub static WIDEN_MATRIX: &Table<Ends> = &[
    ([Bf6, Bf16], &CVT_SCALE_PK16_BF16_BF6),
    ([Bf6, F16], &CVT_SCALE_PK16_F16_BF6),
    ([Bf6, F32], &CVT_SCALE_PK16_F32_BF6),
    ([Bf8, Bf16], &CVT_SCALE_PK8_BF16_BF8),
    ([Bf8, F16], &CVT_SCALE_PK8_F16_BF8),
    ([Bf8, F32], &CVT_SCALE_PK8_F32_BF8),
    ([Fp4, Bf16], &CVT_SCALE_PK8_BF16_FP4),
    ([Fp4, F16], &CVT_SCALE_PK8_F16_FP4),
    ([Fp4, F32], &CVT_SCALE_PK8_F32_FP4),
    ([Fp6, Bf16], &CVT_SCALE_PK16_BF16_FP6),
    ([Fp6, F16], &CVT_SCALE_PK16_F16_FP6),
    ([Fp6, F32], &CVT_SCALE_PK16_F32_FP6),
    ([Fp8, Bf16], &CVT_SCALE_PK8_BF16_FP8),
    ([Fp8, F16], &CVT_SCALE_PK8_F16_FP8),
    ([Fp8, F32], &CVT_SCALE_PK8_F32_FP8),
];
