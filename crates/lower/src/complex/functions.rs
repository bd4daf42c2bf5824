//! The elementary functions of a complex number, which neither vendor's library has.
//!
//! Infinities, NaNs and signed zeros give what Annex G of the C standard asks for. Nothing here branches.

use std::f64::consts::LN_2;

use lowtide_dialects::arith::FastMath;
use lowtide_dialects::complex::Function;
use lowtide_dialects::math::Function::*;
use lowtide_ir::Type;
use lowtide_ir::number::CastOp;
use lowtide_ir::number::FloatPredicate::{Oeq, Oge, Ogt, Olt, Une};

use super::arithmetic::{Complex, Range, exponent_limit};
use crate::formula::Number::{self, Complex as Z};
use crate::formula::{Integer, Real};

/// Beyond this, the real part of tanh is 1 in every precision, and its formula would overflow.
const TANH_IS_ONE: f64 = 20.0;

/// Gives `None` if the operands do not suit the function.
pub fn apply<'p>(function: Function, operands: &[Number<'p>]) -> Option<Number<'p>> {
    Some(match (function, operands) {
        (Function::Neg, &[Z(z)]) => Z(-z),
        (Function::Conj, &[Z(z)]) => Z(z.conj()),
        (Function::Add, &[Z(z), Z(w)]) => Z(z + w),
        (Function::Sub, &[Z(z), Z(w)]) => Z(z - w),
        (Function::Mul, &[Z(z), Z(w)]) => Z(z * w),
        (Function::Equal, &[Z(z), Z(w)]) => Number::Integer(z.0.compare(Oeq, w.0) & z.1.compare(Oeq, w.1)),
        (Function::NotEqual, &[Z(z), Z(w)]) => Number::Integer(z.0.compare(Une, w.0) | z.1.compare(Une, w.1)),
        (_, &[Z(z), ..]) => {
            // The steps of a formula meet infinities that its operands and its result do not.
            let promised = z.0.keep_flags(FastMath::CONTRACT | FastMath::ARCP | FastMath::AFN);
            let working = if matches!(z.0.ty, Type::F16 | Type::BF16) { Type::F32 } else { z.0.ty };
            let widened: Vec<_> = operands.iter().map(|&operand| resized(operand, working)).collect();
            resized(formula(function, &widened, promised)?, z.0.ty)
        }
        _ => return None,
    })
}

fn resized(number: Number<'_>, ty: Type) -> Number<'_> {
    match number {
        Z(z) => Z(z.map(|part| part.cast(CastOp::FloatResize, ty))),
        Number::Real(x) => Number::Real(x.cast(CastOp::FloatResize, ty)),
        other => other,
    }
}

fn formula<'p>(function: Function, operands: &[Number<'p>], promised: FastMath) -> Option<Number<'p>> {
    let is_finite = promised.contains(FastMath::NNAN | FastMath::NINF);
    Some(Z(match (function, operands) {
        (Function::Abs, &[Z(z)]) => return Some(Number::Real(z.abs())),
        (Function::Angle, &[Z(z)]) => return Some(Number::Real(z.angle())),
        (Function::Div, &[Z(z), Z(w)]) if is_finite => z.finite_quotient(w),
        (Function::Div, &[Z(z), Z(w)]) => z / w,
        (Function::Pow, &[Z(z), Z(w)]) => z.pow(w),
        (Function::Pow, &[Z(z), Number::Integer(n)]) => z.powi(n),
        (Function::Atan2, &[Z(z), Z(w)]) => z.atan2(w),
        (Function::Sign, &[Z(z)]) => z.sign(),
        (Function::Sqrt, &[Z(z)]) => z.sqrt(),
        (Function::Rsqrt, &[Z(z)]) => z.rsqrt(),
        (Function::Exp, &[Z(z)]) => z.exp(),
        (Function::ExpM1, &[Z(z)]) => z.expm1(),
        (Function::Log, &[Z(z)]) => z.log(),
        (Function::Log1p, &[Z(z)]) => z.log1p(),
        (Function::Sinh, &[Z(z)]) => z.sinh(),
        (Function::Cosh, &[Z(z)]) => z.cosh(),
        (Function::Tanh, &[Z(z)]) => z.tanh(),
        (Function::Sin, &[Z(z)]) => z.times_i().sinh().over_i(),
        (Function::Cos, &[Z(z)]) => z.times_i().cosh(),
        (Function::Tan, &[Z(z)]) => z.times_i().tanh().over_i(),
        (Function::Asin, &[Z(z)]) => z.asin(),
        (Function::Acos, &[Z(z)]) => z.acos(),
        (Function::Atan, &[Z(z)]) => z.times_i().atanh().over_i(),
        (Function::Asinh, &[Z(z)]) => z.times_i().asin().over_i(),
        (Function::Acosh, &[Z(z)]) => z.acosh(),
        (Function::Atanh, &[Z(z)]) => z.atanh(),
        _ => return None,
    }))
}

