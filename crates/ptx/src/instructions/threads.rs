//! What threads do together: barriers, exchanges in a warp, matrices and asynchronous copies.

use lowtide_ir::{Result, Type, ValueId};
use lowtide_targets::llvm;
use lowtide_targets::nvvm::{GLOBAL_SPACE, SHARED_SPACE};

use super::{Failure, Outcome, Row};
use crate::emit::Emitter;
use crate::syntax::{Instruction, Operand};

pub static ROWS: &[Row] = &[
    ("bar barrier", barrier),
    ("activemask", |out, op| {
        let lanes = out.apply("llvm.nvvm.activemask", &[], Type::I32);
        op.finish(out, lanes)
    }),
    ("shfl", |out, op| {
        let mode =
            op.which(&["up", "down", "bfly", "idx"]).filter(|_| op.has("sync")).ok_or(Failure::Unmodelled)?;
        let [value, offset, bounds, members] = op.inputs(out, Type::I32)?;
        with_flag(out, op, &format!("llvm.nvvm.shfl.sync.{mode}.i32p"), &[members, value, offset, bounds])
    }),
    ("vote", |out, op| {
        let mode = op
            .which(&["ballot", "any", "all", "uni"])
            .filter(|_| op.has("sync"))
            .ok_or(Failure::Unmodelled)?;
        let arguments = [op.input(out, 2, Type::I32)?, op.input(out, 1, Type::I1)?];
        let result = out.apply(&format!("llvm.nvvm.vote.{mode}.sync"), &arguments, op.kind(out)?.ty);
        op.finish(out, result)
    }),
    ("match", |out, op| {
        let arguments = [op.input(out, 2, Type::I32)?, op.input(out, 1, op.kind(out)?.ty)?];
        if op.has("all") {
            return with_flag(out, op, "llvm.nvvm.match.all.sync.i32p", &arguments);
        }
        let result = out.apply("llvm.nvvm.match.any.sync", &arguments, Type::I32);
        op.finish(out, result)
    }),
    ("elect", |out, op| {
        let members = op.inputs::<1>(out, Type::I32)?;
        with_flag(out, op, "llvm.nvvm.elect.sync", &members)
    }),
    ("redux", reduce),
    ("mma", multiply),
    ("ldmatrix stmatrix", move_matrices),
    ("cp", copy),
    // Hints to the scheduler.
    ("nanosleep setmaxnreg pmevent griddepcontrol", |_, _| Ok(())),
];

/// Calls an intrinsic that gives a word and a predicate.
fn with_flag(out: &mut Emitter<'_, '_>, op: &Instruction<'_>, name: &str, arguments: &[ValueId]) -> Outcome {
    let both = out.apply(name, arguments, llvm::structure(out.cx, &[Type::I32, Type::I1]));
    let results = [0, 1].map(|index| out.field(both, index));
    op.finish_pair(out, results)
}

