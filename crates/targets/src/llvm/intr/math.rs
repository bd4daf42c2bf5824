//! Maths on floats and integers, lane by lane.

use lowtide_ir::def::*;

use super::*;
use crate::intrinsic::{Intrinsic, call};
use crate::llvm::*;

const UNARY: Intrinsic = call("T(T)");
const BINARY: Intrinsic = call("T(T, T)");
const TERNARY: Intrinsic = call("T(T, T, T)");

ops! {
    FloatUnary: Intrinsic = [
        ACOS = "llvm.intr.acos", UNARY;
        ASIN = "llvm.intr.asin", UNARY;
        ATAN = "llvm.intr.atan", UNARY;
        CEIL = "llvm.intr.ceil", UNARY;
        COS = "llvm.intr.cos", UNARY;
        COSH = "llvm.intr.cosh", UNARY;
        EXP = "llvm.intr.exp", UNARY;
        EXP10 = "llvm.intr.exp10", UNARY;
        EXP2 = "llvm.intr.exp2", UNARY;
        FABS = "llvm.intr.fabs", UNARY;
        FLOOR = "llvm.intr.floor", UNARY;
        LOG = "llvm.intr.log", UNARY;
        LOG10 = "llvm.intr.log10", UNARY;
        LOG2 = "llvm.intr.log2", UNARY;
        NEARBYINT = "llvm.intr.nearbyint", UNARY;
        RINT = "llvm.intr.rint", UNARY;
        ROUND = "llvm.intr.round", UNARY;
        ROUNDEVEN = "llvm.intr.roundeven", UNARY;
        SIN = "llvm.intr.sin", UNARY;
        SINH = "llvm.intr.sinh", UNARY;
        SQRT = "llvm.intr.sqrt", UNARY;
        TAN = "llvm.intr.tan", UNARY;
        TANH = "llvm.intr.tanh", UNARY;
        TRUNC = "llvm.intr.trunc", UNARY;
    ] {
        operands { input: One(FLOATS) }
        props { fastmath "fastmathFlags": Defaulted(FastMath) }
        results { result: One(SameAs(input)) }
        syntax: AS_A_CALL,
        effects: PURE,
    }

    FloatPair: Intrinsic = [
        ATAN2 = "llvm.intr.atan2", BINARY;
        COPYSIGN = "llvm.intr.copysign", BINARY;
        MAXIMUM = "llvm.intr.maximum", BINARY;
        MAXIMUMNUM = "llvm.intr.maximumnum", BINARY, later: NEW;
        MINIMUMNUM = "llvm.intr.minimumnum", BINARY, later: NEW;
        MAXNUM = "llvm.intr.maxnum", BINARY;
        MINIMUM = "llvm.intr.minimum", BINARY;
        MINNUM = "llvm.intr.minnum", BINARY;
        POW = "llvm.intr.pow", BINARY;
    ] {
        operands { lhs: One(FLOATS), rhs: One(SameAs(lhs)) }
        props { fastmath "fastmathFlags": Defaulted(FastMath) }
        results { result: One(SameAs(lhs)) }
        syntax: AS_A_CALL,
        effects: PURE,
    }

    MultiplyAdd: Intrinsic = [
        FMA = "llvm.intr.fma", TERNARY;
        FMULADD = "llvm.intr.fmuladd", TERNARY;
    ] {
        operands { lhs: One(FLOATS), rhs: One(SameAs(lhs)), addend: One(SameAs(lhs)) }
        props { fastmath "fastmathFlags": Defaulted(FastMath) }
        results { result: One(SameAs(lhs)) }
        syntax: AS_A_CALL,
        effects: PURE,
    }

    WithExponent: Intrinsic = [
        POWI = "llvm.intr.powi", call("T(T, N)");
        LDEXP = "llvm.intr.ldexp", call("T(T, N)");
    ] {
        operands { input: One(FLOATS), exponent: One(SIGNLESS_INT) }
        props { fastmath "fastmathFlags": Defaulted(FastMath) }
        results { result: One(VALUE) }
        syntax: AS_A_CALL,
        effects: PURE,
    }

    /// Gives a struct of two values.
    TwoResults: Intrinsic = [
        FREXP = "llvm.intr.frexp", call("{T, N}(T)");
        MODF = "llvm.intr.modf", call("{T, T}(T)"), later: NEW;
        SINCOS = "llvm.intr.sincos", call("{T, T}(T)"),
            results: values![result: Derived(lowtide_ir::Slot::Operand(0), |cx, ty| Some(structure(cx, &[ty, ty])))];
    ] {
        operands { input: One(FLOATS) }
        props { fastmath "fastmathFlags": Defaulted(FastMath) }
        results { result: One(VALUE) }
        syntax: AS_A_CALL,
        effects: PURE,
    }

    RoundToInt: Intrinsic = [
        LRINT = "llvm.intr.lrint", call("N(T)");
        LLRINT = "llvm.intr.llrint", call("N(T)");
        LROUND = "llvm.intr.lround", call("N(T)");
        LLROUND = "llvm.intr.llround", call("N(T)");
    ] {
        operands { input: One(FLOATS) }
        results { result: One(VALUE) }
        syntax: AS_A_CALL,
        effects: PURE,
    }

    /// Each bit of `classes` stands for one class of floats, from signalling NaN up to positive infinity.
    IsFpClass = "llvm.intr.is.fpclass" {
        operands { input: One(FLOATS) }
        props { classes "bit": One(Int32) }
        results { result: One(VALUE) }
        syntax: GENERIC_ONLY,
        effects: PURE,
        row: &call("_(T, bit=i32)"),
    }

    IntUnary: Intrinsic = [
        BITREVERSE = "llvm.intr.bitreverse", UNARY;
        BSWAP = "llvm.intr.bswap", UNARY;
        CTPOP = "llvm.intr.ctpop", UNARY;
    ] {
        operands { input: One(INTS) }
        results { result: One(SameAs(input)) }
        syntax: AS_A_CALL,
        effects: PURE,
    }

    CountZeros: Intrinsic = [
        CTLZ = "llvm.intr.ctlz", call("T(T, is_zero_poison=i1)");
        CTTZ = "llvm.intr.cttz", call("T(T, is_zero_poison=i1)");
    ] {
        operands { input: One(INTS) }
        props { is_zero_poison: One(Bool) }
        results { result: One(SameAs(input)) }
        syntax: GENERIC_ONLY,
        effects: PURE,
    }

    Abs = "llvm.intr.abs" {
        operands { input: One(INTS) }
        props { is_int_min_poison: One(Bool) }
        results { result: One(VALUE) }
        syntax: GENERIC_ONLY,
        effects: PURE,
        row: &call("T(T, is_int_min_poison=i1)"),
    }

    IntPair: Intrinsic = [
        SMAX = "llvm.intr.smax", BINARY;
        SMIN = "llvm.intr.smin", BINARY;
        UMAX = "llvm.intr.umax", BINARY;
        UMIN = "llvm.intr.umin", BINARY;
        SADD_SAT = "llvm.intr.sadd.sat", BINARY;
        UADD_SAT = "llvm.intr.uadd.sat", BINARY;
        SSUB_SAT = "llvm.intr.ssub.sat", BINARY;
        USUB_SAT = "llvm.intr.usub.sat", BINARY;
        SSHL_SAT = "llvm.intr.sshl.sat", BINARY;
        USHL_SAT = "llvm.intr.ushl.sat", BINARY;
        CLMUL = "llvm.intr.clmul", BINARY, later: NEW;
        PDEP = "llvm.intr.pdep", BINARY.after_llvm_22(), later: NEW;
        PEXT = "llvm.intr.pext", BINARY.after_llvm_22(), later: NEW;
        SMULH = "llvm.intr.smulh", BINARY.after_llvm_22(), later: NEW;
        UMULH = "llvm.intr.umulh", BINARY.after_llvm_22(), later: NEW;
        SCMP = "llvm.intr.scmp", call("R(T, T)"), results: values![result: INTS];
        UCMP = "llvm.intr.ucmp", call("R(T, T)"), results: values![result: INTS];
    ] {
        operands { lhs: One(INTS), rhs: One(SameAs(lhs)) }
        results { result: One(SameAs(lhs)) }
        syntax: AS_A_CALL,
        effects: PURE,
    }

    FunnelShift: Intrinsic = [
        FSHL = "llvm.intr.fshl", TERNARY;
        FSHR = "llvm.intr.fshr", TERNARY;
    ] {
        operands { high: One(INTS), low: One(SameAs(high)), distance: One(SameAs(high)) }
        results { result: One(SameAs(high)) }
        syntax: AS_A_CALL,
        effects: PURE,
    }

    /// Gives a struct of the wrapped result and whether it overflowed.
    WithOverflow: Intrinsic = [
        SADD_WITH_OVERFLOW = "llvm.intr.sadd.with.overflow", call("{T, _}(T, T)");
        UADD_WITH_OVERFLOW = "llvm.intr.uadd.with.overflow", call("{T, _}(T, T)");
        SSUB_WITH_OVERFLOW = "llvm.intr.ssub.with.overflow", call("{T, _}(T, T)");
        USUB_WITH_OVERFLOW = "llvm.intr.usub.with.overflow", call("{T, _}(T, T)");
        SMUL_WITH_OVERFLOW = "llvm.intr.smul.with.overflow", call("{T, _}(T, T)");
        UMUL_WITH_OVERFLOW = "llvm.intr.umul.with.overflow", call("{T, _}(T, T)");
    ] {
        operands { lhs: One(INTS), rhs: One(INTS) }
        results { result: One(VALUE) }
        syntax: GENERIC_ONLY,
        effects: PURE,
    }
}
