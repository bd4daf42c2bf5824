//! `vector.print`: one `printf` on a device, and on the host the `print*` functions of MLIR's runner library.

use lowtide_dialects::vector::{self, Punctuation};
use lowtide_ir::number::CastOp;
use lowtide_ir::{ByteSlice, Result, Type, ValueId};

use super::tile::Tile;
use crate::gpu::printf::{MOST_ARGUMENTS, Message};
use crate::standard::small_floats::widen;
use crate::{Lowering, Outputs};

#[derive(Clone, Copy)]
enum Piece {
    Mark(Punctuation),
    Number(ValueId),
}

pub fn print(op: vector::Print<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let cx = op.cx;
    let on_device = out.options.target.is_some();
    if let Some(text) = op.text() {
        if on_device {
            Message { format: &cx[text].replace("%", "%%"), arguments: &[] }.print(out)?;
        } else {
            let text = out.c_string(b"vector_print_str", &cx[text], 0);
            out.call_external("printString", &[text], None)?;
        }
        return Ok(Outputs::new());
    }
    let mut pieces = Vec::new();
    let element = op.source().map_or(Type::I1, |source| source.ty().element(cx));
    match op.source() {
        Some(source) if source.ty().is_memref(cx) || element.bit_width(cx).is_none_or(|width| width > 64) => {
            return out.leave(*op, "only numbers of up to 64 bits, and vectors of them, can be printed");
        }
        Some(source) if source.ty().is_vector(cx) => {
            let mut tile = Tile::of(out, source);
            let elements = tile.elements(out);
            nest(&mut pieces, &tile.shape, &elements);
        }
        source => pieces.extend(source.map(|scalar| Piece::Number(out.value(scalar)))),
    }
    pieces.extend((op.punctuation() != Punctuation::None).then(|| Piece::Mark(op.punctuation())));
    if on_device { print_on_device(out, element, &pieces) } else { print_on_host(out, element, &pieces) }
        .map(|()| Outputs::new())
}

fn nest(pieces: &mut Vec<Piece>, shape: &[i64], elements: &[ValueId]) {
    let Some((&size, inner)) = shape.split_first() else { return pieces.push(Piece::Number(elements[0])) };
    for (position, part) in elements.chunks(elements.len() / size as usize).enumerate() {
        pieces.push(Piece::Mark(if position == 0 { Punctuation::Open } else { Punctuation::Comma }));
        nest(pieces, inner, part);
    }
    pieces.push(Piece::Mark(Punctuation::Close));
}

/// The runner's function for a mark, and what that prints.
fn spelling(mark: Punctuation) -> (&'static str, &'static str) {
    match mark {
        Punctuation::Comma => ("printComma", ", "),
        Punctuation::Open => ("printOpen", "( "),
        Punctuation::Close => ("printClose", " )"),
        Punctuation::Newline | Punctuation::None => ("printNewline", "\n"),
    }
}

/// The runner's function for a number, the format that prints the same, and the argument for either.
fn number(out: &mut Lowering<'_>, element: Type, value: ValueId) -> (&'static str, &'static str, ValueId) {
    let cx = out.cx;
    match element {
        Type::F64 => ("printF64", "%g", value),
        _ if element.is_float(cx) => {
            let value = widen(out, element, value);
            ("printF32", "%g", out.cast(CastOp::FloatResize, value, Type::F32))
        }
        _ if matches!(element, Type::INDEX | Type::I1) || element.is_unsigned(cx) => {
            ("printU64", "%llu", out.cast(CastOp::UnsignedResize, value, Type::I64))
        }
        _ => ("printI64", "%lld", out.cast(CastOp::SignedResize, value, Type::I64)),
    }
}

fn print_on_host(out: &mut Lowering<'_>, element: Type, pieces: &[Piece]) -> Result<()> {
    pieces.iter().try_for_each(|&piece| {
        let (function, argument) = match piece {
            Piece::Mark(mark) => (spelling(mark).0, None),
            Piece::Number(value) => {
                let (function, _, value) = number(out, element, value);
                (function, Some(value))
            }
        };
        out.call_external(function, argument.as_slice(), None).map(drop)
    })
}

fn print_on_device(out: &mut Lowering<'_>, element: Type, pieces: &[Piece]) -> Result<()> {
    // A mark stands between any two numbers.
    pieces.chunks(2 * MOST_ARGUMENTS).try_for_each(|pieces| {
        let mut format = String::new();
        let mut arguments = Vec::new();
        for &piece in pieces {
            match piece {
                Piece::Mark(mark) => format += spelling(mark).1,
                Piece::Number(value) => {
                    let (_, conversion, value) = number(out, element, value);
                    format += conversion;
                    arguments.push((value, out.type_of(value)));
                }
            }
        }
        Message { format: format.as_bytes(), arguments: &arguments }.print(out)
    })
}
