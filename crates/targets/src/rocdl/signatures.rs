//! Ops whose types are those that the signature in their row names, and so are not written.

use lowtide_ir::{Context, Op, OpDef, Result, Slot, Type, TypeDef, ensure};
use lowtide_syntax::{Hook, OpState, Parser, Printer};

use crate::chips::Features;
use crate::intrinsic::{Intrinsic, call, concrete};
use crate::llvm::{self, POINTER_TYPE, STRUCT_TYPE};

pub(super) static HOOKS: &[Hook] = &[
    // Goes at the end of a template, and types each operand that has no type yet.
    Hook { name: "signature_types", parse: infer_types, print: |_, _, _| {} },
    // A type that may be written without its name, as `<3>` or `<(i32, i32)>`.
    Hook {
        name: "llvm_pointer",
        parse: |p, op, slots| parse_short(p, op, slots[0], &POINTER_TYPE),
        print: print_short,
    },
    // `, i32` for a count whose type is not i64.
    Hook { name: "count_type", parse: parse_count_type, print: print_count_type },
    Hook {
        name: "llvm_struct",
        parse: |p, op, slots| parse_short(p, op, slots[0], &STRUCT_TYPE),
        print: print_short,
    },
];

fn parse_short<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, slot: Slot, def: &TypeDef) -> Result<()> {
    let syntax = llvm::DIALECT.types.iter().find(|syntax| syntax.def == def && p.peek() == b'<');
    op.add_types(slot, &[syntax.map_or(Parser::ty as fn(&mut Parser<'c>) -> _, |syntax| syntax.parse)(p)?]);
    Ok(())
}

fn print_short<'a>(p: &mut Printer<'a>, op: Op<'a>, slots: &[Slot]) {
    let ty = op.group(slots[0]).at(0).ty();
    let short =
        llvm::DIALECT.types.iter().find_map(|syntax| Some((syntax.print, ty.as_dialect(op.cx, syntax.def)?)));
    match short.filter(|_| llvm::address_space(op.cx, ty) != Some(0)) {
        Some((print, parameters)) => print(p, parameters),
        None => p.ty(ty),
    }
}

fn parse_count_type<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, slots: &[Slot]) -> Result<()> {
    op.add_types(slots[0], &[if p.eat(b',') { p.ty()? } else { Type::I64 }]);
    Ok(())
}

fn print_count_type<'a>(p: &mut Printer<'a>, op: Op<'a>, slots: &[Slot]) {
    for ty in op.group(slots[0]).types().filter(|&ty| ty != Type::I64) {
        p.enclosed(", ", "", [ty], Printer::ty);
    }
}

pub(super) const fn gfx950(signature: &'static str) -> Intrinsic {
    call(signature).needs(Features::GFX950)
}

pub(super) const fn gfx1250(signature: &'static str) -> Intrinsic {
    call(signature).needs(Features::GFX1250)
}

/// The type of each operand, where the signature names one.
pub fn operand_types(cx: &Context, def: &OpDef) -> impl Iterator<Item = Option<Type>> {
    let parameters = def.row::<Intrinsic>().into_iter().flat_map(Intrinsic::parameters);
    parameters.filter(|parameter| parameter.source.is_none()).map(|parameter| concrete(cx, parameter.ty))
}

/// The type of the result, if the signature names one.
pub fn result_type(cx: &Context, def: &OpDef) -> Option<Type> {
    concrete(cx, def.row::<Intrinsic>()?.signature.split('(').next()?)
}

fn infer_types<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    for (ty, slot) in operand_types(p.cx, op.def).zip((0..op.def.operands.len() as u8).map(Slot::Operand)) {
        if op.types(slot).is_empty() && !op.is_immediate(slot) {
            op.add_types(slot, ty.as_slice());
        }
    }
    Ok(())
}

/// For the ops that MLIR lets have any result until they are translated.
pub(super) fn operands_fit_signature(op: Op<'_>) -> Result<()> {
    let cx = op.cx;
    for (number, (found, wanted)) in op.operands().types().zip(operand_types(cx, op.def())).enumerate() {
        let wanted = wanted.unwrap_or(found);
        ensure!(
            found == wanted,
            op,
            "has '{}' for operand #{number}, but needs '{}'",
            found.show(cx),
            wanted.show(cx)
        );
    }
    Ok(())
}

pub(super) fn fits_signature(op: Op<'_>) -> Result<()> {
    if let Some((found, wanted)) = op.results().types().next().zip(result_type(op.cx, op.def())) {
        ensure!(
            found == wanted,
            op,
            "has '{}' for its result, but needs '{}'",
            found.show(op.cx),
            wanted.show(op.cx)
        );
    }
    operands_fit_signature(op)
}
