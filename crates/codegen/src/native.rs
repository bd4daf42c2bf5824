//! The generator that needs neither LLVM nor a device library.

use lowtide_amd as amd;
use lowtide_ir::{ByteSlice, Context, Module, Op, Result};
use lowtide_kernel::{Function, Importer, optimise, refusal};
use lowtide_nvidia::Nvidia;
use lowtide_targets::chips::Vendor;
use lowtide_targets::llvm;

use crate::{Code, Generator, Product, Settings, is_kernel, lines, own_features};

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
        let amd = amd_target(module, settings)?;
        let nvidia = Nvidia(settings.chip);
        let importer = Importer::new(module, amd.as_ref().map_or(&nvidia, |amd| amd));
        let functions = import(module, &importer)?;
        let bytes = match (product, &amd) {
            (Product::KernelIr, _) => stages(functions, settings.level).into(),
            (_, Some(target)) => amd_code(module, &importer, functions, target, settings.level, product)?,
            _ => ptx(module, &importer, functions, settings)?.into(),
        };
        Ok(Code { bytes, is_native: true, ..Code::default() })
    }
}

/// `None` for NVIDIA. It refuses the chips and the settings that are not covered.
pub fn amd_target(module: Op<'_>, settings: &Settings) -> Result<Option<amd::Target>> {
    let chip = settings.chip;
    let uncovered = |what: &dyn std::fmt::Display| {
        module.loc().error(format_args!("the native generator does not cover {what}"))
    };
    if chip.vendor == Vendor::Nvidia {
        return if chip.version >= 70 { Ok(None) } else { Err(uncovered(&chip.name)) };
    }
    let version = settings.abi_version.unwrap_or(chip.code_object_version());
    let target = amd::Target::new(chip, settings.modes, version).ok_or_else(|| uncovered(&chip.name))?;
    let own = module.children().filter_map(Op::to).flat_map(own_features);
    let features = own.chain([settings.features.as_str().into()]).flat_map(|list| list.split_str(","));
    let waves =
        [format!("+wavefrontsize{}", chip.wave_size), format!("-wavefrontsize{}", 96 - chip.wave_size)];
    match features
        .into_iter()
        .find(|feature| !feature.is_empty() && !waves.iter().any(|own| own.as_bytes() == *feature))
    {
        Some(feature) => Err(uncovered(&format_args!("the feature '{}'", feature.as_bstr()))),
        None if version < 500 => Err(uncovered(&"code objects of version 4")),
        None if module.attr("llvm.module_asm").is_some() => Err(uncovered(&"a module's own assembly on AMD")),
        None => Ok(Some(target)),
    }
}

fn amd_code<'a>(
    module: Op<'a>,
    importer: &Importer<'a>,
    functions: Vec<Function<'a>>,
    target: &amd::Target,
    level: u8,
    product: Product,
) -> Result<Vec<u8>> {
    let cx = module.cx;
    if let Some(function) = functions.iter().find(|function| !function.is_kernel) {
        return Err(refusal(function.op, "it is not a kernel, and no kernel calls it"));
    }
    let compiled = cx.workers.map(functions, module.weight(), |mut function| {
        optimise(&mut function, level, &mut |_, _| {});
        let has_lines = lines::has_scope(function.op);
        amd::compile(function, target, importer, has_lines)
    });
    let kernels = compiled.into_iter().collect::<Result<Vec<_>>>()?;
    let variables = amd::variables(module, importer, &kernels)?;
    match product {
        Product::Assembly => Ok(amd::listing(cx, &kernels, &variables, target).into()),
        _ => amd::object(cx, &kernels, &variables, target).map_err(|error| module.loc().error(error)),
    }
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
    let amd = amd_target(module.op(cx), settings)?;
    let nvidia = Nvidia(settings.chip);
    let importer = Importer::new(module.op(cx), amd.as_ref().map_or(&nvidia, |amd| amd));
    let mut bodies = Vec::new();
    for mut function in import(module.op(cx), &importer)?.into_iter().filter(|function| function.is_kernel) {
        let mut stages = Vec::new();
        optimise(&mut function, settings.level, &mut |_, function| {
            stages.push(lowtide_kernel::export(function))
        });
        // AMD's back end goes on with this pass.
        if amd.is_some() {
            lowtide_kernel::reduce_strength(&mut function);
            stages.push(lowtide_kernel::export(&function));
        }
        stages.truncate(usize::from(passes) + 1);
        bodies.extend(stages.pop().map(|stage| (function.op.id, stage)));
    }
    if let Some(members) = module.body.nested_mut(module.root) {
        bodies.into_iter().for_each(|(kernel, (body, region))| members.set_nested(kernel, &[region], body));
    }
    Ok(())
}
