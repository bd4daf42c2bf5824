//! The complex dialect: arithmetic and elementary functions on pairs of floats.

mod fold;
mod number;

use lowtide_ir::def::*;
use lowtide_ir::{Context, Result, Slot, Traits, Type, TypeData};
use lowtide_syntax::Dialect;

use crate::arith::FastMath;

pub(crate) static DIALECT: Dialect =
    Dialect { name: "complex", ops: &[OPS], attrs: &[number::SYNTAX], ..Dialect::EMPTY };

/// The row of each op that computes. Those from `Sinh` on have no op, and reach us as calls of C's library.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[rustfmt::skip]
pub enum Function {
    Add, Sub, Mul, Div, Neg, Conj, Equal, NotEqual,
    Abs, Angle, Sign, Sqrt, Rsqrt, Exp, ExpM1, Log, Log1p, Pow, Sin, Cos, Tan, Tanh, Atan2,
    Sinh, Cosh, Asin, Acos, Atan, Asinh, Acosh, Atanh,
}

pub const COMPLEX: Constraint =
    Is("a complex float", |cx, ty| part_of(cx, ty).is_some_and(|part| part.is_float(cx)));
const GIVES_REAL: &[ValueDef] = &[ValueDef::one("result", Derived(Slot::Operand(0), part_of))];

ops! {
    Unary: Function = [
        ABS = "complex.abs", Function::Abs, results: GIVES_REAL;
        ANGLE = "complex.angle", Function::Angle, results: GIVES_REAL;
        CONJ = "complex.conj", Function::Conj;
        COS = "complex.cos", Function::Cos;
        EXP = "complex.exp", Function::Exp;
        EXPM1 = "complex.expm1", Function::ExpM1;
        LOG = "complex.log", Function::Log;
        LOG1P = "complex.log1p", Function::Log1p;
        NEG = "complex.neg", Function::Neg;
        RSQRT = "complex.rsqrt", Function::Rsqrt;
        SIGN = "complex.sign", Function::Sign;
        SIN = "complex.sin", Function::Sin;
        SQRT = "complex.sqrt", Function::Sqrt;
        TAN = "complex.tan", Function::Tan;
        TANH = "complex.tanh", Function::Tanh;
    ] {
        operands { operand: One(COMPLEX) }
        props { fastmath: Defaulted(FastMath) }
        results { result: One(SameAs(operand)) }
        syntax: "{operand}{if fastmath} fastmath{fastmath}{end}{attrs} : {type operand}",
        effects: PURE,
        fold: fold::unary,
    }

    Binary: Function = [
        ADD = "complex.add", Function::Add;
        ATAN2 = "complex.atan2", Function::Atan2;
        DIV = "complex.div", Function::Div;
        MUL = "complex.mul", Function::Mul;
        POW = "complex.pow", Function::Pow;
        SUB = "complex.sub", Function::Sub;
    ] {
        operands { lhs: One(SameAs(result)), rhs: One(SameAs(result)) }
        props { fastmath: Defaulted(FastMath) }
        results { result: One(COMPLEX) }
        syntax: "{lhs}, {rhs}{if fastmath} fastmath{fastmath}{end}{attrs} : {type result}",
        effects: PURE,
        fold: fold::binary,
    }

    PowI = "complex.powi" {
        operands { base: One(SameAs(result)), power: One(SIGNLESS_INT) }
        props { fastmath: Maybe(FastMath) }
        results { result: One(COMPLEX) }
        syntax: "{base}, {power}{if fastmath} fastmath{fastmath}{end}{attrs} : {type result}, {type power}",
        effects: PURE,
    }

    Compare: Function = [
        EQ = "complex.eq", Function::Equal;
        NEQ = "complex.neq", Function::NotEqual;
    ] {
        operands { lhs: One(COMPLEX), rhs: One(SameAs(lhs)) }
        results { result: One(I1) }
        syntax: "{lhs}, {rhs}{attrs} : {type lhs}",
        effects: PURE,
    }

    /// The row is the position of the part.
    Part: usize = [
        RE = "complex.re", 0;
        IM = "complex.im", 1;
    ] {
        operands { operand: One(COMPLEX) }
        props { fastmath: Defaulted(FastMath) }
        results { result: One(Derived(operand, part_of)) }
        syntax: "{operand}{if fastmath} fastmath{fastmath}{end}{attrs} : {type operand}",
        effects: PURE,
        fold: fold::part,
    }

    Create = "complex.create" {
        operands { real: One(Derived(result, part_of)), imaginary: One(Derived(result, part_of)) }
        results { result: One(COMPLEX) }
        syntax: "{real}, {imaginary}{attrs} : {type result}",
        effects: PURE,
        fold: fold::create,
    }

    Constant = "complex.constant" {
        props { value: One(Array) }
        results { result "cst": One(Is("a complex type", |cx, ty| part_of(cx, ty).is_some())) }
        syntax: "{value}{attrs} : {type result}",
        traits: Traits::CONSTANT,
        effects: PURE,
        verify: verify_constant,
        fold: crate::fold::constant,
    }

    /// The real part is the low half of the scalar.
    Bitcast = "complex.bitcast" {
        operands { input: One(ANY) }
        results { result: One(ANY) }
        syntax: "{input}{attrs} : {type input} to {type result}",
        effects: PURE,
        verify: verify_bitcast,
        fold: fold::bitcast,
    }
}

impl Function {
    /// The function that C's library has under this name, without a suffix for its type.
    pub fn from_c_name(name: &str) -> Option<Self> {
        use Function::*;
        #[rustfmt::skip]
        const NAMES: [(&str, Function); 19] = [
            ("cabs", Abs), ("carg", Angle), ("conj", Conj), ("csqrt", Sqrt), ("cexp", Exp), ("clog", Log), ("cpow", Pow),
            ("csin", Sin), ("ccos", Cos), ("ctan", Tan), ("csinh", Sinh), ("ccosh", Cosh), ("ctanh", Tanh),
            ("casin", Asin), ("cacos", Acos), ("catan", Atan), ("casinh", Asinh), ("cacosh", Acosh), ("catanh", Atanh),
        ];
        NAMES.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
    }
}

/// The type of both parts of a complex type.
pub fn part_of(cx: &Context, ty: Type) -> Option<Type> {
    match cx[ty] {
        TypeData::Complex(part) => Some(part),
        _ => None,
    }
}

fn verify_constant(op: Constant<'_>) -> Result<()> {
    let cx = op.cx;
    let ty = op.result().ty();
    let is_part = |&part: &lowtide_ir::Attr| {
        part.ty(cx) == part_of(cx, ty) && (part.as_wide_int(cx).is_some() || part.as_float(cx).is_some())
    };
    let fits = op.value().len() == 2 && op.value().iter().all(is_part);
    ensure!(fits, op, "needs two numbers that have the type of a part of '{}'", ty.show(cx));
    Ok(())
}

fn verify_bitcast(op: Bitcast<'_>) -> Result<()> {
    let cx = op.cx;
    let from = op.input().ty();
    let to = op.result().ty();
    let has_bits_of = |pair: Type, scalar: Type| {
        let width = part_of(cx, pair).and_then(|part| part.bit_width(cx)).map(|width| 2 * width);
        scalar != Type::INDEX && width.is_some() && width == scalar.bit_width(cx)
    };
    ensure!(
        from == to || has_bits_of(from, to) || has_bits_of(to, from),
        op,
        "only casts between a complex number and an integer or a float of the same size"
    );
    Ok(())
}
