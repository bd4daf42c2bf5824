//! `amdgpu.dot` as the rocdl op for its types and signs.

use lowtide_ir::{Result, ValueId};
use lowtide_targets::amdgpu;
use lowtide_targets::rocdl::*;

use super::instructions::Element::{self, *};
use super::instructions::{Flags, Table, emit_with_flags, factors_and_sum, fit_operands, select};
use crate::Lowering;

#[derive(Clone, Copy, PartialEq)]
enum Signs {
    Signed,
    Unsigned,
    Mixed,
}

static DOTS: &Table<([Element; 3], Signs)> = &[
    (([F16, F16, F32], Signs::Signed), &FDOT2),
    (([F16, F16, F16], Signs::Signed), &FDOT2_F16_F16),
    (([Bf16, Bf16, F32], Signs::Signed), &FDOT2_F32_BF16),
    (([Bf16, Bf16, Bf16], Signs::Signed), &FDOT2_BF16_BF16),
    (([Fp8, Fp8, F32], Signs::Signed), &DOT4_F32_FP8_FP8),
    (([Fp8, Bf8, F32], Signs::Signed), &DOT4_F32_FP8_BF8),
    (([Bf8, Fp8, F32], Signs::Signed), &DOT4_F32_BF8_FP8),
    (([Bf8, Bf8, F32], Signs::Signed), &DOT4_F32_BF8_BF8),
    (([I16, I16, I32], Signs::Signed), &SDOT2),
    (([I16, I16, I32], Signs::Unsigned), &UDOT2),
    (([I8, I8, I32], Signs::Signed), &SDOT4),
    (([I8, I8, I32], Signs::Unsigned), &UDOT4),
    (([I8, I8, I32], Signs::Mixed), &SUDOT4),
    (([I4, I4, I32], Signs::Signed), &SDOT8),
    (([I4, I4, I32], Signs::Unsigned), &UDOT8),
    (([I4, I4, I32], Signs::Mixed), &SUDOT8),
];

pub fn dot(op: amdgpu::Dot<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let signs = match (op.unsigned_a(), op.unsigned_b()) {
        (false, false) => Signs::Signed,
        (true, true) => Signs::Unsigned,
        _ => Signs::Mixed,
    };
    let def = select(*op, out, DOTS, (factors_and_sum(*op, out)?, signs))?;
    let operands = out.values(op.operands());
    let operands = fit_operands(out, def, &operands);
    let flags =
        Flags { signed: [!op.unsigned_a(), !op.unsigned_b()], clamps: op.clamp(), ..Flags::default() };
    Ok(emit_with_flags(out, def, &operands, &flags, op.c().ty()))
}
