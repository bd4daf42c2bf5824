//! The loops whose turns run one after another.

use lowtide_ir::def::*;
use lowtide_ir::{Op, Result, Slot, Traits, Type, Types, Value, Values};
use lowtide_syntax::{Argument, Hook, OpState, Parser, Printer, RegionStyle};

use super::{YIELDING, Yield, print_body};
use crate::carried;
use crate::function::types_match;

ops! {
    For = "scf.for" {
        operands { lower: One(INT_OR_INDEX), upper: One(SameAs(lower)), step: One(SameAs(lower)), inits: Many(ANY) }
        props { unsigned "unsignedCmp": Flag(Unit) }
        results { values: Many(ANY) }
        regions { body: One(YIELDING) }
        syntax: "{if unsigned} unsigned{end} {@scf_for}{attrs}",
        traits: Traits::LOOP.union(Traits::ALLOCATION_SCOPE),
        effects: &[Nested],
        verify: verify_for,
    }

    /// Runs `before`, and while that ends in a true condition, `after` and `before` again.
    While = "scf.while" {
        operands { inits: Many(ANY) }
        results { values: Many(ANY) }
        regions { before: One(ONE_BLOCK), after: One(ONE_BLOCK) }
        syntax: "{@scf_while} do {after}{attributes}",
        traits: Traits::LOOP,
        effects: &[Nested, MayTrap],
        verify: verify_while,
    }

    Condition = "scf.condition" {
        operands { condition: One(I1), values: Many(ANY) }
        syntax: "({condition}){attrs}{if values} {values} : {type values}{end}",
        traits: Traits::TERMINATOR,
        effects: PURE,
        parents: &["scf.while"],
    }
}

pub(super) static HOOKS: &[Hook] = &[
    Hook { name: "scf_for", parse: parse_for, print: print_for },
    Hook { name: "scf_while", parse: parse_while, print: print_while },
];

impl<'a> For<'a> {
    pub fn counter(self) -> Value<'a> {
        self.body().arguments().at(0)
    }

    /// The body's arguments for the carried values.
    pub fn carried(self) -> Values<'a> {
        self.body().arguments().slice(1..)
    }
}

fn parse_for<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    let slot = For::SLOT;
    let counter = p.value_name()?;
    p.expect(b'=')?;
    op.add_operands(slot.lower, &[p.operand()?]);
    for (word, group) in [("to", slot.upper), ("step", slot.step)] {
        p.expect_keyword(word)?;
        op.add_operands(group, &[p.operand()?]);
    }
    let mut arguments = carried::parse(p, op, "iter_args", slot.inits)?;
    let ty = if p.eat(b':') { p.ty()? } else { Type::INDEX };
    op.add_types(slot.lower, &[ty]);
    arguments.insert(0, Argument::new(counter, ty));
    p.region(op, &arguments)
}

fn print_for<'a>(p: &mut Printer<'a>, op: Op<'a>, _: &[Slot]) {
    let op = For(op);
    for (before, value) in
        [("", op.counter()), (" = ", op.lower()), (" to ", op.upper()), (" step ", op.step())]
    {
        p.text(before);
        p.value(value);
    }
    carried::print(p, "iter_args", op.carried(), op.inits());
    if op.lower().ty() != Type::INDEX {
        p.text("  : ");
        p.ty(op.lower().ty());
    }
    print_body(p, *op, op.body());
}

fn verify_for(op: For<'_>) -> Result<()> {
    carried::verify(*op, op.body(), &[op.lower().ty()], op.inits())?;
    carried::yields_results(*op, op.body())
}

fn parse_while<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    let inits = While::SLOT.inits;
    let names = if p.peek() == b'(' { carried::parse_assignments(p, op, inits)? } else { Vec::new() };
    p.expect(b':')?;
    let loc = p.loc();
    let signature = p.signature()?;
    let found = signature.inputs.len();
    let wanted = names.len();
    ensure!(found == wanted, loc, "expected as many input types as operands (expected {wanted} got {found})");
    op.add_types(inits, &signature.inputs);
    op.set_result_types(&signature.results);
    let arguments = names.into_iter().zip(signature.inputs).map(|(name, ty)| Argument::new(name, ty));
    p.region(op, &arguments.collect::<Vec<_>>())
}

fn print_while<'a>(p: &mut Printer<'a>, op: Op<'a>, _: &[Slot]) {
    let op = While(op);
    carried::print_assignments(p, " (", op.before().arguments(), op.inits());
    p.text(" : ");
    p.signature(op.inits().types(), op.values().types());
    p.text(" ");
    p.region(op.before(), RegionStyle { arguments: false, terminators: true });
}

fn verify_while(op: While<'_>) -> Result<()> {
    let Some(condition) = op.before().terminator().and_then(Op::to::<Condition>) else {
        bail!(op, "expects the 'before' region to terminate with 'scf.condition'");
    };
    let Some(back) = op.after().terminator().and_then(Op::to::<Yield>) else {
        bail!(op, "expects the 'after' region to terminate with 'scf.yield'");
    };
    let inputs: Types = op.inits().types().collect();
    let results: Types = op.values().types().collect();
    types_match(*op, "'before' argument", op.before().arguments(), &inputs)?;
    types_match(*op, "forwarded value", condition.values(), &results)?;
    types_match(*op, "'after' argument", op.after().arguments(), &results)?;
    types_match(*op, "yielded value", back.values(), &inputs)
}
