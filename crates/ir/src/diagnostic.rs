//! Errors in the input, and their rendering as `file:line:col: error:` with the line and a caret.

use std::fmt::{Display, Write};

use crate::{Context, Loc};

pub type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// What is said of the place in the source, after a message that leads with the op's [origin](Loc::origin).
pub const SOURCE_NOTE: &str = "in the input, that is here";

/// Gives a line of a file, by the file's name and the line's number.
pub type Quote<'q> = &'q mut dyn FnMut(&str, u32) -> Option<String>;

/// The most characters of a source line that are shown on each side of the caret.
const EXCERPT_REACH: usize = 120;

/// Boxed, so that a `Result` stays small on the paths that succeed.
#[derive(Clone, Debug)]
pub struct Diagnostic(Box<Parts>);

#[derive(Clone, Debug)]
struct Parts {
    loc: Loc,
    message: String,
    notes: Vec<(Loc, String)>,
    is_missing_tool: bool,
    is_refusal: bool,
}

/// Returns an error at `$at`, which is an op or anything else that has `error`.
#[macro_export]
macro_rules! bail {
    ($at:expr, $($message:tt)+) => {
        return Err($at.error(format_args!($($message)+)))
    };
}

/// Returns an error at `$at` unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $at:expr, $($message:tt)+) => {
        if !$condition {
            $crate::bail!($at, $($message)+);
        }
    };
}

impl Loc {
    #[cold]
    pub fn error(self, message: impl Display) -> Diagnostic {
        Diagnostic(Box::new(Parts {
            loc: self,
            message: message.to_string(),
            notes: Vec::new(),
            is_missing_tool: false,
            is_refusal: false,
        }))
    }
}

impl Diagnostic {
    pub fn note(self, message: impl Display) -> Self {
        self.note_at(Loc::UNKNOWN, message)
    }

    pub fn note_at(mut self, loc: Loc, message: impl Display) -> Self {
        self.0.notes.push((loc, message.to_string()));
        self
    }

    /// Says that the input is sound, and needs something that is not installed.
    pub fn for_missing_tool(mut self) -> Self {
        self.0.is_missing_tool = true;
        self
    }

    pub fn is_missing_tool(&self) -> bool {
        self.0.is_missing_tool
    }

    /// Says that a run stopped at what lowtide or the chip cannot do, and not at a fault of the program.
    pub fn for_refusal(mut self) -> Self {
        self.0.is_refusal = true;
        self
    }

    pub fn is_refusal(&self) -> bool {
        self.0.is_refusal
    }

    pub fn loc(&self) -> Loc {
        self.0.loc
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub fn notes(&self) -> &[(Loc, String)] {
        &self.0.notes
    }

    pub fn render(&self, cx: &Context) -> String {
        self.render_quoting(cx, &mut |_, _| None)
    }

    /// Also shows the line of each [origin](Loc::origin) that `quote` has.
    pub fn render_quoting(&self, cx: &Context, quote: Quote<'_>) -> String {
        let mut text = String::new();
        if self.loc().text_offset(cx).is_none() && self.loc().origin(cx).is_none() {
            let _ = write!(text, "{}: ", cx.source.name);
        }
        render_entry(&mut text, cx, self.loc(), "error", self.message(), quote);
        for (loc, note) in self.notes() {
            render_entry(&mut text, cx, *loc, "note", note, quote);
        }
        text
    }
}

fn render_entry(text: &mut String, cx: &Context, loc: Loc, severity: &str, message: &str, quote: Quote<'_>) {
    let message = printable(message);
    match (loc.origin(cx), loc.text_offset(cx)) {
        (Some((file, line, column)), offset) => {
            let _ = writeln!(text, "{}:{line}:{column}: {severity}: {message}", printable(&file));
            quote(&file, line).into_iter().for_each(|line| render_line(text, &line, column));
            offset.into_iter().for_each(|offset| render_excerpt(text, cx, offset, "note", SOURCE_NOTE));
        }
        (None, Some(offset)) => render_excerpt(text, cx, offset, severity, &message),
        (None, None) => _ = writeln!(text, "{severity}: {message}"),
    }
}

fn render_excerpt(text: &mut String, cx: &Context, offset: u32, severity: &str, message: &str) {
    let (line, column) = cx.source.position(offset);
    let _ = writeln!(text, "{}:{line}:{column}: {severity}: {message}", cx.source.name);
    render_line(text, cx.source.line(line), column);
}

fn render_line(text: &mut String, line: &str, column: u32) {
    let (before, after) = line.split_at(line.floor_char_boundary(column.saturating_sub(1) as usize));
    let before = printable(&before[before.ceil_char_boundary(before.len().saturating_sub(EXCERPT_REACH))..]);
    let after = printable(&after[..after.floor_char_boundary(EXCERPT_REACH)]);
    let indent: String = before.chars().map(|c| if c == '\t' { c } else { ' ' }).collect();
    let _ = writeln!(text, "{before}{after}\n{indent}^");
}

/// Control characters from the input must not reach a terminal, or start a line of their own.
fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() && c != '\t' {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}
