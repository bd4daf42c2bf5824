//! Wave wraps its kernel in IREE's `stream.executable`, beside host code that dispatches it.

use lowtide_dialects::{builtin, func, gpu};
use lowtide_ir::def::*;
use lowtide_ir::{
    Attr, AttrData, Body, Builder, ByteSlice, Context, FunctionType, Op, OpId, Result, Slot, Traits, Type,
    TypeData, Types, bail, ensure,
};
use lowtide_syntax::{Dialect, OpState, Parser};
use lowtide_targets::llvm;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{arguments, only_read};

pub static DIALECTS: [Dialect; 3] = [
    Dialect { name: "stream", is_partial: true, ops: &[OPS], hooks: &[HOOKS], ..Dialect::EMPTY },
    Dialect { name: "hal", is_partial: true, ops: &[hal::OPS], ..Dialect::EMPTY },
    Dialect { name: "flow", is_partial: true, ops: &[flow::OPS], ..Dialect::EMPTY },
];

static HOOKS: &[lowtide_syntax::Hook] = &[
    only_read("iree_workgroups", parse_workgroups),
    only_read("iree_sizes", |p, _, _| skip_sizes(p)),
    only_read("iree_conversion", parse_conversion),
    only_read("iree_dimension", parse_dimension),
    only_read("iree_barrier", parse_barrier),
    only_read("iree_dispatch", parse_dispatch),
];

ops! {
    Executable = "stream.executable" {
        props { sym_name: One(SymbolName), sym_visibility: Maybe(SymbolVisibility) }
        regions { body: One(MODULE_BODY) }
        syntax: "{@visibility sym_visibility} {sym_name}{attributes} {body}",
        traits: Traits::ISOLATED.union(Traits::SYMBOL).union(Traits::SYMBOL_TABLE),
    }

    End = "stream.executable.end" {
        syntax: "{attrs}",
    }

    /// Its region works out the grid, which is the host's business.
    Export = "stream.executable.export" {
        props { function "function_ref": One(FlatSymbol), sym_name: Maybe(Str), sym_visibility: Maybe(SymbolVisibility) }
        regions { grid: One(ANY_BLOCKS) }
        syntax: "{@visibility sym_visibility} {function}{@iree_workgroups}",
        traits: Traits::ISOLATED,
    }

    Return = "stream.return" {
        operands { values: Many(ANY) }
        syntax: "{attrs}{if values} {values} : {type values}{end}",
        traits: Traits::TERMINATOR,
    }

    Subspan = "stream.binding.subspan" {
        operands { binding: One(ANY), offset: One(INDEX), sizes: Many(INDEX) }
        results { result: One(ANY) }
        syntax: "{binding}[{offset}]{attrs} : {type binding} -> {type result}{@iree_sizes}",
    }

    WorkgroupId = "stream.dispatch.workgroup.id" {
        props { dimension: One(Int64) }
        results { result: One(INDEX) }
        syntax: "[{dimension}]{attrs} : {type result}",
    }
}

// Host code is left aside, so of these ops only the types of the results are kept.
mod hal {
    use lowtide_ir::def::*;

    ops! {
        Import = "hal.tensor.import" {
            operands { inputs: Many(ANY) }
            results { values: Many(ANY) }
            syntax: "{@iree_conversion values}",
        }

        Export = "hal.tensor.export" {
            operands { inputs: Many(ANY) }
            results { values: Many(ANY) }
            syntax: "{@iree_conversion values}",
        }

        Barrier = "hal.tensor.barrier" {
            operands { inputs: Many(ANY) }
            results { values: Many(ANY) }
            syntax: "{@iree_barrier values}",
        }

        Dimension = "hal.buffer_view.dim" {
            operands { inputs: Many(ANY) }
            results { values: Many(ANY) }
            syntax: "{@iree_dimension values}",
        }
    }
}

mod flow {
    use lowtide_ir::def::*;

    ops! {
        Dispatch = "flow.dispatch" {
            operands { inputs: Many(ANY) }
            results { values: Many(ANY) }
            syntax: "{@iree_dispatch values}",
        }
    }
}

