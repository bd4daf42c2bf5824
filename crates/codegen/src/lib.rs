//! From a module in the llvm and vendor dialects to code. [`Settings::prepare`] fits the module to its chip and checks
//! it, and a [`Generator`] then makes the code.

mod abi;
mod attributes;
mod checks;
mod choice;
mod kernels;
mod lines;
mod llvm;
mod names;
mod native;
mod program;
mod ptx_version;
mod values;

use std::path::PathBuf;

pub use abi::written as written_abi;
pub use attributes::own_features;
pub use choice::{Choice, generate};
pub use kernels::{is_kernel, loses_result};
pub use lines::add_line_tables;
pub use llvm::Llvm;
use lowtide_backend as backend;
use lowtide_ir::{Context, Diagnostic, Module, Op, Result};
use lowtide_targets::chips::{Chip, Modes, Vendor};
pub use names::{is_seen_by_host, rename_symbols};
use program::Program;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Product {
    /// As it is exported: not optimised, and without the device libraries.
    LlvmIr,
    OptimisedIr,
    Bitcode,
    /// AMD assembly, or PTX.
    Assembly,
    /// What a driver loads: a code object for AMD, and PTX for NVIDIA.
    Loadable,
    Cubin,
    /// The kernel IR as text, after each pass.
    KernelIr,
    /// No bytes: each kernel of the module gets the body that the kernel IR has after so many passes.
    Exported {
        passes: u8,
    },
}

pub trait Generator: Sync {
    /// `settings` must have prepared the module.
    fn generate(
        &self,
        cx: &Context,
        module: &mut Module,
        settings: &Settings,
        product: Product,
    ) -> Result<Code>;
}

#[derive(Default)]
pub struct Code {
    pub bytes: Vec<u8>,
    /// What ptxas says of each kernel of a cubin.
    pub usage: Vec<(String, backend::Usage)>,
    pub is_native: bool,
}

/// What code is made for, and how.
#[derive(Clone)]
pub struct Settings {
    pub chip: &'static Chip,
    pub level: u8,
    /// The size of every block, for the kernels that do not state one.
    pub block: Option<[i64; 3]>,
    /// Added to the features that the chip and the module's ops call for.
    pub features: String,
    pub modes: Modes,
    /// The code object version that is asked for, times 100. Preparing a module settles it.
    pub abi_version: Option<u32>,
    /// The lowest PTX version, times ten, that the prepared module needs.
    ptx_version: u32,
    pub math: backend::Math,
    pub link: Vec<PathBuf>,
    pub ptxas_arguments: Vec<String>,
}

impl Settings {
    pub fn new(chip: &'static Chip) -> Self {
        let backend::Options { level, math, .. } = backend::Options::new("", "", "");
        Self {
            chip,
            level,
            block: None,
            features: String::new(),
            modes: Modes::default(),
            abi_version: None,
            ptx_version: 0,
            math,
            link: Vec::new(),
            ptxas_arguments: Vec::new(),
        }
    }

    /// Fits a module to the chip, and refuses what LLVM would abort on or let pass in silence.
    pub fn prepare(&mut self, cx: &Context, module: &mut Module) -> Result<()> {
        values::drop_void_results(cx, module);
        attributes::adopt(cx, module);
        match self.chip.vendor {
            Vendor::Amd => self.abi_version = Some(abi::settle(cx, module, self.chip, self.abi_version)?),
            Vendor::Nvidia => self.ptx_version = ptx_version::needed(module.op(cx), self.chip.version),
        }
        kernels::mark(cx, module, self.chip, self.block)?;
        names::respell(cx, module, self.chip)?;
        values::check(module.op(cx), self.chip)?;
        let program = Program::new(module.op(cx));
        self.ptx_version = self.ptx_version.max(self.chip.ptx_version_for(program.features));
        checks::check(&program, self.chip, &self.features(&program))
    }

    /// Of two features that set the same thing, the one that was asked for stays.
    fn features(&self, program: &Program<'_>) -> String {
        let own = self.chip.llvm_features(program.features, self.ptx_version);
        let is_replaced = self.features.contains(own.trim_end_matches(|c: char| c.is_ascii_digit()));
        let modes = self.modes.llvm_features();
        let parts = [if is_replaced { "" } else { &own }, &modes, &self.features];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(",")
    }
}

fn blame(user: Op<'_>, error: impl std::fmt::Display) -> Diagnostic {
    let name = user.loc().source_op.unwrap_or(user.def()).name;
    user.loc().error(format_args!("'{name}' op cannot be compiled: {error}"))
}
