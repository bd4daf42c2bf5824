//! Lists of numbers that MLIR holds as arrays of `i64` attributes: `[1, 2]`.

use lowtide_ir::def::*;
use lowtide_ir::{Attr, Context, Dims, Type};

prop_types! {
    Numbers: &'a [Attr] = "an array of i64", Form::Attribute,
        |cx, attr| array_of(cx, attr, |item| Int64::read(cx, item).is_some()), Array::write;
}

pub fn numbers(cx: &Context, items: &[Attr]) -> Dims {
    items.iter().filter_map(|item| item.as_int(cx)).collect()
}

pub fn numbers_attr(cx: &Context, numbers: &[i64]) -> Attr {
    cx.array(&numbers.iter().map(|&number| cx.int(Type::I64, number)).collect::<Vec<_>>())
}
