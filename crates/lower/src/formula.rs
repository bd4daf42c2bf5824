//! Numbers whose operators emit ops, so that a formula reads as one.

use std::cell::RefCell;
use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Shl, Shr, Sub};

use lowtide_dialects::arith::{self, FastMath};
use lowtide_dialects::math::{self, Function};
use lowtide_ir::number::{CastOp, FloatOp, FloatPredicate, IntOp, IntPredicate};
use lowtide_ir::{Diagnostic, OpDef, Result, Type, ValueId};
use lowtide_targets::llvm;

use crate::Lowering;
use crate::complex::{Complex, part_type};

type Step<'s> = &'s mut dyn FnMut(&mut Lowering<'_>, FastMath) -> Result<ValueId>;

/// Where a formula is being written. It keeps the first error, so that operators need not return one.
trait Page {
    fn write(&self, step: Step<'_>) -> Option<ValueId>;
    fn keep_flags(&self, kept: FastMath) -> FastMath;
}

impl Page for RefCell<(&mut Lowering<'_>, FastMath, Option<Diagnostic>)> {
    fn write(&self, step: Step<'_>) -> Option<ValueId> {
        let (out, flags, error) = &mut *self.borrow_mut();
        error.is_none().then(|| step(out, *flags).map_err(|new| *error = Some(new)).ok())?
    }

    fn keep_flags(&self, kept: FastMath) -> FastMath {
        let flags = &mut self.borrow_mut().1;
        std::mem::replace(flags, *flags & kept)
    }
}

#[derive(Clone, Copy)]
pub struct Term<'p, const IS_REAL: bool> {
    page: &'p dyn Page,
    pub id: ValueId,
    pub ty: Type,
}

pub type Real<'p> = Term<'p, true>;
/// An integer, or with one bit a truth.
pub type Integer<'p> = Term<'p, false>;

#[derive(Clone, Copy)]
pub enum Number<'p> {
    Integer(Integer<'p>),
    Real(Real<'p>),
    Complex(Complex<'p>),
    Other(ValueId),
}

/// Has `formula` compute with `values`. It gives `None` if they do not suit it.
pub fn evaluate(
    out: &mut Lowering<'_>,
    flags: FastMath,
    values: &[ValueId],
    formula: impl for<'p> FnOnce(&[Number<'p>]) -> Option<Number<'p>>,
) -> Result<Option<ValueId>> {
    let cx = out.cx;
    let types: Vec<_> = values.iter().map(|&value| out.type_of(value)).collect();
    let page = RefCell::new((out, flags, None));
    let number = |(&id, ty): (&ValueId, Type)| match (Real { page: &page, id, ty }, part_type(cx, ty)) {
        (pair, Some(_)) => {
            let [re, im] = [0, 1].map(|position| pair.emit(|out| out.complex_part(id, position)));
            Number::Complex(Complex(re, im))
        }
        (real, _) if ty.is_float(cx) => Number::Real(real),
        _ if ty.is_int(cx) => Number::Integer(Integer { page: &page, id, ty }),
        _ => Number::Other(id),
    };
    let result = formula(&values.iter().zip(types).map(number).collect::<Vec<_>>()).map(Number::id);
    page.into_inner().2.map_or(Ok(result), Err)
}

impl Number<'_> {
    fn id(self) -> ValueId {
        match self {
            Self::Integer(Term { id, .. }) | Self::Real(Term { id, .. }) | Self::Other(id) => id,
            Self::Complex(z) => z.pack(),
        }
    }
}

impl<'p, const IS_REAL: bool> Term<'p, IS_REAL> {
    pub fn try_emit<const R: bool>(
        self,
        step: impl FnOnce(&mut Lowering<'_>, FastMath) -> Result<ValueId>,
    ) -> Term<'p, R> {
        let mut step = Some(step);
        let mut ty = self.ty;
        let id = self.page.write(&mut |out, flags| {
            step.take().map_or(Ok(self.id), |step| step(out, flags)).inspect(|&id| ty = out.type_of(id))
        });
        Term { page: self.page, id: id.unwrap_or(self.id), ty }
    }

    /// Anything that the lowering can emit, as a term of the same formula.
    pub fn emit<const R: bool>(self, step: impl FnOnce(&mut Lowering<'_>) -> ValueId) -> Term<'p, R> {
        self.try_emit(|out, _| Ok(step(out)))
    }

    /// Drops all other fast-math flags from the rest of the formula, and gives those that it had.
    pub(crate) fn keep_flags(self, kept: FastMath) -> FastMath {
        self.page.keep_flags(kept)
    }

    pub fn cast<const R: bool>(self, operation: CastOp, ty: Type) -> Term<'p, R> {
        self.emit(|out| out.cast(operation, self.id, ty))
    }
}

impl<'p> Real<'p> {
    /// A constant of the same type.
    pub fn constant(self, value: f64) -> Self {
        self.emit(|out| out.float(self.ty, value))
    }

