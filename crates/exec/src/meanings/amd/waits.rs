//! AMD's barriers, and its waits for counters and marks.

use lowtide_ir::Result;
use lowtide_targets::chips::Features;
use lowtide_targets::{llvm, rocdl};

use crate::decode::Decoder;
use crate::meanings::calls::Call;
use crate::meanings::control::end;
use crate::meanings::ordering::emit_fence;
use crate::meanings::{External, Rule};
use crate::order::copies::CopyKind;
use crate::program::{Barrier, End, Lanes, Ordering, Register, Scope, Spaces};

pub static RULES: &[Rule] = rules![
    rocdl::Barrier => |d, _| {
        emit_fence(d, Ordering { acquires: true, releases: true, scope: Scope::Block }, Spaces::ALL);
        end(d, End::Barrier(Barrier::default()))
    },
    rocdl::AsyncMark => |d, op| end_group(d, op.stages()),
    rocdl::WaitAsyncMark => |d, op| wait_for_groups(d, op.stages(), op.count() as u16 as u64),
];

pub static EXTERNALS: &[External] = externals![
    "llvm.amdgcn.s.barrier" => |d, _| bare_barrier(d, None),
    // What lies between a signal and its wait is taken to come before the barrier.
    "llvm.amdgcn.s.barrier.signal" => |d, call| of_whole_block(d, call),
    "llvm.amdgcn.s.barrier.wait" => |d, call| of_whole_block(d, call).and_then(|()| bare_barrier(d, None)),
    "llvm.amdgcn.asyncmark" => |d, _| end_group(d, rocdl::Stages::ALL),
    "llvm.amdgcn.wait.asyncmark" => |d, call| call.immediates(d, 0).and_then(|[left]| wait_for_groups(d, rocdl::Stages::ALL, left)),
    "llvm.amdgcn.s.waitcnt" => |d, call| {
        let left = call.immediates(d, 0).ok().map(|[fields]| vector_memory_field(d, fields));
        wait(d, left)
    },
    "llvm.amdgcn.s.wait.storecnt" | "llvm.amdgcn.s.wait.loadcnt"
        => |d, call| wait(d, call.immediates(d, 0).ok().map(|[left]| left)),
    "llvm.amdgcn.wave.barrier" | "llvm.amdgcn.s.wait.*" => |d, _| wait(d, None),
];

/// The `vmcnt` in the operand of `s_waitcnt`.
pub fn vector_memory_field(d: &Decoder<'_, '_, '_>, fields: u64) -> u64 {
    if d.loader.settings.chip.has(Features::GFX11) {
        fields >> 10 & 63
    } else {
        (fields >> 14 & 3) << 4 | fields & 15
    }
}

fn wait(d: &mut Decoder<'_, '_, '_>, left: Option<u64>) -> Result<()> {
    let always = d.constant(1);
    wait_if(d, left, always);
    Ok(())
}

/// Any wait shows that the lanes mean to see each other's accesses. `left` is for the counter of vector memory.
pub fn wait_if(d: &mut Decoder<'_, '_, '_>, left: Option<u64>, condition: Register) {
    // The counter stops at 63, so a wait for that many is none.
    let left = left.filter(|&left| left < 63);
    d.emit_for_order(move |step| match left {
        _ if step.get(condition, step.active.lowest()) == 0 => {}
        Some(left) => step.wait_for_vector_memory(left),
        None => step.meet_in_wave(),
    });
}

fn end_group(d: &mut Decoder<'_, '_, '_>, stages: rocdl::Stages) -> Result<()> {
    if stages.contains(rocdl::Stages::BUFFER) {
        d.emit_for_order(|step| step.end_copy_group(Lanes(!0), CopyKind::Marked));
    }
    Ok(())
}

fn wait_for_groups(d: &mut Decoder<'_, '_, '_>, stages: rocdl::Stages, left: u64) -> Result<()> {
    if stages.contains(rocdl::Stages::BUFFER) {
        d.emit_for_order(move |step| step.wait_for_copy_groups(Lanes(!0), CopyKind::Marked, left));
    }
    wait(d, None)
}

/// After a fence it is the whole of `amdgpu.lds_barrier` or `gpu.barrier`, which all waves must reach together.
pub fn bare_barrier(d: &mut Decoder<'_, '_, '_>, condition: Option<Register>) -> Result<()> {
    let is_fenced = condition.is_none() && d.op.next().is_some_and(|next| next.is::<llvm::Fence>());
    let is_portable = d.loc().source_op.is_some_and(|source| source.dialect() == "gpu");
    let barrier = Barrier {
        counts_waves: !is_fenced,
        forgets_ended_waves: !is_portable,
        skips_global: true,
        condition,
        ..Barrier::default()
    };
    end(d, End::Barrier(barrier))
}

fn of_whole_block(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<()> {
    call.immediates(d, 0).and_then(|[id]| if id as i16 == -1 { Ok(()) } else { Err(call.unmodelled(d)) })
}
