//! The amdgpu exchanges between lanes.

use lowtide_ir::number::IntPredicate;
use lowtide_ir::{Result, Type, ValueId, ensure};
use lowtide_targets::amdgpu;
use lowtide_targets::chips::Features;
use lowtide_targets::{llvm, rocdl};

use super::instructions::{recast, require, select};
use crate::gpu::shuffles::by_words;
use crate::{Lowering, Outputs};

pub fn dpp(op: amdgpu::Dpp<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    out.require(*op, rocdl::dpp_needs(op.control().unwrap_or_default()))?;
    let ty = out.convert_type(op.result().ty())?;
    let moved = match ty {
        Type::F32 | Type::F64 => ty,
        _ if crate::types::size_and_alignment(op.cx, ty).0 > 4 => Type::I64,
        _ => Type::I32,
    };
    let operands: Outputs =
        out.values(op.operands()).into_iter().map(|operand| recast(out, operand, moved)).collect();
    let slot = rocdl::UpdateDpp::SLOT;
    let new = out.op(rocdl::UpdateDpp::def()).operands(&operands).set_maybe(slot.control, op.control());
    let new = new
        .set(slot.rows, op.row_mask())
        .set(slot.banks, op.bank_mask())
        .set(slot.zero_if_missing, op.bound_ctrl());
    let result = new.result(moved);
    Ok(recast(out, result, ty))
}

/// Replaces each `i32` of a value.
fn map_words(
    out: &mut Lowering<'_>,
    value: ValueId,
    each: impl Fn(&mut Lowering<'_>, ValueId) -> ValueId,
) -> Result<ValueId> {
    by_words(out, value, &mut |out, words| {
        let exchange = |&word: &ValueId| {
            let ty = out.type_of(word);
            let bits = out.bitcast(word, Type::I32);
            let received = each(out, bits);
            out.bitcast(received, ty)
        };
        Ok(words.iter().map(exchange).collect())
    })
}

pub fn swizzle(op: amdgpu::Swizzle<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let masks = [op.xor_mask(), op.or_mask(), op.and_mask()];
    ensure!(masks.iter().all(|mask| (0..32).contains(mask)), op, "needs masks from 0 to 31");
    let source = out.value(op.source());
    let pattern = out.i32(masks.iter().fold(0, |bits, mask| bits << 5 | mask));
    map_words(out, source, |out, word| {
        out.op(rocdl::DsSwizzle::def()).operands(&[word, pattern]).result(Type::I32)
    })
}

pub fn swap_rows(op: amdgpu::SwapRows<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let def =
        select(*op, out, &[(16, &rocdl::PERMLANE16_SWAP), (32, &rocdl::PERMLANE32_SWAP)], op.row_length())?;
    let source = out.value(op.source());
    map_words(out, source, |out, word| {
        let slot = rocdl::SwapRows::SLOT;
        let pair = llvm::structure(op.cx, &[Type::I32; 2]);
        let swap = out.op(def).operands(&[word, word]).set(slot.fetch_inactive, op.fetch_inactive());
        let pair = swap.set(slot.zero_if_missing, op.bound_ctrl()).result(pair);
        // One of the pair is still this lane's own word. If they are equal, either will do.
        let [first, second] = [0, 1].map(|member| out.extract(pair, &[member]));
        let first_is_own = out.compare(IntPredicate::Eq, first, word);
        out.select(first_is_own, second, first)
    })
}

pub fn by_lane(op: amdgpu::PermuteByLane<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    require(*op, out, Features::GFX12)?;
    let def = if op.cross() { &rocdl::PERMLANEX16_VAR } else { &rocdl::PERMLANE16_VAR };
    let source = out.value(op.source());
    let selector = out.value(op.selector());
    map_words(out, source, |out, word| {
        let slot = rocdl::PermuteByLane::SLOT;
        let new = out.op(def).operands(&[word, word, selector]).set(slot.fetch_inactive, op.fetch_inactive());
        new.set(slot.zero_if_missing, op.bound_ctrl()).result(Type::I32)
    })
}
