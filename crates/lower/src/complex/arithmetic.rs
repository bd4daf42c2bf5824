//! A complex number in a formula, with its operators, its size and its integer powers.

use std::ops::{Add, Div, Mul, Neg, Sub};

use lowtide_dialects::arith::FastMath;
use lowtide_dialects::complex::part_of;
use lowtide_dialects::math::Function::Sqrt;
use lowtide_ir::number::FloatPredicate::{Oeq, Oge, Ogt, Olt};
use lowtide_ir::number::{CastOp, IntOp, IntPredicate};
use lowtide_ir::{Context, Type, ValueId};
use lowtide_targets::llvm;

use crate::formula::{Integer, Number, Real, evaluate};
use crate::{Lowering, Outputs};

#[derive(Clone, Copy)]
pub struct Complex<'p>(pub Real<'p>, pub Real<'p>);

/// The type of both parts, if this is the type of a complex float, before or after its conversion.
pub fn part_type(cx: &Context, ty: Type) -> Option<Type> {
    let converted = || match *llvm::as_struct(cx, ty)?.fields {
        [re, im] if re == im => Some(re),
        _ => None,
    };
    part_of(cx, ty).or_else(converted).filter(|part| part.is_float(cx))
}

/// Which end of the range of floats a number is near, if either. Scaling it by a power of two is exact.
#[derive(Clone, Copy)]
pub(super) struct Range<'p> {
    like: Real<'p>,
    is_large: Integer<'p>,
    is_small: Integer<'p>,
    /// The exponents of the powers of two that a large and a small number are multiplied by.
    shifts: [i32; 2],
}

impl<'p> Range<'p> {
    /// After this scaling, the square of a part neither overflows nor loses digits.
    pub fn for_squares(size: Real<'p>) -> Self {
        let limit = exponent_limit(size);
        Self::new(size, limit * 2 / 5, [-limit * 3 / 4, limit * 3 / 4])
    }

    /// After this one, the sum of the parts does not overflow, and the larger is not subnormal.
    pub fn for_sums(size: Real<'p>) -> Self {
        let limit = exponent_limit(size);
        Self::new(size, limit - 3, [-2, limit / 4])
    }

    fn new(size: Real<'p>, bound: i32, shifts: [i32; 2]) -> Self {
        let is_large = size.is(Ogt, 2f64.powi(bound));
        Self { like: size, is_large, is_small: size.is(Olt, 2f64.powi(-bound)), shifts }
    }

    /// A function of the exponent of the scale.
    pub fn pick(self, function: impl Fn(i32) -> f64) -> Real<'p> {
        let [large, small, neither] =
            [self.shifts[0], self.shifts[1], 0].map(|shift| self.like.constant(function(shift)));
        self.is_large.select(large, self.is_small.select(small, neither))
    }

    pub fn scale(self) -> Real<'p> {
        self.pick(|shift| 2f64.powi(shift))
    }

    pub fn inverse(self) -> Real<'p> {
        self.pick(|shift| 2f64.powi(-shift))
    }
}

/// The power of two that is just too large for the type. Narrower floats are widened to `f32` first.
pub(super) fn exponent_limit(like: Real<'_>) -> i32 {
    if like.ty == Type::F32 { f32::MAX_EXP } else { f64::MAX_EXP }
}

impl<'p> Complex<'p> {
    pub fn pack(self) -> ValueId {
        self.0.emit::<true>(|out| out.complex([self.0.id, self.1.id])).id
    }

    pub(super) fn map(self, each: impl Fn(Real<'p>) -> Real<'p>) -> Self {
        Self(each(self.0), each(self.1))
    }

    pub(super) fn constant(self, re: f64, im: f64) -> Self {
        Self(self.0.constant(re), self.0.constant(im))
    }

    pub(super) fn when(condition: Integer<'p>, if_true: Self, if_false: Self) -> Self {
        Self(condition.select(if_true.0, if_false.0), condition.select(if_true.1, if_false.1))
    }

    pub(super) fn is_zero(self) -> Integer<'p> {
        self.0.is(Oeq, 0.0) & self.1.is(Oeq, 0.0)
    }

