//! Vector intrinsics that take a mask and a number of active lanes.

use lowtide_ir::def::*;

use crate::intrinsic::{Intrinsic, call};
use crate::llvm::*;

macro_rules! masked {
    ($($operands:tt)*) => { values![$($operands)*, mask: MASK, length: I32] };
}

const BINARY: Intrinsic = call("T(T, T, _, i32)");
const CAST: Intrinsic = call("T(U, _, i32)");
const REDUCTION: Intrinsic = call("_(_, T, _, i32)");
const ONE_INT: &[ValueDef] = masked![input: INT_VECTOR];
const TWO_INTS: &[ValueDef] = masked![lhs: INT_VECTOR, rhs: INT_VECTOR];
const A_FLOAT: &[ValueDef] = masked![input: FLOAT_VECTOR];
const TWO_FLOATS: &[ValueDef] = masked![lhs: FLOAT_VECTOR, rhs: FLOAT_VECTOR];
const THREE_FLOATS: &[ValueDef] = masked![lhs: FLOAT_VECTOR, rhs: FLOAT_VECTOR, addend: FLOAT_VECTOR];
const START_INT: &[ValueDef] = masked![start: SIGNLESS_INT, vector: INT_VECTOR];
const START_FLOAT: &[ValueDef] = masked![start: ONE_FLOAT, vector: FLOAT_VECTOR];
const CHOICE: &[ValueDef] = values![mask: MASK, if_true: ANY_VECTOR, if_false: ANY_VECTOR, length: I32];

