//! Ops that stand for constants.

use lowtide_ir::def::*;
use lowtide_ir::{Attr, AttrData, Context, Folded, Op, Result, Traits, Type, TypeData, element_count};

use super::*;

/// A value that is the same whatever its type.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Blank {
    Undef,
    Poison,
    Zero,
    NoToken,
}

const A_TOKEN: &[ValueDef] = &[ValueDef::one("result", TOKEN)];

ops! {
    /// The type of the attribute may differ from that of the result, as in `(1 : index) : i64`.
    Constant = "llvm.mlir.constant" {
        props { value: One(AnyAttr) }
        results { result: One(VALUE) }
        syntax: "({value}){attrs} : {type result}",
        traits: Traits::CONSTANT,
        effects: PURE,
        verify: |op: Constant<'_>| holds_its_type(*op, op.value(), op.result().ty()),
        fold: held_value,
    }

    BlankValue: Blank = [
        UNDEF = "llvm.mlir.undef", Blank::Undef;
        POISON = "llvm.mlir.poison", Blank::Poison;
        ZERO = "llvm.mlir.zero", Blank::Zero;
        NONE = "llvm.mlir.none", Blank::NoToken, results: A_TOKEN;
    ] {
        results { result: One(VALUE) }
        syntax: "{attrs} : {type result}",
        effects: PURE,
    }
}

impl Blank {
    /// LLVM's spelling, which for a zero is that of an aggregate.
    pub fn word(self) -> &'static str {
        ["undef", "poison", "zeroinitializer", "none"][self as usize]
    }

    /// The value that `#llvm.undef`, `#llvm.poison` or `#llvm.zero` stands for.
    pub fn of(cx: &Context, attr: Attr) -> Option<Self> {
        let kinds = [(&UNDEF_ATTR, Self::Undef), (&POISON_ATTR, Self::Poison), (&ZERO_ATTR, Self::Zero)];
        kinds.into_iter().find_map(|(def, blank)| attr.as_dialect(cx, def).and(Some(blank)))
    }
}

/// The type at the bottom of nested arrays and vectors, and how many of it there are.
pub fn flatten(cx: &Context, mut ty: Type) -> (Type, Option<i64>) {
    let mut count = Some(1i64);
    while let Some((length, element)) = as_array(cx, ty) {
        (ty, count) = (element, count.and_then(|count| count.checked_mul(length as i64)));
    }
    (ty.element(cx), count.and_then(|count| count.checked_mul(element_count(ty.shape(cx))?)))
}

/// An integer that is written with another width than the result's stands for what is left of it in that.
fn held_value(op: Constant<'_>) -> Option<Folded> {
    let cx = op.cx;
    let value = op.value();
    let ty = op.result().ty();
    let Some(written) = value.ty(cx).filter(|&written| written != ty) else { return Some(value.into()) };
    match &cx[value] {
        _ if written.element(cx).bit_width(cx) == flatten(cx, ty).0.bit_width(cx) => Some(value.into()),
        AttrData::Int(_, number) if written != Type::I1 => Some(cx.int(ty, number.clone()).into()),
        _ => None,
    }
}

fn holds_its_type(op: Op<'_>, value: Attr, ty: Type) -> Result<()> {
    let cx = op.cx;
    let holds_number = |written: Type, held: Type| match written.float_format(cx) {
        Some(format) => written == held || held.int_width(cx) == Some(format.width()),
        None => held.is_int(cx) || matches!(cx[written], TypeData::Complex(_)),
    };
    let fits = match &cx[value] {
        AttrData::String(text) => as_array(cx, ty) == Some((cx[*text].len() as u64, Type::I8)),
        AttrData::Int(written, _) | AttrData::Float(written, _) => holds_number(*written, ty),
        AttrData::Dense(_) | AttrData::DenseResource(..) | AttrData::Sparse { .. } => {
            let written = value.ty(cx).unwrap_or(ty);
            let (element, count) = flatten(cx, ty);
            let is_scalable = ty.as_vector(cx).is_some_and(|vector| vector.scalable != 0);
            element != ty
                && holds_number(written.element(cx), element)
                && if is_scalable {
                    value.splat_value(cx).is_some()
                } else {
                    count == element_count(written.shape(cx))
                }
        }
        AttrData::Array(items) => match as_array(cx, ty) {
            Some((length, element)) if length == items.len() as u64 && is_aggregate(cx, element) => {
                let mut written = items.iter().filter(|&&item| Blank::of(cx, item).is_none());
                return written.try_for_each(|&item| holds_its_type(op, item, element));
            }
            _ => as_struct(cx, ty).is_some_and(|structure| {
                structure.fields.len() == items.len()
                    && items.iter().zip(structure.fields).all(|(item, &field)| item.ty(cx) == Some(field))
            }),
        },
        _ => bail!(op, "can only hold an integer, a float, a string, elements or an array"),
    };
    ensure!(fits, op, "cannot hold {} as '{}'", value.show(cx), ty.show(cx));
    Ok(())
}
