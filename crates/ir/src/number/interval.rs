//! The least and the greatest value that an integer can have, and what arithmetic makes of them.

use super::{IntOp, IntPredicate};

/// Both ends are included, and are read as signed.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Interval {
    pub low: i64,
    pub high: i64,
}

impl Interval {
    pub const fn new(low: i64, high: i64) -> Self {
        Self { low, high }
    }

    /// Any integer of 1 to 64 bits.
    pub const fn any(width: u32) -> Self {
        Self::new(i64::MIN >> (64 - width), i64::MAX >> (64 - width))
    }

    pub fn is_within(self, outer: Self) -> bool {
        outer.low <= self.low && self.high <= outer.high
    }

    pub fn is_natural(self) -> bool {
        self.low >= 0
    }

    pub fn union(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    /// The results of an operation on integers of this width. `None` if it may wrap round, or nothing is known.
    pub fn apply(self, operation: IntOp, rhs: Self, width: u32) -> Option<Self> {
        use IntOp::*;
        let natural = self.is_natural() && rhs.is_natural();
        let shifts = Self::new(0, i64::from(width) - 1);
        // Each of these operations is at its extremes where both operands are.
        let corners = |rhs: Self, apply: fn(i128, i128) -> i128| {
            let all = [self.low, self.high].map(|a| [rhs.low, rhs.high].map(|b| apply(a.into(), b.into())));
            let all = all.as_flattened().iter();
            Some(Self::new((*all.clone().min()?).try_into().ok()?, (*all.max()?).try_into().ok()?))
        };
        // Dividing by zero gives no result.
        let divisor = (rhs.is_natural() && rhs.high > 0).then(|| Self::new(rhs.low.max(1), rhs.high));
        let results = match operation {
            Add => corners(rhs, |a, b| a + b)?,
            Sub => corners(rhs, |a, b| a - b)?,
            Mul => corners(rhs, |a, b| a * b)?,
            Shl if rhs.is_within(shifts) => corners(rhs, |a, b| a << b)?,
            ShrS if rhs.is_within(shifts) => corners(rhs, |a, b| a >> b)?,
            ShrU if rhs.is_within(shifts) && natural => corners(rhs, |a, b| a >> b)?,
            DivS => corners(divisor?, |a, b| a / b)?,
            DivU if natural => corners(divisor?, |a, b| a / b)?,
            RemS | RemU if natural => Self::new(0, self.high.min(divisor?.high - 1)),
            RemS => Self::new(1 - divisor?.high, divisor?.high - 1),
            RemU => Self::new(0, divisor?.high - 1),
            And => {
                Self::new(0, [self, rhs].iter().filter(|side| side.is_natural()).map(|side| side.high).min()?)
            }
            Or | Xor if natural => Self::new(0, i64::MAX >> ((self.high | rhs.high).leading_zeros() - 1)),
            MinS => corners(rhs, i128::min)?,
            MaxS => corners(rhs, i128::max)?,
            MinU if natural => corners(rhs, i128::min)?,
            MaxU if natural => corners(rhs, i128::max)?,
            _ => return None,
        };
        results.is_within(Self::any(width)).then_some(results)
    }

    /// The outcome of a comparison, if all the values give the same.
    pub fn decide(self, predicate: IntPredicate, rhs: Self) -> Option<bool> {
        use IntPredicate::*;
        let is_less = |a: Self, b: Self| (a.high < b.low || a.low >= b.high).then_some(a.high < b.low);
        match predicate {
            Ult | Ule | Ugt | Uge if !self.is_natural() || !rhs.is_natural() => None,
            Slt | Ult => is_less(self, rhs),
            Sgt | Ugt => is_less(rhs, self),
            Sge | Uge => is_less(self, rhs).map(|less| !less),
            Sle | Ule => is_less(rhs, self).map(|less| !less),
            Eq | Ne => (self.high < rhs.low || rhs.high < self.low).then_some(predicate == Ne),
        }
    }

    /// Covers the values for which the comparison can hold.
    pub fn given(self, predicate: IntPredicate, rhs: Self) -> Self {
        use IntPredicate::*;
        let (low, high) = match predicate {
            Eq => (rhs.low, rhs.high),
            Slt => (i64::MIN, rhs.high.saturating_sub(1)),
            Sle => (i64::MIN, rhs.high),
            Sgt => (rhs.low.saturating_add(1), i64::MAX),
            Sge => (rhs.low, i64::MAX),
            Ult if rhs.is_natural() => (0, rhs.high - 1),
            Ule if rhs.is_natural() => (0, rhs.high),
            _ => return self,
        };
        Some(Self::new(self.low.max(low), self.high.min(high)))
            .filter(|both| both.low <= both.high)
            .unwrap_or(self)
    }
}

/// Each claim is checked against every pair of 4-bit integers.
#[cfg(test)]
mod tests {
    use super::*;
    use crate::number::{sign_extend, truncate};

    const WIDTH: u32 = 4;

    fn for_each_pair(check: impl Fn(Interval, Interval, &[[i64; 2]])) {
        let intervals = || (-8..8).flat_map(|low| (low..8).map(move |high| Interval::new(low, high)));
        for (a, b) in intervals().flat_map(|a| intervals().map(move |b| (a, b))) {
            let pairs: Vec<_> =
                (a.low..=a.high).flat_map(|x| (b.low..=b.high).map(move |y| [x, y])).collect();
            check(a, b, &pairs);
        }
    }

    fn bits(value: i64) -> u64 {
        truncate(value as u64, WIDTH)
    }

    #[test]
    fn results_are_inside_their_interval_and_have_not_wrapped() {
        use IntOp::*;
        for_each_pair(|a, b, pairs| {
            for operation in
                [Add, Sub, Mul, Shl, ShrS, ShrU, DivS, DivU, RemS, RemU, And, Or, Xor, MinS, MaxS, MinU, MaxU]
            {
                let Some(Interval { low, high }) = a.apply(operation, b, WIDTH) else { continue };
                for &[x, y] in pairs {
                    let Some(result) = operation.apply(WIDTH, bits(x), bits(y)) else { continue };
                    let result = sign_extend(result, WIDTH);
                    assert!((low..=high).contains(&result), "{operation:?} {a:?} {b:?}");
                    if matches!(operation, Add | Sub | Mul | Shl) {
                        assert_eq!(operation.apply(64, x as u64, y as u64), Some(result as u64));
                    }
                }
            }
        });
    }

    #[test]
    fn comparisons_are_decided_and_assumed_rightly() {
        for_each_pair(|a, b, pairs| {
            for &predicate in IntPredicate::ALL {
                let outcome = a.decide(predicate, b);
                let given = a.given(predicate, b);
                for &[x, y] in pairs {
                    let holds = predicate.holds(WIDTH, bits(x), bits(y));
                    assert!(outcome.is_none_or(|outcome| outcome == holds), "{predicate:?} {a:?} {b:?}");
                    assert!(!holds || Interval::new(x, x).is_within(given), "{predicate:?} {a:?} {b:?}");
                }
            }
        });
    }

    #[test]
    fn the_ends_of_64_bits_are_handled() {
        let any = Interval::any(64);
        let small = Interval::new(0, 255);
        assert_eq!(any.apply(IntOp::Add, small, 64), None);
        assert_eq!(any.apply(IntOp::Shl, Interval::new(63, 63), 64), None);
        assert_eq!(any.apply(IntOp::And, small, 64), Some(small));
        assert_eq!(small.apply(IntOp::Mul, small, 64), Some(Interval::new(0, 255 * 255)));
    }
}
