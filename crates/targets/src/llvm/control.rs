//! Branches, returns and exceptions.

use lowtide_dialects::function::types_match;
use lowtide_ir::def::*;
use lowtide_ir::{Dims, Op, Result, Scope, Slot, Traits, Type};
use lowtide_syntax::{Hook, OpState, Parser, Printer};

use super::*;

prop_types! {
    CaseValues: &'a lowtide_ir::Dense = "dense integers", Form::Attribute,
        |cx, attr| attr.as_dense(cx).filter(|dense| dense.ty.element(cx).is_int(cx)),
        |cx, dense| cx.attr(lowtide_ir::AttrData::Dense(dense.clone()));
}

ops! {
    Br = "llvm.br" {
        operands { arguments: Many(VALUE) }
        props { loop_annotation: Maybe(LoopAnnotation<'static>) }
        successors { target: One(arguments) }
        syntax: "{target}{attrs}",
        traits: Traits::TERMINATOR,
        effects: PURE,
    }

    CondBr = "llvm.cond_br" {
        operands { condition: One(I1), true_arguments: Many(VALUE), false_arguments: Many(VALUE) }
        props { weights "branch_weights": Maybe(BranchWeights), loop_annotation: Maybe(LoopAnnotation<'static>) }
        successors { if_true: One(true_arguments), if_false: One(false_arguments) }
        syntax: "{condition}{if weights} weights({weights}){end}, {if_true}, {if_false}{attrs}",
        traits: Traits::TERMINATOR,
        effects: PURE,
        verify: one_weight_per_successor,
    }

    Switch = "llvm.switch" {
        operands { value: One(SIGNLESS_INT), default_arguments: Many(ANY), case_arguments: Many(ANY) }
        props {
            case_values: Maybe(CaseValues),
            case_sizes "case_operand_segments": One(I32Array),
            weights "branch_weights": Maybe(BranchWeights),
        }
        successors { default: One(default_arguments), cases: Many(case_arguments, case_sizes) }
        syntax: "{value} : {type value}, {default} {@llvm_cases case_values case_sizes}{attrs}",
        traits: Traits::TERMINATOR,
        effects: PURE,
        verify: one_value_per_case,
    }

    IndirectBr = "llvm.indirectbr" {
        operands { address: One(POINTER), arguments: Many(ANY) }
        props { sizes "indbr_operand_segments": One(I32Array) }
        successors { targets: Many(arguments, sizes) }
        syntax: "{address} : {type address}, {@indirect_targets sizes}{attrs}",
        traits: Traits::TERMINATOR,
        effects: PURE,
    }

    /// Names its block for `llvm.blockaddress`.
    BlockTag = "llvm.blocktag" {
        props { tag: One(BlockTagId<'static>) }
        syntax: "{tag}{attrs}",
    }

    Return = "llvm.return" {
        operands { value: Maybe(VALUE) }
        syntax: "{attrs}{if value} {value} : {type value}{end}",
        traits: Traits::TERMINATOR.union(Traits::RETURN_LIKE),
        effects: PURE,
        verify_in_scope: returns_what_is_declared,
    }

    Unreachable = "llvm.unreachable" {
        syntax: "{attrs}",
        traits: Traits::TERMINATOR,
    }

    /// A clause that is an array is a filter, and any other is a catch.
    LandingPad = "llvm.landingpad" {
        operands { clauses: Many(VALUE) }
        props { cleanup: Flag(Unit) }
        results { result: One(VALUE) }
        syntax: "{if cleanup} cleanup{end}{@landing_clauses}{attrs} : {type result}",
        verify_in_scope: verify_landing_pad,
    }

    Resume = "llvm.resume" {
        operands { value: One(VALUE) }
        syntax: "{value}{attrs} : {type value}",
        traits: Traits::TERMINATOR,
    }
}

pub(super) static HOOKS: &[Hook] = &[
    Hook { name: "llvm_cases", parse: parse_cases, print: print_cases },
    Hook { name: "indirect_targets", parse: parse_targets, print: print_targets },
    Hook { name: "landing_clauses", parse: parse_clauses, print: print_clauses },
];

fn parse_cases<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    let cx = p.cx;
    let slots = Switch::SLOT;
    let ty = op.types(slots.value)[0];
    let mut values = Vec::new();
    let mut sizes = Dims::new();
    ensure!(ty.is_signless(cx), op, "needs a signless integer, not '{}'", ty.show(cx));
    p.list(b'[', b']', |p| {
        values.push(cx.int(ty, p.wide_integer()?));
        p.expect(b':')?;
        p.successor(op, slots.case_arguments).map(|size| sizes.push(size as i64))
    })?;
    if !values.is_empty() {
        op.set_attr(slots.case_values, Some(cx.dense(cx.vector_type(&[values.len() as i64], ty), values)));
    }
    op.set(slots.case_sizes, &sizes);
    Ok(())
}

fn print_cases<'a>(p: &mut Printer<'a>, op: Op<'a>, _: &[Slot]) {
    let values = Switch(op).case_values();
    p.text("[");
    p.indented(|p| {
        p.joined(",", op.branches().skip(1).enumerate(), |p, (index, (block, arguments))| {
            p.newline();
            if let Some(value) = values.and_then(|values| values.get(op.cx, index).as_wide_int(op.cx)) {
                write!(p, "{value}: ");
            }
            p.successor(block, arguments);
        });
    });
    p.newline();
    p.text("]");
}

fn parse_targets<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    let sizes: Dims = p.collect(b'[', b']', |p| Ok(p.successor(op, IndirectBr::SLOT.arguments)? as i64))?;
    op.set(IndirectBr::SLOT.sizes, &sizes);
    Ok(())
}

fn print_targets<'a>(p: &mut Printer<'a>, op: Op<'a>, _: &[Slot]) {
    p.text("[");
    p.joined(",", op.branches(), |p, (block, arguments)| {
        p.newline();
        p.successor(block, arguments);
    });
    if op.successors().len() > 0 {
        p.newline();
    }
    p.text("]");
}

fn parse_clauses<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    while p.eat(b'(') {
        p.one_of(&["catch", "filter"])?;
        op.add_operands(LandingPad::SLOT.clauses, &[p.operand()?]);
        op.add_types(LandingPad::SLOT.clauses, &[p.colon_type()?]);
        p.expect(b')')?;
    }
    Ok(())
}

pub fn clause_word(cx: &lowtide_ir::Context, clause: Type) -> &'static str {
    if as_array(cx, clause).is_some() { "filter" } else { "catch" }
}

