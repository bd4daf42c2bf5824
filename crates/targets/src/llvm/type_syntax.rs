//! The text of the llvm dialect's types.

use lowtide_ir::{DialectType, Result, Type, Types, ensure};
use lowtide_syntax::{Parser, Printer, TypeSyntax};

use super::DIALECT;
use super::types::*;

macro_rules! word {
    ($def:ident) => {
        TypeSyntax { def: &$def, parse: |p| Ok(p.cx.dialect_type(&$def, &[], &[], &[])), print: |_, _| {} }
    };
}

pub(super) static TYPES: &[TypeSyntax] = &[
    TypeSyntax { def: &POINTER_TYPE, parse: parse_pointer, print: print_pointer },
    TypeSyntax { def: &ARRAY_TYPE, parse: |p| p.between(b'<', b'>', parse_array), print: print_array },
    TypeSyntax { def: &STRUCT_TYPE, parse: |p| p.between(b'<', b'>', parse_struct), print: print_struct },
    TypeSyntax { def: &FUNCTION_TYPE, parse: |p| p.between(b'<', b'>', parse_func), print: print_func },
    TypeSyntax { def: &TARGET_TYPE, parse: |p| p.between(b'<', b'>', parse_target), print: print_target },
    word!(VOID_TYPE),
    word!(TOKEN_TYPE),
    word!(LABEL_TYPE),
    word!(METADATA_TYPE),
    word!(PPC_FP128_TYPE),
    word!(X86_AMX_TYPE),
];

fn inner(p: &mut Parser<'_>, role: Role) -> Result<Type> {
    let loc = p.loc();
    let ty = p.type_within(&DIALECT)?;
    role.check(p.cx, loc, ty)
}

fn print_inner(p: &mut Printer<'_>, &ty: &Type) {
    p.type_within("llvm", ty);
}

fn parse_pointer(p: &mut Parser<'_>) -> Result<Type> {
    if !p.eat(b'<') {
        return Ok(pointer(p.cx, 0));
    }
    ensure!(p.at_number(), p, "expected an address space; pointers no longer name what they point to");
    let space = check_address_space(p.loc(), p.integer()?)?;
    p.expect(b'>').map(|()| pointer(p.cx, space))
}

fn print_pointer(p: &mut Printer<'_>, ty: &DialectType) {
    if ty.numbers[0] != 0 {
        write!(p, "<{}>", ty.numbers[0]);
    }
}

fn parse_array(p: &mut Parser<'_>) -> Result<Type> {
    let length = p.size()?;
    p.expect(b'x')?;
    Ok(array(p.cx, length as u64, inner(p, Role::ELEMENT)?))
}

fn print_array(p: &mut Printer<'_>, ty: &DialectType) {
    write!(p, "<{} x ", ty.numbers[0]);
    p.enclosed("", ">", &ty.types, print_inner);
}

fn parse_struct(p: &mut Parser<'_>) -> Result<Type> {
    let name = (p.peek() == b'"').then(|| p.string_name()).transpose()?;
    let form = match name {
        Some(_) if !p.eat(b',') => StructForm::Recursive,
        Some(_) if p.eat_keyword("opaque") => StructForm::Opaque,
        _ if p.eat_keyword("packed") => StructForm::Packed,
        _ => StructForm::Plain,
    };
    let fields: Types = match form {
        StructForm::Recursive | StructForm::Opaque => Types::new(),
        _ => p.collect(b'(', b')', |p| inner(p, Role::FIELD))?,
    };
    Ok(StructType { name, form, fields: &fields }.intern(p.cx))
}

fn print_struct(p: &mut Printer<'_>, ty: &DialectType) {
    let is = |form: StructForm| ty.numbers[0] == form as i64;
    p.text("<");
    if let Some(&name) = ty.attrs.first() {
        p.attr(name);
        p.text(if is(StructForm::Recursive) { ">" } else { ", " });
    }
    if is(StructForm::Opaque) {
        p.text("opaque>");
    } else if !is(StructForm::Recursive) {
        p.enclosed(if is(StructForm::Packed) { "packed (" } else { "(" }, ")>", &ty.types, print_inner);
    }
}

fn parse_func(p: &mut Parser<'_>) -> Result<Type> {
    let result = inner(p, Role::RESULT)?;
    let mut parameters = Types::new();
    let mut is_variadic = false;
    p.list(b'(', b')', |p| {
        ensure!(!is_variadic, p, "'...' must come last");
        is_variadic = p.eat_str("...");
        if !is_variadic {
            parameters.push(inner(p, Role::PARAMETER)?);
        }
        Ok(())
    })?;
    Ok(FunctionType { result: Some(result), parameters: &parameters, is_variadic }.intern(p.cx))
}

fn print_func(p: &mut Printer<'_>, ty: &DialectType) {
    p.enclosed("<", " (", &ty.types[..1], print_inner);
    p.list(&ty.types[1..], print_inner);
    if ty.numbers[0] != 0 {
        p.text(if ty.types.len() > 1 { ", ..." } else { "..." });
    }
    p.text(")>");
}

fn parse_target(p: &mut Parser<'_>) -> Result<Type> {
    let name = p.cx.string(p.string()?);
    let mut types = Types::new();
    let mut numbers = Vec::new();
    while p.eat(b',') {
        if p.at_number() || !numbers.is_empty() {
            numbers.push(p.integer::<u32>()?.into());
        } else {
            types.push(p.type_within(&DIALECT)?);
        }
    }
    Ok(p.cx.dialect_type(&TARGET_TYPE, &types, &numbers, &[name]))
}

fn print_target(p: &mut Printer<'_>, ty: &DialectType) {
    p.enclosed("<", "", ty.attrs.iter().copied(), Printer::attr);
    ty.types.iter().for_each(|&ty| p.enclosed(", ", "", [ty], Printer::ty));
    ty.numbers.iter().for_each(|number| write!(p, ", {number}"));
    p.text(">");
}
