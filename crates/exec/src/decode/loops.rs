//! An order of a function's blocks in which lanes that have diverged meet again.
//!
//! Each loop is in one piece, and ends in a latch where the lanes gather before they go round.

use lowtide_ir::{Block, BlockId, Loc, Region, reverse_postorder};
use rustc_hash::FxHashMap;

use crate::program::{Edge, End, Registers, Segment};

pub struct Order<'a> {
    /// In reverse postorder. A block's place here is its label, and that of its latch is as many further on.
    pub blocks: Vec<Block<'a>>,
    numbers: FxHashMap<BlockId, usize>,
}

impl<'a> Order<'a> {
    pub fn new(region: Region<'a>) -> Self {
        let blocks = reverse_postorder(region);
        Self { numbers: blocks.iter().map(|block| block.id).zip(0..).collect(), blocks }
    }

    pub fn label(&self, from: usize, target: Block<'_>) -> usize {
        let number = self.numbers[&target.id];
        if number <= from { self.blocks.len() + number } else { number }
    }

    /// For each block, the header of the innermost loop around it, and whether it is a header itself.
    fn loops(&self) -> (Vec<Option<usize>>, Vec<bool>) {
        let count = self.blocks.len();
        let mut predecessors = vec![Vec::new(); count];
        for (number, block) in self.blocks.iter().enumerate() {
            block.successors().for_each(|successor| predecessors[self.numbers[&successor.id]].push(number));
        }
        let (mut parents, mut is_header) = (vec![None; count], vec![false; count]);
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
                if member > header {
                    (parents[member], outermost[member]) = (Some(header), header);
                    pending.extend(&predecessors[member]);
                }
            }
        }
        (parents, is_header)
    }

    /// Joins the segments of each block, and turns labels into positions. `arguments` are those of each block.
    pub fn lay_out(&self, mut decoded: Vec<Vec<Segment>>, mut arguments: Vec<Registers>) -> Vec<Segment> {
        let (count, (parents, is_header)) = (self.blocks.len(), self.loops());
        let mut members = vec![Vec::new(); count + 1];
        (0..count).rev().for_each(|block| members[parents[block].unwrap_or(count)].push(block));
        let (mut pending, mut starts, mut segments) =
            (members.pop().unwrap_or_default(), vec![0; 2 * count], Vec::new());
        while let Some(label) = pending.pop() {
            starts[label] = segments.len();
            if let Some(header) = label.checked_sub(count) {
                let loc = self.blocks[header].last().map_or(Loc::UNKNOWN, |branch| branch.loc());
                let end = End::Latch {
                    header: Edge { target: header, moves: Vec::new() },
                    carried: std::mem::take(&mut arguments[header]),
                };
                segments.push(Segment { instructions: Vec::new(), end, loc });
                continue;
            }
            segments.append(&mut decoded[label]);
            pending.extend(is_header[label].then_some(count + label));
            pending.append(&mut members[label]);
        }
        let edges = segments.iter_mut().flat_map(|segment| segment.end.edges_mut());
        edges.for_each(|edge| edge.target = starts[edge.target]);
        segments
    }
}
