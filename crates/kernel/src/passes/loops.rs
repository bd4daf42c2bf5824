//! Unrolls loops of a known length, and simplifies the others.

use cranelift_entity::EntityRef;

use super::induction::{self, Test};
use super::rewriter::Targets;
use super::{Pass, Rewriter};
use crate::{Body, Function, Op, RegionId, ScopeId, Space, Ty, Unroll, Value, Values};

/// The most instructions that a loop may be unrolled to: as a rule, where that frees a stack slot, and when asked.
const BUDGET: usize = 400;
const SLOT_BUDGET: usize = 6000;
const FORCED_BUDGET: usize = 1 << 15;
/// The most that unrolling may add to a kernel, as a multiple of its size and then as instructions.
const GROWTH: (usize, usize) = (16, 1 << 16);
/// The most instructions before a loop's test for it to be moved to the end.
const MOST_ROTATED: usize = 12;

fn has_loops(body: &Body) -> bool {
    body.scopes.values().any(|scope| body.op(scope.inst) == Op::Loop)
}

/// A loop's size once those inside it are unrolled, and whether it indexes a stack slot.
#[derive(Clone, Copy, Default)]
struct Weight {
    size: usize,
    indexes_stack: bool,
}

struct Unroller {
    weights: Vec<Weight>,
    /// For each value, whether it is a constant in each turn of the loops around it.
    is_counted: Vec<bool>,
    fuel: usize,
}

pub fn unroll(function: &mut Function<'_>) -> bool {
    let body = &function.body;
    if !has_loops(body) {
        return false;
    }
    let mut unroller = Unroller {
        weights: vec![Weight::default(); body.scope_count()],
        is_counted: vec![false; body.value_count()],
        fuel: 0,
    };
    let mut is_worthwhile = false;
    unroller.weigh(body, Body::ENTRY, &mut is_worthwhile);
    if is_worthwhile {
        unroller.fuel = GROWTH.0 * body.value_count() + GROWTH.1;
        function.body = Rewriter::new(function).run(&mut unroller);
    }
    is_worthwhile
}

impl Unroller {
    fn most_turns(&self, body: &Body, scope: ScopeId) -> usize {
        let Weight { size, indexes_stack } = self.weights[scope.index()];
        let budget = match body.scope(scope).unroll {
            Unroll::Always => FORCED_BUDGET,
            _ if indexes_stack => SLOT_BUDGET,
            Unroll::IfWorthwhile => BUDGET,
            Unroll::Never => 0,
        };
        // A loop that tests first starts once more than it turns.
        (budget / size.max(1)).max(1) + 1
    }

    /// Marks the carried values that start as a constant and step by one, if the loop's length is known.
    fn find_counters(&mut self, body: &Body, scope: ScopeId) {
        if induction::turns(body, scope, BUDGET, &mut |value| body.constant(value)).is_none() {
            return;
        }
        for &carried in &body.scope(scope).carried {
            let is_step = |source| {
                body.with_constant(source, Op::Int(lowtide_ir::number::IntOp::Add))
                    .is_some_and(|step| step.0 == carried)
            };
            self.is_counted[carried.index()] =
                body.sources(carried).all(|source| body.constant(source).is_some() || is_step(source));
        }
    }

    fn weigh(&mut self, body: &Body, region: RegionId, is_worthwhile: &mut bool) -> Weight {
        let mut total = Weight::default();
        for &value in body.region(region) {
            let own = match body.op(value) {
                op if op.opens_scope() => {
                    let scope = body.scope_of(value);
                    if op == Op::Loop {
                        self.find_counters(body, scope);
                    }
                    let mut inner = Weight::default();
                    for &region in &body.scope(scope).regions {
                        inner.add(self.weigh(body, region, is_worthwhile));
                    }
                    self.weights[scope.index()] = inner;
                    let most = self.most_turns(body, scope);
                    let turns = (op == Op::Loop)
                        .then(|| induction::turns(body, scope, most, &mut |value| body.constant(value)));
                    *is_worthwhile |= turns.flatten().is_some();
                    Weight {
                        size: inner.size.max(1) * turns.flatten().map_or(1, |turns| (turns - 1).max(1)),
                        ..inner
                    }
                }
                Op::Load | Op::Store => {
                    let address = body.operands(value)[0];
                    let is_indexed =
                        body.op(address) != Op::Slot && body.access(value).space == Space::Private;
                    Weight { size: 1, indexes_stack: is_indexed }
                }
                // What follows from a counter alone is folded away, and so is a choice by it.
                Op::Select if self.is_counted[body.operands(value)[0].index()] => Weight::default(),
                op if op.arity().is_some_and(|arity| arity > 0)
                    && body.operands(value).iter().all(|&operand| {
                        self.is_counted[operand.index()] || body.constant(operand).is_some()
                    }) =>
                {
                    self.is_counted[value.index()] = true;
                    Weight::default()
                }
                Op::Low | Op::High | Op::Pack | Op::Extend { .. } | Op::Break | Op::Continue => {
                    Weight::default()
                }
                _ => Weight { size: 1, indexes_stack: false },
            };
            total.add(own);
        }
        total
    }
}

