//! A failure, as text that is ready to show.

use std::fmt::{self, Display};

use lowtide_ir::{Context, Diagnostic};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug)]
pub struct Error {
    /// Whole lines. Empty if the failure has been reported already.
    pub text: String,
    /// The fault is in how lowtide was called, and not in its input.
    pub is_usage: bool,
}

impl Error {
    /// A failure that has no place in the input.
    pub fn new(message: impl Display) -> Self {
        Self { text: format!("error: {message}\n"), is_usage: false }
    }

    pub fn usage(message: impl Display) -> Self {
        Self { is_usage: true, ..Self::new(message) }
    }

    pub fn located(cx: &Context, diagnostic: &Diagnostic) -> Self {
        Self { text: diagnostic.render(cx), is_usage: false }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text.trim_end())
    }
}

impl std::error::Error for Error {}
