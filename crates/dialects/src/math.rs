//! The math dialect: elementary functions, on scalars and lane by lane.

use lowtide_ir::def::*;
use lowtide_ir::number::{sign_extend, truncate};
use lowtide_ir::{Op, Traits, Type, View};
use lowtide_syntax::Dialect;

use crate::arith::FastMath;
use crate::fold;

pub(crate) static DIALECT: Dialect = Dialect { name: "math", ops: &[OPS], ..Dialect::EMPTY };

/// The row of every op in the dialect.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[rustfmt::skip]
pub enum Function {
    AbsF, Acos, Acosh, Asin, Asinh, Atan, Atanh, Cbrt, Ceil, Cos, Cosh, Erf, Erfc, Exp, Exp2, ExpM1, Floor,
    Log, Log10, Log1p, Log2, Round, RoundEven, Rsqrt, Sin, Sinh, Sqrt, Tan, Tanh, Trunc,
    Atan2, CopySign, PowF, FPowI, Fma, ClampF, SinCos,
    IsFinite, IsInf, IsNan, IsNormal,
    AbsI, Ctlz, Cttz, Ctpop, IPowI,
}

ops! {
    Unary: Function = [
        ABSF = "math.absf", Function::AbsF;
        ACOS = "math.acos", Function::Acos;
        ACOSH = "math.acosh", Function::Acosh;
        ASIN = "math.asin", Function::Asin;
        ASINH = "math.asinh", Function::Asinh;
        ATAN = "math.atan", Function::Atan;
        ATANH = "math.atanh", Function::Atanh;
        CBRT = "math.cbrt", Function::Cbrt;
        CEIL = "math.ceil", Function::Ceil;
        COS = "math.cos", Function::Cos;
        COSH = "math.cosh", Function::Cosh;
        ERF = "math.erf", Function::Erf;
        ERFC = "math.erfc", Function::Erfc;
        EXP = "math.exp", Function::Exp;
        EXP2 = "math.exp2", Function::Exp2;
        EXPM1 = "math.expm1", Function::ExpM1;
        FLOOR = "math.floor", Function::Floor;
        LOG = "math.log", Function::Log;
        LOG10 = "math.log10", Function::Log10;
        LOG1P = "math.log1p", Function::Log1p;
        LOG2 = "math.log2", Function::Log2;
        ROUND = "math.round", Function::Round;
        ROUNDEVEN = "math.roundeven", Function::RoundEven;
        RSQRT = "math.rsqrt", Function::Rsqrt;
        SIN = "math.sin", Function::Sin;
        SINH = "math.sinh", Function::Sinh;
        SQRT = "math.sqrt", Function::Sqrt;
        TAN = "math.tan", Function::Tan;
        TANH = "math.tanh", Function::Tanh;
        TRUNC = "math.trunc", Function::Trunc;
    ] {
        operands { operand: One(SameAs(result)) }
        props { fastmath: Defaulted(FastMath) }
        results { result: One(FLOAT_LIKE) }
        syntax: "{operand}{if fastmath} fastmath{fastmath}{end}{attrs} : {type result}",
        traits: Traits::ELEMENTWISE,
        effects: PURE,
        fold: fold_floats::<1>,
    }

    Binary: Function = [
        ATAN2 = "math.atan2", Function::Atan2;
        COPYSIGN = "math.copysign", Function::CopySign;
        POWF = "math.powf", Function::PowF;
    ] {
        operands { lhs: One(SameAs(result)), rhs: One(SameAs(result)) }
        props { fastmath: Defaulted(FastMath) }
        results { result: One(FLOAT_LIKE) }
        syntax: "{lhs}, {rhs}{if fastmath} fastmath{fastmath}{end}{attrs} : {type result}",
        traits: Traits::ELEMENTWISE,
        effects: PURE,
        fold: fold_floats::<2>,
    }

    FPowI = "math.fpowi" {
        operands { lhs: One(FLOAT_LIKE), rhs: One(INT_OR_INDEX_LIKE) }
        props { fastmath: Defaulted(FastMath) }
        results { result: One(SameAs(lhs)) }
        syntax: "{lhs}, {rhs}{if fastmath} fastmath{fastmath}{end}{attrs} : {type lhs}, {type rhs}",
        traits: Traits::ELEMENTWISE,
        effects: PURE,
        verify: has_exponent_for_each_lane,
        row: &Function::FPowI,
    }

    Fma = "math.fma" {
        operands { a: One(SameAs(result)), b: One(SameAs(result)), c: One(SameAs(result)) }
        props { fastmath: Defaulted(FastMath), rounding "roundingmode": Maybe(crate::arith::Rounding) }
        results { result: One(FLOAT_LIKE) }
        syntax: "{a}, {b}, {c}{if rounding} {rounding}{end}{if fastmath} fastmath{fastmath}{end}{attrs} : {type result}",
        later_props: &[rounding],
        traits: Traits::ELEMENTWISE,
        effects: PURE,
        row: &Function::Fma,
    }

    ClampF = "math.clampf" {
        operands { value: One(SameAs(result)), min: One(SameAs(result)), max: One(SameAs(result)) }
        props { fastmath: Defaulted(FastMath) }
        results { result: One(FLOAT_LIKE) }
        syntax: "{value} to [{min}, {max}]{if fastmath} fastmath{fastmath}{end}{attrs} : {type result}",
        traits: Traits::ELEMENTWISE,
        effects: PURE,
        row: &Function::ClampF,
    }

    SinCos = "math.sincos" {
        operands { operand: One(FLOAT_LIKE) }
        props { fastmath: Defaulted(FastMath) }
        results { sin "sin": One(SameAs(operand)), cos "cos": One(SameAs(operand)) }
        syntax: "{operand}{if fastmath} fastmath{fastmath}{end}{attrs} : {type operand}",
        traits: Traits::ELEMENTWISE,
        effects: PURE,
        row: &Function::SinCos,
    }

    Classify: Function = [
        ISFINITE = "math.isfinite", Function::IsFinite;
        ISINF = "math.isinf", Function::IsInf;
        ISNAN = "math.isnan", Function::IsNan;
        ISNORMAL = "math.isnormal", Function::IsNormal;
    ] {
        operands { operand: One(FLOAT_LIKE) }
        props { fastmath: Defaulted(FastMath) }
        results { result: One(BoolShapedAs(operand)) }
        syntax: "{operand}{attrs} : {type operand}",
        traits: Traits::ELEMENTWISE,
        effects: PURE,
        fold: fold_class,
    }

    IntUnary: Function = [
        ABSI = "math.absi", Function::AbsI;
        CTLZ = "math.ctlz", Function::Ctlz;
        CTTZ = "math.cttz", Function::Cttz;
        CTPOP = "math.ctpop", Function::Ctpop;
    ] {
        operands { operand: One(SameAs(result)) }
        results { result: One(INT_OR_INDEX_LIKE) }
        syntax: "{operand}{attrs} : {type result}",
        traits: Traits::ELEMENTWISE,
        effects: PURE,
        fold: fold_integer,
    }

    IPowI = "math.ipowi" {
        operands { lhs: One(SameAs(result)), rhs: One(SameAs(result)) }
        results { result: One(INT_OR_INDEX_LIKE) }
        syntax: "{lhs}, {rhs}{attrs} : {type result}",
        traits: Traits::ELEMENTWISE,
        effects: PURE,
        fold: fold_power,
        row: &Function::IPowI,
    }
}

