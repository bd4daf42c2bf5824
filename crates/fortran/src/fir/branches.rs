//! Conditions, multi-way branches, and the ops that end a block.

use lowtide_dialects::carried::regions_yield_results;
use lowtide_ir::def::*;
use lowtide_ir::{Attr, Dims, Op, Result, Slot, Traits, Type};
use lowtide_syntax::{Hook, OpState, Parser, Printer};

use super::{Case, operand};

pub(super) const YIELDING: RegionForm = ONE_BLOCK.ending_in(Results::def);

ops! {
    Results = "fir.result" {
        operands { values: Many(ANY) }
        syntax: "{if values} {values} : {type values}{end}{attrs}",
        traits: Traits::TERMINATOR.union(Traits::RETURN_LIKE),
        effects: PURE,
        parents: &["fir.if", "fir.do_loop", "fir.iterate_while", "fir.do_concurrent.loop"],
    }

    End = "fir.end" {
        syntax: GENERIC_ONLY,
        traits: Traits::TERMINATOR,
    }

    Unreachable = "fir.unreachable" {
        syntax: "{attrs}",
        traits: Traits::TERMINATOR,
    }

    If = "fir.if" {
        operands { condition: One(I1) }
        props { weights "region_weights": Maybe(I32Array) }
        results { values: Many(ANY) }
        regions { then_region: One(YIELDING), else_region: One(AT_MOST_ONE_BLOCK.ending_in(Results::def)) }
        syntax: "{condition}{if weights} weights({weights}){end}{@arrow_results values} {then_region}\
                 {if else_region} else {else_region}{end}{attrs}",
        effects: &[Nested],
        verify: verify_if,
    }

    /// Goes to the first block whose tag suits the selector. The tag `unit` suits any.
    Select: () = [
        SELECT = "fir.select", ();
        SELECT_CASE = "fir.select_case", ();
        SELECT_RANK = "fir.select_rank", ();
        SELECT_TYPE = "fir.select_type", ();
    ] {
        operands { selector: One(ANY), bounds: Many(ANY), passed: Many(ANY) }
        props { tags "case_tags": One(Array), counts "target_operand_offsets": One(I32Array) }
        successors { targets: Many(Slot::Operand(2), Slot::Prop(1)) }
        syntax: "{selector} : {type selector} {@fir_cases tags counts}",
        traits: Traits::TERMINATOR,
        loose_props: &[tags, counts],
        verify: verify_select,
    }
}

pub(super) static HOOKS: &[Hook] = &[Hook { name: "fir_cases", parse: parse_cases, print: print_cases }];

fn verify_if(op: If<'_>) -> Result<()> {
    ensure!(op.values().is_empty() || !op.else_region().is_empty(), op, "needs an else to give results");
    regions_yield_results(*op)
}

fn verify_select(op: Select<'_>) -> Result<()> {
    let bounds: usize = op.tags().iter().map(|&tag| Case::of(op.cx, tag).bounds()).sum();
    ensure!(op.tags().len() == op.targets().len(), op, "needs one tag for each block");
    ensure!(bounds == op.bounds().len(), op, "needs {bounds} values to compare with");
    ensure!(op.bounds().types().all(|ty| ty == op.selector().ty()), op, "needs cases of its selector's type");
    Ok(())
}

fn parse_cases<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    let slot = Select::SLOT;
    let mut tags = Vec::<Attr>::new();
    let mut counts = Dims::new();
    p.list(b'[', b']', |p| {
        let tag = p.attr()?;
        p.expect(b',')?;
        for _ in 0..Case::of(p.cx, tag).bounds() {
            operand(p, op, slot.bounds).and_then(|()| p.expect(b','))?;
            op.add_types(slot.bounds, &[op.types(slot.selector).first().copied().unwrap_or(Type::NONE)]);
        }
        tags.push(tag);
        p.successor(op, slot.passed).map(|count| counts.push(count as i64))
    })?;
    op.set(slot.tags, &tags);
    op.set(slot.counts, &counts);
    Ok(())
}

fn print_cases<'a>(p: &mut Printer<'a>, op: Op<'a>, _: &[Slot]) {
    let mut bounds = Select(op).bounds().iter();
    p.enclosed("[", "]", Select(op).tags().iter().zip(op.branches()), |p, (&tag, (block, passed))| {
        p.attr_in_list(tag);
        for bound in bounds.by_ref().take(Case::of(op.cx, tag).bounds()) {
            p.enclosed(", ", "", [bound], Printer::value);
        }
        p.text(", ");
        p.successor(block, passed);
    });
}
