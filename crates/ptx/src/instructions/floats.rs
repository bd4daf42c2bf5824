//! Arithmetic on floats. An approximate instruction gives the exact result, and `ftz` flushes nothing.

use lowtide_ir::{OpDef, Type, ValueId};
use lowtide_targets::llvm;

use super::{Failure, Outcome, Row};
use crate::emit::Emitter;
use crate::syntax::Instruction;

pub static ROWS: &[Row] = &[
    ("add", |out, op| rounded::<2>(out, op, Plain::Op(&llvm::FADD))),
    ("sub", |out, op| rounded::<2>(out, op, Plain::Op(&llvm::FSUB))),
    ("mul", |out, op| rounded::<2>(out, op, Plain::Op(&llvm::FMUL))),
    ("div", |out, op| rounded::<2>(out, op, Plain::Op(&llvm::FDIV))),
    ("fma mad", |out, op| rounded::<3>(out, op, Plain::Intrinsic("llvm.fma"))),
    ("sqrt", |out, op| rounded::<1>(out, op, Plain::Intrinsic("llvm.sqrt"))),
    ("rcp", |out, op| rounded::<1>(out, op, Plain::Reciprocal)),
    ("rsqrt", |out, op| op.as_intrinsic::<1>(out, "llvm.rsqrt")),
    ("sin cos tanh", |out, op| op.as_intrinsic::<1>(out, &format!("llvm.{}", op.opcode()))),
    ("ex2", |out, op| op.as_intrinsic::<1>(out, "llvm.exp2")),
    ("lg2", |out, op| op.as_intrinsic::<1>(out, "llvm.log2")),
    ("abs", |out, op| op.as_intrinsic::<1>(out, "llvm.fabs")),
    ("neg", |out, op| {
        let ty = op.kind(out)?.ty;
        let [value] = op.inputs(out, ty)?;
        let result = out.unary(llvm::FNeg::def(), value, ty);
        op.finish(out, result)
    }),
    ("copysign", |out, op| {
        let ty = op.kind(out)?.ty;
        let [sign, size] = op.inputs(out, ty)?;
        let result = out.apply("llvm.copysign", &[size, sign], ty);
        op.finish(out, result)
    }),
    ("min max", extreme),
    ("testp", classify),
];

/// How an operation is done when it rounds to nearest.
#[derive(Clone, Copy)]
enum Plain {
    Op(&'static OpDef),
    Intrinsic(&'static str),
    Reciprocal,
}

fn rounded<const N: usize>(out: &mut Emitter<'_, '_>, op: &Instruction<'_>, plain: Plain) -> Outcome {
    let [kind] = op.kinds(out)[..] else { return Err(Failure::Unmodelled) };
    let ty = kind.ty;
    let inputs = op.inputs::<N>(out, ty)?;
    let direction = [("rz", "rz"), ("rm", "rd"), ("rp", "ru")].into_iter().find(|row| op.has(row.0));
    let result = match (direction, plain) {
        // libdevice has a function for each direction, such as `__nv_fadd_rz` and `__nv_fmaf_ru`.
        (Some((_, way)), _) => {
            let name = match (N, ty == Type::F64) {
                (3, true) => "fma".into(),
                (3, false) => "fmaf".into(),
                (_, is_double) => format!("{}{}", if is_double { 'd' } else { 'f' }, op.opcode()),
            };
            out.apply(&format!("__nv_{name}_{way}"), &inputs, ty)
        }
        (None, Plain::Op(def)) => out.b.op(def).operands(&inputs).result(ty),
        (None, Plain::Intrinsic(name)) => out.apply(name, &inputs, ty),
        (None, Plain::Reciprocal) => {
            let one = out.float(ty, 1.0);
            out.binary(&llvm::FDIV, one, inputs[0])
        }
    };
    let result = clamped(out, op, result);
    op.finish(out, result)
}

/// Applies `sat`, which also makes NaN 0, or `relu`, which keeps it.
pub fn clamped(out: &mut Emitter<'_, '_>, op: &Instruction<'_>, value: ValueId) -> ValueId {
    let ty = out.ty(value);
    let limits: &[_] = match op.which(&["sat", "relu"]) {
        Some("sat") => &[("llvm.maxnum", 0.0), ("llvm.minnum", 1.0)],
        Some(_) => &[("llvm.maximum", 0.0)],
        None => &[],
    };
    limits.iter().fold(value, |value, &(name, limit)| {
        let limit = out.float(ty, limit);
        out.apply(name, &[value, limit], ty)
    })
}

fn extreme(out: &mut Emitter<'_, '_>, op: &Instruction<'_>) -> Outcome {
    if op.has("abs") {
        return Err(Failure::Unmodelled);
    }
    let ty = op.kind(out)?.ty;
    let name = format!("llvm.{}imum{}", op.opcode(), if op.has("NaN") { "" } else { "num" });
    let mut result = op.input(out, 1, ty)?;
    for index in 2..op.operands.len().max(3) {
        let other = op.input(out, index, ty)?;
        result = out.apply(&name, &[result, other], ty);
    }
    op.finish(out, result)
}

fn classify(out: &mut Emitter<'_, '_>, op: &Instruction<'_>) -> Outcome {
    // The bits are those of `llvm.is.fpclass`. To PTX, zero is normal.
    let classes = [
        ("finite", 0x1F8),
        ("infinite", 0x204),
        ("number", 0x3FC),
        ("notanumber", 3),
        ("normal", 0x168),
        ("subnormal", 0x90),
    ];
    let (_, classes) = classes.into_iter().find(|row| op.has(row.0)).ok_or(Failure::Unmodelled)?;
    let [value] = op.inputs(out, op.kind(out)?.ty)?;
    let classes = out.int(Type::I32, classes);
    let result = out.apply("llvm.is.fpclass", &[value, classes], Type::I1);
    op.finish(out, result)
}
