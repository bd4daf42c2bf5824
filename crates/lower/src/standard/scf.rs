//! Structured control flow as branches. These rules emit cf in an expansion, and llvm otherwise.

use lowtide_dialects::scf;
use lowtide_ir::number::CastOp;
use lowtide_ir::{Attr, BlockId, Op, OpId, Region, Result, Type, ValueId};
use lowtide_targets::llvm;

use crate::emit::Count;
use crate::{Lowering, Outputs, Rule, rules};

pub static SCF: &[Rule] = rules![
    scf::For => for_loop,
    scf::While => while_loop,
    scf::If => if_else,
    scf::IndexSwitch => index_switch,
    scf::ExecuteRegion => execute_region,
    scf::Parallel => parallel,
    scf::Forall => forall,
];

fn for_loop(op: scf::For<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let [start, end, step] = [op.lower(), op.upper(), op.step()].map(|bound| out.value(bound));
    let count = Count { start, end, step, unsigned: op.unsigned() };
    let initial = out.values(op.inits());
    let (results, latch) = out.counted_loop_and_latch(count, &initial, |out, counter, carried| {
        out.inline(op.body(), &[counter].iter().chain(carried).copied().collect::<Outputs>())
    })?;
    keep_loop_annotation(*op, latch, out);
    Ok(results)
}

/// LLVM reads hints such as an unroll count from the branch that closes a loop.
pub fn keep_loop_annotation(op: Op<'_>, latch: OpId, out: &mut Lowering<'_>) {
    annotate_loop(op.attr("loop_annotation").or(op.attr("llvm.loop_annotation")), latch, out);
}

pub fn annotate_loop(annotation: Option<Attr>, latch: OpId, out: &mut Lowering<'_>) {
    let (cx, Some(annotation)) = (out.cx, annotation) else { return };
    match out.body.op(cx, latch).def().slot_of::<llvm::LoopAnnotation>() {
        Some(slot) if llvm::LoopAnnotation::of(cx, annotation).is_some() => {
            out.body.set_prop(latch, slot, Some(annotation));
        }
        _ => out.body.set_attr(cx, latch, "loop_annotation", Some(annotation)),
    }
}

fn while_loop(op: scf::While<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let initial = out.values(op.inits());
    let header = out.block_for(&initial);
    let after = out.new_block(&[]);
    out.branch(header, &initial);
    let state = out.start(header);
    let tested = out.inline(op.before(), &state)?;
    let goes_on = tested[0];
    let passed = &tested[1..];

    let inside = out.block_for(passed);
    out.branch_if(goes_on, (inside, passed), (after, &[]));
    let arguments = out.start(inside);
    let next = out.inline(op.after(), &arguments)?;
    let latch = out.branch(header, &next);
    keep_loop_annotation(*op, latch, out);
    out.start(after);
    Ok(passed.into())
}

fn if_else(op: scf::If<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let condition = out.value(op.condition());
    branch_on(*op, out, condition)
}

/// Runs the first region of `op` if the condition holds, and otherwise its second, which may be empty.
pub fn branch_on(op: Op<'_>, out: &mut Lowering<'_>, condition: ValueId) -> Result<Outputs> {
    let types = out.convert_types(op.results())?;
    let then = out.new_block(&[]);
    let join = out.new_block(&types);
    let otherwise = if op.region(1).is_empty() { join } else { out.new_block(&[]) };
    out.branch_if(condition, (then, &[]), (otherwise, &[]));
    out.assuming(condition, |out| arm(out, then, op.region(0), join))?;
    if otherwise != join {
        arm(out, otherwise, op.region(1), join)?;
    }
    let results = out.start(join);
    // Upstream gives the results a block of their own, and people's tests expect it.
    if !results.is_empty() && !out.is_lean() {
        let rest = out.new_block(&[]);
        out.branch(rest, &[]);
        out.start(rest);
    }
    Ok(results)
}

