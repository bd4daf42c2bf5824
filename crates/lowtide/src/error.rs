//! A failure, as values and as text that is ready to show.

use std::fmt::{self, Display};

use lowtide_ir::Context;

use crate::{Diagnostic, Severity};

/// A value, or the [`Error`] that stopped it.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. It displays as the `lowtide` command shows it, with the source line and a caret.
///
/// ```
/// use lowtide::{OptOptions, Source};
///
/// let source = Source::new("bad.mlir", "func.func @f() {\n  func.return %x : i32\n}");
/// let error = lowtide::opt(&source, &OptOptions::default()).unwrap_err();
/// let location = error.diagnostics()[0].location().unwrap();
/// assert_eq!((location.file(), location.line(), location.column()), ("bad.mlir", 2, 15));
/// assert!(error.to_string().starts_with("bad.mlir:2:15: error: "));
/// ```
#[derive(Clone)]
pub struct Error {
    diagnostics: Vec<Diagnostic>,
    is_usage: bool,
}

impl Error {
    /// One or more, in the order that they were found.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    /// A failure that has no place in the input.
    #[doc(hidden)]
    pub fn new(message: impl Display) -> Self {
        Self::of(vec![Diagnostic::new(Severity::Error, None, message)])
    }

    /// The fault is in how lowtide was called, and not in its input.
    pub(crate) fn usage(message: impl Display) -> Self {
        Self { is_usage: true, ..Self::new(message) }
    }

    pub(crate) fn located(cx: &Context, diagnostic: &lowtide_ir::Diagnostic) -> Self {
        Self::of(vec![Diagnostic::resolve(cx, diagnostic)])
    }

    /// For the command, once it has shown the failure itself.
    pub(crate) fn reported() -> Self {
        Self::of(Vec::new())
    }

    pub(crate) fn is_usage(&self) -> bool {
        self.is_usage
    }

    pub(crate) fn of(diagnostics: Vec<Diagnostic>) -> Self {
        Self { diagnostics, is_usage: false }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.diagnostics.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n"))
    }
}

/// `unwrap` and a failing `main` show this, so it is the readable text too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
