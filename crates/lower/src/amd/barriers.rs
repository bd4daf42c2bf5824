//! `gpu.barrier` with a scope, a name or a list of memories.

use lowtide_dialects::gpu::{self, AddressSpace, BarrierScope};
use lowtide_ir::{Result, Slot, Type, ValueId, bail};
use lowtide_targets::chips::Features;
use lowtide_targets::llvm::{self, Linkage, Ordering};
use lowtide_targets::rocdl;

use super::workgroup::fence;
use crate::{Lowering, WORKGROUP_SPACE};

/// The ids that the barrier instructions give a workgroup, a cluster and the named barrier that a wave has joined.
const WORKGROUP: i64 = -1;
const CLUSTER: i64 = -3;
const JOINED: i64 = 1;

pub fn barrier(op: gpu::Barrier<'_>, out: &mut Lowering<'_>) -> Result<()> {
    let memories = [AddressSpace::Global, AddressSpace::Workgroup].map(|space| op.orders(space));
    if memories == [true; 2] && op.scope() == BarrierScope::Workgroup && op.named().is_none() {
        (out.target().barrier)(out);
        return Ok(());
    }
    let scope = match op.scope() {
        BarrierScope::Subgroup => "wavefront",
        BarrierScope::Workgroup => "workgroup",
        BarrierScope::Cluster => "cluster",
    };
    let order = |out: &mut Lowering<'_>, ordering| match memories {
        [true, true] => fence(out, ordering, scope, None),
        [true, false] => fence(out, ordering, scope, Some("global")),
        [false, true] => fence(out, ordering, scope, Some("local")),
        [false, false] => {}
    };
    order(out, Ordering::Release);
    match (op.named(), op.scope()) {
        (Some(named), _) => {
            let named = out.value(named);
            let unchanged = op.cx.int(Type::I32, 0);
            out.op(&rocdl::S_BARRIER_JOIN).operand(named).emit();
            out.op(&rocdl::S_BARRIER_SIGNAL_VAR)
                .operand(named)
                .set_attr(Slot::Prop(0), Some(unchanged))
                .emit();
            wait(out, JOINED);
        }
        (None, BarrierScope::Subgroup) => _ = out.op(rocdl::WaveBarrier::def()).emit(),
        (None, BarrierScope::Workgroup) => _ = out.op(rocdl::SBarrier::def()).emit(),
        (None, BarrierScope::Cluster) => {
            out.require(*op, Features::GFX1250)?;
            signal_for_workgroup(out)?;
            wait(out, CLUSTER);
        }
    }
    order(out, Ordering::Acquire);
    Ok(())
}

fn wait(out: &mut Lowering<'_>, id: i64) {
    out.op(rocdl::SBarrierWait::def()).set(rocdl::SBarrierWait::SLOT.id, id).emit();
}

/// A cluster's barrier counts workgroups, so one wave signals it once all of its own have arrived.
fn signal_for_workgroup(out: &mut Lowering<'_>) -> Result<()> {
    let slot = rocdl::NumberedBarrier::SLOT;
    let is_first = out.op(&rocdl::S_BARRIER_SIGNAL_ISFIRST).set(slot.id, WORKGROUP).result(Type::I1);
    wait(out, WORKGROUP);
    out.if_then(is_first, &[], |out| {
        out.op(rocdl::SBarrierSignal::def()).set(rocdl::SBarrierSignal::SLOT.id, CLUSTER).emit();
        Ok(Default::default())
    })
    .map(drop)
}

pub fn initialize(op: gpu::InitializeNamedBarrier<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    out.require(*op, Features::GFX1250)?;
    let Some(members) = op.members().constant_int() else {
        bail!(op, "needs a constant number of members, which is part of the instruction");
    };
    let ty = op.cx.dialect_type(&llvm::TARGET_TYPE, &[], &[0], &[op.cx.string("amdgcn.named.barrier")]);
    let name = out.define_unique(b"__named_barrier_", |b, name| {
        llvm::Global::build(b, name, ty, Linkage::Internal, WORKGROUP_SPACE).emit()
    });
    let barrier = out.address_of(name, WORKGROUP_SPACE);
    let members = op.cx.int(Type::I32, members);
    out.op(&rocdl::S_BARRIER_INIT).operand(barrier).set_attr(Slot::Prop(0), Some(members)).emit();
    Ok(barrier)
}
