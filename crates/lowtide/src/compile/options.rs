//! What to compile for, and what to make.

use lowtide_lower::{DeviceOptions, Purpose};
use lowtide_targets::chips::MOST_THREADS;

use crate::{Error, Result, Target, Vendor};
use lowtide_codegen::{Choice, Product};

/// The choices that `lowtide compile` has flags for.
///
/// ```
/// use lowtide::{CompileOptions, Emit, Source};
///
/// let source = Source::new("idle.mlir", "gpu.module @m { gpu.func @idle() kernel { gpu.return } }");
/// let options = CompileOptions::new("gfx90a".parse()?).emit(Emit::Assembly).block_size([64, 1, 1]);
/// let assembly = String::from_utf8(lowtide::compile(&source, &options)?.into_bytes())?;
/// assert!(assembly.contains(".max_flat_workgroup_size: 64"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
// The derived hash goes into the cache's key, so no field can be left out of that.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CompileOptions {
    pub(crate) target: Target,
    pub(crate) emit: Emit,
    pub(crate) backend: Backend,
    pub(crate) level: u8,
    block: Option<[u32; 3]>,
    bare_pointers: bool,
    pub(crate) module: Option<String>,
    pub(crate) allows_several_outputs: bool,
    pub(crate) line_tables: bool,
}

/// The kind of output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Emit {
    /// What a driver loads: a code object for AMD, and PTX for NVIDIA.
    #[default]
    Loadable,
    /// NVIDIA machine code. It needs ptxas.
    Cubin,
    /// AMD assembly, or PTX.
    Assembly,
    /// The lowered module, in the llvm and vendor dialects.
    Mlir,
    /// LLVM IR text, not optimised and without the device libraries.
    LlvmIr,
    /// LLVM IR text, linked and optimised.
    LlvmOpt,
    /// The same as LLVM bitcode.
    Bitcode,
    /// The device modules as they are before lowering, one after another.
    #[doc(hidden)]
    Outlined,
    /// The kernel IR as text, after each pass.
    #[doc(hidden)]
    KernelIr,
    /// The lowered module, with each kernel as the kernel IR has it after so many passes.
    #[doc(hidden)]
    Exported(u8),
}

/// The code generator.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// For NVIDIA, the native one where it covers the module. For AMD, LLVM where a libLLVM is found. Else the other.
    #[default]
    Auto,
    /// lowtide's own, which loads neither LLVM nor a device library. What it does not cover is an error.
    Native,
    /// LLVM, with the vendor's device libraries.
    Llvm,
}

impl std::str::FromStr for Backend {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found =
            [Self::Auto, Self::Native, Self::Llvm].into_iter().find(|backend| backend.to_string() == name);
        found.ok_or_else(|| {
            Error::usage(format!("a backend is auto, native or llvm, not '{}'", name.escape_debug()))
        })
    }
}

impl std::fmt::Display for Backend {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(["auto", "native", "llvm"][*self as usize])
    }
}

impl CompileOptions {
    /// Loadable code for `target`, fully optimised.
    pub fn new(target: Target) -> Self {
        Self {
            target,
            emit: Emit::default(),
            backend: Backend::Auto,
            level: 3,
            block: None,
            bare_pointers: false,
            module: None,
            allows_several_outputs: false,
            line_tables: false,
        }
    }

    /// The kind of output.
    #[must_use]
    pub fn emit(self, emit: Emit) -> Self {
        Self { emit, ..self }
    }

    /// The code generator. [`Emit::LlvmIr`], [`Emit::LlvmOpt`] and [`Emit::Bitcode`] are LLVM's with any.
    #[must_use]
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// How hard to optimise, from 0 to 3. The native generator treats 1 to 3 alike.
    #[must_use]
    pub fn opt_level(self, level: u8) -> Self {
        Self { level, ..self }
    }

    /// Promises the size of every block that the kernels will be launched with: 1024 threads at most.
    #[must_use]
    pub fn block_size(self, size: [u32; 3]) -> Self {
        Self { block: Some(size), ..self }
    }

    /// Passes each memref as one pointer, which needs a static shape and layout.
    #[must_use]
    pub fn bare_pointers(self, bare_pointers: bool) -> Self {
        Self { bare_pointers, ..self }
    }

    /// Compiles only the `gpu.module` with this name.
    #[must_use]
    pub fn module(self, name: impl Into<String>) -> Self {
        Self { module: Some(name.into()), ..self }
    }

    /// Modules that define the same name each get an output, and the outputs follow one another.
    #[doc(hidden)]
    pub fn allow_several_outputs(self, allows_several_outputs: bool) -> Self {
        Self { allows_several_outputs, ..self }
    }

    #[doc(hidden)]
    pub fn check(&self) -> Result<()> {
        let threads: u128 = self.block.into_iter().flatten().map(u128::from).product();
        let fault = if self.level > 3 {
            format!("the optimisation level is 0 to 3, not {}", self.level)
        } else if !(1..=MOST_THREADS as u128).contains(&threads) {
            format!("a block has 1 to {MOST_THREADS} threads, not {threads}")
        } else if self.emit == Emit::Cubin && self.target.vendor() != Vendor::Nvidia {
            format!("a cubin is for NVIDIA, not for {}", self.target)
        } else {
            return Ok(());
        };
        Err(Error::usage(fault))
    }

    pub(crate) fn device(&self) -> DeviceOptions {
        let block = self.block.map(|sizes| sizes.map(i64::from));
        DeviceOptions {
            chip: self.target.0,
            bare_pointers: self.bare_pointers,
            block,
            purpose: Purpose::Compile,
        }
    }

    /// `None` for MLIR.
    pub(crate) fn product(&self) -> Option<Product> {
        Some(match self.emit {
            Emit::Outlined | Emit::Mlir => return None,
            Emit::Loadable => Product::Loadable,
            Emit::Cubin => Product::Cubin,
            Emit::Assembly => Product::Assembly,
            Emit::LlvmIr => Product::LlvmIr,
            Emit::LlvmOpt => Product::OptimisedIr,
            Emit::Bitcode => Product::Bitcode,
            Emit::KernelIr => Product::KernelIr,
            Emit::Exported(passes) => Product::Exported { passes },
        })
    }

    pub(crate) fn choice(&self) -> Choice {
        [Choice::Auto, Choice::Native, Choice::Llvm][self.backend as usize]
    }
}
