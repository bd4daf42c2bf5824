//! What a function says in LLVM's own attributes, as one that comes from LLVM IR does.

use lowtide_ir::{Attr, BStr, ByteSlice, Context, Module, Op, Type};
use lowtide_targets::llvm::{self, CallingConvention, key_and_value};

/// LLVM's attributes that size a launch, and the dialects' attributes for them.
const LAUNCH_SIZES: [(&str, &str); 4] = [
    ("amdgpu-flat-work-group-size", "rocdl.flat_work_group_size"),
    ("nvvm.cluster_dim", "nvvm.cluster_dim"),
    ("nvvm.maxntid", "nvvm.maxntid"),
    ("nvvm.reqntid", "nvvm.reqntid"),
];

/// Its lists of target features.
pub fn own_features(function: llvm::Func<'_>) -> impl Iterator<Item = &BStr> {
    let cx = function.cx;
    let listed = function.target_features().into_iter().flat_map(|listed| listed.features());
    listed.filter_map(move |list| list.as_str(cx)).chain(function.passed("target-features"))
}

/// The dialects' attributes for what the function says only in LLVM's.
fn launch_marks(function: llvm::Func<'_>) -> Vec<(&'static str, Attr)> {
    let cx = function.cx;
    let sizes = LAUNCH_SIZES.into_iter().filter_map(|(key, name)| {
        let text = function.passed(key)?;
        if name.starts_with("rocdl.") {
            return Some((name, cx.string(text)));
        }
        let sizes =
            text.split_str(",").map(|size| Some(size.to_str().ok()?.trim().parse::<i32>().ok()?.into()));
        Some((name, cx.dense_array(Type::I32, &sizes.collect::<Option<Vec<_>>>()?)))
    });
    let required = function
        .prop(llvm::Func::SLOT.reqd_work_group_size)
        .map(|sizes| ("rocdl.reqd_work_group_size", sizes));
    // The dialect's kernels have uniform workgroups unless they say otherwise, and LLVM's only if they say so.
    let is_uneven = function.convention() == CallingConvention::AmdKernel
        && function.attr(lowtide_targets::rocdl::KERNEL).is_none()
        && function.passed("uniform-work-group-size").is_none();
    let uniform = is_uneven.then_some(("rocdl.uniform_work_group_size", Attr::FALSE));
    sizes.chain(required).chain(uniform).filter(|mark| function.attr(mark.0).is_none()).collect()
}

/// An earlier optimiser found that the function needs none of these inputs. That may not hold for this chip, or once
/// we have lowered its ops, and LLVM finds it out again.
fn without_inferences(function: llvm::Func<'_>) -> Option<Attr> {
    let cx = function.cx;
    let items = function.passthrough()?;
    let is_inferred =
        |&item: &Attr| key_and_value(cx, item).is_some_and(|pair| pair.0.starts_with(b"amdgpu-no-"));
    let kept: Vec<_> = items.iter().copied().filter(|item| !is_inferred(item)).collect();
    (kept.len() < items.len()).then(|| cx.array(&kept))
}

/// Beside the name of a chip, clang lists the instructions that it has. The target decides those.
fn without_instruction_sets(function: llvm::Func<'_>) -> Option<Attr> {
    let cx = function.cx;
    let features = function.target_features()?.features();
    function.target_cpu()?;
    let is_instruction_set = |name: &BStr| {
        let starts = ["+atomic-", "+dpp", "+gws", "+s-mem", "+sm_"];
        name.starts_with(b"+")
            && (name.contains_str("-inst") || starts.iter().any(|start| name.starts_with_str(start)))
    };
    let kept: Vec<_> =
        features.iter().copied().filter(|name| !name.as_str(cx).is_some_and(is_instruction_set)).collect();
    Some(cx.dialect_attr(llvm::TargetFeatures::DEF, &[Some(cx.array(&kept))]))
}

pub fn adopt(cx: &Context, module: &mut Module) {
    let changes = |function: llvm::Func<'_>| {
        (
            function.id,
            launch_marks(function),
            without_inferences(function),
            without_instruction_sets(function),
        )
    };
    let functions: Vec<_> = module.op(cx).children().filter_map(Op::to).map(changes).collect();
    let Some(members) = module.body.nested_mut(module.root) else { return };
    for (function, marks, passthrough, features) in functions {
        marks.into_iter().for_each(|(name, value)| members.set_attr(cx, function, name, Some(value)));
        if passthrough.is_some() {
            members.set_prop(function, llvm::Func::SLOT.passthrough, passthrough);
        }
        if features.is_some() {
            members.set_prop(function, llvm::Func::SLOT.target_features, features);
        }
    }
}
