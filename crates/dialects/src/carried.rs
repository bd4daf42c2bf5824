//! The values that a loop carries from one turn to the next: `iter_args(%a = %b) -> (f32)`.

use lowtide_ir::{Op, Region, Result, Slot, Type, Types, Values, ensure};
use lowtide_syntax::{Argument, OpState, Parser, Printer, Use};

use crate::function::types_match;

/// `(%a = %b, ...)`. Adds the right sides to the operand group `inits`, and returns the left.
pub fn parse_assignments<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, inits: Slot) -> Result<Vec<Use<'c>>> {
    p.collect(b'(', b')', |p| {
        let name = p.value_name()?;
        p.expect(b'=')?;
        op.operands_mut(inits).push(p.operand()?);
        Ok(name)
    })
}

/// `keyword(%a = %b, ...) -> (types)`, if it comes next. Gives the types to `inits` and to the results, and
/// returns the arguments that the body gains.
pub fn parse<'c>(
    p: &mut Parser<'c>,
    op: &mut OpState<'c>,
    keyword: &str,
    inits: Slot,
) -> Result<Vec<Argument<'c>>> {
    if !p.eat_keyword(keyword) {
        return Ok(Vec::new());
    }
    let names = parse_assignments(p, op, inits)?;
    let types = p.arrow_types()?;
    ensure!(names.len() == types.len(), op, "carries {} values, but has {} types", names.len(), types.len());
    op.add_types(inits, &types);
    op.set_result_types(&types);
    Ok(names.into_iter().zip(types).map(|(name, ty)| Argument::new(name, ty)).collect())
}

/// `opening%a = %b, ...)`, unless there are none.
pub fn print_assignments(p: &mut Printer<'_>, opening: &str, arguments: Values<'_>, inits: Values<'_>) {
    if !inits.is_empty() {
        p.enclosed(opening, ")", arguments.iter().zip(inits.iter()), |p, (argument, init)| {
            p.value(argument);
            p.text(" = ");
            p.value(init);
        });
    }
}

/// ` keyword(%a = %b, ...) -> (types)`, unless there are none.
pub fn print(p: &mut Printer<'_>, keyword: &str, arguments: Values<'_>, inits: Values<'_>) {
    if !inits.is_empty() {
        write!(p, " {keyword}");
        print_assignments(p, "(", arguments, inits);
        print_result_types(p, inits);
    }
}

/// ` -> (types)`, unless there are none.
pub fn print_result_types(p: &mut Printer<'_>, values: Values<'_>) {
    if !values.is_empty() {
        p.enclosed(" -> (", ")", values.types(), Printer::ty);
    }
}

/// Checks that the block takes `counters` and then the op's result types, which `inits` must also have.
pub fn verify(op: Op<'_>, body: Region<'_>, counters: &[Type], inits: Values<'_>) -> Result<()> {
    let results: Types = op.results().types().collect();
    types_match(op, "initial value", inits, &results)?;
    types_match(op, "region argument", body.arguments(), &[counters, &results].concat())
}

/// Checks that each terminator in `region` that hands its operands back gives the op's result types.
pub fn yields_results(op: Op<'_>, region: Region<'_>) -> Result<()> {
    let results: Types = op.results().types().collect();
    let ends = region.blocks().filter_map(|block| block.last());
    ends.filter(|last| last.has(lowtide_ir::Traits::RETURN_LIKE))
        .try_for_each(|last| types_match(op, "yielded value", last.operands(), &results))
}

/// The same for each of the op's regions, none of which may take arguments.
pub fn regions_yield_results(op: Op<'_>) -> Result<()> {
    op.regions().try_for_each(|region| {
        ensure!(region.arguments().is_empty(), op, "allows no arguments on its regions");
        yields_results(op, region)
    })
}
