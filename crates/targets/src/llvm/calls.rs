//! Calls of functions, of intrinsics by name, and of inline assembly.

use lowtide_dialects::function::{self, types_match};
use lowtide_ir::def::*;
use lowtide_ir::{Attr, Dims, Name, Op, Result, Scope, Slot, Traits, Types, Values};
use lowtide_syntax::{Hook, OpState, Parser, Printer};

use super::control::one_weight_per_successor;
use super::*;

ops! {
    /// Without a `callee`, the first operand is the address of the function.
    Call = "llvm.call" {
        operands { arguments: Many(VALUE), bundled: Many(VALUE) }
        props {
            callee: Maybe(FlatSymbol),
            variadic_type "var_callee_type": Maybe(LlvmSignature),
            fastmath "fastmathFlags": Defaulted(FastMath),
            convention "CConv": Defaulted(CallingConvention),
            tail "TailCallKind": Defaulted(TailCall),
            memory_effects: Maybe(MemoryEffects<'static>),
            convergent: Flag(Unit),
            no_unwind: Flag(Unit),
            will_return: Flag(Unit),
            no_inline: Flag(Unit),
            always_inline: Flag(Unit),
            inline_hint: Flag(Unit),
            op_bundle_sizes: Defaulted(BundleSizes),
            op_bundle_tags: Maybe(BundleTags),
            arg_attrs: Maybe(ArgumentAttrs),
            res_attrs: Maybe(ResultAttrs),
            access_groups: Maybe(AccessGroups),
            alias_scopes: Maybe(AliasScopes),
            noalias_scopes: Maybe(NoAliasScopes),
            tbaa: Maybe(TbaaTags),
        }
        results { result: Maybe(VALUE) }
        syntax: "{@keyword convention}{@keyword tail} {@llvm_callee callee}\
                 {if variadic_type} vararg({variadic_type}){end}{@bundles bundled op_bundle_sizes op_bundle_tags}\
                 {@call_types arg_attrs res_attrs callee}",
        later: later::CALL,
        verify: check_bundles,
        verify_in_scope: matches_callee,
    }

    Invoke = "llvm.invoke" {
        operands {
            arguments: Many(VALUE), normal_arguments: Many(VALUE), unwind_arguments: Many(VALUE), bundled: Many(VALUE),
        }
        props {
            callee: Maybe(FlatSymbol),
            variadic_type "var_callee_type": Maybe(LlvmSignature),
            convention "CConv": Defaulted(CallingConvention),
            weights "branch_weights": Maybe(BranchWeights),
            op_bundle_sizes: Defaulted(BundleSizes),
            op_bundle_tags: Maybe(BundleTags),
            arg_attrs: Maybe(ArgumentAttrs),
            res_attrs: Maybe(ResultAttrs),
        }
        results { result: Maybe(VALUE) }
        successors { normal: One(normal_arguments), unwind: One(unwind_arguments) }
        syntax: "{@keyword convention} {@llvm_callee callee} to {normal} unwind {unwind}\
                 {if variadic_type} vararg({variadic_type}){end}{@bundles bundled op_bundle_sizes op_bundle_tags}\
                 {@call_types arg_attrs res_attrs callee}",
        traits: Traits::TERMINATOR,
        later: later::CALL,
        verify: verify_invoke,
        verify_in_scope: |op, scope| signature_called(op, scope).map(drop),
    }

    CallIntrinsic = "llvm.call_intrinsic" {
        operands { arguments: Many(VALUE), bundled: Many(VALUE) }
        props {
            intrinsic "intrin": One(Str),
            fastmath "fastmathFlags": Defaulted(FastMath),
            op_bundle_sizes: Defaulted(BundleSizes),
            op_bundle_tags: Maybe(BundleTags),
            arg_attrs: Maybe(ArgumentAttrs),
            res_attrs: Maybe(ResultAttrs),
        }
        results { result: Maybe(VALUE) }
        syntax: "{intrinsic}({arguments}){@bundles bundled op_bundle_sizes op_bundle_tags}\
                 {@call_types arg_attrs res_attrs}",
        verify: names_an_intrinsic,
    }

    InlineAsm = "llvm.inline_asm" {
        operands { arguments: Many(VALUE) }
        props {
            text "asm_string": One(Str),
            constraints: One(Str),
            has_side_effects: Flag(Unit),
            is_align_stack: Flag(Unit),
            tail "tail_call_kind": Defaulted(TailCall),
            asm_dialect: Maybe(AsmDialect),
            operand_attrs: Maybe(Array),
            convergent: Flag(Unit),
        }
        results { result: Maybe(VALUE) }
        syntax: "{if has_side_effects} has_side_effects{end}{if is_align_stack} is_align_stack{end}{if convergent} convergent{end}\
                 {if tail} tail_call_kind = {tail}{end}{if asm_dialect} asm_dialect = {asm_dialect}{end}\
                 {if operand_attrs} operand_attrs = {operand_attrs}{end}{attrs} {text}, {constraints} {arguments} \
                 : {signature arguments result}",
        milder_effects: |op| (!InlineAsm(op).has_side_effects()).then_some(&[MayTrap]),
        later_props: &[convergent],
        verify: is_not_musttail,
    }
}

const ARGUMENTS: Slot = Slot::Operand(0);

pub(super) static HOOKS: &[Hook] = &[
    Hook { name: "llvm_callee", parse: parse_callee, print: print_callee },
    Hook { name: "bundles", parse: parse_bundles, print: print_bundles },
    Hook { name: "call_types", parse: parse_call_types, print: print_call_types },
];

/// What a `Call` or an `Invoke` calls by name, and its arguments without the address of an indirect callee.
pub fn callee_and_arguments(op: Op<'_>) -> (Option<Name>, Values<'_>) {
    let callee = op.read_prop::<FlatSymbol>(0);
    let operands = op.group(ARGUMENTS);
    (callee, operands.slice(usize::from(callee.is_none()).min(operands.len())..))
}

/// The tag and the operands of each operand bundle. They are the op's last group of operands.
pub fn bundles(op: Op<'_>) -> impl Iterator<Item = (Attr, Values<'_>)> {
    let tags = op.prop_of::<BundleTags>().unwrap_or_default();
    let mut start = 0;
    tags.iter().zip(bundle_sizes(op)).map(move |(&tag, &size)| {
        start += size as usize;
        (tag, op.operand_group(op.def().operands.len() - 1).slice(start - size as usize..start))
    })
}

fn bundle_sizes(op: Op<'_>) -> &[i64] {
    op.prop_of::<BundleSizes>().unwrap_or_default()
}

fn parse_callee<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, slots: &[Slot]) -> Result<()> {
    if p.peek() == b'%' {
        op.add_operands(ARGUMENTS, &[p.operand()?]);
    } else {
        op.set_attr(slots[0], Some(p.prop(FlatSymbol::KIND)?));
    }
    p.between(b'(', b')', |p| p.operands_into(op.operands_mut(ARGUMENTS)))
}

