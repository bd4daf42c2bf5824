//! Affine maps and sets, and the affine expressions of values that index an `affine.load`.

use lowtide_ir::{AffineExpr, AffineMap, AffineOp, IntegerSet, Result, bail, ensure, limits};
use rustc_hash::FxHashMap;

use super::{Parser, Use};

/// What the leaves of an expression are.
enum Leaves<'c> {
    Named(FxHashMap<&'c str, AffineExpr>),
    /// Values, which become dimensions and symbols in the order that they are met.
    Values {
        dims: Vec<Use<'c>>,
        symbols: Vec<Use<'c>>,
    },
}

impl<'c> Parser<'c> {
    /// `(d0)[s0] -> (d0 + s0)`
    pub fn affine_map(&mut self) -> Result<AffineMap> {
        let (mut map, mut leaves) = self.affine_inputs()?;
        self.expect_str("->")?;
        map.results = self.collect(b'(', b')', |p| p.affine_sum(&mut leaves, &mut 0))?;
        Ok(map)
    }

    /// `(d0)[s0] : (d0 >= s0, d0 == 4)`
    pub fn integer_set(&mut self) -> Result<IntegerSet> {
        let (mut map, mut leaves) = self.affine_inputs()?;
        let mut is_equality = Vec::new();
        self.expect(b':')?;
        map.results = self.collect(b'(', b')', |p| {
            let lhs = p.affine_sum(&mut leaves, &mut 0)?;
            let relation = p.peek();
            if !(b"<=>".contains(&relation) && p.eat(relation) && p.eat(b'=')) {
                return Err(p.expected("'>=', '<=' or '=='"));
            }
            let rhs = p.affine_sum(&mut leaves, &mut 0)?;
            is_equality.push(relation == b'=');
            Ok(if relation == b'<' { subtract(rhs, lhs) } else { subtract(lhs, rhs) })
        })?;
        if map.results.is_empty() {
            (map.results, is_equality) = (vec![AffineExpr::Constant(0)], vec![true]);
        }
        Ok(IntegerSet { map, is_equality })
    }

    /// `[%i + 1, symbol(%n)]` as a map and its operands, dimensions first.
    pub fn affine_map_of_values(&mut self, open: u8, close: u8) -> Result<(AffineMap, Vec<Use<'c>>)> {
        self.with_affine_values(|p, expr| p.collect(open, close, expr))
    }

    /// Runs `parse` with a function that reads one affine expression of values, and makes one map of those.
    pub fn with_affine_values(
        &mut self,
        parse: impl FnOnce(&mut Self, &mut dyn FnMut(&mut Self) -> Result<AffineExpr>) -> Result<Vec<AffineExpr>>,
    ) -> Result<(AffineMap, Vec<Use<'c>>)> {
        let mut leaves = Leaves::Values { dims: Vec::new(), symbols: Vec::new() };
        let results = parse(self, &mut |p| p.affine_sum(&mut leaves, &mut 0))?;
        let Leaves::Values { dims, symbols } = leaves else { unreachable!("the variant does not change") };
        Ok((
            AffineMap { dims: dims.len() as u32, symbols: symbols.len() as u32, results },
            [dims, symbols].concat(),
        ))
    }

    fn affine_inputs(&mut self) -> Result<(AffineMap, Leaves<'c>)> {
        let mut map = AffineMap::default();
        let mut names = FxHashMap::default();
        let mut declare = |p: &mut Self, leaf: fn(u32) -> AffineExpr, count: &mut u32| {
            let loc = p.loc();
            let name = p.keyword()?;
            ensure!(names.insert(name, leaf(*count)).is_none(), loc, "redefinition of identifier '{name}'");
            *count += 1;
            Ok(())
        };
        self.list(b'(', b')', |p| declare(p, AffineExpr::Dim, &mut map.dims))?;
        if self.peek() == b'[' {
            self.list(b'[', b']', |p| declare(p, AffineExpr::Symbol, &mut map.symbols))?;
        }
        Ok((map, Leaves::Named(names)))
    }

    /// `operators` counts those of the whole expression, which bounds the depth of its tree.
    fn affine_sum(&mut self, leaves: &mut Leaves<'c>, operators: &mut u32) -> Result<AffineExpr> {
        let mut sum = self.affine_product(leaves, operators)?;
        loop {
            sum = if self.eat(b'+') {
                AffineExpr::binary(AffineOp::Add, sum, self.affine_product(leaves, operators)?)
            } else if self.peek_at(1) != b'>' && self.eat(b'-') {
                subtract(sum, self.affine_product(leaves, operators)?)
            } else {
                return Ok(sum);
            };
        }
    }

    fn affine_product(&mut self, leaves: &mut Leaves<'c>, operators: &mut u32) -> Result<AffineExpr> {
        let mut product = self.affine_operand(leaves, operators)?;
        loop {
            let loc = self.loc();
            let op = match self.peek_keyword() {
                "mod" => AffineOp::Mod,
                "floordiv" => AffineOp::FloorDiv,
                "ceildiv" => AffineOp::CeilDiv,
                _ if self.peek() == b'*' => AffineOp::Mul,
                _ => return Ok(product),
            };
            self.advance(self.peek_keyword().len().max(1));
            let rhs = self.affine_operand(leaves, operators)?;
            let is_affine = rhs.is_symbolic() || (op == AffineOp::Mul && product.is_symbolic());
            ensure!(is_affine, loc, "non-affine expression: this needs a constant or a symbol as an operand");
            product = AffineExpr::binary(op, product, rhs);
        }
    }

    fn affine_operand(&mut self, leaves: &mut Leaves<'c>, operators: &mut u32) -> Result<AffineExpr> {
        let loc = self.loc();
        let limit = limits::NESTING;
        *operators += 1;
        ensure!(*operators <= limit, loc, "this affine expression has more than the limit of {limit} terms");
        match (self.peek(), &mut *leaves) {
            (b'(', _) => self.between(b'(', b')', |p| p.affine_sum(leaves, operators)),
            (b'-', _) => self.expect(b'-').and_then(|()| self.affine_operand(leaves, operators)).map(negate),
            (b'0'..=b'9', _) => self.integer().map(AffineExpr::Constant),
            (_, Leaves::Named(_)) if self.peek_keyword().is_empty() => {
                Err(self.expected("an affine expression"))
            }
            (_, Leaves::Named(names)) => match names.get(self.keyword()?) {
                Some(leaf) => Ok(leaf.clone()),
                None => bail!(loc, "use of undeclared identifier"),
            },
            (_, Leaves::Values { dims, symbols }) => {
                let is_symbol = self.eat_keyword("symbol");
                let value =
                    if is_symbol { self.between(b'(', b')', Self::operand)? } else { self.operand()? };
                let among = |known: &[Use<'_>]| known.iter().position(|other| other.is_same(value));
                if among(dims).or(among(symbols)).is_none() {
                    if is_symbol { &mut *symbols } else { &mut *dims }.push(value);
                }
                let symbol = || AffineExpr::Symbol(among(symbols).unwrap_or_default() as u32);
                Ok(among(dims).map_or_else(symbol, |position| AffineExpr::Dim(position as u32)))
            }
        }
    }
}

fn negate(expr: AffineExpr) -> AffineExpr {
    AffineExpr::binary(AffineOp::Mul, expr, AffineExpr::Constant(-1))
}

fn subtract(lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr {
    AffineExpr::binary(AffineOp::Add, lhs, negate(rhs))
}
