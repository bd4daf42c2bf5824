//! Comparisons and selects.

use lowtide_ir::number::{FloatPredicate, IntOp, IntPredicate, IntPredicate::*};

use super::Builder;
use crate::{Format, Op, Promises, Ty, Value};

/// Each predicate with the one that holds when it does not, and the one that holds with the operands swapped.
const RELATIVES: [(IntPredicate, IntPredicate); 10] = [
    (Ne, Eq),
    (Eq, Ne),
    (Sge, Sgt),
    (Sgt, Sge),
    (Sle, Slt),
    (Slt, Sle),
    (Uge, Ugt),
    (Ugt, Uge),
    (Ule, Ult),
    (Ult, Ule),
];

pub(crate) fn inverse(predicate: IntPredicate) -> IntPredicate {
    RELATIVES[predicate as usize].0
}

pub(crate) fn swapped(predicate: IntPredicate) -> IntPredicate {
    RELATIVES[predicate as usize].1
}

fn float_inverse(predicate: FloatPredicate) -> FloatPredicate {
    use FloatPredicate::*;
    [True, Une, Ule, Ult, Uge, Ugt, Ueq, Uno, One, Ole, Olt, Oge, Ogt, Oeq, Ord, False][predicate as usize]
}

impl Builder {
    pub fn compare_with(&mut self, predicate: IntPredicate, lhs: Value, rhs: u64) -> Value {
        let rhs = self.bits(self.ty(lhs), rhs);
        self.compare(predicate, lhs, rhs)
    }

    /// Of 32 or 64 bits.
    pub fn compare(&mut self, predicate: IntPredicate, lhs: Value, rhs: Value) -> Value {
        let [lhs, rhs] = [lhs, rhs].map(|operand| self.defined(operand));
        let ty = self.ty(lhs);
        let [a, b] = [lhs, rhs].map(|operand| self.facts(operand));
        let outcome = match (self.constant(lhs), self.constant(rhs)) {
            (Some(lhs), Some(rhs)) => Some(predicate.holds(ty.bits(), lhs, rhs)),
            (Some(_), None) => return self.compare(swapped(predicate), rhs, lhs),
            _ if lhs == rhs => Some(predicate.holds(1, 0, 0)),
            (_, Some(bits)) if matches!(predicate, Eq | Ne) && bits & !a.ones != 0 => Some(predicate == Ne),
            (_, Some(0)) if matches!(predicate, Ult | Uge) => Some(predicate == Uge),
            _ => self.range_here(lhs).decide(predicate, b.range),
        };
        if let Some(outcome) = outcome {
            return self.bool(outcome);
        }
        let is_unsigned_word = |ones: u64| ones >> 32 == 0 && !matches!(predicate, Slt | Sle | Sgt | Sge);
        if ty == Ty::B64 && (a.fits_i32() && b.fits_i32() || is_unsigned_word(a.ones | b.ones)) {
            let [lhs, rhs] = [lhs, rhs].map(|operand| self.low(operand));
            return self.compare(predicate, lhs, rhs);
        }
        if let Some(bits) = self.constant(rhs) {
            let [first, second, third] = self.inst(lhs).args;
            match self.op(lhs) {
                Op::Select if self.constant(second).and(self.constant(third)).is_some() => {
                    let [if_true, if_false] = [second, third].map(|arm| self.compare(predicate, arm, rhs));
                    return self.select(first, if_true, if_false);
                }
                Op::Int(IntOp::Sub | IntOp::Xor) if bits == 0 && matches!(predicate, Eq | Ne) => {
                    return self.compare(predicate, first, second);
                }
                _ => {}
            }
        }
        self.pure(Op::Compare(predicate), &[lhs, rhs], Ty::B1)
    }

    pub fn float_compare(
        &mut self,
        predicate: FloatPredicate,
        format: Format,
        lhs: Value,
        rhs: Value,
    ) -> Value {
        let [lhs, rhs] = [lhs, rhs].map(|operand| self.defined(operand));
        if let Some((a, b)) = self.float_constant(format, lhs).zip(self.float_constant(format, rhs)) {
            return self.bool(predicate.holds(a, b));
        }
        if matches!(predicate, FloatPredicate::True | FloatPredicate::False) {
            return self.bool(predicate == FloatPredicate::True);
        }
        if format == Format::BF16 {
            let [lhs, rhs] = [lhs, rhs].map(|operand| self.convert(operand, format, Format::F32));
            return self.float_compare(predicate, Format::F32, lhs, rhs);
        }
        self.pure(Op::FloatCompare(predicate, format), &[lhs, rhs], Ty::B1)
    }

    pub(super) fn negation(&mut self, condition: Value) -> Value {
        let [lhs, rhs, _] = self.inst(condition).args;
        match (self.decide(condition), self.op(condition)) {
            (Some(value), _) => self.bool(!value),
            (_, Op::Compare(predicate)) => self.compare(inverse(predicate), lhs, rhs),
            (_, Op::FloatCompare(predicate, format)) => {
                self.float_compare(float_inverse(predicate), format, lhs, rhs)
            }
            (_, Op::Int(IntOp::Xor)) if self.constant(rhs).is_some() => lhs,
            _ => {
                let one = self.bool(true);
                self.pure(Op::Int(IntOp::Xor), &[condition, one], Ty::B1)
            }
        }
    }

