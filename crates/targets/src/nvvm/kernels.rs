//! Checks on whole kernels and modules: what the attached chip can run, and `nvvm.grid_constant`.

use lowtide_dialects::function::argument_attrs;
use lowtide_ir::{Attr, ByteSlice, Op, Result, ensure};

use super::{KERNEL, Target};
use crate::chips::{Chip, Features};

/// The ops that MLIR refuses as soon as it reads them for too old a chip: what they need, the start that their
/// names share, and the rest of each. All the others are checked when they are compiled.
const EARLY_CHECKS: [(Features, &str, &str); 7] = [
    (Features::SM_80, "nvvm.", "redux.sync"),
    (Features::SM_90, "nvvm.", "cluster.arrive.relaxed cluster.wait mapa"),
    (Features::SM_90, "nvvm.cp.async.bulk.", "tensor.shared.cluster.global wait_group"),
    (
        Features::SM_90,
        "nvvm.read.ptx.sreg.",
        "aggr.smem.size cluster.ctaid.x cluster.ctaid.y cluster.ctaid.z cluster.ctarank cluster.nctaid.x \
         cluster.nctaid.y clusterid.x",
    ),
    (Features::SM_90A, "nvvm.wgmma.", "commit.group.sync.aligned fence.aligned wait.group.sync.aligned"),
    (Features::SM_100, "nvvm.clusterlaunchcontrol.", "query.cancel try.cancel"),
    (
        Features::SM_100A,
        "nvvm.tcgen05.",
        "alloc commit cp dealloc fence ld mma mma.block_scale mma.sp mma.sp.block_scale mma.ws mma.ws.sp \
         relinquish_alloc_permit shift st wait",
    ),
];

/// Checks a `gpu.module` against one of its targets. A chip that is not known is refused when compiling.
pub(super) fn verify_for_target(module: Op<'_>, target: Target<'_>) -> Result<()> {
    let name = target.chip().map_or("sm_50".into(), |chip| module.cx[chip].to_str_lossy());
    let Some(chip) = Chip::named(&name).filter(|_| target.verify()) else { return Ok(()) };
    let is_missing = |op: Op<'_>| {
        let name = op.def().name;
        // The `f` variants have all of tcgen05 but this.
        (name == "nvvm.tcgen05.shift" && chip.name.ends_with('f'))
            || EARLY_CHECKS.iter().any(|&(needed, start, ends)| {
                !chip.has(needed)
                    && name.strip_prefix(start).is_some_and(|end| ends.split(' ').any(|listed| listed == end))
            })
    };
    let mut culprit = None;
    module.walk(&mut |op| culprit = culprit.or_else(|| Some(op).filter(|&op| is_missing(op))));
    culprit.map_or(Ok(()), |op| Err(op.error(format_args!("is not supported on {}", chip.name))))
}

pub(crate) fn verify_grid_constants(function: Op<'_>, arguments: usize) -> Result<()> {
    let cx = function.cx;
    for dict in (0..arguments).filter_map(|index| argument_attrs(function, index)) {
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

#[test]
fn the_early_checks_name_ops_that_need_what_they_say() {
    for (needed, start, ends) in EARLY_CHECKS {
        for name in ends.split(' ').map(|end| format!("{start}{end}")) {
            let def = super::DIALECT.ops().find(|def| def.name == name).expect(&name);
            let needs = def.row::<crate::intrinsic::Intrinsic>().map_or(needed, |row| row.needs);
            assert!(Chip::having(needs | Features::NVIDIA).all(|chip| chip.has(needed)), "{name}");
        }
    }
}
