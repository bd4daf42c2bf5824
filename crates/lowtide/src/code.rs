//! What a compile gives.

use std::fmt;

use crate::Diagnostic;

/// The output of [`compile`](crate::compile()).
#[derive(Clone, PartialEq, Eq)]
pub struct Code {
    pub(crate) bytes: Vec<u8>,
    pub(crate) kernels: Vec<Kernel>,
    pub(crate) warnings: Vec<Diagnostic>,
}

/// An entry point of some [`Code`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernel {
    pub(crate) name: String,
}

impl Code {
    /// What [`Emit`](crate::Emit) asked for. Text is UTF-8, with no zero byte at its end.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The same, without a copy.
    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    /// In the order of the source.
    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    /// What the caller should pass on, such as that a kernel spills registers.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }
}

impl Kernel {
    /// The name to ask the driver for.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl fmt::Debug for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { bytes, kernels, warnings } = self;
        f.debug_struct("Code")
            .field("length", &bytes.len())
            .field("kernels", kernels)
            .field("warnings", warnings)
            .finish()
    }
}