fn print_clauses<'a>(p: &mut Printer<'a>, op: Op<'a>, _: &[Slot]) {
    for clause in op.operands().iter() {
        write!(p, " ({} ", clause_word(op.cx, clause.ty()));
        p.value(clause);
        p.enclosed(" : ", ")", [clause.ty()], Printer::ty);
    }
}

pub(super) fn one_weight_per_successor(op: Op<'_>) -> Result<()> {
    let weights = op.prop_of::<BranchWeights>();
    let found = weights.map_or(0, <[_]>::len);
    let wanted = op.successors().len();
    ensure!(found == 0 || found == wanted, op, "has {found} branch weights for {wanted} successors");
    Ok(())
}

fn one_value_per_case(op: Switch<'_>) -> Result<()> {
    let cx = op.cx;
    let ty = op.value().ty();
    let found = op.case_values().map_or(0, |values| values.count(cx));
    let wanted = op.cases().len();
    ensure!(found == wanted, op, "has {found} case values for {wanted} cases");
    let same_type = op.case_values().is_none_or(|values| values.ty.element(cx) == ty);
    ensure!(same_type, op, "needs case values of type '{}'", ty.show(cx));
    one_weight_per_successor(*op)
}

fn returns_what_is_declared<'a>(op: Op<'a>, scope: &Scope<'a, '_>) -> Result<()> {
    let Some(function) = scope.enclosing::<Func>() else { return Ok(()) };
    types_match(op, "operand", op.operands(), function.signature().result.as_slice())
}

fn verify_landing_pad<'a>(op: LandingPad<'a>, scope: &Scope<'a, '_>) -> Result<()> {
    let has_personality = scope.enclosing::<Func>().is_none_or(|function| function.personality().is_some());
    ensure!(has_personality, op, "must be in a function that has a personality");
    ensure!(op.cleanup() || !op.clauses().is_empty(), op, "needs a clause, or 'cleanup'");
    Ok(())
}
