//! `#complex.number<:f32 1.0, 2.0> : complex<f32>`

use lowtide_ir::def::*;
use lowtide_ir::{Attr, Result, Type, TypeData};
use lowtide_syntax::{AttrSyntax, Parser, Printer};

records! {
    Number = "complex.number" { real: One(TypedAttr), imaginary: One(TypedAttr) }
}

pub const SYNTAX: AttrSyntax = AttrSyntax { def: Number::DEF, parse, print };

fn parse(p: &mut Parser<'_>) -> Result<Attr> {
    let cx = p.cx;
    let loc = p.loc();
    p.expect(b'<')?;
    let part = p.colon_type()?;
    ensure!(part.is_float(cx), loc, "the parts of a #complex.number are floats");
    let real = parse_part(p, part)?;
    p.expect(b',')?;
    let imaginary = parse_part(p, part)?;
    p.expect(b'>')?;
    let ty = cx.ty(TypeData::Complex(part));
    ensure!(!p.eat(b':') || p.ty()? == ty, loc, "this #complex.number has the type '{}'", ty.show(cx));
    Ok(Number::build(cx).set(Number::SLOT.real, real).set(Number::SLOT.imaginary, imaginary).finish())
}

/// Upstream prints bits in the width of the part, and reads those of an `f64`.
fn parse_part(p: &mut Parser<'_>, ty: Type) -> Result<Attr> {
    let start = p.mark();
    p.number(ty).or_else(|_| {
        p.rewind(start);
        let wide = p.number(Type::F64)?;
        Ok(p.cx.float(ty, wide.as_float(p.cx).unwrap_or(f64::NAN)))
    })
}

fn print(p: &mut Printer<'_>, attr: Attr) {
    let cx = p.cx;
    let Some(number) = Number::of(cx, attr) else { return };
    let part = number.real().ty(cx).unwrap_or(Type::NONE);
    p.text("<:");
    p.ty(part);
    p.text(" ");
    p.list([number.real(), number.imaginary()], Printer::attr_without_type);
    p.text("> : ");
    p.ty(cx.ty(TypeData::Complex(part)));
}
