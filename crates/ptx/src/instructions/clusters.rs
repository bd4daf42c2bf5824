//! What joins the blocks of a cluster.

use lowtide_ir::Type;
use lowtide_targets::llvm;

use super::{Failure, Outcome, Row, require};
use crate::emit::Emitter;
use crate::syntax::Instruction;

pub static ROWS: &[Row] = &[
    ("mapa", |out, op| {
        let pointer = llvm::pointer(out.cx, op.shared_or_generic());
        let arguments = [op.input(out, 1, pointer)?, op.input(out, 2, Type::I32)?];
        let mapped = out.apply("llvm.nvvm.mapa", &arguments, pointer);
        op.finish(out, mapped)
    }),
    ("getctarank", |out, op| {
        let address = op.input(out, 1, llvm::pointer(out.cx, op.shared_or_generic()))?;
        let rank = out.apply("llvm.nvvm.getctarank", &[address], Type::I32);
        op.finish(out, rank)
    }),
    ("clusterlaunchcontrol", launch_control),
];

pub fn barrier(out: &mut Emitter<'_, '_>, op: &Instruction<'_>) -> Outcome {
    let action = op.which(&["arrive", "wait"]).ok_or(Failure::Unmodelled)?;
    let ending = if op.has("relaxed") { ".relaxed" } else { "" };
    out.call(&format!("llvm.nvvm.barrier.cluster.{action}{ending}"), &[]);
    Ok(())
}

/// `st.async` and `red.async`, whose bytes an mbarrier counts.
pub fn store(out: &mut Emitter<'_, '_>, op: &Instruction<'_>) -> Outcome {
    require(op.has("mbarrier::complete_tx::bytes"))?;
    let ty = out.cx.int_type(op.kind(out)?.bits * op.group(1)?.len().clamp(1, 4) as u32);
    let space = op.shared_or_generic();
    let arguments = [op.address(out, 0, space)?, op.address(out, 2, space)?, op.input(out, 1, ty)?];
    match op.opcode() {
        "st" => out.call("lowtide.st.async", &arguments),
        _ => out.call(&format!("lowtide.red.async.{}", op.reduction()?), &arguments),
    }
    Ok(())
}

fn launch_control(out: &mut Emitter<'_, '_>, op: &Instruction<'_>) -> Outcome {
    const PREFIX: &str = "llvm.nvvm.clusterlaunchcontrol";
    if op.has("try_cancel") {
        let space = op.shared_or_generic();
        let arguments = [op.address(out, 0, space)?, op.address(out, 1, space)?];
        let ending = if op.has("multicast::cluster::all") { ".multicast" } else { "" };
        out.call(&format!("{PREFIX}.try_cancel.async{ending}"), &arguments);
        return Ok(());
    }
    let response = op.input(out, 1, out.cx.int_type(128))?;
    for (target, axis) in op.group(0)?.iter().zip(["x", "y", "z"]) {
        let axis = op.words().find_map(|word| word.strip_prefix("get_first_ctaid::")).unwrap_or(axis);
        let answer = match op.has("is_canceled") {
            true => out.apply(&format!("{PREFIX}.query_cancel.is_canceled"), &[response], Type::I1),
            false => {
                out.apply(&format!("{PREFIX}.query_cancel.get_first_ctaid.{axis}"), &[response], Type::I32)
            }
        };
        out.write(target, answer)?;
    }
    Ok(())
}
