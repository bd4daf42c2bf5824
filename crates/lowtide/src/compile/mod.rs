//! From source text to device code for one chip.

mod cached;
mod launches;
mod modules;
mod options;

pub use cached::through_cache;
use lowtide_backend::Backend as Tools;
use lowtide_ir::{Context, Loc, Module, Result, ensure};
use lowtide_syntax::PrintOptions;
pub use modules::{Found, Input};
pub use options::{Backend, CompileOptions, Emit};

use crate::registry::DIALECTS;
use crate::report::spill_warning;
use crate::{Diagnostic, Registers, Vendor};
use lowtide_codegen::{Code, Settings, add_line_tables, generate, is_kernel, loses_result, written_abi};

/// What the cache stores.
#[derive(Default)]
pub struct Output {
    pub bytes: Vec<u8>,
    pub kernels: Vec<String>,
    pub warnings: Vec<Diagnostic>,
    /// Whether LLVM's generator made any of it.
    pub is_from_llvm: bool,
}

impl Output {
    pub fn backend(&self) -> Backend {
        if self.is_from_llvm { Backend::Llvm } else { Backend::Native }
    }
}

#[derive(Default)]
pub struct Compiled {
    pub output: Output,
    /// The code may hold parts of the vendor's device libraries.
    pub calls_libraries: bool,
}

/// All the modules make one output, unless their names clash.
pub fn compile(cx: &Context, tools: &Tools, options: &CompileOptions) -> Result<Compiled> {
    let Input { host, devices: mut modules, frontend } = Input::read(cx)?;
    if let Some((host, block)) = host.zip(options.device().block) {
        launches::check(host.op(cx), block, options.module.as_deref())?;
    }
    ensure!(
        !modules.is_empty(),
        Loc::UNKNOWN,
        "there is nothing to compile: no gpu.module and no gpu.launch"
    );
    if let Some(name) = &options.module {
        modules = modules::only_named(cx, modules, name)?;
    }
    let mut compiled = Compiled::default();
    if options.emit == Emit::Outlined {
        compiled.output.bytes = modules.iter().flat_map(|found| print(cx, &found.module)).collect();
        return Ok(compiled);
    }
    let chip = options.target.0;
    let mut settings = Settings::new(chip);
    settings.level = options.level;
    settings.block = options.device().block;
    settings.modes = options.target.1;
    settings.abi_version = modules.iter().filter_map(|found| written_abi(found.module.op(cx))).min();
    if modules.iter().any(|found| found.made_for.widens_waves(chip)) {
        settings.features = "+wavefrontsize64".into();
    }
    let lower = |found: Found| found.lower(cx, options.device(), frontend);
    let modules = modules.into_iter().map(lower).collect::<Result<_>>()?;
    let merged = modules::merge(cx, modules, options.allows_several_outputs)?;
    if merged.len() > 1 {
        let count = merged.len();
        let message = format_args!(
            "several modules define one name, so this is {count} outputs in a row; --module picks one"
        );
        compiled.output.warnings.push(Diagnostic::warning(&cx.source.name, message));
    }
    merged
        .into_iter()
        .try_for_each(|module| compiled.add(cx, tools, settings.clone(), module, options))
        .map(|()| compiled)
}

impl Compiled {
    fn add(
        &mut self,
        cx: &Context,
        tools: &Tools,
        mut settings: Settings,
        mut module: Module,
        options: &CompileOptions,
    ) -> Result<()> {
        for kernel in module.op(cx).children().filter(|&op| loses_result(op)) {
            let name = kernel.symbol_name().map(|name| &cx[name]).unwrap_or_default();
            let message = format_args!("'{name}' is a kernel, so the value that it returns is dropped");
            self.output.warnings.push(Diagnostic::warning(&cx.source.name, message));
        }
        settings.prepare(cx, &mut module)?;
        for member in module.op(cx).children() {
            let Some(name) = member.symbol_name().map(|name| cx[name].to_string()) else { continue };
            self.calls_libraries |= Tools::takes_from_library(&name);
            self.output.kernels.extend(is_kernel(member).then_some(name));
        }
        if options.line_tables {
            add_line_tables(cx, &mut module);
        }
        let generated = options
            .product()
            .map(|product| generate(cx, &mut module, &settings, product, options.choice(), tools));
        let Code { mut bytes, usage, is_native } = generated.transpose()?.unwrap_or_default();
        if matches!(options.emit, Emit::Mlir | Emit::Exported(_)) {
            bytes = print(cx, &module);
        } else if !is_native {
            self.output.is_from_llvm = true;
        } else if (options.backend, options.target.vendor()) == (Backend::Auto, Vendor::Amd)
            && options.emit != Emit::KernelIr
        {
            let message = "no libLLVM was found, so this is native code; --backend native asks for that";
            self.output.warnings.push(Diagnostic::warning(&cx.source.name, message));
        }
        let registers: Vec<_> = match (options.emit, options.target.vendor()) {
            (Emit::Loadable, Vendor::Amd) => {
                let kernels = lowtide_device::kernels(&bytes).into_iter().flatten();
                kernels.filter_map(|kernel| Some((kernel.name, Registers::of_amd(kernel.amd?)))).collect()
            }
            _ => usage.into_iter().map(|(name, usage)| (name, Registers::of_nvidia(usage))).collect(),
        };
        let spills =
            registers.iter().filter_map(|(name, registers)| spill_warning(name, *registers, options));
        self.output.warnings.extend(spills.map(|message| Diagnostic::warning(&cx.source.name, message)));
        self.output.bytes.extend(bytes);
        Ok(())
    }
}

fn print(cx: &Context, module: &Module) -> Vec<u8> {
    lowtide_syntax::print(module.op(cx), &DIALECTS, PrintOptions::default()).into()
}
