//! The maths library, for both vendors. Each function is written with the [`Builder`], where it is called.
//!
//! One formula serves `f32` and `f64`, with the polynomials of each. Numbers of 16 bits are widened to `f32`.

mod classes;
#[rustfmt::skip]
mod coefficients;
mod division;
mod error_function;
mod exponential;
mod gamma;
mod logarithm;
mod parts;
mod power;
mod real;
mod reduction;
mod roots;
mod symbols;
#[cfg(test)]
mod tests;
mod trigonometric;
mod wide;

pub use classes::is_of_class;
use lowtide_targets::llvm::FastMath;
use real::{Int, Real, Site};
pub use reduction::TABLES;
use smallvec::{SmallVec, smallvec};
pub use symbols::library;

use crate::{Builder, Format, Math, Rounding, Ty, Value, Values};

/// Constants that the library reads from memory, aligned to 8 bytes. A back end writes out those that
/// [`crate::Op::Table`] names.
pub struct Table {
    pub name: &'static str,
    pub words: &'static [u32],
}

#[derive(Clone, Copy)]
enum Formula {
    /// These three work in the caller's own format.
    Instruction(Math),
    Round(Rounding),
    Class(u32),
    Unary(fn(Real<'_>) -> Real<'_>),
    Binary(for<'b> fn(Real<'b>, Real<'b>) -> Real<'b>),
    Several(usize, for<'b> fn(&[Real<'b>]) -> Real<'b>),
    WithInt(for<'b> fn(Real<'b>, Int<'b>) -> Real<'b>),
    ToInt(fn(Real<'_>) -> Int<'_>),
    ToPair(fn(Real<'_>) -> [Real<'_>; 2]),
    ToRealAndInt(usize, for<'b> fn(&[Real<'b>]) -> (Real<'b>, Int<'b>)),
}

impl Formula {
    fn named(name: &str) -> Option<Self> {
        use Formula::*;
        Some(match name {
            "fabs" => Instruction(Math::Abs),
            "copysign" => Instruction(Math::CopySign),
            "fma" | "fmuladd" => Instruction(Math::Fma),
            "fmax" => Instruction(Math::Max),
            "fmin" => Instruction(Math::Min),
            "floor" => Round(Rounding::Down),
            "ceil" => Round(Rounding::Up),
            "trunc" => Round(Rounding::Zero),
            "rint" | "nearbyint" | "roundeven" => Round(Rounding::Nearest),
            "round" => Unary(parts::round),
            "isnan" => Class(classes::NAN),
            "isinf" => Class(classes::INFINITE),
            "isfinite" | "finite" => Class(classes::FINITE),
            "isnormal" => Class(classes::NORMAL),
            "signbit" => ToInt(parts::signbit),
            // Denormals are kept, so only a signalling NaN changes.
            "canonicalize" => Unary(|x| x.unless(x.is_nan(), f64::NAN)),
            "saturate" => Unary(parts::saturate),
            "fdim" => Binary(parts::fdim),
            "nextafter" => Binary(parts::nextafter),
            "ldexp" | "scalbn" => WithInt(parts::ldexp),
            "frexp" => ToRealAndInt(1, |x| parts::frexp(x[0])),
            "ilogb" => ToInt(parts::ilogb),
            "logb" => Unary(parts::logb),
            "modf" => ToPair(parts::modf),

            "fmod" => Binary(division::fmod),
            "remainder" => Binary(|x, y| division::remquo(x, y).0),
            "remquo" => ToRealAndInt(2, |x| division::remquo(x[0], x[1])),
            "sqrt" => Unary(roots::sqrt),
            "rsqrt" => Unary(roots::rsqrt),
            "cbrt" => Unary(roots::cbrt),
            "rcbrt" => Unary(roots::rcbrt),
            "hypot" => Several(2, roots::length),
            "norm3d" | "len3" => Several(3, roots::length),
            "norm4d" | "len4" => Several(4, roots::length),
            "rhypot" => Several(2, roots::inverse_length),
            "rnorm3d" | "rlen3" => Several(3, roots::inverse_length),
            "rnorm4d" | "rlen4" => Several(4, roots::inverse_length),

            "exp" => Unary(exponential::exp),
            "exp2" => Unary(exponential::exp2),
            "exp10" => Unary(exponential::exp10),
            "expm1" => Unary(exponential::expm1),
            "sinh" => Unary(exponential::sinh),
            "cosh" => Unary(exponential::cosh),
            "tanh" => Unary(exponential::tanh),
            "log" => Unary(logarithm::log),
            "log2" => Unary(logarithm::log2),
            "log10" => Unary(logarithm::log10),
            "log1p" => Unary(logarithm::log1p),
            "asinh" => Unary(logarithm::asinh),
            "acosh" => Unary(logarithm::acosh),
            "atanh" => Unary(logarithm::atanh),
            "pow" => Binary(power::pow),
            "powi" | "pown" => WithInt(power::powi),

            "sin" => Unary(|x| trigonometric::sincos(x)[0]),
            "cos" => Unary(|x| trigonometric::sincos(x)[1]),
            "sincos" => ToPair(trigonometric::sincos),
            "tan" => Unary(trigonometric::tan),
            "sinpi" => Unary(|x| trigonometric::sincospi(x)[0]),
            "cospi" => Unary(|x| trigonometric::sincospi(x)[1]),
            "sincospi" => ToPair(trigonometric::sincospi),
            "asin" => Unary(trigonometric::asin),
            "acos" => Unary(trigonometric::acos),
            "atan" => Unary(trigonometric::atan),
            "atan2" => Binary(trigonometric::atan2),

            "erf" => Unary(error_function::erf),
            "erfc" => Unary(error_function::erfc),
            "erfcx" => Unary(error_function::erfcx),
            "erfinv" => Unary(error_function::erfinv),
            "erfcinv" => Unary(error_function::erfcinv),
            "normcdf" | "ncdf" => Unary(error_function::normcdf),
            "normcdfinv" | "ncdfinv" => Unary(error_function::normcdfinv),
            "tgamma" => Unary(gamma::tgamma),
            "lgamma" => Unary(gamma::lgamma),
            _ => return None,
        })
    }

