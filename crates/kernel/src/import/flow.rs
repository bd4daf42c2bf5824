//! Builds a function's blocks as nested scopes, as its [`Shape`] has them. A call builds its callee's in place.

use std::rc::Rc;

use lowtide_ir::number::IntPredicate;
use lowtide_ir::{Op as InputOp, Result, ValueId, Values as Inputs};
use lowtide_targets::llvm;

use super::State;
use super::integers::Int;
use super::shape::{Position, Shape};
use super::values::Held;
use crate::{Label, Value, Values};

/// Scopes and calls inside one another. Each pass recurses so deep.
const MOST_NESTING: usize = 400;

/// One copy of a function.
pub struct Frame<'a> {
    pub function: llvm::Func<'a>,
    pub shape: Rc<Shape<'a>>,
    pub values: Vec<Held>,
    /// The block whose ops are being built.
    pub block: Position,
    /// For each follower the scope that it follows, and for each header its loop.
    labels: Vec<[Option<Label>; 2]>,
    /// Where a return goes, unless this is the outermost function.
    exit: Option<Label>,
}

type Edge<'a> = (Position, Inputs<'a>);

impl<'a> Frame<'a> {
    pub fn new(function: llvm::Func<'a>, shape: Rc<Shape<'a>>, exit: Option<Label>) -> Self {
        let values = vec![Held::Nothing; function.nested().map_or(0, |body| body.value_count())];
        Self { function, labels: vec![[None; 2]; shape.nodes.len()], shape, values, block: 0, exit }
    }
}

