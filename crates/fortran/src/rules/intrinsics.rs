//! The calls on scalars that flang leaves to libm, to its own runtime and to libdevice, for both vendors.

use lowtide_dialects::arith::FastMath;
use lowtide_dialects::complex::Function as ComplexFunction;
use lowtide_dialects::math::Function::{self, *};
use lowtide_ir::Type;
use lowtide_ir::number::FloatPredicate::{Oeq, Olt, One};
use lowtide_ir::number::{CastOp, IntOp, IntPredicate};
use lowtide_lower::complex::{self, Complex};
use lowtide_lower::formula::Number::{self, Integer as I, Other, Real as R};
use lowtide_lower::formula::{Integer, Real};
use lowtide_targets::llvm::{Access, intr};

use crate::names;

/// The functions of C that both vendors' libraries have, and the math dialect has not.
const LIBRARY: [&str; 12] =
    ["hypot", "fmod", "tgamma", "lgamma", "j0", "j1", "y0", "y1", "erfcx", "exp10", "sinpi", "cospi"];

/// What the function `symbol` gives. `result` is the llvm type that the caller expects.
pub fn apply<'p>(symbol: &str, arguments: &[Number<'p>], result: Type) -> Option<Number<'p>> {
    if let Some(name) = names::in_runtime(symbol) {
        runtime(name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_'), arguments)
    } else if let Some(name) = symbol.strip_prefix("__nv_") {
        let fast = name.strip_prefix("fast_");
        let (name, flags) = fast.map_or((name, FastMath::NONE), |name| (name, FastMath::AFN));
        cuda(name, arguments, result).or_else(|| c_function(name, arguments, result, flags))
    } else {
        let name = symbol.strip_prefix("llvm.").and_then(|rest| rest.split('.').next()).unwrap_or(symbol);
        c_function(name, arguments, result, FastMath::NONE)
    }
}

fn c_function<'p>(name: &str, arguments: &[Number<'p>], result: Type, flags: FastMath) -> Option<Number<'p>> {
    let for_any_type = |name: &str| match (name, arguments) {
        ("__divsc3" | "__divdc3", &[R(a), R(b), R(c), R(d)]) => {
            complex::apply(ComplexFunction::Div, &[Complex(a, b), Complex(c, d)].map(Number::Complex))
        }
        ("lround" | "llround", &[R(x)]) => Some(I(x.math(Round).cast(CastOp::FloatToSigned, result))),
        ("jn" | "yn", &[I(n), R(x)]) => {
            Some(R(x.library(if name == "jn" { "jn" } else { "yn" }, &[n.id, x.id], flags)))
        }
        ("sincos", &[R(x), Other(sine), Other(cosine)]) => {
            Some(store_pair([sine, cosine], [x.math(Sin), x.math(Cos)]))
        }
        ("sincospi", &[R(x), Other(sine), Other(cosine)]) => {
            Some(store_pair([sine, cosine], ["sinpi", "cospi"].map(|name| x.library(name, &[x.id], flags))))
        }
        (_, [Number::Complex(_), ..]) => complex::apply(ComplexFunction::from_c_name(name)?, arguments),
        (_, &[R(x)]) => real_function(name, x, &[x.id], flags),
        (_, &[R(x), R(y)]) => real_function(name, x, &[x.id, y.id], flags),
        _ => None,
    };
    for_any_type(name).or_else(|| for_any_type(name.strip_suffix('f')?))
}

fn real_function<'p>(
    name: &str,
    x: Real<'p>,
    arguments: &[lowtide_ir::ValueId],
    flags: FastMath,
) -> Option<Number<'p>> {
    let takes_two = matches!(name, "hypot" | "fmod" | "atan2" | "copysign" | "pow");
    Some(R(match Function::from_c_name(name) {
        _ if takes_two != (arguments.len() == 2) => return None,
        Some(function) => x.try_emit(|out, _| match out.c_function(function.c_name(), arguments, flags)? {
            Some(called) => Ok(called),
            None => out.math(function, arguments),
        }),
        None => x.library(LIBRARY.into_iter().find(|&known| known == name)?, arguments, flags),
    }))
}

fn store_pair<'p>(places: [lowtide_ir::ValueId; 2], values: [Real<'p>; 2]) -> Number<'p> {
    R(values[0].emit(|out| {
        places
            .into_iter()
            .zip(values)
            .for_each(|(place, value)| out.store(value.id, place, Access::default()));
        values[0].id
    }))
}

