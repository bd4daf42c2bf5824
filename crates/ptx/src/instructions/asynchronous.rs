//! Hopper's asynchronous copies: mbarriers, bulk copies and tensor maps.

use lowtide_ir::{Type, ValueId};
use lowtide_targets::llvm;
use lowtide_targets::nvvm::{GENERIC_SPACE, GLOBAL_SPACE, SHARED_SPACE};

use super::threads::words;
use super::{Failure, Outcome, Row, require};
use crate::emit::Emitter;
use crate::syntax::{Instruction, Operand};

pub static ROWS: &[Row] = &[("mbarrier", mbarrier), ("tensormap", tensor_map)];

const REDUCTIONS: &[&str] = &["add", "min", "max", "inc", "dec", "and", "or", "xor"];
const REDUCED_TYPES: &[&str] = &["b32", "b64", "u32", "u64", "s32", "s64", "f16", "bf16", "f32", "f64"];
/// Each mode of TMA, with its name in the intrinsics.
const MODES: [(&str, &str); 5] = [
    ("tile", "tile"),
    ("tile::gather4", "tile.gather4"),
    ("tile::scatter4", "tile.scatter4"),
    ("im2col", "im2col"),
    ("im2col_no_offs", "im2col"),
];
const RANKS: &[&str] = &["1d", "2d", "3d", "4d", "5d"];
/// The other words that the name of a bulk copy may have.
const MODIFIERS: &str = "async bulk tensor reduce global shared shared::cta shared::cluster bulk_group noftz cp_mask \
                         mbarrier::complete_tx::bytes multicast::cluster cta_group::1 cta_group::2 L2::cache_hint";

impl Instruction<'_> {
    pub(super) fn shared_or_generic(&self) -> u32 {
        if self.words().any(|word| word.starts_with("shared")) { SHARED_SPACE } else { GENERIC_SPACE }
    }

    /// Its operation and its type, as in `add.f32`.
    pub(super) fn reduction(&self) -> Outcome<String> {
        let (operation, ty) =
            self.which(REDUCTIONS).zip(self.which(REDUCED_TYPES)).ok_or(Failure::Unmodelled)?;
        Ok(format!("{operation}.{ty}"))
    }

    /// The operand `[map, {x, y}]`, and the mode and the rank as the intrinsics name them.
    fn map_and_corner(&self, out: &mut Emitter<'_, '_>, index: usize) -> Outcome<(Vec<ValueId>, String)> {
        let Operand::Address(parts) = self.operand(index)? else { return Err(Failure::Unmodelled) };
        let [map, Operand::Group(corner)] = &parts[..] else { return Err(Failure::Unmodelled) };
        let mode = MODES.iter().find(|mode| self.has(mode.0)).map_or("tile", |mode| mode.1);
        let rank = self.which(RANKS).ok_or(Failure::Unmodelled)?;
        require(format!("{}d", corner.len()) == if mode.ends_with('4') { "5d" } else { rank })?;
        let map = out.read(map, llvm::pointer(out.cx, GENERIC_SPACE))?;
        Ok(([vec![map], words(out, corner, Type::I32)?].concat(), format!("{mode}.{rank}")))
    }

    /// The mask at `index` and the cache hint, and whether each counts.
    fn multicast(&self, out: &mut Emitter<'_, '_>, index: usize) -> Outcome<[ValueId; 4]> {
        let is_multicast = self.has("multicast::cluster");
        let mask = if is_multicast { self.input(out, index, Type::I16)? } else { out.zero(Type::I16) };
        Ok([mask, out.zero(Type::I64), out.int(Type::I1, is_multicast.into()), out.zero(Type::I1)])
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
    let is_known = |word: &str| {
        MODIFIERS.split_whitespace().chain(MODES.map(|mode| mode.0)).any(|own| own == word)
            || [REDUCTIONS, REDUCED_TYPES, RANKS].iter().any(|words| words.contains(&word))
    };
    require(op.words().all(is_known))?;
    let (name, arguments) = match (op.has("tensor"), op.has("bulk_group")) {
        (true, false) => load_box(out, op)?,
        (true, true) => store_box(out, op)?,
        (false, false) => run_to_shared(out, op)?,
        (false, true) => run_to_global(out, op)?,
    };
    out.call(&name, &arguments);
    Ok(())
}

/// An intrinsic and its arguments.
type Call = (String, Vec<ValueId>);

fn load_box(out: &mut Emitter<'_, '_>, op: &Instruction<'_>) -> Outcome<Call> {
    let mut arguments = vec![op.address(out, 0, SHARED_SPACE)?, op.address(out, 2, SHARED_SPACE)?];
    let (source, shape) = op.map_and_corner(out, 1)?;
    arguments.extend(source);
    if op.has("im2col") {
        arguments.extend(words(out, op.group(3)?, Type::I16)?);
    }
    arguments.extend(op.multicast(out, 3 + usize::from(op.has("im2col")))?);
    arguments.push(out.int(Type::I32, op.cta_group()));
    Ok((format!("llvm.nvvm.cp.async.bulk.tensor.g2s.{shape}"), arguments))
}

fn store_box(out: &mut Emitter<'_, '_>, op: &Instruction<'_>) -> Outcome<Call> {
    let (target, shape) = op.map_and_corner(out, 0)?;
    let action = op.which(REDUCTIONS).map_or("s2g".into(), |operation| format!("reduce.{operation}"));
    let arguments = [vec![op.address(out, 1, SHARED_SPACE)?], target].concat();
    Ok((format!("llvm.nvvm.cp.async.bulk.tensor.{action}.{shape}"), arguments))
}

fn run_to_shared(out: &mut Emitter<'_, '_>, op: &Instruction<'_>) -> Outcome<Call> {
    let mut arguments = vec![
        op.address(out, 0, SHARED_SPACE)?,
        op.address(out, 3, SHARED_SPACE)?,
        op.address(out, 1, if op.has("global") { GLOBAL_SPACE } else { SHARED_SPACE })?,
        op.input(out, 2, Type::I32)?,
    ];
    let name = if op.has("reduce") {
        format!("lowtide.reduce.to.shared.{}", op.reduction()?)
    } else if op.has("global") {
        arguments.extend(op.multicast(out, 4)?);
        "llvm.nvvm.cp.async.bulk.global.to.shared.cluster".into()
    } else {
        "llvm.nvvm.cp.async.bulk.shared.cta.to.cluster".into()
    };
    Ok((name, arguments))
}

fn run_to_global(out: &mut Emitter<'_, '_>, op: &Instruction<'_>) -> Outcome<Call> {
    let mut arguments = vec![
        op.address(out, 0, GLOBAL_SPACE)?,
        op.address(out, 1, SHARED_SPACE)?,
        op.input(out, 2, Type::I32)?,
    ];
    let name = if op.has("reduce") {
        format!("lowtide.reduce.to.global.{}", op.reduction()?)
    } else if op.has("cp_mask") {
        let bytes = op.input(out, 3 + usize::from(op.has("L2::cache_hint")), Type::I16)?;
        arguments.extend([out.zero(Type::I64), out.zero(Type::I1), bytes]);
        "llvm.nvvm.cp.async.bulk.shared.cta.to.global.bytemask".into()
    } else {
        "llvm.nvvm.cp.async.bulk.shared.cta.to.global".into()
    };
    Ok((name, arguments))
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
