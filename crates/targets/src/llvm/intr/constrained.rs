//! Float operations that state the rounding mode that they assume, and whether exceptions matter.

use lowtide_ir::def::*;
use lowtide_ir::number::FloatPredicate;
use lowtide_ir::{Op, Result};

use super::*;
use crate::intrinsic::{Argument, Call, Intrinsic, call};
use crate::llvm::*;

const UNARY: Intrinsic = constrained("T(T)");
const BINARY: Intrinsic = constrained("T(T, T)");
const TERNARY: Intrinsic = constrained("T(T, T, T)");
const CAST: Intrinsic = constrained("T(U)");
const WITH_EXPONENT: &[ValueDef] = values![input: FLOATS, exponent: INTS];
const TWO: &[ValueDef] = values![input: FLOATS, second: LIKE_FIRST];
const THREE: &[ValueDef] = values![input: FLOATS, second: LIKE_FIRST, third: LIKE_FIRST];
const ANY_INPUT: &[ValueDef] = values![input: VALUE];
const ANY_RESULT: &[ValueDef] = values![result: VALUE];
const ROUNDED_CAST: &str = "{input} {rounding} {exceptions}{attrs} : {type input} to {type result}";
const EXACT_CAST: &str = "{input} {exceptions}{attrs} : {type input} to {type result}";
const WITH_SIGNATURE: &str = "{operands} {rounding} {exceptions}{attrs} : {signature operands result}";

const fn constrained(signature: &'static str) -> Intrinsic {
    call(signature).then(add_environment)
}

