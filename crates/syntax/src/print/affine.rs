//! Affine maps, sets and expressions.

use lowtide_ir::{AffineExpr, AffineMap, AffineOp, IntegerSet, Values};

use super::Printer;

/// The values that stand for the inputs of a map, and how many of them are dimensions.
type Inputs<'a> = Option<(Values<'a>, usize)>;

impl<'a> Printer<'a> {
    pub fn affine_map(&mut self, map: &AffineMap) {
        self.affine_inputs(map);
        self.enclosed(" -> (", ")", &map.results, |p, result| p.affine(result, false, None));
    }

    pub fn integer_set(&mut self, set: &IntegerSet) {
        self.affine_inputs(&set.map);
        self.enclosed(
            " : (",
            ")",
            set.map.results.iter().zip(&set.is_equality),
            |p, (expr, &is_equality)| {
                p.affine(expr, false, None);
                p.text(if is_equality { " == 0" } else { " >= 0" });
            },
        );
    }

    /// The results of a map in terms of its operands: `%i + 1, symbol(%n)`.
    pub fn affine_map_of_values(&mut self, map: &AffineMap, operands: Values<'a>) {
        self.list(&map.results, |p, result| p.affine_expr_of_values(result, map, operands));
    }

    pub fn affine_expr_of_values(&mut self, expr: &AffineExpr, map: &AffineMap, operands: Values<'a>) {
        self.affine(expr, false, Some((operands, map.dims as usize)));
    }

    fn affine_inputs(&mut self, map: &AffineMap) {
        self.enclosed("(", ")", 0..map.dims, |p, dim| write!(p, "d{dim}"));
        if map.symbols > 0 {
            self.enclosed("[", "]", 0..map.symbols, |p, symbol| write!(p, "s{symbol}"));
        }
    }

    fn affine(&mut self, expr: &AffineExpr, tight: bool, inputs: Inputs<'a>) {
        match (expr, inputs) {
            // The sign is an operator here, and no literal is as large as 2^63.
            (AffineExpr::Constant(i64::MIN), _) => write!(self, "({} - 1)", -i64::MAX),
            (AffineExpr::Constant(value), _) => self.int(*value),
            (AffineExpr::Dim(dim), None) => write!(self, "d{dim}"),
            (AffineExpr::Symbol(symbol), None) => write!(self, "s{symbol}"),
            (AffineExpr::Dim(dim), Some((values, _))) => self.list(values.get(*dim as usize), Self::value),
            (AffineExpr::Symbol(symbol), Some((values, dims))) => {
                self.enclosed("symbol(", ")", values.get(dims + *symbol as usize), Self::value);
            }
            (AffineExpr::Binary(op, sides), _) => {
                self.text(if tight { "(" } else { "" });
                match op {
                    AffineOp::Add => self.affine_sum(sides, inputs),
                    AffineOp::Mul if sides[1].as_constant() == Some(-1) => {
                        self.text("-");
                        self.affine(&sides[0], true, inputs);
                    }
                    AffineOp::Mul => self.affine_operands(" * ", sides, inputs),
                    AffineOp::Mod => self.affine_operands(" mod ", sides, inputs),
                    AffineOp::FloorDiv => self.affine_operands(" floordiv ", sides, inputs),
                    AffineOp::CeilDiv => self.affine_operands(" ceildiv ", sides, inputs),
                }
                self.text(if tight { ")" } else { "" });
            }
        }
    }

    fn affine_operands(&mut self, operator: &str, sides: &[AffineExpr; 2], inputs: Inputs<'a>) {
        self.joined(operator, sides, |p, side| p.affine(side, true, inputs));
    }

    /// Adding something negative is shown as a subtraction.
    fn affine_sum(&mut self, [lhs, rhs]: &[AffineExpr; 2], inputs: Inputs<'a>) {
        const NEGATABLE: i64 = i64::MIN + 1;
        self.affine(lhs, false, inputs);
        match (rhs.as_constant(), rhs.as_constant_operation()) {
            (Some(value @ NEGATABLE..0), _) => write!(self, " - {}", -value),
            (_, Some((AffineOp::Mul, term, -1))) => {
                self.text(" - ");
                self.affine(term, matches!(term, AffineExpr::Binary(AffineOp::Add, _)), inputs);
            }
            (_, Some((AffineOp::Mul, term, factor @ NEGATABLE..0))) => {
                self.text(" - ");
                self.affine(term, true, inputs);
                write!(self, " * {}", -factor);
            }
            _ => {
                self.text(" + ");
                self.affine(rhs, false, inputs);
            }
        }
    }
}
