//! The loads that a wave makes together or in the background: to workgroup memory, transposed, or into a cache.

use lowtide_ir::number::CastOp;
use lowtide_ir::{Op, OpDef, Result, Slot, Type, Value, ValueId, ensure};
use lowtide_targets::chips::Features;
use lowtide_targets::spaces::GLOBAL_SPACE;
use lowtide_targets::{amdgpu, llvm, rocdl};

use super::instructions::{Table, chip, require, select};
use crate::{Lowering, Outputs};

pub fn gather(op: amdgpu::GatherToLds<'_>, out: &mut Lowering<'_>) -> Result<()> {
    require(*op, out, Features::BEFORE_GFX11)?;
    let chip = chip(*op, out)?;
    let bits = op.bits();
    ensure!(
        bits <= 32 || chip.has(Features::GFX950),
        op,
        "can move at most 32 bits on {}, not {bits}",
        chip.name
    );
    let from = out.values(op.source_indices());
    let to = out.values(op.target_indices());
    let addresses =
        [out.element_address(op.source(), &from, false)?, out.element_address(op.target(), &to, false)?];
    let def = if op.is_async() { &rocdl::LOAD_ASYNC_TO_LDS } else { &rocdl::LOAD_TO_LDS };
    emit_with_numbers(out, def, &addresses, &[bits / 8, 0, 0]);
    Ok(())
}

pub fn load_async(op: amdgpu::AsyncLoadToLds<'_>, out: &mut Lowering<'_>) -> Result<()> {
    static LOADS: &Table<i64> = &[
        (8, &rocdl::GLOBAL_LOAD_ASYNC_B8),
        (32, &rocdl::GLOBAL_LOAD_ASYNC_B32),
        (64, &rocdl::GLOBAL_LOAD_ASYNC_B64),
        (128, &rocdl::GLOBAL_LOAD_ASYNC_B128),
    ];
    let def = select(*op, out, LOADS, op.bits())?;
    let from = out.values(op.source_indices());
    let to = out.values(op.target_indices());
    let source = global_address(out, op.source(), &from)?;
    let mut target = out.element_address(op.target(), &to, false)?;
    if let Some(mask) = op.mask() {
        // The hardware drops a write that is out of range.
        let last = out.i32(-1);
        let pointer = out.type_of(target);
        let nowhere = out.op(&llvm::INTTOPTR).operand(last).result(pointer);
        let mask = out.value(mask);
        target = out.select(mask, target, nowhere);
    }
    emit_with_numbers(out, def, &[source, target], &[0, 0]);
    Ok(())
}

pub fn prefetch(op: amdgpu::Prefetch<'_>, out: &mut Lowering<'_>) -> Result<()> {
    require(*op, out, Features::GFX1250)?;
    let index = out.index_type();
    let indices = out.values(op.indices());
    let indices: Outputs =
        indices.into_iter().map(|wide| out.cast(CastOp::SignedResize, wide, index)).collect();
    let address = global_address(out, op.source(), &indices)?;
    // In a prefetch, the lowest bit of the hint says that the address is valid.
    let policy = op.scope().bits() << 3 | op.hint().bits() | u64::from(!op.speculative());
    emit_with_numbers(out, &rocdl::GLOBAL_PREFETCH, &[address], &[policy as i64]);
    Ok(())
}

/// A memref with no memory space is in global memory too.
fn global_address(out: &mut Lowering<'_>, memref: Value<'_>, indices: &[ValueId]) -> Result<ValueId> {
    let address = out.element_address(memref, indices, false)?;
    Ok(out.to_address_space(address, GLOBAL_SPACE))
}

/// Emits an op whose first properties are these `i32`s.
fn emit_with_numbers(out: &mut Lowering<'_>, def: &'static OpDef, operands: &[ValueId], numbers: &[i64]) {
    let cx = out.cx;
    let mut new = out.op(def).operands(operands);
    for (&number, index) in numbers.iter().zip(0..) {
        new = new.set_attr(Slot::Prop(index), Some(cx.int(Type::I32, number)));
    }
    new.emit();
}

pub fn transpose_load(op: amdgpu::TransposeLoad<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    static LOADS: &Table<[i64; 2]> = &[
        ([16, 4], &rocdl::DS_READ_TR4_B64),
        ([16, 6], &rocdl::DS_READ_TR6_B96),
        ([8, 8], &rocdl::DS_READ_TR8_B64),
        ([4, 16], &rocdl::DS_READ_TR16_B64),
        ([16, 4], &rocdl::DS_LOAD_TR4_B64),
        ([16, 6], &rocdl::DS_LOAD_TR6_B96),
        ([8, 8], &rocdl::DS_LOAD_TR8_B64),
        ([8, 16], &rocdl::DS_LOAD_TR16_B128),
    ];
    let indices = out.values(op.indices());
    let address = out.element_address(op.source(), &indices, false)?;
    load_transposed(*op, out, LOADS, address)
}

pub fn global_transpose_load(op: amdgpu::GlobalTransposeLoad<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    static LOADS: &Table<[i64; 2]> = &[
        ([16, 4], &rocdl::GLOBAL_LOAD_TR4_B64),
        ([16, 6], &rocdl::GLOBAL_LOAD_TR6_B96),
        ([8, 8], &rocdl::GLOBAL_LOAD_TR_B64),
        ([8, 16], &rocdl::GLOBAL_LOAD_TR_B128),
    ];
    let indices = out.values(op.indices());
    let address = global_address(out, op.source(), &indices)?;
    load_transposed(*op, out, LOADS, address)
}

/// `loads` is keyed by the number of elements, and the bits in each.
fn load_transposed(
    op: Op<'_>,
    out: &mut Lowering<'_>,
    loads: &Table<[i64; 2]>,
    address: ValueId,
) -> Result<ValueId> {
    let cx = op.cx;
    let ty = out.convert_type(op.results().at(0).ty())?;
    let lanes = ty.shape(cx)[0];
    let width = i64::from(ty.element(cx).bit_width(cx).unwrap_or(0));
    let def = select(op, out, loads, [lanes, width])?;
    let is_packed = op.operands().at(0).ty().element(cx).bit_width(cx).is_some_and(|width| width < 8);
    ensure!(
        !is_packed,
        op,
        "needs a memref of whole bytes, since narrower elements are not packed in memory"
    );
    let moved = if width == 16 { ty } else { cx.vector_type(&[lanes * width / 32], Type::I32) };
    let loaded = out.op(def).operand(address).result(moved);
    Ok(out.bitcast(loaded, ty))
}
