//! The long-lived compiler, and the default one that the free functions use.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::{env, fmt};

use lowtide_backend::{Backend, Cache};
use lowtide_ir::{Context, Workers};

use crate::report::Origin;
use crate::{Code, CompileOptions, Error, OptOptions, Result, Source, TranslateOptions, input};

/// Keeps its threads, LLVM's target machines and the device libraries from one call to the next. Any
/// number of threads may call it at once. Making one costs nothing: each part is loaded when first needed.
/// A clone shares those parts.
///
/// ```
/// use lowtide::{CompileOptions, Compiler, Source};
///
/// # let folder = tempfile::tempdir()?;
/// let compiler = Compiler::new().cache_dir(folder.path());
/// let source = Source::new("idle.mlir", "gpu.module @m { gpu.func @idle() kernel { gpu.return } }");
/// let build = |chip: &str| compiler.compile(&source, &CompileOptions::new(chip.parse()?));
///
/// let [amd, nvidia] = std::thread::scope(|scope| {
///     ["gfx942", "sm_90"].map(|chip| scope.spawn(|| build(chip))).map(|thread| thread.join().unwrap())
/// });
/// assert_eq!(amd?.kernels(), nvidia?.kernels());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Compiler {
    backend: Arc<Backend>,
    workers: Workers,
    cache_dir: Option<PathBuf>,
    cache_size: u64,
}

impl Compiler {
    /// It uses every core, and has a cache if `LOWTIDE_CACHE_DIR` names one.
    pub fn new() -> Self {
        let cache_dir = env::var_os("LOWTIDE_CACHE_DIR").filter(|dir| !dir.is_empty()).map(PathBuf::from);
        Self {
            backend: Arc::default(),
            workers: Workers::default(),
            cache_dir,
            cache_size: Cache::DEFAULT_BYTES,
        }
    }

    /// Adds a folder that [`compile`](Self::compile) searches for ocml, ockl, libdevice and ptxas, before
    /// the usual places. It may be the root of a ROCm or CUDA installation.
    #[must_use]
    pub fn device_libs(self, dir: impl Into<PathBuf>) -> Self {
        Self { backend: Backend::new([self.backend.folders(), &[dir.into()]].concat()).into(), ..self }
    }

    /// Keeps what [`compile`](Self::compile) makes in this folder, and reuses it. Processes may share one.
    #[must_use]
    pub fn cache_dir(self, dir: impl Into<PathBuf>) -> Self {
        Self { cache_dir: Some(dir.into()), ..self }
    }

    /// The most bytes that the cache holds: 512 MiB by default. With 0, no cache is used.
    #[must_use]
    pub fn cache_size(self, bytes: u64) -> Self {
        Self { cache_size: bytes, ..self }
    }

    /// The most threads that large inputs are spread over. With 1, it starts none. The output is the same
    /// for any number.
    #[must_use]
    pub fn threads(self, count: NonZeroUsize) -> Self {
        Self { workers: Workers::new(Some(count)), ..self }
    }

    /// Compiles each `gpu.module` and `gpu.launch` of `source` into one output. It may also be LLVM IR text.
    pub fn compile(&self, source: &Source, options: &CompileOptions) -> Result<Code> {
        options.check()?;
        let compile = || self.within(source, |cx| crate::compile::compile(cx, &self.backend, options));
        let output = match self.cache_dir.as_deref().filter(|_| self.cache_size > 0) {
            None => compile()?.output,
            Some(dir) => {
                let cache = Cache::new(dir, self.cache_size);
                input::guarded(|| {
                    crate::compile::through_cache(&cache, &self.backend, source, options, compile)
                })?
            }
        };
        let origin = Origin::new(self.clone(), source, options, &output);
        Ok(Code::new(output, origin))
    }

    /// Verifies `source`, runs passes on it and prints the result, as `mlir-opt` does.
    pub fn opt(&self, source: &Source, options: &OptOptions) -> Result<String> {
        let pipeline = input::guarded(|| options.pipeline())?;
        self.within(source, |cx| options.run(cx, &pipeline))
    }

    /// Turns MLIR into LLVM IR text or back, as `mlir-translate` does. It does not load LLVM.
    pub fn translate(&self, source: &Source, options: &TranslateOptions) -> Result<String> {
        self.within(source, |cx| options.run(cx))
    }

    /// Does each job on one of the compiler's threads, and keeps the results in order.
    #[doc(hidden)]
    pub fn map<T: Send, R: Send>(&self, jobs: Vec<T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
        self.workers.map_heavy(jobs, work)
    }

    pub(crate) fn workers(&self) -> &Workers {
        &self.workers
    }

    pub(crate) fn backend(&self) -> &Backend {
        &self.backend
    }

    /// Runs `work` on a fresh context, so that nothing interned outlives a call.
    pub(crate) fn within<T>(
        &self,
        source: &Source,
        work: impl FnOnce(&Context) -> lowtide_ir::Result<T>,
    ) -> Result<T> {
        input::guarded(|| {
            let cx = input::context(source.clone(), self.workers.clone());
            work(&cx).map_err(|error| Error::located(&cx, &error))
        })
    }
}

impl Default for Compiler {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = f.debug_struct("Compiler");
        shown.field("device_libs", &self.backend.folders()).field("cache_dir", &self.cache_dir);
        shown.finish_non_exhaustive()
    }
}

pub(crate) static DEFAULT: LazyLock<Compiler> = LazyLock::new(Compiler::new);

/// [`Compiler::compile`], on the default compiler.
pub fn compile(source: &Source, options: &CompileOptions) -> Result<Code> {
    DEFAULT.compile(source, options)
}

/// [`Compiler::opt`], on the default compiler.
pub fn opt(source: &Source, options: &OptOptions) -> Result<String> {
    DEFAULT.opt(source, options)
}

/// [`Compiler::translate`], on the default compiler.
pub fn translate(source: &Source, options: &TranslateOptions) -> Result<String> {
    DEFAULT.translate(source, options)
}
