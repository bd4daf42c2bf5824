//! Wave wraps its kernel in IREE's `stream.executable`, beside host code that dispatches it.

mod dialects;

pub use dialects::{DIALECTS, Executable};
use dialects::{Export, Subspan, WorkgroupId};
use lowtide_dialects::{builtin, func, gpu};
use lowtide_ir::{
    Attr, AttrData, Body, Builder, ByteSlice, Context, FunctionType, Op, OpId, Result, Type, TypeData, bail,
    ensure,
};
use lowtide_targets::llvm;
use rustc_hash::{FxHashMap, FxHashSet};

use super::arguments;

/// What follows `key =` in a kernel's `#iree_codegen.translation_info<...>`.
fn setting<'a>(kernel: Op<'a>, key: &str) -> Option<&'a str> {
    let AttrData::Opaque(text, _) = kernel.cx[kernel.attr("translation_info")?] else { return None };
    let (_, rest) = kernel.cx[text].to_str().ok()?.split_once(key)?;
    Some(rest.trim_start().strip_prefix('=')?.trim_start())
}

pub fn wave_size(module: Op<'_>) -> Option<u32> {
    module.children().find_map(|kernel| {
        setting(kernel, "subgroup_size")?.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    })
}

/// The attributes that say for a kernel what its `translation_info` does.
fn marks(kernel: Op<'_>) -> Result<Vec<(&'static str, Attr)>> {
    let cx = kernel.cx;
    let bracketed = |key, close: char| {
        let text = setting(kernel, key).and_then(|rest| rest.split_inclusive(close).next());
        text.map(|text| cx.parse_attr(text).map_err(|error| kernel.loc().error(error.message()))).transpose()
    };
    let mut marks = vec![(gpu::KERNEL, Attr::UNIT), ("llvm.bareptr", Attr::UNIT)];
    if let Some(sizes) = bracketed("workgroup_size", ']')?.and_then(|sizes| sizes.as_array(cx)) {
        let size = |axis: usize| {
            sizes.get(axis).map_or(1, |size| size.as_int(cx).unwrap_or(0).clamp(0, i32::MAX.into()))
        };
        marks.push(("gpu.known_block_size", cx.dense_array(Type::I32, &[0, 1, 2].map(size))));
    }
    if let Some(entries) = bracketed("llvm_func_attrs", '}')?.and_then(|entries| entries.as_dict(cx)) {
        let pairs: Vec<_> =
            entries.iter().map(|&(key, value)| cx.array(&[cx.string(&cx[key]), value])).collect();
        marks.push(("passthrough", cx.array(&pairs)));
    }
    Ok(marks)
}

/// Makes each exported function of an executable a kernel of the module inside it.
pub fn open(cx: &Context, body: &mut Body, id: OpId) -> Result<()> {
    let Some(executable) = body.op(cx, id).to::<Executable>() else { return Ok(()) };
    let exported: FxHashSet<_> = executable.children().filter_map(Op::to).map(Export::function).collect();
    let Some(module) = executable.children().find(|op| op.is::<builtin::Module>()) else {
        bail!(executable, "holds no builtin.module")
    };
    let is_exported =
        |function: &func::Func<'_>| exported.contains(&function.sym_name()) && !function.body().is_empty();
    let kernels: Vec<_> =
        module.children().filter_map(Op::to).filter(is_exported).map(|kernel| kernel.id).collect();
    ensure!(kernels.len() == exported.len(), executable, "exports a function that it does not define");
    let module = module.id;
    let name = executable.prop(Executable::SLOT.sym_name);
    let Some(inside) = body.nested_mut(id) else { return Ok(()) };
    inside.set_prop(module, builtin::Module::SLOT.sym_name, name);
    let Some(members) = inside.nested_mut(module) else { return Ok(()) };
    for kernel in kernels {
        for (name, value) in marks(members.op(cx, kernel))? {
            members.set_attr(cx, kernel, name, Some(value));
        }
        unbind(cx, members, kernel)?;
    }
    Ok(())
}

/// Each binding becomes the memref that the kernel takes from it, and each `stream` op in the kernel goes.
fn unbind(cx: &Context, members: &mut Body, id: OpId) -> Result<()> {
    let kernel = members.op(cx, id);
    let mut spans = Vec::new();
    let mut queries = Vec::new();
    kernel.walk(&mut |op| {
        spans.extend(op.to::<Subspan>());
        queries.extend(
            op.to::<WorkgroupId>().map(|query| (op.id, op.loc(), query.dimension(), query.result().id)),
        );
    });
    let mut types = FxHashMap::default();
    for span in &spans {
        let ty = span.result().ty();
        ensure!(span.offset().constant_int() == Some(0), span, "is supported only with an offset of 0");
        ensure!(ty.as_memref(cx).is_some(), span, "must give a memref");
        let is_argument = arguments(kernel).any(|(argument, _)| argument.id == span.binding().id);
        ensure!(is_argument, span, "must take an argument of its kernel");
        ensure!(*types.entry(span.binding().id).or_insert(ty) == ty, span, "gives a binding a second type");
    }
    let is_binding = |ty: Type| matches!(cx[ty], TypeData::Opaque(name) if cx[name] == "stream.binding");
    let new_type = |argument: lowtide_ir::Value<'_>| match types.get(&argument.id) {
        Some(&ty) => ty,
        None if is_binding(argument.ty()) => llvm::pointer(cx, 0),
        None => argument.ty(),
    };
    let old: Vec<_> =
        arguments(kernel).map(|(argument, loc)| (argument.id, new_type(argument), loc)).collect();
    let spans: Vec<_> = spans.iter().map(|span| (span.id, span.binding().id, span.result().id)).collect();
    let Some(entry) = kernel.region(0).entry().map(|entry| entry.id) else { return Ok(()) };
    let results = lowtide_dialects::function::signature_of(kernel).map(|signature| signature.results.clone());
    let signature = FunctionType {
        inputs: old.iter().map(|argument| argument.1).collect(),
        results: results.unwrap_or_default(),
    };
    members.set_prop(
        id,
        func::Func::SLOT.function_type,
        Some(cx.type_attr(cx.ty(TypeData::Function(signature)))),
    );

    let Some(body) = members.nested_mut(id) else { return Ok(()) };
    let mut replaced: FxHashMap<_, _> =
        old.iter().map(|&(value, ty, loc)| (value, body.add_argument(entry, ty, loc))).collect();
    for (span, binding, result) in spans {
        replaced.insert(result, replaced[&binding]);
        body.unlink_op(span);
    }
    for (query, loc, axis, result) in queries {
        let Some(axis) = gpu::Dimension::from_bits(axis as u64) else {
            bail!(loc, "a grid has three dimensions")
        };
        let mut b = Builder { loc, ..Builder::new(cx, body) };
        b.move_before(query);
        replaced.insert(
            result,
            b.op(&gpu::BLOCK_ID).set(gpu::AxisQuery::SLOT.dimension, axis).result(Type::INDEX),
        );
        body.unlink_op(query);
    }
    body.replace_uses(|value| replaced.get(&value).copied().unwrap_or(value));
    body.retain_arguments(entry, |position| position >= old.len());
    Ok(())
}
