//! FIR's types, and the questions that are asked of them.

use lowtide_ir::def::{Constraint, Is};
use lowtide_ir::{Attr, AttrData, Context, DYNAMIC, DialectType, Name, Result, Type, TypeDef, Types};
use lowtide_syntax::{Parser, Printer, TypeSyntax};

/// The number of a type that says `volatile`.
const VOLATILE: &[i64] = &[1];
/// The only size of an array whose rank is assumed.
const ANY_RANK: i64 = -1;

macro_rules! types {
    ($($parse:ident, $print:ident: $($def:ident $name:literal),*;)*) => {
        $($(pub static $def: TypeDef = TypeDef { name: $name };)*)*
        pub(super) static SYNTAX: &[TypeSyntax] =
            &[$($(TypeSyntax { def: &$def, parse: |p| $parse(p, &$def), print: $print },)*)*];
    };
}

types! {
    parse_holder, print_holder: REF "fir.ref", POINTER "fir.ptr", HEAP "fir.heap", LLVM_POINTER "fir.llvm_ptr",
        BOX "fir.box", CLASS "fir.class", BOXPROC "fir.boxproc", TDESC "fir.tdesc";
    parse_numbers, print_numbers: LOGICAL "fir.logical", INT "fir.int", UNSIGNED "fir.unsigned", CHAR "fir.char",
        BOXCHAR "fir.boxchar", SHAPE "fir.shape", SHAPE_SHIFT "fir.shapeshift", SHIFT "fir.shift", SLICE "fir.slice";
    parse_nothing, print_nothing: FIELD "fir.field", LEN "fir.len", VOID "fir.void", SCOPE "fir.dscope";
    parse_array, print_array: ARRAY "fir.array";
    parse_record, print_record: RECORD "fir.type";
}

pub const ADDRESS: Constraint = Is("a reference", |cx, ty| pointee(cx, ty).is_some());
pub const DESCRIPTOR: Constraint = Is("a box", is_box);

/// What a reference, a pointer or a heap address leads to.
pub fn pointee(cx: &Context, ty: Type) -> Option<Type> {
    [&REF, &POINTER, &HEAP, &LLVM_POINTER].into_iter().find_map(|def| Some(ty.as_dialect(cx, def)?.types[0]))
}

/// The array or the scalar that a descriptor describes.
pub fn boxed(cx: &Context, ty: Type) -> Option<Type> {
    let held = ty.as_dialect(cx, &BOX).or(ty.as_dialect(cx, &CLASS))?.types[0];
    Some(pointee(cx, held).unwrap_or(held))
}

pub fn is_box(cx: &Context, ty: Type) -> bool {
    boxed(cx, ty).is_some()
}

/// What is reached through an address, a descriptor, or the address of a descriptor.
pub fn referent(cx: &Context, ty: Type) -> Type {
    let held = pointee(cx, ty).unwrap_or(ty);
    boxed(cx, held).unwrap_or(held)
}

pub fn is_volatile(cx: &Context, ty: Type) -> bool {
    ty.as_dialect(cx, &REF).is_some_and(|reference| reference.numbers[..] == *VOLATILE)
}

pub fn reference(cx: &Context, to: Type) -> Type {
    cx.dialect_type(&REF, &[to], &[], &[])
}

/// The sizes of an array, fastest first, and its element. Any other type is its own element.
pub fn sizes_and_element(cx: &Context, ty: Type) -> (&[i64], Type) {
    ty.as_dialect(cx, &ARRAY).map_or((&[], ty), |array| (&array.numbers, array.types[0]))
}

pub fn has_assumed_rank(cx: &Context, ty: Type) -> bool {
    sizes_and_element(cx, ty).0 == [ANY_RANK]
}

pub fn is_array(cx: &Context, ty: Type) -> bool {
    ty.as_dialect(cx, &ARRAY).is_some()
}

pub fn is_logical(cx: &Context, ty: Type) -> bool {
    ty.as_dialect(cx, &LOGICAL).is_some()
}

/// A derived type. Inside its own components it is only a name, and has none.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub name: Attr,
    pub is_packed: bool,
    pub names: &'a [Attr],
    pub components: &'a [Type],
}

impl<'a> Record<'a> {
    pub fn of(cx: &'a Context, ty: Type) -> Option<Self> {
        ty.as_dialect(cx, &RECORD).map(Self::new)
    }

    /// The length parameters come ahead of the components, and the numbers say how many there are.
    fn new(data: &'a DialectType) -> Self {
        let parameters = data.numbers[0] as usize;
        let is_packed = data.numbers[1] != 0;
        let names = &data.attrs[1 + parameters..];
        let components = &data.types[parameters..];
        Self { name: data.attrs[0], is_packed, names, components }
    }

