//! Integers of any width, made of the 32 and 64 bits that instructions have.

use lowtide_ir::number::{IntOp, IntOp::*, IntPredicate, IntPredicate::*};
use smallvec::SmallVec;

use super::types::limb_widths;
use crate::{Builder, Piece, Promises, Ty, Value, Values};

/// Its lanes, lowest first, each with zeros above its bits.
#[derive(Clone)]
pub struct Int {
    pub bits: u32,
    pub limbs: Values,
}

impl Int {
    pub fn of((value, bits): Piece) -> Self {
        Self { bits, limbs: [value][..].into() }
    }

    /// The number is sign-extended.
    pub fn constant(b: &mut Builder, bits: u32, number: i64) -> Self {
        let whole = Self::of((b.bits(Ty::B64, number as u64), 64));
        whole.resized(b, bits, true)
    }

    pub fn like(&self, b: &mut Builder, number: i64) -> Self {
        Self::constant(b, self.bits, number)
    }

    pub fn pieces(&self) -> SmallVec<[Piece; 4]> {
        self.limbs.iter().copied().zip(limb_widths(self.bits)).collect()
    }

    pub fn from_pieces(b: &mut Builder, pieces: &[Piece], bits: u32) -> Self {
        Self { bits, limbs: b.repack(pieces, limb_widths(bits)) }
    }

    /// The type that an integer of up to 64 bits is computed in.
    fn working_ty(&self) -> Ty {
        if self.bits > 32 { Ty::B64 } else { Ty::B32 }
    }

    /// An integer of up to 64 bits, as 32 or 64.
    pub fn widened(&self, b: &mut Builder, is_signed: bool) -> Value {
        b.widen((self.limbs[0], self.bits), self.working_ty(), is_signed)
    }

    fn whole_limbs(&self, b: &mut Builder, is_signed: bool) -> Values {
        self.pieces().into_iter().map(|limb| b.widen(limb, Ty::B64, is_signed)).collect()
    }

    fn from_whole_limbs(b: &mut Builder, limbs: impl IntoIterator<Item = Value>, bits: u32) -> Self {
        Self {
            bits,
            limbs: limbs
                .into_iter()
                .zip(limb_widths(bits))
                .map(|(limb, bits)| b.narrow(limb, bits))
                .collect(),
        }
    }

    pub fn resized(&self, b: &mut Builder, bits: u32, is_signed: bool) -> Self {
        if bits == self.bits {
            return self.clone();
        }
        if bits < self.bits {
            return Self::from_whole_limbs(b, self.limbs.iter().copied(), bits);
        }
        if bits <= 64 {
            let wide = b.widen((self.limbs[0], self.bits), Ty::holding(bits).max(Ty::B32), is_signed);
            return Self::of((b.narrow(wide, bits), bits));
        }
        let limbs = self.whole_limbs(b, is_signed);
        let fill = if is_signed { b.int_by(ShrS, limbs[limbs.len() - 1], 63) } else { b.bits(Ty::B64, 0) };
        Self::from_whole_limbs(b, limbs.into_iter().chain(std::iter::repeat(fill)), bits)
    }

    pub fn apply(&self, b: &mut Builder, operation: IntOp, rhs: &Self) -> Self {
        self.apply_with(b, operation, rhs, Promises::empty())
    }

    pub fn by(&self, b: &mut Builder, operation: IntOp, number: i64) -> Self {
        let rhs = self.like(b, number);
        self.apply(b, operation, &rhs)
    }

    pub fn apply_with(&self, b: &mut Builder, operation: IntOp, rhs: &Self, promises: Promises) -> Self {
        if self.bits > 64 {
            return self.wide(b, operation, rhs);
        }
        if self.bits == 1 && matches!(operation, And | Or | Xor) {
            return Self::of((b.int(operation, self.limbs[0], rhs.limbs[0]), 1));
        }
        let is_signed = matches!(operation, DivS | RemS | ShrS | MinS | MaxS);
        let lhs = self.widened(b, is_signed);
        let rhs = match operation {
            Shl | ShrS | ShrU => b.resize(rhs.limbs[0], Ty::B32, false),
            _ => rhs.widened(b, is_signed),
        };
        let promises = if self.bits == self.working_ty().bits() { promises } else { Promises::empty() };
        let result = b.int_with(operation, lhs, rhs, promises);
        Self::of((b.narrow(result, self.bits), self.bits))
    }

