//! Exchanges between the lanes of a warp, and barriers between warps.

use lowtide_ir::def::*;
use lowtide_ir::{Op, Result, Type, Value};

use super::IsAligned;
use crate::chips::Features;
use crate::intrinsic::{Argument, Call, call, selected};
use crate::llvm::{self, VALUE};

enums! {
    ShuffleKind = Spelling::Bare("nvvm.shfl_kind") => { Butterfly "bfly", Up "up", Down "down", Index "idx" }
    VoteKind = Spelling::Bare("nvvm.vote_sync_kind") => { Any "any", All "all", Ballot "ballot", Uniform "uni" }
    ReduxKind = Spelling::Bare("nvvm.redux_kind") => {
        Add "add" = 1, And "and", Max "max", Min "min", Or "or", UMax "umax", UMin "umin", Xor "xor",
        FMin "fmin", FMax "fmax",
    }
    BarrierReduction = Spelling::Bracketed("nvvm.reduction") => { Count "popc", And "and", Or "or" }
}

const WORD: Constraint = Is("i32 or f32", |_, ty| ty == Type::I32 || ty == Type::F32);

ops! {
    Barrier0 = "nvvm.barrier0" {
        syntax: "{attrs}",
        row: &call("(0=i32)").named("llvm.nvvm.barrier.cta.sync.aligned.all"),
    }

    /// Waits for `threads` threads, or for the whole block, and may combine their predicates.
    Barrier = "nvvm.barrier" {
        operands { id: Maybe(I32), threads: Maybe(I32), predicate: Maybe(I32) }
        props { reduction "reductionOp": Maybe(BarrierReduction), aligned: Implied(IsAligned, true) }
        results { result: Maybe(I32) }
        syntax: "{if id} id = {id}{end}{if threads} number_of_threads = {threads}{end}\
                 {if reduction} {full reduction} {predicate}{end}{if result} -> {type result}{end}{attrs}",
        verify: verify_barrier,
        row: &selected(|op, call| {
            let op = Barrier(op);
            select_barrier(*op, call, op.id(), op.threads(), op.reduction().zip(op.predicate()))
        })
        .named("llvm.nvvm.barrier.cta"),
        later_props: &[aligned],
        later: &[Later::WithoutOperands(predicate)],
    }

    /// What later releases have in place of a [`Barrier`] with a predicate.
    ReducingBarrier = "nvvm.barrier.reduction" {
        operands { id: Maybe(I32), predicate: One(I32) }
        props { reduction "reductionOp": One(BarrierReduction), aligned: Defaulted(IsAligned, true) }
        results { result: One(I32) }
        syntax: "{full reduction} {predicate}{if id} id = {id}{end} -> {type result}{attrs}",
        row: &selected(|op, call| {
            let op = ReducingBarrier(op);
            select_barrier(*op, call, op.id(), None, Some((op.reduction(), op.predicate())))
        })
        .named("llvm.nvvm.barrier.cta"),
        later: &[Later::New],
    }

    WarpBarrier = "nvvm.bar.warp.sync" {
        operands { mask: One(I32) }
        syntax: "{mask}{attrs} : {type mask}",
        row: &call("(i32)"),
    }

    /// With `with_validity` the result is a struct of the value and whether its lane was in range.
    Shuffle = "nvvm.shfl.sync" {
        operands { mask: One(I32), value: One(WORD), offset: One(I32), clamp: One(I32) }
        props { kind: One(ShuffleKind), with_validity "return_value_and_is_valid": Flag(Unit) }
        results { result: One(VALUE) }
        syntax: " {kind} {mask}, {value}, {offset}, {clamp}{attrs} : {type value} -> {type result}",
        verify: verify_shuffle,
        row: &selected(select_shuffle),
    }

    Vote = "nvvm.vote.sync" {
        operands { mask: One(I32), predicate: One(I1) }
        props { kind: One(VoteKind) }
        results { result: One(VALUE) }
        syntax: " {kind} {mask}, {predicate}{attrs} -> {type result}",
        verify: verify_vote,
        row: &selected(select_vote).named("llvm.nvvm.vote"),
    }

    Redux = "nvvm.redux.sync" {
        operands { value: One(WORD), mask: One(I32) }
        props { kind: One(ReduxKind), abs: Defaulted(Bool), nan: Defaulted(Bool) }
        results { result: One(SameAs(value)) }
        syntax: " {kind} {value}, {mask}{attrs} : {type value} -> {type result}",
        verify: verify_redux,
        row: &selected(select_redux).needs(Features::SM_80).also_needs(|op| match Redux(op).value().ty() {
            Type::F32 => Features::SM_100A,
            _ => Features::empty(),
        }),
    }
}