impl Weight {
    fn add(&mut self, other: Self) {
        self.size += other.size;
        self.indexes_stack |= other.indexes_stack;
    }
}

impl Pass for Unroller {
    fn rewrite(&mut self, r: &mut Rewriter<'_>, value: Value) {
        let old = r.old;
        if old.op(value) != Op::Loop {
            return r.copy(self, value);
        }
        let id = old.scope_of(value);
        let size = self.weights[id.index()].size.max(1);
        let most = self.most_turns(old, id).min(self.fuel / size);
        let mut constant = |value| {
            let new = r.get(value);
            r.b.constant(new)
        };
        let Some(turns) = induction::turns(old, id, most, &mut constant) else { return r.copy(self, value) };
        let kept_facts = std::mem::replace(&mut r.keeps_facts, false);
        let before = r.b.value_count();
        let fuel = self.fuel;
        let whole = r.b.begin_block();
        let mut carried = Some(r.operands(value));
        for _ in 0..turns {
            let Some(values) = carried else { break };
            r.set_all(old.scope(id).carried.iter().copied(), &values);
            let turn = r.b.begin_block();
            r.targets[id.index()] = Targets { breaks: Some(whole), continues: Some(turn), is_unrolled: true };
            r.region(self, old.scope(id).regions[0]);
            carried = r.b.end();
            self.fuel = fuel.saturating_sub(r.b.value_count() - before);
        }
        if r.b.is_reachable() {
            r.b.unreachable();
        }
        r.keeps_facts = kept_facts;
        r.end(id);
    }
}

/// How a carried value is held in the new loop.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Same,
    Unchanged,
    /// It has 64 bits, and fits in 32.
    Narrow,
    InSpace(Space),
}

struct Simplifier;

/// Drops the carried values that never change, narrows counters, and moves each loop's test to its end.
pub fn simplify(function: &mut Function<'_>) -> bool {
    let has_loops = has_loops(&function.body);
    if has_loops {
        function.body = Rewriter::new(function).run(&mut Simplifier);
    }
    has_loops
}

/// The test that a loop starts with, after a few instructions that can be repeated.
fn leading_test(body: &Body, scope: ScopeId) -> Option<Test> {
    let insts = body.region(body.scope(scope).regions[0]);
    let test = induction::tests(body, scope).next().filter(|test| test.position <= MOST_ROTATED)?;
    let is_pure = insts[..test.position].iter().all(|&value| body.op(value).arity().is_some());
    let is_last = insts[test.position + 1..].iter().all(|&value| body.op(value) == Op::Continue);
    induction::latch(body, scope).and(Some(test)).filter(|_| is_pure && !is_last)
}

impl Simplifier {
    fn form(
        r: &mut Rewriter<'_>,
        scope: ScopeId,
        carried: Value,
        start: Value,
    ) -> (Form, Option<crate::Facts>) {
        let old = r.old;
        let first = old.operands(old.scope(scope).inst)[old.number(carried)];
        if old.sources(carried).all(|source| source == carried || source == first) {
            return (Form::Unchanged, None);
        }
        if let Op::ToGeneric(space) = r.b.op(start)
            && old
                .sources(carried)
                .skip(1)
                .all(|source| induction::is_in_space(old, source, space, &mut vec![carried]))
        {
            return (Form::InSpace(space), None);
        }
        let mut outer = |value| {
            let new = r.get(value);
            r.b.facts(new)
        };
        let facts = induction::facts_of(old, scope, carried, &mut outer);
        (
            if old.ty(carried) == Ty::B64 && facts.is_some_and(|facts| facts.fits_i32()) {
                Form::Narrow
            } else {
                Form::Same
            },
            facts,
        )
    }