pub(super) fn words(out: &mut Emitter<'_, '_>, operands: &[Operand<'_>], ty: Type) -> Result<Vec<ValueId>> {
    operands.iter().map(|operand| out.read(operand, ty)).collect()
}

/// Calls an intrinsic that gives a number for each register of the first operand.
pub(super) fn into_group(
    out: &mut Emitter<'_, '_>,
    op: &Instruction<'_>,
    name: &str,
    arguments: &[ValueId],
    ty: Type,
) -> Outcome {
    let targets = op.group(0)?;
    let all = out.apply(name, arguments, llvm::structure(out.cx, &vec![ty; targets.len()]));
    for (index, target) in targets.iter().enumerate() {
        let value = out.field(all, index);
        out.write(target, value)?;
    }
    Ok(())
}

fn barrier(out: &mut Emitter<'_, '_>, op: &Instruction<'_>) -> Outcome {
    if op.has("cluster") {
        return super::clusters::barrier(out, op);
    }
    let aligned = if op.opcode() == "bar" || op.has("aligned") { ".aligned" } else { "" };
    if op.has("red") {
        let operation = op.which(&["popc", "and", "or"]).ok_or(Failure::Unmodelled)?;
        let [_, numbers @ .., predicate] = &op.operands[..] else { return Err(Failure::Unmodelled) };
        let threads = if numbers.len() > 1 { "count" } else { "all" };
        let mut arguments = words(out, numbers, Type::I32)?;
        arguments.push(out.read(predicate, Type::I1)?);
        let name = format!("llvm.nvvm.barrier.cta.red.{operation}{aligned}.{threads}");
        let result = out.apply(&name, &arguments, op.kind(out)?.ty);
        return op.finish(out, result);
    }
    let arguments = words(out, &op.operands, Type::I32)?;
    let action = if op.has("arrive") { "arrive" } else { "sync" };
    let threads = if arguments.len() > 1 { "count" } else { "all" };
    match op.has("warp") {
        true => out.call("llvm.nvvm.bar.warp.sync", &arguments),
        false => out.call(&format!("llvm.nvvm.barrier.cta.{action}{aligned}.{threads}"), &arguments),
    }
    Ok(())
}

fn reduce(out: &mut Emitter<'_, '_>, op: &Instruction<'_>) -> Outcome {
    let kind = op.kind(out)?;
    let operation = op.which(&["add", "min", "max", "and", "or", "xor"]).ok_or(Failure::Unmodelled)?;
    let prefix = match operation {
        "min" | "max" if kind.ty == Type::F32 => "f",
        "min" | "max" if !kind.is_signed => "u",
        _ => "",
    };
    let flags: String =
        ["abs", "NaN"].into_iter().filter(|flag| op.has(flag)).flat_map(|flag| [".", flag]).collect();
    let arguments = [op.input(out, 1, kind.ty)?, op.input(out, 2, Type::I32)?];
    let result = out.apply(&format!("llvm.nvvm.redux.sync.{prefix}{operation}{flags}"), &arguments, kind.ty);
    op.finish(out, result)
}

fn multiply(out: &mut Emitter<'_, '_>, op: &Instruction<'_>) -> Outcome {
    let rest = op
        .name
        .strip_prefix("mma.sync.aligned.")
        .filter(|_| op.operands.len() == 4)
        .ok_or(Failure::Unmodelled)?;
    let ty = if op.has("f64") { Type::F64 } else { Type::I32 };
    let mut arguments = Vec::new();
    for index in 1..4 {
        arguments.extend(words(out, op.group(index)?, ty)?);
    }
    let prefix = op.which(&["xor", "and"]).map(|operation| format!("{operation}.popc.")).unwrap_or_default();
    into_group(out, op, &format!("llvm.nvvm.mma.{prefix}{rest}"), &arguments, ty)
}

fn move_matrices(out: &mut Emitter<'_, '_>, op: &Instruction<'_>) -> Outcome {
    let shape = op.which(&["m8n8", "m16n16", "m16n8"]).ok_or(Failure::Unmodelled)?;
    let (count, ty) =
        op.which(&["x1", "x2", "x4"]).zip(op.which(&["b16", "b8"])).ok_or(Failure::Unmodelled)?;
    let transposes = if op.has("trans") { ".trans" } else { "" };
    let name = format!("llvm.nvvm.{}.sync.aligned.{shape}.{count}{transposes}.{ty}", op.opcode());
    let space = op.shared_or_generic();
    if op.opcode() == "ldmatrix" {
        let address = op.address(out, 1, space)?;
        return into_group(out, op, &name, &[address], Type::I32);
    }
    let mut arguments = vec![op.address(out, 0, space)?];
    arguments.extend(words(out, op.group(1)?, Type::I32)?);
    out.call(&name, &arguments);
    Ok(())
}

fn copy(out: &mut Emitter<'_, '_>, op: &Instruction<'_>) -> Outcome {
    if op.has("mbarrier") {
        let address = op.address(out, 0, op.shared_or_generic())?;
        let ending = if op.has("noinc") { ".noinc" } else { "" };
        out.call(&format!("llvm.nvvm.cp.async.mbarrier.arrive{ending}"), &[address]);
        return Ok(());
    }
    if op.has("bulk") {
        return super::asynchronous::bulk_copy(out, op);
    }
    let Some(cache) = op.which(&["ca", "cg"]) else {
        let arguments = words(out, &op.operands, Type::I32)?;
        out.call(&format!("llvm.nvvm.{}", op.name.replace('_', ".")), &arguments);
        return Ok(());
    };
    let mut arguments = vec![op.address(out, 0, SHARED_SPACE)?, op.address(out, 1, GLOBAL_SPACE)?];
    let size = op.input(out, 2, Type::I32)?;
    let bytes = out.b.value(size).constant_int().ok_or(Failure::Unmodelled)?;
    // The next operand is how many bytes to read, or a predicate that says to read none.
    if op.operands.len() > 3 + usize::from(op.has("L2::cache_hint")) {
        arguments.push(match *op.operand(3)? {
            Operand::Register(register) if out.registers[register] == Type::I1 => {
                let ignores = out.value_as(register, Type::I1);
                let none = out.zero(Type::I32);
                out.select(ignores, none, size)
            }
            _ => op.input(out, 3, Type::I32)?,
        });
    }
    let sized = if arguments.len() > 2 { ".s" } else { "" };
    out.call(&format!("llvm.nvvm.cp.async.{cache}.shared.global.{bytes}{sized}"), &arguments);
    Ok(())
}
