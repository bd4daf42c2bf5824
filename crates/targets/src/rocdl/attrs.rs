//! `#rocdl.target`, and the rocdl attributes of other dialects' ops.

use lowtide_ir::def::*;
use lowtide_ir::{NamedAttr, Op, Result, Scope};

use crate::llvm::{Func, Strings};

/// Marks an `llvm.func` as a kernel.
pub const KERNEL: &str = "rocdl.kernel";

records! {
    /// A missing field means LLVM's triple for HSA, gfx900 or code object version 600.
    Target = "rocdl.target" {
        level "O": Implied(Int32, 2),
        triple: Maybe(Str),
        chip: Maybe(Str),
        features: Maybe(Str),
        abi: Maybe(Str),
        flags: Maybe(Dict),
        link: Maybe(Strings),
    }
}

pub(super) fn parse_target(p: &mut lowtide_syntax::Parser<'_>) -> Result<lowtide_ir::Attr> {
    let defaults = [("triple", "amdgcn-amd-amdhsa"), ("chip", "gfx900"), ("features", "")];
    crate::target::parse(p, Target::DEF, &defaults)
}

/// MLIR leaves out an `abi` of 600. We store it, since `compile` gives version 6 only to a module that asks.
pub(super) fn print_target(p: &mut lowtide_syntax::Printer<'_>, target: lowtide_ir::Attr) {
    let cx = p.cx;
    let mut fields = target.as_dialect(cx, Target::DEF).unwrap_or_default().to_vec();
    fields[lowtide_ir::Slot::from(Target::SLOT.abi).index()].take_if(|abi| *abi == cx.string("600"));
    p.record(cx.dialect_attr(Target::DEF, &fields));
}

pub(super) fn verify_attribute<'a>(op: Op<'a>, (name, _): NamedAttr, _: &Scope<'a, '_>) -> Result<()> {
    ensure!(op.cx[name] != KERNEL || op.is::<Func>(), op, "cannot have '{KERNEL}', which is for llvm.func");
    Ok(())
}
