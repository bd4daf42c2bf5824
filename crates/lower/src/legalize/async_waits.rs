//! From a wait for groups of asynchronous copies to a wait on the counter of outstanding ones.
//!
//! Copies of one kind complete in order. So a group is complete once no more are outstanding than were issued after
//! it, on whichever path issued the fewest.

use std::collections::BTreeSet;

use lowtide_ir::{Op, OpId, Region, reverse_postorder};
use lowtide_targets::llvm;
use lowtide_targets::rocdl::{AsyncMark, Stages, WaitAsyncMark, async_stage};
use rustc_hash::FxHashMap;

/// The highest count that the wait instructions can name.
const MOST: u8 = 63;
/// Stands for a group that is complete, or was never begun.
const COMPLETE: u8 = u8::MAX;

/// For each mark from the latest back, the fewest copies that have been issued since.
type Issued = [u8; MOST as usize + 1];

#[derive(Clone, Copy)]
pub struct Assumptions {
    /// Nothing is outstanding when the function starts.
    pub is_kernel: bool,
    /// A call may add marks.
    pub calls_may_mark: bool,
}

/// How many copies of `stage` may stay outstanding at each wait. A wait that has nothing to wait for is left out.
pub fn counts(body: Region<'_>, stage: Stages, assumed: Assumptions) -> FxHashMap<OpId, u8> {
    let blocks = reverse_postorder(body);
    let positions: FxHashMap<_, _> =
        blocks.iter().enumerate().map(|(position, block)| (block.id, position)).collect();
    let mut at_start = vec![[COMPLETE; MOST as usize + 1]; blocks.len()];
    if let Some(entry) = at_start.first_mut().filter(|_| !assumed.is_kernel) {
        entry.fill(0);
    }
    // Counts only fall, so the last one that a wait is given holds on every path.
    let mut counts = FxHashMap::default();
    let mut pending: BTreeSet<_> = (0..blocks.len()).collect();
    while let Some(position) = pending.pop_first() {
        let mut issued = at_start[position];
        for op in blocks[position].ops() {
            counts.extend(step(op, stage, assumed, &mut issued).map(|count| (op.id, count)));
        }
        for successor in blocks[position].successors().map(|block| positions[&block.id]) {
            let met: Issued = std::array::from_fn(|mark| issued[mark].min(at_start[successor][mark]));
            if met != std::mem::replace(&mut at_start[successor], met) {
                pending.insert(successor);
            }
        }
    }
    counts
}

/// Returns the count to wait for, if the op is a wait that needs one.
fn step(op: Op<'_>, stage: Stages, assumed: Assumptions, issued: &mut Issued) -> Option<u8> {
    if async_stage(op.def()) == Some(stage) {
        issued.iter_mut().filter(|count| **count < MOST).for_each(|count| *count += 1);
    } else if op.to::<AsyncMark>().is_some_and(|mark| mark.stages().contains(stage)) {
        // The last place stands for all the older marks too.
        let oldest = issued[usize::from(MOST)];
        issued.rotate_right(1);
        issued[0] = 0;
        issued[usize::from(MOST)] = issued[usize::from(MOST)].min(oldest);
    } else if let Some(wait) = op.to::<WaitAsyncMark>().filter(|wait| wait.stages().contains(stage)) {
        let awaited = &mut issued[usize::from((wait.count() as u16).min(MOST.into()))..];
        let count = awaited.iter().copied().min().filter(|&count| count != COMPLETE);
        awaited.fill(COMPLETE);
        return count;
    } else if assumed.calls_may_mark && op.is::<llvm::Call>() {
        issued.fill(0);
    }
    None
}
