//! The control flow between the blocks of one region: their order and their dominators.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::{Block, Region};

/// The blocks that can be reached, each after all that dominate it.
pub fn reverse_postorder(region: Region<'_>) -> Vec<Block<'_>> {
    let mut order = Vec::new();
    let mut seen = FxHashSet::default();
    let mut stack: Vec<_> = region.entry().map(|entry| (entry, entry.successors())).into_iter().collect();
    seen.extend(region.entry().map(|entry| entry.id));
    while let Some((block, successors)) = stack.last_mut() {
        // Going from the last successor to the first keeps the usual order of the text.
        match successors.rfind(|successor| seen.insert(successor.id)) {
            Some(successor) => stack.push((successor, successor.successors())),
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}

/// The dominator tree of a region's reachable blocks.
pub struct Cfg<'a> {
    blocks: Vec<Block<'a>>,
    children: Vec<SmallVec<[u32; 4]>>,
}

impl<'a> Cfg<'a> {
    /// Uses the iterative algorithm of Cooper, Harvey and Kennedy.
    pub fn new(region: Region<'a>) -> Self {
        let blocks = reverse_postorder(region);
        let numbers: FxHashMap<_, _> = blocks.iter().zip(0u32..).map(|(block, n)| (block.id, n)).collect();
        let mut predecessors = vec![SmallVec::<[u32; 4]>::new(); blocks.len()];
        for (block, number) in blocks.iter().zip(0..) {
            block
                .successors()
                .for_each(|successor| predecessors[numbers[&successor.id] as usize].push(number));
        }

        const UNSET: u32 = u32::MAX;
        let mut parents = vec![UNSET; blocks.len()];
        parents.iter_mut().take(1).for_each(|entry| *entry = 0);
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for block in 1..blocks.len() {
                // From the last predecessor back, so that many early exits to one block take linear time.
                let known =
                    predecessors[block].iter().rev().copied().filter(|&n| parents[n as usize] != UNSET);
                let common = known.reduce(|mut a, mut b| {
                    while a != b {
                        (a, b) = (a.min(b), parents[a.max(b) as usize]);
                    }
                    a
                });
                let parent = common.unwrap_or(UNSET);
                changed |= std::mem::replace(&mut parents[block], parent) != parent;
            }
        }

        let mut children = vec![SmallVec::new(); blocks.len()];
        (1..blocks.len()).for_each(|block| children[parents[block] as usize].push(block as u32));
        Self { blocks, children }
    }

    /// Goes down the tree. Each block comes with `true` on the way in, and with `false` on the way out.
    pub fn walk_dominator_tree(&self) -> impl Iterator<Item = (Block<'a>, bool)> {
        let mut stack: Vec<_> = self.blocks.iter().take(1).map(|_| (0, true)).collect();
        std::iter::from_fn(move || {
            let (block, entering) = stack.pop()?;
            if entering {
                stack.push((block, false));
                stack.extend(self.children[block].iter().rev().map(|&child| (child as usize, true)));
            }
            Some((self.blocks[block], entering))
        })
    }
}
