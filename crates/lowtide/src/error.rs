//! A failure, as values and as text that is ready to show.

use std::fmt::{self, Display};

use lowtide_ir::Context;

use crate::{Diagnostic, Severity};

/// A value, or the [`Error`] that stopped it.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. It displays as the `lowtide` command shows it, with the source line and a caret.
///
/// ```
/// use lowtide::{ErrorKind, OptOptions, Source};
///
/// let source = Source::new("bad.mlir", "func.func @f() {\n  func.return %x : i32\n}");
/// let error = lowtide::opt(&source, &OptOptions::default()).unwrap_err();
/// let location = error.diagnostics()[0].location().unwrap();
/// assert_eq!((location.file(), location.line(), location.column()), ("bad.mlir", 2, 15));
/// assert_eq!(error.kind(), ErrorKind::Input);
/// assert!(error.to_string().starts_with("bad.mlir:2:15: error: "));
/// ```
#[derive(Clone)]
pub struct Error {
    diagnostics: Vec<Diagnostic>,
    kind: ErrorKind,
    is_usage: bool,
}

/// Whose turn it is to act on an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The source, an option or an argument is wrong, or asks for what lowtide or the chip cannot do.
    Input,
    /// A run started and did not end well, as after a race or a stray index.
    Fault,
    /// LLVM, a device library, ptxas or a driver is needed, and was not found.
    NotInstalled,
    /// lowtide itself went wrong.
    Bug,
}

impl Error {
    /// Tells bad input from a fault in a run, something that is not installed, and a bug in lowtide.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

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
    #[doc(hidden)]
    pub fn usage(message: impl Display) -> Self {
        Self { is_usage: true, ..Self::new(message) }
    }

    pub(crate) fn located(cx: &Context, diagnostic: &lowtide_ir::Diagnostic) -> Self {
        let kind = if diagnostic.is_missing_tool() { ErrorKind::NotInstalled } else { ErrorKind::Input };
        Self::of(vec![Diagnostic::resolve(cx, diagnostic)]).with_kind(kind)
    }

    pub(crate) fn bug(reason: impl Display) -> Self {
        Self::new(format_args!("this is a bug in lowtide: {reason}")).with_kind(ErrorKind::Bug)
    }

    #[doc(hidden)]
    pub fn of_device(error: lowtide_device::Error) -> Self {
        use lowtide_device::Error::{Call, Code, Mismatch, NoDriver, NoGpu};
        let kind = match error {
            NoDriver { .. } | NoGpu(_) => ErrorKind::NotInstalled,
            Call { .. } => ErrorKind::Fault,
            Code(_) | Mismatch(_) => ErrorKind::Input,
        };
        Self::new(error).with_kind(kind)
    }

    pub(crate) fn with_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    /// For the command, once it has shown the failure itself.
    #[doc(hidden)]
    pub fn reported() -> Self {
        Self::of(Vec::new())
    }

    #[doc(hidden)]
    pub fn is_usage(&self) -> bool {
        self.is_usage
    }

    pub(crate) fn of(diagnostics: Vec<Diagnostic>) -> Self {
        Self { diagnostics, kind: ErrorKind::Input, is_usage: false }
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
