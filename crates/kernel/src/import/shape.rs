//! How a function's blocks nest, from its dominator tree and its loops.
//!
//! A block that one edge leads to is built where that edge is. Any other follows a scope, which its edges break from:
//! a loop if it is that loop's exit, or else the branch that ends its dominator.

use cranelift_entity::EntityRef;
use lowtide_ir::{Block, Op, Result, ValueId, bail, reverse_postorder};
use lowtide_targets::llvm;
use smallvec::SmallVec;

use crate::Unroll;

/// A block's position in reverse postorder.
pub type Position = usize;

#[derive(Clone)]
pub struct Node<'a> {
    pub block: Block<'a>,
    predecessors: SmallVec<[Position; 2]>,
    dominator: Position,
    /// How many blocks it dominates, itself included.
    pub size: usize,
    /// The header of the innermost loop that it is in. A header is in its own.
    in_loop: Option<Position>,
    /// For a header, that of the loop around its own.
    outer_loop: Option<Position>,
    /// For an exit, the outermost loop that it leaves.
    leaves: Option<Position>,
    /// The nearest exit that dominates it.
    last_exit: Option<Position>,
    pub is_header: bool,
    pub unroll: Unroll,
    /// Whether it follows a scope.
    pub is_follower: bool,
    /// The blocks that follow its branch, and those that follow its loop.
    pub merges: SmallVec<[Position; 2]>,
    pub exits: SmallVec<[Position; 2]>,
    /// For an exit, the values of its loop that are used after it.
    pub escaping: Vec<ValueId>,
}

pub struct Shape<'a> {
    pub nodes: Vec<Node<'a>>,
    positions: Vec<Position>,
}

impl<'a> Shape<'a> {
    pub fn new(function: llvm::Func<'a>) -> Result<Self> {
        let order = reverse_postorder(function.body());
        let mut positions = vec![0; function.nested().map_or(0, |body| body.block_count())];
        order.iter().enumerate().for_each(|(position, block)| positions[block.id.index()] = position);
        let node = |&block| Node {
            block,
            predecessors: SmallVec::new(),
            dominator: 0,
            size: 1,
            in_loop: None,
            outer_loop: None,
            leaves: None,
            last_exit: None,
            is_header: false,
            unroll: Unroll::default(),
            is_follower: false,
            merges: SmallVec::new(),
            exits: SmallVec::new(),
            escaping: Vec::new(),
        };
        let mut shape = Self { nodes: order.iter().map(node).collect(), positions };
        for (position, block) in order.iter().enumerate() {
            for successor in block.successors() {
                let successor = shape.position(successor);
                shape.nodes[successor].predecessors.push(position);
            }
        }
        shape.find_dominators();
        shape.find_loops()?;
        shape.find_followers();
        if shape.nodes.iter().any(|node| node.is_header) {
            shape.find_escaping();
        }
        Ok(shape)
    }

    pub fn position(&self, block: Block<'_>) -> Position {
        self.positions[block.id.index()]
    }

    pub fn is_in_a_loop(&self, block: Position) -> bool {
        self.nodes[block].in_loop.is_some()
    }

    /// Where the flow is reducible, the forward edges alone decide them.
    fn find_dominators(&mut self) {
        for position in 1..self.nodes.len() {
            let meet = |mut first: Position, mut second: Position| {
                while first != second {
                    let later = if first > second { &mut first } else { &mut second };
                    *later = self.nodes[*later].dominator;
                }
                first
            };
            let forward = self.nodes[position].predecessors.iter().copied().filter(|&from| from < position);
            self.nodes[position].dominator = forward.rev().reduce(meet).unwrap_or(0);
        }
        for position in (1..self.nodes.len()).rev() {
            let Node { dominator, size, .. } = self.nodes[position];
            self.nodes[dominator].size += size;
        }
    }

