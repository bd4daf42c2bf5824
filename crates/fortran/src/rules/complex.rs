//! Complex arithmetic and functions, which neither vendor's library has.

use std::ops::{Add, Div, Mul, Neg, Sub};

use lowtide_dialects::arith::FastMath;
use lowtide_dialects::math::Function::{self, *};
use lowtide_ir::number::FloatPredicate::{Oeq, Oge, Ogt};
use lowtide_ir::number::{CastOp, IntOp, IntPredicate};
use lowtide_ir::{Context, Type, ValueId};
use lowtide_lower::Lowering;
use lowtide_targets::llvm;

use super::formula::{Integer, Number, Real, evaluate};

/// Beyond this, tanh is 1 in every precision, and its formula would overflow.
const TANH_IS_ONE: f64 = 20.0;

#[derive(Clone, Copy)]
pub struct Complex<'p>(pub Real<'p>, pub Real<'p>);

/// The type of both parts, if this llvm type is that of a complex number.
pub fn part_type(cx: &Context, ty: Type) -> Option<Type> {
    match llvm::as_struct(cx, ty)?.fields {
        &[re, im] if re == im && re.is_float(cx) => Some(re),
        _ => None,
    }
}

/// By C's name, without its `c`. An operator is named as in the complex dialect.
pub fn function<'p>(name: &str, operands: &[Number<'p>]) -> Option<Number<'p>> {
    use Number::Complex as Z;
    Some(Z(match (name, operands) {
        ("abs", &[Z(z)]) => return Some(Number::Real(z.abs())),
        ("neg", &[Z(z)]) => -z,
        ("add", &[Z(z), Z(w)]) => z + w,
        ("sub", &[Z(z), Z(w)]) => z - w,
        ("mul", &[Z(z), Z(w)]) => z * w,
        ("div", &[Z(z), Z(w)]) => z / w,
        ("pow", &[Z(z), Z(w)]) => z.pow(w),
        ("pow", &[Z(z), Number::Integer(n)]) => z.powi(n),
        ("sqrt", &[Z(z)]) => z.sqrt(),
        ("exp", &[Z(z)]) => z.exp(),
        ("log", &[Z(z)]) => z.log(),
        ("sinh", &[Z(z)]) => z.hyperbolic(Sinh, Cosh),
        ("cosh", &[Z(z)]) => z.hyperbolic(Cosh, Sinh),
        ("tanh", &[Z(z)]) => z.tanh(),
        ("sin", &[Z(z)]) => z.times_i().hyperbolic(Sinh, Cosh).over_i(),
        ("cos", &[Z(z)]) => z.times_i().hyperbolic(Cosh, Sinh),
        ("tan", &[Z(z)]) => z.times_i().tanh().over_i(),
        ("asin", &[Z(z)]) => z.asin(),
        ("acos", &[Z(z)]) => z.acos(),
        ("atan", &[Z(z)]) => z.times_i().atanh().over_i(),
        ("asinh", &[Z(z)]) => z.times_i().asin().over_i(),
        ("acosh", &[Z(z)]) => z.acosh(),
        ("atanh", &[Z(z)]) => z.atanh(),
        _ => return None,
    }))
}

impl<'p> From<[Real<'p>; 2]> for Complex<'p> {
    fn from([re, im]: [Real<'p>; 2]) -> Self {
        Self(re, im)
    }
}

impl<'p> Complex<'p> {
    pub fn pack(self) -> ValueId {
        let Self(re, im) = self;
        let pair: Real<'_> =
            re.emit(|out| out.aggregate(llvm::structure(out.cx, &[re.ty; 2]), &[re.id, im.id]));
        pair.id
    }

    fn constant(self, re: f64) -> Self {
        Self(self.0.constant(re), self.0.constant(0.0))
    }

    fn when(condition: Integer<'p>, if_true: Self, if_false: Self) -> Self {
        Self(condition.select(if_true.0, if_false.0), condition.select(if_true.1, if_false.1))
    }

