//! What both vendors' `printf` share.

use lowtide_dialects::gpu;
use lowtide_ir::number::CastOp;
use lowtide_ir::{Result, Type, ValueId, bail};

use crate::standard::small_floats;
use crate::{Lowering, Outputs};

/// The most arguments that CUDA's `printf` takes. For any more it prints the conversion itself.
pub const MOST_ARGUMENTS: usize = 32;

/// A format, and each argument with the type that it has in the source.
#[derive(Clone, Copy)]
pub struct Message<'m> {
    pub format: &'m [u8],
    pub arguments: &'m [(ValueId, Type)],
}

impl Message<'_> {
    pub fn print(self, out: &mut Lowering<'_>) -> Result<()> {
        out.requesting_first(|out| (out.target().printf)(self, out))
    }
}

pub fn printf(op: gpu::Printf<'_>, out: &mut Lowering<'_>) -> Result<()> {
    let arguments: Vec<_> =
        op.operands().iter().map(|argument| (out.value(argument), argument.ty())).collect();
    if let Some((_, ty)) =
        arguments.iter().find(|argument| out.type_of(argument.0).bit_width(op.cx) > Some(64))
    {
        bail!(op, "cannot print '{}', which is wider than 64 bits", ty.show(op.cx));
    }
    Message { format: &op.cx[op.format()], arguments: &arguments }.print(out)
}

/// The address of the format, as a C string in `space`.
pub fn format(message: Message<'_>, out: &mut Lowering<'_>, space: u32) -> ValueId {
    out.c_string(b"printfFormat_", message.format, space)
}

/// The arguments after C's promotions: a float becomes an `f64`, and a narrow integer an `i32`.
pub fn promoted_arguments(message: Message<'_>, out: &mut Lowering<'_>) -> Outputs {
    message.arguments.iter().map(|&(value, ty)| promote(out, value, ty)).collect()
}

fn promote(out: &mut Lowering<'_>, value: ValueId, ty: Type) -> ValueId {
    let cx = out.cx;
    let width = out.type_of(value).bit_width(cx).unwrap_or(0);
    if ty.is_float(cx) {
        let value = small_floats::widen(out, ty, value);
        return out.cast(CastOp::FloatResize, value, Type::F64);
    }
    let resize =
        if ty == Type::I1 || ty.is_unsigned(cx) { CastOp::UnsignedResize } else { CastOp::SignedResize };
    out.cast(resize, value, if width <= 32 { Type::I32 } else { Type::I64 })
}