impl Function {
    /// The name in the C library, on which both vendors base theirs.
    pub fn c_name(self) -> &'static str {
        use Function::*;
        match self {
            AbsF => "fabs",
            Acos => "acos",
            Acosh => "acosh",
            Asin => "asin",
            Asinh => "asinh",
            Atan => "atan",
            Atan2 => "atan2",
            Atanh => "atanh",
            Cbrt => "cbrt",
            Ceil => "ceil",
            CopySign => "copysign",
            Cos => "cos",
            Cosh => "cosh",
            Erf => "erf",
            Erfc => "erfc",
            Exp => "exp",
            Exp2 => "exp2",
            ExpM1 => "expm1",
            Floor => "floor",
            Fma => "fma",
            FPowI => "pown",
            IsFinite => "isfinite",
            IsInf => "isinf",
            IsNan => "isnan",
            Log => "log",
            Log10 => "log10",
            Log1p => "log1p",
            Log2 => "log2",
            PowF => "pow",
            Round => "round",
            RoundEven => "rint",
            Rsqrt => "rsqrt",
            Sin => "sin",
            SinCos => "sincos",
            Sinh => "sinh",
            Sqrt => "sqrt",
            Tan => "tan",
            Tanh => "tanh",
            Trunc => "trunc",
            AbsI => "abs",
            ClampF | IsNormal | Ctlz | Cttz | Ctpop | IPowI => "",
        }
    }

    /// The function of one or two floats that has this name in the C library.
    pub fn from_c_name(name: &str) -> Option<Self> {
        let defs = <Unary<'_> as View>::DEFS.iter().chain(<Binary<'_> as View>::DEFS);
        defs.filter_map(|def| def.row::<Self>().copied()).find(|function| function.c_name() == name)
    }

    /// The value of a function from one or two floats to one.
    pub fn apply(self, arguments: &[f64]) -> Option<f64> {
        let unary: fn(f64) -> f64 = match (self, arguments) {
            (Self::Atan2, &[y, x]) => return Some(libm::atan2(y, x)),
            (Self::CopySign, &[size, sign]) => return Some(size.copysign(sign)),
            (Self::PowF, &[base, exponent]) => return Some(libm::pow(base, exponent)),
            (Self::AbsF, _) => f64::abs,
            (Self::Acos, _) => libm::acos,
            (Self::Acosh, _) => libm::acosh,
            (Self::Asin, _) => libm::asin,
            (Self::Asinh, _) => libm::asinh,
            (Self::Atan, _) => libm::atan,
            (Self::Atanh, _) => libm::atanh,
            (Self::Cbrt, _) => libm::cbrt,
            (Self::Ceil, _) => f64::ceil,
            (Self::Cos, _) => libm::cos,
            (Self::Cosh, _) => libm::cosh,
            (Self::Erf, _) => libm::erf,
            (Self::Erfc, _) => libm::erfc,
            (Self::Exp, _) => libm::exp,
            (Self::Exp2, _) => libm::exp2,
            (Self::ExpM1, _) => libm::expm1,
            (Self::Floor, _) => f64::floor,
            (Self::Log, _) => libm::log,
            (Self::Log10, _) => libm::log10,
            (Self::Log1p, _) => libm::log1p,
            (Self::Log2, _) => libm::log2,
            (Self::Round, _) => f64::round,
            (Self::RoundEven, _) => f64::round_ties_even,
            (Self::Rsqrt, _) => |x| x.sqrt().recip(),
            (Self::Sin, _) => libm::sin,
            (Self::Sinh, _) => libm::sinh,
            (Self::Sqrt, _) => f64::sqrt,
            (Self::Tan, _) => libm::tan,
            (Self::Tanh, _) => libm::tanh,
            (Self::Trunc, _) => f64::trunc,
            _ => return None,
        };
        arguments.first().copied().map(unary)
    }

    /// The value of `absi`, `ctlz`, `cttz` or `ctpop` for an integer of up to 64 bits.
    pub fn apply_to_integer(self, width: u32, bits: u64) -> u64 {
        match self {
            Self::AbsI => truncate(sign_extend(bits, width).unsigned_abs(), width),
            Self::Ctlz => (bits.leading_zeros() + width - 64).into(),
            Self::Cttz => bits.trailing_zeros().min(width).into(),
            _ => bits.count_ones().into(),
        }
    }
}

