//! Operands and numbers.

use lowtide_ir::{Context, Result, Type, ensure};

use super::Parser;
use crate::DEEPEST;
use crate::lex::Token;
use crate::syntax::Operand;

impl<'t> Parser<'_, 't> {
    pub(super) fn literal(&mut self) -> Result<Operand<'t>> {
        let is_negative = self.lexer.eat('-');
        let Token::Number(text) = self.lexer.token else { return Err(self.expected("a number")) };
        let digits = text.trim_end_matches(['U', 'u']);
        let int = |digits: &str, radix| u64::from_str_radix(digits, radix).ok();
        let parsed = match digits.split_at_checked(2).unwrap_or(("", "")) {
            ("0f" | "0F", hex) => {
                int(hex, 16).map(|bits| Operand::Float(f32::from_bits(bits as u32).into(), Some(bits)))
            }
            ("0d" | "0D", hex) => int(hex, 16).map(|bits| Operand::Float(f64::from_bits(bits), Some(bits))),
            ("0x" | "0X", hex) => int(hex, 16).map(Operand::Int),
            ("0b" | "0B", binary) => int(binary, 2).map(Operand::Int),
            _ if digits.contains(['.', 'e', 'E']) => {
                digits.parse().ok().map(|value| Operand::Float(value, None))
            }
            _ => int(digits, if digits.starts_with('0') { 8 } else { 10 }).map(Operand::Int),
        };
        let parsed = parsed.ok_or_else(|| self.expected("a number of at most 64 bits"))?;
        self.lexer.advance();
        Ok(match parsed {
            Operand::Int(value) if is_negative => Operand::Int(value.wrapping_neg()),
            Operand::Float(value, _) if is_negative => Operand::Float(-value, None),
            parsed => parsed,
        })
    }

    pub(super) fn operands(&mut self, depth: usize) -> Result<Vec<Operand<'t>>> {
        let mut operands = vec![self.operand(depth)?];
        while self.lexer.eat(',') {
            operands.push(self.operand(depth)?);
        }
        Ok(operands)
    }

    pub(super) fn operand(&mut self, depth: usize) -> Result<Operand<'t>> {
        ensure!(depth < DEEPEST, self.loc(), "this PTX nests past the limit of {DEEPEST} deep");
        for (open, close) in [('{', '}'), ('(', ')'), ('[', ']')] {
            if self.lexer.eat(open) {
                let parts = if self.lexer.token == Token::Mark(close) {
                    Vec::new()
                } else {
                    self.operands(depth + 1)?
                };
                self.expect(close)?;
                return Ok(if open == '[' { Operand::Address(parts) } else { Operand::Group(parts) });
            }
        }
        if self.lexer.eat('!') {
            return Ok(Operand::Not(Box::new(self.operand(depth + 1)?)));
        }
        let first = match self.lexer.token {
            Token::Word(name) => {
                self.lexer.advance();
                self.register(name).map_or(Operand::Name(name), Operand::Register)
            }
            Token::Number(_) | Token::Mark('-') => self.literal()?,
            _ => return Err(self.expected("an operand")),
        };
        if self.lexer.eat('|') {
            return Ok(Operand::Pair(Box::new([first, self.operand(depth + 1)?])));
        }
        let mut offset = None;
        while self.lexer.eat('+') || self.lexer.token == Token::Mark('-') {
            offset = Some(self.integer()?.wrapping_add(offset.unwrap_or(0)));
        }
        Ok(match offset {
            Some(offset) => Operand::Sum(Box::new(first), offset),
            None => first,
        })
    }
}

/// What a number is as a scalar of `ty`. One that was written as bits keeps them, unless it is of the other float type.
pub fn literal_bits(literal: &Operand<'_>, ty: Type, cx: &Context) -> u64 {
    match (literal, ty.float_format(cx)) {
        (&Operand::Float(value, Some(bits)), Some(format))
            if value.is_nan() && (bits >> 32 != 0) == (format.width() == 64) =>
        {
            bits
        }
        (&Operand::Float(value, _), Some(format)) => format.encode(value) as u64,
        (&Operand::Float(_, Some(bits)), None) | (&Operand::Int(bits), _) => bits,
        (&Operand::Float(value, None), None) if ty == Type::I64 => value.to_bits(),
        (&Operand::Float(value, None), None) => (value as f32).to_bits().into(),
        _ => 0,
    }
}
