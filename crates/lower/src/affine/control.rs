//! Affine loops and conditions.

use lowtide_dialects::arith::AtomicKind;
use lowtide_dialects::vector::Kind;
use lowtide_dialects::{affine, scf};
use lowtide_ir::number::{IntOp, IntPredicate};
use lowtide_ir::{Op, Region, RegionId, Result, Type, Types, ValueId};

use super::expressions::{exact_index, extreme, results};
use crate::emit::Count;
use crate::standard::scf::{branch_on, keep_loop_annotation, loop_nest};
use crate::vector::Combiner;
use crate::{Lowering, Outputs};

/// The same region, ending in `scf.yield`.
fn yielding_region(out: &mut Lowering<'_>, region: Region<'_>) -> Result<RegionId> {
    if region.is_empty() {
        return Ok(out.body.new_region());
    }
    out.in_new_region(&region.arguments().types().collect::<Types>(), |out, arguments| {
        let yielded = out.inline(region, arguments)?;
        out.op(scf::Yield::def()).operands(&yielded).emit();
        Ok(())
    })
}

fn result_types(op: Op<'_>) -> Types {
    op.results().types().collect()
}

pub fn for_loop(op: affine::For<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let start = extreme(out, IntOp::MaxS, &op.lower().results, op.lower(), op.lower_operands())?;
    let end = extreme(out, IntOp::MinS, &op.upper().results, op.upper(), op.upper_operands())?;
    let step = exact_index(out, op.step())?;
    let initial = out.values(op.inits());
    if !out.emits_llvm() {
        let body = yielding_region(out, op.body())?;
        let new = out.op(scf::For::def()).operands(&[start, end, step]).operands(&initial).regions(&[body]);
        let new = new.attrs(op.attr_dict()).finish(&result_types(*op));
        return Ok(out.body.results(new).into());
    }
    let count = Count { start, end, step, unsigned: false };
    let (results, latch) = out.counted_loop_and_latch(count, &initial, |out, counter, carried| {
        out.inline(op.body(), &[&[counter], carried].concat())
    })?;
    keep_loop_annotation(*op, latch, out);
    Ok(results)
}

pub fn if_else(op: affine::If<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let set = op.condition();
    let mut all = None;
    for (value, &is_equality) in results(out, &set.map, op.inputs())?.into_iter().zip(&set.is_equality) {
        let holds =
            out.compare_with(if is_equality { IntPredicate::Eq } else { IntPredicate::Sge }, value, 0);
        all = Some(all.map_or(holds, |all| out.and(all, holds)));
    }
    let condition = all.unwrap_or_else(|| out.int(Type::I1, 1));
    if out.emits_llvm() {
        return branch_on(*op, out, condition);
    }
    let regions = [yielding_region(out, op.then_region())?, yielding_region(out, op.else_region())?];
    let new = out.op(scf::If::def()).operand(condition).regions(&regions).finish(&result_types(*op));
    Ok(out.body.results(new).into())
}

fn reduction(kind: AtomicKind) -> Option<Kind> {
    Some(match kind {
        AtomicKind::AddF | AtomicKind::AddI => Kind::Add,
        AtomicKind::MulF | AtomicKind::MulI => Kind::Mul,
        AtomicKind::AndI => Kind::And,
        AtomicKind::OrI => Kind::Or,
        AtomicKind::XorI => Kind::Xor,
        AtomicKind::MaximumF => Kind::MaximumF,
        AtomicKind::MinimumF => Kind::MinimumF,
        AtomicKind::MaxNumF => Kind::MaxNumF,
        AtomicKind::MinNumF => Kind::MinNumF,
        AtomicKind::MaxS => Kind::MaxSI,
        AtomicKind::MinS => Kind::MinSI,
        AtomicKind::MaxU => Kind::MaxUI,
        AtomicKind::MinU => Kind::MinUI,
        AtomicKind::Assign => return None,
    })
}

pub fn parallel(op: affine::Parallel<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let combiner = |(kind, ty)| Some(Combiner::new(reduction(kind)?, ty));
    let Some(combiners) = op.kinds().zip(op.values().types()).map(combiner).collect::<Option<Vec<_>>>()
    else {
        return out.leave(*op, "\"assign\" does not say which turn's value to keep");
    };
    let mut bounds = |side: usize, pick| {
        let bounds = op.bounds()[side];
        bounds
            .groups()
            .map(|group| extreme(out, pick, group, bounds.map, bounds.operands))
            .collect::<Result<Outputs>>()
    };
    let starts = bounds(0, IntOp::MaxS)?;
    let ends = bounds(1, IntOp::MinS)?;
    let steps: Outputs = op.steps().iter().map(|step| out.index(step.as_int(op.cx).unwrap_or(1))).collect();
    let initial = combiners.iter().map(|combiner| combiner.neutral(out)).collect::<Result<Outputs>>()?;
    if !out.emits_llvm() && !steps.is_empty() {
        let body = out.in_new_region(&Types::from_elem(Type::INDEX, steps.len()), |out, counters| {
            let yielded = out.inline(op.body(), counters)?;
            reduce(out, &yielded, &combiners)
        })?;
        let new = out
            .op(scf::Parallel::def())
            .operands(&starts)
            .operands(&ends)
            .operands(&steps)
            .operands(&initial);
        let new = new.regions(&[body]).finish(&result_types(*op));
        return Ok(out.body.results(new).into());
    }
    let count = |n: usize| Count { start: starts[n], end: ends[n], step: steps[n], unsigned: false };
    loop_nest(out, &(0..steps.len()).map(count).collect::<Vec<_>>(), &initial, &|out, counters, carried| {
        let yielded = out.inline(op.body(), counters)?;
        Ok((0..yielded.len()).map(|n| combiners[n].combine(out, carried[n], yielded[n])).collect())
    })
}

fn reduce(out: &mut Lowering<'_>, values: &[ValueId], combiners: &[Combiner]) -> Result<()> {
    let region = |(&value, combiner): (&ValueId, &Combiner)| {
        out.in_new_region(&[out.type_of(value); 2], |out, sides| {
            let combined = combiner.combine(out, sides[0], sides[1]);
            out.op(scf::ReduceReturn::def()).operand(combined).emit();
            Ok(())
        })
    };
    let regions = values.iter().zip(combiners).map(region).collect::<Result<Vec<_>>>()?;
    out.op(scf::Reduce::def()).operands(values).regions(&regions).emit();
    Ok(())
}
