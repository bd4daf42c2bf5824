//! The barriers and waits that order accesses to workgroup memory.

use lowtide_ir::{Result, Slot, Type, ensure};
use lowtide_targets::chips::Features;
use lowtide_targets::llvm::{self, Ordering};
use lowtide_targets::{amdgpu, rocdl};

use super::instructions::chip;
use crate::Lowering;

/// For an instruction that LLVM has no intrinsic for, or would add waits to.
fn assembly(out: &mut Lowering<'_>, text: &str) {
    let slot = llvm::InlineAsm::SLOT;
    let text = out.cx.name(text);
    let no_constraints = out.cx.name("");
    let op = out.op(llvm::InlineAsm::def()).set(slot.text, text).set(slot.constraints, no_constraints);
    op.set(slot.has_side_effects, true).emit();
}

/// `memory` is `local` or `global`, if the fence covers only that.
pub fn fence(out: &mut Lowering<'_>, ordering: Ordering, scope: &str, memory: Option<&str>) {
    let cx = out.cx;
    let slot = llvm::Fence::SLOT;
    let tag = llvm::MmraTag::SLOT;
    let attrs = memory.map(|memory| {
        let only = llvm::MmraTag::build(cx).set(tag.prefix, cx.name("amdgpu-synchronize-as"));
        cx.dict(&[(cx.name("llvm.mmra"), only.set(tag.suffix, cx.name(memory)).finish())])
    });
    out.op(llvm::Fence::def())
        .set(slot.ordering, ordering)
        .set(slot.syncscope, cx.name(scope))
        .attrs(attrs)
        .emit();
}

pub fn barrier(_: amdgpu::LdsBarrier<'_>, out: &mut Lowering<'_>) -> Result<()> {
    let has = |features| out.options.chip.is_some_and(|chip| chip.has(features));
    fence(out, Ordering::Release, "workgroup", Some("local"));
    if has(Features::GFX12) {
        out.op(rocdl::SBarrierSignal::def()).set(rocdl::SBarrierSignal::SLOT.id, -1).emit();
        out.op(rocdl::SBarrierWait::def()).set(rocdl::SBarrierWait::SLOT.id, -1).emit();
    } else if has(Features::GFX90A) || has(Features::GFX10) {
        out.op(rocdl::SBarrier::def()).emit();
    } else {
        // On these chips LLVM waits for all memory ahead of a barrier that it can see.
        assembly(out, "s_barrier");
    }
    fence(out, Ordering::Acquire, "workgroup", Some("local"));
    Ok(())
}

pub fn sched_barrier(op: amdgpu::SchedBarrier<'_>, out: &mut Lowering<'_>) -> Result<()> {
    let mask = op.cx.int(Type::I32, op.allowed().bits() as i64);
    out.op(&rocdl::SCHED_BARRIER).set_attr(Slot::Prop(0), Some(mask)).emit();
    Ok(())
}

pub fn wait(op: amdgpu::CounterWait<'_>, out: &mut Lowering<'_>) -> Result<()> {
    let cx = op.cx;
    let chip = chip(*op, out)?;
    ensure!(
        op.tensor().is_none() || chip.has(Features::GFX1250),
        op,
        "has no tensor counter on {}",
        chip.name
    );
    // A count that the field cannot hold is one that is never exceeded.
    let capped =
        |count: Option<i64>, most: i64| count.filter(|count| (0..most).contains(count)).unwrap_or(most);
    if chip.has(Features::GFX12) {
        let counters = [
            (&rocdl::S_WAIT_DSCNT, op.ds(), 63),
            (&rocdl::S_WAIT_LOADCNT, op.load(), 63),
            (&rocdl::S_WAIT_STORECNT, op.store(), 63),
            (&rocdl::S_WAIT_EXPCNT, op.exp().filter(|_| chip.has(Features::BEFORE_GFX1250)), 7),
            (&rocdl::S_WAIT_TENSORCNT, op.tensor(), 63),
        ];
        for (def, count, most) in counters.into_iter().filter(|counter| counter.1.is_some()) {
            out.op(def).set(rocdl::Wait::SLOT.count, capped(count, most)).emit();
        }
        return Ok(());
    }
    let mut memory = op.load();
    match op.store() {
        Some(_) if chip.has(Features::GFX10) => {
            assembly(out, &format!("s_waitcnt_vscnt null, {}", capped(op.store(), 63)))
        }
        // gfx9 has one counter for loads and stores.
        Some(stores) => memory = Some(stores + memory.unwrap_or(0)),
        None => {}
    }
    let memory = capped(memory, 63);
    let exports = capped(op.exp(), 7);
    let lds = capped(op.ds(), if chip.has(Features::GFX10) { 63 } else { 15 });
    let fields = match chip.has(Features::GFX11) {
        true => memory << 10 | lds << 4 | exports,
        false => memory >> 4 << 14 | lds << 8 | exports << 4 | memory & 15,
    };
    out.op(&rocdl::S_WAITCNT).set_attr(Slot::Prop(0), Some(cx.int(Type::I32, fields))).emit();
    Ok(())
}