    /// 1, or with `is_signed` all ones, where a condition holds.
    pub fn bool_to_int(&mut self, condition: Value, ty: Ty, is_signed: bool) -> Value {
        let if_true = self.bits(ty, if is_signed { u64::MAX } else { 1 });
        let if_false = self.bits(ty, 0);
        self.select(condition, if_true, if_false)
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        for (arm, own, other) in [(1, if_true, if_false), (0, if_false, if_true)] {
            if self.given_by_arm(own, condition, arm) == Some(other) {
                return own;
            }
        }
        if let Some(holds) = self.decide(condition) {
            return if holds { if_true } else { if_false };
        }
        if if_true == if_false || self.is_undefined(if_false) {
            return if_true;
        }
        if self.is_undefined(if_true) {
            return if_false;
        }
        if let Some((inner, _)) = self.with_constant(condition, Op::Int(IntOp::Xor)) {
            return self.select(inner, if_false, if_true);
        }
        let ty = self.ty(if_true);
        if ty == Ty::B1 {
            return self.select_condition(condition, if_true, if_false);
        }
        let arm = |value, which: usize| match self.made_by(value, Op::Select) {
            Some(args) if args[0] == condition => args[which],
            _ => value,
        };
        let if_true = arm(if_true, 1);
        let if_false = arm(if_false, 2);
        if let Some(extreme) = self.extreme(condition, if_true, if_false) {
            return self.int(extreme, if_true, if_false);
        }
        let facts = self.facts(if_true).union(self.facts(if_false));
        match self.op(if_true) {
            Op::ToGeneric(space) if self.op(if_false) == Op::ToGeneric(space) => {
                let address = self.select(condition, self.operands(if_true)[0], self.operands(if_false)[0]);
                self.to_generic(space, address)
            }
            _ if ty == Ty::B64 && facts.fits_i32() => {
                let [if_true, if_false] = [if_true, if_false].map(|arm| self.low(arm));
                let narrow = self.select(condition, if_true, if_false);
                self.extend(narrow, true)
            }
            _ => self.pure_with(Op::Select, &[condition, if_true, if_false], ty, facts, Promises::empty()),
        }
    }

    /// The minimum or maximum that a select amounts to.
    fn extreme(&self, condition: Value, if_true: Value, if_false: Value) -> Option<IntOp> {
        let Op::Compare(predicate) = self.op(condition) else { return None };
        let predicate = match *self.operands(condition) {
            [lhs, rhs] if (lhs, rhs) == (if_true, if_false) => predicate,
            [lhs, rhs] if (rhs, lhs) == (if_true, if_false) => swapped(predicate),
            _ => return None,
        };
        match predicate {
            Slt | Sle => Some(IntOp::MinS),
            Sgt | Sge => Some(IntOp::MaxS),
            Ult | Ule => Some(IntOp::MinU),
            Ugt | Uge => Some(IntOp::MaxU),
            Eq | Ne => None,
        }
    }

    /// Neither vendor selects between predicates.
    fn select_condition(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        if self.constant(if_true) == Some(1) {
            return self.int(IntOp::Or, condition, if_false);
        }
        let opposite = self.negation(condition);
        if self.constant(if_false) == Some(1) {
            return self.int(IntOp::Or, opposite, if_true);
        }
        let first = self.int(IntOp::And, condition, if_true);
        let second = self.int(IntOp::And, opposite, if_false);
        self.int(IntOp::Or, first, second)
    }

    /// What a result of an `if` on this condition is, when one arm is taken.
    fn given_by_arm(&self, result: Value, condition: Value, arm: usize) -> Option<Value> {
        let scope = self.body.scope(
            Some(result).filter(|&own| self.op(own) == Op::Result).map(|own| self.body.scope_of(own))?,
        );
        let is_plain = self.op(scope.inst) == Op::If
            && self.operands(scope.inst) == [condition]
            && scope.breaks.iter().map(|&jump| self.body.home(jump)).eq(scope.regions.iter().copied());
        self.body.sources(result).nth(arm).filter(|_| is_plain)
    }
}

#[test]
fn relatives_are_what_they_claim() {
    for (a, b) in [(0, 0), (0, 1), (1, 0), (0, 3), (3, 0)] {
        for &predicate in IntPredicate::ALL {
            assert_ne!(predicate.holds(2, a, b), inverse(predicate).holds(2, a, b));
            assert_eq!(predicate.holds(2, a, b), swapped(predicate).holds(2, b, a));
        }
    }
    for a in [-1.0, 0.0, 1.0, f64::NAN] {
        for &predicate in FloatPredicate::ALL {
            assert_ne!(predicate.holds(a, 0.0), float_inverse(predicate).holds(a, 0.0));
        }
    }
}