    fn is_zero(self) -> Integer<'p> {
        self.0.is(Oeq, 0.0) & self.1.is(Oeq, 0.0)
    }

    fn times_i(self) -> Self {
        Self(-self.1, self.0)
    }

    fn over_i(self) -> Self {
        Self(self.1, -self.0)
    }

    fn abs(self) -> Real<'p> {
        self.0.with("hypot", self.1.id)
    }

    fn sqrt(self) -> Self {
        let Self(x, y) = self;
        let larger = (x.abs() * 0.5 + self.abs() * 0.5).math(Sqrt);
        let smaller = self.is_zero().select(larger, y.abs() / (larger * 2.0));
        let Self(re, im) = Self::when(x.is(Oge, 0.0), Self(larger, smaller), Self(smaller, larger));
        Self(re, im.with_sign_of(y))
    }

    fn exp(self) -> Self {
        let size = self.0.math(Exp);
        Self(size * self.1.math(Cos), self.1.is(Oeq, 0.0).select(self.1, size * self.1.math(Sin)))
    }

    fn log(self) -> Self {
        Self(self.abs().math(Log), self.1.math_with(Atan2, self.0))
    }

    fn pow(self, power: Self) -> Self {
        let of_zero = Self::when(power.is_zero(), self.constant(1.0), self.constant(0.0));
        Self::when(self.is_zero(), of_zero, (power * self.log()).exp())
    }

    /// By squaring.
    fn powi(self, power: Integer<'p>) -> Self {
        let (one, bits) = (self.constant(1.0), power.count(AbsI));
        let initial = [one.pack(), self.pack(), bits.id];
        let product: Real<'_> = self.0.try_emit(|out, flags| {
            let has_bits =
                |out: &mut Lowering<'_>, state: &[ValueId]| out.compare_with(IntPredicate::Ne, state[2], 0);
            let state = out.while_loop(&initial, has_bits, |out, state| {
                let is_odd = out.cast(CastOp::UnsignedResize, state[2], Type::I1);
                let (grown, squared) =
                    (multiply(out, flags, [state[0], state[1]])?, multiply(out, flags, [state[1]; 2])?);
                Ok([
                        out.select(is_odd, grown, state[0]),
                        squared,
                        out.int_op_by(IntOp::ShrU, state[2], 1),
                    ][..]
                        .into())
            })?;
            Ok(state[0])
        });
        let product = Self::from([0, 1].map(|part| product.emit(|out| out.extract(product.id, &[part]))));
        Self::when(power.is(IntPredicate::Slt, 0), one / product, product)
    }

    fn hyperbolic(self, own: Function, other: Function) -> Self {
        Self(self.0.math(own) * self.1.math(Cos), self.0.math(other) * self.1.math(Sin))
    }

    /// This and the inverse functions are Kahan's, from "Branch Cuts for Complex Elementary Functions".
    fn tanh(self) -> Self {
        let (s, t) = (self.0.math(Sinh), self.1.math(Tan));
        let b = t * t + 1.0;
        let divisor = b * s * s + 1.0;
        let limit = Self(s.constant(1.0).with_sign_of(self.0), s.constant(0.0));
        Self::when(
            self.0.abs().is(Ogt, TANH_IS_ONE),
            limit,
            Self(b * (s * s + 1.0).math(Sqrt) * s / divisor, t / divisor),
        )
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
        let (x, y) = (self.0.abs(), self.1);
        let rest = -x + 1.0;
        let re = (x * 4.0 / (rest * rest + y * y)).math(Log1p) * 0.25;
        Self(re.with_sign_of(self.0), (y * 2.0).math_with(Atan2, rest * (x + 1.0) - y * y) * 0.5)
    }
}

fn multiply(out: &mut Lowering<'_>, flags: FastMath, factors: [ValueId; 2]) -> lowtide_ir::Result<ValueId> {
    Ok(evaluate(out, flags, &factors, |factors| function("mul", factors))?.unwrap_or(factors[0]))
}

impl Neg for Complex<'_> {
    type Output = Self;
    fn neg(self) -> Self {
        Self(-self.0, -self.1)
    }
}

impl Add for Complex<'_> {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }
}

impl Sub for Complex<'_> {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0, self.1 - other.1)
    }
}

impl Mul for Complex<'_> {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        Self(self.0 * other.0 - self.1 * other.1, self.0 * other.1 + self.1 * other.0)
    }
}

impl Div for Complex<'_> {
    type Output = Self;
    /// Smith's way, which squares nothing and so does not overflow early.
    fn div(self, divisor: Self) -> Self {
        let is_wide = divisor.0.abs().compare(Oge, divisor.1.abs());
        let [Self(a, b), Self(c, d)] = [self, divisor].map(|z| Self::when(is_wide, z, z.over_i()));
        let ratio = d.is(Oeq, 0.0).select(d.constant(0.0), d / c);
        let scale = c + d * ratio;
        Self((a + b * ratio) / scale, (b - a * ratio) / scale)
    }
}
