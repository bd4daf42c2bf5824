//! Affine expressions, maps and sets.

use std::sync::Arc;

use smallvec::smallvec;

use crate::number::IntOp;
use crate::{DYNAMIC, Dims};

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum AffineExpr {
    Constant(i64),
    Dim(u32),
    Symbol(u32),
    Binary(AffineOp, Arc<[AffineExpr; 2]>),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum AffineOp {
    Add,
    Mul,
    Mod,
    FloorDiv,
    CeilDiv,
}

#[derive(Clone, PartialEq, Eq, Hash, Debug, Default)]
pub struct AffineMap {
    pub dims: u32,
    pub symbols: u32,
    pub results: Vec<AffineExpr>,
}

/// Result `n` of `map` must be zero if `is_equality[n]`, and otherwise at least zero.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct IntegerSet {
    pub map: AffineMap,
    pub is_equality: Vec<bool>,
}

impl AffineOp {
    /// `None` on overflow, and where the result is not defined.
    pub fn apply(self, lhs: i64, rhs: i64) -> Option<i64> {
        let divide = |op: IntOp| op.apply(64, lhs as u64, rhs as u64).map(|bits| bits as i64);
        match self {
            Self::Add => lhs.checked_add(rhs),
            Self::Mul => lhs.checked_mul(rhs),
            Self::Mod => (rhs > 0).then(|| lhs.rem_euclid(rhs)),
            Self::FloorDiv => divide(IntOp::FloorDivS),
            Self::CeilDiv => divide(IntOp::CeilDivS),
        }
    }
}

impl AffineExpr {
    /// `lhs op rhs`, with constants folded and moved to the right as MLIR does.
    pub fn binary(op: AffineOp, lhs: Self, rhs: Self) -> Self {
        use AffineExpr::Constant;
        use AffineOp::*;
        let commutes = matches!(op, Add | Mul);
        if let (Constant(a), Constant(b)) = (&lhs, &rhs) {
            return op.apply(*a, *b).map_or_else(|| Self::Binary(op, Arc::new([lhs, rhs])), Constant);
        }
        let is_backwards = match (&lhs, &rhs) {
            (Self::Dim(a), Self::Dim(b)) | (Self::Symbol(a), Self::Symbol(b)) => a > b,
            _ => lhs.as_constant().is_some() || lhs.is_symbolic() && !rhs.is_symbolic(),
        };
        if commutes && is_backwards {
            return Self::binary(op, rhs, lhs);
        }
        let inner = lhs.as_constant_operation();
        match (op, rhs.as_constant(), inner) {
            (Add, Some(0), _) | (Mul | FloorDiv | CeilDiv, Some(1), _) => return lhs,
            (Mul, Some(0), _) | (Mod, Some(1), _) => return Constant(0),
            (Add | Mul, Some(b), Some((inner_op, base, a))) if inner_op == op => {
                if let Some(merged) = op.apply(a, b) {
                    return Self::binary(op, base.clone(), Constant(merged));
                }
            }
            (Add, _, _) if let Some(merged) = Self::like_terms(&lhs, &rhs) => return merged,
            (Add | Mul, None, Some((inner_op, base, a))) if inner_op == op => {
                return Self::binary(op, Self::binary(op, base.clone(), rhs), Constant(a));
            }
            (Add, None, _) if let Some(divisor) = rhs.takes_whole_part_of(&lhs) => {
                return Self::binary(Mod, lhs, divisor);
            }
            (FloorDiv | CeilDiv, Some(b @ 1..), Some((Mul, base, a))) if a % b == 0 => {
                return Self::binary(Mul, base.clone(), Constant(a / b));
            }
            (Mod, Some(b @ 1..), _) if lhs.is_multiple_of(b) => return Constant(0),
            (Mod, Some(b @ 1..), Some((Mod, base, a @ 1..))) if a % b == 0 => {
                return Self::binary(Mod, base.clone(), rhs);
            }
            (FloorDiv | Mod, Some(b @ 1..), _)
                if let Self::Binary(Add, terms) = &lhs
                    && terms.iter().any(|term| term.is_multiple_of(b)) =>
            {
                let [left, right] = terms.each_ref().map(|term| Self::binary(op, term.clone(), Constant(b)));
                return Self::binary(Add, left, right);
            }
            _ => {}
        }
        Self::Binary(op, Arc::new([lhs, rhs]))
    }

