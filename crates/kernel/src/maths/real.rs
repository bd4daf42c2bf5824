//! Values with operators, so that a function reads as its formula. Each operation is one of the builder's.
//!
//! None is contracted: a formula's roundings are those that it spells out.

use std::cell::RefCell;
use std::ops;

use lowtide_ir::number::{FloatPredicate, IntOp, IntPredicate};
use lowtide_targets::chips::{Features, Vendor};

use crate::{Builder, Format, Math, Number, Rounding, Ty, Unroll, Value, Values};

/// One call of the library.
pub struct Site<'b> {
    builder: RefCell<&'b mut Builder>,
    /// The format of the caller's numbers. Those of 16 bits are worked on as `f32`.
    pub given: Format,
    /// The caller allows an approximate function.
    pub is_rough: bool,
    pub is_amd: bool,
    /// No argument or result is a denormal `f32`.
    pub is_normal: bool,
}

impl<'b> Site<'b> {
    pub fn new(builder: &'b mut Builder, given: Format, is_rough: bool) -> Self {
        let is_amd = builder.chip.vendor == Vendor::Amd;
        let is_normal = given == Format::F16 || builder.flushes;
        Self { builder: RefCell::new(builder), given, is_rough, is_amd, is_normal }
    }

    pub fn build<T>(&self, build: impl FnOnce(&mut Builder) -> T) -> T {
        build(&mut self.builder.borrow_mut())
    }

    /// Whether the result has so few digits that the hardware's estimates give them all.
    pub fn is_narrow(&self) -> bool {
        self.given.ty() == Ty::B16
    }

    /// The chips for data centres take twice as long for `f64` as for `f32`, and the others 32 or 64 times.
    pub fn has_fast_doubles(&self) -> bool {
        let chip = self.build(|b| b.chip);
        if self.is_amd { chip.has(Features::GFX90A) } else { matches!(chip.version, 70 | 80 | 90 | 100) }
    }

    pub fn real(&'b self, value: Value, format: Format) -> Real<'b> {
        Real { site: self, value, format }
    }

    pub fn int(&'b self, value: Value) -> Int<'b> {
        Int { site: self, value }
    }

    pub fn word(&'b self, number: i64) -> Int<'b> {
        self.int(self.build(|b| b.word(number as u32)))
    }

    pub fn bool(&'b self, holds: bool) -> Bool<'b> {
        Bool { site: self, value: self.build(|b| b.bool(holds)) }
    }

    /// A loop that tests at its end. `body` gives whether to go round again, and the values to carry or give.
    pub fn repeat<const N: usize>(
        &self,
        first: [Value; N],
        body: impl FnOnce([Value; N]) -> (Bool<'b>, [Value; N]),
    ) -> [Value; N] {
        let (label, carried) = self.build(|b| b.begin_loop(&first, 0, Unroll::Never));
        let (again, values) = body(to_array(carried));
        self.build(|b| {
            let stops = b.not(again.value);
            b.begin_if(stops);
            b.break_to(label, &values);
            b.end();
            b.continue_to(label, &values);
            to_array(b.end().unwrap_or_default())
        })
    }
}

fn to_array<const N: usize>(values: Values) -> [Value; N] {
    std::array::from_fn(|position| values[position])
}

/// A polynomial's coefficients from the lowest, or the pieces that add up to a constant, from the largest.
pub struct Numbers {
    pub single: &'static [f32],
    pub double: &'static [f64],
}

/// An `f32` or an `f64`.
#[derive(Clone, Copy)]
pub struct Real<'b> {
    pub site: &'b Site<'b>,
    pub value: Value,
    pub format: Format,
}

/// Of 32 or 64 bits. It is signed where that matters.
#[derive(Clone, Copy)]
pub struct Int<'b> {
    pub site: &'b Site<'b>,
    pub value: Value,
}

#[derive(Clone, Copy)]
pub struct Bool<'b> {
    pub site: &'b Site<'b>,
    pub value: Value,
}

/// A value, or a literal that takes the type of the value beside it.
pub trait Operand<T>: Copy {
    fn beside(self, other: T) -> Value;
}

impl<'b> Operand<Real<'b>> for Real<'b> {
    fn beside(self, _: Self) -> Value {
        self.value
    }
}

impl<'b> Operand<Real<'b>> for f64 {
    fn beside(self, other: Real<'b>) -> Value {
        other.site.build(|b| b.real(other.format, self))
    }
}

impl<'b> Operand<Int<'b>> for Int<'b> {
    fn beside(self, _: Self) -> Value {
        self.value
    }
}

impl<'b> Operand<Int<'b>> for i64 {
    fn beside(self, other: Int<'b>) -> Value {
        other.site.build(|b| b.bits(b.ty(other.value), self as u64))
    }
}

pub fn two_to(power: i64) -> f64 {
    f64::from_bits(((1023 + power) as u64) << 52)
}

impl<'b> Real<'b> {
    pub fn with(self, value: Value) -> Self {
        Self { value, ..self }
    }

    pub fn like(self, number: f64) -> Self {
        self.with(number.beside(self))
    }

