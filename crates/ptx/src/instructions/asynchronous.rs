//! What came with Hopper and Blackwell: mbarriers, bulk copies, tensor maps, `wgmma` and `tcgen05`.
//!
//! `mapa` is not modelled, so an address in `shared::cluster` is one of the block's own.

use lowtide_ir::{Type, ValueId};
use lowtide_targets::llvm;
use lowtide_targets::nvvm::{GENERIC_SPACE, GLOBAL_SPACE, SHARED_SPACE};

use super::threads::{into_group, words};
use super::{Failure, Outcome, Row};
use crate::emit::Emitter;
use crate::syntax::{Instruction, Operand};

pub static ROWS: &[Row] =
    &[("mbarrier", mbarrier), ("tensormap", tensor_map), ("wgmma", wgmma), ("tcgen05", tcgen05)];

fn require(is_modelled: bool) -> Outcome {
    if is_modelled { Ok(()) } else { Err(Failure::Unmodelled) }
}

impl Instruction<'_> {
    pub(super) fn shared_or_generic(&self) -> u32 {
        if self.words().any(|word| word.starts_with("shared")) { SHARED_SPACE } else { GENERIC_SPACE }
    }

    /// The operand `[a + n]`, as an address in tensor memory.
    fn tensor_address(&self, out: &mut Emitter<'_, '_>, index: usize) -> Outcome<ValueId> {
        match self.operand(index)? {
            Operand::Address(parts) if parts.len() == 1 => Ok(out.read(&parts[0], Type::I32)?),
            _ => Err(Failure::Unmodelled),
        }
    }

    /// The operand `[map, {x, y}]`.
    fn map_and_corner(&self, out: &mut Emitter<'_, '_>, index: usize) -> Outcome<Vec<ValueId>> {
        let Operand::Address(parts) = self.operand(index)? else { return Err(Failure::Unmodelled) };
        let [map, Operand::Group(corner)] = &parts[..] else { return Err(Failure::Unmodelled) };
        require(self.has(&format!("{}d", corner.len())))?;
        let map = out.read(map, llvm::pointer(out.cx, GENERIC_SPACE))?;
        Ok([vec![map], words(out, corner, Type::I32)?].concat())
    }
}

fn mbarrier(out: &mut Emitter<'_, '_>, op: &Instruction<'_>) -> Outcome {
    let is_in_name = |word: &&str| {
        !word.starts_with("shared") && !matches!(*word, "b64" | "cta" | "cluster" | "release" | "acquire")
    };
    require(!op.words().any(|word| word.contains("::") && is_in_name(&word)) && !op.has("pending_count"))?;
    let name = op.words().filter(is_in_name).collect::<Vec<_>>().join(".").replace('_', ".");
    let name = format!("llvm.nvvm.mbarrier.{name}");
    let has_result = !matches!(op.operand(0)?, Operand::Address(_));
    let first = usize::from(has_result);
    let mut arguments = vec![op.address(out, first, op.shared_or_generic())?];
    arguments.extend(words(out, &op.operands[first + 1..], Type::I32)?);
    if !has_result {
        out.call(&name, &arguments);
        return Ok(());
    }
    let result = out.apply(&name, &arguments, if name.contains(".wait") { Type::I1 } else { Type::I64 });
    op.finish(out, result)
}

pub fn bulk_copy(out: &mut Emitter<'_, '_>, op: &Instruction<'_>) -> Outcome {
    if op.has("prefetch") {
        return Ok(());
    }
    if op.which(&["commit_group", "wait_group"]).is_some() {
        let arguments = words(out, &op.operands, Type::I32)?;
        out.call(&format!("llvm.nvvm.{}", op.name.replace('_', ".")), &arguments);
        return Ok(());
    }
    let is_plain = |word: &str| {
        let others = [
            "async",
            "bulk",
            "tensor",
            "tile",
            "global",
            "bulk_group",
            "L2::cache_hint",
            "cta_group::1",
            "mbarrier::complete_tx::bytes",
        ];
        others.contains(&word) || word.starts_with("shared") || matches!(word.as_bytes(), [b'1'..=b'5', b'd'])
    };
    require(op.words().all(is_plain) && op.has("global"))?;
    let is_load = !op.has("bulk_group");
    let tile = op.address(out, usize::from(!is_load), SHARED_SPACE)?;
    let (name, arguments) = match (op.has("tensor"), is_load) {
        (true, true) => {
            let source = op.map_and_corner(out, 1)?;
            let name = format!("tensor.g2s.cta.tile.{}d", source.len() - 1);
            (name, [vec![tile, op.address(out, 2, SHARED_SPACE)?], source].concat())
        }
        (true, false) => {
            let target = op.map_and_corner(out, 0)?;
            (format!("tensor.s2g.tile.{}d", target.len() - 1), [vec![tile], target].concat())
        }
        (false, true) => {
            let mbarrier = op.address(out, 3, SHARED_SPACE)?;
            (
                "global.to.shared.cta".into(),
                vec![tile, mbarrier, op.address(out, 1, GLOBAL_SPACE)?, op.input(out, 2, Type::I32)?],
            )
        }
        (false, false) => (
            "shared.cta.to.global".into(),
            vec![op.address(out, 0, GLOBAL_SPACE)?, tile, op.input(out, 2, Type::I32)?],
        ),
    };
    out.call(&format!("llvm.nvvm.cp.async.bulk.{name}"), &arguments);
    Ok(())
}

