//! The marks that make a function a kernel for one vendor, and the block sizes that it accepts.

use lowtide_dialects::gpu;
use lowtide_ir::{Attr, Body, Context, Module, Op, OpId, Result, Traits, Type, bail, ensure};
use lowtide_targets::chips::MOST_THREADS;
use lowtide_targets::chips::{Chip, Vendor};
use lowtide_targets::llvm::{self, CallingConvention};
use lowtide_targets::{nvvm, rocdl};

const FLAT_SIZE: &str = "rocdl.flat_work_group_size";
const NVIDIA_DEPTH: i64 = Vendor::Nvidia.most_threads()[2];

/// The attributes that fix the size of a block. One vendor's never size the other's kernel.
fn required_sizes(vendor: Vendor) -> [&'static str; 2] {
    match vendor {
        Vendor::Amd => ["gpu.known_block_size", "rocdl.reqd_work_group_size"],
        Vendor::Nvidia => ["gpu.known_block_size", "nvvm.reqntid"],
    }
}

/// The other vendor's attributes that a launch is checked against.
fn foreign_sizes(vendor: Vendor) -> [&'static str; 3] {
    match vendor {
        Vendor::Amd => ["nvvm.reqntid", "nvvm.maxntid", "nvvm.cluster_dim"],
        Vendor::Nvidia => ["rocdl.reqd_work_group_size", FLAT_SIZE, "rocdl.max_flat_work_group_size"],
    }
}

pub fn is_kernel(op: Op<'_>) -> bool {
    let has_convention = |function: llvm::Func<'_>| {
        matches!(function.convention(), CallingConvention::PtxKernel | CallingConvention::AmdKernel)
    };
    op.has(Traits::FUNCTION)
        && !op.region(0).is_empty()
        && ([gpu::KERNEL, rocdl::KERNEL, nvvm::KERNEL].iter().any(|mark| op.attr(mark).is_some())
            || op.to().is_some_and(has_convention))
}

/// Whether it is a kernel that returns a value, which preparing the module drops.
pub fn loses_result(op: Op<'_>) -> bool {
    is_kernel(op) && op.to::<llvm::Func>().is_some_and(|kernel| kernel.signature().result.is_some())
}

pub fn mark(cx: &Context, module: &mut Module, chip: &Chip, block: Option<[i64; 3]>) -> Result<()> {
    let kernels = module.op(cx).children().filter(|&op| is_kernel(op) && op.is::<llvm::Func>());
    let changes =
        kernels.map(|kernel| Ok((kernel.id, marks(kernel, chip, block)?))).collect::<Result<Vec<_>>>()?;
    let is_device_function =
        |op: &Op<'_>| op.is::<llvm::Func>() && !op.region(0).is_empty() && !is_kernel(*op);
    let functions: Vec<_> = module.op(cx).children().filter(is_device_function).map(|op| op.id).collect();
    let Some(members) = module.body.nested_mut(module.root) else { return Ok(()) };
    // A call that leads to a barrier or a shuffle must not be copied into branches. LLVM drops the mark from the rest.
    for function in functions {
        members.set_prop(function, llvm::Func::SLOT.convergent, Some(Attr::UNIT));
    }
    for (kernel, marks) in changes {
        drop_result(cx, members, kernel);
        marks.into_iter().for_each(|(name, value)| members.set_attr(cx, kernel, name, value));
        members.set_prop(kernel, llvm::Func::SLOT.convention, None);
        // A kernel is there for the host, whatever its symbol's visibility was.
        members.set_prop(kernel, llvm::Func::SLOT.linkage, None);
    }
    Ok(())
}

/// A launch has nowhere to put what a kernel returns, and neither vendor's entry points may return anything.
fn drop_result(cx: &Context, members: &mut Body, kernel: OpId) {
    let signature = members.op(cx, kernel).to().map(llvm::Func::signature);
    let Some(signature) = signature.filter(|signature| signature.result.is_some()) else { return };
    let without = llvm::FunctionType { result: None, ..signature }.intern(cx);
    members.set_prop(kernel, llvm::Func::SLOT.function_type, Some(cx.type_attr(without)));
    members.set_prop(kernel, llvm::Func::SLOT.res_attrs, None);
    let Some(body) = members.nested_mut(kernel) else { return };
    let returns: Vec<_> = body.linked_ops().filter(|&op| body.op(cx, op).is::<llvm::Return>()).collect();
    returns.into_iter().for_each(|op| body.set_operands(op, &[], &[]));
}

fn sizes<'a>(kernel: Op<'a>, name: &str) -> Option<&'a [i64]> {
    kernel.attr(name)?.as_dense_array(kernel.cx, Type::I32)
}

fn threads(sizes: &[i64]) -> i64 {
    sizes.iter().fold(1, |threads, &size| threads.saturating_mul(size))
}

