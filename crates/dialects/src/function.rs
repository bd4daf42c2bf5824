//! What every kind of function shares: the syntax of its signature, and the checks on it and on its calls.
//!
//! These serve any op with the trait `FUNCTION` and the properties `arg_attrs` and `res_attrs`.

use lowtide_ir::def::{ArgumentAttrs, PropType, ResultAttrs, Signature};
use lowtide_ir::{Attr, ByteSlice, Context, FunctionType, Op, Result, Type, Types, Values, bail, ensure};
use lowtide_syntax::{Argument, OpState, Parser, Printer, RegionStyle};

/// `(%a: i32 {attrs}, ...) -> (f32 {attrs})`. A declaration need not name its arguments.
#[derive(Default)]
pub struct ParsedSignature<'c> {
    pub named: Vec<Argument<'c>>,
    pub inputs: Types,
    pub results: Types,
    pub is_variadic: bool,
}

/// Reads a signature, and sets the op's `arg_attrs` and `res_attrs` from it.
pub fn parse_signature<'c>(
    p: &mut Parser<'c>,
    op: &mut OpState<'c>,
    allow_variadic: bool,
) -> Result<ParsedSignature<'c>> {
    let mut signature = ParsedSignature::default();
    let mut dicts = Vec::new();
    p.list(b'(', b')', |p| {
        ensure!(!signature.is_variadic, p, "'...' must come last");
        if allow_variadic && p.eat_str("...") {
            signature.is_variadic = true;
            return Ok(());
        }
        let is_named = p.peek() == b'%';
        let consistent = signature.inputs.is_empty() || is_named != signature.named.is_empty();
        ensure!(consistent, p, "either all the arguments have names or none has");
        let (ty, attrs) = if is_named {
            let argument = p.argument(true)?;
            signature.named.push(argument);
            (argument.ty, argument.attrs)
        } else {
            let typed = type_with_attrs(p)?;
            p.trailing_location(p.loc()).map(|_| typed)?
        };
        signature.inputs.push(ty);
        dicts.push(attrs);
        Ok(())
    })?;
    set_dicts::<ArgumentAttrs>(p, op, &dicts);

    if p.eat_str("->") {
        let results: Vec<_> =
            if p.peek() == b'(' { p.collect(b'(', b')', type_with_attrs)? } else { vec![(p.ty()?, None)] };
        (signature.results, dicts) = results.into_iter().unzip();
        set_dicts::<ResultAttrs>(p, op, &dicts);
    }
    Ok(signature)
}

fn type_with_attrs(p: &mut Parser<'_>) -> Result<(Type, Option<Attr>)> {
    Ok((p.ty()?, (p.peek() == b'{').then(|| p.dict()).transpose()?))
}

fn set_dicts<K: PropType>(p: &Parser<'_>, op: &mut OpState<'_>, dicts: &[Option<Attr>]) {
    let Some(slot) = op.def.slot_of::<K>() else { return };
    if dicts.iter().flatten().any(|dict| dict.as_dict(p.cx).is_some_and(|entries| !entries.is_empty())) {
        let dicts: Vec<_> = dicts.iter().map(|dict| dict.unwrap_or_else(|| p.cx.dict(&[]))).collect();
        op.set_attr(slot, Some(p.cx.array(&dicts)));
    }
}

/// Reads the body, if there is one. Its entry block takes `arguments`.
pub fn parse_body<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, arguments: &[Argument<'c>]) -> Result<()> {
    if p.peek() != b'{' {
        return Ok(());
    }
    let loc = p.loc();
    let mark = p.mark();
    ensure!(!(p.eat(b'{') && p.eat(b'}') && arguments.is_empty()), loc, "a function's body cannot be empty");
    p.rewind(mark);
    p.region(op, arguments)
}

/// The attributes of an argument, unless it has none.
pub fn argument_attrs(op: Op<'_>, index: usize) -> Option<Attr> {
    nth_dict(op.cx, op.prop_of::<ArgumentAttrs>(), index)
}

