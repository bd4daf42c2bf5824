//! The nvvm ops, and the forms of older ones, whose intrinsics came after LLVM 22. Most become inline PTX.

use lowtide_dialects::arith::FastMath;
use lowtide_ir::number::{CastOp, FloatOp};
use lowtide_ir::{Op, Result, Type, Types, ValueId, bail};
use lowtide_targets::intrinsic::lacks_intrinsic;
use lowtide_targets::nvvm::{self, BlockGroup, GLOBAL_SPACE, Rounding, SHARED_SPACE};
use lowtide_targets::{features_needed, llvm};

use super::inline::{Assembly, Reach, guarded, numbered, space};
use crate::{Lowering, Outputs, Rule, rules};

pub static LATER_PTX: &[Rule] = rules![
    nvvm::FloatArithmetic => |op, out| rewrite(op, out, arithmetic),
    nvvm::Fma => |op, out| rewrite(op, out, arithmetic),
    nvvm::HalvesToScales => |op, out| rewrite(op, out, convert),
    nvvm::ScalesToHalves => |op, out| rewrite(op, out, convert),
    nvvm::HalvesToSmall => |op, out| rewrite(op, out, convert),
    nvvm::SmallToBfloats => |op, out| rewrite(op, out, convert),
    nvvm::PairToFixed => |op, out| rewrite(op, out, convert),
    nvvm::BfloatsToFixed => |op, out| rewrite(op, out, convert),
    nvvm::FixedToBfloats => |op, out| rewrite(op, out, convert),
    nvvm::ScaledMma => |op, out| rewrite(op, out, scaled_product),
    nvvm::SparseScaledMma => |op, out| rewrite(op, out, scaled_product),
    nvvm::TransposeTile => |op: nvvm::TransposeTile<'_>, out| {
        whole(*op, out, "movmatrix.sync.aligned.m8n8.trans.b16 $0, $1;", Reach::Effects)
    },
    nvvm::MbarrierInit => initialise_barrier,
    nvvm::CheckLayout => |op: nvvm::CheckLayout<'_>, out| {
        let state = if space(op.barrier()).is_empty() { "" } else { ".shared::cta" };
        whole(*op, out, &format!("mbarrier.check_layout.layout::v{}{state}.b64 $0, [$1];", op.layout()), Reach::Memory)
    },
    nvvm::PrefetchValid => |op: nvvm::PrefetchValid<'_>, out| {
        let state = if nvvm::space_of(op.address()) == GLOBAL_SPACE { ".global" } else { "" };
        whole(*op, out, &format!("prefetch{state}.L1::32B.valid_addr [$0];"), Reach::Effects)
    },
    nvvm::StoreAsyncShared => |op: nvvm::StoreAsyncShared<'_>, out| {
        let bits = op.value().ty().int_width(op.cx).unwrap_or(0);
        let text = format!("st.async.shared::cluster.mbarrier::complete_tx::bytes.b{bits} [$0], $1, [$2];");
        whole(*op, out, &text, Reach::Memory)
    },
    nvvm::StoreAsyncGlobal => store_global,
    nvvm::TensorAlloc => |op: nvvm::TensorAlloc<'_>, out| {
        let state = if nvvm::space_of(op.address()) == SHARED_SPACE { ".shared::cta" } else { "" };
        exclusive(*op, out, "alloc", op.group(), &format!("{state}.b32 [$0], $1;"))
    },
    nvvm::TensorDealloc => |op: nvvm::TensorDealloc<'_>, out| exclusive(*op, out, "dealloc", op.group(), ".b32 $0, $1;"),
    nvvm::TensorReadReducing => read_and_reduce,
];

/// The forms that have an intrinsic stay.
fn rewrite(
    op: Op<'_>,
    out: &mut Lowering<'_>,
    write: fn(Op<'_>, &mut Lowering<'_>) -> Result<ValueId>,
) -> Result<Outputs> {
    if !lacks_intrinsic(op) {
        return out.copy(op);
    }
    out.require(op, features_needed(op))?;
    Ok([write(op, out)?][..].into())
}

