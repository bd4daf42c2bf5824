//! Intrinsics on whole vectors: reductions, parts, and matrices.

use lowtide_ir::def::*;

use super::*;
use crate::intrinsic::{Intrinsic, call};
use crate::llvm::*;

const REDUCTION: Intrinsic = call("_(T)");
const VECTOR_RESULT: &[ValueDef] = values![result: ANY_VECTOR];
const STRIDED: &[PropDef] = required![isVolatile: Bool, rows: Int32, columns: Int32];

ops! {
    IntReduction: Intrinsic = [
        REDUCE_ADD = "llvm.intr.vector.reduce.add", REDUCTION;
        REDUCE_MUL = "llvm.intr.vector.reduce.mul", REDUCTION;
        REDUCE_AND = "llvm.intr.vector.reduce.and", REDUCTION;
        REDUCE_OR = "llvm.intr.vector.reduce.or", REDUCTION;
        REDUCE_XOR = "llvm.intr.vector.reduce.xor", REDUCTION;
        REDUCE_SMAX = "llvm.intr.vector.reduce.smax", REDUCTION;
        REDUCE_SMIN = "llvm.intr.vector.reduce.smin", REDUCTION;
        REDUCE_UMAX = "llvm.intr.vector.reduce.umax", REDUCTION;
        REDUCE_UMIN = "llvm.intr.vector.reduce.umin", REDUCTION;
    ] {
        operands { vector: One(INT_VECTOR) }
        results { result: One(ElementOf(vector)) }
        syntax: GENERIC_ONLY,
        effects: PURE,
    }

    FloatReduction: Intrinsic = [
        REDUCE_FMAX = "llvm.intr.vector.reduce.fmax", REDUCTION;
        REDUCE_FMIN = "llvm.intr.vector.reduce.fmin", REDUCTION;
        REDUCE_FMAXIMUM = "llvm.intr.vector.reduce.fmaximum", REDUCTION;
        REDUCE_FMINIMUM = "llvm.intr.vector.reduce.fminimum", REDUCTION;
        REDUCE_FMAXIMUMNUM = "llvm.intr.vector.reduce.fmaximumnum", REDUCTION.after_llvm_22(), later: NEW;
        REDUCE_FMINIMUMNUM = "llvm.intr.vector.reduce.fminimumnum", REDUCTION.after_llvm_22(), later: NEW;
    ] {
        operands { vector: One(FLOAT_VECTOR) }
        props { fastmath "fastmathFlags": Defaulted(FastMath) }
        results { result: One(ElementOf(vector)) }
        syntax: AS_A_CALL,
        effects: PURE,
    }

    /// Goes through the lanes in order from `start`, unless it may reassociate.
    OrderedReduction: Intrinsic = [
        REDUCE_FADD = "llvm.intr.vector.reduce.fadd", call("_(_, T)");
        REDUCE_FMUL = "llvm.intr.vector.reduce.fmul", call("_(_, T)");
    ] {
        operands { start: One(ElementOf(vector)), vector: One(FLOAT_VECTOR) }
        props { fastmath "fastmathFlags": Defaulted(FastMath) }
        results { result: One(ElementOf(vector)) }
        syntax: GENERIC_ONLY,
        effects: PURE,
        later: &[Later::Syntax(AS_A_CALL)],
    }

    OfVectors: Intrinsic = [
        STEPVECTOR = "llvm.intr.stepvector", call("T()"),
            results: values![result: INT_VECTOR], syntax: "{attrs} : {type result}";
        VSCALE = "llvm.intr.vscale", call("T()");
        GET_ACTIVE_LANE_MASK = "llvm.intr.get.active.lane.mask", call("T(N, N)"),
            operands: values![base: SIGNLESS_INT, limit: SIGNLESS_INT],
            syntax: "{base}, {limit}{attrs} : {type base}, {type limit} to {type result}";
        VECTOR_EXTRACT = "llvm.intr.vector.extract", call("T(U, pos=i64)"),
            operands: values![source: ANY_VECTOR], props: required![pos: Int64], results: VECTOR_RESULT,
            syntax: "{source}[{pos}]{attrs} : {type result} from {type source}";
        VECTOR_INSERT = "llvm.intr.vector.insert", call("T(T, U, pos=i64)"),
            operands: values![target: SameAs(lowtide_ir::Slot::Result(0)), source: ANY_VECTOR],
            props: required![pos: Int64], results: VECTOR_RESULT,
            syntax: "{source}, {target}[{pos}]{attrs} : {type source} into {type result}";
        VECTOR_REPEAT = "llvm.intr.vector.repeat", call("T(U)").after_llvm_22(), operands: values![source: ANY_VECTOR], syntax: AS_A_CALL, later: NEW;
        VECTOR_INTERLEAVE2 = "llvm.intr.vector.interleave2", call("T(_, _)"),
            operands: values![even: ANY_VECTOR, odd: LIKE_FIRST];
        VECTOR_DEINTERLEAVE2 = "llvm.intr.vector.deinterleave2", call("_(T)"), operands: values![source: ANY_VECTOR];
        MATRIX_MULTIPLY = "llvm.intr.matrix.multiply", call("T(L, R, lhs_rows=i32, lhs_columns=i32, rhs_columns=i32)"),
            operands: values![lhs: ANY_VECTOR, rhs: ANY_VECTOR], results: VECTOR_RESULT, syntax: AS_A_LIST,
            props: required![lhs_rows: Int32, lhs_columns: Int32, rhs_columns: Int32];
        MATRIX_TRANSPOSE = "llvm.intr.matrix.transpose", call("T(T, rows=i32, columns=i32)"),
            operands: values![matrix: ANY_VECTOR], props: required![rows: Int32, columns: Int32],
            results: VECTOR_RESULT, syntax: "{matrix}{attrs} : {type matrix} into {type result}";
        MATRIX_LOAD = "llvm.intr.matrix.column.major.load", call("T(p0, N, isVolatile=i1, rows=i32, columns=i32)"),
            operands: values![address: POINTER, stride: SIGNLESS_INT], props: STRIDED, results: VECTOR_RESULT,
            syntax: "{address}, <stride = {stride}>{attrs} : {type result} from {type address} stride {type stride}",
            effects: &[Unknown];
        MATRIX_STORE = "llvm.intr.matrix.column.major.store", call("(T, p0, N, isVolatile=i1, rows=i32, columns=i32)"),
            operands: values![matrix: ANY_VECTOR, address: POINTER, stride: SIGNLESS_INT], props: STRIDED, results: &[],
            syntax: "{matrix}, {address}, <stride = {stride}>{attrs} : {type matrix} to {type address} stride {type stride}",
            effects: &[Unknown];
    ] {
        results { result: One(VALUE) }
        syntax: GENERIC_ONLY,
        effects: PURE,
    }
}
