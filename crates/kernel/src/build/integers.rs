//! Integer arithmetic and logic, and what it folds to.

use lowtide_ir::number::{IntOp, IntOp::*, sign_extend};

use super::Builder;
use crate::{Bits, Facts, Op, Promises, Ty, Value};

/// How many instructions are looked through for terms that a mask removes.
const NEEDED_DEPTH: u32 = 4;

impl Builder {
    pub fn int(&mut self, operation: IntOp, lhs: Value, rhs: Value) -> Value {
        self.int_with(operation, lhs, rhs, Promises::empty())
    }

    pub fn int_by(&mut self, operation: IntOp, lhs: Value, rhs: u64) -> Value {
        let rhs = self.bits(if is_shift(operation) { Ty::B32 } else { self.ty(lhs) }, rhs);
        self.int(operation, lhs, rhs)
    }

    pub fn int_with(&mut self, operation: IntOp, lhs: Value, rhs: Value, promises: Promises) -> Value {
        let mut lhs = self.defined(lhs);
        let mut rhs = self.defined(rhs);
        let ty = self.ty(lhs);
        if let Some((a, b)) = self.constant(lhs).zip(self.constant(rhs)) {
            return self.bits(ty, operation.apply(ty.bits(), a, b).unwrap_or(0));
        }
        if operation.commutes() && (self.constant(lhs).is_some() || self.constant(rhs).is_none() && lhs > rhs)
        {
            std::mem::swap(&mut lhs, &mut rhs);
        }
        if ty == Ty::B1 {
            return self.logic(operation, lhs, rhs);
        }
        if matches!(operation, DivS | DivU | RemS | RemU) {
            return self.divide(operation, lhs, rhs);
        }
        let folded = match self.constant(rhs) {
            Some(constant) => self.fold_with_constant(operation, lhs, constant, promises),
            None => self.fold_pair(operation, lhs, rhs),
        };
        folded.unwrap_or_else(|| self.unfolded(operation, lhs, rhs, promises))
    }

    /// Takes the simplest operation that gives the same for these operands, in 32 bits if they suffice.
    pub(super) fn unfolded(&mut self, operation: IntOp, lhs: Value, rhs: Value, promises: Promises) -> Value {
        let ty = self.ty(lhs);
        let [a, b] = [lhs, rhs].map(|operand| self.facts(operand));
        let operation = match operation {
            Xor if a.ones & b.ones == 0 => Or,
            ShrS if a.range.is_natural() => ShrU,
            other => other,
        };
        let facts = a.apply(operation, b, ty);
        if ty == Ty::B64 && facts.fits_i32() && a.fits_i32() && b.fits_i32() {
            let is_alike = match operation {
                Shl | ShrS => b.range.is_natural() && b.range.high < 32,
                ShrU => a.range.is_natural() && b.range.is_natural() && b.range.high < 32,
                DivU => a.range.is_natural() && b.range.is_natural(),
                _ => true,
            };
            if is_alike {
                let lhs = self.low(lhs);
                let rhs = if is_shift(operation) { rhs } else { self.low(rhs) };
                let narrow = self.int_with(operation, lhs, rhs, Promises::NO_SIGNED_WRAP);
                return self.extend(narrow, true);
            }
        }
        self.pure_with(Op::Int(operation), &[lhs, rhs], ty, facts, promises)
    }

    fn logic(&mut self, operation: IntOp, lhs: Value, rhs: Value) -> Value {
        for (known, other) in [(rhs, lhs), (lhs, rhs)] {
            match (operation, self.decide(known)) {
                (And, Some(true)) | (Or | Xor, Some(false)) => return other,
                (And | Or, Some(value)) => return self.bool(value),
                (_, Some(_)) => return self.negation(other),
                _ => {}
            }
        }
        match operation {
            Xor if lhs == rhs => self.bool(false),
            _ if lhs == rhs => lhs,
            _ => self.pure(Op::Int(operation), &[lhs, rhs], Ty::B1),
        }
    }

