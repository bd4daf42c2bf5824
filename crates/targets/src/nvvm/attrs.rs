//! `#nvvm.target`, and the nvvm attributes of other dialects' ops.

use lowtide_ir::def::*;
use lowtide_ir::{ByteSlice, NamedAttr, Op, Result, Scope};

use crate::llvm::{Func, Strings};

/// Marks an `llvm.func` as a kernel.
pub const KERNEL: &str = "nvvm.kernel";

records! {
    /// A missing field means LLVM's triple for CUDA, or sm_50.
    Target = "nvvm.target" {
        level "O": Implied(Int32, 2),
        triple: Maybe(Str),
        chip: Maybe(Str),
        features: Maybe(Str),
        flags: Maybe(Dict),
        link: Maybe(Strings),
        verify "verifyTarget": Implied(Bool, true),
    }
}

pub(super) fn parse_target(p: &mut lowtide_syntax::Parser<'_>) -> Result<lowtide_ir::Attr> {
    crate::target::parse(
        p,
        Target::DEF,
        &[("triple", "nvptx64-nvidia-cuda"), ("chip", "sm_50"), ("features", "")],
    )
}

pub(super) fn verify_attribute<'a>(op: Op<'a>, (name, value): NamedAttr, _: &Scope<'a, '_>) -> Result<()> {
    let cx = op.cx;
    let name = op.cx[name].to_str_lossy();
    let (holds, wanted) = match &*name {
        "nvvm.target" if let Some(target) = Target::of(cx, value) => {
            return super::kernels::verify_for_target(op, target);
        }
        KERNEL => (op.is::<Func>(), "is only for llvm.func"),
        "nvvm.maxntid" | "nvvm.reqntid" | "nvvm.cluster_dim" => (
            I32Array::read(cx, value).is_some_and(|sizes| (1..=3).contains(&sizes.len())),
            "must be an array<i32> of one to three sizes",
        ),
        "nvvm.minctasm" | "nvvm.maxnreg" | "nvvm.cluster_max_blocks" => {
            (value.as_int(cx).is_some(), "must be an integer")
        }
        "nvvm.blocksareclusters" => (
            op.attr("nvvm.reqntid").and(op.attr("nvvm.cluster_dim")).is_some(),
            "needs 'nvvm.reqntid' and 'nvvm.cluster_dim' beside it",
        ),
        _ => return Ok(()),
    };
    ensure!(holds, op, "has '{name}', which {wanted}");
    Ok(())
}
