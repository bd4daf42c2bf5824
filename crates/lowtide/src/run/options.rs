//! Which kernel to launch and how large, and how to run it.

use std::fmt;
use std::sync::Arc;

use super::{Check, Watcher};
use crate::{Profile, Source, Target};

/// One launch of a kernel. It starts as one block of one thread.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    pub(super) kernel: String,
    pub(super) grid: [u32; 3],
    pub(super) block: [u32; 3],
    pub(super) cluster: Option<[u32; 3]>,
    pub(super) shared_bytes: u32,
    pub(super) bare_pointers: bool,
}

impl Launch {
    /// `kernel` is its name, or `module::kernel` where several modules have one of that name.
    pub fn new(kernel: impl Into<String>) -> Self {
        Self {
            kernel: kernel.into(),
            grid: [1; 3],
            block: [1; 3],
            cluster: None,
            shared_bytes: 0,
            bare_pointers: false,
        }
    }

    /// The number of blocks in x, y and z.
    #[must_use]
    pub fn grid(self, grid: [u32; 3]) -> Self {
        Self { grid, ..self }
    }

    /// The number of threads in a block, in x, y and z.
    #[must_use]
    pub fn block(self, block: [u32; 3]) -> Self {
        Self { block, ..self }
    }

    /// The number of blocks in a cluster, in x, y and z. The grid still counts blocks. By default it is what the kernel
    /// states, or else one block.
    #[must_use]
    pub fn cluster(self, cluster: [u32; 3]) -> Self {
        Self { cluster: Some(cluster), ..self }
    }

    /// The size of the workgroup memory that `gpu.dynamic_shared_memory` gives.
    #[must_use]
    pub fn shared_bytes(self, shared_bytes: u32) -> Self {
        Self { shared_bytes, ..self }
    }

    /// Passes each memref as one pointer, as [`CompileOptions::bare_pointers`](crate::CompileOptions) does.
    #[doc(hidden)]
    pub fn bare_pointers(self, bare_pointers: bool) -> Self {
        Self { bare_pointers, ..self }
    }

    /// Where no dynamic workgroup memory is given, a kernel gets what its front end says that it needs.
    pub(super) fn with_default_shared(&self, kernel: &super::Kernel) -> Self {
        let bytes =
            if self.shared_bytes == 0 { kernel.found.made_for.shared_bytes } else { self.shared_bytes };
        self.clone().shared_bytes(bytes)
    }

    pub(super) fn sizes(&self) -> lowtide_exec::Launch {
        let grid = self.grid.map(u64::from);
        let block = self.block.map(u64::from);
        let cluster = self.cluster.map(|sizes| sizes.map(u64::from));
        lowtide_exec::Launch { grid, block, cluster, shared_bytes: self.shared_bytes.into() }
    }
}

/// The choices that `lowtide run` has flags for.
#[derive(Clone)]
pub struct RunOptions {
    pub(super) target: Option<Target>,
    pub(super) is_checked: bool,
    pub(super) skipped: Vec<Check>,
    pub(super) ptx: Option<Source>,
    pub(super) max_steps: u64,
    pub(super) profile: Option<Profile>,
    pub(super) watcher: Option<Arc<dyn Watcher + Send>>,
}

impl RunOptions {
    #[doc(hidden)]
    pub const DEFAULT_MAX_STEPS: u64 = 500_000_000;

    /// With checks, on the chip that the source names, else gfx942 if it has AMD's ops, else sm_90 or later.
    pub fn new() -> Self {
        Self {
            target: None,
            is_checked: true,
            skipped: Vec::new(),
            ptx: None,
            max_steps: Self::DEFAULT_MAX_STEPS,
            profile: None,
            watcher: None,
        }
    }

    /// The chip whose code is run, which sets the wave size.
    #[must_use]
    pub fn target(self, target: Target) -> Self {
        Self { target: Some(target), ..self }
    }

    /// Whether to look for races, stray accesses and the other faults.
    #[must_use]
    pub fn checks(self, is_checked: bool) -> Self {
        Self { is_checked, ..self }
    }

    /// Turns one kind of check off, and leaves the others on.
    #[must_use]
    pub fn skip_check(mut self, check: Check) -> Self {
        self.skipped.push(check);
        self
    }

    /// Runs this PTX in place of the kernel's own code. It takes the arguments that the source declares.
    #[must_use]
    pub fn ptx(self, code: Source) -> Self {
        Self { ptx: Some(code), ..self }
    }

    /// The most instructions that the threads of one block may execute between them: 500 million by default.
    #[must_use]
    pub fn max_steps(self, max_steps: u64) -> Self {
        Self { max_steps, ..self }
    }

    /// Adds what each launch does to `profile`.
    #[must_use]
    pub fn profile(self, profile: &Profile) -> Self {
        Self { profile: Some(profile.clone()), ..self }
    }

    /// It gets what is printed, in place of the caller.
    #[doc(hidden)]
    pub fn watcher(self, watcher: Arc<dyn Watcher + Send>) -> Self {
        Self { watcher: Some(watcher), ..self }
    }
}

impl Default for RunOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for RunOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = f.debug_struct("RunOptions");
        shown
            .field("target", &self.target)
            .field("checks", &self.is_checked)
            .field("skipped", &self.skipped)
            .field("max_steps", &self.max_steps);
        shown.finish_non_exhaustive()
    }
}