    fn fold_with_constant(
        &mut self,
        operation: IntOp,
        lhs: Value,
        by: u64,
        promises: Promises,
    ) -> Option<Value> {
        let ty = self.ty(lhs);
        let width = ty.bits();
        let facts = self.facts(lhs);
        let inner = self.inst(lhs);
        let inner_constant = match inner.op {
            Op::Int(inner_operation) => self.constant(inner.args[1]).map(|first| (inner_operation, first)),
            _ => None,
        };
        let [source, second, third] = inner.args;
        if operation.right_identity(width) == Some(by) {
            return Some(lhs);
        }
        if inner.op == Op::Select && self.constant(second).and(self.constant(third)).is_some() {
            let [if_true, if_false] = [second, third].map(|arm| self.int_by(operation, arm, by));
            return Some(self.select(source, if_true, if_false));
        }
        let with = |b: &mut Self, operation, value, constant: u64, promises| {
            let constant = b.bits(if is_shift(operation) { Ty::B32 } else { ty }, constant);
            b.int_with(operation, value, constant, promises)
        };
        let both_promise = promises & self.promises(lhs);
        let signed = sign_extend(by, width);
        Some(match (operation, inner_constant) {
            (Shl | ShrS | ShrU, _) if by >= width.into() => self.bits(ty, 0),
            (Sub, _) if by != 1 << (width - 1) => {
                with(self, Add, lhs, by.wrapping_neg(), promises & Promises::NO_SIGNED_WRAP)
            }
            (Mul, _) if by.is_power_of_two() && signed > 0 => {
                with(self, Shl, lhs, by.trailing_zeros().into(), promises)
            }
            (Mul, _) if signed == -1 => {
                let zero = self.bits(ty, 0);
                self.int(Sub, zero, lhs)
            }
            (And, _) if facts.ones & !by == 0 => lhs,
            (Or, _) if facts.ones & !by == 0 => self.bits(ty, by),
            (Add, Some((Add, first))) => {
                let sum = i128::from(sign_extend(first, width)) + i128::from(signed);
                let fits = i128::from(sign_extend(sum as u64, width)) == sum;
                with(self, Add, source, sum as u64, if fits { both_promise } else { Promises::empty() })
            }
            (Add, Some((Or, first))) if self.facts(source).ones & first == 0 => {
                self.int_by(Add, source, first.wrapping_add(by))
            }
            (Xor, Some((Or, first))) if self.facts(source).ones & first == 0 => {
                self.int_by(Xor, source, first ^ by)
            }
            (Mul | And | Or | Xor, Some((same, first))) if same == operation => {
                self.int_by(operation, source, operation.apply(width, first, by)?)
            }
            (Shl | ShrU | ShrS, Some((same, first))) if same == operation => match first + by {
                total if total < width.into() => with(self, operation, source, total, both_promise),
                _ if operation == ShrS => self.int_by(ShrS, source, u64::from(width) - 1),
                _ => self.bits(ty, 0),
            },
            (Mul, Some((Shl, first))) => self.int_by(Mul, source, by << first),
            (Shl, Some((Mul, first))) => self.int_by(Mul, source, first << by),
            // Two shifts that lose nothing are one.
            (ShrU, Some((Shl, first)))
                if self.facts(source).ones << first & ty.mask() == facts.ones
                    && (self.facts(source).ones << first & ty.mask()) >> first == self.facts(source).ones =>
            {
                if first >= by {
                    self.int_by(Shl, source, first - by)
                } else {
                    self.int_by(ShrU, source, by - first)
                }
            }
            (ShrU, Some((Shl, first))) if first == by => self.int_by(And, source, ty.mask() >> by),
            (Shl, Some((ShrU | ShrS, first))) if first == by => self.int_by(And, source, ty.mask() << by),
            (ShrU, _) if ty == Ty::B64 && by >= 32 => {
                let high = self.high(lhs);
                let shifted = self.int_by(ShrU, high, by - 32);
                self.extend(shifted, false)
            }
            (And, _) if ty == Ty::B64 && by >> 32 == 0 => {
                let low = self.low(lhs);
                let masked = self.int_by(And, low, by);
                self.extend(masked, false)
            }
            // What is added above the bits that go can be added afterwards, where neighbours share the rest.
            (ShrU, Some((Add, first))) if first % (1 << by) == 0 && self.is_exact_sum(lhs) => {
                let shifted = self.int_by(ShrU, source, by);
                self.int_by(Add, shifted, first >> by)
            }
            (And, _) => {
                let needed = self.without_idle_terms(lhs, by, NEEDED_DEPTH);
                (needed != lhs).then(|| self.int_by(And, needed, by))?
            }
            (MinS | MaxS | MinU | MaxU, _) => {
                let rhs = self.bits(ty, by);
                self.fold_pair(operation, lhs, rhs)?
            }
            _ => return None,
        })
    }

    /// Whether both terms and their sum are natural numbers.
    fn is_exact_sum(&self, sum: Value) -> bool {
        let [lhs, rhs, _] = self.inst(sum).args;
        [lhs, rhs, sum].iter().all(|&value| self.facts(value).range.is_natural())
    }

    /// As [`Self::only_needed`], but also inside the two sides of an `xor`, as a swizzle has them.
    fn without_idle_terms(&mut self, mut value: Value, mask: u64, depth: u32) -> Value {
        for _ in 0..depth {
            value = self.only_needed(value, mask);
        }
        let Some([lhs, rhs, _]) = self.made_by(value, Op::Int(Xor)).filter(|_| depth > 1) else {
            return value;
        };
        let sides = [lhs, rhs].map(|side| self.without_idle_terms(side, mask, depth - 1));
        if sides == [lhs, rhs] { value } else { self.int(Xor, sides[0], sides[1]) }
    }

