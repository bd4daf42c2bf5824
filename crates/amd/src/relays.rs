//! A branch reaches 128 KiB. One that must go further hops along islands of branches, which takes no register.

use std::collections::BTreeMap;

use crate::isa::{self, S_BRANCH};
use crate::machine::{Block, Code, Inst, Operand, issues};

const REACH: usize = 128 << 10;
/// The bytes between islands. A branch reaches across two such stretches and the island between them.
const STRETCH: usize = 48 << 10;

fn block_of(insts: Vec<Inst>) -> Block {
    Block { insts, ..Block::default() }
}

/// Cuts the blocks into stretches. Gives those, and for each old block its stretch and its position there.
fn cut(code: &Code) -> (Vec<Vec<Block>>, Vec<(usize, usize)>) {
    let mut stretches = Vec::new();
    let mut homes = Vec::new();
    let mut blocks = Vec::new();
    let mut bytes = 0;
    for block in &code.blocks {
        homes.push((stretches.len(), blocks.len()));
        let mut start = 0;
        for (position, issue) in issues(&block.insts) {
            if bytes >= STRETCH {
                blocks.push(block_of(block.insts[start..position].to_vec()));
                stretches.push(std::mem::take(&mut blocks));
                (start, bytes) = (position, 0);
            }
            bytes += isa::size(issue, code.family);
        }
        blocks.push(block_of(block.insts[start..].to_vec()));
    }
    stretches.push(blocks);
    (stretches, homes)
}

/// It only adds branches, so the waits and the padding stay right.
pub fn insert(code: &mut Code) {
    const LONGEST_INSTRUCTION: usize = 16;
    if code.blocks.iter().map(|block| block.insts.len()).sum::<usize>() * LONGEST_INSTRUCTION < REACH {
        return;
    }
    let (mut stretches, homes) = cut(code);
    // The islands on the way from a stretch to a block, the nearest first. Each follows the stretch of its number.
    let route = |from: usize, target: usize| -> Vec<usize> {
        match homes[target].0 {
            to if to > from + 1 => (from..to).collect(),
            to if to + 1 < from => (to..from).rev().collect(),
            _ => Vec::new(),
        }
    };
    // For each island, the position there of the branch towards each target, and the island that it goes to.
    let mut islands = vec![BTreeMap::new(); stretches.len()];
    for (from, blocks) in stretches.iter().enumerate() {
        for target in blocks.iter().flat_map(|block| &block.insts).filter_map(Inst::target) {
            let hops = route(from, target);
            for (hop, &island) in hops.iter().enumerate() {
                let position = islands[island].len();
                islands[island].entry(target).or_insert((position, hops.get(hop + 1).copied()));
            }
        }
    }
    if islands.iter().all(BTreeMap::is_empty) {
        return;
    }
    // An island starts with a branch over itself.
    let mut starts = vec![0];
    for (blocks, island) in stretches.iter().zip(&islands) {
        starts.push(starts[starts.len() - 1] + blocks.len() + usize::from(!island.is_empty()) + island.len());
    }
    let label = |island: Option<usize>, target: usize| {
        let block = match island {
            Some(island) => starts[island + 1] - islands[island].len() + islands[island][&target].0,
            None => starts[homes[target].0] + homes[target].1,
        };
        Operand::Label(block as u32)
    };
    let branch = |label| block_of(vec![Inst::new(S_BRANCH, &[label])]);
    for (from, blocks) in stretches.iter_mut().enumerate() {
        for inst in blocks.iter_mut().flat_map(|block| &mut block.insts) {
            if let Some(target) = inst.target() {
                inst.operands_mut()[0] = label(route(from, target).first().copied(), target);
            }
        }
        let mut relays: Vec<_> = islands[from].iter().collect();
        relays.sort_by_key(|relay| relay.1.0);
        blocks.extend((!relays.is_empty()).then(|| branch(Operand::Label(starts[from + 1] as u32))));
        blocks.extend(relays.into_iter().map(|(&target, &(_, next))| branch(label(next, target))));
    }
    code.blocks = stretches.into_iter().flatten().collect();
}
