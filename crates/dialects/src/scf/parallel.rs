//! The loops whose turns may run in any order, and their reductions.

use lowtide_ir::def::*;
use lowtide_ir::{Attr, AttrData, Op, Result, Slot, Traits, Type, Types, Values};
use lowtide_syntax::{Argument, Hook, OpState, Parser, Printer, RegionStyle};

use super::branches::print_optional_arrow;
use super::print_body;
use crate::carried;
use crate::function::types_match;
use crate::mixed::{self, MixedList};

const RANKED_TENSOR: Constraint =
    Is("a ranked tensor", |cx, ty| ty.is_tensor(cx) && ty.ranked_shape(cx).is_some());

ops! {
    Parallel = "scf.parallel" {
        operands { lower: Many(INDEX), upper: Many(INDEX), step: Many(INDEX), inits: Many(ANY) }
        props { unsigned "unsignedCmp": Flag(Unit) }
        results { values: Many(ANY) }
        regions { body: One(ONE_BLOCK.ending_in(Reduce::def)) }
        syntax: "{if unsigned} unsigned{end}{@scf_parallel}{attrs}",
        later_props: &[unsigned],
        traits: Traits::LOOP.union(Traits::ALLOCATION_SCOPE),
        effects: &[Nested],
        verify: verify_parallel,
    }

    /// Ends a turn of a parallel loop. Region `n` combines two values of result `n`.
    Reduce = "scf.reduce" {
        operands { values: Many(ANY) }
        regions { reductions: Many(ONE_BLOCK) }
        syntax: "{if values}({values} : {type values}){end} {reductions}{attrs}",
        traits: Traits::TERMINATOR,
        effects: &[Nested],
        parents: &["scf.parallel"],
        verify: verify_reduce,
    }

    ReduceReturn = "scf.reduce.return" {
        operands { value: One(ANY) }
        syntax: "{value}{attrs} : {type value}",
        traits: Traits::TERMINATOR,
        effects: PURE,
        parents: &["scf.reduce"],
    }

    Forall = "scf.forall" {
        operands {
            dynamic_lower: Many(INDEX), dynamic_upper: Many(INDEX), dynamic_step: Many(INDEX),
            outputs: Many(RANKED_TENSOR),
        }
        props {
            static_lower "staticLowerBound": One(I64Array),
            static_upper "staticUpperBound": One(I64Array),
            static_step "staticStep": One(I64Array),
            mapping: Maybe(Array),
        }
        results { values: Many(ANY) }
        regions { body: One(ONE_BLOCK.ending_in(InParallel::def)) }
        syntax: "{@scf_forall static_lower static_upper static_step}{attrs}",
        traits: Traits::LOOP.union(Traits::ALLOCATION_SCOPE),
        effects: &[Nested],
        verify: verify_forall,
    }

    InParallel = "scf.forall.in_parallel" {
        regions { body: One(MODULE_BODY) }
        syntax: "{body}{attrs}",
        traits: Traits::TERMINATOR,
        effects: PURE,
        parents: &["scf.forall"],
        verify: holds_only_updates,
    }
}

pub(super) static HOOKS: &[Hook] = &[
    Hook { name: "scf_parallel", parse: parse_parallel, print: print_parallel },
    Hook { name: "scf_forall", parse: parse_forall, print: print_forall },
];

impl<'a> Forall<'a> {
    pub fn lower(self) -> MixedList<'a> {
        mixed::zip(self.static_lower(), self.dynamic_lower())
    }

    pub fn upper(self) -> MixedList<'a> {
        mixed::zip(self.static_upper(), self.dynamic_upper())
    }

    pub fn step(self) -> MixedList<'a> {
        mixed::zip(self.static_step(), self.dynamic_step())
    }

    pub fn counters(self) -> Values<'a> {
        self.body().arguments().slice(..self.static_upper().len())
    }
}

fn parse_counters<'c>(p: &mut Parser<'c>) -> Result<Vec<Argument<'c>>> {
    p.collect(b'(', b')', |p| Ok(Argument::new(p.value_name()?, Type::INDEX)))
}

fn parse_parallel<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    let slot = Parallel::SLOT;
    let counters = parse_counters(p)?;
    for (word, group) in [("=", slot.lower), ("to", slot.upper), ("step", slot.step)] {
        p.expect_str(word)?;
        let loc = p.loc();
        let bounds = p.between(b'(', b')', Parser::operands)?;
        ensure!(bounds.len() == counters.len(), loc, "expected {} operands", counters.len());
        op.add_operands(group, &bounds);
    }
    if p.eat_keyword("init") {
        op.add_operands(slot.inits, &p.between(b'(', b')', Parser::operands)?);
    }
    let types = p.arrow_types()?;
    op.add_types(slot.inits, &types);
    op.set_result_types(&types);
    p.region(op, &counters)
}

fn print_parallel<'a>(p: &mut Printer<'a>, op: Op<'a>, slots: &[Slot]) {
    let op = Parallel(op);
    let lists =
        [(" (", op.body().arguments()), (" = (", op.lower()), (" to (", op.upper()), (" step (", op.step())];
    for (opening, values) in
        lists.into_iter().chain((!op.inits().is_empty()).then(|| (" init (", op.inits())))
    {
        p.enclosed(opening, ")", values.iter(), Printer::value);
    }
    print_optional_arrow(p, *op, slots);
    p.text(" ");
    p.region(op.body(), RegionStyle { arguments: false, terminators: true });
}