    pub fn math(self, function: Function) -> Self {
        self.try_emit(|out, _| out.math(function, &[self.id]))
    }

    pub fn math_with(self, function: Function, other: Self) -> Self {
        self.try_emit(|out, _| out.math(function, &[self.id, other.id]))
    }

    /// A function of the C library that LLVM has no intrinsic for.
    pub fn library(self, name: &'static str, arguments: &[ValueId], extra: FastMath) -> Self {
        self.try_emit(|out, _| {
            let lacking = |out: &Lowering<'_>| {
                out.loc.error(format_args!("no device library has '{name}' for '{}'", self.ty.show(out.cx)))
            };
            out.c_function(name, arguments, extra)?.ok_or_else(|| lacking(out))
        })
    }

    pub fn with(self, name: &'static str, other: ValueId) -> Self {
        self.library(name, &[self.id, other], FastMath::NONE)
    }

    /// Needs no library.
    pub fn abs(self) -> Self {
        self.on_sign([&math::ABSF, &llvm::intr::FABS], &[self.id])
    }

    pub fn with_sign_of(self, other: Self) -> Self {
        self.on_sign([&math::COPYSIGN, &llvm::intr::COPYSIGN], &[self.id, other.id])
    }

    /// Emits the first op in an expansion, and otherwise the second.
    fn on_sign(self, defs: [&'static OpDef; 2], operands: &[ValueId]) -> Self {
        self.emit(|out| {
            let def = defs[usize::from(out.emits_llvm())];
            out.op(def).operands(operands).result(self.ty)
        })
    }

    pub fn is_infinite(self) -> Integer<'p> {
        self.abs().is(FloatPredicate::Oeq, f64::INFINITY)
    }

    pub fn is_finite(self) -> Integer<'p> {
        self.abs().is(FloatPredicate::Olt, f64::INFINITY)
    }

    pub fn compare(self, predicate: FloatPredicate, other: Self) -> Integer<'p> {
        self.emit(|out| out.compare_floats(predicate, self.id, other.id, FastMath::NONE))
    }

    pub fn is(self, predicate: FloatPredicate, value: f64) -> Integer<'p> {
        self.compare(predicate, self.constant(value))
    }
}

impl<'p> Integer<'p> {
    pub fn constant(self, value: i64) -> Self {
        self.emit(|out| out.int(self.ty, value))
    }

    pub fn is(self, predicate: IntPredicate, value: i64) -> Self {
        self.emit(|out| out.compare_with(predicate, self.id, value))
    }

    pub fn apply(self, operation: IntOp, other: Self) -> Self {
        self.emit(|out| out.int_op(operation, self.id, other.id))
    }

    pub fn resized(self, ty: Type) -> Self {
        self.cast(CastOp::SignedResize, ty)
    }

    /// `AbsI`, `Ctlz`, `Cttz` or `Ctpop`.
    pub fn count(self, function: Function) -> Self {
        self.emit(|out| out.count_or_abs(function, self.id))
    }

    pub fn select<const R: bool>(self, if_true: Term<'p, R>, if_false: Term<'p, R>) -> Term<'p, R> {
        self.emit(|out| out.select(self.id, if_true.id, if_false.id))
    }
}

impl Neg for Real<'_> {
    type Output = Self;
    fn neg(self) -> Self {
        self.on_sign([arith::NegF::def(), llvm::FNeg::def()], &[self.id])
    }
}

impl Not for Integer<'_> {
    type Output = Self;
    fn not(self) -> Self {
        self.apply(IntOp::Xor, self.constant(-1))
    }
}

/// Each operator takes a term or a plain number on its right.
macro_rules! operators {
    ($term:ident, $plain:ty, $apply:expr; $($operator:ident $method:ident $operation:expr),*) => {$(
        impl $operator for $term<'_> {
            type Output = Self;
            fn $method(self, other: Self) -> Self {
                $apply(self, $operation, other)
            }
        }

        impl $operator<$plain> for $term<'_> {
            type Output = Self;
            fn $method(self, other: $plain) -> Self {
                self.$method(self.constant(other))
            }
        }
    )*};
}

fn float_operation<'p>(lhs: Real<'p>, operation: FloatOp, rhs: Real<'p>) -> Real<'p> {
    lhs.try_emit(|out, flags| Ok(out.float_op(operation, lhs.id, rhs.id, flags)))
}

operators!(Real, f64, float_operation; Add add FloatOp::Add, Sub sub FloatOp::Sub, Mul mul FloatOp::Mul, Div div FloatOp::Div);
operators!(Integer, i64, Integer::apply;
    Add add IntOp::Add, Sub sub IntOp::Sub, Mul mul IntOp::Mul, BitAnd bitand IntOp::And, BitOr bitor IntOp::Or,
    Shl shl IntOp::Shl, Shr shr IntOp::ShrU);
