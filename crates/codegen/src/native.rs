//! The generator that needs neither LLVM nor a device library.

use lowtide_ir::{Context, Module, Op, Result, ensure};
use lowtide_kernel::{Function, Importer, Machine, optimise, refusal};
use lowtide_nvidia::Nvidia;
use lowtide_targets::chips::{Chip, Vendor};
use lowtide_targets::llvm;

use crate::{Code, Generator, Product, Settings, is_kernel, lines};

pub struct Native;

impl Generator for Native {
    fn generate(
        &self,
        cx: &Context,
        module: &mut Module,
        settings: &Settings,
        product: Product,
    ) -> Result<Code> {
        lowtide_lower::rewrite_later_ops(cx, module, Some(settings.chip))?;
        if let Product::Exported { passes } = product {
            return export(cx, module, settings, passes).map(|()| Code::default());
        }
        let module = module.op(cx);
        let machine = machine(module, settings.chip)?;
        let importer = Importer::new(module, &*machine);
        let functions = import(module, &importer)?;
        let bytes = match product {
            Product::KernelIr => stages(functions, settings.level).into(),
            _ => ptx(module, &importer, functions, settings)?.into(),
        };
        Ok(Code { bytes, is_native: true, ..Code::default() })
    }
}

fn machine(module: Op<'_>, chip: &'static Chip) -> Result<Box<dyn Machine>> {
    ensure!(
        chip.vendor == Vendor::Nvidia && chip.version >= 70,
        module.loc(),
        "the native generator does not cover {}",
        chip.name
    );
    Ok(Box::new(Nvidia(chip)))
}

/// The kernels, with all else inlined. A module that has none keeps its public functions.
fn import<'a>(module: Op<'a>, importer: &Importer<'a>) -> Result<Vec<Function<'a>>> {
    let is_foreign = |op: &Op<'_>| {
        op.is::<llvm::Alias>()
            || op.is::<llvm::IFunc>()
            || op.is::<llvm::GlobalCtors>()
            || op.is::<llvm::GlobalDtors>()
    };
    if let Some(member) = module.children().find(is_foreign) {
        return Err(refusal(member, "there is no code for it"));
    }
    let has_kernels = module.children().any(is_kernel);
    let is_root = |function: &llvm::Func<'_>| match has_kernels {
        true => is_kernel(**function),
        false => !function.body().is_empty() && !function.linkage().is_local(),
    };
    let roots = module.children().filter_map(Op::to).filter(is_root).collect();
    module
        .cx
        .workers
        .map(roots, module.weight(), |function| importer.import(function, has_kernels))
        .into_iter()
        .collect()
}

fn ptx(
    module: Op<'_>,
    importer: &Importer<'_>,
    functions: Vec<Function<'_>>,
    settings: &Settings,
) -> Result<String> {
    let used = functions.iter().flat_map(|function| function.symbols.iter().map(|global| global.sym_name()));
    let globals = lowtide_nvidia::declare_globals(module, importer, used)?;
    let printed = module.cx.workers.map(functions, module.weight(), |mut function| {
        optimise(&mut function, settings.level, &mut |_, _| {});
        lowtide_nvidia::print_function(&function, lines::has_scope(function.op))
    });
    Ok(lowtide_nvidia::print_module(module, settings.chip, settings.ptx_version, &globals, &printed))
}

/// Each function after each pass that changed it.
fn stages(functions: Vec<Function<'_>>, level: u8) -> String {
    let mut text = String::new();
    for mut function in functions {
        optimise(&mut function, level, &mut |pass, function| {
            text += &format!("// After '{pass}'\n{}\n", lowtide_kernel::print(function))
        });
    }
    text
}

/// Replaces each kernel's body by what it is after so many passes have changed it.
fn export(cx: &Context, module: &mut Module, settings: &Settings, passes: u8) -> Result<()> {
    let machine = machine(module.op(cx), settings.chip)?;
    let importer = Importer::new(module.op(cx), &*machine);
    let mut bodies = Vec::new();
    for mut function in import(module.op(cx), &importer)?.into_iter().filter(|function| function.is_kernel) {
        let mut stages = Vec::new();
        optimise(&mut function, settings.level, &mut |_, function| {
            stages.push(lowtide_kernel::export(function))
        });
        stages.truncate(usize::from(passes) + 1);
        bodies.extend(stages.pop().map(|stage| (function.op.id, stage)));
    }
    if let Some(members) = module.body.nested_mut(module.root) {
        bodies.into_iter().for_each(|(kernel, (body, region))| members.set_nested(kernel, &[region], body));
    }
    Ok(())
}
