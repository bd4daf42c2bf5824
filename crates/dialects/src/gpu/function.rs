//! Modules of device code, their functions, and the buffers that a kernel declares.

use lowtide_ir::def::*;
use lowtide_ir::{Attr, AttrData, Block, FunctionType, Op, Result, Scope, Slot, Traits, Type, Values};
use lowtide_syntax::{Argument, Hook, OpState, Parser, Printer};

use super::{AddressSpace, KERNEL, SelectObject, Targets};
use crate::func::{FUNCTION_TRAITS, returns_what_is_declared};
use crate::function::{self, nth_dict, signature_of};

prop_types! {
    ThreeSizes: [i64; 3] = "an array<i32> of three sizes", Form::List(Type::I32),
        |cx, attr| I32Array::read(cx, attr)?.try_into().ok(), |cx, sizes| I32Array::write(cx, &sizes);
    Count: usize = "an integer that is not negative", Form::Number(Type::I64),
        |cx, attr| attr.as_int(cx)?.try_into().ok(), |cx, count| Int64::write(cx, count as i64);
}

ops! {
    Module = "gpu.module" {
        props {
            sym_name: One(SymbolName),
            sym_visibility: Maybe(SymbolVisibility),
            targets: Maybe(Targets),
            handler "offloadingHandler": Maybe(SelectObject<'static>),
        }
        regions { body: One(MODULE_BODY) }
        syntax: "{sym_name}{if handler}<{full handler}>{end}{if targets} {targets}{end}{attributes} {body}",
        traits: Traits::ISOLATED.union(Traits::SYMBOL).union(Traits::SYMBOL_TABLE),
        loose_props: &[sym_visibility],
        later: &[crate::dlti::AS_PROPERTY],
        verify_in_scope: suits_targets,
    }

    /// Its entry block takes the arguments, then the workgroup buffers, then the private ones.
    Func = "gpu.func" {
        props {
            sym_name: One(SymbolName),
            sym_visibility: Maybe(SymbolVisibility),
            function_type: One(Signature),
            arg_attrs: Maybe(ArgumentAttrs),
            res_attrs: Maybe(ResultAttrs),
            workgroup_count "workgroup_attributions": Defaulted(Count),
            workgroup_attrs "workgroup_attrib_attrs": Maybe(Dicts),
            private_attrs "private_attrib_attrs": Maybe(Dicts),
            known_block_size: Maybe(ThreeSizes),
            known_grid_size: Maybe(ThreeSizes),
            known_cluster_size: Maybe(ThreeSizes),
        }
        regions { body: One(SOME_BLOCKS) }
        syntax: "{sym_name}{@gpu_func function_type arg_attrs res_attrs workgroup_count workgroup_attrs private_attrs}",
        traits: FUNCTION_TRAITS,
        parents: &["gpu.module"],
        loose_props: &[sym_name, sym_visibility, workgroup_count],
        later: &[Later::Label("kernel", KERNEL)],
        verify: verify_func,
    }

    Return = "gpu.return" {
        operands { values: Many(ANY) }
        syntax: "{attrs}{if values} {values} : {type values}{end}",
        traits: Traits::TERMINATOR.union(Traits::RETURN_LIKE),
        effects: PURE,
        parents: &["gpu.func"],
        verify_in_scope: returns_what_is_declared,
    }
}

pub(super) static HOOKS: &[Hook] = &[Hook { name: "gpu_func", parse: parse_func, print: print_func }];

/// Whether the host can launch this function, of whatever dialect.
pub fn is_kernel(function: Op<'_>) -> bool {
    function.attr(KERNEL).is_some()
}

impl<'a> Func<'a> {
    pub fn signature(self) -> &'a FunctionType {
        signature_of(*self).expect("the property is a function type")
    }

    pub fn workgroup_buffers(self) -> Values<'a> {
        self.body().arguments().slice(self.signature().inputs.len()..).slice(..self.workgroup_count())
    }

    pub fn private_buffers(self) -> Values<'a> {
        self.body().arguments().slice(self.signature().inputs.len() + self.workgroup_count()..)
    }
}

