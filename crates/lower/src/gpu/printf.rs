//! What both vendors' `printf` share.

use lowtide_dialects::gpu;
use lowtide_ir::number::CastOp;
use lowtide_ir::{Result, Type, Value, ValueId, ensure};

use crate::standard::small_floats;
use crate::{Lowering, Outputs};

/// The address of the format, as a C string in `space`.
pub fn format(op: gpu::Printf<'_>, out: &mut Lowering<'_>, space: u32) -> ValueId {
    out.c_string(b"printfFormat_", &op.cx[op.format()], space)
}

/// The arguments after C's promotions: a float becomes an `f64`, and a narrow integer an `i32`.
pub fn promoted_arguments(op: gpu::Printf<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    op.operands().iter().map(|argument| promote(op, out, argument)).collect()
}

fn promote(op: gpu::Printf<'_>, out: &mut Lowering<'_>, argument: Value<'_>) -> Result<ValueId> {
    let (cx, ty, value) = (op.cx, argument.ty(), out.value(argument));
    let width = out.type_of(value).bit_width(cx).unwrap_or(0);
    ensure!(width <= 64, op, "cannot print '{}', which is wider than 64 bits", ty.show(cx));
    if ty.is_float(cx) {
        let value = small_floats::widen(out, ty, value);
        return Ok(out.cast(CastOp::FloatResize, value, Type::F64));
    }
    let resize =
        if ty == Type::I1 || ty.is_unsigned(cx) { CastOp::UnsignedResize } else { CastOp::SignedResize };
    Ok(out.cast(resize, value, if width <= 32 { Type::I32 } else { Type::I64 }))
}
