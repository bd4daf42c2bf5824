//! `loop-invariant-code-motion`: one walk moves each op out of every loop that it does not depend on.

use cranelift_entity::SecondaryMap;
use lowtide_dialects::fold::splat_bits;
use lowtide_ir::number::{IntOp, sign_extend};
use lowtide_ir::{Body, Context, Effect, Op, OpId, Region, RegionId, Traits, ValueId};

use crate::rewriter::own_regions;
use crate::{Action, Pass};

pub(crate) const PASS: Pass = Pass {
    name: "loop-invariant-code-motion",
    summary: "Moves out of loops what is the same in each turn",
    anchor: "",
    options: &[],
    action: Action::Run(|mut anchor, _| {
        let cx = anchor.cx;
        anchor.for_each_body(|body, regions| hoist(cx, body, regions));
        Ok(())
    }),
};

fn hoist(cx: &Context, body: &mut Body, regions: &[RegionId]) {
    let mut plan = Plan::default();
    regions.iter().for_each(|&region| plan.region(body.region(cx, region), 0));
    for (op, before) in plan.moves {
        if let Some(block) = body.op(cx, before).block().map(|block| block.id) {
            body.unlink_op(op);
            body.insert_op(op, block, Some(before));
        }
    }
}

#[derive(Default)]
struct Plan {
    /// The ops around the one being looked at, outermost first.
    around: Vec<OpId>,
    /// How many ops will be around each value. One that is not seen yet counts as outermost, which is safe:
    /// it comes later in a region that branches, and nothing leaves such a region.
    depths: SecondaryMap<ValueId, u32>,
    /// Each op, and the loop that it goes ahead of.
    moves: Vec<(OpId, OpId)>,
}

impl Plan {
    /// Nothing may move further out than `floor`.
    fn region(&mut self, region: Region<'_>, floor: u32) {
        let here = self.around.len() as u32;
        let floor = if region.has_several_blocks() { here } else { floor };
        for block in region.blocks() {
            block.arguments().ids.iter().for_each(|&argument| self.depths[argument] = here);
            for op in block.ops() {
                let needed =
                    || op.operands().ids.iter().map(|&operand| self.depths[operand]).fold(floor, u32::max);
                let depth = if can_run_anywhere(op) { needed() } else { here };
                if depth < here {
                    self.moves.push((op.id, self.around[depth as usize]));
                }
                op.results().ids.iter().for_each(|&result| self.depths[result] = depth);
                self.around.push(op.id);
                own_regions(op).for_each(|inner| {
                    self.region(inner, if op.has(Traits::LOOP) { floor } else { here + 1 })
                });
                self.around.pop();
            }
        }
    }
}

fn can_run_anywhere(op: Op<'_>) -> bool {
    let has_safe_divisor = || {
        let divisor = op.operands().get(1).filter(|_| op.def().row::<IntOp>().is_some())?;
        let width = divisor.ty().element(op.cx).bit_width(op.cx).filter(|&width| width <= 64)?;
        Some(!matches!(sign_extend(splat_bits(divisor)?, width), 0 | -1))
    };
    let is_safe = match op.effects() {
        [] => true,
        [Effect::MayTrap] => has_safe_divisor() == Some(true),
        _ => false,
    };
    is_safe && op.regions().len() == 0 && !op.has(Traits::TERMINATOR)
}