ops! {
    Predicated: Intrinsic = [
        VP_ADD = "llvm.intr.vp.add", BINARY, operands: TWO_INTS;
        VP_SUB = "llvm.intr.vp.sub", BINARY, operands: TWO_INTS;
        VP_MUL = "llvm.intr.vp.mul", BINARY, operands: TWO_INTS;
        VP_SDIV = "llvm.intr.vp.sdiv", BINARY, operands: TWO_INTS;
        VP_UDIV = "llvm.intr.vp.udiv", BINARY, operands: TWO_INTS;
        VP_SREM = "llvm.intr.vp.srem", BINARY, operands: TWO_INTS;
        VP_UREM = "llvm.intr.vp.urem", BINARY, operands: TWO_INTS;
        VP_SHL = "llvm.intr.vp.shl", BINARY, operands: TWO_INTS;
        VP_ASHR = "llvm.intr.vp.ashr", BINARY, operands: TWO_INTS;
        VP_LSHR = "llvm.intr.vp.lshr", BINARY, operands: TWO_INTS;
        VP_AND = "llvm.intr.vp.and", BINARY, operands: TWO_INTS;
        VP_OR = "llvm.intr.vp.or", BINARY, operands: TWO_INTS;
        VP_XOR = "llvm.intr.vp.xor", BINARY, operands: TWO_INTS;
        VP_SMAX = "llvm.intr.vp.smax", BINARY, operands: TWO_INTS;
        VP_SMIN = "llvm.intr.vp.smin", BINARY, operands: TWO_INTS;
        VP_UMAX = "llvm.intr.vp.umax", BINARY, operands: TWO_INTS;
        VP_UMIN = "llvm.intr.vp.umin", BINARY, operands: TWO_INTS;
        VP_FADD = "llvm.intr.vp.fadd", BINARY, operands: TWO_FLOATS;
        VP_FSUB = "llvm.intr.vp.fsub", BINARY, operands: TWO_FLOATS;
        VP_FMUL = "llvm.intr.vp.fmul", BINARY, operands: TWO_FLOATS;
        VP_FDIV = "llvm.intr.vp.fdiv", BINARY, operands: TWO_FLOATS;
        VP_FREM = "llvm.intr.vp.frem", BINARY, operands: TWO_FLOATS;
        VP_FNEG = "llvm.intr.vp.fneg", call("T(T, _, i32)"), operands: A_FLOAT;
        VP_FMA = "llvm.intr.vp.fma", call("T(T, T, T, _, i32)"), operands: THREE_FLOATS;
        VP_FMULADD = "llvm.intr.vp.fmuladd", call("T(T, T, T, _, i32)"), operands: THREE_FLOATS;
        VP_TRUNC = "llvm.intr.vp.trunc", CAST, operands: ONE_INT;
        VP_SEXT = "llvm.intr.vp.sext", CAST, operands: ONE_INT;
        VP_ZEXT = "llvm.intr.vp.zext", CAST, operands: ONE_INT;
        VP_SITOFP = "llvm.intr.vp.sitofp", CAST, operands: ONE_INT;
        VP_UITOFP = "llvm.intr.vp.uitofp", CAST, operands: ONE_INT;
        VP_INTTOPTR = "llvm.intr.vp.inttoptr", CAST, operands: ONE_INT;
        VP_FPTRUNC = "llvm.intr.vp.fptrunc", CAST, operands: A_FLOAT;
        VP_FPEXT = "llvm.intr.vp.fpext", CAST, operands: A_FLOAT;
        VP_FPTOSI = "llvm.intr.vp.fptosi", CAST, operands: A_FLOAT;
        VP_FPTOUI = "llvm.intr.vp.fptoui", CAST, operands: A_FLOAT;
        VP_PTRTOINT = "llvm.intr.vp.ptrtoint", CAST, operands: masked![input: POINTER_VECTOR];
        VP_REDUCE_ADD = "llvm.intr.vp.reduce.add", REDUCTION, operands: START_INT;
        VP_REDUCE_MUL = "llvm.intr.vp.reduce.mul", REDUCTION, operands: START_INT;
        VP_REDUCE_AND = "llvm.intr.vp.reduce.and", REDUCTION, operands: START_INT;
        VP_REDUCE_OR = "llvm.intr.vp.reduce.or", REDUCTION, operands: START_INT;
        VP_REDUCE_XOR = "llvm.intr.vp.reduce.xor", REDUCTION, operands: START_INT;
        VP_REDUCE_SMAX = "llvm.intr.vp.reduce.smax", REDUCTION, operands: START_INT;
        VP_REDUCE_SMIN = "llvm.intr.vp.reduce.smin", REDUCTION, operands: START_INT;
        VP_REDUCE_UMAX = "llvm.intr.vp.reduce.umax", REDUCTION, operands: START_INT;
        VP_REDUCE_UMIN = "llvm.intr.vp.reduce.umin", REDUCTION, operands: START_INT;
        VP_REDUCE_FADD = "llvm.intr.vp.reduce.fadd", REDUCTION, operands: START_FLOAT;
        VP_REDUCE_FMUL = "llvm.intr.vp.reduce.fmul", REDUCTION, operands: START_FLOAT;
        VP_REDUCE_FMAX = "llvm.intr.vp.reduce.fmax", REDUCTION, operands: START_FLOAT;
        VP_REDUCE_FMAXIMUM = "llvm.intr.vp.reduce.fmaximum", REDUCTION, operands: START_FLOAT, later: super::NEW;
        VP_REDUCE_FMINIMUM = "llvm.intr.vp.reduce.fminimum", REDUCTION, operands: START_FLOAT, later: super::NEW;
        VP_REDUCE_FMIN = "llvm.intr.vp.reduce.fmin", REDUCTION, operands: START_FLOAT;
        VP_SELECT = "llvm.intr.vp.select", call("T(_, T, T, i32)"), operands: CHOICE;
        VP_MERGE = "llvm.intr.vp.merge", call("T(_, T, T, i32)"), operands: CHOICE;
    ] {
        results { result: One(VALUE) }
        syntax: GENERIC_ONLY,
        effects: PURE,
    }

    PredicatedAccess: Intrinsic = [
        VP_LOAD = "llvm.intr.vp.load", call("T(P, _, i32)"),
            operands: masked![address: POINTER], results: values![result: VALUE];
        VP_STORE = "llvm.intr.vp.store", call("(T, P, _, i32)"), operands: masked![value: ANY_VECTOR, address: POINTER];
        VP_STRIDED_LOAD = "llvm.intr.experimental.vp.strided.load", call("T(P, N, _, i32)"),
            operands: masked![address: POINTER, stride: SIGNLESS_INT], results: values![result: VALUE];
        VP_STRIDED_STORE = "llvm.intr.experimental.vp.strided.store", call("(T, P, N, _, i32)"),
            operands: masked![value: ANY_VECTOR, address: POINTER, stride: SIGNLESS_INT];
    ] {
        syntax: GENERIC_ONLY,
    }
}
