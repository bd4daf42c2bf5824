//! The barriers of gfx1250 that live in workgroup memory. Each counts arrivals, and then changes its phase.

use lowtide_ir::def::*;
use lowtide_ir::{Op, Result, Slot, TypeDef};
use lowtide_syntax::TypeSyntax;

use super::{WORKGROUP_SPACE, one_index_per_dimension, space_of};
use crate::llvm::intr::values;

/// The 64 bits of a barrier.
pub static BARRIER_STATE_TYPE: TypeDef = TypeDef { name: "amdgpu.ds_barrier_state" };

pub(super) const STATE_SYNTAX: TypeSyntax = TypeSyntax {
    def: &BARRIER_STATE_TYPE,
    parse: |p| Ok(p.cx.dialect_type(&BARRIER_STATE_TYPE, &[], &[], &[])),
    print: |_, _| {},
};

const STATE: Constraint = Built(|cx| cx.dialect_type(&BARRIER_STATE_TYPE, &[], &[], &[]));
const BARRIERS: Constraint = Is("a memref of !amdgpu.ds_barrier_state", |cx, ty| {
    ty.as_memref(cx).is_some_and(|memref| memref.element.as_dialect(cx, &BARRIER_STATE_TYPE).is_some())
});

/// A field of a barrier's state.
#[derive(Clone, Copy)]
pub struct StateField {
    pub first_bit: u32,
    pub bits: u32,
}

/// The arrivals that the phase still waits for, less one.
pub const PENDING_COUNT: StateField = StateField { first_bit: 0, bits: 29 };
/// What the pending count starts each phase from.
pub const INIT_COUNT: StateField = StateField { first_bit: 32, bits: 32 };
const PHASE: StateField = StateField { first_bit: 29, bits: 3 };

ops! {
    /// Starts phase 0. It does not wait for other waves.
    BarrierInit = "amdgpu.ds_barrier_init" {
        operands { barriers: One(BARRIERS), indices: Many(INDEX), participants: One(I32) }
        syntax: "{barriers}[{indices}], {participants}{attrs} : {type barriers}, {type participants}",
        later: &[Later::New],
        verify: verify_barrier,
    }

    BarrierPoll = "amdgpu.ds_barrier_poll_state" {
        operands { barriers: One(BARRIERS), indices: Many(INDEX) }
        results { state: One(STATE) }
        syntax: "{barriers}[{indices}]{attrs} : {type barriers} -> {type state}",
        later: &[Later::New],
        verify: verify_barrier,
    }

    /// Each lane arrives `count` times, and gets the state that it found.
    BarrierArrive = "amdgpu.ds_barrier_arrive" {
        operands { barriers: One(BARRIERS), indices: Many(INDEX), count: One(I64) }
        results { state: One(STATE) }
        syntax: "{barriers}[{indices}], {count}{attrs} : {type barriers}, {type count} -> {type state}",
        later: &[Later::New],
        verify: verify_barrier,
    }

    /// Each lane arrives once, when the wave's earlier asynchronous loads are done.
    BarrierArriveAsync = "amdgpu.ds_async_barrier_arrive" {
        operands { barriers: One(BARRIERS), indices: Many(INDEX) }
        syntax: "{barriers}[{indices}]{attrs} : {type barriers}",
        later: &[Later::New],
        verify: verify_barrier,
    }

    BarrierField: StateField = [
        STATE_INIT_COUNT = "amdgpu.ds_barrier_state_init_count", INIT_COUNT;
        STATE_PENDING_COUNT = "amdgpu.ds_barrier_state_pending_count", PENDING_COUNT;
        STATE_PHASE = "amdgpu.ds_barrier_state_phase", PHASE;
        STATE_PHASE_PARITY = "amdgpu.ds_barrier_state_phase_parity", StateField { bits: 1, ..PHASE },
            results: values![result: I1];
    ] {
        operands { state: One(STATE) }
        results { result: One(I32) }
        syntax: "{state}{attrs} : {type state} -> {type result}",
        effects: PURE,
        later: &[Later::New],
    }
}

fn verify_barrier(op: Op<'_>) -> Result<()> {
    let barriers = op.operands().at(0);
    ensure!(space_of(barriers) == WORKGROUP_SPACE, op, "needs its barrier in workgroup memory");
    one_index_per_dimension(op, barriers, op.group(Slot::Operand(1)))
}
