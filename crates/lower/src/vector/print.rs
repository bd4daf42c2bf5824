//! `vector.print` in host code, as calls to the `print*` functions of MLIR's runner library.

use lowtide_dialects::vector::{self, Punctuation};
use lowtide_ir::number::CastOp;
use lowtide_ir::{Result, Type, ValueId};

use super::tile::Tile;
use crate::standard::small_floats::widen;
use crate::{Lowering, Outputs};

pub fn print(op: vector::Print<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let cx = op.cx;
    if out.options.target.is_some() {
        return out.leave(*op, "it prints only on the host; use 'gpu.printf'");
    }
    if let Some(text) = op.text() {
        let text = out.c_string(b"vector_print_str", &cx[text], 0);
        return out.call_external("printString", &[text], None).map(|_| Outputs::new());
    }
    if let Some(source) = op.source() {
        let (ty, element) = (source.ty(), source.ty().element(cx));
        if !(ty == element || ty.is_vector(cx)) || element.bit_width(cx).is_none_or(|width| width > 64) {
            return out.leave(*op, "only numbers of up to 64 bits, and vectors of them, can be printed");
        }
        if ty == element {
            let value = out.value(source);
            print_nested(out, element, &[], &[value])?;
        } else {
            let mut tile = Tile::of(out, source);
            let elements = tile.elements(out);
            print_nested(out, element, &tile.shape, &elements)?;
        }
    }
    punctuate(out, op.punctuation()).map(|()| Outputs::new())
}

fn punctuate(out: &mut Lowering<'_>, mark: Punctuation) -> Result<()> {
    let function = match mark {
        Punctuation::None => return Ok(()),
        Punctuation::Newline => "printNewline",
        Punctuation::Comma => "printComma",
        Punctuation::Open => "printOpen",
        Punctuation::Close => "printClose",
    };
    out.call_external(function, &[], None).map(drop)
}

fn print_nested(out: &mut Lowering<'_>, element: Type, shape: &[i64], elements: &[ValueId]) -> Result<()> {
    let Some((&size, inner)) = shape.split_first() else { return print_number(out, element, elements[0]) };
    for (position, part) in elements.chunks(elements.len() / size as usize).enumerate() {
        punctuate(out, if position == 0 { Punctuation::Open } else { Punctuation::Comma })?;
        print_nested(out, element, inner, part)?;
    }
    punctuate(out, Punctuation::Close)
}

fn print_number(out: &mut Lowering<'_>, element: Type, value: ValueId) -> Result<()> {
    let cx = out.cx;
    let (function, value) = match element {
        Type::F16 => ("printF16", out.bitcast(value, Type::I16)),
        Type::BF16 => ("printBF16", out.bitcast(value, Type::I16)),
        Type::F64 => ("printF64", value),
        _ if element.is_float(cx) => ("printF32", widen(out, element, value)),
        Type::I1 => ("printI64", out.cast(CastOp::UnsignedResize, value, Type::I64)),
        _ if element == Type::INDEX || element.is_unsigned(cx) => {
            ("printU64", out.cast(CastOp::UnsignedResize, value, Type::I64))
        }
        _ => ("printI64", out.cast(CastOp::SignedResize, value, Type::I64)),
    };
    out.call_external(function, &[value], None).map(drop)
}
