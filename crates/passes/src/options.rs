//! The options of a pass: how they are declared, and read from text such as `chip=gfx942 O=2 fast`.

use lowtide_syntax::nearest;

use crate::Pass;

#[derive(Clone, Copy)]
pub struct PassOption {
    pub name: &'static str,
    pub kind: OptionKind,
    /// As it would be written.
    pub default: &'static str,
    pub help: &'static str,
    /// Only the default is supported. The option is there because upstream prints pipelines with all of theirs.
    pub is_fixed: bool,
}

#[derive(Clone, Copy)]
pub enum OptionKind {
    Flag,
    /// The lowest and the highest that are allowed.
    Number(i64, i64),
    Text,
    /// Items with commas between.
    List,
    OneOf(&'static [&'static str]),
}

impl PassOption {
    /// Off unless it is given.
    pub const fn flag(name: &'static str, help: &'static str) -> Self {
        Self { name, kind: OptionKind::Flag, default: "false", help, is_fixed: false }
    }

    pub const fn number(
        name: &'static str,
        lowest: i64,
        highest: i64,
        default: &'static str,
        help: &'static str,
    ) -> Self {
        Self { name, kind: OptionKind::Number(lowest, highest), default, help, is_fixed: false }
    }

    pub const fn text(name: &'static str, default: &'static str, help: &'static str) -> Self {
        Self { name, kind: OptionKind::Text, default, help, is_fixed: false }
    }

    pub const fn list(name: &'static str, help: &'static str) -> Self {
        Self { name, kind: OptionKind::List, default: "", help, is_fixed: false }
    }

    /// The first word is the default.
    pub const fn one_of(name: &'static str, words: &'static [&'static str], help: &'static str) -> Self {
        Self { name, kind: OptionKind::OneOf(words), default: words[0], help, is_fixed: false }
    }

    pub const fn or(self, default: &'static str) -> Self {
        Self { default, ..self }
    }

    pub const fn fixed(self) -> Self {
        Self { is_fixed: true, ..self }
    }

    fn is_default(&self, text: &str) -> bool {
        match self.kind {
            OptionKind::Flag => OptionKind::truth(text) == OptionKind::truth(self.default),
            _ => text == self.default,
        }
    }
}

impl OptionKind {
    /// Reads the spellings of true and false that LLVM's tools take. No value at all is true.
    pub fn truth(text: &str) -> Option<bool> {
        match text {
            "" | "1" | "true" | "True" | "TRUE" => Some(true),
            "0" | "false" | "False" | "FALSE" => Some(false),
            _ => None,
        }
    }

    pub fn accepts(self, text: &str) -> bool {
        match self {
            Self::Flag => Self::truth(text).is_some(),
            Self::Number(lowest, highest) => {
                text.parse().is_ok_and(|number| (lowest..=highest).contains(&number))
            }
            Self::Text | Self::List => true,
            Self::OneOf(words) => words.contains(&text),
        }
    }

    /// Follows "must be" in a message.
    pub fn describe(self) -> String {
        match self {
            Self::Flag => "true or false".into(),
            Self::Number(lowest, i64::MAX) => format!("a number from {lowest} up"),
            Self::Number(lowest, highest) => format!("a number from {lowest} to {highest}"),
            Self::Text => "text".into(),
            Self::List => "a list".into(),
            Self::OneOf(words) => format!("one of: {}", words.join(", ")),
        }
    }
}

/// The options that one use of a pass is given, already checked. Asking for one that it lacks is a bug.
pub struct Options {
    declared: &'static [PassOption],
    given: Vec<(&'static str, String)>,
}

impl Options {
    pub fn parse(pass: &Pass, text: &str) -> Result<Self, String> {
        let mut given = Vec::new();
        for entry in
            split_outside_brackets(text, char::is_whitespace)?.into_iter().filter(|entry| !entry.is_empty())
        {
            let (name, value) = entry.split_once('=').unwrap_or((entry, ""));
            let Some(option) = pass.options.iter().find(|option| option.name == name) else {
                return Err(unknown_option(pass, name));
            };
            let value = unwrap(value);
            if !option.kind.accepts(value) {
                let wanted = option.kind.describe();
                return Err(format!(
                    "the option '{name}' of '{}' must be {wanted}, not '{value}'",
                    pass.name
                ));
            }
            if option.is_fixed && !option.is_default(value) {
                return Err(format!(
                    "the option '{name}' of '{}' is supported only as {}",
                    pass.name, option.default
                ));
            }
            given.push((option.name, value.to_owned()));
        }
        Ok(Self { declared: pass.options, given })
    }

    pub fn is_given(&self, name: &str) -> bool {
        self.given.iter().any(|given| given.0 == name)
    }

    pub fn text(&self, name: &str) -> &str {
        let declared =
            self.declared.iter().find(|option| option.name == name).expect("the pass declares the option");
        self.given.iter().rfind(|given| given.0 == name).map_or(declared.default, |given| &given.1)
    }

    pub fn flag(&self, name: &str) -> bool {
        OptionKind::truth(self.text(name)) == Some(true)
    }

    pub fn number(&self, name: &str) -> i64 {
        self.text(name).parse().expect("numbers are checked when they are read")
    }

    /// The items of every use of the option.
    pub fn list(&self, name: &str) -> Vec<&str> {
        let uses = self.given.iter().filter(|given| given.0 == name);
        let items = uses.flat_map(|given| split_outside_brackets(&given.1, |c| c == ',').unwrap_or_default());
        items.map(|item| unwrap(item.trim())).filter(|item| !item.is_empty()).collect()
    }
}

fn unknown_option(pass: &Pass, name: &str) -> String {
    let names: Vec<_> = pass.options.iter().map(|option| option.name).collect();
    let hint = match nearest(name, names.iter().copied()) {
        Some(known) => format!("did you mean '{known}'?"),
        None if names.is_empty() => "it has none".into(),
        None => format!("it has: {}", names.join(", ")),
    };
    format!("the pass '{}' has no option '{name}'; {hint}", pass.name)
}

/// Takes off the quotes or braces that let a value hold spaces.
fn unwrap(value: &str) -> &str {
    let inside = |(open, close)| value.strip_prefix(open)?.strip_suffix(close);
    [('{', '}'), ('"', '"'), ('\'', '\'')].into_iter().find_map(inside).unwrap_or(value)
}

/// Splits at each separator that is outside all quotes, braces and parentheses.
pub(crate) fn split_outside_brackets(
    text: &str,
    is_separator: fn(char) -> bool,
) -> Result<Vec<&str>, String> {
    let mut parts = Vec::new();
    let mut start = 0;
    let mut closers = Vec::new();
    for (at, c) in text.char_indices() {
        match (c, closers.last()) {
            (_, Some(&closer)) if c == closer => drop(closers.pop()),
            (_, Some('"' | '\'')) => {}
            ('"' | '\'', _) => closers.push(c),
            ('{', _) => closers.push('}'),
            ('(', _) => closers.push(')'),
            ('}' | ')', _) => return Err(format!("there is a stray '{c}' in '{text}'")),
            (_, None) if is_separator(c) => {
                parts.push(&text[start..at]);
                start = at + c.len_utf8();
            }
            _ => {}
        }
    }
    parts.push(&text[start..]);
    closers.last().map_or(Ok(parts), |closer| Err(format!("a closing {closer} is missing in '{text}'")))
}