    pub fn is_double(self) -> bool {
        self.format == Format::F64
    }

    pub fn by_format<T>(self, single: T, double: T) -> T {
        if self.is_double() { double } else { single }
    }

    /// The bits of the significand, with its leading one.
    pub fn precision(self) -> i64 {
        self.by_format(24, 53)
    }

    pub fn bias(self) -> i64 {
        self.by_format(127, 1023)
    }

    pub fn least_normal(self) -> f64 {
        two_to(1 - self.bias())
    }

    pub fn constant(self) -> Option<f64> {
        self.site.build(|b| b.float_constant(self.format, self.value))
    }

    /// One of the numbers, for this format.
    pub fn term(self, numbers: &Numbers, position: usize) -> f64 {
        if self.is_double() { numbers.double[position] } else { numbers.single[position].into() }
    }

    pub fn polynomial(self, terms: &Numbers) -> Self {
        let last = self.by_format(terms.single.len(), terms.double.len()) - 1;
        let step = |sum: Self, position| sum.fma(self, self.term(terms, position));
        (0..last).rev().fold(self.like(self.term(terms, last)), step)
    }

    /// `x + x³ P(x²)`, with the sign of a zero.
    pub fn odd_series(self, terms: &Numbers) -> Self {
        let square = self * self;
        // The term that is added to a zero must be -0, or have the same sign.
        let cube = if self.term(terms, 0) < 0.0 { square.fma(self, 0.0) } else { square * self };
        cube.fma(square.polynomial(terms), self)
    }

    fn apply(self, math: Math, operands: &[Value]) -> Self {
        self.with(self.site.build(|b| b.float(math, self.format, operands)))
    }

    pub fn unary(self, math: Math) -> Self {
        self.apply(math, &[self.value])
    }

    pub fn binary(self, math: Math, rhs: impl Operand<Self>) -> Self {
        self.apply(math, &[self.value, rhs.beside(self)])
    }

    /// Only AMD has it.
    pub fn hardware_ldexp(self, power: Int<'b>) -> Self {
        self.apply(Math::Ldexp, &[self.value, power.value])
    }

    /// Only AMD has it.
    pub fn two_over_pi(self, segment: i64) -> Self {
        self.apply(Math::TwoOverPi, &[self.value, self.site.word(segment).value])
    }

    pub fn fma(self, factor: impl Operand<Self>, addend: impl Operand<Self>) -> Self {
        self.apply(Math::Fma, &[self.value, factor.beside(self), addend.beside(self)])
    }

    pub fn abs(self) -> Self {
        self.unary(Math::Abs)
    }

    pub fn copysign(self, sign: Self) -> Self {
        self.binary(Math::CopySign, sign)
    }

    pub fn round(self, rounding: Rounding) -> Self {
        self.with(self.site.build(|b| b.round(self.format, rounding, self.value)))
    }

    pub fn to(self, format: Format) -> Self {
        self.site.real(self.site.build(|b| b.convert(self.value, self.format, format)), format)
    }

    pub fn is(self, predicate: FloatPredicate, rhs: impl Operand<Self>) -> Bool<'b> {
        let rhs = rhs.beside(self);
        let value = self.site.build(|b| b.float_compare(predicate, self.format, self.value, rhs));
        Bool { site: self.site, value }
    }

    pub fn is_nan(self) -> Bool<'b> {
        self.is(FloatPredicate::Uno, self)
    }

    /// `other` where the condition holds.
    pub fn unless(self, condition: Bool<'b>, other: impl Operand<Self>) -> Self {
        self.with(condition.select(other.beside(self), self.value))
    }

    pub fn bits(self) -> Int<'b> {
        self.site.int(self.value)
    }

    /// The word that has the sign and the exponent.
    pub fn top(self) -> Int<'b> {
        if self.is_double() { self.bits().high() } else { self.bits() }
    }

    pub fn with_top(self, top: Int<'b>) -> Self {
        self.with(if self.is_double() { self.bits().low().below(top) } else { top }.value)
    }

    /// Where the exponent starts in the top word.
    pub fn exponent_shift(self) -> i64 {
        self.by_format(23, 20)
    }
}

impl<'b> Int<'b> {
    pub fn apply(self, operation: IntOp, rhs: impl Operand<Self>) -> Self {
        let rhs = rhs.beside(self);
        self.site.int(self.site.build(|b| b.int(operation, self.value, rhs)))
    }

    fn shifted(self, operation: IntOp, distance: impl Operand<Self>) -> Self {
        self.apply(operation, self.site.int(distance.beside(self.site.word(0))))
    }

    pub fn shift_unsigned(self, distance: impl Operand<Self>) -> Self {
        self.shifted(IntOp::ShrU, distance)
    }

    pub fn min(self, rhs: impl Operand<Self>) -> Self {
        self.apply(IntOp::MinS, rhs)
    }

    pub fn max(self, rhs: impl Operand<Self>) -> Self {
        self.apply(IntOp::MaxS, rhs)
    }