/// Those that take a file and a line take them last.
fn runtime<'p>(name: &str, arguments: &[Number<'p>]) -> Option<Number<'p>> {
    Some(match (name, arguments) {
        ("ModReal", &[R(a), R(p), ..]) => R(a.with("fmod", p.id)),
        ("ModuloReal", &[R(a), R(p), ..]) => {
            let rest = a.with("fmod", p.id);
            R((rest.is(One, 0.0) & rest.is(Olt, 0.0).apply(IntOp::Xor, p.is(Olt, 0.0)))
                .select(rest + p, rest))
        }
        ("ErfcScaled", &[R(x)]) => R(x.library("erfcx", &[x.id], FastMath::NONE)),
        ("Exponent", &[R(x)]) => I(Model::of(x)?.exponent),
        ("Fraction", &[R(x)]) => R(Model::of(x)?.fraction()),
        ("Scale", &[R(x), I(n)]) => R(scale(x, n)),
        ("SetExponent", &[R(x), I(n)]) => R(scale(Model::of(x)?.fraction(), n)),
        ("RRSpacing", &[R(x)]) => {
            R(Model::of(x).map(|model| model.fraction().abs() * 2f64.powi(model.digits))?)
        }
        ("Spacing", &[R(x)]) => {
            let Model { exponent, digits, tiny, .. } = Model::of(x)?;
            let spacing = scale(x * 0.0 + 1.0, exponent - i64::from(digits));
            R((x.is(Oeq, 0.0) | spacing.is(Olt, tiny)).select(x.constant(tiny), spacing))
        }
        // A GPU keeps no flags for exceptions.
        ("MapException" | "feraiseexcept", &[I(flags)]) => I(flags),
        _ => return None,
    })
}

fn scale<'p>(x: Real<'p>, by: Integer<'p>) -> Real<'p> {
    const BEYOND_ANY_EXPONENT: i64 = 1 << 14;
    let by = by.resized(Type::I64);
    let by = by
        .apply(IntOp::MinS, by.constant(BEYOND_ANY_EXPONENT))
        .apply(IntOp::MaxS, by.constant(-BEYOND_ANY_EXPONENT));
    x.with("ldexp", by.resized(Type::I32).id)
}

/// A real as Fortran's model has it: a fraction from a half up to 1, times a power of two.
struct Model<'p> {
    x: Real<'p>,
    exponent: Integer<'p>,
    digits: i32,
    tiny: f64,
}

impl<'p> Model<'p> {
    fn of(x: Real<'p>) -> Option<Self> {
        let (bits, digits, tiny, least) = match x.ty {
            Type::F32 => (Type::I32, f32::MANTISSA_DIGITS as i32, f32::MIN_POSITIVE.into(), f32::MIN_EXP),
            Type::F64 => (Type::I64, f64::MANTISSA_DIGITS as i32, f64::MIN_POSITIVE, f64::MIN_EXP),
            _ => return None,
        };
        let is_subnormal = x.abs().is(Olt, tiny);
        let normal = is_subnormal.select(x.abs() * 2f64.powi(digits), x.abs());
        let field = (normal.cast::<false>(CastOp::Bitcast, bits) >> i64::from(digits - 1)).resized(Type::I32);
        let exponent = is_subnormal.select(field - i64::from(digits), field) + i64::from(least - 1);
        let exponent = x.abs().is(Olt, f64::INFINITY).select(exponent, exponent.constant(i32::MAX.into()));
        Some(Self { x, exponent: x.is(Oeq, 0.0).select(exponent.constant(0), exponent), digits, tiny })
    }

    /// That of an infinity is not a number.
    fn fraction(&self) -> Real<'p> {
        scale(self.x, self.exponent.constant(0) - self.exponent) + self.x * 0.0
    }
}

