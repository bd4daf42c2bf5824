//! Numbers of twice the precision, as the sum of two. What a function does not use of one is dead code.

use std::ops;

use lowtide_ir::number::FloatPredicate;

use super::real::{Numbers, Real};

/// `low` is within a few units of the last place of `high`, unless its maker says otherwise.
#[derive(Clone, Copy)]
pub struct Wide<'b> {
    pub high: Real<'b>,
    pub low: Real<'b>,
}

impl<'b> From<Real<'b>> for Wide<'b> {
    /// Its low part is -0, which a sum folds away.
    fn from(high: Real<'b>) -> Self {
        Self { high, low: high.like(-0.0) }
    }
}

impl<'b> Real<'b> {
    pub fn wide_constant(self, pieces: &Numbers) -> Wide<'b> {
        Wide { high: self.like(self.term(pieces, 0)), low: self.like(self.term(pieces, 1)) }
    }

    /// Leaves out a term that is known to be zero.
    pub fn plus_product(self, lhs: Self, rhs: Self) -> Self {
        if lhs.constant() == Some(0.0) || rhs.constant() == Some(0.0) { self } else { lhs.fma(rhs, self) }
    }
}

impl<'b> Wide<'b> {
    /// Exact.
    pub fn sum(lhs: Real<'b>, rhs: Real<'b>) -> Self {
        let high = lhs + rhs;
        let from_rhs = high - lhs;
        Self { high, low: (lhs - (high - from_rhs)) + (rhs - from_rhs) }
    }

    /// Exact, if the first is zero or has no smaller an exponent.
    pub fn ordered_sum(large: Real<'b>, small: Real<'b>) -> Self {
        let high = large + small;
        Self { high, low: (large - high) + small }
    }

    /// Exact, unless it is close to underflow.
    pub fn product(lhs: Real<'b>, rhs: Real<'b>) -> Self {
        let high = lhs * rhs;
        Self { high, low: lhs.fma(rhs, -high) }
    }

    pub fn rounded(self) -> Real<'b> {
        self.high + self.low
    }

    pub fn normalised(self) -> Self {
        Self::ordered_sum(self.high, self.low)
    }

    pub fn plus_low(self, term: Real<'b>) -> Self {
        Self { low: self.low + term, ..self }
    }

    /// Where the high part is beyond the limit, the low part may be NaN. This makes it zero there.
    pub fn without_low_beyond(self, limit: f64) -> Self {
        Self { low: self.low.unless(self.high.abs().is(FloatPredicate::Uge, limit), 0.0), ..self }
    }

    /// Of a number that is zero, or far from underflow and finite.
    pub fn sqrt(self) -> Self {
        let inverse = (self.high + self.high.least_normal()).inverse_root();
        let high = self.high * inverse;
        Self { high, low: ((-high).fma(high, self.high) + self.low) * (inverse * 0.5) }
    }
}

impl ops::Add for Wide<'_> {
    type Output = Self;

    /// If the terms cancel, the low part is large beside the high one.
    fn add(self, rhs: Self) -> Self {
        Self::sum(self.high, rhs.high).plus_low(self.low + rhs.low)
    }
}

impl ops::Mul for Wide<'_> {
    type Output = Self;

    fn mul(self, rhs: Self) -> Self {
        let Self { high, low } = Self::product(self.high, rhs.high);
        Self { high, low: low.plus_product(self.high, rhs.low).plus_product(self.low, rhs.high) }
    }
}

impl ops::Div for Wide<'_> {
    type Output = Self;

    /// The divisor and its reciprocal are normal.
    fn div(self, rhs: Self) -> Self {
        let inverse = rhs.high.reciprocal();
        let high = self.high * inverse;
        let rest = ((-high).fma(rhs.high, self.high) + self.low).plus_product(-high, rhs.low);
        Self { high, low: rest * inverse }
    }
}

impl ops::Neg for Wide<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        Self { high: -self.high, low: -self.low }
    }
}
