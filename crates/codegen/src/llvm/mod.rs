//! The generator that writes LLVM IR and hands it to libLLVM.

mod culprit;

use lowtide_backend::{self as backend, Backend, Output};
use lowtide_ir::{Context, Diagnostic, Module, Op, OpId, Result};
use lowtide_targets::chips::Vendor;
use lowtide_targets::llvm;

use crate::{Code, Generator, Product, Program, Settings, blame, checks};

pub struct Llvm<'a>(pub &'a Backend);

impl Generator for Llvm<'_> {
    fn generate(
        &self,
        cx: &Context,
        module: &mut Module,
        settings: &Settings,
        product: Product,
    ) -> Result<Code> {
        lowtide_lower::legalize_for_chip(cx, module, settings.chip, product == Product::LlvmIr)?;
        let code = Job { backend: self.0, settings }.generate(module.op(cx), product)?;
        if product == Product::Cubin { assemble(module.op(cx), code, settings, self.0) } else { Ok(code) }
    }
}

struct Job<'a> {
    backend: &'a Backend,
    settings: &'a Settings,
}

impl Job<'_> {
    fn generate(&self, module: Op<'_>, product: Product) -> Result<Code> {
        if product == Product::LlvmIr {
            return Ok(Code { bytes: self.export(module, None)?.into(), ..Code::default() });
        }
        let program = Program::new(module);
        let vendor = self.settings.chip.vendor;
        let (output, joins_chunks) = match (product, vendor) {
            (Product::LlvmIr | Product::OptimisedIr, _) => (Output::Ir, false),
            (Product::Bitcode, _) => (Output::Bitcode, false),
            (Product::Assembly, Vendor::Amd) => (Output::Assembly, false),
            (_, Vendor::Amd) => (Output::Object, true),
            (_, Vendor::Nvidia) => (Output::Assembly, true),
        };
        let chunks = if joins_chunks { program.chunks() } else { vec![None] };
        let features = self.settings.features(&program);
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
        let bytes = joined.map_err(|error| locate(&program, error))?;
        Ok(Code { bytes, ..Code::default() })
    }

    fn options<'b>(&'b self, features: &'b str) -> backend::Options<'b> {
        let Settings { level, math, .. } = *self.settings;
        let base =
            backend::Options::new(self.settings.chip.vendor.triple(), self.settings.chip.name, features);
        let abi_version = self.settings.abi_version.unwrap_or(base.abi_version);
        backend::Options { level, abi_version, math, link: &self.settings.link, ..base }
    }

    /// Where LLVM itself has failed, this looks for the op that it fails on.
    fn explain(&self, program: &Program<'_>, output: Output, error: backend::Error) -> Diagnostic {
        let Some(kind) = error.first_word() else { return locate(program, error) };
        let features = self.settings.features(program);
        let options = backend::Options { allow_undefined: true, ..self.options(&features) };
        let attempt = |module: Op<'_>, members: &[OpId]| {
            let failure =
                self.backend.compile(&self.export(module, Some(members)).ok()?, &options, output).err();
            failure.filter(|failure| failure.first_word() == Some(kind))
        };
        let Some((op, error)) = culprit::find(program.module, &attempt) else {
            return locate(program, error);
        };
        let chip = self.settings.chip.name;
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

    fn export(&self, module: Op<'_>, only: Option<&[OpId]>) -> Result<String> {
        let vendor = self.settings.chip.vendor;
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

/// Has ptxas make a cubin of PTX.
pub fn assemble(module: Op<'_>, ptx: Code, settings: &Settings, backend: &Backend) -> Result<Code> {
    let Settings { chip, level, ptxas_arguments, .. } = settings;
    let cubin = backend::cubin(&ptx.bytes, chip.name, *level, ptxas_arguments, backend.folders());
    let cubin = cubin.map_err(|error| locate(&Program::new(module), error))?;
    Ok(Code { bytes: cubin.bytes, usage: cubin.kernels, ..ptx })
}

/// Puts an error of the back end at the op that caused it, where that can be told.
fn locate(program: &Program<'_>, error: backend::Error) -> Diagnostic {
    let user = match &error {
        backend::Error::MissingLibrary { symbol, .. } => program.first_use(symbol),
        backend::Error::Undefined(names) => names.first().and_then(|symbol| program.first_use(symbol)),
        backend::Error::NoLlvm(_) | backend::Error::MissingPtxas => {
            return lowtide_ir::Loc::UNKNOWN.error(error).for_missing_tool();
        }
        _ => None,
    };
    let located = user.map_or_else(|| program.module.loc().error(&error), |user| blame(user, &error));
    if matches!(error, backend::Error::MissingLibrary { .. }) { located.for_missing_tool() } else { located }
}
