//! `printf` and `assert`.

use lowtide_dialects::cf;
use lowtide_ir::number::CastOp;
use lowtide_ir::{Result, Type};
use lowtide_targets::llvm::{self, FunctionType, intr};

use crate::gpu::printf::{Message, format, promoted_arguments};
use crate::standard::cf::on_failure;
use crate::{Lowering, Outputs};

const CONSTANT_SPACE: u32 = 4;
/// One host call carries this many 64-bit arguments.
const ARGUMENTS_PER_CALL: usize = 7;

/// HIP's `printf` sends the host a message in parts: the format, and then the arguments.
pub fn printf(call: Message<'_>, out: &mut Lowering<'_>) -> Result<()> {
    if out.options.opencl_printf {
        return opencl_printf(call, out);
    }
    let zero = out.int(Type::I64, 0);
    let mut message = out.call_library("__ockl_printf_begin", &[zero], Type::I64)?;
    let (format, length) = (format(call, out, 0), out.int(Type::I64, call.format.len() as i64 + 1));
    let (last, not_last) = (out.i32(1), out.i32(0));
    let ending = |parts_left: usize| if parts_left == 0 { last } else { not_last };
    let count = call.arguments.len();
    message = out.call_library(
        "__ockl_printf_append_string_n",
        &[message, format, length, ending(count)],
        Type::I64,
    )?;

    let arguments = promoted_arguments(call, out);
    for (part, parts_left) in
        arguments.chunks(ARGUMENTS_PER_CALL).zip((0..count.div_ceil(ARGUMENTS_PER_CALL)).rev())
    {
        let mut operands: Outputs = [message, out.i32(part.len() as i64)][..].into();
        for &argument in part {
            let cast =
                if out.type_of(argument) == Type::F64 { CastOp::Bitcast } else { CastOp::UnsignedResize };
            operands.push(out.cast(cast, argument, Type::I64));
        }
        operands.resize(2 + ARGUMENTS_PER_CALL, zero);
        operands.push(ending(parts_left));
        message = out.call_library("__ockl_printf_append_args", &operands, Type::I64)?;
    }
    Ok(())
}

fn opencl_printf(call: Message<'_>, out: &mut Lowering<'_>) -> Result<()> {
    let signature = FunctionType {
        result: Some(Type::I32),
        parameters: &[llvm::pointer(out.cx, CONSTANT_SPACE)],
        is_variadic: true,
    };
    let callee = out.declare_function("printf", signature, |op| op)?;
    let mut arguments: Outputs = [format(call, out, CONSTANT_SPACE)][..].into();
    arguments.extend(promoted_arguments(call, out));
    let ty = signature.intern(out.cx);
    llvm::Call::build(out, callee, &arguments).set(llvm::Call::SLOT.variadic_type, ty).result(Type::I32);
    Ok(())
}

/// A message would need ROCm's library, so the kernel only stops.
pub fn assert(op: cf::Assert<'_>, out: &mut Lowering<'_>) -> Result<()> {
    on_failure(op, out, |out, _| {
        out.op(&intr::TRAP).emit();
        out.op(llvm::Unreachable::def()).emit();
        Ok(())
    })
}
