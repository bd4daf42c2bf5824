//! From source text to device code for one chip.

mod modules;

use lowtide_backend::Backend;
use lowtide_ir::{Context, Loc, Module, Result, ensure};
use lowtide_lower::{DeviceOptions, Outlining};
use lowtide_passes::Anchor;
use lowtide_syntax::{ParseOptions, PrintOptions};

use crate::codegen::{Codegen, Product};
use crate::input;
use crate::registry::{DIALECTS, FRONTENDS};

#[derive(Clone, Copy)]
pub enum Emit {
    /// The lowered module, in the llvm and vendor dialects.
    Mlir,
    Code(Product),
}

pub struct Options<'a> {
    pub device: DeviceOptions,
    pub emit: Emit,
    /// 0 to 3.
    pub level: u8,
    /// The only `gpu.module` to compile.
    pub module: Option<&'a str>,
    /// Modules that define the same name may each have an output of their own.
    pub allows_several_outputs: bool,
}

/// All the modules make one output, unless their names clash.
pub fn compile(cx: &Context, backend: &Backend, options: &Options<'_>) -> Result<Vec<Vec<u8>>> {
    // Host code is left aside, so it may hold ops that we do not know, if they are in the generic form.
    let mut input =
        input::parse_and_verify(cx, &ParseOptions { allow_unregistered_dialects: true, range: None })?;
    let frontend = FRONTENDS.iter().copied().find(|frontend| (frontend.claims)(input.op(cx)));
    if let Some(frontend) = frontend {
        (frontend.prepare)(Anchor::new(cx, &mut input.body, input.root))?;
    }
    let outlining = Outlining { repeats_constants: true, ..Outlining::default() };
    let mut modules = modules::take_device_modules(cx, &mut input, outlining)?;
    drop(input);
    ensure!(
        !modules.is_empty(),
        Loc::UNKNOWN,
        "there is nothing to compile: no gpu.module and no gpu.launch"
    );
    if let Some(name) = options.module {
        modules = modules::only_named(cx, modules, name)?;
    }
    let lower = |modules::Found { mut module, outer_index_width }| {
        let anchor = Anchor { cx, body: &mut module.body, id: module.root, outer_index_width };
        lowtide_lower::lower_for_chip(anchor, options.device, frontend).map(|()| module)
    };
    let modules = modules.into_iter().map(lower).collect::<Result<_>>()?;
    let merged = modules::merge(cx, modules, options.allows_several_outputs)?;
    merged.into_iter().map(|module| generate(cx, backend, module, options)).collect()
}

fn generate(cx: &Context, backend: &Backend, mut module: Module, options: &Options<'_>) -> Result<Vec<u8>> {
    let mut codegen = Codegen::new(backend, options.device.chip);
    (codegen.level, codegen.block) = (options.level, options.device.block);
    codegen.prepare(cx, &mut module)?;
    match options.emit {
        Emit::Mlir => Ok(lowtide_syntax::print(module.op(cx), &DIALECTS, PrintOptions::default()).into()),
        Emit::Code(product) => codegen.generate(module.op(cx), product),
    }
}