/// Emits an instruction whose operands are all in registers, and gives its results one by one.
fn instruction(
    op: Op<'_>,
    out: &mut Lowering<'_>,
    text: &str,
    written: &[Type],
    read: &[ValueId],
    reach: Reach,
) -> Result<Outputs> {
    out.require(op, features_needed(op))?;
    let assembly = Assembly { text, written, read, reach, in_registers: true, ..Assembly::default() };
    Ok(match (assembly.emit(op, out)?, written.len()) {
        (Some(all), count @ 2..) => (0..count).map(|index| out.extract(all, &[index as i64])).collect(),
        (only, _) => only.into_iter().collect(),
    })
}

/// An instruction with just the results and the operands of the op.
fn whole(op: Op<'_>, out: &mut Lowering<'_>, text: &str, reach: Reach) -> Result<Outputs> {
    let written: Types = op.results().types().collect();
    let read = out.values(op.operands());
    instruction(op, out, text, &written, &read, reach)
}

fn arithmetic(op: Op<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let ty = op.results().at(0).ty();
    let mut operands = out.values(op.operands());
    let (def, name) = match op.def() {
        def if def == &nvvm::MULF => (def, "mul"),
        def if def == nvvm::Fma::def() => (def, "fma"),
        _ => (&nvvm::ADDF, "add"),
    };
    if op.def() == &nvvm::SUBF {
        operands[1] = out.with_fastmath(llvm::FNeg::def(), &operands[1..], ty, FastMath::NONE);
    }
    let modifiers = nvvm::float_modifiers(op);
    let in_ptx = |out: &mut Lowering<'_>, ty: Type, operands: &[ValueId]| {
        let suffix = nvvm::float_suffix(op.cx, ty);
        let text = format!("{name}.{modifiers}.{suffix} {};", numbered(0, operands.len() + 1));
        instruction(op, out, &text, &[ty], operands, Reach::Results)
    };
    let element = ty.element(op.cx);
    if matches!(element, Type::F16 | Type::BF16) {
        if modifiers != Rounding::Nearest.word() {
            return Ok(in_ptx(out, ty, &operands)?[0]);
        }
        let operation = if def == &nvvm::MULF { FloatOp::Mul } else { FloatOp::Add };
        return Ok(out.float_op(operation, operands[0], operands[1], FastMath::NONE));
    }
    let results = out.map_lanes(&[ty], &operands, |out, lanes| {
        if def == &nvvm::MULF && modifiers.ends_with(".sat") {
            return in_ptx(out, element, lanes);
        }
        Ok([out.op(def).operands(lanes).props(op.props()).result(element)][..].into())
    })?;
    Ok(results[0])
}

/// LLVM has no registers of one byte, so such an operand goes through the PTX register `byte`.
fn with_byte(text: &str) -> String {
    format!("{{ .reg .b8 byte; {text} }}")
}

/// A byte or a pair of them, as an `i16`.
fn as_register(out: &mut Lowering<'_>, value: ValueId) -> ValueId {
    match out.type_of(value) {
        Type::I8 => out.cast(CastOp::UnsignedResize, value, Type::I16),
        ty if ty.element(out.cx) == Type::I8 => out.bitcast(value, Type::I16),
        _ => value,
    }
}

fn convert(op: Op<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let name = nvvm::conversion_instruction(op)?;
    let from = op.operands().at(0).ty();
    let to = op.results().at(0).ty();
    let read: Outputs = out.values(op.operands()).iter().map(|&value| as_register(out, value)).collect();
    let rest: String = (2..=read.len()).map(|number| format!(", ${number}")).collect();
    let text = match (from, to) {
        (Type::I8, _) => with_byte(&format!("cvt.u8.u16 byte, $1; {name} $0, byte{rest};")),
        (_, Type::I8) => with_byte(&format!("{name} byte, $1{rest}; cvt.u16.u8 $0, byte;")),
        _ => format!("{name} $0, $1{rest};"),
    };
    let held = if to.element(op.cx) == Type::I8 { Type::I16 } else { to };
    let result = instruction(op, out, &text, &[held], &read, Reach::Results)?[0];
    Ok(match to {
        Type::I8 => out.cast(CastOp::UnsignedResize, result, to),
        _ if to == held => result,
        _ => out.bitcast(result, to),
    })
}