    /// A simpler value that agrees with this one in the bits of `mask`.
    pub(super) fn only_needed(&self, value: Value, mask: u64) -> Value {
        let [lhs, rhs, _] = self.inst(value).args;
        let reaching = match self.op(value) {
            Op::Int(And) if self.constant(rhs).is_some_and(|kept| mask & !kept == 0) => return lhs,
            Op::Int(Or | Xor) => mask,
            Op::Int(Add) => u64::MAX.checked_shr(mask.leading_zeros()).unwrap_or(0),
            _ => return value,
        };
        let is_idle = |side: Value| self.facts(side).ones & reaching == 0;
        [(lhs, rhs), (rhs, lhs)].into_iter().find(|sides| is_idle(sides.1)).map_or(value, |sides| sides.0)
    }

    fn fold_pair(&mut self, operation: IntOp, lhs: Value, rhs: Value) -> Option<Value> {
        let ty = self.ty(lhs);
        let [a, b] = [lhs, rhs].map(|operand| self.facts(operand).range);
        let is_ordered = matches!(operation, MinS | MaxS) || a.is_natural() && b.is_natural();
        let negated =
            |b: &Self, value| b.made_by(value, Op::Int(Sub)).filter(|args| b.constant(args[0]) == Some(0));
        Some(match operation {
            Sub | Xor if lhs == rhs => self.bits(ty, 0),
            And | Or | MinS | MinU | MaxS | MaxU if lhs == rhs => lhs,
            MinS | MinU | MaxS | MaxU if is_ordered && (a.high <= b.low || b.high <= a.low) => {
                if (a.high <= b.low) == matches!(operation, MinS | MinU) { lhs } else { rhs }
            }
            Or if let Some(word) = self.join_bytes(lhs, rhs) => word,
            Or => {
                let [(source, first), (other, second)] =
                    [self.with_constant(lhs, Op::Int(And))?, self.with_constant(rhs, Op::Int(And))?];
                (source == other).then(|| self.int_by(And, source, first | second))?
            }
            Sub => match self.made_by(lhs, Op::Int(Add))? {
                [same, other, _] | [other, same, _] if same == rhs => other,
                _ => return None,
            },
            Add => match (negated(self, lhs), negated(self, rhs)) {
                (_, Some(args)) => self.int(Sub, lhs, args[1]),
                (Some(args), _) => self.int(Sub, rhs, args[1]),
                _ => return None,
            },
            // Constants move outwards, so that swizzled addresses share all but their last step.
            Xor => {
                let constant_part = |value| {
                    let disjoint = |&(rest, bits): &(Value, u64)| self.facts(rest).ones & bits == 0;
                    let by_or = || self.with_constant(value, Op::Int(Or)).filter(disjoint);
                    self.with_constant(value, Op::Int(Xor)).or_else(by_or).unwrap_or((value, 0))
                };
                let [(lhs, first), (rhs, second)] = [lhs, rhs].map(constant_part);
                let rest = (first | second != 0).then(|| self.int(Xor, lhs, rhs))?;
                self.int_by(Xor, rest, first ^ second)
            }
            _ => return None,
        })
    }

    pub fn mul_high(&mut self, lhs: Value, rhs: Value, is_signed: bool) -> Value {
        let [lhs, rhs] = [lhs, rhs].map(|factor| self.defined(factor));
        let ty = self.ty(lhs);
        let widen =
            |bits: u64| if is_signed { sign_extend(bits, ty.bits()).into() } else { i128::from(bits) };
        let high = |a: u64, b: u64| (widen(a).wrapping_mul(widen(b)) >> ty.bits()) as u64;
        match (self.constant(lhs), self.constant(rhs)) {
            (Some(a), Some(b)) => self.bits(ty, high(a, b)),
            (Some(_), None) => self.mul_high(rhs, lhs, is_signed),
            (_, Some(0)) => rhs,
            _ if is_signed => self.pure(Op::MulHigh { is_signed }, &[lhs, rhs], ty),
            _ => {
                let most = high(self.facts(lhs).ones, self.facts(rhs).ones) & ty.mask();
                let facts = Facts::new(ty, None, u64::MAX.checked_shr(most.leading_zeros()).unwrap_or(0));
                self.pure_with(Op::MulHigh { is_signed }, &[lhs, rhs], ty, facts, Promises::empty())
            }
        }
    }

    pub fn count_bits(&mut self, operation: Bits, value: Value) -> Value {
        let value = self.defined(value);
        let width = self.ty(value).bits();
        let (ty, most) = match operation {
            Bits::Reverse => (self.ty(value), None),
            _ => (Ty::B32, Some(lowtide_ir::number::Interval::new(0, width.into()))),
        };
        let Some(bits) = self.constant(value) else {
            return self.pure_with(
                Op::Bits(operation),
                &[value],
                ty,
                Facts::new(ty, most, !0),
                Promises::empty(),
            );
        };
        let result = match operation {
            Bits::Count => bits.count_ones().into(),
            Bits::LeadingZeros => (bits.leading_zeros() - (64 - width)).into(),
            Bits::Reverse => bits.reverse_bits() >> (64 - width),
        };
        self.bits(ty, result)
    }
}

fn is_shift(operation: IntOp) -> bool {
    matches!(operation, Shl | ShrS | ShrU)
}