fn tensor_map(out: &mut Emitter<'_, '_>, op: &Instruction<'_>) -> Outcome {
    if op.has("cp_fenceproxy") {
        let arguments = [op.address(out, 0, GLOBAL_SPACE)?, op.address(out, 1, SHARED_SPACE)?];
        out.call("llvm.nvvm.tensormap.cp.fenceproxy", &arguments);
        return Ok(());
    }
    let field = op
        .name
        .strip_prefix("tensormap.replace.tile.")
        .and_then(|rest| rest.split('.').next())
        .ok_or(Failure::Unmodelled)?;
    let mut arguments = vec![op.address(out, 0, op.shared_or_generic())?];
    arguments.extend(words(out, &op.operands[1..], op.kind(out)?.ty)?);
    out.call(&format!("llvm.nvvm.tensormap.replace.{}", field.replace('_', ".")), &arguments);
    Ok(())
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
    require(!op.has("cta_group::2") && !op.has("multicast::cluster"))?;
    let (name, arguments) = match op.words().next().unwrap_or_default() {
        "alloc" => {
            ("alloc.cg1", vec![op.address(out, 0, op.shared_or_generic())?, op.input(out, 1, Type::I32)?])
        }
        "dealloc" => ("dealloc.cg1", words(out, &op.operands, Type::I32)?),
        "commit" => ("commit.cg1", vec![op.address(out, 0, op.shared_or_generic())?]),
        "ld" | "st" => return transfer(out, op),
        "mma" => return multiply(out, op),
        word if ["relinquish_alloc_permit", "wait::", "fence::"]
            .iter()
            .any(|start| word.starts_with(start)) =>
        {
            return Ok(());
        }
        _ => return Err(Failure::Unmodelled),
    };
    out.call(&format!("llvm.nvvm.tcgen05.{name}"), &arguments);
    Ok(())
}

fn transfer(out: &mut Emitter<'_, '_>, op: &Instruction<'_>) -> Outcome {
    let [action, "sync", "aligned", shape, repeats, "b32"] = op.words().collect::<Vec<_>>()[..] else {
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
    arguments.push(out.zero(Type::I1));
    if is_load {
        return into_group(out, op, &name, &arguments, Type::I32);
    }
    out.call(&name, &arguments);
    Ok(())
}

fn multiply(out: &mut Emitter<'_, '_>, op: &Instruction<'_>) -> Outcome {
    let kind = ["kind::f16", "kind::tf32", "kind::f8f6f4", "kind::i8"]
        .iter()
        .position(|kind| op.has(kind))
        .ok_or(Failure::Unmodelled)?;
    require(op.operands.len() == 5 && op.which(&["sp", "ws", "ashift", "block_scale"]).is_none())?;
    let (place, a) = match op.operand(1)? {
        Operand::Address(_) => ("tensor", op.tensor_address(out, 1)?),
        _ => ("shared", op.input(out, 1, Type::I64)?),
    };
    let arguments = [
        op.tensor_address(out, 0)?,
        a,
        op.input(out, 2, Type::I64)?,
        op.input(out, 3, Type::I32)?,
        op.input(out, 4, Type::I1)?,
        out.int(Type::I32, kind as i64),
        out.int(Type::I32, 1),
    ];
    out.call(&format!("llvm.nvvm.tcgen05.mma.{place}"), &arguments);
    Ok(())
}