    /// `x * 2 + x` is `x * 3`.
    fn like_terms(lhs: &Self, rhs: &Self) -> Option<Self> {
        let [(base, a), (other, b)] = [lhs, rhs].map(|term| match term.as_constant_operation() {
            Some((AffineOp::Mul, base, factor)) => (base, factor),
            _ => (term, 1),
        });
        let factor = a.checked_add(b).filter(|_| base == other)?;
        Some(Self::binary(AffineOp::Mul, base.clone(), Self::Constant(factor)))
    }

    /// The `q` for which this is `-(dividend floordiv q) * q`, so that adding it leaves the remainder.
    fn takes_whole_part_of(&self, dividend: &Self) -> Option<Self> {
        let (AffineOp::Mul, product, factor) = self.as_constant_operation()? else { return None };
        let (quotient, divisor) = match product {
            Self::Binary(AffineOp::Mul, sides) if factor == -1 => (&sides[0], sides[1].clone()),
            _ => (product, Self::Constant(factor.checked_neg().filter(|&divisor| divisor > 0)?)),
        };
        matches!(quotient, Self::Binary(AffineOp::FloorDiv, sides) if sides[0] == *dividend && sides[1] == divisor)
            .then_some(divisor)
    }

    /// Whether the positive number `factor` divides the value, whatever the dimensions and symbols are.
    fn is_multiple_of(&self, factor: i64) -> bool {
        self.known_divisor().is_multiple_of(factor.unsigned_abs())
    }

    /// 0 for an expression that is 0, which everything divides.
    fn known_divisor(&self) -> u64 {
        let Self::Binary(op, sides) = self else { return self.as_constant().map_or(1, i64::unsigned_abs) };
        let [mut a, mut b] = sides.each_ref().map(Self::known_divisor);
        match op {
            AffineOp::Mul => a.checked_mul(b).unwrap_or(a),
            AffineOp::FloorDiv | AffineOp::CeilDiv => {
                let is_exact = sides[1].as_constant().is_some() && b != 0 && a % b == 0;
                if is_exact { a / b } else { 1 }
            }
            AffineOp::Add | AffineOp::Mod => {
                while b != 0 {
                    (a, b) = (b, a % b);
                }
                a
            }
        }
    }

    pub fn as_constant(&self) -> Option<i64> {
        match *self {
            Self::Constant(value) => Some(value),
            _ => None,
        }
    }

    pub fn as_dim(&self) -> Option<usize> {
        match *self {
            Self::Dim(position) => Some(position as usize),
            _ => None,
        }
    }

    /// Splits `base op constant`.
    pub fn as_constant_operation(&self) -> Option<(AffineOp, &Self, i64)> {
        match self {
            Self::Binary(op, sides) => Some((*op, &sides[0], sides[1].as_constant()?)),
            _ => None,
        }
    }

    /// Whether no dimension occurs in the expression.
    pub fn is_symbolic(&self) -> bool {
        match self {
            Self::Dim(_) => false,
            Self::Binary(_, sides) => sides.iter().all(Self::is_symbolic),
            _ => true,
        }
    }

    /// The value, if `leaf` knows every dimension and symbol that occurs.
    pub fn evaluate(&self, leaf: &impl Fn(&Self) -> Option<i64>) -> Option<i64> {
        match self {
            Self::Constant(value) => Some(*value),
            Self::Binary(op, sides) => op.apply(sides[0].evaluate(leaf)?, sides[1].evaluate(leaf)?),
            _ => leaf(self),
        }
    }