    /// As in C, one infinite part is enough, even if the other is not a number.
    pub(super) fn is_infinite(self) -> Integer<'p> {
        self.0.is_infinite() | self.1.is_infinite()
    }

    fn is_finite(self) -> Integer<'p> {
        self.0.is_finite() & self.1.is_finite()
    }

    pub fn conj(self) -> Self {
        Self(self.0, -self.1)
    }

    pub(super) fn times_i(self) -> Self {
        Self(-self.1, self.0)
    }

    pub(super) fn over_i(self) -> Self {
        Self(self.1, -self.0)
    }

    pub(super) fn scaled(self, factor: Real<'p>) -> Self {
        self.map(|part| part * factor)
    }

    /// Within a factor of two of the modulus.
    pub(super) fn size(self) -> Real<'p> {
        self.0.abs() + self.1.abs()
    }

    /// Where an infinite number points: each part becomes 1 if it is infinite, and otherwise 0.
    fn direction(self) -> Self {
        self.map(|part| part.is_infinite().select(part.constant(1.0), part.constant(0.0)).with_sign_of(part))
    }

    /// The modulus, times the scale of the range.
    pub(super) fn scaled_abs(self) -> (Real<'p>, Range<'p>) {
        let range = Range::for_squares(self.size());
        let Self(x, y) = self.scaled(range.scale());
        (self.is_infinite().select(x.constant(f64::INFINITY), (x * x + y * y).math(Sqrt)), range)
    }

    pub(super) fn abs(self) -> Real<'p> {
        let (modulus, range) = self.scaled_abs();
        modulus * range.inverse()
    }

    pub(super) fn sign(self) -> Self {
        let finite = Self::when(self.is_infinite(), self.direction(), self);
        let z = finite.scaled(Range::for_sums(finite.size()).scale());
        let modulus = z.abs();
        Self::when(self.is_zero(), self, z.map(|part| part / modulus))
    }

    /// It overflows if the square of the divisor does.
    pub(super) fn textbook_quotient(self, divisor: Self) -> Self {
        let square = divisor.0 * divisor.0 + divisor.1 * divisor.1;
        let Self(a, b) = self;
        Self(a * divisor.0 + b * divisor.1, b * divisor.0 - a * divisor.1).map(|part| part / square)
    }

    /// Smith's way, which squares nothing, on operands that are kept from the ends of the range.
    pub(super) fn finite_quotient(self, divisor: Self) -> Self {
        let [above, below] = [self, divisor].map(|z| Range::for_sums(z.size()));
        let below_scale = below.scale();
        let operands = [self.scaled(above.scale()), divisor.scaled(below_scale)];
        let is_wide = divisor.0.abs().compare(Oge, divisor.1.abs());
        let [Self(a, b), Self(c, d)] = operands.map(|z| Self::when(is_wide, z, z.over_i()));
        let ratio = d / c;
        let length = c + d * ratio;
        Self((a + b * ratio) / length, (b - a * ratio) / length).scaled(below_scale * above.inverse())
    }

    /// By squaring. A negative power starts from the reciprocal, so that it overflows only if its result does.
    pub(super) fn powi(self, power: Integer<'p>) -> Self {
        let one = self.constant(1.0, 0.0);
        let is_negative = power.is(IntPredicate::Slt, 0);
        let base = Self::when(is_negative, one / self, self);
        let bits = is_negative.select(power.constant(0) - power, power);
        let initial = [one.pack(), base.pack(), bits.id];
        let product: Real<'_> = self.0.try_emit(|out, flags| repeated_product(out, flags, initial));
        let [re, im] = [0, 1].map(|position| product.emit(|out| out.complex_part(product.id, position)));
        Self(re, im)
    }
}

fn repeated_product(
    out: &mut Lowering<'_>,
    flags: FastMath,
    [one, base, bits]: [ValueId; 3],
) -> lowtide_ir::Result<ValueId> {
    let has_bits =
        |out: &mut Lowering<'_>, state: &[ValueId]| out.compare_with(IntPredicate::Ne, state[2], 0);
    let is_first = out.int(Type::I1, 1);
    let state = out.while_loop(&[one, base, bits, is_first], has_bits, |out, state| {
        let &[product, base, bits, is_first] = state else { unreachable!("the loop carries four values") };
        let is_odd = out.cast(CastOp::UnsignedResize, bits, Type::I1);
        // The first factor is taken as it is, since 1 times an infinity has a NaN in it.
        let grown = multiply(out, flags, [product, base])?;
        let grown = out.select(is_first, base, grown);
        let is_even = out.int_op_by(IntOp::Xor, is_odd, 1);
        let halved = match out.type_of(bits) {
            Type::I1 => out.int_like(bits, 0),
            _ => out.int_op_by(IntOp::ShrU, bits, 1),
        };
        let squared = multiply(out, flags, [base; 2])?;
        Ok(Outputs::from([out.select(is_odd, grown, product), squared, halved, out.and(is_first, is_even)]))
    })?;
    Ok(state[0])
}

fn multiply(out: &mut Lowering<'_>, flags: FastMath, factors: [ValueId; 2]) -> lowtide_ir::Result<ValueId> {
    let product = evaluate(out, flags, &factors, |factors| match *factors {
        [Number::Complex(z), Number::Complex(w)] => Some(Number::Complex(z * w)),
        _ => None,
    });
    Ok(product?.expect("both factors are complex"))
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
    /// Zeros and infinities give what Annex G of the C standard asks for.
    fn div(self, divisor: Self) -> Self {
        let infinity = self.0.constant(f64::INFINITY);
        let overflows = self.is_infinite() & divisor.is_finite();
        let vanishes = self.is_finite() & divisor.is_infinite();
        let [above, below] = [(overflows, self), (vanishes, divisor)]
            .map(|(is_infinite, z)| Self::when(is_infinite, z.direction(), z));
        let quotient = above.finite_quotient(below);
        let zero = quotient.map(|part| part.constant(0.0).with_sign_of(part));
        let quotient = Self::when(overflows, quotient.scaled(infinity), Self::when(vanishes, zero, quotient));
        Self::when(divisor.is_zero(), self.scaled(infinity.with_sign_of(divisor.0)), quotient)
    }
}
