//! The ops that run one of their regions once.

use lowtide_ir::def::*;
use lowtide_ir::{Dims, Op, Result, Slot, Traits};
use lowtide_syntax::{Hook, OpState, Parser, Printer, RegionStyle};
use rustc_hash::FxHashSet;

use super::{YIELDING, print_body};
use crate::carried::{self, regions_yield_results};

ops! {
    Yield = "scf.yield" {
        operands { values: Many(ANY) }
        syntax: "{attrs}{if values} {values} : {type values}{end}",
        traits: Traits::TERMINATOR.union(Traits::RETURN_LIKE),
        effects: PURE,
        parents: &["scf.execute_region", "scf.for", "scf.if", "scf.index_switch", "scf.while"],
    }

    If = "scf.if" {
        operands { condition: One(I1) }
        results { values: Many(ANY) }
        regions { then_region: One(YIELDING), else_region: One(AT_MOST_ONE_BLOCK.ending_in(Yield::def)) }
        syntax: "{condition}{@arrow_results values} {then_region}{if else_region} else {else_region}{end}{attrs}",
        effects: &[Nested],
        verify: verify_if,
    }

    /// Holds blocks that branch to one another, where only one block is allowed.
    ExecuteRegion = "scf.execute_region" {
        props { no_inline: Flag(Unit) }
        results { values: Many(ANY) }
        regions { body: One(SOME_BLOCKS) }
        syntax: "{@optional_arrow values}{if no_inline} no_inline{end} {body}{attrs}",
        effects: &[Nested],
        verify: regions_yield_results,
    }

    IndexSwitch = "scf.index_switch" {
        operands { selector: One(INDEX) }
        props { cases: One(I64Array) }
        results { values: Many(ANY) }
        regions { default_region: One(YIELDING), case_regions: Many(YIELDING) }
        syntax: "{selector}{attrs}{if values} -> {type values}{end} {@case_regions cases}",
        effects: &[Nested],
        verify: verify_switch,
    }
}

pub(super) static HOOKS: &[Hook] = &[
    // ` -> (a)`, ` -> (a, b)` or nothing.
    Hook {
        name: "arrow_results",
        parse: parse_arrow,
        print: |p, op, slots| carried::print_result_types(p, op.group(slots[0])),
    },
    // The same, with no parentheses round one type.
    Hook { name: "optional_arrow", parse: parse_arrow, print: print_optional_arrow },
    Hook { name: "case_regions", parse: parse_cases, print: print_cases },
];

fn parse_arrow<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, slots: &[Slot]) -> Result<()> {
    op.add_types(slots[0], &p.arrow_types()?);
    Ok(())
}

pub(super) fn print_optional_arrow<'a>(p: &mut Printer<'a>, op: Op<'a>, _: &[Slot]) {
    if !op.results().is_empty() {
        p.text(" -> ");
        p.result_types(op.results().types());
    }
}

fn parse_cases<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    let mut cases = Dims::new();
    while p.eat_keyword("case") {
        cases.push(p.integer()?);
        p.region(op, &[])?;
    }
    p.expect_keyword("default")?;
    p.region(op, &[])?;
    op.regions_mut().rotate_right(1);
    op.set(IndexSwitch::SLOT.cases, &cases);
    Ok(())
}

fn print_cases<'a>(p: &mut Printer<'a>, op: Op<'a>, _: &[Slot]) {
    let switch = IndexSwitch(op);
    for (case, region) in switch.cases().iter().zip(switch.case_regions()) {
        p.newline();
        write!(p, "case {case} ");
        p.region(region, RegionStyle::FULL);
    }
    p.newline();
    p.text("default");
    print_body(p, op, switch.default_region());
}

fn verify_if(op: If<'_>) -> Result<()> {
    ensure!(
        op.values().is_empty() || !op.else_region().is_empty(),
        op,
        "must have an else block if defining values"
    );
    regions_yield_results(*op)
}

fn verify_switch(op: IndexSwitch<'_>) -> Result<()> {
    let regions = op.case_regions().len();
    let cases = op.cases();
    ensure!(regions == cases.len(), op, "has {regions} case regions but {} case values", cases.len());
    let mut seen = FxHashSet::default();
    if let Some(case) = cases.iter().find(|&case| !seen.insert(case)) {
        bail!(op, "has duplicate case value: {case}");
    }
    regions_yield_results(*op)
}
