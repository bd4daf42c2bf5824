//! `cp.async`. The hardware counts groups, so a token is only a zero.

use lowtide_ir::number::IntOp;
use lowtide_ir::{Result, ValueId, ensure};
use lowtide_targets::nvvm::CacheModifier;
use lowtide_targets::{nvgpu, nvvm};

use super::{instruction, word};
use crate::{Lowering, Outputs};

pub fn copy(op: nvgpu::AsyncCopy<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let indices = out.values(op.target_indices());
    let target = out.element_address(op.target(), &indices, true)?;
    let indices = out.values(op.source_indices());
    // A copy that reads nothing may point anywhere.
    let source = out.element_address(op.source(), &indices, op.read().is_none())?;
    let source = out.to_address_space(source, nvvm::GLOBAL_SPACE);
    let read = op.read().map(|count| {
        let count = word(out, count);
        let bits = out.int_op_by(IntOp::Mul, count, op.element_bits());
        out.int_op_by(IntOp::ShrU, bits, 3)
    });
    let cache = if op.bypass_l1() { CacheModifier::Global } else { CacheModifier::All };
    let slot = nvvm::CopyAsync::SLOT;
    instruction(*op, out, nvvm::CopyAsync::def(), &[], |new| {
        new.operands(&[target, source])
            .operands(read.as_slice())
            .set(slot.size, op.bytes())
            .set(slot.modifier, cache)
    })?;
    Ok(out.i32(0))
}

pub fn commit(op: nvgpu::CommitCopies<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    instruction(*op, out, &nvvm::CP_ASYNC_COMMIT_GROUP, &[], |new| new)?;
    Ok(out.i32(0))
}

pub fn wait(op: nvgpu::WaitForCopies<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let pending = op.pending().unwrap_or(0);
    ensure!(pending >= 0, op, "cannot wait for a negative number of groups");
    instruction(*op, out, nvvm::WaitForCopies::def(), &[], |new| {
        new.set(nvvm::WaitForCopies::SLOT.pending, pending)
    })
}
