//! Simplifications of branches: deciding them, joining blocks, and dropping arguments that nothing needs.

use cranelift_entity::SecondaryMap;
use lowtide_dialects::cf::{self, Assert, CondBranch, Switch};
use lowtide_ir::def::Arity;
use lowtide_ir::{Attr, Block, BlockId, Body, Context, Op, OpId, RegionId, Values};

use crate::rewriter::Ids;
use crate::{Rewriter, Uses, ops_in};

pub fn decide_branch(rewriter: &mut Rewriter<'_>, id: OpId) -> Option<()> {
    let op = rewriter.get(id);
    let (target, passed) = if let Some(branch) = op.to::<CondBranch>() {
        let both_alike = branch.if_true() == branch.if_false()
            && branch.true_operands().ids == branch.false_operands().ids;
        op.branches().nth(usize::from(!both_alike && !branch.condition().constant()?.as_bool()?))?
    } else {
        let switch = op.to::<Switch>()?;
        let flag = if switch.case_values().is_some() { Some(switch.flag().constant()?) } else { None };
        let case = switch.cases().find(|case| Some(case.0) == flag);
        case.map_or((switch.default(), switch.default_operands()), |(_, block, passed)| (block, passed))
    };
    let target = target.id;
    let passed = Ids::from(passed.ids);
    cf::branch(rewriter, target, &passed);
    rewriter.replace(id, &[]);
    Some(())
}

pub fn drop_true_assertion(rewriter: &mut Rewriter<'_>, op: OpId) -> Option<()> {
    (rewriter.get(op).to::<Assert>()?.condition().constant()? == Attr::TRUE)
        .then(|| rewriter.replace(op, &[]))
}

/// The target and the operands of a branch that does nothing else, in whatever dialect.
fn as_jump(op: Op<'_>) -> Option<(Block<'_>, Values<'_>)> {
    let is_jump =
        matches!(op.def().successors, [only] if only.arity == Arity::One) && op.def().operands.len() == 1;
    (is_jump && op.attr_dict().is_none() && op.props().iter().all(Option::is_none))
        .then(|| op.branches().next())?
}

/// `branching` are the regions in `regions` that have several blocks, all of which can be reached.
pub fn simplify(cx: &Context, body: &mut Body, regions: &[RegionId], branching: &[RegionId]) -> bool {
    let blocks_of = |body: &Body| -> Vec<BlockId> {
        branching.iter().flat_map(|&region| body.region(cx, region).blocks()).map(|block| block.id).collect()
    };
    let joined = join_blocks(cx, body, &blocks_of(body));
    let blocks = blocks_of(body);
    let uses = Uses::count(cx, body, &ops_in(cx, body, regions));
    // Dropping arguments goes by the uses that were just counted, so it comes first.
    joined | drop_unused_arguments(cx, body, &blocks, &uses) | skip_empty_blocks(cx, body, &blocks)
}

/// A block that only one jump leads to becomes the rest of the block that jumps.
fn join_blocks(cx: &Context, body: &mut Body, blocks: &[BlockId]) -> bool {
    let mut entries = SecondaryMap::<BlockId, u32>::new();
    blocks
        .iter()
        .flat_map(|&block| body.block(cx, block).successors())
        .for_each(|target| entries[target.id] += 1);
    let mut rewriter = Rewriter::new(cx, body);
    let mut changed = false;
    for &block in blocks {
        while let Some(last) = rewriter.body.block(cx, block).last()
            && let Some((target, passed)) =
                as_jump(last).filter(|jump| entries[jump.0.id] == 1 && jump.0.id != block)
        {
            let jump = last.id;
            let target = target.id;
            let passed = Ids::from(passed.ids);
            rewriter.body.unlink_op(jump);
            rewriter.enter(block);
            rewriter.splice(target, &passed);
            rewriter.body.unlink_block(target);
            changed = true;
        }
    }
    rewriter.finish();
    changed
}

/// A branch to a block that takes nothing and only jumps on goes straight there.
fn skip_empty_blocks(cx: &Context, body: &mut Body, blocks: &[BlockId]) -> bool {
    let mut changed = false;
    for &block in blocks.iter().rev() {
        let Some(last) = body.block(cx, block).last().filter(|&last| is_plain(last)) else { continue };
        let id = last.id;
        for (index, def) in last.def().successors.iter().enumerate() {
            let last = body.op(cx, id);
            let empty = last.successor(index);
            let onward = empty.first().and_then(as_jump).filter(|_| empty.arguments().is_empty());
            // Two edges to one block cannot pass it different values in LLVM IR.
            let is_new = |target| last.successors().all(|other| other != target);
            let Some((target, passed)) =
                onward.filter(|&(target, passed)| target != empty && (passed.is_empty() || is_new(target)))
            else {
                continue;
            };
            let target = target.id;
            let mut groups = operand_groups(last);
            groups[def.operands.index()] = passed.ids.into();
            set_operand_groups(cx, body, id, &groups);
            body.successors_mut(id)[index] = target;
            changed = true;
        }
    }
    changed
}

/// Only a branch that has a whole operand group for each successor is rewritten.
fn is_plain(op: Op<'_>) -> bool {
    !op.is_unregistered() && op.def().successors.iter().all(|def| def.arity == Arity::One)
}

fn operand_groups(op: Op<'_>) -> Vec<Ids> {
    (0..op.def().operands.len()).map(|group| op.operand_group(group).ids.into()).collect()
}

fn set_operand_groups(cx: &Context, body: &mut Body, op: OpId, groups: &[Ids]) {
    let is_segmented = body.op(cx, op).def().is_segmented();
    let sizes: Vec<_> = groups.iter().filter(|_| is_segmented).map(|group| group.len() as u32).collect();
    body.set_operands(op, &groups.concat(), &sizes);
}

fn drop_unused_arguments(cx: &Context, body: &mut Body, blocks: &[BlockId], uses: &Uses) -> bool {
    let terminators: Vec<_> =
        blocks.iter().filter_map(|&block| Some(body.block(cx, block).last()?.id)).collect();
    let mut is_fixed = SecondaryMap::<BlockId, bool>::new();
    let others = terminators.iter().map(|&op| body.op(cx, op)).filter(|&op| !is_plain(op));
    others.flat_map(Op::successors).for_each(|target| is_fixed[target.id] = true);
    let is_needed = |block: Block<'_>, index| {
        is_fixed[block.id] || block.is_entry() || uses.of(block.arguments().ids[index]) > 0
    };

    let mut changed = false;
    for id in terminators {
        let op = body.op(cx, id);
        if op.successors().all(|target| (0..target.arguments().len()).all(|index| is_needed(target, index)))
            || !is_plain(op)
        {
            continue;
        }
        let mut groups = operand_groups(op);
        for (def, target) in op.def().successors.iter().zip(op.successors()) {
            let mut indices = 0..;
            groups[def.operands.index()]
                .retain(|_| indices.next().is_some_and(|index| is_needed(target, index)));
        }
        set_operand_groups(cx, body, id, &groups);
        changed = true;
    }
    for &id in blocks {
        let block = body.block(cx, id);
        let needed: Vec<_> = (0..block.arguments().len()).map(|index| is_needed(block, index)).collect();
        body.retain_arguments(id, |index| needed[index]);
    }
    changed
}
