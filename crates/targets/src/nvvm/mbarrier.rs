//! Barriers that live in shared memory, and count arrivals and bytes.

use lowtide_ir::def::*;
use lowtide_ir::{Op, Result, Type, Value};

use super::operands::*;
use crate::chips::Features;
use crate::intrinsic::{Argument, Call, IN_PTX, Intrinsic, selected};
use crate::llvm;

const ANY_BARRIER: Constraint = Is("a generic, shared or cluster pointer", |cx, ty| {
    points_into(cx, ty, &[GENERIC_SPACE, SHARED_SPACE, CLUSTER_SPACE])
});
/// What an arrival gave, or the parity of a phase.
const STATE_OR_PHASE: Constraint = Is("i64 or i32", |_, ty| ty == Type::I64 || ty == Type::I32);

const BY_SPACE: Intrinsic = selected(add_shared).needs(Features::SM_80);
const SCOPED: Intrinsic = selected(select_scoped).needs(Features::SM_90);
const ARRIVE: Intrinsic = selected(select_scoped).needs(Features::SM_80).also_needs(needs_of_scoped);

ops! {
    MbarrierInit = "nvvm.mbarrier.init" {
        operands { barrier: One(GENERIC_OR_SHARED), count: One(I32), predicate: Maybe(I1) }
        props { layout: Implied(Int32) }
        syntax: "{barrier}, {count}{if predicate}, predicate = {predicate}{end}{attrs} : {type operands}",
        verify: |op: MbarrierInit<'_>| verify_layout(*op, op.layout()),
        row: &BY_SPACE.then(|op, call| without_predicate(op, MbarrierInit(op).predicate()).and(add_shared(op, call)))
            .also_needs(|op| if MbarrierInit(op).layout() == 0 { Features::empty() } else { Features::SM_90 })
            .partly_after_llvm_22(|op| MbarrierInit(op).layout() != 0),
        later_props: &[layout],
        later: &[Later::Syntax("{barrier}, {count}{attrs}, predicate = {predicate}{attrs} : {type operands}")],
    }

    /// Whether the barrier was initialised with this layout.
    CheckLayout = "nvvm.mbarrier.check_layout" {
        operands { barrier: One(GENERIC_OR_SHARED) }
        props { layout: Defaulted(Int32) }
        results { matches: One(I1) }
        syntax: "{barrier}{if layout} layout = {layout}{end}{attrs} : {type barrier} -> {type matches}",
        verify: |op: CheckLayout<'_>| verify_layout(*op, op.layout()),
        row: &IN_PTX.needs(Features::SM_90),
        later: &[Later::New],
    }

    MbarrierInvalidate = "nvvm.mbarrier.inval" {
        operands { barrier: One(GENERIC_OR_SHARED) }
        syntax: "{barrier}{attrs} : {type operands}",
        row: &BY_SPACE,
    }

    /// Arrives once the thread's earlier `cp.async` copies are done.
    ArriveAfterCopies = "nvvm.cp.async.mbarrier.arrive" {
        operands { barrier: One(GENERIC_OR_SHARED) }
        props { no_increment "noinc": Defaulted(Bool) }
        syntax: "{barrier}{attrs} : {type operands}",
        row: &BY_SPACE.then(|op, call| {
            call.suffixes(&[(ArriveAfterCopies(op).no_increment(), "noinc")]);
            add_shared(op, call)
        }),
    }

    ArriveIncomplete: Intrinsic = [
        ARRIVE_NOCOMPLETE = "nvvm.mbarrier.arrive.nocomplete", BY_SPACE.named("llvm.nvvm.mbarrier.arrive.noComplete");
        ARRIVE_DROP_NOCOMPLETE = "nvvm.mbarrier.arrive_drop.nocomplete", BY_SPACE.named("llvm.nvvm.mbarrier.arrive.drop.noComplete");
    ] {
        operands { barrier: One(GENERIC_OR_SHARED), count: One(I32) }
        results { state: One(I64) }
        syntax: "{barrier}, {count}{attrs} : {type operands} -> {type state}",
    }

    Arrive: Intrinsic = [
        MBARRIER_ARRIVE = "nvvm.mbarrier.arrive", ARRIVE;
        MBARRIER_ARRIVE_DROP = "nvvm.mbarrier.arrive_drop", SCOPED.named("llvm.nvvm.mbarrier.arrive.drop");
    ] {
        operands { barrier: One(ANY_BARRIER), count: Maybe(I32) }
        props { scope: Defaulted(MemoryScope), relaxed: Defaulted(IsRelaxed) }
        results { state: Maybe(I64) }
        syntax: "{barrier}{if count}, {count}{end}{attrs} : {type barrier}{if state} -> {type state}{end}",
        verify: verify_scoped,
    }

    ArriveExpecting = "nvvm.mbarrier.arrive.expect_tx" {
        operands { barrier: One(ANY_BARRIER), bytes: One(I32), predicate: Maybe(I1) }
        props { scope: Defaulted(MemoryScope), relaxed: Defaulted(IsRelaxed) }
        results { state: Maybe(I64) }
        syntax: "{barrier}, {bytes}{if predicate}, predicate = {predicate}{end}{attrs} : {type operands}{if state} -> {type state}{end}",
        verify: verify_expecting,
        row: &SCOPED.named("llvm.nvvm.mbarrier.arrive.expect.tx")
            .then(|op, call| without_predicate(op, ArriveExpecting(op).predicate()).and(select_scoped(op, call))),
    }

    DropExpecting = "nvvm.mbarrier.arrive_drop.expect_tx" {
        operands { barrier: One(ANY_BARRIER), bytes: One(I32) }
        props { scope: Defaulted(MemoryScope), relaxed: Defaulted(IsRelaxed) }
        results { state: Maybe(I64) }
        syntax: "{barrier}, {bytes}{attrs} : {type operands}{if state} -> {type state}{end}",
        verify: verify_scoped,
        row: &SCOPED.named("llvm.nvvm.mbarrier.arrive.drop.expect.tx"),
    }

    CountBytes: Intrinsic = [
        EXPECT_TX = "nvvm.mbarrier.expect_tx", SCOPED.named("llvm.nvvm.mbarrier.expect.tx");
        COMPLETE_TX = "nvvm.mbarrier.complete_tx", SCOPED.named("llvm.nvvm.mbarrier.complete.tx");
    ] {
        operands { barrier: One(SHARED_OR_CLUSTER), bytes: One(I32) }
        props { scope: Defaulted(MemoryScope) }
        syntax: "{barrier}, {bytes}{attrs} : {type operands}",
        verify: verify_scoped,
    }

    TestWait = "nvvm.mbarrier.test.wait" {
        operands { barrier: One(GENERIC_OR_SHARED), state: One(STATE_OR_PHASE) }
        props { scope: Defaulted(MemoryScope), relaxed: Defaulted(IsRelaxed) }
        results { done: One(I1) }
        syntax: "{barrier}, {state}{attrs} : {type operands} -> {type done}",
        verify: verify_scoped,
        row: &selected(select_wait).needs(Features::SM_80).also_needs(needs_of_test),
    }

    TryWait = "nvvm.mbarrier.try_wait" {
        operands { barrier: One(GENERIC_OR_SHARED), state: One(STATE_OR_PHASE), ticks: Maybe(I32) }
        props { scope: Defaulted(MemoryScope), relaxed: Defaulted(IsRelaxed) }
        results { done: One(I1) }
        syntax: "{barrier}, {state}{if ticks}, {ticks}{end}{attrs} : {type operands} -> {type done}",
        verify: verify_scoped,
        row: &SCOPED.named("llvm.nvvm.mbarrier.try.wait").then(select_wait),
    }

    /// Tries until the phase is complete. It is only written as inline PTX.
    WaitForParity = "nvvm.mbarrier.try_wait.parity" {
        operands { barrier: One(GENERIC_OR_SHARED), phase: One(I32), ticks: One(I32) }
        syntax: "{barrier}, {phase}, {ticks}{attrs} : {type operands}",
    }
}

