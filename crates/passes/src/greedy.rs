//! Folds and rewrites ops from the top down, gathers constants, sweeps, and goes round until nothing changes.

use lowtide_dialects::fold::materialize;
use lowtide_ir::{Attr, BlockId, Body, Context, Folded, OpDef, OpId, RegionId, Traits, Type, ValueId};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::dead_code::{branching_regions, erase_unreachable_blocks};
use crate::{Anchor, Rewriter, ops_in, sweep};

/// Tries to simplify one op, before which the rewriter stands. `None` means that it changed nothing.
pub type Pattern = fn(&mut Rewriter<'_>, OpId) -> Option<()>;

pub(crate) const ROUNDS: usize = 10;
/// New ops past so many wait for the next round.
const NEW_OPS_PER_OP: usize = 16;

/// What upstream's greedy driver does with no patterns, to everything inside the op.
pub fn fold_and_sweep(anchor: &mut Anchor<'_>) {
    let cx = anchor.cx;
    anchor.for_each_body(|body, regions| fold_body(cx, body, regions));
}

/// The same for the regions of one isolated op, without those of the isolated ops inside it.
pub fn fold_body(cx: &Context, body: &mut Body, regions: &[RegionId]) {
    rewrite_greedily(cx, body, regions, &[]);
}

pub fn rewrite_greedily(cx: &Context, body: &mut Body, regions: &[RegionId], patterns: &[Pattern]) {
    for _ in 0..ROUNDS {
        if !round(cx, body, regions, patterns) {
            break;
        }
    }
}

/// Returns whether another round might find more to do.
pub(crate) fn round(cx: &Context, body: &mut Body, regions: &[RegionId], patterns: &[Pattern]) -> bool {
    let mut changed = false;
    for &region in regions {
        let Some(entry) = body.region(cx, region).entry().map(|entry| entry.id) else { continue };
        let mut pending = ops_in(cx, body, &[region]);
        let mut erased = false;
        for inner in branching_regions(cx, body, &[region], &pending) {
            erased |= erase_unreachable_blocks(cx, body, inner);
        }
        if erased {
            pending = ops_in(cx, body, &[region]);
        }
        pending.reverse();
        // In a module's own region an op may use its own result, and a pattern could follow that for ever.
        let last_to_visit = (body.op_count() + NEW_OPS_PER_OP * pending.len()) as u32;
        let mut rewriter = Rewriter::new(cx, body);
        let mut constants = Constants::new(entry);
        while let Some(op) = pending.pop() {
            let first_new = rewriter.body.op_count() as u32;
            if rewriter.get(op).block().is_some() && simplify(&mut rewriter, &mut constants, op, patterns) {
                let new = first_new..last_to_visit.min(rewriter.body.op_count() as u32);
                pending.extend(new.rev().map(OpId::from_u32));
                changed = true;
            }
        }
        rewriter.finish();
    }
    sweep(cx, body, regions);
    changed
}

fn simplify(rewriter: &mut Rewriter<'_>, constants: &mut Constants, id: OpId, patterns: &[Pattern]) -> bool {
    rewriter.refresh(id);
    let op = rewriter.get(id);
    let def = op.def();
    if def.has(Traits::CONSTANT) {
        constants.gather(rewriter, id);
        return false;
    }
    if def.has(Traits::COMMUTATIVE) && op.operands().len() == 2 {
        let is_constant = |index| op.operands().at(index).constant().is_some();
        if is_constant(0) && !is_constant(1) {
            rewriter.body.operands_mut(id).swap(0, 1);
        }
    }
    rewriter.stand_before(id);
    fold(rewriter, id).is_some() || patterns.iter().any(|pattern| pattern(rewriter, id).is_some())
}

fn fold(rewriter: &mut Rewriter<'_>, id: OpId) -> Option<()> {
    let op = rewriter.get(id);
    let (def, &[result]) = (op.def(), op.results().ids) else { return None };
    let ty = rewriter.type_of(result);
    let value = match (def.fold)(op)? {
        Folded::Value(value) => (value != result).then_some(value)?,
        Folded::Constant(value) => materialize(rewriter, def, value, ty)?,
    };
    rewriter.replace(id, &[value]);
    Some(())
}

/// One of each constant, at the top of the entry block.
struct Constants {
    entry: BlockId,
    known: FxHashMap<(&'static OpDef, Attr, Type), ValueId>,
    placed: FxHashSet<OpId>,
}

impl Constants {
    fn new(entry: BlockId) -> Self {
        Self { entry, known: FxHashMap::default(), placed: FxHashSet::default() }
    }

    /// As upstream does, this leaves the leading constants in order and puts each later one first.
    fn gather(&mut self, rewriter: &mut Rewriter<'_>, id: OpId) {
        let op = rewriter.get(id);
        let Some((result, value)) = op.results().get(0).and_then(|result| Some((result, result.constant()?)))
        else {
            return;
        };
        let first = *self.known.entry((op.def(), value, result.ty())).or_insert(result.id);
        if first != result.id {
            return rewriter.replace(id, &[first]);
        }
        let in_place = op.block().is_some_and(|block| block.id == self.entry)
            && op.previous().is_none_or(|previous| self.placed.contains(&previous.id));
        self.placed.insert(id);
        if !in_place {
            let loc = op.loc().with_written(Attr::UNKNOWN_LOCATION);
            let top = rewriter.body.block(rewriter.cx, self.entry).first().map(|top| top.id);
            rewriter.body.unlink_op(id);
            rewriter.body.insert_op(id, self.entry, top);
            rewriter.body.set_loc(id, loc);
        }
    }
}
