//! Checks on whole kernels and modules: what the attached chip can run, and `nvvm.grid_constant`.

use lowtide_dialects::function::dict_at;
use lowtide_ir::{Attr, ByteSlice, Op, Result, ensure};

use super::{KERNEL, Target};
use crate::chips::{Chip, Features};

/// The ops that MLIR refuses as soon as it reads them for too old a chip, by the start of their names.
/// All the others are checked when they are compiled.
const EARLY_CHECKS: [(&str, Features); 10] = [
    ("nvvm.cluster.arrive.relaxed", Features::SM_90),
    ("nvvm.cluster.wait", Features::SM_90),
    ("nvvm.clusterlaunchcontrol.", Features::SM_100),
    ("nvvm.cp.async.bulk.tensor.shared.cluster.global", Features::SM_90),
    ("nvvm.cp.async.bulk.wait_group", Features::SM_90),
    ("nvvm.mapa", Features::SM_90),
    ("nvvm.read.ptx.sreg.cluster", Features::SM_90),
    ("nvvm.redux.sync", Features::SM_80),
    ("nvvm.tcgen05.", Features::SM_100A),
    ("nvvm.wgmma.", Features::SM_90A),
];

/// Checks a `gpu.module` against one of its targets. A chip that is not known is refused when compiling.
pub(super) fn verify_for_target(module: Op<'_>, target: Target<'_>) -> Result<()> {
    let name = target.chip().map_or("sm_50".into(), |chip| module.cx[chip].to_str_lossy());
    let Some(chip) = Chip::named(&name).filter(|_| target.verify()) else { return Ok(()) };
    let is_missing = |op: Op<'_>| {
        let name = op.def().name;
        // The `f` variants have all of tcgen05 but this.
        (name == "nvvm.tcgen05.shift" && chip.name.ends_with('f'))
            || EARLY_CHECKS.iter().any(|&(start, needed)| !chip.has(needed) && name.starts_with(start))
    };
    let mut culprit = None;
    module.walk(&mut |op| culprit = culprit.or_else(|| Some(op).filter(|&op| is_missing(op))));
    culprit.map_or(Ok(()), |op| Err(op.error(format_args!("is not supported on {}", chip.name))))
}

pub(crate) fn verify_grid_constants(function: Op<'_>, arguments: usize) -> Result<()> {
    let cx = function.cx;
    for dict in (0..arguments).filter_map(|index| dict_at(function, "arg_attrs", index)) {
        let Some(mark) = dict.get(cx, "nvvm.grid_constant") else { continue };
        let fits =
            mark == Attr::UNIT && function.attr(KERNEL).is_some() && dict.get(cx, "llvm.byval").is_some();
        ensure!(
            fits,
            function,
            "can only have 'nvvm.grid_constant' as a bare mark on a kernel's 'llvm.byval' argument"
        );
    }
    Ok(())
}