/// The attributes to set, and with `None` those to remove.
fn marks(kernel: Op<'_>, chip: &Chip, block: Option<[i64; 3]>) -> Result<Vec<(&'static str, Option<Attr>)>> {
    let cx = kernel.cx;
    check_launch(kernel, chip)?;
    let stated = required_sizes(chip.vendor).iter().find_map(|name| sizes(kernel, name));
    let required = stated.or(block.as_ref().map(|block| &block[..]));
    let padded = |sizes: &[i64]| [0, 1, 2].map(|axis| sizes.get(axis).copied().unwrap_or(1));
    if let Some((stated, block)) = stated.zip(block).filter(|&(stated, block)| padded(stated) != block) {
        bail!(
            kernel.loc(),
            "this kernel has the known block size {stated:?}, so it cannot be compiled for {block:?}"
        );
    }
    let has = |names: &[&str]| names.iter().any(|name| kernel.attr(name).is_some());
    let array = |sizes| cx.dense_array(Type::I32, &padded(sizes));
    let mut marks = Vec::from(foreign_sizes(chip.vendor).map(|name| (name, None)));
    match chip.vendor {
        Vendor::Amd => {
            marks.extend([(rocdl::KERNEL, Some(Attr::UNIT)), (nvvm::KERNEL, None)]);
            marks.extend(required.map(|sizes| ("rocdl.reqd_work_group_size", Some(array(sizes)))));
            // Left to itself, the translation would allow only 256 threads.
            if let Some(threads) = required.map(threads) {
                marks.extend([
                    (FLAT_SIZE, Some(cx.string(format!("{threads},{threads}")))),
                    ("rocdl.max_flat_work_group_size", None),
                ]);
            } else if !has(&[FLAT_SIZE, "rocdl.max_flat_work_group_size"]) {
                marks.push((FLAT_SIZE, Some(cx.string(format!("1,{MOST_THREADS}")))));
            }
        }
        Vendor::Nvidia => {
            marks.extend([(nvvm::KERNEL, Some(Attr::UNIT)), (rocdl::KERNEL, None)]);
            marks.extend(
                required
                    .filter(|_| !has(&["nvvm.reqntid", "nvvm.maxntid"]))
                    .map(|sizes| ("nvvm.maxntid", Some(array(sizes)))),
            );
        }
    }
    Ok(marks)
}

/// Refuses a kernel that no launch on the chip could suit.
fn check_launch(kernel: Op<'_>, chip: &Chip) -> Result<()> {
    let at = kernel.loc();
    let most = (chip.vendor == Vendor::Nvidia).then_some("nvvm.maxntid");
    let others = most.into_iter().chain(["gpu.known_grid_size", "gpu.known_cluster_size"]);
    for name in required_sizes(chip.vendor).into_iter().chain(others) {
        let Some(sizes) = sizes(kernel, name) else { continue };
        let name = name.trim_start_matches("gpu.");
        ensure!(
            sizes.iter().all(|&size| size > 0),
            at,
            "the sizes in {name} must be positive, but are {sizes:?}"
        );
        let is_block = !name.contains("grid") && !name.contains("cluster");
        ensure!(
            !is_block || threads(sizes) <= MOST_THREADS,
            at,
            "{name} is {} threads, past the limit of {MOST_THREADS} on {}",
            threads(sizes),
            chip.name
        );
        ensure!(
            !is_block || chip.vendor == Vendor::Amd || sizes.get(2) <= Some(&NVIDIA_DEPTH),
            at,
            "{name} is {sizes:?}, past the limit of {NVIDIA_DEPTH} threads along z on {}",
            chip.name
        );
    }
    let is_nvidia = chip.vendor == Vendor::Nvidia;
    let asks_for_clusters = sizes(kernel, "gpu.known_cluster_size").is_some_and(|sizes| threads(sizes) > 1)
        || is_nvidia && sizes(kernel, "nvvm.cluster_dim").is_some_and(|sizes| threads(sizes) > 1)
        || is_nvidia && kernel.attr("nvvm.blocksareclusters").is_some();
    ensure!(!asks_for_clusters || chip.has_clusters(), at, "{} has no clusters of blocks", chip.name);
    let cx = kernel.cx;
    let in_range = || kernel.attr(FLAT_SIZE)?.as_str(cx)?.to_string().rsplit(',').next()?.trim().parse().ok();
    let most = in_range().or_else(|| kernel.attr("rocdl.max_flat_work_group_size")?.as_int(cx));
    if let Some(most) = most.filter(|most| chip.vendor == Vendor::Amd && !(1..=MOST_THREADS).contains(most)) {
        bail!(
            at,
            "this kernel allows {most} threads, outside the limit of 1 to {MOST_THREADS} on {}",
            chip.name
        );
    }
    Ok(())
}