fn print_callee<'a>(p: &mut Printer<'a>, op: Op<'a>, _: &[Slot]) {
    let (callee, arguments) = callee_and_arguments(op);
    match callee {
        Some(name) => p.symbol_name(name),
        None => p.list(op.operands().get(0), Printer::value),
    }
    p.enclosed("(", ")", arguments.iter(), Printer::value);
}

/// `["tag"(%a, %b : i32, i32), ...]`
fn parse_bundles<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, slots: &[Slot]) -> Result<()> {
    if p.peek() != b'[' {
        return Ok(());
    }
    let mut tags = Vec::new();
    let mut sizes = Dims::new();
    p.list(b'[', b']', |p| {
        tags.push(p.prop(Str::KIND)?);
        p.expect(b'(')?;
        let operands = p.operands()?;
        if !operands.is_empty() {
            p.expect(b':')?;
            op.add_operands(slots[0], &operands);
            op.add_types(slots[0], &p.types()?);
        }
        sizes.push(operands.len() as i64);
        p.expect(b')')
    })?;
    op.set_attr(slots[1], I32Array::write(p.cx, &sizes));
    op.set_attr(slots[2], (!tags.is_empty()).then(|| p.cx.array(&tags)));
    Ok(())
}

fn print_bundles<'a>(p: &mut Printer<'a>, op: Op<'a>, _: &[Slot]) {
    if !bundle_sizes(op).is_empty() {
        p.enclosed(" [", "]", bundles(op), |p, (tag, operands)| {
            p.attr(tag);
            p.enclosed("(", if operands.is_empty() { "" } else { " : " }, operands.iter(), Printer::value);
            p.enclosed("", ")", operands.types(), Printer::ty);
        });
    }
}

/// `{attrs} : !llvm.ptr, (i32 {attrs}) -> f32`. The first type is there if the op's callee is not.
fn parse_call_types<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, slots: &[Slot]) -> Result<()> {
    p.attr_dict(op)?;
    p.expect(b':')?;
    if slots.get(2).is_some_and(|&callee| op.prop(callee).is_none()) {
        op.add_types(ARGUMENTS, &[p.ty()?]);
        p.expect(b',')?;
    }
    let signature = function::parse_signature(p, op, false)?;
    let is_void = signature.results.contains(&void(p.cx));
    ensure!(!is_void, op, "has no result when it returns void; write '-> ()'");
    op.add_types(ARGUMENTS, &signature.inputs);
    op.add_types(Slot::Result(0), &signature.results);
    Ok(())
}