    fn held(r: &mut Rewriter<'_>, forms: &[Form], values: &[Value]) -> Values {
        let hold = |(form, &value): (&Form, &Value)| match *form {
            Form::Same => Some(value),
            Form::Unchanged => None,
            Form::Narrow => Some(r.b.low(value)),
            Form::InSpace(space) => Some(r.b.in_space(space, value)),
        };
        forms.iter().zip(values).filter_map(hold).collect()
    }

    /// Builds the instructions before the test, for these carried values. Gives its condition and what it would pass.
    fn test(
        &mut self,
        r: &mut Rewriter<'_>,
        scope: ScopeId,
        test: Test,
        carried: &[Value],
    ) -> (Value, Values) {
        let own = r.old.scope(scope);
        r.set_all(own.carried.iter().copied(), carried);
        let kept_facts = std::mem::replace(&mut r.keeps_facts, false);
        r.insts(self, &r.old.region(own.regions[0])[..test.position]);
        r.keeps_facts = kept_facts;
        (r.get(test.condition), r.operands(test.exit))
    }

    fn build_loop(&mut self, r: &mut Rewriter<'_>, id: ScopeId, starts: &[Value], test: Option<Test>) {
        let old = r.old;
        let scope = old.scope(id);
        let latch = induction::latch(old, id);
        let (forms, facts): (Vec<_>, Vec<_>) = match latch {
            Some(_) => scope
                .carried
                .iter()
                .zip(starts)
                .map(|(&carried, &start)| Self::form(r, id, carried, start))
                .unzip(),
            None => starts.iter().map(|_| (Form::Same, None)).unzip(),
        };
        let first = Self::held(r, &forms, starts);
        let (label, held) = r.b.begin_loop(&first, scope.writes, scope.unroll);
        r.targets[id.index()] = Targets { breaks: Some(label), continues: Some(label), is_unrolled: false };
        let mut held = held.into_iter();
        for (position, &carried) in scope.carried.iter().enumerate() {
            let own = if forms[position] == Form::Unchanged {
                starts[position]
            } else {
                held.next().unwrap_or_default()
            };
            if let Some(facts) = facts[position] {
                r.b.assume(own, crate::Facts::new(r.b.ty(own), Some(facts.range), facts.ones));
            }
            let value = match forms[position] {
                Form::Same | Form::Unchanged => own,
                Form::Narrow => r.b.extend(own, true),
                Form::InSpace(space) => r.b.to_generic(space, own),
            };
            r.set(carried, value);
        }
        let insts = old.region(scope.regions[0]);
        let Some(latch) = latch else { return r.insts(self, insts) };
        let skipped = test.map_or(insts.len() - 1, |test| test.position);
        r.insts(self, &insts[..skipped]);
        r.insts(self, insts.get(skipped + 1..insts.len() - 1).unwrap_or_default());
        if !r.b.is_reachable() {
            return;
        }
        let mut next = r.operands(latch);
        // Its bounds are those of the carried value, which its own arithmetic does not show.
        for (next, _) in next.iter_mut().zip(&forms).filter(|(_, form)| **form == Form::Narrow) {
            let low = r.b.low(*next);
            *next = r.b.extend(low, true);
        }
        if let Some(test) = test {
            let (stops, passed) = self.test(r, id, test, &next);
            r.b.begin_if(stops);
            r.b.break_to(label, &passed);
            r.b.end();
        }
        let next = Self::held(r, &forms, &next);
        r.b.continue_to(label, &next);
    }
}

impl Pass for Simplifier {
    fn rewrite(&mut self, r: &mut Rewriter<'_>, value: Value) {
        if r.old.op(value) != Op::Loop {
            return r.copy(self, value);
        }
        let id = r.old.scope_of(value);
        let starts = r.operands(value);
        let test = leading_test(r.old, id);
        let (stops, passed) = match test {
            Some(test) => self.test(r, id, test, &starts),
            None => (r.b.bool(false), Values::new()),
        };
        let runs = r.b.not(stops);
        match r.b.decide(runs) {
            Some(false) => return r.set_all(r.old.scope(id).results.iter().copied(), &passed),
            Some(true) => self.build_loop(r, id, &starts, test),
            None => {
                let guard = r.b.begin_if(runs);
                self.build_loop(r, id, &starts, test);
                if let Some(results) = r.b.end() {
                    r.b.break_to(guard, &results);
                }
                r.b.otherwise();
                r.b.break_to(guard, &passed);
            }
        }
        r.end(id);
    }
}