/// The one later form: four scales in `ue8m0` for each row of 4-bit factors.
fn scaled_product(op: Op<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    const SUMS: usize = 4;
    let is_sparse = op.is::<nvvm::SparseScaledMma>();
    let mut read = out.values(op.operands());
    let mut next = 0;
    let mut take = |count| {
        next += count;
        numbered(next - count, count)
    };
    let counts = [SUMS, op.operand_group(0).len(), op.operand_group(1).len(), SUMS];
    let mut operands = counts.map(|count| format!("{{{}}}", take(count))).to_vec();
    if is_sparse {
        let selector = read.remove(counts[1..].iter().sum::<usize>() + 1);
        let Some(selector) = out.constant_int(selector) else {
            bail!(op, "needs a constant for its selector");
        };
        operands.extend([take(1), selector.to_string()]);
    }
    for _ in ["A", "B"] {
        operands.extend([take(1), format!("{{{}}}", take(2))]);
    }
    let (name, depth) = if is_sparse { ("mma.sp::ordered_metadata", 128) } else { ("mma", 64) };
    let text = format!(
        "{name}.sync.aligned.m16n8k{depth}.row.col.kind::mxf4nvf4.block_scale.scale_vec::4X.f32.e2m1.e2m1.f32.ue8m0 {};",
        operands.join(", ")
    );
    let sums = instruction(op, out, &text, &[Type::F32; SUMS], &read, Reach::Effects)?;
    Ok(out.aggregate(op.results().at(0).ty(), &sums))
}

pub(super) fn initialise_barrier(op: nvvm::MbarrierInit<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let layout = if op.layout() == 0 { "" } else { ".layout::v1" };
    let text = format!("mbarrier.init{layout}{}.b64 [$0], $1;", space(op.barrier()));
    if op.predicate().is_none() && lacks_intrinsic(*op) {
        return whole(*op, out, &text, Reach::Memory);
    }
    guarded(*op, out, op.predicate(), &text)
}

fn store_global(op: nvvm::StoreAsyncGlobal<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let bits = op.value().ty().int_width(op.cx).unwrap_or(0);
    let name = match (op.multimem(), op.mmio()) {
        (true, _) => "multimem.st.async",
        (_, true) => "st.async.mmio",
        _ => "st.async",
    };
    let start = format!("{name}.release.{}.global.b{bits} [$0]", op.scope().word());
    let text = if bits == 8 {
        with_byte(&format!("cvt.u8.u16 byte, $1; {start}, byte;"))
    } else {
        format!("{start}, $1;")
    };
    let value = out.value(op.value());
    let read = [out.value(op.address()), as_register(out, value)];
    instruction(*op, out, &text, &[], &read, Reach::Memory)
}

fn exclusive(
    op: Op<'_>,
    out: &mut Lowering<'_>,
    action: &str,
    group: BlockGroup,
    rest: &str,
) -> Result<Outputs> {
    if !lacks_intrinsic(op) {
        return out.copy(op);
    }
    let text = format!("tcgen05.{action}.exclusive.cta_group::{}.sync.aligned{rest}", group.bits() + 1);
    whole(op, out, &text, Reach::Memory)
}

fn read_and_reduce(op: nvvm::TensorReadReducing<'_>, out: &mut Lowering<'_>) -> Result<[ValueId; 2]> {
    let element = op.reduced().ty();
    let count = op.data().ty().shape(op.cx)[0] as usize;
    let offset = op.offset().map(|offset| out.value(offset));
    let offset = match offset.map(|offset| out.constant_int(offset)) {
        Some(Some(offset)) => format!(", {offset}"),
        None if op.shape() == nvvm::AccessShape::S32x32 => String::new(),
        _ => bail!(op, "needs a constant offset for {}", op.shape().word()),
    };
    let text = format!(
        "tcgen05.ld.red.sync.aligned.{}.x{count}.{}{}{}.{} {{{}}}, ${count}, [${}]{offset};",
        op.shape().word().trim_start_matches("shape_"),
        op.kind().word(),
        if op.abs() { ".abs" } else { "" },
        if op.nan() { ".NaN" } else { "" },
        if element == Type::F32 { "f32" } else { "u32" },
        numbered(0, count),
        count + 1,
    );
    let address = out.value(op.address());
    let results = instruction(*op, out, &text, &vec![element; count + 1], &[address], Reach::Memory)?;
    Ok([out.vector_of(&results[..count]), results[count]])
}