fn print_call_types<'a>(p: &mut Printer<'a>, op: Op<'a>, slots: &[Slot]) {
    p.attr_dict(op);
    p.text(" : ");
    let mut inputs: Types = op.group(ARGUMENTS).types().collect();
    if slots.get(2).is_some_and(|&callee| op.prop(callee).is_none()) && !inputs.is_empty() {
        p.enclosed("", ", ", [inputs.remove(0)], Printer::ty);
    }
    function::print_signature(p, op, &inputs, &op.results().types().collect::<Types>(), false);
    if op.results().is_empty() {
        p.text(" -> ()");
    }
}

pub(super) fn check_bundles(op: Op<'_>) -> Result<()> {
    let sizes = bundle_sizes(op);
    let operands = op.operand_group(op.def().operands.len() - 1).len();
    let adds_up = sizes.iter().all(|&size| size >= 0) && sizes.iter().sum::<i64>() == operands as i64;
    ensure!(adds_up, op, "has an 'op_bundle_sizes' that does not match its operands");
    ensure!(bundles(op).count() == sizes.len(), op, "needs a tag for each operand bundle");
    Ok(())
}

fn verify_invoke(op: Invoke<'_>) -> Result<()> {
    let lands = op.unwind().first().is_some_and(Op::is::<LandingPad>);
    ensure!(lands, op, "must unwind to a block that starts with 'llvm.landingpad'");
    one_weight_per_successor(*op)?;
    check_bundles(*op)
}

fn names_an_intrinsic(op: CallIntrinsic<'_>) -> Result<()> {
    ensure!(op.cx[op.intrinsic()].starts_with(b"llvm."), op, "needs a name that starts with 'llvm.'");
    check_bundles(*op)
}

fn is_not_musttail(op: InlineAsm<'_>) -> Result<()> {
    ensure!(op.tail() != TailCall::MustTail, op, "cannot be a 'musttail' call");
    Ok(())
}

fn fits_signature(op: Op<'_>, arguments: Values<'_>, signature: FunctionType<'_>) -> Result<()> {
    let fixed =
        if signature.is_variadic { signature.parameters.len().min(arguments.len()) } else { arguments.len() };
    types_match(op, "argument", arguments.slice(..fixed), signature.parameters)?;
    types_match(op, "result", op.results(), signature.result.as_slice())
}

fn matches_callee<'a>(op: Op<'a>, scope: &Scope<'a, '_>) -> Result<()> {
    signature_called(op, scope)?
        .map_or(Ok(()), |signature| fits_signature(op, callee_and_arguments(op).1, signature))
}

/// `None` if the callee does not say.
fn signature_called<'a>(op: Op<'a>, scope: &Scope<'a, '_>) -> Result<Option<FunctionType<'a>>> {
    let cx = op.cx;
    let (callee, arguments) = callee_and_arguments(op);
    let variadic = op.read_prop::<LlvmSignature>(1).and_then(|ty| as_function(cx, ty));
    if let Some(signature) = variadic {
        ensure!(signature.is_variadic, op, "needs a variadic type in 'vararg'");
        fits_signature(op, arguments, signature)?;
    }
    let Some(name) = callee else {
        let address = op.group(ARGUMENTS).get(0).filter(|address| is_pointer(cx, address.ty()));
        ensure!(address.is_some(), op, "needs a callee, or a pointer as its first operand");
        return Ok(None);
    };
    // An alias need not have its function's type, and LLVM does not ask that a call agrees with it.
    if scope
        .lookup(&[name])
        .and_then(Op::to::<Alias>)
        .is_some_and(|alias| as_function(cx, alias.ty()).is_none())
    {
        return Ok(None);
    }
    let signature = scope.lookup(&[name]).and_then(|callee| match callee.to::<Func>() {
        Some(function) => Some(function.signature()),
        None => as_function(cx, callee.to::<IFunc>().map(IFunc::ty).or(callee.to::<Alias>().map(Alias::ty))?),
    });
    let Some(signature) = signature else { bail!(op, "calls '@{}', which is no llvm.func here", &cx[name]) };
    ensure!(
        !signature.is_variadic || variadic.is_some(),
        op,
        "calls a variadic function, so it needs 'vararg'"
    );
    Ok(Some(signature))
}