fn barrier(op: Op<'_>) -> Value<'_> {
    op.operands().at(0)
}

fn scope(op: Op<'_>) -> MemoryScope {
    enum_prop(op)
}

fn is_relaxed(op: Op<'_>) -> bool {
    is_set::<IsRelaxed>(op)
}

/// The plainest arrival has an intrinsic of its own, which sm_80 has too.
fn is_plain_arrival(op: Op<'_>) -> bool {
    let is_local = scope(op) == MemoryScope::Block && space_of(barrier(op)) != CLUSTER_SPACE;
    *op.def() == MBARRIER_ARRIVE && op.operands().len() == 1 && is_local && !is_relaxed(op)
}

fn needs_of_scoped(op: Op<'_>) -> Features {
    if is_plain_arrival(op) { Features::empty() } else { Features::SM_90 }
}

/// A scope and a relaxed order came with sm_90. A parity needs a later PTX version than sm_80 gets.
fn needs_of_test(op: Op<'_>) -> Features {
    let test = TestWait(op);
    let is_plain = test.scope() == MemoryScope::Block && !test.relaxed() && test.state().ty() == Type::I64;
    if is_plain { Features::empty() } else { Features::SM_90 }
}

fn add_shared<'a>(op: Op<'a>, call: &mut Call<'a>) -> Result<()> {
    call.suffixes(&[(space_of(barrier(op)) == SHARED_SPACE, "shared")]);
    Ok(())
}

