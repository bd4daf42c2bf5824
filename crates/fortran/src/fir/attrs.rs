//! FIR's attributes.

use lowtide_ir::def::*;
use lowtide_ir::{Attr, AttrData, AttrDef, Context, Result, Type};
use lowtide_syntax::{AttrSyntax, Parser, Printer};

flags! {
    Variable = Spelling::Bracketed("fir.var_attrs"), ", " => {
        NONE "None" = 0, ALLOCATABLE "allocatable" = 1, ASYNCHRONOUS "asynchronous" = 1 << 1, BIND_C "bind_c" = 1 << 2,
        CONTIGUOUS "contiguous" = 1 << 3, IN "intent_in" = 1 << 4, INOUT "intent_inout" = 1 << 5,
        OUT "intent_out" = 1 << 6, OPTIONAL "optional" = 1 << 7, PARAMETER "parameter" = 1 << 8,
        POINTER "pointer" = 1 << 9, TARGET "target" = 1 << 10, VALUE "value" = 1 << 11, VOLATILE "volatile" = 1 << 12,
        HOST_ASSOCIATED "host_assoc" = 1 << 13, INTERNAL "internal_assoc" = 1 << 14,
        CRAY_POINTER "cray_pointer" = 1 << 15, CRAY_POINTEE "cray_pointee" = 1 << 16,
    }
    Purity = Spelling::Bracketed("fir.proc_attrs"), ", " => {
        NONE "none" = 0, ELEMENTAL "elemental" = 1, PURE "pure" = 2, NON_RECURSIVE "non_recursive" = 4,
        SIMPLE "simple" = 8, BIND_C "bind_c" = 16,
    }
    Inlining = Spelling::Bracketed("fir.inline_attrs"), ", " => {
        NONE "none" = 0, NEVER "no_inline" = 1, ALWAYS "always_inline" = 2, HINT "inline_hint" = 4,
    }
    Heuristics = Spelling::Bracketed("fir.pack_array_heuristics"), ", " => { NONE "none" = 0, LOOP_ONLY "loop_only" = 1 }
}

enums! {
    Reduction = Spelling::Bracketed("fir.reduce_attr") => {
        Add "add", Multiply "multiply", And "and", Or "or", Eqv "eqv", Neqv "neqv", Max "max", Min "min",
        BitAnd "iand", BitOr "ior", BitXor "ieor",
    }
    BoxField = Spelling::Integer(Type::I32) => { Base "base_addr", DerivedType "derived_type" }
    LowerBounds = Spelling::Integer(Type::I32) => { Preserve "preserve", Ones "ones", Zeroes "zeroes" }
    Locality = Spelling::Integer(Type::I32) => { Local "local", Initialized "local_init" }
}

pub(super) static ENUMS: &[&EnumDef] =
    &[Variable::DEF, Purity::DEF, Inlining::DEF, Heuristics::DEF, Reduction::DEF];

records! {
    Point = "fir.point" {}
    Lower = "fir.lower" {}
    Upper = "fir.upper" {}
    Interval = "fir.interval" {}
    TypeIs = "fir.type_is" { ty: One(AnyType) }
    ClassIs = "fir.class_is" { ty: One(AnyType) }
    Rename = "fir.use_rename" { local: One(Str), symbol: One(FlatSymbol) }
    Inclusions = "fir.loc_kind_array" {}
    LocalitySpecifier = "fir.locality_specifier_type" {}
}

macro_rules! positional {
    ($($record:ident)*) => {
        &[
            $(AttrSyntax { def: $record::DEF, parse: |p| parse_fields(p, $record::DEF), print: print_fields },)*
            AttrSyntax { def: Inclusions::DEF, parse: parse_inclusions, print: print_fields },
            AttrSyntax { def: LocalitySpecifier::DEF, parse: parse_locality, print: print_fields },
        ]
    };
}

pub(super) static SYNTAX: &[AttrSyntax] = positional!(Point Lower Upper Interval TypeIs ClassIs Rename);

/// `<a, b>`, with no names. Nothing, if there are no fields.
fn parse_fields(p: &mut Parser<'_>, def: &'static AttrDef) -> Result<Attr> {
    let mut fields = Vec::new();
    for field in def.fields {
        p.expect(if fields.is_empty() { b'<' } else { b',' })?;
        fields.push(Some(p.prop(field.kind)?));
    }
    if !fields.is_empty() {
        p.expect(b'>')?;
    }
    Ok(p.cx.dialect_attr(def, &fields))
}

fn print_fields(p: &mut Printer<'_>, attr: Attr) {
    match &p.cx[attr] {
        AttrData::Dialect(_, fields) if !fields.is_empty() => {
            p.enclosed("<", ">", fields.iter().flatten().copied(), Printer::attr)
        }
        _ => {}
    }
}

/// `{type = local}`, as the generic form and bytecode have it.
fn parse_locality(p: &mut Parser<'_>) -> Result<Attr> {
    p.between(b'{', b'}', |p| {
        p.expect_keyword("type").and_then(|()| p.expect(b'='))?;
        p.prop(Locality::KIND)
    })
}

/// What each part of the location of included text is. Nothing reads it, so it is kept as text.
fn parse_inclusions(p: &mut Parser<'_>) -> Result<Attr> {
    let kinds: Vec<_> = p.collect(b'[', b']', Parser::keyword)?;
    Ok(p.cx.attr(AttrData::Opaque(p.cx.name(format!("fir<loc_kind_array[ {}]>", kinds.join(",  "))), None)))
}

/// Which values one case of `fir.select_case` takes.
#[derive(Clone, Copy, PartialEq)]
pub enum Case {
    Equal,
    AtLeast,
    AtMost,
    Between,
    Default,
}

impl Case {
    pub fn of(cx: &Context, tag: Attr) -> Self {
        let cases = [
            (Point::DEF, Self::Equal),
            (Lower::DEF, Self::AtLeast),
            (Upper::DEF, Self::AtMost),
            (Interval::DEF, Self::Between),
        ];
        cases
            .into_iter()
            .find(|case| tag.as_dialect(cx, case.0).is_some())
            .map_or(Self::Default, |case| case.1)
    }

    /// How many operands it compares with.
    pub fn bounds(self) -> usize {
        match self {
            Self::Default => 0,
            Self::Between => 2,
            _ => 1,
        }
    }
}