    pub fn position(self, cx: &Context, component: Name) -> Option<usize> {
        self.names.iter().position(|name| name.as_name(cx) == Some(component))
    }
}

fn parse_holder(p: &mut Parser<'_>, def: &'static TypeDef) -> Result<Type> {
    p.between(b'<', b'>', |p| {
        let held = p.ty()?;
        let marks = if p.eat(b',') { p.expect_keyword("volatile").map(|()| VOLATILE)? } else { &[] };
        Ok(p.cx.dialect_type(def, &[held], marks, &[]))
    })
}

fn print_holder(p: &mut Printer<'_>, ty: &DialectType) {
    p.enclosed("<", if ty.numbers.is_empty() { ">" } else { ", volatile>" }, [ty.types[0]], Printer::ty);
}

/// A kind or a rank. A character type may have a length too.
fn parse_numbers(p: &mut Parser<'_>, def: &'static TypeDef) -> Result<Type> {
    p.between(b'<', b'>', |p| {
        let mut numbers = vec![p.integer::<u8>()?.into()];
        if *def == CHAR {
            numbers.push(if p.eat(b',') { p.integer_or_dynamic()? } else { 1 });
        }
        Ok(p.cx.dialect_type(def, &[], &numbers, &[]))
    })
}

fn print_numbers(p: &mut Printer<'_>, ty: &DialectType) {
    let written = if ty.numbers.get(1) == Some(&1) { &ty.numbers[..1] } else { &ty.numbers };
    p.text("<");
    p.joined(",", written.iter().copied(), Printer::int_or_dynamic);
    p.text(">");
}

fn parse_nothing(p: &mut Parser<'_>, def: &'static TypeDef) -> Result<Type> {
    Ok(p.cx.dialect_type(def, &[], &[], &[]))
}

fn print_nothing(_: &mut Printer<'_>, _: &DialectType) {}

fn parse_array(p: &mut Parser<'_>, def: &'static TypeDef) -> Result<Type> {
    p.between(b'<', b'>', |p| {
        let sizes =
            if p.eat(b'*') { p.expect(b':').map(|()| [ANY_RANK][..].into())? } else { p.dimensions()? };
        if sizes.is_empty() {
            return Err(p.expected("a size"));
        }
        Ok(p.cx.dialect_type(def, &[p.ty()?], &sizes, &[]))
    })
}

fn print_array(p: &mut Printer<'_>, ty: &DialectType) {
    p.text("<");
    if ty.numbers[..] == [ANY_RANK] {
        p.text("*:")
    } else {
        p.dimensions(&ty.numbers)
    }
    p.enclosed("", ">", [ty.types[0]], Printer::ty);
}

/// flang spells a derived type out at each use, which is nearly all of the text of its type tables.
fn parse_record(p: &mut Parser<'_>, def: &'static TypeDef) -> Result<Type> {
    p.expect(b'<')?;
    p.named_type(|p| {
        let cx = p.cx;
        let mut names = vec![cx.string(p.keyword()?)];
        let mut types = Types::new();
        let mut members = |p: &mut Parser<'_>, open, close| {
            if p.peek() == open {
                p.list(open, close, |p| {
                    names.push(cx.attr(AttrData::String(cx.name(p.keyword()?))));
                    p.colon_type().map(|ty| types.push(ty))
                })?;
            }
            Ok(types.len() as i64)
        };
        let parameters = members(p, b'(', b')')?;
        let is_packed = p.eat(b'<');
        members(p, b'{', b'}')?;
        (0..=u8::from(is_packed)).try_for_each(|_| p.expect(b'>'))?;
        Ok(cx.dialect_type(def, &types, &[parameters, is_packed.into()], &names))
    })
}

fn print_record(p: &mut Printer<'_>, ty: &DialectType) {
    let cx = p.cx;
    let record = Record::new(ty);
    let name = |name: Attr| name.as_str(cx).unwrap_or_default();
    write!(p, "<{}", name(record.name));
    let parameters = (&ty.attrs[1..], &ty.types[..ty.numbers[0] as usize], ("(", ")"));
    let braces = if record.is_packed { ("<{", "}>") } else { ("{", "}") };
    for (names, types, (open, close)) in [parameters, (record.names, record.components, braces)] {
        if !types.is_empty() {
            p.text(open);
            p.joined(",", names.iter().zip(types), |p, (&member, &ty)| {
                write!(p, "{}:", name(member));
                p.ty(ty);
            });
            p.text(close);
        }
    }
    p.text(">");
}

/// Whether the size of an array of this type is only known at run time.
pub fn has_dynamic_size(cx: &Context, ty: Type) -> bool {
    sizes_and_element(cx, ty).0.contains(&DYNAMIC)
}
