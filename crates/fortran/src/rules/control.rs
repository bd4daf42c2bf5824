//! Rules for `if`, `do` and `select case`.

use lowtide_ir::number::{IntOp, IntPredicate};
use lowtide_ir::{Op, Result, ValueId, bail, ensure};
use lowtide_lower::{Count, Lowering, Outputs, Rule, annotate_loop, branch_on, loop_nest, rules};
use lowtide_targets::llvm;

use super::array::exactly;
use super::storage_type;
use crate::fir::{self, Case};

pub static RULES: &[Rule] = rules![
    fir::If => |op: fir::If<'_>, out: &mut Lowering<'_>| {
        let condition = out.value(op.condition());
        branch_on(*op, out, condition)
    },
    fir::DoLoop => do_loop,
    fir::Concurrent => |op: fir::Concurrent<'_>, out: &mut Lowering<'_>| {
        out.inline_up_to_terminator(op.body(), &[])?.map_or(Ok(()), |last| out.lower(last))
    },
    fir::ConcurrentLoop => concurrent_loop,
    fir::Select[&fir::SELECT_CASE] => select_case,
    fir::Unreachable => |_: Op<'_>, out: &mut Lowering<'_>| Ok(_ = out.op(llvm::Unreachable::def()).emit()),
];

/// From the first, the last and the step. It may be negative.
pub fn trip_count(out: &mut Lowering<'_>, [first, last, step]: [ValueId; 3]) -> ValueId {
    let span = out.sub(last, first);
    let span = out.add(span, step);
    out.int_op(IntOp::DivS, span, step)
}

fn turns(out: &mut Lowering<'_>, bounds: [ValueId; 3]) -> Count {
    Count { start: out.index(0), end: trip_count(out, bounds), step: out.index(1), unsigned: false }
}

fn do_loop(op: fir::DoLoop<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let bounds @ [first, _, step] = [op.first(), op.last(), op.step()].map(|bound| out.value(bound));
    let count = turns(out, bounds);
    let skipped = usize::from(op.gives_counter());
    let initial: Outputs = [first].into_iter().chain(out.values(op.inits())).collect();
    let (results, latch) = out.counted_loop_and_latch(count, &initial, |out, _, carried| {
        let yielded = out.inline(op.body(), carried)?;
        Ok([exactly(out, IntOp::Add, carried[0], step)]
            .into_iter()
            .chain(yielded.into_iter().skip(skipped))
            .collect())
    })?;
    annotate_loop(op.annotation(), latch, out);
    Ok(results[1 - skipped..].into())
}

/// One thread takes the turns in order, so a variable that is reduced needs no copy.
fn concurrent_loop(op: fir::ConcurrentLoop<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let [first, last, step] = [op.first(), op.last(), op.step()].map(|bounds| out.values(bounds));
    let counts: Vec<_> = (0..first.len()).map(|n| turns(out, [first[n], last[n], step[n]])).collect();
    loop_nest(out, &counts, &[], &|out, turns, _| {
        let mut arguments = Outputs::new();
        for (n, &turn) in turns.iter().enumerate() {
            let along = out.mul(turn, step[n]);
            arguments.push(out.add(first[n], along));
        }
        for (outer, recipe) in op.locals().iter().zip(op.recipes().unwrap_or_default()) {
            let recipe = recipe.as_symbol(op.cx).and_then(|path| out.symbols?.resolve(path)?.to());
            let Some(recipe) = recipe else { bail!(op, "needs a 'fir.local' for each local variable") };
            let outer = out.value(outer);
            arguments.push(local_variable(out, recipe, outer)?);
        }
        arguments.extend(out.values(op.reduced()));
        out.inline_up_to_terminator(op.body(), &arguments).map(|_| Outputs::new())
    })
}

fn local_variable(out: &mut Lowering<'_>, recipe: fir::Local<'_>, outer: ValueId) -> Result<ValueId> {
    let local = out.stack_slot(storage_type(out, recipe.ty())?);
    for region in [recipe.init(), recipe.copy()].into_iter().filter(|region| !region.is_empty()) {
        ensure!(
            region.arguments().len() == 2 && !region.has_several_blocks(),
            recipe,
            "needs one block with two arguments"
        );
        out.inside_isolated(*recipe, |out| out.inline(region, &[outer, local]))?;
    }
    Ok(local)
}

fn select_case(op: fir::Select<'_>, out: &mut Lowering<'_>) -> Result<()> {
    let selector = out.value(op.selector());
    let bounds = out.values(op.bounds());
    ensure!(out.type_of(selector).is_int(op.cx), op, "can only select by an integer or a logical");
    let mut bounds = bounds.into_iter();
    let mut default = None;
    for (&tag, (block, passed)) in op.tags().iter().zip(op.branches()) {
        let block = out.successor(block);
        let passed = out.values(passed);
        let tests: &[_] = match Case::of(op.cx, tag) {
            Case::Equal => &[IntPredicate::Eq],
            Case::AtLeast => &[IntPredicate::Sge],
            Case::AtMost => &[IntPredicate::Sle],
            Case::Between => &[IntPredicate::Sge, IntPredicate::Sle],
            Case::Default => &[],
        };
        let tests: Outputs =
            tests.iter().zip(&mut bounds).map(|(&test, bound)| out.compare(test, selector, bound)).collect();
        match tests.into_iter().reduce(|a, b| out.and(a, b)) {
            Some(suits) => {
                let next = out.new_block(&[]);
                out.branch_if(suits, (block, &passed), (next, &[]));
                out.start(next);
            }
            None => default = Some((block, passed)),
        }
    }
    match default {
        Some((block, passed)) => out.branch(block, &passed),
        None => out.op(llvm::Unreachable::def()).emit(),
    };
    Ok(())
}
