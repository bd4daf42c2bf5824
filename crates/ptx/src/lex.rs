//! PTX's tokens. A word runs on through dots and `::`, so an instruction's whole name is one.

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Token<'t> {
    Word(&'t str),
    Number(&'t str),
    Text(&'t str),
    Mark(char),
    End,
}

#[derive(Clone)]
pub struct Lexer<'t> {
    text: &'t str,
    pub token: Token<'t>,
    /// Where the token starts, and its line and column from 1.
    pub offset: usize,
    pub line: u32,
    line_start: usize,
    end: usize,
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'%' | b'.')
}

impl<'t> Lexer<'t> {
    pub fn new(text: &'t str) -> Self {
        let mut lexer = Self { text, token: Token::End, offset: 0, line: 1, line_start: 0, end: 0 };
        lexer.advance();
        lexer
    }

    pub fn column(&self) -> u32 {
        (self.offset - self.line_start + 1) as u32
    }

    /// Gives the token that was current.
    pub fn advance(&mut self) -> Token<'t> {
        self.skip_blanks();
        let rest = &self.text[self.offset..];
        let bytes = rest.as_bytes();
        let mut length = 0;
        let next = match bytes.first() {
            None => Token::End,
            Some(b'"') => {
                let text = rest[1..].split(['"', '\n']).next().unwrap_or_default();
                length = 1 + text.len() + usize::from(rest[1 + text.len()..].starts_with('"'));
                Token::Text(text)
            }
            Some(&first) if is_in_word(first) => {
                let is_number = first.is_ascii_digit();
                let is_decimal = is_number && !bytes.get(1).is_some_and(|byte| b"xXfFdD".contains(byte));
                loop {
                    length += match bytes[length..] {
                        [b'e' | b'E', b'+' | b'-', ..] if is_decimal => 2,
                        [b':', b':', ..] => 2,
                        [byte, ..] if is_in_word(byte) => 1,
                        _ => break,
                    };
                }
                if is_number { Token::Number(&rest[..length]) } else { Token::Word(&rest[..length]) }
            }
            Some(_) => {
                let mark = rest.chars().next().unwrap_or_default();
                length = mark.len_utf8();
                Token::Mark(mark)
            }
        };
        self.end = self.offset + length;
        std::mem::replace(&mut self.token, next)
    }

    fn skip_blanks(&mut self) {
        let mut rest = &self.text[self.end..];
        loop {
            rest =
                rest.trim_start_matches(|c: char| c.is_ascii_whitespace() || matches!(c, '\0' | '\u{feff}'));
            rest = match (rest.strip_prefix("//"), rest.strip_prefix("/*")) {
                (Some(comment), _) => comment.find(['\n', '\r']).map_or("", |end| &comment[end..]),
                (_, Some(comment)) => comment.split_once("*/").map_or("", |(_, after)| after),
                _ => break,
            };
        }
        self.offset = self.text.len() - rest.len();
        for (at, _) in self.text[self.end..self.offset].match_indices(['\n', '\r']) {
            self.line += u32::from(!self.text[self.end + at..].starts_with("\r\n"));
            self.line_start = self.end + at + 1;
        }
    }

    pub fn eat(&mut self, mark: char) -> bool {
        let is_there = self.token == Token::Mark(mark);
        if is_there {
            self.advance();
        }
        is_there
    }

    pub fn skip_statement(&mut self) {
        while !matches!(self.advance(), Token::Mark(';') | Token::End) {}
    }

    /// Skips a list in parentheses, if one starts here.
    pub fn skip_parentheses(&mut self) {
        let mut depth = usize::from(self.eat('('));
        while depth > 0 {
            match self.advance() {
                Token::Mark('(') => depth += 1,
                Token::Mark(')') => depth -= 1,
                Token::End => return,
                _ => {}
            }
        }
    }

    /// For the directives that have no semicolon.
    pub fn skip_line(&mut self, line: u32) {
        while self.line == line && self.token != Token::End {
            self.advance();
        }
    }
}

/// The names in a text: of instructions, directives, registers and symbols.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let mut lexer = Lexer::new(text);
    let tokens = std::iter::from_fn(move || Some(lexer.advance()).filter(|&token| token != Token::End));
    tokens.filter_map(|token| if let Token::Word(word) = token { Some(word) } else { None })
}

#[test]
fn a_label_ends_at_one_colon_and_a_name_runs_through_two() {
    let mut lexer = Lexer::new("L1: /* a\n */ st.shared::cta.b32 [%r1+-4], 1.5e-3; // end");
    let tokens: Vec<_> =
        std::iter::from_fn(|| Some(lexer.advance()).filter(|&token| token != Token::End)).collect();
    assert_eq!(tokens[..3], [Token::Word("L1"), Token::Mark(':'), Token::Word("st.shared::cta.b32")]);
    assert_eq!((tokens[10], tokens.len(), lexer.line), (Token::Number("1.5e-3"), 12, 2));
}
