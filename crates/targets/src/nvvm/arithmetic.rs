//! Instructions on the bytes of a word, matches across a warp, and inline PTX.

use lowtide_ir::def::*;
use lowtide_ir::{Op, Result, Type};

use super::operands::{I32_OR_I64, number};
use super::warp::has_result;
use crate::chips::Features;
use crate::intrinsic::{Argument, Call, call, selected};
use crate::llvm::{self, VALUE};

enums! {
    Signedness = Spelling::Bracketed("nvvm.dot_accumulate_type") => { Unsigned "unsigned", Signed "signed" }
    Permutation = Spelling::Bracketed("nvvm.permute_mode") => {
        Default "default", Forward "f4e", Backward "b4e", Replicate8 "rc8", ClampLeft "ecl", ClampRight "ecr", Replicate16 "rc16",
    }
    MatchKind = Spelling::Bare("nvvm.match_sync_kind") => { Any "any", All "all" }
}

const I8X4: Constraint = Built(|cx| cx.vector_type(&[4], Type::I8));

ops! {
    /// Adds four products of bytes to `c`.
    Dot4 = "nvvm.dot.accumulate.4way" {
        operands { a: One(I8X4), b: One(I8X4), c: One(I32) }
        props { a_type: One(Signedness), b_type: One(Signedness) }
        results { result: One(I32) }
        syntax: "{a} {a_type}, {b} {b_type}, {c}{attrs} : {type a}, {type b}",
        row: &selected(|op, call| select_dot(op, call, Dot4(op).a_type(), Dot4(op).b_type())).named("llvm.nvvm.idp4a"),
    }

    /// Adds the products of two halves and of the low or the high two bytes to `c`.
    Dot2 = "nvvm.dot.accumulate.2way" {
        operands { a: One(Built(|cx| cx.vector_type(&[2], Type::I16))), b: One(I8X4), c: One(I32) }
        props { a_type: One(Signedness), b_type: One(Signedness), high "b_hi": One(Bool) }
        results { result: One(I32) }
        syntax: "{a} {a_type}, {b} {b_type}, {c}{attrs} : {type a}, {type b}",
        row: &selected(|op, call| {
            call.arguments.insert(2, number(op.cx, Type::I1, Dot2(op).high()));
            select_dot(op, call, Dot2(op).a_type(), Dot2(op).b_type())
        })
        .named("llvm.nvvm.idp2a"),
    }

    PermuteBytes = "nvvm.prmt" {
        operands { low: One(I32), high: Maybe(I32), selector: One(I32) }
        props { mode: One(Permutation) }
        results { result: One(I32) }
        syntax: "{mode} {selector}, {low}{if high}, {high}{end}{attrs} : {type result}",
        effects: PURE,
        verify: verify_permutation,
        row: &selected(|op, call| {
            let chosen = PermuteBytes(op).mode();
            call.suffixes(&[(chosen != Permutation::Default, chosen.word())]);
            Ok(())
        }),
    }

    Reciprocal = "nvvm.rcp.approx.ftz.f" {
        operands { input: One(F32) }
        results { result: One(F32) }
        syntax: "{input}{attrs} : {type result}",
        effects: PURE,
        row: &call("f32(f32)"),
    }

    /// True in one lane of the mask.
    Elect = "nvvm.elect.sync" {
        operands { mask: Maybe(I32) }
        results { is_leader: One(I1) }
        syntax: "{if mask} {mask}{end}{attrs} -> {type is_leader}",
        row: &selected(|op, call| {
            call.arguments.resize(1, number(op.cx, Type::I32, -1));
            call.result = Some(llvm::structure(op.cx, &[Type::I32, Type::I1]));
            Ok(())
        })
        .needs(Features::SM_90),
    }

    Match = "nvvm.match.sync" {
        operands { mask: One(I32), value: One(I32_OR_I64) }
        props { kind: One(MatchKind) }
        results { result: One(VALUE) }
        syntax: " {kind} {mask}, {value}{attrs} : {type value} -> {type result}",
        verify: |op: Match<'_>| has_result(*op, if op.kind() == MatchKind::Any { Type::I32 } else { llvm::structure(op.cx, &[Type::I32, Type::I1]) }),
        row: &selected(|op, call| {
            let chosen = Match(op).kind();
            let ty = Match(op).value().ty().show(op.cx);
            call.suffix(format_args!("{}.sync.{ty}{}", chosen.word(), if chosen == MatchKind::All { "p" } else { "" }));
            Ok(())
        })
        .named("llvm.nvvm.match"),
    }

    /// In the text, `{$r0}`, `{$w0}` and `{$rw0}` are the operands that are read, written, and both.
    InlinePtx = "nvvm.inline_ptx" {
        operands { read: Many(ANY), updated: Many(ANY), predicate: Maybe(I1) }
        props { text "ptxCode": One(Str), clobbers_memory "memoryClobber": Implied(Bool) }
        results { written: Many(ANY) }
        syntax: "{text}{if read} ro({read} : {type read}){end}{if updated} rw({updated} : {type updated}){end}\
                 {if predicate}, predicate = {predicate}{end}{attrs}{if written} -> {type written}{end}",
        later_props: &[clobbers_memory],
        later: &[Later::Syntax(
            "{text}{if read} ro({read} : {type read}){end}{if updated} rw({updated} : {type updated}){end}\
             {attrs}, predicate = {predicate}{attrs}{if written} -> {type written}{end}",
        )],
    }
}

fn select_dot<'a>(op: Op<'a>, call: &mut Call<'a>, a: Signedness, b: Signedness) -> Result<()> {
    for (factor, signedness) in [a, b].into_iter().enumerate() {
        call.arguments[factor] = Argument::Cast(op.operands().at(factor), Type::I32);
        call.suffix(&signedness.word()[..1]);
    }
    Ok(())
}

fn verify_permutation(op: PermuteBytes<'_>) -> Result<()> {
    let takes_two = matches!(op.mode(), Permutation::Default | Permutation::Forward | Permutation::Backward);
    ensure!(
        takes_two == op.high().is_some(),
        op,
        "takes {} in the mode {}",
        if takes_two { "two words" } else { "one word" },
        op.mode().word()
    );
    Ok(())
}
