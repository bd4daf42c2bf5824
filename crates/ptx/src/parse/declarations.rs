//! The declarations of variables and of functions.

use lowtide_ir::{Loc, Result, ensure, limits};

use super::{Parser, literal_bits};
use crate::lex::Token;
use crate::syntax::{Kind, Variable};
use crate::{MOST_PARAMETER_BYTES, MOST_VARIABLE_BYTES};

/// A function, from its name to its body.
pub struct Signature<'t> {
    pub name: &'t str,
    pub loc: Loc,
    pub parameters: Vec<Variable<'t>>,
    /// Such as `.maxntid`, each with its numbers.
    pub directives: Vec<(&'t str, Vec<u64>)>,
}

impl<'t> Parser<'_, 't> {
    /// What follows the state space of a declaration, up to the name.
    pub fn declaration(&mut self, space: &'t str) -> Result<Variable<'t>> {
        let mut kind = None;
        let mut alignment = 1;
        let mut is_pointer = false;
        let mut count = None;
        while let Token::Word(words) = self.lexer.token
            && words.starts_with('.')
        {
            self.lexer.advance();
            for word in words.split('.') {
                match word {
                    // After `.ptr` it is the alignment of what is pointed at.
                    "align" if is_pointer => _ = self.integer()?,
                    "align" => alignment = self.integer()?,
                    "ptr" => is_pointer = true,
                    "texref" | "samplerref" | "surfref" => kind = Kind::named(self.cx, "b64"),
                    "v2" | "v4" | "v8" => count = word[1..].parse().ok(),
                    _ => kind = kind.or(Kind::named(self.cx, word)),
                }
            }
        }
        let loc = self.loc();
        let kind = kind.ok_or_else(|| self.expected("a type"))?;
        ensure!(alignment.is_power_of_two() && alignment < 1 << 31, loc, "{alignment} is no alignment");
        let natural = count.unwrap_or(1) * u64::from(kind.bits / 8);
        let alignment = alignment.max(natural);
        Ok(Variable { name: "", loc, space, kind, alignment, count, is_pointer, bytes: Vec::new() })
    }

    /// The name, the sizes and the values of a variable.
    pub fn declarator(&mut self, like: &Variable<'t>) -> Result<Variable<'t>> {
        let mut variable = Variable { loc: self.loc(), name: self.word()?, bytes: Vec::new(), ..*like };
        while self.lexer.eat('[') {
            let size = if self.lexer.token == Token::Mark(']') { 0 } else { self.integer()? };
            variable.count = Some(variable.count.unwrap_or(1).saturating_mul(size));
            self.expect(']')?;
        }
        let has_values = self.lexer.eat('=');
        while has_values && self.lexer.token != Token::Mark(';') {
            if !['{', '}', ','].into_iter().any(|mark| self.lexer.eat(mark)) {
                let bits = literal_bits(&self.literal()?, variable.kind.ty, self.cx);
                variable.bytes.extend(bits.to_le_bytes().into_iter().take(variable.kind.bits as usize / 8));
            }
        }
        if has_values && variable.count == Some(0) {
            variable.count = Some(variable.bytes.len() as u64 * 8 / u64::from(variable.kind.bits));
        }
        let limit = match variable.space {
            "param" => MOST_PARAMETER_BYTES,
            _ if has_values => limits::INITIALIZER_BYTES,
            _ => MOST_VARIABLE_BYTES,
        };
        ensure!(variable.size() <= limit, variable.loc, "this has more than the limit of {limit} bytes");
        ensure!(
            variable.space != "param" || variable.size() > 0,
            variable.loc,
            "this parameter has no bytes"
        );
        ensure!(
            variable.bytes.len() as u64 <= variable.size(),
            variable.loc,
            "this has more values than room"
        );
        Ok(variable)
    }

    fn parameters(&mut self) -> Result<Vec<Variable<'t>>> {
        let mut parameters = Vec::new();
        let is_listed = self.lexer.eat('(');
        while is_listed && !self.lexer.eat(')') {
            if !matches!(self.lexer.token, Token::Word(".param" | ".reg")) {
                return Err(self.expected("'.param'"));
            }
            let space = self.word()?;
            let like = self.declaration(&space[1..])?;
            parameters.push(self.declarator(&like)?);
            self.lexer.eat(',');
        }
        Ok(parameters)
    }

    /// What comes before a function's name.
    pub fn results(&mut self) -> Result<Vec<Variable<'t>>> {
        if self.lexer.token == Token::Word(".attribute") {
            self.lexer.advance();
            self.lexer.skip_parentheses();
        }
        self.parameters()
    }

    pub fn signature(&mut self) -> Result<Signature<'t>> {
        let loc = self.loc();
        let name = self.word()?;
        let parameters = self.parameters()?;
        let mut directives = Vec::new();
        while let Token::Word(directive) = self.lexer.token {
            self.lexer.advance();
            if directive == ".pragma" {
                self.lexer.skip_statement();
            }
            let mut numbers = Vec::new();
            while let Token::Number(_) = self.lexer.token {
                numbers.push(self.integer()?);
                self.lexer.eat(',');
            }
            directives.push((directive, numbers));
        }
        Ok(Signature { name, loc, parameters, directives })
    }
}