/// What `cudadevice` declares. Arithmetic that rounds other than to nearest is left to libdevice.
fn cuda<'p>(name: &str, arguments: &[Number<'p>], result: Type) -> Option<Number<'p>> {
    let high_half = |a: Integer<'p>, b: Integer<'p>, resize| {
        let (wide, width) = if a.ty == Type::I32 { (Type::I64, 32) } else { (wide_type(a), 64) };
        I(((a.cast::<false>(resize, wide) * b.cast(resize, wide)) >> width).resized(a.ty))
    };
    Some(match (name, arguments) {
        ("fadd_rn" | "dadd_rn", &[R(a), R(b)]) => R(a + b),
        ("fmul_rn" | "dmul_rn", &[R(a), R(b)]) => R(a * b),
        ("fdiv_rn" | "ddiv_rn" | "fdividef", &[R(a), R(b)]) => R(a / b),
        ("frcp_rn" | "drcp_rn", &[R(x)]) => R(x.constant(1.0) / x),
        ("fsqrt_rn" | "dsqrt_rn", &[R(x)]) => R(x.math(Sqrt)),
        ("fmaf_rn" | "fma_rn", &[R(a), R(b), R(c)]) => {
            R(a.try_emit(|out, _| out.math(Fma, &[a.id, b.id, c.id])))
        }
        ("saturatef", &[R(x)]) => R(x
            .constant(0.0)
            .compare(Olt, x)
            .select(x.is(Olt, 1.0).select(x, x.constant(1.0)), x.constant(0.0))),
        ("signbitf" | "signbitd", &[R(x)]) => I(x.constant(1.0).with_sign_of(x).is(Olt, 0.0)),
        ("int_as_float" | "longlong_as_double", &[I(bits)]) => R(bits.cast(CastOp::Bitcast, result)),
        ("float_as_int" | "double_as_longlong", &[R(x)]) => I(x.cast(CastOp::Bitcast, result)),
        ("double2loint", &[R(x)]) => I(x.cast(CastOp::Bitcast, Type::I64)),
        ("double2hiint", &[R(x)]) => I(x.cast::<false>(CastOp::Bitcast, Type::I64) >> 32),
        ("hiloint2double", &[I(high), I(low)]) => {
            let [high, low]: [Integer<'_>; 2] =
                [high, low].map(|word| word.cast(CastOp::UnsignedResize, Type::I64));
            R((high << 32 | low).cast(CastOp::Bitcast, Type::F64))
        }
        ("float2half_rn", &[R(x)]) => {
            I(x.cast::<true>(CastOp::FloatResize, Type::F16).cast(CastOp::Bitcast, Type::I16))
        }
        ("half2float", &[I(bits)]) => R(bits.resized(Type::I16).cast(CastOp::Bitcast, Type::F16)),
        ("popc" | "popcll", &[I(n)]) => I(n.count(Ctpop)),
        ("clz" | "clzll", &[I(n)]) => I(n.count(Ctlz)),
        ("ffs" | "ffsll", &[I(n)]) => I(n.is(IntPredicate::Eq, 0).select(n, n.count(Cttz) + 1)),
        ("brev" | "brevll", &[I(n)]) => I(n.emit(|out| out.op(&intr::BITREVERSE).operand(n.id).result(n.ty))),
        ("mulhi" | "mul64hi", &[I(a), I(b)]) => high_half(a, b, CastOp::SignedResize),
        ("umulhi" | "umul64hi", &[I(a), I(b)]) => high_half(a, b, CastOp::UnsignedResize),
        ("mul24", &[I(a), I(b)]) => {
            I((a << 8).apply(IntOp::ShrS, a.constant(8)) * (b << 8).apply(IntOp::ShrS, b.constant(8)))
        }
        ("umul24", &[I(a), I(b)]) => I((a & 0xFF_FFFF) * (b & 0xFF_FFFF)),
        ("sad", &[I(a), I(b), I(c)]) => I(a.apply(IntOp::MaxS, b) - a.apply(IntOp::MinS, b) + c),
        ("usad", &[I(a), I(b), I(c)]) => I(a.apply(IntOp::MaxU, b) - a.apply(IntOp::MinU, b) + c),
        (_, &[from]) => conversion(name, from, result)?,
        _ => return None,
    })
}

fn wide_type(like: Integer<'_>) -> Type {
    like.emit::<false>(|out| out.int(out.cx.int_type(128), 0)).ty
}

/// `float2int_rd` and its kin.
fn conversion<'p>(name: &str, value: Number<'p>, result: Type) -> Option<Number<'p>> {
    let (from, (to, rounding)) =
        name.split_once('2').and_then(|(from, rest)| Some((from, rest.split_once('_')?)))?;
    let signed_or = |name: &str, signed, unsigned| if name.starts_with('u') { unsigned } else { signed };
    Some(match (value, to, rounding) {
        (I(n), _, "rn") => R(n.cast(signed_or(from, CastOp::SignedToFloat, CastOp::UnsignedToFloat), result)),
        (R(x), "float", "rn") => R(x),
        (R(x), "int" | "uint" | "ll" | "ull", _) => {
            let roundings = [("rn", RoundEven), ("rz", Trunc), ("ru", Ceil), ("rd", Floor)];
            let whole = x.math(roundings.into_iter().find(|row| row.0 == rounding)?.1);
            I(whole.cast(signed_or(to, CastOp::FloatToSigned, CastOp::FloatToUnsigned), result))
        }
        _ => return None,
    })
}
