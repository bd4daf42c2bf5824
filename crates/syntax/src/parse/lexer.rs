//! Punctuation, words, strings and lists.

use std::borrow::Cow;
use std::fmt::Display;

use lowtide_ir::{Diagnostic, Loc, Name, Result, bail};

use super::Parser;

const WORD: u8 = 1;
const NAME: u8 = 2;
const DIGIT: u8 = 4;
const GAP: u8 = 8;

/// For each byte, whether it may go on a bare word, the name after a sigil or a number, or start a gap.
static CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0;
    while byte < 128 {
        classes[byte] = match byte as u8 {
            b'0'..=b'9' => WORD | NAME | DIGIT,
            b' ' | b'\n' | b'\t' | b'\r' | b'/' => GAP,
            b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' | b'.' => WORD | NAME,
            b'-' => NAME,
            _ => 0,
        };
        byte += 1;
    }
    classes
};

/// A place to go back to with [`Parser::rewind`].
#[derive(Clone, Copy)]
pub struct Mark(pub(super) usize, pub(super) usize);

impl<'c> Parser<'c> {
    #[inline]
    pub(super) fn rest(&self) -> &'c [u8] {
        &self.text.as_bytes()[self.position..]
    }

    /// The first byte of the next token, or 0 at the end.
    #[inline]
    pub fn peek(&self) -> u8 {
        self.peek_at(0)
    }

    #[inline]
    pub fn peek_at(&self, ahead: usize) -> u8 {
        self.text.as_bytes().get(self.position + ahead).copied().unwrap_or(0)
    }

    /// Consumes `length` bytes, and the space and comments after them.
    #[inline(always)]
    pub(super) fn advance(&mut self, length: usize) {
        let bytes = self.text.as_bytes();
        let end = self.position + length;
        let next = end + usize::from(bytes.get(end) == Some(&b' '));
        (self.position, self.last_end) = (next, end);
        if bytes.get(next).is_some_and(|&byte| CLASSES[usize::from(byte)] & GAP != 0) {
            self.skip_gap();
        }
    }

    #[inline(never)]
    fn skip_gap(&mut self) {
        let mut rest = self.rest();
        loop {
            rest = match rest {
                [b'\n', b' ', b' ', b' ', b' ', rest @ ..] | [b' ', b' ', rest @ ..] => rest,
                [b' ' | b'\n' | b'\t' | b'\r', rest @ ..] => rest,
                [b'/', b'/', ..] => &rest[memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())..],
                _ => break,
            };
        }
        self.position = self.text.len() - rest.len();
    }

    #[inline(always)]
    pub(super) fn take(&mut self, length: usize) -> &'c str {
        let token = &self.text[self.position..self.position + length];
        self.advance(length);
        token
    }

    /// The number of bytes from `start` on that pass the test.
    #[inline]
    pub(super) fn run(&self, start: usize, test: impl Fn(u8) -> bool) -> usize {
        let bytes = self.text.as_bytes().get(self.position + start..).unwrap_or_default();
        bytes.iter().position(|&byte| !test(byte)).unwrap_or(bytes.len())
    }

    /// Whether the next token follows the last with no space between.
    pub fn is_adjacent(&self) -> bool {
        self.position == self.last_end
    }

    #[inline]
    pub(super) fn word_ends_after(&self, length: usize) -> bool {
        CLASSES[usize::from(self.peek_at(length))] & WORD == 0
    }

    /// Whether `text` comes next, and is not the start of a longer name.
    #[inline]
    pub(super) fn at_whole(&self, text: &str) -> bool {
        let ends = text.ends_with('>') || CLASSES[usize::from(self.peek_at(text.len()))] & NAME == 0;
        let last = text.len() - 1;
        ends && self.peek_at(last) == text.as_bytes()[last] && self.rest().starts_with(text.as_bytes())
    }

    #[inline]
    pub fn mark(&self) -> Mark {
        Mark(self.position, self.last_end)
    }

    #[inline]
    pub fn rewind(&mut self, mark: Mark) {
        Mark(self.position, self.last_end) = mark;
    }

    #[inline]
    pub fn loc(&self) -> Loc {
        Loc::at(self.position)
    }

    /// An error at the next token.
    pub fn error(&self, message: impl Display) -> Diagnostic {
        self.loc().error(message)
    }

    /// An error where something is missing. If the next token is on a later line, it is not to blame.
    #[cold]
    pub fn expected(&self, what: impl Display) -> Diagnostic {
        let next = self.text[self.position..].chars().next();
        if let Some(stray) = next.filter(|c| !c.is_ascii_graphic()) {
            return self.error(format_args!("expected {what}, found the character U+{:04X}", stray as u32));
        }
        let on_later_line = next.is_none() || self.text[self.last_end..self.position].contains('\n');
        Loc::at(if on_later_line { self.last_end } else { self.position })
            .error(format_args!("expected {what}"))
    }

    #[inline(always)]
    pub fn eat(&mut self, punctuation: u8) -> bool {
        let found = self.peek() == punctuation;
        if found {
            self.advance(1);
        }
        found
    }

    #[inline]
    pub fn expect(&mut self, punctuation: u8) -> Result<()> {
        if self.eat(punctuation) {
            Ok(())
        } else {
            Err(self.expected(format_args!("'{}'", punctuation as char)))
        }
    }

    /// Eats punctuation of several bytes, such as `->` or `...`.
    #[inline]
    pub fn eat_str(&mut self, punctuation: &str) -> bool {
        let found = self.rest().starts_with(punctuation.as_bytes());
        if found {
            self.advance(punctuation.len());
        }
        found
    }

    pub fn expect_str(&mut self, punctuation: &str) -> Result<()> {
        if self.eat_str(punctuation) { Ok(()) } else { Err(self.expected(format_args!("'{punctuation}'"))) }
    }

    /// The bare word that comes next, or an empty string.
    #[inline]
    pub fn peek_keyword(&self) -> &'c str {
        let starts = self.peek().is_ascii_alphabetic() || self.peek() == b'_';
        let length = if starts { self.run(0, |byte| CLASSES[usize::from(byte)] & WORD != 0) } else { 0 };
        &self.text[self.position..self.position + length]
    }

    #[inline]
    pub fn keyword(&mut self) -> Result<&'c str> {
        match self.peek_keyword().len() {
            0 => Err(self.expected("a keyword")),
            length => Ok(self.take(length)),
        }
    }

    #[inline]
    pub fn eat_keyword(&mut self, word: &str) -> bool {
        word.as_bytes().first().is_none_or(|&first| first == self.peek())
            && self.word_ends_after(word.len())
            && self.eat_str(word)
    }

    pub fn expect_keyword(&mut self, word: &str) -> Result<()> {
        if self.eat_keyword(word) { Ok(()) } else { Err(self.expected(format_args!("'{word}'"))) }
    }

    /// The position in `words` of the one that comes next.
    pub fn one_of(&mut self, words: &[&str]) -> Result<usize> {
        let found = words.iter().position(|word| self.eat_keyword(word));
        found.ok_or_else(|| self.expected(format_args!("one of: {}", words.join(", "))))
    }

    /// The length of the name after a sigil: digits only, or a word that may hold dashes.
    #[inline]
    pub(super) fn name_length(&self) -> usize {
        let class = if self.peek_at(1).is_ascii_digit() { DIGIT } else { NAME };
        self.run(1, |byte| CLASSES[usize::from(byte)] & class != 0)
    }

    /// The name after a `%`, `^`, `#` or `!`.
    #[inline(always)]
    pub(super) fn prefixed_name(&mut self, sigil: u8) -> Result<&'c str> {
        match self.name_length() {
            length @ 1.. if self.peek() == sigil => {
                self.position += 1;
                Ok(self.take(length))
            }
            _ => Err(self.expected(format_args!("a name that starts with '{}'", sigil as char))),
        }
    }

    pub fn string(&mut self) -> Result<Cow<'c, [u8]>> {
        if self.peek() != b'"' {
            return Err(self.expected("a string"));
        }
        let body = &self.rest()[1..];
        let mut unescaped = Vec::new();
        let mut start = 0;
        loop {
            let found = memchr::memchr3(b'"', b'\\', b'\n', &body[start..]).map(|length| start + length);
            let Some(end) = found.filter(|&end| body[end] != b'\n') else {
                bail!(self, "this string has no closing quote on its line");
            };
            if body[end] == b'"' && start == 0 {
                self.advance(end + 2);
                return Ok(Cow::Borrowed(&body[..end]));
            }
            unescaped.extend(&body[start..end]);
            let digit = |at: usize| (*body.get(at)? as char).to_digit(16);
            let (byte, length) = match (body[end], body.get(end + 1)) {
                (b'"', _) => {
                    self.advance(end + 2);
                    return Ok(Cow::Owned(unescaped));
                }
                (_, Some(&byte @ (b'"' | b'\\'))) => (byte, 2),
                (_, Some(b'n')) => (b'\n', 2),
                (_, Some(b't')) => (b'\t', 2),
                _ => match digit(end + 1).zip(digit(end + 2)) {
                    Some((high, low)) => ((high << 4 | low) as u8, 3),
                    None => bail!(Loc::at(self.position + 1 + end), "unknown escape in a string"),
                },
            };
            unescaped.push(byte);
            start = end + length;
        }
    }

    /// A string, interned.
    pub fn string_name(&mut self) -> Result<Name> {
        Ok(self.cx.name(self.string()?))
    }

    pub fn keyword_or_string(&mut self) -> Result<Cow<'c, [u8]>> {
        if self.peek() == b'"' { self.string() } else { Ok(self.keyword()?.as_bytes().into()) }
    }

    pub(super) fn hex_string(&mut self) -> Result<Vec<u8>> {
        let loc = self.loc();
        let text = self.string()?;
        let bytes = text.strip_prefix(b"0x").and_then(|digits| hex::decode(digits).ok());
        bytes.ok_or_else(|| loc.error("expected a string of hexadecimal digits that starts with 0x"))
    }

    /// `@name` or `@"name"`.
    pub fn symbol_name(&mut self) -> Result<Name> {
        if self.peek() != b'@' {
            return Err(self.expected("a symbol such as @name"));
        }
        self.position += 1;
        Ok(self.cx.name(self.keyword_or_string()?))
    }

    /// One item or more, with commas between.
    pub fn separated(&mut self, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        loop {
            item(self)?;
            if !self.eat(b',') {
                return Ok(());
            }
        }
    }

    /// Any number of items between brackets, with commas between.
    pub fn list(&mut self, open: u8, close: u8, item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.expect(open)?;
        if self.eat(close) {
            return Ok(());
        }
        self.separated(item)?;
        if self.eat(close) { Ok(()) } else { Err(self.expected(format_args!("',' or '{}'", close as char))) }
    }

    /// Like [`Self::list`], and gathers the items.
    pub fn collect<T, C: Default + Extend<T>>(
        &mut self,
        open: u8,
        close: u8,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<C> {
        let mut items = C::default();
        self.list(open, close, |p| item(p).map(|item| items.extend([item])))?;
        Ok(items)
    }

    pub fn between<T>(
        &mut self,
        open: u8,
        close: u8,
        inner: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.expect(open)?;
        let value = inner(self)?;
        self.expect(close).map(|()| value)
    }

    /// Skips the `<...>` of a type or an attribute that we have no syntax for.
    pub(super) fn skip_angle_brackets(&mut self) -> Result<()> {
        let loc = self.loc();
        let mut closers = Vec::new();
        loop {
            match self.peek() {
                b'"' => {
                    self.string()?;
                    continue;
                }
                b'-' if self.peek_at(1) == b'>' => self.position += 1,
                b'(' => closers.push(b')'),
                open @ (b'<' | b'[' | b'{') => closers.push(open + 2),
                close @ (b'>' | b']' | b'}' | b')') if closers.pop() == Some(close) => {}
                b'>' | b']' | b'}' | b')' | 0 => bail!(loc, "the brackets that start here are not balanced"),
                _ => {}
            }
            self.position += 1;
            if closers.is_empty() {
                self.advance(0);
                return Ok(());
            }
        }
    }
}
