//! The loops of a function, and an order of its blocks in which lanes that have diverged meet again.
//!
//! Each loop is in one piece. It starts with a preheader for what does not change in it, and ends in a latch where
//! the lanes gather before they go round.

use lowtide_ir::{Block, BlockId, Loc, Region, reverse_postorder};
use rustc_hash::FxHashMap;

use super::unroll::{MOST_PER_FUNCTION, ShortLoop};
use crate::program::{Edge, End, Instruction, Registers, Segment};

#[derive(Clone, Copy)]
pub enum Role<'a> {
    Plain,
    /// It stands for the whole loop, which is then no loop.
    UnrolledHeader(ShortLoop<'a>),
    UnrolledBody,
}

pub struct Loops<'a> {
    /// In reverse postorder. A block's place here is its label. That of its latch is as many further on, and that of
    /// its preheader twice as many.
    pub blocks: Vec<Block<'a>>,
    numbers: FxHashMap<BlockId, usize>,
    roles: Vec<Role<'a>>,
    /// For each block, the header of the innermost loop around it. A header's own loop does not count.
    parents: Vec<Option<usize>>,
    is_header: Vec<bool>,
    /// How many loops each block is in. All are 0 if a loop has a second way in, past its preheader.
    depths: Vec<u32>,
    preheaders: FxHashMap<usize, Vec<Instruction>>,
}

/// Removes the back edges of those that it finds.
fn unroll_short_loops<'a>(blocks: &[Block<'a>], predecessors: &mut [Vec<usize>]) -> Vec<Role<'a>> {
    let mut roles = vec![Role::Plain; blocks.len()];
    let mut budget = MOST_PER_FUNCTION;
    for header in 0..blocks.len() {
        if let [before, body] = predecessors[header][..]
            && before < header
            && predecessors[body] == [header]
            && let Some(short) = ShortLoop::of(blocks[before], blocks[header], blocks[body], &mut budget)
        {
            roles[header] = Role::UnrolledHeader(short);
            roles[body] = Role::UnrolledBody;
            predecessors[header].pop();
        }
    }
    roles
}

impl<'a> Loops<'a> {
    pub fn new(region: Region<'a>) -> Self {
        let blocks = reverse_postorder(region);
        let count = blocks.len();
        let numbers: FxHashMap<_, _> = blocks.iter().map(|block| block.id).zip(0..).collect();
        let mut predecessors = vec![Vec::new(); count];
        for (number, block) in blocks.iter().enumerate() {
            block.successors().for_each(|successor| predecessors[numbers[&successor.id]].push(number));
        }
        let roles = unroll_short_loops(&blocks, &mut predecessors);
        let mut parents = vec![None; count];
        let mut is_header = vec![false; count];
        let mut is_reducible = true;
        let mut outermost: Vec<_> = (0..count).collect();
        for header in (0..count).rev() {
            let mut pending: Vec<_> =
                predecessors[header].iter().copied().filter(|&from| from >= header).collect();
            is_header[header] = !pending.is_empty();
            while let Some(mut member) = pending.pop() {
                while outermost[member] != member {
                    outermost[member] = outermost[outermost[member]];
                    member = outermost[member];
                }
                is_reducible &= member >= header;
                if member > header {
                    parents[member] = Some(header);
                    outermost[member] = header;
                    pending.extend(&predecessors[member]);
                }
            }
        }
        let mut depths = vec![0; count];
        for block in (0..count).filter(|_| is_reducible) {
            depths[block] = parents[block].map_or(0, |parent| depths[parent]) + u32::from(is_header[block]);
        }
        Self { blocks, numbers, roles, parents, is_header, depths, preheaders: FxHashMap::default() }
    }

    pub fn label(&self, from: usize, target: Block<'_>) -> usize {
        let number = self.numbers[&target.id];
        number + self.blocks.len() * if number <= from { 1 } else { 2 }
    }

    pub fn role(&self, block: usize) -> Role<'a> {
        self.roles[block]
    }

    pub fn depth(&self, block: usize) -> u32 {
        self.depths[block]
    }

    /// That of the loop around `block` which is itself in `depth` loops.
    pub fn preheader(&mut self, mut block: usize, depth: u32) -> &mut Vec<Instruction> {
        while let Some(parent) = self.parents[block].filter(|&parent| self.depths[parent] > depth) {
            block = parent;
        }
        self.preheaders.entry(block).or_default()
    }

    /// Joins the segments of each block, and turns labels into positions. `arguments` are those of each block.
    pub fn lay_out(mut self, mut decoded: Vec<Vec<Segment>>, mut arguments: Vec<Registers>) -> Vec<Segment> {
        let count = self.blocks.len();
        let mut members = vec![Vec::new(); count + 1];
        (0..count).rev().for_each(|block| members[self.parents[block].unwrap_or(count)].push(block));
        let mut pending = members.pop().unwrap_or_default();
        let mut starts = vec![0; 3 * count];
        let mut segments = Vec::new();
        while let Some(label) = pending.pop() {
            let block = label % count;
            let loc = self.blocks[block].last().map_or(Loc::UNKNOWN, |branch| branch.loc());
            let header = Edge { target: block, moves: Vec::new() };
            if label >= count {
                starts[label] = segments.len();
                let end = End::Latch { header, carried: std::mem::take(&mut arguments[block]) };
                segments.push(Segment { instructions: Vec::new(), end, loc });
                continue;
            }
            starts[2 * count + block] = segments.len();
            if let Some(instructions) = self.preheaders.remove(&block) {
                segments.push(Segment { instructions, end: End::Jump(header), loc });
            }
            starts[block] = segments.len();
            segments.append(&mut decoded[block]);
            pending.extend(self.is_header[block].then_some(count + block));
            pending.append(&mut members[block]);
        }
        let edges = segments.iter_mut().flat_map(|segment| segment.end.edges_mut());
        edges.for_each(|edge| edge.target = starts[edge.target]);
        segments
    }
}
