//! The dot product of the numbers that one lane holds in a word.

use lowtide_ir::def::*;
use lowtide_ir::{Result, Type};

use super::{OCP_FP8, holds, total_width, width};

const FACTOR: Constraint = Is("32 bits of f16, bf16, i16, i8, i4 or 8-bit floats", |cx, ty| {
    let element = ty.element(cx);
    let is_int = element.is_signless(cx) && matches!(width(cx, ty), 4 | 8 | 16);
    total_width(cx, ty) == 32
        && (is_int || matches!(element, Type::F16 | Type::BF16) || holds(cx, ty, OCP_FP8))
});
const SUM: Constraint =
    Is("f32, f16, bf16 or i32", |_, ty| matches!(ty, Type::F32 | Type::F16 | Type::BF16 | Type::I32));

ops! {
    /// `c` plus the products of the elements of `a` and `b`. Integers are signed unless a flag says otherwise.
    Dot = "amdgpu.dot" {
        operands { a: One(FACTOR), b: One(FACTOR), c: One(SUM) }
        props { unsigned_a "unsignedA": Flag(Unit), unsigned_b "unsignedB": Flag(Unit), clamp: Flag(Unit) }
        results { result: One(SameAs(c)) }
        syntax: "{a} * {b} + {c}{attrs} : {type a}, {type b}, {type c}",
        effects: PURE,
        later: &[Later::New],
        verify: verify_dot,
    }
}

fn verify_dot(op: Dot<'_>) -> Result<()> {
    let cx = op.cx;
    let [a, b, sum] = [op.a(), op.b(), op.c()].map(|operand| operand.ty().element(cx));
    let is_fp8 = holds(cx, a, OCP_FP8) && holds(cx, b, OCP_FP8);
    ensure!(a == b || is_fp8, op, "cannot multiply '{}' by '{}'", a.show(cx), b.show(cx));
    let is_int = a.is_int(cx);
    let sums = if is_int { sum == Type::I32 } else { sum == Type::F32 || sum == a };
    ensure!(sums, op, "cannot sum products of '{}' in '{}'", a.show(cx), sum.show(cx));
    ensure!(is_int || !(op.unsigned_a() || op.unsigned_b()), op, "can only take integers as unsigned");
    ensure!(a != Type::I16 || op.unsigned_a() == op.unsigned_b(), op, "cannot mix signed and unsigned 'i16'");
    ensure!(!op.clamp() || !(is_fp8 || sum == a), op, "cannot clamp with these types");
    Ok(())
}