    fn find_loops(&mut self) -> Result<()> {
        for header in (0..self.nodes.len()).rev() {
            let mut pending: Vec<_> =
                self.nodes[header].predecessors.iter().copied().filter(|&from| from >= header).collect();
            if pending.is_empty() {
                continue;
            }
            let mut hints = pending.iter().filter_map(|&latch| unroll_hint(self.nodes[latch].block.last()?));
            self.nodes[header].unroll = hints.next_back().unwrap_or_default();
            self.nodes[header].is_header = true;
            self.nodes[header].in_loop = Some(header);
            while let Some(mut member) = pending.pop() {
                if member < header {
                    let Some(first) = self.nodes[header].block.first() else { break };
                    bail!(first.loc(), "a loop here can be entered at more than one block");
                }
                match self.loops_around(member).last() {
                    Some(outermost) if outermost == header => continue,
                    Some(inner) => {
                        self.nodes[inner].outer_loop = Some(header);
                        member = inner;
                    }
                    None => self.nodes[member].in_loop = Some(header),
                }
                pending.extend(self.nodes[member].predecessors.iter().filter(|&&from| from < member));
            }
        }
        Ok(())
    }

    fn loops_around(&self, block: Position) -> impl Iterator<Item = Position> {
        std::iter::successors(self.nodes[block].in_loop, |&inner| self.nodes[inner].outer_loop)
    }

    fn contains(&self, header: Position, block: Position) -> bool {
        self.loops_around(block).any(|around| around == header)
    }

    fn find_followers(&mut self) {
        for position in 1..self.nodes.len() {
            let dominator = self.nodes[position].dominator;
            let leaves =
                self.loops_around(dominator).take_while(|&header| !self.contains(header, position)).last();
            let is_merge =
                self.nodes[position].predecessors.iter().filter(|&&from| from < position).count() > 1;
            match leaves {
                Some(header) => self.nodes[header].exits.push(position),
                None if is_merge => self.nodes[dominator].merges.push(position),
                None => {}
            }
            let last_exit = leaves.map(|_| position).or(self.nodes[dominator].last_exit);
            let node = &mut self.nodes[position];
            node.is_follower = is_merge || leaves.is_some();
            node.leaves = leaves;
            node.last_exit = last_exit;
        }
    }

    fn find_escaping(&mut self) {
        let Some(body) = self.nodes[0].block.first().map(|op| op.body) else { return };
        // Only what a loop defines has an entry.
        let mut defined_in = vec![None; body.value_count()];
        for (position, node) in self.nodes.iter().enumerate().filter(|(_, node)| node.in_loop.is_some()) {
            let results = node.block.ops().flat_map(|op| op.results().iter());
            for value in node.block.arguments().iter().chain(results) {
                defined_in[value.id.index()] = Some(position as u32);
            }
        }
        let mut pending = Vec::new();
        for (position, node) in self.nodes.iter().enumerate() {
            let Some(exit) = node.last_exit else { continue };
            let operands = node.block.ops().flat_map(|op| op.operands().iter());
            let is_earlier =
                |value: &ValueId| defined_in[value.index()].is_some_and(|at| (at as usize) < exit);
            pending.extend(operands.map(|value| value.id).filter(is_earlier).map(|value| (value, position)));
        }
        let mut passed = rustc_hash::FxHashSet::default();
        while let Some((value, user)) = pending.pop() {
            let definer = defined_in[value.index()].unwrap_or(0) as Position;
            let earlier = |&exit: &Position| self.nodes[self.nodes[exit].dominator].last_exit;
            let mut exits =
                std::iter::successors(self.nodes[user].last_exit, earlier).take_while(|&exit| exit > definer);
            let is_way_out =
                |&exit: &Position| self.nodes[exit].leaves.is_some_and(|left| self.contains(left, definer));
            if let Some(exit) = exits.find(is_way_out).filter(|&exit| passed.insert((value, exit))) {
                self.nodes[exit].escaping.push(value);
                let forward = self.nodes[exit].predecessors.iter().filter(|&&from| from < exit);
                pending.extend(forward.map(|&from| (value, from)));
            }
        }
    }
}

fn unroll_hint(latch: Op<'_>) -> Option<Unroll> {
    let annotation = latch.prop_of::<llvm::LoopAnnotation<'static>>()?;
    let Some(unroll) = annotation.unroll() else { return annotation.only_forced()?.then_some(Unroll::Never) };
    let count = unroll.count().and_then(|count| count.as_int(latch.cx));
    match unroll.disable() {
        _ if count == Some(1) => Some(Unroll::Never),
        Some(true) => Some(Unroll::Never),
        Some(false) => Some(Unroll::Always),
        None => unroll.full()?.then_some(Unroll::Always),
    }
}