/// The attributes of a result, unless it has none.
pub fn result_attrs(op: Op<'_>, index: usize) -> Option<Attr> {
    nth_dict(op.cx, op.prop_of::<ResultAttrs>(), index)
}

/// One of a list of dictionaries, unless it is empty.
pub fn nth_dict(cx: &Context, dicts: Option<&[Attr]>, index: usize) -> Option<Attr> {
    let dict = *dicts?.get(index)?;
    dict.as_dict(cx).is_some_and(|entries| !entries.is_empty()).then_some(dict)
}

/// Prints the signature of a function, or of a call whose arguments have attributes.
pub fn print_signature<'a>(
    p: &mut Printer<'a>,
    op: Op<'a>,
    inputs: &[Type],
    results: &[Type],
    is_variadic: bool,
) {
    let entry = op.regions().next().and_then(|body| body.entry());
    p.enclosed("(", "", 0..inputs.len(), |p, index| match entry {
        Some(entry) => p.argument(entry, index, argument_attrs(op, index)),
        None => {
            p.ty(inputs[index]);
            p.optional_dict(argument_attrs(op, index));
        }
    });
    if is_variadic {
        p.text(if inputs.is_empty() { "..." } else { ", ..." });
    }
    p.text(")");
    let (open, close) = match results {
        [] => return,
        [only] if only.as_function(op.cx).is_none() && result_attrs(op, 0).is_none() => (" -> ", ""),
        _ => (" -> (", ")"),
    };
    p.enclosed(open, close, 0..results.len(), |p, index| {
        p.ty(results[index]);
        p.optional_dict(result_attrs(op, index));
    });
}

pub fn print_body<'a>(p: &mut Printer<'a>, op: Op<'a>) {
    if !op.region(0).is_empty() {
        p.text(" ");
        p.region(op.region(0), RegionStyle { arguments: false, terminators: true });
    }
}

/// Checks `arg_attrs` and `res_attrs`, and that the body's arguments are `inputs` and then `extra` more.
pub fn verify_function(op: Op<'_>, inputs: &[Type], results: &[Type], extra: usize) -> Result<()> {
    let cx = op.cx;
    for (label, dicts, count) in [
        ("arg_attrs", op.prop_of::<ArgumentAttrs>(), inputs.len()),
        ("res_attrs", op.prop_of::<ResultAttrs>(), results.len()),
    ] {
        let Some(dicts) = dicts else { continue };
        ensure!(dicts.len() == count, op, "needs {count} dictionaries in '{label}', but has {}", dicts.len());
        let mut names = dicts.iter().filter_map(|dict| dict.as_dict(cx)).flatten().map(|entry| &cx[entry.0]);
        if let Some(name) = names.find(|name| !name.contains_str(".")) {
            bail!(
                op,
                "can only have attributes that start with a dialect's name in '{label}', unlike '{name}'"
            );
        }
    }
    let Some(entry) = op.region(0).entry() else { return Ok(()) };
    let arguments = entry.arguments();
    let wanted = inputs.len() + extra;
    ensure!(arguments.len() == wanted, op, "needs {wanted} arguments on its entry block");
    types_match(op, "entry block argument", arguments.slice(..inputs.len()), inputs)
}

/// Checks that `values` have the types `wanted`. `what` names one of them, as in "operand".
pub fn types_match(op: Op<'_>, what: &str, values: Values<'_>, wanted: &[Type]) -> Result<()> {
    ensure!(values.len() == wanted.len(), op, "has {} {what}s, but needs {}", values.len(), wanted.len());
    match values.types().zip(wanted).enumerate().find(|(_, (found, wanted))| found != *wanted) {
        Some((index, (found, wanted))) => {
            bail!(op, "has '{}' for {what} #{index}, but needs '{}'", found.show(op.cx), wanted.show(op.cx))
        }
        None => Ok(()),
    }
}

/// The signature of a function whose `function_type` is a builtin one.
pub fn signature_of(function: Op<'_>) -> Option<&FunctionType> {
    function.prop_of::<Signature>()?.as_function(function.cx)
}
