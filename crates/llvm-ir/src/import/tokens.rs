//! The tokens of LLVM IR text, and the ways to step through them.

use std::borrow::Cow;
use std::fmt::Display;
use std::ops::Range;

use lowtide_ir::{Diagnostic, Loc, Result, bail, ensure, limits};

use super::Importer;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Kind {
    Word,
    Number,
    String,
    /// A word, a number or a string that a colon follows.
    Label,
    /// A name after this one of `%@!#$`.
    Name(u8),
    Punctuation(u8),
    End,
}

#[derive(Clone, Copy)]
pub struct Token<'t> {
    pub kind: Kind,
    /// Without quotes, sigil or colon, but with its escapes.
    pub text: &'t str,
    pub loc: Loc,
}

pub fn tokenize(source: &str, range: Range<usize>) -> Result<Vec<Token<'_>>> {
    let bytes = &source.as_bytes()[..range.end];
    let mut at = range.start;
    let mut tokens = Vec::new();
    let run = |from: usize, test: &dyn Fn(u8) -> bool| {
        from + bytes[from..].iter().take_while(|&&byte| test(byte)).count()
    };
    let in_name = |byte: u8| byte.is_ascii_alphanumeric() || b"-$._+".contains(&byte);
    while let Some(&first) = bytes.get(at) {
        let loc = Loc::at(at);
        let next = bytes.get(at + 1).copied().unwrap_or_default();
        let has_sigil = b"%@#$!".contains(&first) && (in_name(next) || (next == b'"' && first != b'!'));
        let start = at + usize::from(has_sigil);
        let (mut kind, text) = match bytes[start] {
            b';' => {
                at = run(at, &|byte| !matches!(byte, b'\n' | b'\r'));
                continue;
            }
            byte if byte.is_ascii_whitespace() => {
                at += 1;
                continue;
            }
            b'"' => {
                at = run(start + 1, &|byte| byte != b'"') + 1;
                ensure!(at <= bytes.len(), loc, "this string has no closing quote");
                (Kind::String, &source[start + 1..at - 1])
            }
            byte if in_name(byte) => {
                at = run(start, &in_name);
                (
                    if byte.is_ascii_digit() || byte == b'-' || byte == b'+' {
                        Kind::Number
                    } else {
                        Kind::Word
                    },
                    &source[start..at],
                )
            }
            byte if byte.is_ascii_punctuation() => {
                at += 1;
                (Kind::Punctuation(byte), &source[start..at])
            }
            _ => {
                let code = source[start..].chars().next().map_or(0, u32::from);
                bail!(loc, "the character U+{code:04X} can be only in a string or a comment")
            }
        };
        if has_sigil {
            kind = Kind::Name(first);
        } else if bytes.get(at) == Some(&b':') && !matches!(kind, Kind::Punctuation(_)) {
            (kind, at) = (Kind::Label, at + 1);
        }
        tokens.push(Token { kind, text, loc });
    }
    tokens.push(Token { kind: Kind::End, text: "", loc: Loc::at(range.end) });
    Ok(tokens)
}

