//! Errors, warnings and notes as callers see them, with nothing borrowed from the compilation.

use std::fmt::{self, Display};

use lowtide_ir::{Context, Loc};

/// One message about the input. It displays with its source line and its notes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    severity: Severity,
    message: String,
    location: Option<Location>,
    notes: Vec<Diagnostic>,
    /// Where there is more to show than the fields above.
    rendered: Option<String>,
}

/// How much a [`Diagnostic`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Severity {
    /// The call failed.
    Error,
    /// The call succeeded, but the result may not be what was wanted.
    Warning,
    /// It explains another diagnostic.
    Note,
}

/// A place in a file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    pub(crate) file: String,
    pub(crate) line: u32,
    pub(crate) column: u32,
}

impl Diagnostic {
    /// Whether it is an error, a warning or a note.
    pub fn severity(&self) -> Severity {
        self.severity
    }

    /// The text alone. Its wording may improve in any release.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// `None` if it concerns no one place.
    pub fn location(&self) -> Option<&Location> {
        self.location.as_ref()
    }

    /// Advice, and other places that are involved.
    pub fn notes(&self) -> &[Diagnostic] {
        &self.notes
    }

    pub(crate) fn new(severity: Severity, location: Option<Location>, message: impl Display) -> Self {
        Self { severity, message: message.to_string(), location, notes: Vec::new(), rendered: None }
    }

    /// A warning about a whole input.
    pub(crate) fn warning(file: &str, message: impl Display) -> Self {
        let warning = Self::new(Severity::Warning, None, message);
        Self { rendered: Some(format!("{file}: {warning}")), ..warning }
    }

    pub(crate) fn resolve(cx: &Context, error: &lowtide_ir::Diagnostic) -> Self {
        Self::rendered_as(cx, error, error.render(cx))
    }

    pub(crate) fn rendered_as(cx: &Context, error: &lowtide_ir::Diagnostic, text: String) -> Self {
        let place = |loc: Loc| {
            let (line, column) = cx.source.position(loc.text_offset(cx)?);
            Some(Location { file: cx.source.name.clone(), line, column })
        };
        // The user's own file leads, and the place in the source is noted beside it.
        let written = |loc: Loc| loc.origin(cx).map(|(file, line, column)| Location { file, line, column });
        let mut in_source = place(error.loc());
        let location = written(error.loc()).or_else(|| in_source.take());
        let in_source =
            in_source.map(|place| Self::new(Severity::Note, Some(place), lowtide_ir::SOURCE_NOTE));
        let notes = error
            .notes()
            .iter()
            .map(|(loc, note)| Self::new(Severity::Note, written(*loc).or_else(|| place(*loc)), note));
        Self {
            notes: in_source.into_iter().chain(notes).collect(),
            rendered: Some(text),
            ..Self::new(Severity::Error, location, error.message())
        }
    }
}

impl Location {
    /// The file that the op's `loc(...)` or debug info names, or else the name of the [`Source`](crate::Source).
    pub fn file(&self) -> &str {
        &self.file
    }

    /// Counted from 1.
    pub fn line(&self) -> u32 {
        self.line
    }

    /// Counted from 1, in bytes.
    pub fn column(&self) -> u32 {
        self.column
    }
}

impl Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.rendered, &self.location) {
            (Some(text), _) => f.write_str(text.strip_suffix('\n').unwrap_or(text)),
            (None, Some(location)) => write!(f, "{location}: {}: {}", self.severity, self.message),
            (None, None) => write!(f, "{}: {}", self.severity, self.message),
        }
    }
}

impl Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        })
    }
}

impl Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}
