//! `cuf-transform-device-func`: the device procedures, copied into a `gpu.module`.

use lowtide_dialects::{func, gpu};
use lowtide_ir::{Attr, Body, Builder, Context, Mapping, NamedAttr, Op, OpId, SymbolTable, Type};
use lowtide_passes::Anchor;
use rustc_hash::FxHashSet;

use crate::cuf::{ClusterSizes, LaunchBounds, Procedure};
use crate::fir;

const MODULE_NAME: &str = "cuda_device_mod";

/// A kernel leaves an empty stub, and a `host, device` procedure stays. Returns the `gpu.module`.
pub fn transform(anchor: &mut Anchor<'_>) -> Option<OpId> {
    let cx = anchor.cx;
    let module = device_module(anchor)?;
    let mut members = std::mem::take(anchor.body.nested_mut(anchor.id)?.nested_mut(module)?);
    let host = anchor.op();
    let region = anchor.op().nested()?.op(cx, module).region(0).id;
    let block = members.region(cx, region).entry()?;
    let mut present: FxHashSet<_> = block.ops().filter_map(Op::symbol_name).collect();
    let symbols = SymbolTable::new(host);
    let mut copied = Vec::new();

    let mut b = Builder { block: Some(block.id), ..Builder::new(cx, &mut members) };
    for function in
        host.children().filter_map(Op::to::<func::Func>).filter(|function| !function.body().is_empty())
    {
        if let Some(kind) = Procedure::of(*function).filter(|_| present.insert(function.sym_name())) {
            copy_function(&mut b, function, kind);
            copied.push((function.id, kind));
        }
    }
    for &(function, _) in &copied {
        host.nested()?.op(cx, function).walk(&mut |op| {
            let callee = op
                .to()
                .and_then(fir::Call::callee_name)
                .and_then(|name| symbols.get(name)?.to::<func::Func>());
            if let Some(callee) =
                callee.filter(|callee| callee.body().is_empty() && present.insert(callee.sym_name()))
            {
                b.clone_op(*callee, &mut Mapping::default());
            }
        });
    }

    drop(symbols);
    let host = anchor.body.nested_mut(anchor.id)?;
    *host.nested_mut(module)? = members;
    for (function, kind) in copied {
        match kind {
            Procedure::Kernel | Procedure::GridKernel => leave_stub(cx, host, function),
            Procedure::Device => host.unlink_op(function),
            Procedure::Both | Procedure::Host => {}
        }
    }
    Some(module)
}

/// Finds it, or else adds it.
fn device_module(anchor: &mut Anchor<'_>) -> Option<OpId> {
    let cx = anchor.cx;
    let name = anchor.cx.name(MODULE_NAME);
    let host = anchor.op();
    if let Some(existing) = host.children().find(|op| op.symbol_name() == Some(name)) {
        return existing.is::<gpu::Module>().then_some(existing.id);
    }
    let block = host.region(0).entry().map(|block| block.id);
    let loc = host.loc();
    let mut members = Box::<Body>::default();
    let (region, _) = Builder::new(cx, &mut members).new_region(&[]);
    anchor.body.set_attr(cx, anchor.id, "gpu.container_module", Some(Attr::UNIT));
    let mut b = Builder { block, loc, ..Builder::new(cx, anchor.body.nested_mut(anchor.id)?) };
    Some(
        b.op(gpu::Module::def())
            .set(gpu::Module::SLOT.sym_name, name)
            .regions(&[region])
            .nested(Some(members))
            .emit(),
    )
}

fn copy_function(b: &mut Builder<'_>, function: func::Func<'_>, kind: Procedure) {
    let cx = b.cx;
    let slot = gpu::Func::SLOT;
    let mut body = Box::new(function.body().body.clone());
    for end in
        function.body().blocks().filter_map(|block| block.last()).filter(|end| end.is::<func::Return>())
    {
        let mut inner = Builder { loc: end.loc(), ..Builder::new(cx, &mut body) };
        inner.move_before(end.id);
        inner.op(gpu::Return::def()).operands(end.operands().ids).emit();
        body.unlink_op(end.id);
    }
    let is_kernel = matches!(kind, Procedure::Kernel | Procedure::GridKernel);
    let attrs = is_kernel.then(|| cx.dict(&kernel_attrs(*function)));
    let cluster = function.attr("cuf.cluster_dims").and_then(|sizes| ClusterSizes::of(cx, sizes));
    let cluster =
        cluster.map(|sizes| [sizes.x(), sizes.y(), sizes.z()].map(|size| size.as_int(cx).unwrap_or(0)));

    b.loc = function.loc();
    b.op(gpu::Func::def())
        .regions(&[function.body().id])
        .nested(Some(body))
        .set(slot.sym_name, function.sym_name())
        .set(slot.function_type, function.function_type())
        .set_maybe(slot.arg_attrs, function.arg_attrs())
        .set_maybe(slot.known_cluster_size, cluster)
        .attrs(attrs)
        .emit();
}

/// `launch_bounds` takes nvvm's names, by which AMD's limit on a block goes too.
fn kernel_attrs(kernel: Op<'_>) -> Vec<NamedAttr> {
    let cx = kernel.cx;
    let mut attrs = vec![(cx.name(gpu::KERNEL), Attr::UNIT)];
    if let Some(bounds) = kernel.attr("cuf.launch_bounds").and_then(|bounds| LaunchBounds::of(cx, bounds)) {
        let [threads, blocks] =
            [bounds.threads(), bounds.blocks()].map(|number| number.as_int(cx).unwrap_or(0));
        attrs.push((cx.name("nvvm.maxntid"), cx.dense_array(Type::I32, &[threads, 1, 1])));
        attrs.push((cx.name("nvvm.minctasm"), cx.int(Type::I32, blocks)));
    }
    attrs
}

fn leave_stub(cx: &Context, host: &mut Body, kernel: OpId) {
    let op = host.op(cx, kernel);
    let mut body = Body::default();
    let mut b = Builder { loc: op.loc(), ..Builder::new(cx, &mut body) };
    let (region, entry) = b.new_region(&op.region(0).arguments().types().collect::<Vec<_>>());
    b.enter(entry);
    b.op(func::Return::def()).emit();
    host.set_nested(kernel, &[region], body);
}
