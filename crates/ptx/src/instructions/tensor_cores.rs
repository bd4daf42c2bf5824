//! The asynchronous tensor cores: Hopper's `wgmma` and Blackwell's `tcgen05`.

use lowtide_ir::{Type, ValueId};

use super::threads::{into_group, words};
use super::{Failure, Outcome, Row, require};
use crate::emit::Emitter;
use crate::syntax::{Instruction, Operand};

pub static ROWS: &[Row] = &[("wgmma", wgmma), ("tcgen05", tcgen05)];

impl Instruction<'_> {
    /// The operand `[a + n]`, as an address in tensor memory.
    fn tensor_address(&self, out: &mut Emitter<'_, '_>, index: usize) -> Outcome<ValueId> {
        match self.operand(index)? {
            Operand::Address(parts) if parts.len() == 1 => Ok(out.read(&parts[0], Type::I32)?),
            _ => Err(Failure::Unmodelled),
        }
    }

    /// How many blocks work together.
    pub(super) fn cta_group(&self) -> i64 {
        if self.has("cta_group::2") { 2 } else { 1 }
    }
}

fn wgmma(out: &mut Emitter<'_, '_>, op: &Instruction<'_>) -> Outcome {
    let Some(rest) = op.name.strip_prefix("wgmma.mma_async.sync.aligned.") else {
        require(!op.has("mma_async"))?;
        let arguments = words(out, &op.operands, Type::I64)?;
        out.call(&format!("llvm.nvvm.{}", op.name), &arguments);
        return Ok(());
    };
    let mut arguments = words(out, op.group(0)?, Type::I32)?;
    match op.operand(1)? {
        Operand::Group(registers) => arguments.extend(words(out, registers, Type::I32)?),
        descriptor => arguments.push(out.read(descriptor, Type::I64)?),
    }
    arguments.extend([op.input(out, 2, Type::I64)?, op.input(out, 3, Type::I1)?]);
    arguments.extend(words(out, &op.operands[4..], Type::I32)?);
    into_group(out, op, &format!("lowtide.wgmma.{rest}.ptx"), &arguments, Type::I32)
}

fn tcgen05(out: &mut Emitter<'_, '_>, op: &Instruction<'_>) -> Outcome {
    let action = op.words().next().unwrap_or_default();
    let (name, arguments) = match action {
        "alloc" | "commit" => {
            let address = op.address(out, 0, op.shared_or_generic())?;
            let ending = if op.has("multicast::cluster") { ".mc" } else { "" };
            let ty = if action == "alloc" { Type::I32 } else { Type::I16 };
            (format!("{action}{ending}"), [vec![address], words(out, &op.operands[1..], ty)?].concat())
        }
        "dealloc" => (action.into(), words(out, &op.operands, Type::I32)?),
        "relinquish_alloc_permit" => return Ok(()),
        "cp" => (copy_name(op)?, vec![op.tensor_address(out, 0)?, op.input(out, 1, Type::I64)?]),
        "ld" | "st" => return transfer(out, op),
        "mma" => return multiply(out, op),
        "wait::ld" | "wait::st" | "fence::before_thread_sync" | "fence::after_thread_sync" => {
            out.call(&format!("llvm.nvvm.tcgen05.{}", action.replace("::", ".").replace('_', ".")), &[]);
            return Ok(());
        }
        _ => return Err(Failure::Unmodelled),
    };
    out.call(&format!("llvm.nvvm.tcgen05.{name}.cg{}", op.cta_group()), &arguments);
    Ok(())
}

fn copy_name(op: &Instruction<'_>) -> Outcome<String> {
    let shape =
        op.which(&["128x256b", "4x256b", "128x128b", "64x128b", "32x128b"]).ok_or(Failure::Unmodelled)?;
    let warps = op
        .words()
        .filter(|word| word.starts_with("warpx"))
        .map(|word| format!("_{}", word.replace("::", "_")));
    let format = op.which(&["b6x16_p32", "b4x16_p64"]).map(|format| format!(".{format}"));
    Ok(format!("cp.{shape}{}", warps.chain(format).collect::<String>()))
}

fn transfer(out: &mut Emitter<'_, '_>, op: &Instruction<'_>) -> Outcome {
    let packs = op.which(&["pack::16b", "unpack::16b"]);
    let plain: Vec<_> = op.words().filter(|&word| Some(word) != packs).collect();
    let [action, "sync", "aligned", shape, repeats, "b32"] = plain[..] else {
        return Err(Failure::Unmodelled);
    };
    let name = format!("llvm.nvvm.tcgen05.{action}.{shape}.{repeats}");
    let is_load = action == "ld";
    let mut arguments = vec![op.tensor_address(out, is_load.into())?];
    if shape == "16x32bx2" {
        arguments.push(op.input(out, 1 + usize::from(is_load), Type::I64)?);
    }
    if !is_load {
        let values = words(out, op.group(arguments.len())?, Type::I32)?;
        require(!values.is_empty())?;
        arguments.push(out.vector_of(Type::I32, &values));
    }
    arguments.push(out.int(Type::I1, packs.is_some().into()));
    if is_load {
        return into_group(out, op, &name, &arguments, Type::I32);
    }
    out.call(&name, &arguments);
    Ok(())
}

fn multiply(out: &mut Emitter<'_, '_>, op: &Instruction<'_>) -> Outcome {
    require(op.which(&["sp", "ashift"]).is_none())?;
    let kind = op.words().find_map(|word| word.strip_prefix("kind::")).ok_or(Failure::Unmodelled)?;
    let (place, a) = match op.operand(1)? {
        Operand::Address(_) => ("tensor", op.tensor_address(out, 1)?),
        _ => ("shared", op.input(out, 1, Type::I64)?),
    };
    let mut name = format!("llvm.nvvm.tcgen05.mma.{}{place}", if op.has("ws") { "ws." } else { "" });
    let mut arguments =
        vec![op.tensor_address(out, 0)?, a, op.input(out, 2, Type::I64)?, op.input(out, 3, Type::I32)?];
    let mut constants = vec![op.cta_group(), 0];
    if matches!(kind, "mxf8f6f4" | "mxf4" | "mxf4nvf4") {
        let block = if op.which(&["block16", "scale_vec::4X"]).is_some() { 16 } else { 32 };
        name += &format!(".{kind}.block_scale.block{block}");
        arguments.extend([
            op.input(out, 6, Type::I1)?,
            op.tensor_address(out, 4)?,
            op.tensor_address(out, 5)?,
        ]);
    } else {
        let disabled = if let Operand::Group(mask) = op.operand(4)? { &mask[..] } else { &[] };
        let flag = 4 + usize::from(!disabled.is_empty());
        arguments.push(op.input(out, flag, Type::I1)?);
        if op.operands.len() > flag + 1 {
            name += if op.has("ws") { ".zero_col_mask" } else { ".scale_d" };
            arguments.push(op.input(out, flag + 1, Type::I64)?);
        }
        if !disabled.is_empty() {
            name += &format!(".disable_output_lane.cg{}", op.cta_group());
            let mask = words(out, disabled, Type::I32)?;
            arguments.push(out.vector_of(Type::I32, &mask));
            constants.remove(0);
        }
        let number = ["f16", "tf32", "f8f6f4", "i8"].iter().position(|&own| own == kind);
        constants.insert(0, number.ok_or(Failure::Unmodelled)? as i64);
    }
    arguments.extend(constants.into_iter().map(|constant| out.int(Type::I32, constant)));
    out.call(&name, &arguments);
    Ok(())
}
