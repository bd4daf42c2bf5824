//! All the rule sets at once: from a module of kernels to the llvm dialect for one chip.

use lowtide_dialects::{builtin, gpu};
use lowtide_ir::{Body, Context, Op, OpId, Result, Type, bail, ensure};
use lowtide_passes::Anchor;
use lowtide_targets::chips::{Chip, Features, Vendor};

use crate::options::{INDEX_WIDTHS, Style};
use crate::standard::{arith, cf, func, scf};
use crate::{
    Conversion, Frontend, Options, Purpose, Rule, Target, affine, amd, complex, math, memref, nvidia, vector,
};

#[derive(Clone, Copy)]
pub struct DeviceOptions {
    pub chip: &'static Chip,
    pub bare_pointers: bool,
    /// The size of every block that the kernels will be launched with.
    pub block: Option<[i64; 3]>,
    pub purpose: Purpose,
}

/// The rules that suit any target, host or device.
pub static STANDARD: &[&[Rule]] = &[
    arith::ARITH,
    arith::INDEX,
    arith::UB,
    cf::CF,
    complex::ARITHMETIC,
    complex::PARTS,
    func::FUNC,
    math::MATH,
    memref::MEMREF,
    memref::VIEWS,
    vector::VECTOR,
];

/// The rules for a vendor's device code. They come after [`STANDARD`], some of which they replace.
pub fn device_rules(target: &Target) -> Vec<&'static [Rule]> {
    [&[crate::gpu::GPU, math::LIBRARY_MATH, complex::FUNCTIONS], target.rules].concat()
}

/// What passes of their own lower upstream, ahead of [`STANDARD`].
pub static STRUCTURED: &[&[Rule]] = &[scf::SCF, affine::AFFINE, affine::INDEX_OPS, func::CASTS];

fn all_rules(target: &Target) -> Vec<&'static [Rule]> {
    [STANDARD, STRUCTURED, crate::legalize::LATER_OPS, &[nvidia::INLINE_PTX], &device_rules(target)].concat()
}

/// The width that was asked for, else that of the nearest data layout, else the default.
pub fn index_width(anchor: &Anchor<'_>, asked: Option<u32>) -> Result<u32> {
    let width = asked.or(anchor.index_width()).unwrap_or(Options::DEFAULT.index_width);
    ensure!(INDEX_WIDTHS.contains(&width), anchor.op(), "needs an index of 8 to 64 bits");
    Ok(width)
}

/// Afterwards the module holds only llvm, rocdl and nvvm ops.
pub fn lower_for_chip(
    anchor: Anchor<'_>,
    options: DeviceOptions,
    frontend: Option<&'static Frontend>,
) -> Result<()> {
    let DeviceOptions { chip, bare_pointers, block, purpose } = options;
    let target = match chip.vendor {
        Vendor::Amd => &amd::AMD,
        Vendor::Nvidia => &nvidia::NVIDIA,
    };
    let options = Options {
        index_width: index_width(&anchor, None)?,
        bare_pointers,
        style: Style::Lean,
        purpose,
        target: Some(target),
        chip: Some(chip),
        frontend,
        has_redux: chip.has(Features::SM_80),
        ..Options::DEFAULT
    };
    let Anchor { cx, body, id: module, .. } = anchor;
    if let Some(members) = body.nested_mut(module) {
        adopt_kernels(cx, members, block)?;
    }
    // What is not used need not be lowered, and so cannot be refused.
    sweep_functions(cx, body, module);
    let mut rules = all_rules(target);
    rules.extend((purpose != Purpose::Compile).then_some(nvidia::ASSERT));
    rules.extend(frontend.into_iter().flat_map(|frontend| (frontend.rules)(chip.vendor)));
    Conversion::to_llvm(&rules, options).refusing(is_not_final).apply(cx, body, module)?;
    if chip.vendor == Vendor::Nvidia {
        // The rules for nvgpu emit the same ops as its pass does, and some of those have no intrinsic.
        Conversion::to_llvm(&[nvidia::INLINE_PTX], options).apply(cx, body, module)?;
    }
    sweep_functions(cx, body, module);
    Ok(())
}

pub fn sweep_functions(cx: &Context, body: &mut Body, id: OpId) {
    Anchor::new(cx, body, id).for_each_body(|body, regions| _ = lowtide_passes::sweep(cx, body, regions));
}

pub fn is_not_final(op: Op<'_>) -> bool {
    !matches!(op.def().dialect(), "llvm" | "rocdl" | "nvvm") && !op.is::<builtin::Module>()
}

/// Makes what is known of each kernel's block size its own `known_block_size`, which the rules go by.
fn adopt_kernels(cx: &Context, members: &mut Body, block: Option<[i64; 3]>) -> Result<()> {
    let kernels: Vec<_> = members
        .linked_ops()
        .filter(|&op| members.op(cx, op).is::<gpu::Func>() && gpu::is_kernel(members.op(cx, op)))
        .collect();
    for kernel in kernels {
        let op = members.op(cx, kernel);
        let known = crate::gpu::KnownSize::BLOCK.of(op);
        if let Some((known, block)) = known.zip(block).filter(|(known, block)| *known != block) {
            bail!(op, "has the known block size {known:?}, so it cannot be compiled for blocks of {block:?}");
        }
        let size =
            known.or(block.as_ref().map(|block| &block[..])).map(|size| cx.dense_array(Type::I32, size));
        members.set_prop(kernel, gpu::Func::SLOT.known_block_size, size);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use lowtide_ir::Traits;

    use super::*;

    /// Terminators and modules are left out, since the op around them lowers them.
    #[test]
    fn the_support_page_names_each_op_without_a_rule() {
        let mut registry = lowtide_syntax::Registry::default();
        let page = include_str!("../../../docs/support.md");
        lowtide_dialects::register(&mut registry);
        let mut unnamed = Vec::new();
        for target in [&amd::AMD, &nvidia::NVIDIA] {
            let lowered: Vec<_> =
                all_rules(target).into_iter().flatten().flat_map(|rule| rule.defs).collect();
            let dialects = [
                "affine", "arith", "cf", "complex", "func", "gpu", "index", "math", "memref", "scf", "ub",
                "vector",
            ];
            for def in dialects.into_iter().flat_map(|name| registry.dialect(name).unwrap().ops()) {
                let (dialect, short) = def.name.split_once('.').unwrap();
                let row =
                    page.lines().find(|line| line.starts_with(&format!("| {dialect} "))).unwrap_or_default();
                let is_named = row.contains(&format!("`{short}`"))
                    || (short.starts_with("subgroup_mma") && row.contains("subgroup_mma_*"));
                if !lowered.contains(&&def)
                    && !def.has(Traits::TERMINATOR)
                    && !def.has(Traits::SYMBOL_TABLE)
                    && !is_named
                {
                    unnamed.push(def.name);
                }
            }
        }
        assert!(unnamed.is_empty(), "{unnamed:?}");
    }
}