/// `product`, or a zero with the sign of `a * b` if `is_zero`. There an infinity or a NaN is no matter.
fn unless_zero<'p>(is_zero: Integer<'p>, [a, b]: [Real<'p>; 2], product: Real<'p>) -> Real<'p> {
    is_zero.select(a.constant(0.0).with_sign_of(a) * b.constant(1.0).with_sign_of(b), product)
}

/// Whether e to this power is near overflow, though its product with a sine may be far from it.
fn is_steep(x: Real<'_>) -> Integer<'_> {
    x.is(Ogt, f64::from(exponent_limit(x) - 2) * LN_2)
}

impl<'p> Complex<'p> {
    fn angle(self) -> Real<'p> {
        self.1.math_with(Atan2, self.0)
    }

    fn sqrt(self) -> Self {
        let Self(x, y) = self;
        let (modulus, range) = self.scaled_abs();
        let sum = y.is_infinite().select(modulus, x.abs() * range.scale() + modulus);
        let larger = (sum * 0.5).math(Sqrt) * range.pick(|shift| 2f64.powi(-shift / 2));
        let smaller = (self.is_zero() | y.is_infinite()).select(larger, y.abs() / (larger * 2.0));
        let Self(re, im) = Self::when(x.is(Oge, 0.0), Self(larger, smaller), Self(smaller, larger));
        Self(re, im.with_sign_of(y))
    }

    fn rsqrt(self) -> Self {
        let root = self.sqrt().conj();
        let modulus = root.abs();
        let zero = Self(modulus.constant(0.0), modulus.constant(0.0).with_sign_of(root.1));
        let result = Self::when(self.is_infinite(), zero, root.map(|part| part / modulus / modulus));
        Self::when(self.is_zero(), self.constant(f64::INFINITY, f64::NAN), result)
    }

    /// `(sizes.0 * cos y, sizes.1 * sin y)`, times the cube of `rest`. `vanish` says which sizes are exactly zero.
    fn turned(self, sizes: Self, rest: Real<'p>, vanish: [Integer<'p>; 2]) -> Self {
        let Self(x, y) = self;
        let part = |size: Real<'p>, turn: Real<'p>, is_zero| {
            unless_zero(is_zero, [size, turn], size * turn * rest * rest * rest)
        };
        let re = part(sizes.0, y.math(Cos), vanish[0]);
        let is_unbounded = x.is_infinite() & sizes.0.is_infinite() & !y.is_finite();
        Self(is_unbounded.select(sizes.0, re), part(sizes.1, y.math(Sin), vanish[1] | y.is(Oeq, 0.0)))
    }

    fn exp(self) -> Self {
        let x = self.0;
        let is_steep = is_steep(self.0);
        let size = is_steep.select(x * 0.25, x).math(Exp);
        let vanishes = x.is(Oeq, f64::NEG_INFINITY);
        self.turned(Self(size, size), is_steep.select(size, x.constant(1.0)), [vanishes; 2])
    }

    fn expm1(self) -> Self {
        let Self(x, y) = self;
        let Self(re, im) = self.exp();
        let half_sine = (y * 0.5).math(Sin);
        let near_zero = x.math(ExpM1) * y.math(Cos) - half_sine * half_sine * 2.0;
        Self(x.abs().is(Olt, 1.0).select(near_zero, re - 1.0), im)
    }

    /// sinh and cosh of the real part. If they would overflow, they are short by the cube of the last value.
    fn hyperbolic(self) -> [Real<'p>; 3] {
        let x = self.0;
        let is_steep = is_steep(self.0.abs());
        let reduced = is_steep.select(x * 0.25, x);
        let cosh = reduced.math(Cosh);
        [reduced.math(Sinh), cosh, is_steep.select(cosh * 2.0, x.constant(1.0))]
    }

    fn sinh(self) -> Self {
        let [sinh, cosh, rest] = self.hyperbolic();
        self.turned(Self(sinh, cosh), rest, [sinh, cosh].map(|size| size.is(Oeq, 0.0)))
    }

    fn cosh(self) -> Self {
        let [sinh, cosh, rest] = self.hyperbolic();
        self.turned(Self(cosh, sinh), rest, [cosh, sinh].map(|size| size.is(Oeq, 0.0)))
    }

    fn log(self) -> Self {
        let x = self.0.abs();
        let y = self.1.abs();
        let Self(larger, smaller) = Self::when(x.compare(Oge, y), Self(x, y), Self(y, x));
        // Near the unit circle, rounding the modulus would lose all the digits of its logarithm.
        let excess = (larger - 1.0) * (larger + 1.0) + smaller * smaller;
        Self(self.log_abs(excess), self.angle())
    }

    fn log1p(self) -> Self {
        let Self(x, y) = self;
        let sum = Self(x + 1.0, y);
        Self(sum.log_abs(x * (x + 2.0) + y * y), sum.angle())
    }

    /// `excess` is the square of the modulus, less 1.
    fn log_abs(self, excess: Real<'p>) -> Real<'p> {
        let (modulus, range) = self.scaled_abs();
        let far = modulus.math(Log) - range.pick(|shift| f64::from(shift) * LN_2);
        excess.abs().is(Olt, 0.5).select(excess.math(Log1p) * 0.5, far)
    }

    /// A zero in the power or the logarithm cancels an infinity, which gives the limits at 0, 1 and infinity.
    fn pow(self, power: Self) -> Self {
        let times = |a: Real<'p>, b: Real<'p>| unless_zero(a.is(Oeq, 0.0) | b.is(Oeq, 0.0), [a, b], a * b);
        let Self(a, b) = power;
        let Self(c, d) = self.log();
        Self(times(a, c) - times(b, d), times(a, d) + times(b, c)).exp()
    }

    /// `-i log((x + iy) / sqrt(x² + y²))`, which a common factor does not change.
    fn atan2(self, x: Self) -> Self {
        let scale = Range::for_squares(self.size() + x.size()).scale();
        let x = x.scaled(scale);
        let iy = self.scaled(scale).times_i();
        let sum = x + iy;
        (sum / (sum * (x - iy)).sqrt()).log().over_i()
    }

    /// This and the inverse functions are Kahan's, from "Branch Cuts for Complex Elementary Functions".
    fn tanh(self) -> Self {
        let Self(x, y) = self;
        let s = x.math(Sinh);
        let t = y.math(Tan);
        let b = t * t + 1.0;
        let divisor = b * s * s + 1.0;
        let near = Self(b * (s * s + 1.0).math(Sqrt) * s / divisor, t / divisor);
        let far =
            Self(x.constant(1.0).with_sign_of(x), unless_zero(x.is_infinite(), [t, x.abs()], t / b / s / s));
        let is_far = x.abs().is(Ogt, TANH_IS_ONE) & (y.is_finite() | x.is_infinite());
        let Self(re, im) = Self::when(is_far, far, near);
        Self(x.is(Oeq, 0.0).select(x, re), y.is(Oeq, 0.0).select(y, im))
    }

    /// The roots of 1 - z and of 1 + z, which keep the sign of a zero imaginary part.
    fn roots(self) -> [Self; 2] {
        [Self(-self.0 + 1.0, -self.1).sqrt(), Self(self.0 + 1.0, self.1).sqrt()]
    }

    fn asin(self) -> Self {
        let [a, b] = self.roots();
        Self(self.0.math_with(Atan2, a.0 * b.0 - a.1 * b.1), (a.0 * b.1 - a.1 * b.0).math(Asinh))
    }

    fn acos(self) -> Self {
        let [a, b] = self.roots();
        Self(a.0.math_with(Atan2, b.0) * 2.0, (b.0 * a.1 - b.1 * a.0).math(Asinh))
    }

    fn acosh(self) -> Self {
        let Self(re, im) = self.acos();
        Self(im.abs(), re.with_sign_of(self.1))
    }

    fn atanh(self) -> Self {
        let x = self.0.abs();
        let y = self.1;
        let rest = -x + 1.0;
        let re = (x * 4.0 / (rest * rest + y * y)).math(Log1p) * 0.25;
        Self(re.with_sign_of(self.0), (y * 2.0).math_with(Atan2, rest * (x + 1.0) - y * y) * 0.5)
    }
}
