//! What a compile gives.

use std::fmt;
use std::sync::Arc;

use crate::compile::Output;
use crate::report::Origin;
use crate::{Backend, Diagnostic, KernelReport, Result};

/// The output of [`compile`](crate::compile()).
#[derive(Clone, PartialEq, Eq)]
pub struct Code {
    bytes: Vec<u8>,
    kernels: Vec<Kernel>,
    warnings: Vec<Diagnostic>,
    backend: Backend,
}

/// An entry point of some [`Code`]. Two are equal if their names are.
#[derive(Clone)]
pub struct Kernel {
    name: String,
    origin: Arc<Origin>,
}

impl Code {
    pub(crate) fn new(output: Output, origin: Origin) -> Self {
        let backend = output.backend();
        let Output { bytes, kernels, warnings, .. } = output;
        let origin = Arc::new(origin);
        let kernels = kernels.into_iter().map(|name| Kernel { name, origin: origin.clone() }).collect();
        Self { bytes, kernels, warnings, backend }
    }

    /// What [`Emit`](crate::Emit) asked for. Text is UTF-8, with no zero byte at its end.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The same, without a copy.
    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    /// The generator that made it, which is never [`Backend::Auto`].
    pub fn backend(&self) -> Backend {
        self.backend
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

    /// Its arguments, limits, registers and occupancy. The first call works them out for all the kernels of the
    /// code: it runs ptxas for NVIDIA, and compiles again if the code is not [`Emit::Loadable`](crate::Emit::Loadable).
    pub fn report(&self) -> Result<&KernelReport> {
        self.origin.report(&self.name)
    }
}

impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Kernel {}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel").field("name", &self.name).finish_non_exhaustive()
    }
}

impl fmt::Debug for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { bytes, kernels, warnings, backend } = self;
        f.debug_struct("Code")
            .field("length", &bytes.len())
            .field("backend", backend)
            .field("kernels", kernels)
            .field("warnings", warnings)
            .finish()
    }
}
