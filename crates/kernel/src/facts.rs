//! What is known of a value wherever it is used: an interval, and the bits that are zero.

use lowtide_ir::number::{IntOp, Interval, sign_extend};

use crate::Ty;

/// No fact rests on an instruction's promises, since an equal instruction that makes none shares its value.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Facts {
    pub range: Interval,
    /// The bits that may be one.
    pub ones: u64,
}

const fn below(count: u32) -> u64 {
    if count >= 64 { u64::MAX } else { (1 << count) - 1 }
}

impl Facts {
    pub const fn any(ty: Ty) -> Self {
        Self { range: Interval::any(if ty.bits() == 0 { 1 } else { ty.bits() }), ones: ty.mask() }
    }

    pub fn exactly(ty: Ty, bits: u64) -> Self {
        let value = sign_extend(bits, ty.bits());
        Self { range: Interval::new(value, value), ones: bits }
    }

    /// Each of the two sharpens the other.
    pub fn new(ty: Ty, range: Option<Interval>, ones: u64) -> Self {
        let any = Self::any(ty);
        let mut range = range.filter(|range| range.is_within(any.range)).unwrap_or(any.range);
        let mut ones = ones & any.ones;
        if range.is_natural() {
            ones &= below(64 - range.high.leading_zeros());
        }
        if ones <= any.range.high as u64 {
            let high = range.high.min(ones as i64) & !(below(ones.trailing_zeros().min(63)) as i64);
            // Facts that contradict each other are those of code that never runs.
            range = Interval::new(range.low.max(0).min(high.max(0)), high.max(0));
        }
        Self { range, ones }
    }

    pub fn aligned(ty: Ty, bytes: u64) -> Self {
        Self::new(ty, None, !(bytes.max(1) - 1))
    }

    pub fn trailing_zeros(self) -> u32 {
        self.ones.trailing_zeros()
    }

    pub fn fits_i32(self) -> bool {
        self.range.is_within(Interval::any(32))
    }

    pub fn union(self, other: Self) -> Self {
        Self { range: self.range.union(other.range), ones: self.ones | other.ones }
    }

    pub fn intersection(self, other: Self, ty: Ty) -> Self {
        let both = Interval::new(self.range.low.max(other.range.low), self.range.high.min(other.range.high));
        Self::new(ty, Some(if both.low <= both.high { both } else { self.range }), self.ones & other.ones)
    }

    pub fn apply(self, operation: IntOp, rhs: Self, ty: Ty) -> Self {
        use IntOp::*;
        let width = ty.bits();
        let distance = Some(rhs.range.low as u32)
            .filter(|_| rhs.range.low == rhs.range.high && (0..i64::from(width)).contains(&rhs.range.low));
        let ones = match (operation, distance) {
            (And, _) => self.ones & rhs.ones,
            (Or | Xor | MinS | MinU | MaxS | MaxU, _) => self.ones | rhs.ones,
            // A carry starts only where both may have a one, and goes on through the bits that either may have.
            (Add, _) => self.ones | rhs.ones | self.ones.wrapping_add(rhs.ones) ^ self.ones ^ rhs.ones,
            (Sub, _) => !below((self.ones | rhs.ones).trailing_zeros()),
            (Mul, _) => !below(self.trailing_zeros() + rhs.trailing_zeros()),
            (Shl, Some(distance)) => self.ones << distance,
            (Shl, None) => !below(self.trailing_zeros()),
            (ShrU, Some(distance)) => self.ones >> distance,
            (ShrS, Some(distance)) => (sign_extend(self.ones, width) >> distance) as u64,
            (ShrU | DivU, _) => below(64 - self.ones.leading_zeros()),
            _ => u64::MAX,
        };
        Self::new(ty, self.range.apply(operation, rhs.range, width), ones)
    }

    pub fn extended(self, from: Ty, to: Ty, is_signed: bool) -> Self {
        match is_signed || self.range.is_natural() {
            true => Self::new(to, Some(self.range), sign_extend(self.ones, from.bits()) as u64),
            false => Self::new(to, None, self.ones),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn facts_hold_for_every_result() {
        use IntOp::*;
        let ty = Ty::B16;
        let sets: Vec<Vec<u64>> = vec![
            vec![0],
            vec![3],
            vec![4, 12],
            vec![1, 2, 7],
            vec![0, 0x30, 0x100],
            vec![0xFFFF, 5],
            vec![0x8000, 0xFF00],
            vec![0x7FFF, 0x7FF0],
        ];
        let of = |set: &[u64]| set.iter().map(|&bits| Facts::exactly(ty, bits)).reduce(Facts::union).unwrap();
        for operation in [Add, Sub, Mul, DivS, DivU, And, Or, Xor, Shl, ShrS, ShrU, MaxS, MaxU, MinS, MinU] {
            for (lhs, rhs) in sets.iter().flat_map(|lhs| sets.iter().map(move |rhs| (lhs, rhs))) {
                let facts = of(lhs).apply(operation, of(rhs), ty);
                let pairs = lhs.iter().flat_map(|&a| rhs.iter().map(move |&b| (a, b)));
                for result in pairs.filter_map(|(a, b)| operation.apply(16, a, b)) {
                    let exact = Facts::exactly(ty, result);
                    assert_eq!(facts.union(exact), facts, "{operation:?} {lhs:?} {rhs:?}");
                }
            }
        }
    }
}