fn has_exponent_for_each_lane(op: FPowI<'_>) -> lowtide_ir::Result<()> {
    let has_lanes = |ty: Type| ty.element(op.cx) != ty;
    ensure!(has_lanes(op.lhs().ty()) == has_lanes(op.rhs().ty()), op, "needs one shape for both operands");
    Ok(())
}

/// A result that is not a number is left to the device, which chooses its bits.
fn fold_floats<const N: usize>(op: Op<'_>) -> Option<Folded> {
    let cx = op.cx;
    let ty = op.results().at(0).ty();
    let function = *op.def().row::<Function>()?;
    let mut constants = [op.operands().at(0).constant()?; N];
    constants[N - 1] = op.operands().at(N - 1).constant()?;
    let format = ty.element(cx).float_format(cx)?;
    let apply = |bits: [u64; N]| {
        let value = function.apply(&bits.map(|bits| format.decode(bits.into())))?;
        (!value.is_nan()).then(|| format.encode(value) as u64)
    };
    fold::lanes(cx, ty, constants, apply).map(Folded::Constant)
}

fn fold_class(op: Classify<'_>) -> Option<Folded> {
    let constant = op.operand().constant()?;
    let format = op.operand().ty().element(op.cx).float_format(op.cx)?;
    let test = match op.row() {
        Function::IsFinite => f64::is_finite,
        Function::IsInf => f64::is_infinite,
        Function::IsNan => f64::is_nan,
        _ => return None,
    };
    let apply = |[bits]: [u64; 1]| Some(test(format.decode(bits.into())).into());
    fold::lanes(op.cx, op.result().ty(), [constant], apply).map(Folded::Constant)
}

fn fold_integer(op: IntUnary<'_>) -> Option<Folded> {
    let constant = op.operand().constant()?;
    let ty = op.result().ty();
    let width = ty.element(op.cx).int_width(op.cx)?;
    let apply = |[bits]: [u64; 1]| Some(op.row().apply_to_integer(width, bits));
    fold::lanes(op.cx, ty, [constant], apply).map(Folded::Constant)
}

fn fold_power(op: IPowI<'_>) -> Option<Folded> {
    let constants = [op.lhs().constant()?, op.rhs().constant()?];
    let ty = op.result().ty();
    let width = ty.element(op.cx).bit_width(op.cx)?;
    let apply = |[base, exponent]: [u64; 2]| {
        Some(truncate(base.wrapping_pow(sign_extend(exponent, width).try_into().ok()?), width))
    };
    fold::lanes(op.cx, ty, constants, apply).map(Folded::Constant)
}
