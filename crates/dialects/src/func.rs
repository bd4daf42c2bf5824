//! The func dialect: plain functions and their calls.

use lowtide_ir::def::*;
use lowtide_ir::{FunctionType, Name, Op, Result, Scope, Slot, Traits};
use lowtide_syntax::{Dialect, Hook, OpState, Parser, Printer};

use crate::function::{self, signature_of, types_match};

pub(crate) static DIALECT: Dialect = Dialect { name: "func", ops: &[OPS], hooks: &[HOOKS], ..Dialect::EMPTY };

/// The traits that every function with a body has.
pub const FUNCTION_TRAITS: Traits = Traits::ISOLATED
    .union(Traits::SYMBOL)
    .union(Traits::FUNCTION)
    .union(Traits::AFFINE_SCOPE)
    .union(Traits::ALLOCATION_SCOPE);

ops! {
    Func = "func.func" {
        props {
            sym_name: One(SymbolName),
            function_type: One(Signature),
            sym_visibility: Maybe(SymbolVisibility),
            arg_attrs: Maybe(ArgumentAttrs),
            res_attrs: Maybe(ResultAttrs),
            no_inline: Flag(Unit),
        }
        regions { body: One(ANY_BLOCKS) }
        syntax: "{@visibility sym_visibility} {sym_name}{@func function_type arg_attrs res_attrs}",
        traits: FUNCTION_TRAITS,
        default_dialect: "func",
        later: &[crate::dlti::AS_PROPERTY],
        verify: verify_func,
    }

    Return = "func.return" {
        operands { values: Many(ANY) }
        syntax: "{attrs}{if values} {values} : {type values}{end}",
        traits: Traits::TERMINATOR.union(Traits::RETURN_LIKE),
        effects: PURE,
        parents: &["func.func"],
        verify_in_scope: returns_what_is_declared,
    }

    Call = "func.call" {
        operands { arguments: Many(ANY) }
        props { callee: One(FlatSymbol), arg_attrs: Maybe(ArgumentAttrs), res_attrs: Maybe(ResultAttrs), no_inline: Flag(Unit) }
        results { values: Many(ANY) }
        syntax: "{callee}({arguments}){attrs} : {signature arguments values}",
        verify_in_scope: matches_callee,
    }

    CallIndirect = "func.call_indirect" {
        operands { callee: One(Is("a function", |cx, ty| ty.as_function(cx).is_some())), arguments: Many(ANY) }
        props { arg_attrs: Maybe(ArgumentAttrs), res_attrs: Maybe(ResultAttrs) }
        results { values: Many(ANY) }
        syntax: "{callee}({arguments}){attrs} : {@callee_type callee arguments values}",
        verify: matches_callee_type,
    }

    /// A function as a value.
    Constant = "func.constant" {
        props { function "value": One(FlatSymbol) }
        results { result "f": One(ANY) }
        syntax: "{attrs} {function} : {type result}",
        effects: PURE,
        verify_in_scope: has_type_of_function,
    }
}

static HOOKS: &[Hook] = &[
    Hook { name: "visibility", parse: parse_visibility, print: print_visibility },
    Hook { name: "func", parse: parse_func, print: print_func },
    Hook { name: "callee_type", parse: parse_callee_type, print: |p, op, _| p.ty(op.operands().at(0).ty()) },
];

impl<'a> Func<'a> {
    pub fn signature(self) -> &'a FunctionType {
        signature_of(*self).expect("the property is a function type")
    }
}

fn parse_visibility<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, slots: &[Slot]) -> Result<()> {
    if let Some(word) = ["public", "private", "nested"].into_iter().find(|word| p.eat_keyword(word)) {
        op.set_attr(slots[0], Some(p.cx.string(word)));
    }
    Ok(())
}

fn print_visibility<'a>(p: &mut Printer<'a>, op: Op<'a>, slots: &[Slot]) {
    if let Some(word) = op.prop(slots[0]).and_then(|word| word.as_str(op.cx)) {
        write!(p, " {word}");
    }
}

fn parse_func<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    let signature = function::parse_signature(p, op, false)?;
    let written = |op: &OpState<'_>| {
        [op.prop(Func::SLOT.sym_name), op.prop(Func::SLOT.sym_visibility), op.prop(Func::SLOT.function_type)]
    };
    let loc = p.loc();
    let before = written(op);
    p.keyword_attr_dict(op)?;
    ensure!(
        written(op) == before,
        loc,
        "a function's name, visibility and type cannot be among its attributes"
    );
    op.set(Func::SLOT.function_type, p.cx.function_type(&signature.inputs, &signature.results));
    function::parse_body(p, op, &signature.named)
}

fn print_func<'a>(p: &mut Printer<'a>, op: Op<'a>, _: &[Slot]) {
    let signature = Func(op).signature();
    function::print_signature(p, op, &signature.inputs, &signature.results, false);
    p.keyword_attr_dict(op);
    function::print_body(p, op);
}

fn parse_callee_type<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, slots: &[Slot]) -> Result<()> {
    let loc = p.loc();
    let ty = p.ty()?;
    let Some(signature) = ty.as_function(p.cx) else { bail!(loc, "expected a function type") };
    op.add_types(slots[0], &[ty]);
    op.add_types(slots[1], &signature.inputs);
    op.add_types(slots[2], &signature.results);
    Ok(())
}

fn verify_func(op: Func<'_>) -> Result<()> {
    let is_public = op.sym_visibility().is_none_or(|word| op.cx[word] == "public");
    ensure!(!is_public || !op.body().is_empty(), op, "has no body, so it cannot be public");
    function::verify_function(*op, &op.signature().inputs, &op.signature().results, 0)
}

/// Checks the operands of a return against the builtin signature of the function that holds it.
pub fn returns_what_is_declared<'a>(op: Op<'a>, scope: &Scope<'a, '_>) -> Result<()> {
    let signature = scope.parent().and_then(signature_of);
    signature.map_or(Ok(()), |signature| types_match(op, "operand", op.operands(), &signature.results))
}

fn function_called<'a>(op: Op<'a>, name: Name, scope: &Scope<'a, '_>) -> Result<Func<'a>> {
    let found = scope.lookup(&[name]).and_then(Op::to);
    found.ok_or_else(|| op.error(format_args!("refers to '@{}', which is no func.func here", &op.cx[name])))
}

fn matches_callee<'a>(op: Call<'a>, scope: &Scope<'a, '_>) -> Result<()> {
    let signature = function_called(*op, op.callee(), scope)?.signature();
    types_match(*op, "operand", op.arguments(), &signature.inputs)?;
    types_match(*op, "result", op.values(), &signature.results)
}

fn matches_callee_type(op: CallIndirect<'_>) -> Result<()> {
    let Some(signature) = op.callee().ty().as_function(op.cx) else { return Ok(()) };
    types_match(*op, "operand", op.arguments(), &signature.inputs)?;
    types_match(*op, "result", op.values(), &signature.results)
}

fn has_type_of_function<'a>(op: Constant<'a>, scope: &Scope<'a, '_>) -> Result<()> {
    types_match(*op, "result", op.results(), &[function_called(*op, op.function(), scope)?.function_type()])
}