/// `\\` is a backslash, and `\` with two hex digits is that byte.
pub fn unescape(text: &str) -> Cow<'_, [u8]> {
    if !text.contains('\\') {
        return text.as_bytes().into();
    }
    let mut bytes = Vec::new();
    let mut rest = text.as_bytes();
    while let Some(&first) = rest.first() {
        let digit = |at: usize| char::from(*rest.get(at)?).to_digit(16);
        let (byte, length) = match (first, digit(1).zip(digit(2))) {
            (b'\\', Some((high, low))) => ((high * 16 + low) as u8, 3),
            (b'\\', None) if rest.get(1) == Some(&b'\\') => (first, 2),
            _ => (first, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
    bytes.into()
}

impl<'t> Importer<'t> {
    pub fn peek_at(&self, ahead: usize) -> Token<'t> {
        self.tokens[(self.position + ahead).min(self.tokens.len() - 1)]
    }

    pub fn peek(&self) -> Token<'t> {
        self.peek_at(0)
    }

    /// The next token if it is a word, or else nothing.
    pub fn peek_word(&self) -> &'t str {
        if self.peek().kind == Kind::Word { self.peek().text } else { "" }
    }

    pub fn advance(&mut self) -> Token<'t> {
        let token = self.peek();
        self.position += 1;
        token
    }

    pub fn error(&self, message: impl Display) -> Diagnostic {
        self.peek().loc.error(message)
    }

    pub fn at(&self, punctuation: u8) -> bool {
        self.peek().kind == Kind::Punctuation(punctuation)
    }

    pub fn eat_kind(&mut self, kind: Kind) -> Option<&'t str> {
        (self.peek().kind == kind).then(|| self.advance().text)
    }

    pub fn eat(&mut self, punctuation: u8) -> bool {
        self.eat_kind(Kind::Punctuation(punctuation)).is_some()
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        self.eat_known(|found| (found == word).then_some(())).is_some()
    }

    /// Takes the next word if `known` makes something of it.
    pub fn eat_known<T>(&mut self, known: impl FnOnce(&'t str) -> Option<T>) -> Option<T> {
        let found = Some(self.peek_word()).filter(|word| !word.is_empty()).and_then(known);
        self.position += usize::from(found.is_some());
        found
    }

    /// Takes a comma and a word together, or neither.
    pub fn eat_clause(&mut self, word: &str) -> bool {
        let found = self.at(b',') && self.peek_at(1).kind == Kind::Word && self.peek_at(1).text == word;
        self.position += 2 * usize::from(found);
        found
    }

    pub fn expect(&mut self, punctuation: u8) -> Result<()> {
        ensure!(self.eat(punctuation), self, "expected '{}'", punctuation as char);
        Ok(())
    }

    pub fn expect_word(&mut self, word: &str) -> Result<()> {
        ensure!(self.eat_word(word), self, "expected '{word}'");
        Ok(())
    }

    pub fn take(&mut self, kind: Kind, what: &str) -> Result<&'t str> {
        self.eat_kind(kind).ok_or_else(|| self.error(format_args!("expected {what}")))
    }

    pub fn string(&mut self) -> Result<lowtide_ir::Attr> {
        Ok(self.cx.string(unescape(self.take(Kind::String, "a string")?)))
    }

    pub fn number<T: std::str::FromStr>(&mut self) -> Result<T> {
        let loc = self.peek().loc;
        self.take(Kind::Number, "a number")?.parse().map_err(|_| loc.error("this number is out of range"))
    }

    pub fn parenthesized<T>(&mut self, inside: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect(b'(')?;
        let found = inside(self)?;
        self.expect(b')').map(|()| found)
    }

    /// Items with commas between, up to and with the closing bracket.
    pub fn list<T>(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() {
                self.expect(b',')?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Skips one token, or a bracket with all that is in it.
    pub fn skip(&mut self) {
        let mut depth = 0;
        loop {
            match self.advance().kind {
                Kind::Punctuation(b'(' | b'[' | b'{') => depth += 1,
                Kind::Punctuation(b')' | b']' | b'}') => depth -= 1,
                Kind::End => return,
                _ => {}
            }
            if depth <= 0 {
                return;
            }
        }
    }

    /// Reads something that is written elsewhere, then comes back.
    pub fn elsewhere<T>(&mut self, position: usize, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let here = std::mem::replace(&mut self.position, position);
        let found = self.nested(read);
        self.position = here;
        found
    }

    /// Any function that can call itself must go through this.
    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.reach(1)?;
        self.depth += 1;
        let found = read(self);
        self.depth -= 1;
        found
    }

    /// Also gives the levels that `read` went down, for [`Self::reach`] wherever its result is used again.
    pub fn measured<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, u32)> {
        let outer = std::mem::replace(&mut self.deepest, self.depth);
        let found = read(self)?;
        let levels = self.deepest - self.depth;
        self.deepest = self.deepest.max(outer);
        Ok((found, levels))
    }

    pub fn reach(&mut self, levels: u32) -> Result<()> {
        let depth = self.depth + levels;
        let limit = limits::NESTING;
        ensure!(depth <= limit, self, "this is nested more deeply than the limit of {limit} levels");
        self.deepest = self.deepest.max(depth);
        Ok(())
    }
}