fn verify_parallel(op: Parallel<'_>) -> Result<()> {
    let rank = op.step().len();
    ensure!(rank > 0, op, "needs at least one lower bound, upper bound and step");
    ensure!(op.lower().len() == rank && op.upper().len() == rank, op, "needs as many bounds as steps");
    let goes_on = op.step().iter().all(|step| step.constant_int().is_none_or(|step| step > 0));
    ensure!(goes_on, op, "constant step operand must be positive");
    types_match(*op, "region argument", op.body().arguments(), &vec![Type::INDEX; rank])?;
    let results: Types = op.values().types().collect();
    let Some(reduce) = op.body().terminator() else { return Ok(()) };
    let counts = [op.inits().len(), reduce.operands().len()];
    ensure!(
        counts == [results.len(); 2],
        op,
        "needs an initial value and a reduction for each of its results"
    );
    types_match(reduce, "operand", reduce.operands(), &results)?;
    types_match(*op, "initial value", op.inits(), &results)
}

fn verify_reduce(op: Reduce<'_>) -> Result<()> {
    ensure!(op.reductions().len() == op.values().len(), op, "needs one region for each operand");
    for (region, ty) in op.reductions().zip(op.values().types()) {
        types_match(*op, "region argument", region.arguments(), &[ty, ty])?;
        let Some(end) = region.terminator().filter(|end| end.is::<ReduceReturn>()) else {
            bail!(op, "reduction bodies must be terminated with an 'scf.reduce.return' op");
        };
        types_match(end, "operand", end.operands(), &[ty])?;
    }
    Ok(())
}

fn parse_forall<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    let slot = Forall::SLOT;
    let mut arguments = parse_counters(p)?;
    if p.eat_keyword("in") {
        mixed::parse_list(p, op, *b"()", slot.dynamic_upper, slot.static_upper)?;
        op.set(slot.static_lower, &vec![0; arguments.len()]);
        op.set(slot.static_step, &vec![1; arguments.len()]);
    } else {
        for (word, operands, numbers) in [
            ("=", slot.dynamic_lower, slot.static_lower),
            ("to", slot.dynamic_upper, slot.static_upper),
            ("step", slot.dynamic_step, slot.static_step),
        ] {
            p.expect_str(word)?;
            mixed::parse_list(p, op, *b"()", operands, numbers)?;
        }
    }
    arguments.extend(carried::parse(p, op, "shared_outs", slot.outputs)?);
    p.region(op, &arguments)
}

fn print_forall<'a>(p: &mut Printer<'a>, op: Op<'a>, _: &[Slot]) {
    let op = Forall(op);
    p.enclosed(" (", ")", op.counters().iter(), Printer::value);
    let all_are = |list: MixedList<'_>, number| list.iter().all(|entry| entry.constant() == Some(number));
    if all_are(op.lower(), 0) && all_are(op.step(), 1) {
        mixed::print_list(p, " in (", ")", op.upper());
    } else {
        for (opening, list) in [(" = (", op.lower()), (" to (", op.upper()), (" step (", op.step())] {
            mixed::print_list(p, opening, ")", list);
        }
    }
    carried::print(p, "shared_outs", op.body().arguments().slice(op.counters().len()..), op.outputs());
    print_body(p, *op, op.body());
}

fn verify_forall(op: Forall<'_>) -> Result<()> {
    let cx = op.cx;
    let rank = op.static_upper().len();
    mixed::verify(*op, "lower bound", rank, op.static_lower(), op.dynamic_lower())?;
    mixed::verify(*op, "upper bound", rank, op.static_upper(), op.dynamic_upper())?;
    mixed::verify(*op, "step", rank, op.static_step(), op.dynamic_step())?;
    carried::verify(*op, op.body(), &vec![Type::INDEX; rank], op.outputs())?;
    let mapping = op.mapping().unwrap_or_default();
    let is_mapping = |&entry: &Attr| {
        matches!(cx[entry], AttrData::Enum(..) | AttrData::Dialect(..) | AttrData::Opaque(..))
    };
    ensure!(mapping.iter().all(is_mapping), op, "needs device mappings such as #gpu.thread<x> in 'mapping'");
    let is_mask = |entry: Attr| matches!(cx[entry], AttrData::Dialect(def, _) if def.name == "gpu.mask");
    let masks = mapping.iter().filter(|&&entry| is_mask(entry)).count();
    ensure!(masks <= 1, op, "supports at most one device masking attribute");
    ensure!(
        mapping.is_empty() || mapping.len() - masks == rank,
        op,
        "mapping attribute size must match op rank"
    );
    Ok(())
}

/// The ops that may stand here write to tensors, and so belong to no dialect that is registered.
fn holds_only_updates(op: InParallel<'_>) -> Result<()> {
    ensure!(op.children().all(Op::is_unregistered), op, "can only hold parallel updates of tensors");
    Ok(())
}