/// `as("name") workgroups(%n: index) -> (index, index, index) {...}`, of which each part may be missing.
fn parse_workgroups<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    if p.eat_keyword("as") {
        p.between(b'(', b')', Parser::string)?;
    }
    if p.eat_keyword("workgroups") {
        let arguments: Vec<_> = p.collect(b'(', b')', |p| p.argument(false))?;
        p.arrow_types()?;
        p.region(op, &arguments)?;
    }
    p.keyword_attr_dict(op)
}

/// The `{%m, %n}` after a type with dynamic sizes.
fn skip_sizes(p: &mut Parser<'_>) -> Result<()> {
    if p.peek() == b'{' && p.peek_at(1) == b'%' {
        p.list(b'{', b'}', |p| p.operand().map(drop))?;
    }
    Ok(())
}

fn sized_type(p: &mut Parser<'_>) -> Result<Type> {
    let ty = p.ty()?;
    skip_sizes(p).map(|()| ty)
}

/// `wait(%fence) => %view "name" : !hal.buffer_view -> tensor<?xf32>{%n}`, or the other way round.
fn parse_conversion<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, slots: &[Slot]) -> Result<()> {
    if p.eat_keyword("wait") {
        p.between(b'(', b')', Parser::operand)?;
        p.expect_str("=>")?;
    }
    p.operand()?;
    if p.peek() == b'"' {
        p.string()?;
    }
    p.expect(b':')?;
    sized_type(p)?;
    p.expect_str("->")?;
    op.add_types(slots[0], &[sized_type(p)?]);
    Ok(())
}

/// `<%view : !hal.buffer_view>[0] : index`
fn parse_dimension<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, slots: &[Slot]) -> Result<()> {
    p.between(b'<', b'>', |p| p.operand().and_then(|_| p.colon_type()))?;
    p.between(b'[', b']', Parser::integer::<u32>)?;
    op.add_types(slots[0], &[p.colon_type()?]);
    Ok(())
}

/// `join(%a, %b : tensor<4xf32>, tensor<4xf32>) => %fence : !hal.fence`
fn parse_barrier<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, slots: &[Slot]) -> Result<()> {
    p.expect_keyword("join")?;
    let types = p.between(b'(', b')', |p| {
        p.operands()?;
        if p.eat(b':') { p.types() } else { Ok(Types::new()) }
    })?;
    op.add_types(slots[0], &types);
    p.expect_str("=>")?;
    p.operand().and_then(|_| p.colon_type()).map(drop)
}

/// `@module::@kernel[%n](%a, %b) : (tensor<?xf32>{%n}, f32) -> %a{%n}`. A result is a type, or an argument.
fn parse_dispatch<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, slots: &[Slot]) -> Result<()> {
    p.symbol_path()?;
    if p.peek() == b'[' {
        p.list(b'[', b']', |p| p.operand().map(drop))?;
    }
    let given: Vec<_> = p.collect(b'(', b')', Parser::operand)?;
    p.attr_dict(op)?;
    p.expect(b':')?;
    let types: Vec<_> = p.collect(b'(', b')', sized_type)?;
    p.expect_str("->")?;
    let result = |p: &mut Parser<'c>| {
        if p.peek() != b'%' {
            return sized_type(p);
        }
        let tied = p.operand()?;
        if p.eat_keyword("as") {
            return sized_type(p);
        }
        let found = given.iter().zip(&types).find(|(argument, _)| argument.is_same(tied));
        let Some((_, &ty)) = found else { bail!(tied.loc(), "this is no argument of the dispatch") };
        skip_sizes(p).map(|()| ty)
    };
    let results: Vec<_> = if p.peek() == b'(' { p.collect(b'(', b')', result)? } else { vec![result(p)?] };
    op.add_types(slots[0], &results);
    Ok(())
}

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
    let (module, name) = (module.id, executable.prop(Executable::SLOT.sym_name));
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
    let (mut spans, mut queries) = (Vec::new(), Vec::new());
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