fn arm(out: &mut Lowering<'_>, block: BlockId, region: Region<'_>, join: BlockId) -> Result<()> {
    out.start(block);
    let yielded = out.inline(region, &[])?;
    out.branch(join, &yielded);
    Ok(())
}

/// The selector is compared whole, where upstream cuts it to 32 bits.
fn index_switch(op: scf::IndexSwitch<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let cx = op.cx;
    let selector = out.value(op.selector());
    let types = out.convert_types(op.values())?;
    let flag = out.cast(CastOp::SignedResize, selector, Type::I64);
    let values = op.cases().iter().map(|&case| cx.int(Type::I64, case));
    let values =
        (values.len() > 0).then(|| cx.dense(cx.vector_type(&[values.len() as i64], Type::I64), values));
    let cases: Vec<_> = op.cases().iter().map(|_| (out.new_block(&[]), &[][..])).collect();
    let default = out.new_block(&[]);
    let join = out.new_block(&types);
    out.switch(flag, (default, &[]), values, &cases);
    for (case, region) in cases.iter().zip(op.case_regions()) {
        arm(out, case.0, region, join)?;
    }
    arm(out, default, op.default_region(), join)?;
    Ok(out.start(join))
}

fn execute_region(op: scf::ExecuteRegion<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let types = out.convert_types(op.values())?;
    let inside = out.new_block(&[]);
    let join = out.new_block(&types);
    out.branch(inside, &[]);
    out.start(inside);
    out.splice_into(op.body(), join)
}

/// What a nest of loops does with its counters and carried values.
pub type NestBody<'b> = dyn Fn(&mut Lowering<'_>, &[ValueId], &[ValueId]) -> Result<Outputs> + 'b;

/// One loop inside another for each count, outermost first.
pub fn loop_nest(
    out: &mut Lowering<'_>,
    counts: &[Count],
    carried: &[ValueId],
    body: &NestBody<'_>,
) -> Result<Outputs> {
    let limit = lowtide_ir::limits::NESTING as usize;
    lowtide_ir::ensure!(counts.len() <= limit, out.loc, "this has more loops than the limit of {limit}");
    inner_loops(out, counts, &mut Outputs::new(), carried, body)
}

fn inner_loops(
    out: &mut Lowering<'_>,
    counts: &[Count],
    counters: &mut Outputs,
    carried: &[ValueId],
    body: &NestBody<'_>,
) -> Result<Outputs> {
    let Some((&count, inner)) = counts.split_first() else { return body(out, counters, carried) };
    out.counted_loop(count, carried, |out, counter, carried| {
        counters.push(counter);
        inner_loops(out, inner, counters, carried, body)
    })
}

fn counts([starts, ends, steps]: [Outputs; 3], unsigned: bool) -> Vec<Count> {
    (0..starts.len()).map(|n| Count { start: starts[n], end: ends[n], step: steps[n], unsigned }).collect()
}

/// Inside one thread, a parallel loop runs in order.
fn parallel(op: scf::Parallel<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let counts = counts([op.lower(), op.upper(), op.step()].map(|list| out.values(list)), op.unsigned());
    let initial = out.values(op.inits());
    loop_nest(out, &counts, &initial, &|out, counters, carried| {
        let reduce = out.inline_up_to_terminator(op.body(), counters)?;
        let reductions = reduce.into_iter().flat_map(|reduce| reduce.operands().iter().zip(reduce.regions()));
        let combine = |((value, region), &so_far)| {
            let value = out.value(value);
            Ok(out.inline(region, &[so_far, value])?[0])
        };
        reductions.zip(carried).map(combine).collect()
    })
}

fn forall(op: scf::Forall<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    if !op.outputs().is_empty() {
        return out.leave(*op, "its tensors must be bufferized first");
    }
    let bounds = [op.lower(), op.upper(), op.step()].map(|list| {
        let extents = out.extents(list);
        extents.into_iter().map(|extent| out.extent_value(extent)).collect()
    });
    loop_nest(out, &counts(bounds, false), &[], &|out, counters, _| {
        out.inline_up_to_terminator(op.body(), counters).map(|_| Outputs::new())
    })
}
