//! Division and remainder. One by a constant becomes a multiplication by its reciprocal.

use lowtide_ir::number::{IntOp, IntOp::*, IntPredicate, sign_extend};

use super::Builder;
use crate::{Promises, Ty, Value};

/// The least `shift`, and the `factor` for it, such that `n / divisor` is `n * factor >> width + shift` for each `n` of
/// `bits` bits. The factor may have one bit more than `width`.
fn reciprocal(divisor: u64, width: u32, bits: u32) -> (u128, u32) {
    let divisor = u128::from(divisor);
    let attempt = |shift: u32| {
        // Rounded up, the factor is too large by `excess / divisor`, which must not add up to one more step.
        let below_power = u128::MAX >> (128 - width - shift);
        let excess = divisor - 1 - below_power % divisor;
        (excess << bits <= below_power || excess << bits == below_power.wrapping_add(1))
            .then_some((below_power / divisor + 1, shift))
    };
    (0..=width).find_map(attempt).expect("the shift that is the divisor's length always serves")
}

impl Builder {
    pub(super) fn divide(&mut self, operation: IntOp, lhs: Value, rhs: Value) -> Value {
        let ty = self.ty(lhs);
        let [a, b] = [lhs, rhs].map(|operand| self.facts(operand));
        let is_natural = a.range.is_natural() && b.range.is_natural();
        let is_signed = matches!(operation, DivS | RemS) && !is_natural;
        let divisor = self.constant(rhs).filter(|&divisor| divisor != 0);
        if matches!(operation, RemS | RemU) {
            if let Some(divisor) = divisor.filter(|divisor| divisor.is_power_of_two() && !is_signed) {
                return self.int_by(And, lhs, divisor - 1);
            }
            let quotient = self.divide(if is_signed { DivS } else { DivU }, lhs, rhs);
            let taken = self.int(Mul, quotient, rhs);
            let rest = self.int(Sub, lhs, taken);
            return self.assume(rest, a.apply(operation, b, ty));
        }
        if is_natural && a.range.high < b.range.low {
            return self.bits(ty, 0);
        }
        let operation = if is_signed { DivS } else { DivU };
        // Only the least word divided by -1 does not fit a word.
        let may_overflow = a.range.low == i32::MIN.into() && (b.range.low..=b.range.high).contains(&-1);
        if ty == Ty::B64 && is_signed && a.fits_i32() && b.fits_i32() && !may_overflow {
            let [lhs, rhs] = [lhs, rhs].map(|operand| self.low(operand));
            let quotient = self.divide(DivS, lhs, rhs);
            return self.extend(quotient, true);
        }
        let is_narrow = ty == Ty::B64 && is_natural && a.fits_i32() && b.fits_i32();
        let quotient = match divisor.filter(|_| !is_narrow) {
            Some(divisor) if is_signed => self.signed_quotient(lhs, sign_extend(divisor, ty.bits())),
            Some(divisor) => self.unsigned_quotient(lhs, divisor),
            None => return self.unfolded(operation, lhs, rhs, Promises::empty()),
        };
        self.assume(quotient, a.apply(operation, b, ty))
    }

    fn unsigned_quotient(&mut self, value: Value, divisor: u64) -> Value {
        let ty = self.ty(value);
        let width = ty.bits();
        if divisor.is_power_of_two() {
            return self.int_by(ShrU, value, divisor.trailing_zeros().into());
        }
        if divisor >> (width - 1) != 0 {
            let is_reached = self.compare_with(IntPredicate::Uge, value, divisor);
            return self.bool_to_int(is_reached, ty, false);
        }
        let (factor, shift) = reciprocal(divisor, width, 64 - self.facts(value).ones.leading_zeros());
        let low_factor = self.bits(ty, factor as u64);
        let high = self.mul_high(value, low_factor, false);
        if factor >> width == 0 {
            return self.int_by(ShrU, high, shift.into());
        }
        // The factor's top bit adds the value itself. Halving the difference first keeps the sum from overflowing.
        let difference = self.int(Sub, value, high);
        let half = self.int_by(ShrU, difference, 1);
        let sum = self.int(Add, half, high);
        self.int_by(ShrU, sum, u64::from(shift) - 1)
    }

    fn signed_quotient(&mut self, value: Value, divisor: i64) -> Value {
        let ty = self.ty(value);
        let width = ty.bits();
        let size = divisor.unsigned_abs();
        let quotient = if size == 1 {
            value
        } else if size.is_power_of_two() {
            // A shift rounds down, so a negative value first gets all but one step added.
            let sign = self.int_by(ShrS, value, (width - 1).into());
            let bias = self.int_by(ShrU, sign, (width - size.trailing_zeros()).into());
            let is_exact = self.facts(value).trailing_zeros() >= size.trailing_zeros();
            let biased = if is_exact { value } else { self.int(Add, value, bias) };
            self.int_by(ShrS, biased, size.trailing_zeros().into())
        } else {
            let (factor, shift) = reciprocal(size, width, width - 1);
            let signed_factor = self.bits(ty, factor as u64);
            let mut high = self.mul_high(value, signed_factor, true);
            if factor >> (width - 1) != 0 {
                high = self.int(Add, high, value);
            }
            let floor = self.int_by(ShrS, high, shift.into());
            let is_negative = self.int_by(ShrU, value, (width - 1).into());
            self.int(Add, floor, is_negative)
        };
        self.int_by(Mul, quotient, divisor.signum() as u64)
    }
}

#[test]
fn reciprocals_divide_every_byte() {
    for divisor in (3..128u64).filter(|divisor| !divisor.is_power_of_two()) {
        let (factor, shift) = reciprocal(divisor, 8, 8);
        assert!((0..256).all(|n| (n * factor) >> (8 + shift) == n / u128::from(divisor)), "{divisor}");
        let (factor, shift) = reciprocal(divisor, 8, 7);
        let quotient = |n: i64| ((n * factor as i64) >> (8 + shift)) + i64::from(n < 0);
        assert!(factor < 256 && (-128..128).all(|n| quotient(n) == n / divisor as i64), "{divisor}");
    }
}
