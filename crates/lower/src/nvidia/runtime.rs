//! `printf` and `assert`, through the functions that the CUDA driver supplies.

use lowtide_dialects::cf;
use lowtide_ir::{Location, Result, Type, Types, ensure};
use lowtide_targets::llvm::{self, Access, FunctionType};

use crate::Lowering;
use crate::gpu::printf::{MOST_ARGUMENTS, Message, format, promoted_arguments};
use crate::standard::cf::on_failure;

/// `vprintf` takes the arguments in memory, each at its natural alignment.
pub fn printf(call: Message<'_>, out: &mut Lowering<'_>) -> Result<()> {
    ensure!(
        call.arguments.len() <= MOST_ARGUMENTS,
        out.loc,
        "CUDA's printf takes at most {MOST_ARGUMENTS} arguments"
    );
    let format = format(call, out, 0);
    let arguments = promoted_arguments(call, out);
    let ty =
        llvm::structure(out.cx, &arguments.iter().map(|&argument| out.type_of(argument)).collect::<Types>());
    let buffer = out.stack_slot(ty);
    for (&argument, field) in arguments.iter().zip(0..) {
        let address = out.member_address(buffer, ty, &[field]);
        out.store(argument, address, Access::default());
    }
    out.call_library("vprintf", &[format, buffer], Type::I32).map(drop)
}

pub fn assert(op: cf::Assert<'_>, out: &mut Lowering<'_>) -> Result<()> {
    let cx = op.cx;
    let position = op.loc().file_position(op.cx);
    let unknown = &b"(unknown)"[..];
    let callees = std::iter::successors(op.loc().written, |place| match place.as_location(cx)? {
        Location::CallSite { callee, .. } => Some(*callee),
        _ => None,
    });
    let function = match callees.last().and_then(|innermost| innermost.as_location(cx)) {
        Some(Location::Named { name, .. }) => &cx[*name],
        _ => unknown,
    };
    let pointer = llvm::pointer(cx, 0);
    let file = position.map_or(unknown, |position| &cx[position.file]);
    let signature = FunctionType {
        result: None,
        parameters: &[pointer, pointer, Type::I32, pointer, Type::I64],
        is_variadic: false,
    };
    let callee = out.declare_function("__assertfail", signature, |op| {
        op.set(llvm::Func::SLOT.passthrough, &[cx.string("noreturn")])
    })?;
    on_failure(op, out, |out, after| {
        let message = out.c_string(b"assert_message_", &cx[op.message()], 0);
        let file = out.c_string(b"assert_file_", file, 0);
        let function = out.c_string(b"assert_func_", function, 0);
        let line = out.i32(position.map_or(0, |position| position.line.into()));
        let character_size = out.int(Type::I64, 1);
        out.call(Some(callee), &[message, file, line, function, character_size], None);
        out.branch(after, &[]);
        Ok(())
    })
}
