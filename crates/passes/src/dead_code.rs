//! Erasing the ops whose results nothing uses, and the blocks that nothing reaches.

use lowtide_ir::{Body, Context, Op, OpId, RegionId, reverse_postorder};
use rustc_hash::FxHashSet;

use crate::rewriter::own_regions;
use crate::{Uses, ops_in};

/// Erases every op in `regions` that has no use and no lasting effect. Returns whether there was one.
pub fn sweep(cx: &Context, body: &mut Body, regions: &[RegionId]) -> bool {
    sweep_only(cx, body, regions, |op| op.is_removable())
}

pub(crate) fn sweep_only(
    cx: &Context,
    body: &mut Body,
    regions: &[RegionId],
    may_go: impl Fn(Op<'_>) -> bool,
) -> bool {
    let mut pending = ops_in(cx, body, regions);
    let mut uses = Uses::count(cx, body, &pending);
    let mut doomed = Vec::new();
    let mut changed = false;
    while let Some(id) = pending.pop() {
        let op = body.op(cx, id);
        if uses.is_unused(op) && op.block().is_some() && may_go(op) {
            doomed.push(id);
            changed = true;
        }
        while let Some(id) = doomed.pop() {
            let op = body.op(cx, id);
            doomed.extend(
                own_regions(op)
                    .flat_map(|region| region.blocks())
                    .flat_map(|block| block.ops())
                    .map(|op| op.id),
            );
            for operand in op.operands().iter() {
                uses.0[operand.id] -= 1;
                pending.extend(operand.defining_op().filter(|_| uses.of(operand.id) == 0).map(|op| op.id));
            }
            body.unlink_op(id);
        }
    }
    changed
}

/// `regions`, and those inside them, that have more than one block.
pub(crate) fn branching_regions(
    cx: &Context,
    body: &Body,
    regions: &[RegionId],
    ops: &[OpId],
) -> Vec<RegionId> {
    let inner = ops.iter().map(|&op| body.op(cx, op)).filter(|op| op.has_regions()).flat_map(own_regions);
    let all = regions.iter().map(|&region| body.region(cx, region)).chain(inner);
    all.filter(|region| region.has_several_blocks()).map(|region| region.id).collect()
}

pub(crate) fn erase_unreachable_blocks(cx: &Context, body: &mut Body, region: RegionId) -> bool {
    let region = body.region(cx, region);
    let reached: FxHashSet<_> = reverse_postorder(region).iter().map(|block| block.id).collect();
    let unreached: Vec<_> =
        region.blocks().map(|block| block.id).filter(|block| !reached.contains(block)).collect();
    unreached.iter().for_each(|&block| body.unlink_block(block));
    !unreached.is_empty()
}
