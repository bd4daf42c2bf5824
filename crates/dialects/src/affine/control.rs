//! The sequential loop and the condition.

use lowtide_ir::def::*;
use lowtide_ir::{AffineExpr, AffineMap, Op, Result, Slot, Traits, Type, Value, Values};
use lowtide_syntax::{Argument, Hook, OpState, Parser, Printer, RegionStyle};

use super::inputs;
use crate::carried;

pub(super) const YIELDING: RegionForm = ONE_BLOCK.ending_in(Yield::def);

ops! {
    Yield = "affine.yield" {
        operands { values: Many(ANY) }
        syntax: "{attrs}{if values} {values} : {type values}{end}",
        traits: Traits::TERMINATOR.union(Traits::RETURN_LIKE),
        effects: PURE,
        parents: &["affine.for", "affine.if", "affine.parallel"],
    }

    /// Counts from the greatest result of one map up to the least result of another.
    For = "affine.for" {
        operands { lower_operands: Many(INDEX), upper_operands: Many(INDEX), inits: Many(ANY) }
        props { lower "lowerBoundMap": One(Map), upper "upperBoundMap": One(Map), step: One(Index) }
        results { values: Many(ANY) }
        regions { body: One(YIELDING) }
        syntax: " {@affine_for lower upper step}{attrs}",
        traits: Traits::LOOP.union(Traits::ALLOCATION_SCOPE),
        effects: &[Nested],
        verify: verify_for,
    }

    If = "affine.if" {
        operands { inputs: Many(INDEX) }
        props { condition: One(Set) }
        results { values: Many(ANY) }
        regions { then_region: One(YIELDING), else_region: One(AT_MOST_ONE_BLOCK.ending_in(Yield::def)) }
        syntax: " {@applied_map condition inputs}{@optional_arrow values} {then_region}\
                 {if else_region} else {else_region}{end}{attrs}",
        effects: &[Nested],
        verify: verify_if,
    }
}

pub(super) static HOOKS: &[Hook] = &[Hook { name: "affine_for", parse: parse_for, print: print_for }];

impl<'a> For<'a> {
    pub fn counter(self) -> Value<'a> {
        self.body().arguments().at(0)
    }

    /// The body's arguments for the carried values.
    pub fn carried(self) -> Values<'a> {
        self.body().arguments().slice(1..)
    }
}

fn one_symbol() -> AffineMap {
    AffineMap { dims: 0, symbols: 1, results: vec![AffineExpr::Symbol(0)] }
}

/// A number, a value, or an applied map. One with several results needs `keyword` ahead of it.
fn parse_bound<'c>(
    p: &mut Parser<'c>,
    op: &mut OpState<'c>,
    keyword: &str,
    map: Prop<Map>,
    operands: Slot,
) -> Result<()> {
    let loc = p.loc();
    let has_keyword = p.eat_keyword(keyword);
    if p.peek() == b'%' {
        op.add_operands(operands, &[p.operand()?]);
        op.set(map, &one_symbol());
    } else if p.at_number() {
        op.set(map, &AffineMap::constant(p.integer()?));
    } else {
        let count = inputs::parse_applied(p, op, map.into(), operands)?.results.len();
        ensure!(has_keyword || count < 2, loc, "a bound with several results needs the '{keyword}' prefix");
    }
    Ok(())
}

fn print_bound(p: &mut Printer<'_>, keyword: &str, map: &AffineMap, operands: Values<'_>) {
    match (&map.results[..], operands.get(0)) {
        ([AffineExpr::Constant(value)], _) if map.inputs() == 0 => p.int(*value),
        (_, Some(operand)) if *map == one_symbol() => p.value(operand),
        (results, _) => {
            p.text(if results.len() == 1 { "" } else { keyword });
            inputs::print_applied(p, p.cx.affine_map(map.clone()), operands);
        }
    }
}

fn parse_for<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    let slot = For::SLOT;
    let counter = p.value_name()?;
    p.expect(b'=')?;
    parse_bound(p, op, "max", slot.lower, slot.lower_operands)?;
    p.expect_keyword("to")?;
    parse_bound(p, op, "min", slot.upper, slot.upper_operands)?;
    op.set(slot.step, if p.eat_keyword("step") { p.integer()? } else { 1 });
    let mut arguments = carried::parse(p, op, "iter_args", slot.inits)?;
    arguments.insert(0, Argument::new(counter, Type::INDEX));
    p.region(op, &arguments)
}

fn print_for<'a>(p: &mut Printer<'a>, op: Op<'a>, _: &[Slot]) {
    let op = For(op);
    p.value(op.counter());
    p.text(" = ");
    print_bound(p, "max ", op.lower(), op.lower_operands());
    p.text(" to ");
    print_bound(p, "min ", op.upper(), op.upper_operands());
    if op.step() != 1 {
        write!(p, " step {}", op.step());
    }
    carried::print(p, "iter_args", op.carried(), op.inits());
    p.text(" ");
    p.region(op.body(), RegionStyle { arguments: false, terminators: false });
}

fn verify_for(op: For<'_>) -> Result<()> {
    ensure!(op.step() > 0, op, "needs a positive step, not {}", op.step());
    for (map, operands) in [(op.lower(), op.lower_operands()), (op.upper(), op.upper_operands())] {
        ensure!(!map.results.is_empty(), op, "needs at least one result in the map of each bound");
        inputs::verify(*op, map, operands)?;
    }
    carried::verify(*op, op.body(), &[Type::INDEX], op.inits())?;
    carried::yields_results(*op, op.body())
}

fn verify_if(op: If<'_>) -> Result<()> {
    inputs::verify(*op, &op.condition().map, op.inputs())?;
    let has_else = !op.else_region().is_empty();
    ensure!(has_else || op.values().is_empty(), op, "must have an else block if defining values");
    op.regions().try_for_each(|region| {
        ensure!(region.arguments().is_empty(), op, "allows no arguments on its regions");
        carried::yields_results(*op, region)
    })
}
