//! From source text to device code for one chip.

mod cached;
mod modules;
mod options;

pub use cached::through_cache;
use lowtide_backend::Backend;
use lowtide_ir::{Context, Loc, Module, Result, ensure};
use lowtide_syntax::PrintOptions;
pub use modules::{Found, Input};
pub use options::{CompileOptions, Emit};

use crate::codegen::{Codegen, is_kernel};
use crate::registry::DIALECTS;
use crate::{Code, Diagnostic, Kernel, Vendor};

pub struct Compiled {
    pub code: Code,
    /// The code may hold parts of the vendor's device libraries.
    pub calls_libraries: bool,
}

/// All the modules make one output, unless their names clash.
pub fn compile(cx: &Context, backend: &Backend, options: &CompileOptions) -> Result<Compiled> {
    let Input { host, devices: mut modules, frontend } = Input::read(cx)?;
    drop(host);
    ensure!(
        !modules.is_empty(),
        Loc::UNKNOWN,
        "there is nothing to compile: no gpu.module and no gpu.launch"
    );
    if let Some(name) = &options.module {
        modules = modules::only_named(cx, modules, name)?;
    }
    let lower = |found: Found| found.lower(cx, options.device(), frontend);
    let modules = modules.into_iter().map(lower).collect::<Result<_>>()?;
    let merged = modules::merge(cx, modules, options.allows_several_outputs)?;
    let code = Code { bytes: Vec::new(), kernels: Vec::new(), warnings: Vec::new() };
    let mut compiled = Compiled { code, calls_libraries: false };
    if merged.len() > 1 {
        let count = merged.len();
        let message = format_args!(
            "several modules define one name, so this is {count} outputs in a row; --module picks one"
        );
        compiled.code.warnings.push(Diagnostic::warning(&cx.source.name, message));
    }
    merged.into_iter().try_for_each(|module| compiled.add(cx, backend, module, options)).map(|()| compiled)
}

impl Compiled {
    fn add(
        &mut self,
        cx: &Context,
        backend: &Backend,
        mut module: Module,
        options: &CompileOptions,
    ) -> Result<()> {
        let mut codegen = Codegen::new(backend, options.target.0);
        (codegen.level, codegen.block) = (options.level, options.device().block);
        codegen.prepare(cx, &mut module)?;
        for member in module.op(cx).children() {
            let Some(name) = member.symbol_name().map(|name| cx[name].to_string()) else { continue };
            self.calls_libraries |= Backend::takes_from_library(&name);
            self.code.kernels.extend(is_kernel(member).then_some(Kernel { name }));
        }
        let bytes = match options.product() {
            None => lowtide_syntax::print(module.op(cx), &DIALECTS, PrintOptions::default()).into(),
            Some(product) => codegen.generate(module.op(cx), product)?,
        };
        // Code that is not optimised spills as a matter of course.
        if (options.emit, options.target.vendor()) == (Emit::Loadable, Vendor::Amd) && options.level > 0 {
            self.code
                .warnings
                .extend(spills(&bytes).map(|message| Diagnostic::warning(&cx.source.name, message)));
        }
        self.code.bytes.extend(bytes);
        Ok(())
    }
}

/// Scalar registers spill into vector ones, which costs little, so they get no warning.
fn spills(code_object: &[u8]) -> impl Iterator<Item = String> {
    lowtide_device::kernels(code_object).into_iter().flatten().filter_map(|kernel| {
        let (name, count) = (kernel.name.escape_debug(), kernel.amd?.vgpr_spills);
        (count > 0).then(|| format!("'{name}' spills {count} vector registers on {}", kernel.chip))
    })
}