fn verify_barrier(op: Barrier<'_>) -> Result<()> {
    let reduces = op.reduction().is_some();
    ensure!(!reduces || op.id().is_none(), op, "can only reduce at barrier 0, so it cannot have an id");
    ensure!(reduces == op.predicate().is_some(), op, "needs both a reduction and a predicate, or neither");
    Ok(())
}

fn select_barrier<'a>(
    op: Op<'a>,
    call: &mut Call<'a>,
    id: Option<Value<'a>>,
    threads: Option<Value<'a>>,
    reduction: Option<(BarrierReduction, Value<'a>)>,
) -> Result<()> {
    let (reduction, predicate) = reduction.unzip();
    call.arguments.clear();
    call.arguments.push(id.map_or(Argument::Constant(op.cx.int(Type::I32, 0)), Argument::Value));
    call.arguments.extend(threads.map(Argument::Value).into_iter().chain(predicate.map(Argument::NonZero)));
    match reduction {
        Some(reduction) => call.suffix(format_args!("red.{}", reduction.word())),
        None => call.suffix("sync"),
    }
    let is_aligned = op.prop_of::<IsAligned>() != Some(false);
    call.suffixes(&[(is_aligned, "aligned"), (true, if threads.is_some() { "count" } else { "all" })]);
    call.result = reduction.map(|kind| if kind == BarrierReduction::Count { Type::I32 } else { Type::I1 });
    Ok(())
}

pub(super) fn has_result(op: Op<'_>, wanted: Type) -> Result<()> {
    ensure!(op.results().at(0).ty() == wanted, op, "needs a result of type '{}'", wanted.show(op.cx));
    Ok(())
}

fn verify_shuffle(op: Shuffle<'_>) -> Result<()> {
    let ty = op.value().ty();
    has_result(*op, if op.with_validity() { llvm::structure(op.cx, &[ty, Type::I1]) } else { ty })
}

fn select_shuffle<'a>(op: Op<'a>, call: &mut Call<'a>) -> Result<()> {
    let op = Shuffle(op);
    let ty = if op.value().ty() == Type::F32 { "f32" } else { "i32" };
    call.suffix(format_args!("{}.{ty}{}", op.kind().word(), if op.with_validity() { "p" } else { "" }));
    Ok(())
}

fn verify_vote(op: Vote<'_>) -> Result<()> {
    has_result(*op, if op.kind() == VoteKind::Ballot { Type::I32 } else { Type::I1 })
}

fn select_vote<'a>(op: Op<'a>, call: &mut Call<'a>) -> Result<()> {
    call.suffix(format_args!("{}.sync", Vote(op).kind().word()));
    Ok(())
}

fn verify_redux(op: Redux<'_>) -> Result<()> {
    let ty = op.value().ty();
    let is_float = matches!(op.kind(), ReduxKind::FMin | ReduxKind::FMax);
    ensure!(is_float == (ty == Type::F32), op, "cannot apply '{}' to '{}'", op.kind().word(), ty.show(op.cx));
    ensure!(is_float || !(op.abs() || op.nan()), op, "can only have 'abs' or 'nan' on f32");
    Ok(())
}

fn select_redux<'a>(op: Op<'a>, call: &mut Call<'a>) -> Result<()> {
    let op = Redux(op);
    let parts = [(true, op.kind().word()), (op.abs(), "abs"), (op.nan(), "NaN")];
    parts.iter().filter(|part| part.0).for_each(|part| call.suffix(part.1));
    Ok(())
}