    pub fn compare(&self, b: &mut Builder, predicate: IntPredicate, rhs: &Self) -> Value {
        let is_signed = matches!(predicate, Slt | Sle | Sgt | Sge);
        if self.bits == 1 && matches!(predicate, Eq | Ne) {
            let differ = b.int(Xor, self.limbs[0], rhs.limbs[0]);
            return if predicate == Ne { differ } else { b.not(differ) };
        }
        if self.bits <= 64 {
            let [lhs, rhs] = [self, rhs].map(|side| side.widened(b, is_signed));
            return b.compare(predicate, lhs, rhs);
        }
        let unsigned = if is_signed { IntPredicate::ALL[predicate as usize + 4] } else { predicate };
        let [lhs, rhs] = [self, rhs].map(|side| side.whole_limbs(b, is_signed));
        // The highest limbs that differ decide.
        let mut outcome = b.compare(unsigned, lhs[0], rhs[0]);
        for limb in 1..lhs.len() {
            let here =
                b.compare(if limb + 1 == lhs.len() { predicate } else { unsigned }, lhs[limb], rhs[limb]);
            let is_equal = b.compare(Eq, lhs[limb], rhs[limb]);
            outcome = b.select(is_equal, outcome, here);
        }
        outcome
    }

    pub fn compare_with(&self, b: &mut Builder, predicate: IntPredicate, number: i64) -> Value {
        let rhs = self.like(b, number);
        self.compare(b, predicate, &rhs)
    }

    /// This one where the condition holds, and the other elsewhere.
    pub fn if_else(&self, b: &mut Builder, condition: Value, other: &Self) -> Self {
        let limbs = self.limbs.iter().zip(&other.limbs).map(|(&own, &other)| b.select(condition, own, other));
        Self { bits: self.bits, limbs: limbs.collect() }
    }

    pub fn negated(&self, b: &mut Builder) -> Self {
        self.like(b, 0).apply(b, Sub, self)
    }

    fn wide(&self, b: &mut Builder, operation: IntOp, rhs: &Self) -> Self {
        let [x, y] = [self, rhs].map(|side| side.whole_limbs(b, false));
        let limbs = match operation {
            And | Or | Xor => x.iter().zip(&y).map(|(&x, &y)| b.int(operation, x, y)).collect(),
            Add | Sub => sum(b, operation, &x, &y),
            Mul => product(b, &x, &y),
            Shl | ShrS | ShrU => return self.shifted(b, operation, rhs.limbs[0]),
            MinS | MaxS | MinU | MaxU => {
                let predicate =
                    [(MinS, Slt), (MaxS, Sgt), (MinU, Ult)].into_iter().find(|row| row.0 == operation);
                let is_own = self.compare(b, predicate.map_or(Ugt, |row| row.1), rhs);
                return self.if_else(b, is_own, rhs);
            }
            _ => return self.divided(b, operation, rhs),
        };
        Self::from_whole_limbs(b, limbs, self.bits)
    }

    /// Shifts by each power of two that the distance has.
    fn shifted(&self, b: &mut Builder, operation: IntOp, distance: Value) -> Self {
        if let Some(distance) = b.constant(distance) {
            return self.shifted_by(b, operation, distance.min(self.bits.into()) as u32);
        }
        (0..self.bits.next_power_of_two().ilog2()).fold(self.clone(), |value, step| {
            let bit = b.int_by(And, distance, 1 << step);
            let is_set = b.compare_with(Ne, bit, 0);
            value.shifted_by(b, operation, 1 << step).if_else(b, is_set, &value)
        })
    }