fn select_wait<'a>(op: Op<'a>, call: &mut Call<'a>) -> Result<()> {
    call.suffixes(&[(op.operands().at(1).ty() == Type::I32, "parity"), (op.operands().len() == 3, "tl")]);
    select_scoped(op, call)
}

fn select_scoped<'a>(op: Op<'a>, call: &mut Call<'a>) -> Result<()> {
    let cx = op.cx;
    let space = space_of(barrier(op));
    if space == GENERIC_SPACE {
        call.arguments[0] = Argument::Cast(barrier(op), llvm::pointer(cx, SHARED_SPACE));
    }
    if call.result.is_none() && space != CLUSTER_SPACE && !op.is::<CountBytes>() {
        call.result = Some(Type::I64);
    }
    if is_plain_arrival(op) {
        call.suffix("shared");
        return Ok(());
    }
    if op.operands().len() == 1 {
        call.arguments.push(number(cx, Type::I32, 1));
    }
    call.suffixes(&[(is_relaxed(op), "relaxed")]);
    call.suffix(format_args!(
        "scope.{}.space.{}",
        scope(op).word(),
        if space == CLUSTER_SPACE { "cluster" } else { "cta" }
    ));
    Ok(())
}

fn verify_layout(op: Op<'_>, layout: i64) -> Result<()> {
    ensure!(matches!(layout, 0 | 1), op, "needs the layout 0 or 1");
    Ok(())
}

fn verify_scoped(op: Op<'_>) -> Result<()> {
    ensure!(
        matches!(scope(op), MemoryScope::Block | MemoryScope::Cluster),
        op,
        "needs the scope cta or cluster"
    );
    ensure!(
        space_of(barrier(op)) != CLUSTER_SPACE || op.results().is_empty(),
        op,
        "has no result for a barrier in cluster memory"
    );
    Ok(())
}

fn verify_expecting(op: ArriveExpecting<'_>) -> Result<()> {
    let is_plain = op.scope() == MemoryScope::Block
        && !op.relaxed()
        && op.state().is_none()
        && space_of(op.barrier()) != CLUSTER_SPACE;
    ensure!(
        op.predicate().is_none() || is_plain,
        op,
        "can only have a predicate within one block, unrelaxed and with no result"
    );
    verify_scoped(*op)
}