    /// Adds `factor * self` to the strides and the offset. Fails if it is not linear in the dimensions.
    fn add_to_strides(&self, factor: i64, strides: &mut [i64], offset: &mut i64) -> Option<()> {
        let combine = |op: AffineOp, a, b| {
            if a == DYNAMIC || b == DYNAMIC { DYNAMIC } else { op.apply(a, b).unwrap_or(DYNAMIC) }
        };
        let value = |expr: &Self| expr.as_constant().unwrap_or(DYNAMIC);
        match self {
            Self::Dim(position) => {
                let stride = strides.get_mut(*position as usize)?;
                *stride = combine(AffineOp::Add, *stride, factor);
            }
            Self::Binary(AffineOp::Add, sides) => {
                sides.iter().try_for_each(|side| side.add_to_strides(factor, strides, offset))?;
            }
            Self::Binary(AffineOp::Mul, sides) if sides[1].is_symbolic() => {
                sides[0].add_to_strides(combine(AffineOp::Mul, factor, value(&sides[1])), strides, offset)?;
            }
            _ if self.is_symbolic() => {
                *offset = combine(AffineOp::Add, *offset, combine(AffineOp::Mul, factor, value(self)));
            }
            _ => return None,
        }
        Some(())
    }
}

impl AffineMap {
    pub fn identity(dims: usize) -> Self {
        Self::minor_identity(dims, dims)
    }

    /// Picks the last `results` of `dims` dimensions.
    pub fn minor_identity(dims: usize, results: usize) -> Self {
        let results = (dims.saturating_sub(results)..dims).map(|dim| AffineExpr::Dim(dim as u32)).collect();
        Self { dims: dims as u32, symbols: 0, results }
    }

    pub fn constant(value: i64) -> Self {
        Self { dims: 0, symbols: 0, results: vec![AffineExpr::Constant(value)] }
    }

    /// The number of operands that the map takes: its dimensions, then its symbols.
    pub fn inputs(&self) -> usize {
        (self.dims + self.symbols) as usize
    }

    /// The position among the inputs of a dimension or a symbol.
    pub fn input_position(&self, leaf: &AffineExpr) -> Option<usize> {
        match *leaf {
            AffineExpr::Dim(position) => Some(position as usize),
            AffineExpr::Symbol(position) => Some((self.dims + position) as usize),
            _ => None,
        }
    }

    pub fn is_identity(&self) -> bool {
        self.results.len() == self.dims as usize && self.is_minor_identity()
    }

    pub fn is_minor_identity(&self) -> bool {
        let skipped = (self.dims as usize).checked_sub(self.results.len());
        skipped.is_some_and(|skipped| {
            self.results.iter().enumerate().all(|(n, result)| result.as_dim() == Some(skipped + n))
        })
    }

    /// Whether the results are distinct dimensions, or with `allow_zeros` the constant 0.
    pub fn is_projected_permutation(&self, allow_zeros: bool) -> bool {
        let mut seen = vec![false; self.dims as usize];
        self.symbols == 0
            && self.results.iter().all(|result| match result.as_dim() {
                Some(dim) => !std::mem::replace(&mut seen[dim], true),
                None => allow_zeros && result.as_constant() == Some(0),
            })
    }

    pub fn is_permutation(&self) -> bool {
        self.results.len() == self.dims as usize && self.is_projected_permutation(false)
    }

    /// The strides and the offset that the map describes as a memref layout.
    pub(crate) fn as_strides(&self) -> Option<(Dims, i64)> {
        let [address] = &self.results[..] else { return None };
        let mut strides: Dims = smallvec![0; self.dims as usize];
        let mut offset = 0;
        address.add_to_strides(1, &mut strides, &mut offset)?;
        Some((strides, offset))
    }
}
