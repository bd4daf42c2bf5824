//! Waiting, named barriers, and hints to the instruction scheduler.

use lowtide_ir::def::*;

use super::InstructionKinds;
use super::signatures::gfx1250;
use crate::chips::Features;
use crate::intrinsic::{Intrinsic, call};
use crate::llvm::intr::{required, values};

const COUNTER: Intrinsic = call("(count=i16)").needs(Features::GFX12);
/// Later releases give named barriers an address space of their own, which LLVM 22 lacks.
const BARRIER: Constraint = Is("a pointer into address space 3 or 15", |cx, ty| {
    matches!(crate::llvm::address_space(cx, ty), Some(3 | 15))
});
const UNLABELLED: &[Later] = &[Later::Syntax("{barrier}, {memberCnt}{attrs} : {type barrier}")];
const ATTRS_FIRST: &str = "{attrs} {count}";

ops! {
    /// Waits until at most `count` operations of one kind are outstanding, or does nothing for a while.
    Wait: Intrinsic = [
        S_WAIT_ASYNCCNT = "rocdl.s.wait.asynccnt", COUNTER.needs(Features::GFX1250);
        S_WAIT_DSCNT = "rocdl.s.wait.dscnt", COUNTER;
        S_WAIT_EXPCNT = "rocdl.s.wait.expcnt", COUNTER.needs(Features::BEFORE_GFX1250);
        S_WAIT_LOADCNT = "rocdl.s.wait.loadcnt", COUNTER;
        S_WAIT_STORECNT = "rocdl.s.wait.storecnt", COUNTER;
        S_WAIT_TENSORCNT = "rocdl.s.wait.tensorcnt", COUNTER.needs(Features::GFX1250);
        S_NOP = "rocdl.s.nop", call("(count=i16)"), syntax: ATTRS_FIRST;
        S_SLEEP = "rocdl.s.sleep", call("(count=i32)"), props: required![count: Int32], syntax: ATTRS_FIRST;
        S_WAITCNT = "rocdl.s.waitcnt", call("(bitfield=i32)").needs(Features::BEFORE_GFX12),
            props: required![bitfield: Int32], syntax: "{attrs} {bitfield}";
    ] {
        props { count: One(Int16) }
        syntax: "{count}{attrs}",
    }

    Hint: Intrinsic = [
        S_SETPRIO = "rocdl.s.setprio", call("(priority=i16)"), props: required![priority: Int16], syntax: "{priority}{attrs}";
        IGLP_OPT = "rocdl.iglp.opt", call("(variant=i32)"), props: required![variant: Int32], syntax: "{variant}{attrs}";
        SCHED_BARRIER = "rocdl.sched.barrier", call("(mask=i32)"), props: required![mask: InstructionKinds];
        SCHED_GROUP_BARRIER = "rocdl.sched.group.barrier", call("(mask=i32, size=i32, groupId=i32)"),
            props: required![mask: InstructionKinds, size: Int32, groupId: Int32], syntax: "{mask}, {size}, {groupId}{attrs}";
    ] {
        syntax: "{mask}{attrs}",
    }

    NumberedBarrier: Intrinsic = [
        S_BARRIER_LEAVE = "rocdl.s.barrier.leave", call("(id=i16)").needs(Features::GFX12),
            props: required![id: Int16], syntax: "id = {id}{attrs}", later: &[Later::Syntax("{id}{attrs}")];
        S_BARRIER_SIGNAL_ISFIRST = "rocdl.s.barrier.signal.isfirst", call("i1(id=i32)").needs(Features::GFX12),
            results: values![result: I1];
        S_GET_BARRIER_STATE = "rocdl.s.get.barrier.state", call("i32(id=i32)").needs(Features::GFX12),
            results: values![result: I32];
    ] {
        props { id: One(Int32) }
        syntax: "id = {id}{attrs} -> {type result}",
        later: &[Later::Syntax("{id}{attrs} -> {type result}"), Later::Syntax("{id}{attrs} : {type result}")],
    }

    /// A barrier that some of a workgroup's waves join, named by its address in workgroup memory.
    NamedBarrier: Intrinsic = [
        S_BARRIER_INIT = "rocdl.s.barrier.init", gfx1250("(p3, memberCnt=i32)"),
            props: required![memberCnt: Int32], syntax: WITH_MEMBERS, later: UNLABELLED;
        S_BARRIER_SIGNAL_VAR = "rocdl.s.barrier.signal.var", gfx1250("(p3, memberCnt=i32)"),
            props: required![memberCnt: Int32], syntax: WITH_MEMBERS, later: UNLABELLED;
        S_BARRIER_JOIN = "rocdl.s.barrier.join", gfx1250("(p3)");
        S_WAKEUP_BARRIER = "rocdl.s.wakeup.barrier", gfx1250("(p3)");
        S_GET_NAMED_BARRIER_STATE = "rocdl.s.get.named.barrier.state", gfx1250("i32(p3)"),
            results: values![result: I32], syntax: "{barrier}{attrs} : {type barrier} -> {type result}";
    ] {
        operands { barrier: One(BARRIER) }
        syntax: "{barrier}{attrs} : {type barrier}",
    }
}

const WITH_MEMBERS: &str = "{barrier} member_cnt = {memberCnt}{attrs} : {type barrier}";