ops! {
    Rounded: Intrinsic = [
        CONSTRAINED_FPTRUNC = "llvm.intr.experimental.constrained.fptrunc", CAST,
            operands: ANY_INPUT, results: ANY_RESULT, syntax: ROUNDED_CAST, later: &[];
        CONSTRAINED_SITOFP = "llvm.intr.experimental.constrained.sitofp", CAST,
            operands: ANY_INPUT, results: ANY_RESULT, syntax: ROUNDED_CAST, later: &[];
        CONSTRAINED_UITOFP = "llvm.intr.experimental.constrained.uitofp", CAST,
            operands: ANY_INPUT, results: ANY_RESULT, syntax: ROUNDED_CAST, later: &[];
        CONSTRAINED_LRINT = "llvm.intr.experimental.constrained.lrint", CAST, results: ANY_RESULT, syntax: ROUNDED_CAST;
        CONSTRAINED_LLRINT = "llvm.intr.experimental.constrained.llrint", CAST, results: ANY_RESULT, syntax: ROUNDED_CAST;
        CONSTRAINED_ACOS = "llvm.intr.experimental.constrained.acos", UNARY;
        CONSTRAINED_ASIN = "llvm.intr.experimental.constrained.asin", UNARY;
        CONSTRAINED_ATAN = "llvm.intr.experimental.constrained.atan", UNARY;
        CONSTRAINED_COS = "llvm.intr.experimental.constrained.cos", UNARY;
        CONSTRAINED_COSH = "llvm.intr.experimental.constrained.cosh", UNARY;
        CONSTRAINED_EXP = "llvm.intr.experimental.constrained.exp", UNARY;
        CONSTRAINED_EXP2 = "llvm.intr.experimental.constrained.exp2", UNARY;
        CONSTRAINED_LOG = "llvm.intr.experimental.constrained.log", UNARY;
        CONSTRAINED_LOG10 = "llvm.intr.experimental.constrained.log10", UNARY;
        CONSTRAINED_LOG2 = "llvm.intr.experimental.constrained.log2", UNARY;
        CONSTRAINED_NEARBYINT = "llvm.intr.experimental.constrained.nearbyint", UNARY;
        CONSTRAINED_RINT = "llvm.intr.experimental.constrained.rint", UNARY;
        CONSTRAINED_SIN = "llvm.intr.experimental.constrained.sin", UNARY;
        CONSTRAINED_SINH = "llvm.intr.experimental.constrained.sinh", UNARY;
        CONSTRAINED_SQRT = "llvm.intr.experimental.constrained.sqrt", UNARY;
        CONSTRAINED_TAN = "llvm.intr.experimental.constrained.tan", UNARY;
        CONSTRAINED_TANH = "llvm.intr.experimental.constrained.tanh", UNARY;
        CONSTRAINED_ATAN2 = "llvm.intr.experimental.constrained.atan2", BINARY, operands: TWO;
        CONSTRAINED_FADD = "llvm.intr.experimental.constrained.fadd", BINARY, operands: TWO;
        CONSTRAINED_FDIV = "llvm.intr.experimental.constrained.fdiv", BINARY, operands: TWO;
        CONSTRAINED_FMUL = "llvm.intr.experimental.constrained.fmul", BINARY, operands: TWO;
        CONSTRAINED_FREM = "llvm.intr.experimental.constrained.frem", BINARY, operands: TWO;
        CONSTRAINED_FSUB = "llvm.intr.experimental.constrained.fsub", BINARY, operands: TWO;
        CONSTRAINED_POW = "llvm.intr.experimental.constrained.pow", BINARY, operands: TWO;
        CONSTRAINED_FMA = "llvm.intr.experimental.constrained.fma", TERNARY, operands: THREE;
        CONSTRAINED_FMULADD = "llvm.intr.experimental.constrained.fmuladd", TERNARY, operands: THREE;
        CONSTRAINED_LDEXP = "llvm.intr.experimental.constrained.ldexp", constrained("T(T, N)"),
            operands: WITH_EXPONENT, syntax: WITH_SIGNATURE;
        CONSTRAINED_POWI = "llvm.intr.experimental.constrained.powi", constrained("T(T, i32)"),
            operands: WITH_EXPONENT, syntax: WITH_SIGNATURE;
    ] {
        operands { input: One(FLOATS) }
        props {
            rounding "roundingmode": One(Rounding), exceptions "fpExceptionBehavior": One(FloatExceptions),
            fastmath "fastmathFlags": Implied(FastMath),
        }
        results { result: One(SameAs(input)) }
        syntax: "{operands} {rounding} {exceptions}{attrs} : {type input}",
        effects: PURE,
        later_props: &[fastmath],
        later: &[Later::New],
    }

    /// The result does not depend on the rounding mode.
    Exact: Intrinsic = [
        CONSTRAINED_FPEXT = "llvm.intr.experimental.constrained.fpext", CAST,
            operands: ANY_INPUT, results: ANY_RESULT, syntax: EXACT_CAST, later: &[];
        CONSTRAINED_FPTOSI = "llvm.intr.experimental.constrained.fptosi", CAST, results: ANY_RESULT, syntax: EXACT_CAST;
        CONSTRAINED_FPTOUI = "llvm.intr.experimental.constrained.fptoui", CAST, results: ANY_RESULT, syntax: EXACT_CAST;
        CONSTRAINED_LROUND = "llvm.intr.experimental.constrained.lround", CAST, results: ANY_RESULT, syntax: EXACT_CAST;
        CONSTRAINED_LLROUND = "llvm.intr.experimental.constrained.llround", CAST, results: ANY_RESULT, syntax: EXACT_CAST;
        CONSTRAINED_CEIL = "llvm.intr.experimental.constrained.ceil", UNARY;
        CONSTRAINED_FLOOR = "llvm.intr.experimental.constrained.floor", UNARY;
        CONSTRAINED_ROUND = "llvm.intr.experimental.constrained.round", UNARY;
        CONSTRAINED_ROUNDEVEN = "llvm.intr.experimental.constrained.roundeven", UNARY;
        CONSTRAINED_TRUNC = "llvm.intr.experimental.constrained.trunc", UNARY;
        CONSTRAINED_MAXIMUM = "llvm.intr.experimental.constrained.maximum", BINARY, operands: TWO;
        CONSTRAINED_MAXNUM = "llvm.intr.experimental.constrained.maxnum", BINARY, operands: TWO;
        CONSTRAINED_MINIMUM = "llvm.intr.experimental.constrained.minimum", BINARY, operands: TWO;
        CONSTRAINED_MINNUM = "llvm.intr.experimental.constrained.minnum", BINARY, operands: TWO;
    ] {
        operands { input: One(FLOATS) }
        props { exceptions "fpExceptionBehavior": One(FloatExceptions), fastmath "fastmathFlags": Implied(FastMath) }
        results { result: One(SameAs(input)) }
        syntax: "{operands} {exceptions}{attrs} : {type input}",
        effects: PURE,
        later_props: &[fastmath],
        later: &[Later::New],
    }

    /// The second signals on a quiet NaN too.
    ConstrainedCompare: Intrinsic = [
        CONSTRAINED_FCMP = "llvm.intr.experimental.constrained.fcmp", constrained("_(T, T)");
        CONSTRAINED_FCMPS = "llvm.intr.experimental.constrained.fcmps", constrained("_(T, T)");
    ] {
        operands { lhs: One(FLOATS), rhs: One(SameAs(lhs)) }
        props {
            predicate: One(FloatPredicate), exceptions "fpExceptionBehavior": One(FloatExceptions),
            fastmath "fastmathFlags": Implied(FastMath),
        }
        results { result: One(BoolShapedAs(lhs)) }
        syntax: "{predicate} {lhs}, {rhs} {exceptions}{attrs} : {type lhs}",
        effects: PURE,
        later: &[Later::New],
    }
}

fn add_environment<'a>(op: Op<'a>, call: &mut Call<'a>) -> Result<()> {
    let (first, exceptions) = match (op.to::<Rounded>(), op.to::<ConstrainedCompare>()) {
        (Some(op), _) => (Some(Argument::Word("round.", op.rounding().word())), op.exceptions()),
        (_, Some(op)) => (Some(Argument::Word("", op.predicate().word())), op.exceptions()),
        _ => (None, Exact(op).exceptions()),
    };
    call.arguments.extend(first.into_iter().chain([Argument::Word("fpexcept.", exceptions.word())]));
    Ok(())
}
