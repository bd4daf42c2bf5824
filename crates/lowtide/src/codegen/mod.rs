//! From a module in the llvm and vendor dialects to LLVM IR, assembly or a binary.

mod abi;
mod attributes;
mod checks;
mod culprit;
mod kernels;
mod lines;
mod names;
mod program;
mod ptx_version;
mod values;

use std::path::PathBuf;

pub use abi::written as written_abi;
pub use attributes::own_features;
pub use kernels::is_kernel;
pub use lines::add_line_tables;
use lowtide_backend::{self as backend, Backend, Output};
use lowtide_ir::{Context, Diagnostic, Module, Op, OpId, Result};
use lowtide_targets::chips::{Chip, Modes, Vendor};
use lowtide_targets::llvm;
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
}

#[derive(Clone)]
pub struct Codegen<'a> {
    backend: &'a Backend,
    pub chip: &'static Chip,
    pub level: u8,
    /// The size of every block, for the kernels that do not state one.
    pub block: Option<[i64; 3]>,
    /// Added to the features that the chip and the module's ops call for.
    pub features: String,
    pub modes: Modes,
    /// The code object version that is asked for, times 100. Preparing a module settles it.
    pub abi_version: Option<u32>,
    /// The lowest PTX version, times ten, for what in the prepared module is no op.
    ptx_version: u32,
    pub math: backend::Math,
    pub link: Vec<PathBuf>,
    pub ptxas_arguments: Vec<String>,
}

impl<'a> Codegen<'a> {
    pub fn new(backend: &'a Backend, chip: &'static Chip) -> Self {
        let backend::Options { level, math, .. } = backend::Options::new("", "", "");
        Self {
            backend,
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
        attributes::adopt(cx, module);
        match self.chip.vendor {
            Vendor::Amd => self.abi_version = Some(abi::settle(cx, module, self.chip, self.abi_version)?),
            Vendor::Nvidia => self.ptx_version = ptx_version::needed(module.op(cx), self.chip.version),
        }
        kernels::mark(cx, module, self.chip, self.block)?;
        names::respell(cx, module, self.chip)?;
        values::check(module.op(cx), self.chip)?;
        let program = Program::new(module.op(cx));
        checks::check(&program, self.chip, &self.features(&program))
    }

    /// The module must have been prepared.
    pub fn generate(&self, module: Op<'_>, product: Product) -> Result<Vec<u8>> {
        if product == Product::LlvmIr {
            return self.export(module, None).map(String::into_bytes);
        }
        let (program, vendor) = (Program::new(module), self.chip.vendor);
        let (output, joins_chunks) = match (product, vendor) {
            (Product::LlvmIr | Product::OptimisedIr, _) => (Output::Ir, false),
            (Product::Bitcode, _) => (Output::Bitcode, false),
            (Product::Assembly, Vendor::Amd) => (Output::Assembly, false),
            (_, Vendor::Amd) => (Output::Object, true),
            (_, Vendor::Nvidia) => (Output::Assembly, true),
        };
        let chunks = if joins_chunks { program.chunks() } else { vec![None] };
        let features = self.features(&program);
        let compile = |(chunk, members): (usize, Option<Vec<OpId>>)| {
            let blocks = program.most_blocks(members.as_deref());
            let options = backend::Options { blocks, chunk, ..self.options(&features) };
            Ok(self.backend.compile(&self.export(module, members.as_deref())?, &options, output))
        };
        let parts = module.cx.workers.map_heavy(chunks.into_iter().enumerate().collect(), compile);
        let checked =
            |part: Result<backend::Result<_>>| part?.map_err(|error| self.explain(&program, output, error));
        let mut parts = parts.into_iter().map(checked).collect::<Result<Vec<_>>>()?;
        let joined = match output {
            Output::Object => backend::link(&parts),
            _ if parts.len() > 1 => backend::merge_ptx(&parts),
            _ => Ok(parts.swap_remove(0)),
        };
        let code = joined.map_err(|error| locate(&program, error))?;
        if product == Product::Cubin { Ok(self.assemble(module, &code)?.bytes) } else { Ok(code) }
    }

    /// Runs ptxas on the PTX of `module`.
    pub fn assemble(&self, module: Op<'_>, ptx: &[u8]) -> Result<backend::Cubin> {
        backend::cubin(ptx, self.chip.name, self.level, &self.ptxas_arguments, self.backend.folders())
            .map_err(|error| locate(&Program::new(module), error))
    }

    fn options<'b>(&'b self, features: &'b str) -> backend::Options<'b> {
        let Self { level, math, .. } = *self;
        let base = backend::Options::new(self.chip.vendor.triple(), self.chip.name, features);
        let abi_version = self.abi_version.unwrap_or(base.abi_version);
        backend::Options { level, abi_version, math, link: &self.link, ..base }
    }

    /// Where LLVM itself has failed, this looks for the op that it fails on.
    fn explain(&self, program: &Program<'_>, output: Output, error: backend::Error) -> Diagnostic {
        let Some(kind) = error.first_word() else { return locate(program, error) };
        let features = self.features(program);
        let options = backend::Options { allow_undefined: true, ..self.options(&features) };
        let attempt = |module: Op<'_>, members: &[OpId]| {
            let failure =
                self.backend.compile(&self.export(module, Some(members)).ok()?, &options, output).err();
            failure.filter(|failure| failure.first_word() == Some(kind))
        };
        let Some((op, error)) = culprit::find(program.module, &attempt) else {
            return locate(program, error);
        };
        let chip = self.chip.name;
        match error {
            backend::Error::Llvm(_) if checks::has_wide_floats(op) => {
                blame(op, format_args!("{chip} has no arithmetic in f80 or f128"))
            }
            _ if error.is_lack_of_an_instruction() && !op.is::<llvm::Func>() => {
                blame(op, format_args!("{chip} has no instruction for it"))
            }
            _ => blame(op, error),
        }
    }

