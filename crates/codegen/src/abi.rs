//! The version of an AMD code object, times 100.

use lowtide_dialects::gpu;
use lowtide_ir::{Context, Module, Op, Result, Type, ensure};
use lowtide_targets::chips::Chip;
use lowtide_targets::llvm::{ModuleFlag, ModuleFlags};
use lowtide_targets::rocdl;

const FLAG: &str = "amdhsa_code_object_version";

/// What the module's targets write for `abi`. Of several the lowest serves all, since ROCm loads older versions too.
pub fn written(module: Op<'_>) -> Option<u32> {
    let cx = module.cx;
    let targets = module.to().and_then(gpu::Module::targets).unwrap_or_default();
    targets
        .iter()
        .filter_map(|&target| cx[rocdl::Target::of(cx, target)?.abi()?].to_string().parse().ok())
        .min()
}

/// Gives the version: that of the module's flag, else the one that was asked for, else the lowest that suits the chip.
pub fn settle(cx: &Context, module: &mut Module, chip: &Chip, asked: Option<u32>) -> Result<u32> {
    let is_it = |flag: &ModuleFlag<'_>| cx[flag.key()] == FLAG;
    let listed = module.op(cx).children().filter_map(Op::to::<ModuleFlags>).find_map(|list| {
        let flag = list.flags().iter().filter_map(|&flag| ModuleFlag::of(cx, flag)).find(is_it)?;
        Some((list, flag, u32::try_from(flag.value().as_int(cx)?).ok()?))
    });
    let lowest = chip.code_object_version();
    let at = listed.map_or(module.op(cx).loc(), |(list, ..)| list.loc());
    // Front ends write 500 whatever the chip, and code for version 5 is also right for 6.
    let flagged = listed.map(|(.., version)| if version == 500 { lowest } else { version });
    let version = flagged.or(asked).unwrap_or(lowest);
    ensure!(
        matches!(version, 400 | 500 | 600),
        at,
        "the code object version is 400, 500 or 600, not {version}"
    );
    ensure!(
        !chip.is_generic() || version >= lowest,
        at,
        "{} needs code object version {lowest}, not {version}",
        chip.name
    );
    if let Some((list, flag, _)) = listed.filter(|listed| listed.2 != version) {
        let mut fields = flag.attr().as_dialect(cx, ModuleFlag::DEF).unwrap_or_default().to_vec();
        fields[lowtide_ir::Slot::from(ModuleFlag::SLOT.value).index()] =
            Some(cx.int(Type::I32, i64::from(version)));
        let raised = |&old| if old == flag.attr() { cx.dialect_attr(ModuleFlag::DEF, &fields) } else { old };
        let flags = cx.array(&list.flags().iter().map(raised).collect::<Vec<_>>());
        let list = list.id;
        module
            .body
            .nested_mut(module.root)
            .into_iter()
            .for_each(|members| members.set_prop(list, ModuleFlags::SLOT.flags, Some(flags)));
    }
    Ok(version)
}
