//! The last step before LLVM IR is written. It rewrites what LLVM 22 lacks or gets wrong as what it gets right.

mod async_copies;
mod async_waits;
mod atomics;
mod by_name;
mod casts;
mod lanes;
mod later_ops;

pub use later_ops::LATER_OPS;
use lowtide_ir::{Context, Module, Op, OpDef, Result};
use lowtide_targets::chips::{Chip, Vendor};
use lowtide_targets::intrinsic::{Intrinsic, lacks_intrinsic};

use crate::{Conversion, Options};

fn is_lacking(def: &OpDef) -> bool {
    def.is_new() && def.row::<Intrinsic>().is_some_and(|row| !row.is_in_llvm)
}

fn has_any(cx: &Context, module: &Module, test: impl Fn(Op<'_>) -> bool) -> bool {
    let mut is_found = false;
    module.op(cx).walk(&mut |op| is_found = is_found || test(op));
    is_found
}

/// Rewrites the ops that came after LLVM 22. `module` holds llvm, rocdl and nvvm ops.
pub fn legalize(cx: &Context, module: &mut Module) -> Result<()> {
    rewrite_later_ops(cx, module, None)
}

/// The same, for a chip if there is one. The native generators need no more than this.
pub fn rewrite_later_ops(cx: &Context, module: &mut Module, chip: Option<&'static Chip>) -> Result<()> {
    let options = Options { chip, ..Options::DEFAULT };
    let is_later = |op: Op<'_>| {
        lacks_intrinsic(op)
            || by_name::op_called(op).is_some_and(is_lacking)
            || later_ops::later_update(op).is_some()
    };
    if !has_any(cx, module, is_later) {
        return Ok(());
    }
    by_name::replace_calls(cx, module);
    async_copies::lower(cx, module);
    Conversion::to_llvm(LATER_OPS, options).apply(cx, &mut module.body, module.root)
}

/// Also rewrites what LLVM would compile wrongly for `chip`. What `is_portable` gets no inline assembly for that.
pub fn legalize_for_chip(
    cx: &Context,
    module: &mut Module,
    chip: &'static Chip,
    is_portable: bool,
) -> Result<()> {
    let options = Options { chip: Some(chip), ..Options::DEFAULT };
    rewrite_later_ops(cx, module, Some(chip))?;
    let is_at_risk =
        |op: Op<'_>| lanes::needs_rule(op) || casts::is_int_to_bf16(op) || atomics::needs_rule(op, chip);
    if !has_any(cx, module, is_at_risk) {
        return Ok(());
    }
    let mut rules = vec![lanes::LANEWISE, casts::CASTS, atomics::ATOMICS];
    if is_portable {
        rules.push(atomics::PORTABLE);
    } else if chip.vendor == Vendor::Nvidia && has_any(cx, module, atomics::reaches_other_blocks) {
        rules.push(atomics::IN_CLUSTERS);
    }
    Conversion::to_llvm(&rules, options).apply(cx, &mut module.body, module.root)
}
