//! Lowering kernels and host code for the executor.

use lowtide_ir::{Context, Loc, Module, Op, ensure};
use lowtide_lower::{DeviceOptions, Frontend, Purpose};
use lowtide_passes::Anchor;
use lowtide_targets::chips::{Chip, Vendor};
use lowtide_targets::llvm;

use super::kernel::kernels;
use crate::compile::{Found, Input};
use lowtide_codegen::Settings;

/// What `compile` would refuse before it called LLVM is refused here too.
pub fn lower(
    cx: &Context,
    found: Found,
    options: DeviceOptions,
    frontend: Option<&'static Frontend>,
) -> lowtide_ir::Result<Module> {
    let is_wide = found.made_for.widens_waves(options.chip);
    ensure!(!is_wide, found.module.op(cx).loc(), "waves of 64 on {} are not modelled", options.chip.name);
    if found.made_for.is_ptx {
        let Found { mut module, made_for, .. } = found;
        return made_for.fit(cx, &mut module, options.chip).map(|()| module);
    }
    let mut module = found.lower(cx, options, frontend)?;
    Settings::new(options.chip).prepare(cx, &mut module)?;
    crate::front_ends::fill_launch_records(cx, &mut module);
    if options.chip.vendor == Vendor::Nvidia {
        super::ptx::expand_inline(cx, &mut module)?;
    }
    Ok(module)
}

pub fn main_of(host: Op<'_>) -> Option<Op<'_>> {
    let name = host.cx.name("main");
    host.children().find(|op| op.symbol_name() == Some(name) && op.children().next().is_some())
}

/// The host's module, and those of the kernels.
pub fn lower_program(
    cx: &Context,
    input: Input,
    chip: &'static Chip,
    purpose: Purpose,
) -> lowtide_ir::Result<(Module, Vec<Module>)> {
    let Input { host, devices, frontend } = input;
    let Some(mut host) = host.filter(|host| main_of(host.op(cx)).is_some()) else {
        let error = Loc::UNKNOWN.error("there is no function @main to run");
        let names: Vec<_> = kernels(cx, &devices).into_iter().map(|kernel| kernel.2).collect();
        return Err(if names.is_empty() {
            error
        } else {
            error.note(format_args!("--kernel launches one of: {}", names.join(", ")))
        });
    };
    let options = DeviceOptions { chip, bare_pointers: false, block: None, purpose };
    let devices = devices
        .into_iter()
        .map(|found| lower(cx, found, options, frontend))
        .collect::<lowtide_ir::Result<_>>()?;
    lowtide_lower::lower_host_for_run(Anchor::new(cx, &mut host.body, host.root), purpose)?;
    if let Some(main) = main_of(host.op(cx)) {
        let takes_nothing =
            main.to::<llvm::Func>().is_some_and(|main| main.signature().parameters.is_empty());
        ensure!(takes_nothing, main.loc(), "@main must be a function that takes no arguments");
    }
    Ok((host, devices))
}
