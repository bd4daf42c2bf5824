//! Triton marks and sizes its kernels only once they are LLVM IR. Until then the module's `ttg.*` attributes say it.

use lowtide_dialects::gpu;
use lowtide_ir::{Attr, Body, Context, Op, OpId, Type};
use lowtide_targets::chips::{Chip, Vendor};
use lowtide_targets::{llvm, rocdl};
use rustc_hash::FxHashSet;

use super::MadeFor;

fn number(module: Op<'_>, name: &str) -> Option<i64> {
    module.attr(name)?.as_int(module.cx)
}

/// With warp specialisation, a block has more warps than the program asked for.
fn threads(module: Op<'_>) -> Option<i64> {
    let warps = number(module, "ttg.total-num-warps").or_else(|| number(module, "ttg.num-warps"))?;
    Some(warps.saturating_mul(number(module, "ttg.threads-per-warp").unwrap_or(32)))
}

pub fn made_for(module: Op<'_>) -> Option<MadeFor> {
    threads(module)?;
    let target =
        module.attr("ttg.target").and_then(|target| target.as_str(module.cx)).unwrap_or_default().to_string();
    let (vendor, chip) = match target.split_once(':') {
        Some(("hip", name)) => (Some(Vendor::Amd), Chip::parse(name).ok().map(|target| target.0)),
        // Triton uses all that a chip has.
        Some(("cuda", number)) => {
            let chip = ["a", ""].iter().find_map(|variant| Chip::named(&format!("sm_{number}{variant}")));
            (Some(Vendor::Nvidia), chip)
        }
        _ => (None, None),
    };
    let count = |name| number(module, name).map(|count| u32::try_from(count).unwrap_or(u32::MAX));
    Some(MadeFor {
        vendor,
        chip,
        wave_size: count("ttg.threads-per-warp"),
        shared_bytes: count("ttg.shared").unwrap_or(0),
        ..MadeFor::default()
    })
}

pub fn find_kernels(cx: &Context, body: &mut Body, id: OpId) {
    let module = body.op(cx, id);
    let Some(threads) = threads(module) else { return };
    let is_amd = made_for(module).is_some_and(|made_for| made_for.vendor == Some(Vendor::Amd));
    let cluster = number(module, "ttg.num-ctas").filter(|&blocks| is_amd && blocks > 1);
    let is_public = |function: &llvm::Func<'_>| {
        let is_private = function.sym_visibility().is_some_and(|word| cx[word] != "public");
        !function.body().is_empty() && function.linkage() == llvm::Linkage::External && !is_private
    };
    let passthrough = |kernel: llvm::Func<'_>| {
        let dims = cx.array(&[cx.string("amdgpu-cluster-dims"), cx.string(format!("{},1,1", cluster?))]);
        Some(cx.array(&[kernel.passthrough().unwrap_or_default(), &[dims]].concat()))
    };
    let kernels = module.children().filter_map(Op::to::<llvm::Func>).filter(is_public);
    let kernels: Vec<_> = kernels.map(|kernel| (kernel.id, passthrough(kernel))).collect();
    let Some(members) = body.nested_mut(id) else { return };
    members.nested_bodies_mut().for_each(|function| retype_widened_pairs(cx, function));
    let block = cx.dense_array(Type::I32, &[threads.clamp(0, i32::MAX.into()), 1, 1]);
    for (kernel, passthrough) in kernels {
        members.set_attr(cx, kernel, gpu::KERNEL, Some(Attr::UNIT));
        members.set_attr(cx, kernel, "gpu.known_block_size", Some(block));
        if passthrough.is_some() {
            members.set_prop(kernel, llvm::Func::SLOT.passthrough, passthrough);
        }
    }
}

/// Triton says that the two floats from `rocdl.cvt.pk.f32.fp8` are an `i64`, and casts that back. Upstream's export
/// never reads the type.
fn retype_widened_pairs(cx: &Context, function: &mut Body) {
    let ops = || function.linked_ops().map(|id| function.op(cx, id));
    let is_mistyped = |op: &Op<'_>| op.is::<rocdl::WidenHalf<'_>>() && op.results().at(0).ty() == Type::I64;
    let mut pairs: FxHashSet<_> = ops().filter(is_mistyped).map(|op| op.results().at(0).id).collect();
    if pairs.is_empty() {
        return;
    }
    for user in ops().filter(|op| op.def() != &llvm::BITCAST) {
        user.operands().iter().for_each(|operand| _ = pairs.remove(&operand.id));
    }
    pairs.into_iter().for_each(|pair| function.set_type(pair, cx.vector_type(&[2], Type::F32)));
}