    fn shifted_by(&self, b: &mut Builder, operation: IntOp, distance: u32) -> Self {
        if distance == 0 {
            return self.clone();
        }
        if operation == Shl {
            let mut pieces = Self::constant(b, distance, 0).pieces();
            pieces.extend(self.pieces());
            return Self::from_pieces(b, &pieces, self.bits);
        }
        let longer = self.resized(b, self.bits + distance, operation == ShrS);
        let limbs = b.repack(&longer.pieces(), limb_widths(distance).chain(limb_widths(self.bits)));
        Self { bits: self.bits, limbs: limbs[distance.div_ceil(64) as usize..].into() }
    }

    /// Long division, a bit at a time.
    fn divided(&self, b: &mut Builder, operation: IntOp, rhs: &Self) -> Self {
        let bits = self.bits;
        let count = self.limbs.len();
        let is_signed = matches!(operation, DivS | RemS);
        let is_negative =
            [self, rhs].map(|side| if is_signed { side.compare_with(b, Slt, 0) } else { b.bool(false) });
        let dividend = self.negated(b).if_else(b, is_negative[0], self);
        let divisor = rhs.negated(b).if_else(b, is_negative[1], rhs);
        let mut first = dividend.limbs;
        first.extend(self.like(b, 0).limbs);
        first.push(b.word(bits));
        let last = b.repeat(&first, |b, carried| {
            let [quotient, rest] = [0, count].map(|at| Self { bits, limbs: carried[at..at + count].into() });
            let overflows = rest.compare_with(b, Slt, 0);
            let next_bit = quotient.shifted_by(b, ShrU, bits - 1);
            let rest = rest.shifted_by(b, Shl, 1).apply(b, Or, &next_bit);
            let is_large = rest.compare(b, Uge, &divisor);
            let fits = b.int(Or, overflows, is_large);
            let digit = Self::of((fits, 1)).resized(b, bits, false);
            let mut next = quotient.shifted_by(b, Shl, 1).apply(b, Or, &digit).limbs;
            next.extend(rest.apply(b, Sub, &divisor).if_else(b, fits, &rest).limbs);
            let left = b.int_by(Sub, carried[2 * count], 1);
            next.push(left);
            (b.compare_with(Ne, left, 0), next)
        });
        let (at, is_negative) = match operation {
            RemS | RemU => (count, is_negative[0]),
            _ => (0, b.int(Xor, is_negative[0], is_negative[1])),
        };
        let size = Self { bits, limbs: last[at..at + count].into() };
        size.negated(b).if_else(b, is_negative, &size)
    }
}

fn sum(b: &mut Builder, operation: IntOp, lhs: &[Value], rhs: &[Value]) -> Values {
    let mut carry = b.bool(false);
    let limb = |(&lhs, &rhs): (&Value, &Value)| {
        let mut total = lhs;
        let carried = b.bool_to_int(carry, Ty::B64, false);
        carry = b.bool(false);
        for term in [rhs, carried] {
            let before = total;
            total = b.int(operation, before, term);
            let wraps = b.compare(Ult, if operation == Add { total } else { before }, term);
            carry = b.int(Or, carry, wraps);
        }
        total
    };
    lhs.iter().zip(rhs).map(limb).collect()
}

fn product(b: &mut Builder, lhs: &[Value], rhs: &[Value]) -> Values {
    let count = lhs.len();
    let mut total = Values::from_elem(b.bits(Ty::B64, 0), count);
    for (at, &factor) in lhs.iter().enumerate() {
        let lows: Values = rhs[..count - at].iter().map(|&limb| b.int(Mul, factor, limb)).collect();
        let highs: Values =
            rhs[..count - at - 1].iter().map(|&limb| b.mul_high(factor, limb, false)).collect();
        for (start, row) in [(at, lows), (at + 1, highs)] {
            let added = sum(b, Add, &total[start..], &row);
            total[start..].copy_from_slice(&added);
        }
    }
    total
}
