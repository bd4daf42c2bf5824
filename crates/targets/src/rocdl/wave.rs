//! Exchanges between the lanes of a wave, and barriers between waves.

use lowtide_ir::def::*;

use crate::chips::Features;
use crate::intrinsic::call;
use crate::llvm::VALUE;

ops! {
    /// Reads `value` from the lane whose number is a quarter of `address`.
    DsBpermute = "rocdl.ds_bpermute" {
        operands { address: One(I32), value: One(I32) }
        results { result: One(I32) }
        syntax: "{address}, {value}{attrs} : {signature operands result}",
        row: &call("i32(i32, i32)"),
    }

    DsSwizzle = "rocdl.ds_swizzle" {
        operands { value: One(I32), pattern: One(I32) }
        results { result: One(I32) }
        syntax: "{value}, {pattern}{attrs} : {signature operands result}",
        row: &call("i32(i32, i32!)"),
    }

    Ballot = "rocdl.ballot" {
        operands { condition: One(I1) }
        results { result: One(VALUE) }
        syntax: "{condition}{attrs} : {type result}",
        row: &call("T(i1)"),
    }

    ReadLane = "rocdl.readlane" {
        operands { value: One(VALUE), lane: One(I32) }
        results { result: One(SameAs(value)) }
        syntax: "{value}, {lane}{attrs} : {signature operands result}",
        row: &call("T(T, i32)"),
    }

    ReadFirstLane = "rocdl.readfirstlane" {
        operands { value: One(SameAs(result)) }
        results { result: One(VALUE) }
        syntax: "{value}{attrs} : {type result}",
        row: &call("T(T)"),
    }

    /// A barrier that also orders the workgroup's memory accesses, with a fence on each side.
    Barrier = "rocdl.barrier" {
        syntax: "{attrs}",
    }

    SBarrier = "rocdl.s.barrier" {
        syntax: "{attrs}",
        row: &call("()"),
    }

    /// Keeps the compiler from moving code across it. It is no instruction.
    WaveBarrier = "rocdl.wave.barrier" {
        syntax: "{attrs}",
        later: &[Later::New],
        row: &call("()"),
    }

    SBarrierSignal = "rocdl.s.barrier.signal" {
        props { id: One(Int32) }
        syntax: "id = {id}{attrs}",
        later: &[Later::Syntax("{id}{attrs}")],
        row: &call("(id=i32)").needs(Features::GFX12),
    }

    SBarrierWait = "rocdl.s.barrier.wait" {
        props { id: One(Int16) }
        syntax: "id = {id}{attrs}",
        later: &[Later::Syntax("{id}{attrs}")],
        row: &call("(id=i16)").needs(Features::GFX12),
    }
}