impl<'a> State<'a, '_> {
    /// Gives what the callee returns, or `None` if it never does.
    pub fn inline(&mut self, callee: llvm::Func<'a>, arguments: &[Value]) -> Result<Option<Values>> {
        if self.callers.contains(&callee.id) || callee.id == self.frame.function.id {
            return Err(self.refuse("it is a recursive call"));
        }
        let shape = match self.shapes.get(&callee.id) {
            Some(shape) => shape.clone(),
            None => Rc::new(Shape::new(callee)?),
        };
        self.shapes.insert(callee.id, shape.clone());
        let frame = Frame::new(callee, shape, Some(self.b.begin_block()));
        let caller = std::mem::replace(&mut self.frame, frame);
        self.callers.push(caller.function.id);
        self.run(arguments)?;
        self.callers.pop();
        self.frame = caller;
        Ok(self.b.end())
    }

    /// Builds the current frame's function.
    pub fn run(&mut self, arguments: &[Value]) -> Result<()> {
        self.bind(0, arguments)?;
        self.tree(Some(0))
    }

    /// Gives a block its arguments, and then the values that escape to it.
    fn bind(&mut self, block: Position, mut lanes: &[Value]) -> Result<()> {
        let shape = self.frame.shape.clone();
        let node = &shape.nodes[block];
        let arguments = node.block.arguments();
        for value in arguments.iter().map(|argument| argument.id).chain(node.escaping.iter().copied()) {
            let count = self.layout(self.type_of(value))?.lanes.len();
            // A loop's own turns pass nothing for what escapes to its header.
            let Some(own) = lanes.split_off(..count) else { break };
            self.set(value, own);
        }
        Ok(())
    }

    fn type_of(&self, value: ValueId) -> lowtide_ir::Type {
        self.frame.function.nested().map_or(lowtide_ir::Type::NONE, |body| body.type_of(value))
    }

    /// Builds a block and all that it dominates.
    fn tree(&mut self, mut next: Option<Position>) -> Result<()> {
        if self.b.nesting() > MOST_NESTING {
            return Err(
                self.refuse(format_args!("it is inside more than {MOST_NESTING} branches, loops and calls"))
            );
        }
        while let Some(block) = next {
            next = if self.frame.shape.nodes[block].is_header {
                self.whole_loop(block)?
            } else {
                self.block(block)?
            };
        }
        Ok(())
    }

    /// Opens a block for each of these followers, the last outermost.
    fn open_for(&mut self, followers: &[Position]) {
        for &follower in followers.iter().rev() {
            self.frame.labels[follower][0] = Some(self.b.begin_block());
        }
    }

    /// Ends each follower's scope and builds it. The last is left for the caller to go on with.
    fn follow(&mut self, followers: &[Position]) -> Result<Option<Position>> {
        let mut next = None;
        for &follower in followers {
            self.tree(next)?;
            next = None;
            if let Some(results) = self.b.end() {
                let lanes = self.unpacked_as(&self.passed_types(follower, true), &results)?;
                self.bind(follower, &lanes)?;
                next = Some(follower);
            }
        }
        Ok(next)
    }

    /// The types of what a jump to a block passes.
    fn passed_types(&self, block: Position, with_escaping: bool) -> lowtide_ir::Types {
        let node = &self.frame.shape.nodes[block];
        let escaping = node.escaping.iter().filter(|_| with_escaping).map(|&value| self.type_of(value));
        node.block.arguments().types().chain(escaping).collect()
    }

    /// Jumps pass words, so that narrow lanes do not take a register each.
    fn packed(&mut self, values: impl Iterator<Item = ValueId>) -> Result<Values> {
        let mut words = Values::new();
        for value in values {
            let lanes = self.get_by_id(value);
            let layout = self.layout(self.type_of(value))?;
            let packed = self.b.repack(&layout.pieces(&lanes), layout.passed_widths());
            words.extend(packed.into_iter().zip(layout.passed_widths()).map(|word| self.b.zeros_above(word)));
        }
        Ok(words)
    }

    fn unpacked_as(&mut self, types: &[lowtide_ir::Type], words: &[Value]) -> Result<Values> {
        let mut words = words.iter().copied();
        let mut lanes = Values::new();
        for &ty in types {
            let layout = self.layout(ty)?;
            let pieces: Vec<_> =
                layout.passed_widths().zip(&mut words).map(|(bits, word)| (word, bits)).collect();
            lanes.extend(self.b.repack(&pieces, layout.lanes.iter().copied()));
        }
        Ok(lanes)
    }

    fn whole_loop(&mut self, header: Position) -> Result<Option<Position>> {
        let shape = self.frame.shape.clone();
        let node = &shape.nodes[header];
        let first = self.packed(node.block.arguments().iter().map(|argument| argument.id))?;
        self.open_for(node.exits.get(1..).unwrap_or_default());
        let (label, carried) = self.b.begin_loop(&first, u8::MAX, node.unroll);
        self.frame.labels[header][1] = Some(label);
        if let Some(&exit) = node.exits.first() {
            self.frame.labels[exit][0] = Some(label);
        }
        let lanes = self.unpacked_as(&self.passed_types(header, false), &carried)?;
        self.bind(header, &lanes)?;
        let next = self.block(header)?;
        self.tree(next)?;
        if node.exits.is_empty() {
            self.b.end();
        }
        self.follow(&node.exits)
    }

    /// Builds a block's ops and its branch. Gives the block that comes next in the same region, if one does.
    fn block(&mut self, position: Position) -> Result<Option<Position>> {
        let shape = self.frame.shape.clone();
        let node = &shape.nodes[position];
        let mut ops = node.block.ops().peekable();
        while let Some(op) = ops.next().filter(|_| self.b.is_reachable()) {
            self.frame.block = position;
            self.enter(op)?;
            if ops.peek().is_none() {
                return self.terminator(op, &node.merges);
            }
            self.op(op)?;
        }
        Ok(None)
    }

    fn terminator(&mut self, op: InputOp<'a>, merges: &[Position]) -> Result<Option<Position>> {
        let from = self.frame.block;
        let shape = self.frame.shape.clone();
        let edges: smallvec::SmallVec<[Edge<'a>; 2]> =
            op.branches().map(|(target, arguments)| (shape.position(target), arguments)).collect();
        let condition = op.to::<llvm::CondBr>().map(|branch| self.one(branch.condition()));
        let open = condition.filter(|&condition| self.b.decide(condition).is_none());
        if let Some((condition, (&first, others))) = open.zip(merges.split_first()) {
            self.open_for(others);
            self.frame.labels[first][0] = Some(self.b.begin_if(condition));
            self.take_edge(from, edges[0])?;
            self.b.otherwise();
            self.take_edge(from, edges[1])?;
            return self.follow(merges);
        }
        self.open_for(merges);
        let last = if let Some(condition) = condition {
            // The smaller side goes inside, which keeps the tree shallow and a loop's exit off its main path.
            let size = |&(target, _): &Edge<'_>| match &shape.nodes[target] {
                _ if target <= from => 1,
                node if node.is_follower => 0,
                node => 1 + node.size,
            };
            let inner = usize::from(size(&edges[0]) > size(&edges[1]));
            let condition = if inner == 0 { condition } else { self.b.not(condition) };
            self.take_edge_if(condition, from, edges[inner])?.then_some(edges[1 - inner])
        } else if let Some(switch) = op.to::<llvm::Switch>() {
            self.cases(switch, from, &edges[1..])?.then_some(edges[0])
        } else if op.is::<llvm::Br>() {
            Some(edges[0])
        } else {
            self.leave(op)?;
            None
        };
        let next = last.map_or(Ok(None), |edge| self.jump(from, edge))?;
        if merges.is_empty() {
            return Ok(next);
        }
        self.tree(next)?;
        self.follow(merges)
    }

    /// Gives whether any value is left for the default.
    fn cases(&mut self, switch: llvm::Switch<'a>, from: Position, edges: &[Edge<'a>]) -> Result<bool> {
        let value = self.int(switch.value());
        for (index, &edge) in edges.iter().enumerate() {
            let Some(case) = switch.case_values().map(|values| values.get(self.cx, index)) else { break };
            let case = Int { bits: value.bits, limbs: self.constant(switch.value().ty(), case)? };
            let is_case = value.compare(&mut self.b, IntPredicate::Eq, &case);
            if !self.take_edge_if(is_case, from, edge)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Gives whether the condition may fail.
    fn take_edge_if(&mut self, condition: Value, from: Position, edge: Edge<'a>) -> Result<bool> {
        match self.b.decide(condition) {
            Some(true) => self.take_edge(from, edge).map(|()| false),
            Some(false) => Ok(true),
            None => {
                self.b.begin_if(condition);
                self.take_edge(from, edge)?;
                Ok(self.b.end().is_some())
            }
        }
    }

    fn take_edge(&mut self, from: Position, edge: Edge<'a>) -> Result<()> {
        let next = self.jump(from, edge)?;
        self.tree(next)
    }

    /// Gives the target if it is to be built here.
    fn jump(&mut self, from: Position, (target, arguments): Edge<'a>) -> Result<Option<Position>> {
        let shape = self.frame.shape.clone();
        let node = &shape.nodes[target];
        let arguments = arguments.iter().map(|argument| argument.id);
        match self.frame.labels[target] {
            [_, Some(label)] if target <= from => {
                let words = self.packed(arguments)?;
                self.b.continue_to(label, &words);
            }
            [Some(label), _] if node.is_follower => {
                let words = self.packed(arguments.chain(node.escaping.iter().copied()))?;
                self.b.break_to(label, &words);
            }
            _ => {
                let lanes: Values = arguments.flat_map(|argument| self.get_by_id(argument)).collect();
                return self.bind(target, &lanes).map(|()| Some(target));
            }
        }
        Ok(None)
    }

    fn leave(&mut self, op: InputOp<'a>) -> Result<()> {
        if op.is::<llvm::Unreachable>() {
            self.b.unreachable();
            return Ok(());
        }
        let value = op.to::<llvm::Return>().ok_or_else(|| self.refuse("there is no code for it"))?.value();
        let lanes = value.map(|value| self.get(value)).unwrap_or_default();
        match (self.frame.exit, value) {
            (Some(label), _) => {
                let layout = value.map(|value| self.layout(value.ty())).transpose()?;
                let pieces = layout.map(|layout| layout.pieces(&lanes)).unwrap_or_default();
                let lanes: Values = pieces.into_iter().map(|lane| self.b.zeros_above(lane)).collect();
                self.b.break_to(label, &lanes)
            }
            (None, Some(value)) => self.return_value(value.ty(), &lanes)?,
            (None, None) => self.b.return_with(&[]),
        }
        Ok(())
    }
}
