//! Splitting AMD assembly into labels and instructions.

pub enum Line<'t> {
    Label(&'t str),
    Instruction(Statement<'t>),
}

pub struct Statement<'t> {
    /// Without the suffix that chooses an encoding.
    pub name: &'t str,
    /// All that follows the name.
    pub rest: &'t str,
}

/// A `;` starts a comment, as `//` does.
pub fn lines(text: &str) -> Vec<Line<'_>> {
    let mut lines = Vec::new();
    for line in text.lines() {
        let end = [line.find(';'), line.find("//")].into_iter().flatten().min();
        let mut line = line[..end.unwrap_or(line.len())].trim();
        while !line.is_empty() {
            let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
            line = rest.trim_start();
            match word.strip_suffix(':') {
                Some(label) => lines.push(Line::Label(label)),
                None => {
                    let name = ["_e32", "_e64", "_sdwa"].iter().find_map(|suffix| word.strip_suffix(suffix));
                    let rest = std::mem::take(&mut line);
                    lines.push(Line::Instruction(Statement { name: name.unwrap_or(word), rest }));
                }
            }
        }
    }
    lines
}

impl<'t> Statement<'t> {
    /// The operands, and then the modifiers.
    pub fn words(&self) -> impl Iterator<Item = &'t str> + use<'t> {
        self.rest.split([' ', '\t', ',']).filter(|word| !word.is_empty())
    }

    pub fn has(&self, flag: &str) -> bool {
        self.words().any(|word| word == flag)
    }

    /// What follows the colon of a modifier such as `offset:16`.
    pub fn modifier(&self, name: &str) -> Option<&'t str> {
        self.words().find_map(|word| word.strip_prefix(name)?.strip_prefix(':'))
    }

    /// What is between the brackets of a term such as `vmcnt(0)`.
    pub fn bracketed(&self, name: &str) -> Option<&'t str> {
        let (_, rest) = self.rest.split_once(name)?;
        Some(rest.trim_start().strip_prefix('(')?.split_once(')')?.0.trim())
    }
}

pub fn integer(word: &str) -> Option<u64> {
    let (is_negative, digits) = word.strip_prefix('-').map_or((false, word), |digits| (true, digits));
    let size = match digits.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok()?,
        None => digits.parse().ok()?,
    };
    Some(if is_negative { size.wrapping_neg() } else { size })
}

#[test]
fn labels_comments_and_modifiers_are_told_apart() {
    let lines = lines("  s_waitcnt vmcnt( 3 ) ; s_barrier\n\n1: v_mov_b32_e32 $0, -0x10 offset:8 // x\n2:");
    let [Line::Instruction(wait), Line::Label("1"), Line::Instruction(mov), Line::Label("2")] = &lines[..]
    else {
        panic!("there are {} lines", lines.len())
    };
    assert_eq!(wait.bracketed("vmcnt"), Some("3"));
    assert_eq!((mov.name, mov.modifier("offset")), ("v_mov_b32", Some("8")));
    assert_eq!(mov.words().nth(1).and_then(integer), Some(-16i64 as u64));
}