    /// How many floats it takes.
    fn floats(self) -> usize {
        use Formula::*;
        match self {
            Instruction(math) => math.arity(),
            Round(_) | Class(_) | Unary(_) | WithInt(_) | ToInt(_) | ToPair(_) => 1,
            Binary(_) => 2,
            Several(count, _) | ToRealAndInt(count, _) => count,
        }
    }

    fn takes(self, b: &Builder, format: Format, arguments: &[Value]) -> bool {
        let Some((floats, others)) = arguments.split_at_checked(self.floats()) else { return false };
        let has_others = match (self, others) {
            (Self::WithInt(_), &[power]) => b.ty(power) > Ty::B1,
            (Self::WithInt(_), _) => false,
            _ => others.is_empty(),
        };
        has_others && !format.is_pair() && floats.iter().all(|&float| b.ty(float) == format.ty())
    }

    /// The arguments are ones that it [takes](Self::takes).
    fn build(self, b: &mut Builder, format: Format, arguments: &[Value], is_rough: bool) -> Values {
        use Formula::*;
        let site = Site::new(b, format, is_rough);
        let working = if format == Format::F64 { format } else { Format::F32 };
        let x =
            |position: usize| site.real(site.build(|b| b.defined(arguments[position])), format).to(working);
        let all = || (0..self.floats()).map(x).collect::<SmallVec<[Real<'_>; 4]>>();
        let given = |result: Real<'_>| result.to(format).value;
        match self {
            Instruction(math) => smallvec![site.build(|b| b.float(math, format, arguments))],
            Round(rounding) => smallvec![site.build(|b| b.round(format, rounding, arguments[0]))],
            Class(classes) => smallvec![site.build(|b| is_of_class(b, format, arguments[0], classes))],
            Unary(formula) => smallvec![given(formula(x(0)))],
            Binary(formula) => smallvec![given(formula(x(0), x(1)))],
            Several(_, formula) => smallvec![given(formula(&all()))],
            WithInt(formula) => {
                let power = site.int(arguments[1]);
                smallvec![given(formula(x(0), power.resize(power.ty().max(Ty::B32), true)))]
            }
            ToInt(formula) => smallvec![formula(x(0)).value],
            ToPair(formula) => formula(x(0)).into_iter().map(given).collect(),
            ToRealAndInt(_, formula) => {
                let (real, int) = formula(&all());
                smallvec![given(real), int.value]
            }
        }
    }
}

/// A function by its name in C, without a suffix for the type. What it would store through pointers is further results.
/// `None` if there is no such function of such arguments.
pub fn function(b: &mut Builder, name: &str, format: Format, x: &[Value], flags: FastMath) -> Option<Values> {
    let formula = Formula::named(name).filter(|formula| formula.takes(b, format, x))?;
    Some(formula.build(b, format, x, flags.contains(FastMath::AFN)))
}

/// Correctly rounded, unless the flags allow less.
pub fn divide(b: &mut Builder, format: Format, lhs: Value, rhs: Value, flags: FastMath) -> Value {
    let is_rough = flags.contains(FastMath::AFN);
    let inverse = b.float_constant(format, rhs).map(|divisor| b.real(format, divisor.recip()));
    let is_normal = |b: &mut Builder, value| {
        let is_normal = is_of_class(b, format, value, classes::NORMAL);
        b.decide(is_normal) == Some(true)
    };
    match inverse {
        Some(inverse) if (is_rough || flags.contains(FastMath::ARCP)) && is_normal(b, inverse) => {
            b.float(Math::Mul, format, &[lhs, inverse])
        }
        None if is_rough && format != Format::F64 => {
            Formula::Binary(division::rough_quotient).build(b, format, &[lhs, rhs], true)[0]
        }
        _ => b.float(Math::Div, format, &[lhs, rhs]),
    }
}