    /// Of two features that set the same thing, the one that was asked for stays.
    fn features(&self, program: &Program<'_>) -> String {
        let own = self.chip.llvm_features(program.features, self.ptx_version);
        let is_replaced = self.features.contains(own.trim_end_matches(|c: char| c.is_ascii_digit()));
        let modes = self.modes.llvm_features();
        let parts = [if is_replaced { "" } else { &own }, &modes, &self.features];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(",")
    }

    fn export(&self, module: Op<'_>, only: Option<&[OpId]>) -> Result<String> {
        let vendor = self.chip.vendor;
        let options = lowtide_llvm_ir::ExportOptions {
            triple: Some(vendor.triple()),
            data_layout: Some(vendor.data_layout()),
            only,
            drops_untyped_variables: true,
            lines_as_directives: vendor == Vendor::Nvidia,
            ..Default::default()
        };
        lowtide_llvm_ir::export(module, options)
    }
}

/// Puts an error of the back end at the op that caused it, where that can be told.
fn locate(program: &Program<'_>, error: backend::Error) -> Diagnostic {
    let user = match &error {
        backend::Error::MissingLibrary { symbol, .. } => program.first_use(symbol),
        backend::Error::Undefined(names) => names.first().and_then(|symbol| program.first_use(symbol)),
        backend::Error::NoLlvm(_) | backend::Error::MissingPtxas => {
            return lowtide_ir::Loc::UNKNOWN.error(error);
        }
        _ => None,
    };
    user.map_or_else(|| program.module.loc().error(&error), |user| blame(user, &error))
}

fn blame(user: Op<'_>, error: impl std::fmt::Display) -> Diagnostic {
    let name = user.loc().source_op.unwrap_or(user.def()).name;
    user.loc().error(format_args!("'{name}' op cannot be compiled: {error}"))
}