/// `keyword(%a : type {attrs}, ...)`, if it comes next. The attributes go in the property `dicts`.
pub(super) fn parse_buffers<'c>(
    p: &mut Parser<'c>,
    op: &mut OpState<'c>,
    keyword: &str,
    dicts: Option<Prop<Dicts>>,
) -> Result<Vec<Argument<'c>>> {
    if !p.eat_keyword(keyword) {
        return Ok(Vec::new());
    }
    let buffers: Vec<Argument<'c>> = p.collect(b'(', b')', |p| p.argument(dicts.is_some()))?;
    let empty = p.cx.dict(&[]);
    let attrs: Vec<Attr> = buffers.iter().map(|buffer| buffer.attrs.unwrap_or(empty)).collect();
    if let Some(dicts) = dicts.filter(|_| attrs.iter().any(|&dict| dict != empty)) {
        op.set(dicts, &attrs);
    }
    Ok(buffers)
}

pub(super) fn print_buffers(p: &mut Printer<'_>, keyword: &str, buffers: Values<'_>, dicts: Option<&[Attr]>) {
    if buffers.is_empty() {
        return;
    }
    write!(p, " {keyword}");
    p.enclosed("(", ")", buffers.iter().enumerate(), |p, (index, buffer)| {
        p.value(buffer);
        p.text(" : ");
        p.ty(buffer.ty());
        p.optional_dict(nth_dict(buffer.cx, dicts, index));
    });
}

/// Checks the arguments of `entry` from `first` on, of which `workgroup` are workgroup buffers.
pub(super) fn verify_buffers(
    op: Op<'_>,
    entry: Option<Block<'_>>,
    first: usize,
    workgroup: usize,
) -> Result<()> {
    let Some(arguments) = entry.map(Block::arguments) else { return Ok(()) };
    let wanted = first.saturating_add(workgroup);
    ensure!(arguments.len() >= wanted, op, "expected at least {wanted} arguments to body region");
    for (index, ty) in arguments.slice(first..).types().enumerate() {
        ensure!(ty.as_memref(op.cx).is_some(), op, "expected memref type in attribution");
        let wanted = if index < workgroup { AddressSpace::Workgroup } else { AddressSpace::Private };
        let is_there = AddressSpace::of(op.cx, ty).is_none_or(|space| space == wanted);
        ensure!(is_there, op, "expected memory space {} in attribution", wanted.word());
    }
    Ok(())
}

fn parse_func<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    let slot = Func::SLOT;
    let loc = p.loc();
    let mut signature = function::parse_signature(p, op, false)?;
    ensure!(signature.named.len() == signature.inputs.len(), loc, "gpu.func requires named arguments");
    op.set(slot.function_type, p.cx.function_type(&signature.inputs, &signature.results));
    let workgroup = parse_buffers(p, op, "workgroup", Some(slot.workgroup_attrs))?;
    op.set(slot.workgroup_count, workgroup.len());
    signature.named.extend(workgroup);
    signature.named.extend(parse_buffers(p, op, "private", Some(slot.private_attrs))?);
    if p.eat_keyword("kernel") {
        op.set_labelled(KERNEL, Attr::UNIT);
    }
    p.keyword_attr_dict(op)?;
    p.region(op, &signature.named)
}

fn print_func<'a>(p: &mut Printer<'a>, op: Op<'a>, _: &[Slot]) {
    let func = Func(op);
    function::print_signature(p, op, &func.signature().inputs, &func.signature().results, false);
    print_buffers(p, "workgroup", func.workgroup_buffers(), func.workgroup_attrs());
    print_buffers(p, "private", func.private_buffers(), func.private_attrs());
    if is_kernel(op) {
        p.text(" kernel");
    }
    p.attr_dict_without(op, " attributes {", &[KERNEL]);
    function::print_body(p, op);
}

/// Each target's dialect checks the module, as it would for an attribute that had the target's own name.
fn suits_targets<'a>(op: Module<'a>, scope: &Scope<'a, '_>) -> Result<()> {
    op.targets().unwrap_or_default().iter().try_for_each(|&target| match op.cx[target] {
        AttrData::Dialect(def, _) => {
            op.cx.catalog.verify_attribute(*op, (op.cx.name(def.name), target), scope)
        }
        _ => Ok(()),
    })
}

fn verify_func(op: Func<'_>) -> Result<()> {
    let FunctionType { inputs, results } = op.signature();
    ensure!(!is_kernel(*op) || results.is_empty(), op, "expected void return type for kernel function");
    verify_buffers(*op, op.body().entry(), inputs.len(), op.workgroup_count())?;
    function::verify_function(*op, inputs, results, op.body().arguments().len() - inputs.len())
}
