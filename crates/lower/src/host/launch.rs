//! A launch keeps its op, with llvm types and a stream. The translation to LLVM IR makes the calls.

use lowtide_dialects::gpu::LaunchFunc;
use lowtide_ir::{Result, ValueId};

use super::memory::{bytes, span};
use super::streams::{is_plain, on_stream};
use crate::standard::func::Convention;
use crate::{Lowering, Outputs, Rule, rules};

pub static WITH_DESCRIPTORS: &[Rule] =
    rules![LaunchFunc => |op, out| launch(op, out, Convention::Descriptors, false)];
pub static WITH_POINTERS: &[Rule] =
    rules![LaunchFunc => |op, out| launch(op, out, Convention::BarePointers, false)];
pub static WITH_POINTERS_AND_SIZES: &[Rule] =
    rules![LaunchFunc => |op, out| launch(op, out, Convention::BarePointers, true)];

fn launch(
    op: LaunchFunc<'_>,
    out: &mut Lowering<'_>,
    convention: Convention,
    with_sizes: bool,
) -> Result<Outputs> {
    let mut arguments = Outputs::new();
    for (index, argument) in op.arguments().iter().enumerate() {
        let ty = argument.ty();
        if convention == Convention::BarePointers && ty.is_memref(op.cx) && ty.as_memref(op.cx).is_none() {
            return out.leave(*op, "an unranked memref cannot be a bare pointer");
        }
        arguments.extend(convention.pass(out, op.arguments().slice(index..=index)));
        if with_sizes && ty.is_memref(op.cx) {
            let (_, count) = span(out, argument)?;
            arguments.push(bytes(out, ty, count)?);
        }
    }
    if is_plain(*op) {
        let stream = op.stream().map(|stream| out.value(stream));
        return Ok(emit(op, out, &arguments, stream));
    }
    if op.stream().is_some() {
        return out.leave(*op, "it has both tokens and a stream of its own");
    }
    on_stream(*op, out, |out, stream| Ok(emit(op, out, &arguments, Some(stream))))
}

fn emit(
    op: LaunchFunc<'_>,
    out: &mut Lowering<'_>,
    arguments: &[ValueId],
    stream: Option<ValueId>,
) -> Outputs {
    let sizes = LaunchFunc::SLOT.grid_x.index()..LaunchFunc::SLOT.arguments.index();
    let sizes: Vec<_> = sizes.map(|group| out.values(op.operand_group(group))).collect();
    let new = sizes.iter().fold(out.op(op.def()).operands(&[]), |new, group| new.operands(group));
    new.operands(arguments).operands(stream.as_slice()).props(op.props()).attrs(op.attr_dict()).emit();
    Outputs::new()
}
