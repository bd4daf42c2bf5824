//! What a kernel asks of the runtime: `printf`, `assert`, and the size of its dynamic workgroup memory.

use lowtide_dialects::cf;
use lowtide_ir::number::CastOp;
use lowtide_ir::{ByteSlice, Result, Type, ValueId};
use lowtide_targets::checks::DescribePrinted;
use lowtide_targets::llvm::{self, Access, FunctionType, NoWrap, intr};
use lowtide_targets::spaces::CONSTANT_SPACE;

use crate::gpu::printf::{Message, format, promoted_arguments};
use crate::standard::cf::on_failure;
use crate::{Lowering, Outputs, Purpose};

/// Where a dispatch packet has `group_segment_size`.
const WORKGROUP_BYTES_OFFSET: i64 = 28;
/// One host call carries this many 64-bit arguments.
const ARGUMENTS_PER_CALL: usize = 7;

/// HIP's `printf` sends the host a message in parts: the format, and then the arguments.
pub fn printf(call: Message<'_>, out: &mut Lowering<'_>) -> Result<()> {
    if out.options.opencl_printf {
        return opencl_printf(call, out);
    }
    let zero = out.int(Type::I64, 0);
    let mut message = out.call_library("__ockl_printf_begin", &[zero], Type::I64)?;
    let format = format(call, out, 0);
    let length = out.int(Type::I64, call.format.len() as i64 + 1);
    let last = out.i32(1);
    let not_last = out.i32(0);
    let ending = |parts_left: usize| if parts_left == 0 { last } else { not_last };
    let count = call.arguments.len();
    message = out.call_library(
        "__ockl_printf_append_string_n",
        &[message, format, length, ending(count)],
        Type::I64,
    )?;

    let arguments = promoted_arguments(call, out);
    if out.options.purpose == Purpose::CheckedRun && count > 0 {
        out.op(DescribePrinted::def()).operands(&arguments).emit();
    }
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

/// The message goes to standard error, as HIP's does. Where ockl is missing, the back end drops the two calls.
pub fn assert(op: cf::Assert<'_>, out: &mut Lowering<'_>) -> Result<()> {
    let cx = op.cx;
    let place = op.loc().file_position(cx).map(|at| format!("{}:{}: ", cx[at.file].as_bstr(), at.line));
    let text =
        [place.unwrap_or_default().as_bytes(), b"Assertion `", &cx[op.message()], b"` failed.\n"].concat();
    // The host reads it as a format.
    let text = text.replace("%", "%%");
    let fail = |out: &mut Lowering<'_>, _| {
        let message = out.call_library("__ockl_fprintf_stderr_begin", &[], Type::I64)?;
        let format = out.c_string(b"assert_message_", &text, 0);
        let length = out.int(Type::I64, text.len() as i64 + 1);
        let is_last = out.i32(1);
        out.call_library("__ockl_fprintf_append_string_n", &[message, format, length, is_last], Type::I64)?;
        out.op(&intr::TRAP).emit();
        out.op(llvm::Unreachable::def()).emit();
        Ok(())
    };
    out.requesting_first(|out| on_failure(op, out, fail))
}

/// The dispatch packet has the size of all of a block's workgroup memory, of which the dynamic part is the end.
///
/// The implicit argument for this size is filled in only by later runtimes, and only if the memory is accessed.
pub fn dynamic_bytes(out: &mut Lowering<'_>, start: ValueId) -> ValueId {
    let cx = out.cx;
    let call = out.op(llvm::CallIntrinsic::def()).operands(&[]).operands(&[]);
    let call = call.set(llvm::CallIntrinsic::SLOT.intrinsic, cx.name("llvm.amdgcn.dispatch.ptr"));
    let packet = call.result(llvm::pointer(cx, CONSTANT_SPACE));
    let offset = out.i32(WORKGROUP_BYTES_OFFSET);
    let field = out.advance(packet, Type::I8, offset, NoWrap::INBOUNDS);
    let all_bytes = out.load(Type::I32, field, Access::default());
    let static_bytes = out.op(&llvm::PTRTOINT).operand(start).result(Type::I32);
    out.sub(all_bytes, static_bytes)
}