    pub fn mul_high(self, rhs: Self, is_signed: bool) -> Self {
        self.site.int(self.site.build(|b| b.mul_high(self.value, rhs.value, is_signed)))
    }

    pub fn ty(self) -> Ty {
        self.site.build(|b| b.ty(self.value))
    }

    pub fn constant(self) -> Option<i64> {
        self.site.build(|b| b.signed_constant(self.value))
    }

    pub fn resize(self, to: Ty, is_signed: bool) -> Self {
        self.site.int(self.site.build(|b| b.resize(self.value, to, is_signed)))
    }

    pub fn low(self) -> Self {
        self.resize(Ty::B32, false)
    }

    pub fn high(self) -> Self {
        self.site.int(self.site.build(|b| b.high(self.value)))
    }

    /// The low word of 64 bits.
    pub fn below(self, high: Self) -> Self {
        self.site.int(self.site.build(|b| b.pack(self.value, high.value)))
    }

    pub fn to_real(self, format: Format, is_signed: bool) -> Real<'b> {
        let from = Number::int(self.ty(), is_signed);
        self.site.real(self.site.build(|b| b.convert(self.value, from, format)), format)
    }

    pub fn is(self, predicate: IntPredicate, rhs: impl Operand<Self>) -> Bool<'b> {
        let rhs = rhs.beside(self);
        Bool { site: self.site, value: self.site.build(|b| b.compare(predicate, self.value, rhs)) }
    }

    pub fn is_odd(self) -> Bool<'b> {
        (self & 1).is(IntPredicate::Ne, 0)
    }

    /// `other` where the condition holds.
    pub fn unless(self, condition: Bool<'b>, other: impl Operand<Self>) -> Self {
        self.site.int(condition.select(other.beside(self), self.value))
    }
}

impl<'b> Bool<'b> {
    fn select(self, if_true: Value, if_false: Value) -> Value {
        self.site.build(|b| b.select(self.value, if_true, if_false))
    }

    fn logic(self, operation: IntOp, rhs: Self) -> Self {
        Self { value: self.site.build(|b| b.int(operation, self.value, rhs.value)), ..self }
    }

    /// 1 or 0, in a word.
    pub fn to_int(self) -> Int<'b> {
        self.site.word(0).unless(self, 1)
    }

    /// Only the arm that is taken runs.
    pub fn branch<const N: usize>(
        self,
        if_true: impl FnOnce() -> [Value; N],
        if_false: impl FnOnce() -> [Value; N],
    ) -> [Value; N] {
        if let Some(holds) = self.site.build(|b| b.decide(self.value)) {
            return if holds { if_true() } else { if_false() };
        }
        let label = self.site.build(|b| b.begin_if(self.value));
        let first = if_true();
        self.site.build(|b| {
            b.break_to(label, &first);
            b.otherwise();
        });
        let second = if_false();
        self.site.build(|b| {
            b.break_to(label, &second);
            to_array(b.end().unwrap_or_default())
        })
    }

    /// A branch that gives one number, of the format of `like`.
    pub fn either(
        self,
        like: Real<'b>,
        if_true: impl FnOnce() -> Real<'b>,
        if_false: impl FnOnce() -> Real<'b>,
    ) -> Real<'b> {
        like.with(self.branch(|| [if_true().value], || [if_false().value])[0])
    }
}

macro_rules! operators {
    ($ty:ident by $apply:ident: $($name:ident $method:ident $operation:expr),*) => {$(
        impl<'b, T: Operand<$ty<'b>>> ops::$name<T> for $ty<'b> {
            type Output = Self;

            fn $method(self, rhs: T) -> Self {
                self.$apply($operation, rhs)
            }
        }
    )*};
}

operators!(Real by binary: Add add Math::Add, Sub sub Math::Sub, Mul mul Math::Mul, Div div Math::Div);
operators!(Int by apply: Add add IntOp::Add, Sub sub IntOp::Sub, Mul mul IntOp::Mul);
operators!(Int by apply: BitAnd bitand IntOp::And, BitOr bitor IntOp::Or, BitXor bitxor IntOp::Xor);
operators!(Int by shifted: Shl shl IntOp::Shl, Shr shr IntOp::ShrS);

impl<'b> ops::Sub<Real<'b>> for f64 {
    type Output = Real<'b>;

    fn sub(self, rhs: Real<'b>) -> Real<'b> {
        rhs.like(self) - rhs
    }
}

impl ops::Neg for Real<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(Math::Neg)
    }
}

impl ops::Neg for Int<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self * -1
    }
}

impl ops::BitAnd for Bool<'_> {
    type Output = Self;

    fn bitand(self, rhs: Self) -> Self {
        self.logic(IntOp::And, rhs)
    }
}

impl ops::BitOr for Bool<'_> {
    type Output = Self;

    fn bitor(self, rhs: Self) -> Self {
        self.logic(IntOp::Or, rhs)
    }
}

impl ops::Not for Bool<'_> {
    type Output = Self;

    fn not(self) -> Self {
        Self { value: self.site.build(|b| b.not(self.value)), ..self }
    }
}
