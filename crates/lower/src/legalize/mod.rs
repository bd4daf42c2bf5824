//! Rewrites what LLVM 22 lacks as what it has. This is the last step before LLVM IR is written.

mod async_copies;
mod async_waits;
mod by_name;
mod later_ops;

pub use later_ops::LATER_OPS;
use lowtide_ir::{Context, Module, OpDef, Result};
use lowtide_targets::intrinsic::Intrinsic;

use crate::Conversion;

fn is_lacking(def: &OpDef) -> bool {
    def.is_new() && def.row::<Intrinsic>().is_some_and(|row| !row.is_in_llvm)
}

/// `module` holds llvm, rocdl and nvvm ops.
pub fn legalize(cx: &Context, module: &mut Module) -> Result<()> {
    let mut has_later_ops = false;
    module.op(cx).walk(&mut |op| {
        has_later_ops |=
            is_lacking(by_name::op_called(op).unwrap_or(op.def())) || later_ops::later_update(op).is_some();
    });
    if !has_later_ops {
        return Ok(());
    }
    by_name::replace_calls(cx, module);
    async_copies::lower(cx, module);
    Conversion::to_llvm(LATER_OPS, crate::Options::DEFAULT).apply(cx, &mut module.body, module.root)
}
