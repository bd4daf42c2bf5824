//! Scopes and jumps. Where lanes agree they are branches, and elsewhere they change the mask of active lanes.
//!
//! Lanes that jump to a masked scope wait at its end. The wave goes on to the next *join*, where others wait, and never
//! runs with no lane active.

use cranelift_entity::EntityRef;
use lowtide_kernel::{Body, Op, RegionId, ScopeId, Ty, Value};

use super::Selector;
use super::operands::{Word, Words, sources, words_of};
use crate::isa::{Opcode, *};
use crate::machine::{Bank, Block, Inst, Operand};

/// Each scope has a label for its start, for its middle and for its end. The program's end comes first.
#[derive(Clone, Copy, PartialEq)]
struct Label(usize);

const END: Label = Label(0);

fn labels(scope: ScopeId) -> [Label; 3] {
    [1, 2, 3].map(|step| Label(3 * scope.index() + step))
}

#[derive(Clone, Copy, Default)]
struct Masks {
    /// The lanes that wait at the end, unless those are all that entered.
    waiting: Option<Operand>,
    /// The lanes that wait for a loop's next turn.
    continuing: Option<Operand>,
}

pub struct Control {
    /// For each open loop, the block before it and how many regions are around it, less one.
    pub loops: Vec<(usize, usize)>,
    joins: Vec<Label>,
    blocks: Vec<usize>,
    masks: Vec<Masks>,
    /// Each block with a label that a lane can go to from it.
    lane_edges: Vec<(usize, Label)>,
}

impl Control {
    pub fn new(body: &Body) -> Self {
        let count = body.scope_count();
        Self {
            loops: Vec::new(),
            joins: Vec::new(),
            blocks: vec![0; 3 * count + 1],
            masks: vec![Masks::default(); count],
            lane_edges: Vec::new(),
        }
    }
}

const AND: [Opcode; 2] = [S_AND_B32, S_AND_B64];
const AND_NOT: [Opcode; 2] = [S_ANDN2_B32, S_ANDN2_B64];
const OR: [Opcode; 2] = [S_OR_B32, S_OR_B64];
const MOVE: [Opcode; 2] = [S_MOV_B32, S_MOV_B64];

impl Selector<'_> {
    /// With `is_next`, lanes go from the last block to the new one.
    fn new_block(&mut self, is_next: bool) {
        let next = self.code.blocks.len();
        self.code.blocks[next - 1].lane_successors.extend(is_next.then_some(next));
        self.code.blocks.push(Block { depth: self.control.loops.len() as u8, ..Block::default() });
    }

    fn place_label(&mut self, label: Label) {
        self.new_block(false);
        self.control.blocks[label.0] = self.code.blocks.len() - 1;
    }

    fn lanes_go_to(&mut self, label: Label) {
        self.control.lane_edges.push((self.code.blocks.len() - 1, label));
    }

    fn branch(&mut self, op: Opcode, label: Label) {
        self.emit(Inst::new(op, &[Operand::Label(label.0 as u32)]));
        self.new_block(op != S_BRANCH);
    }

    fn join(&self) -> Label {
        self.control.joins.last().copied().unwrap_or(END)
    }

    pub(super) fn finish(&mut self) {
        self.place_label(END);
        self.emit(Inst::new(S_ENDPGM, &[]));
        let blocks = &self.control.blocks;
        for &(from, label) in &self.control.lane_edges {
            self.code.blocks[from].lane_successors.push(blocks[label.0]);
        }
        for operand in
            self.code.blocks.iter_mut().flat_map(|block| &mut block.insts).flat_map(Inst::operands_mut)
        {
            if let Operand::Label(label) = operand {
                *label = blocks[*label as usize] as u32;
            }
        }
    }

    fn masks(&mut self, rows: [Opcode; 2], operands: &[Operand]) {
        self.emit(Inst::new(self.for_masks(rows), operands));
    }

    fn new_mask(&mut self) -> Operand {
        self.new_register(Bank::Scalar, self.family.mask_words())
    }

    /// A mask that lanes are added to.
    fn variable(&mut self) -> Operand {
        let mask = self.new_mask();
        self.code.virtual_mut(mask).into_iter().for_each(|new| new.is_variable = true);
        mask
    }

    fn empty_variable(&mut self) -> Operand {
        let mask = self.variable();
        self.masks(MOVE, &[mask, Operand::ZERO]);
        mask
    }

    /// A condition's mask, and the instructions that keep the lanes where it is `holds` and where it is not.
    fn condition(&mut self, condition: Value, holds: bool) -> (Operand, [[Opcode; 2]; 2]) {
        match self.body.with_constant(condition, Op::Int(lowtide_ir::number::IntOp::Xor)) {
            Some((inner, _)) => self.condition(inner, !holds),
            None => (
                self.scalar(&self.words(condition), &mut None),
                if holds { [AND, AND_NOT] } else { [AND_NOT, AND] },
            ),
        }
    }

    /// Whether a value is a matrix multiply's sum, or is passed on to be one.
    fn is_sum(&self, value: Value, depth: u32) -> bool {
        match self.body.op(value) {
            Op::Part => self.is_sum(self.body.operands(value)[0], depth),
            Op::Call => self.intrinsics[self.body.number(value)].gives_sums,
            Op::Carried | Op::Result => {
                depth > 0 && self.body.sources(value).any(|source| self.is_sum(source, depth - 1))
            }
            _ => false,
        }
    }

    /// Gives registers to the values that jumps will pass. Lanes that arrive apart each add their bit to a condition.
    fn expect(&mut self, values: &[Value], is_masked: bool, depth: usize) {
        for &value in values {
            let ty = self.body.ty(value);
            let bank = match ty {
                _ if ty == Ty::B1 || self.is_scalar(value) => Bank::Scalar,
                _ if self.uses_accumulators && self.is_sum(value, 3) => Bank::Accumulator,
                _ => Bank::Vector,
            };
            let register = if ty == Ty::B1 && is_masked {
                self.empty_variable()
            } else {
                self.new_register(bank, self.word_count(ty))
            };
            self.code.virtual_mut(register).into_iter().for_each(|new| new.depth = depth as u8);
            self.set(value, &words_of(register));
        }
    }

    fn home(&self, value: Value) -> Operand {
        let words = self.words(value);
        let Word::Register(number, _) = words[0] else { unreachable!("it is expected") };
        Operand::Virtual { number, offset: 0, count: words.len() as u8 }
    }

    fn is_variable(&self, register: Operand) -> bool {
        self.code.virtual_of(register).is_some_and(|own| own.is_variable)
    }

    fn arrive(&mut self, values: &[Value]) {
        for &value in values {
            if !self.is_variable(self.home(value)) {
                self.emit(Inst::new(DEFINE, &[self.home(value)]));
            }
        }
    }

    /// Passes a jump's values, all at once.
    fn pass(&mut self, values: &[Value], receivers: &[Value]) {
        let homes: Vec<_> = receivers.iter().map(|&receiver| self.home(receiver)).collect();
        let overwritten: rustc_hash::FxHashSet<_> = homes.iter().flat_map(|&home| words_of(home)).collect();
        let mut sources = Vec::new();
        for (&value, &home) in values.iter().zip(&homes) {
            let bank = self.code.virtual_of(home).map_or(Bank::Vector, |own| own.bank);
            let mut words: Words =
                self.words(value).into_iter().map(|word| self.reachable(word, bank)).collect();
            if words.iter().any(|word| overwritten.contains(word)) {
                words = words_of(self.fresh(&words, bank));
            }
            sources.push(words);
        }
        let (merged, copied): (Vec<_>, Vec<_>) =
            homes.into_iter().zip(sources).partition(|pair| self.is_variable(pair.0));
        for (home, words) in merged {
            let exec = self.exec();
            let own = self.scalar(&words, &mut None);
            let active = self.new_mask();
            self.masks(AND, &[active, own, exec]);
            self.masks(AND_NOT, &[home, home, exec]);
            self.masks(OR, &[home, home, active]);
        }
        for (home, words) in copied {
            for (word, index) in words.into_iter().zip(0..) {
                let undefined = Inst::new(PASS, &[home.word(index), Operand::None]);
                self.emit(Self::copy(PASS, home.word(index), word).unwrap_or(undefined));
            }
        }
    }

    /// Passes a jump's values. Gives its label if it is a branch, and else the mask that its lanes join, if any.
    fn prepare_jump(&mut self, jump: Value) -> Result<Label, Option<Operand>> {
        let op = self.body.op(jump);
        if !matches!(op, Op::Break | Op::Continue) {
            return if self.control.joins.is_empty() { Ok(END) } else { Err(None) };
        }
        let id = self.body.scope_of(jump);
        let scope = self.body.scope(id);
        let flow = self.divergence.flow(id);
        let masks = self.control.masks[id.index()];
        let [start, _, end] = labels(id);
        let (receivers, label, is_masked, mask) = match op {
            Op::Break => (&scope.results, end, flow.is_masked, masks.waiting),
            _ => (&scope.carried, start, flow.continues_masked, masks.continuing),
        };
        self.pass(self.body.operands(jump), receivers);
        self.lanes_go_to(label);
        if is_masked { Err(mask) } else { Ok(label) }
    }

    pub(super) fn jump(&mut self, jump: Value) {
        let label = self.prepare_jump(jump).unwrap_or_else(|mask| {
            mask.into_iter().for_each(|mask| self.masks(OR, &[mask, mask, self.exec()]));
            self.join()
        });
        self.branch(S_BRANCH, label);
    }

    fn region(&mut self, region: RegionId, join: Option<Label>) {
        self.regions.push(region);
        self.control.joins.extend(join);
        self.insts(self.body.region(region));
        self.control.joins.truncate(self.control.joins.len() - usize::from(join.is_some()));
        self.regions.pop();
    }

    /// `next` is the instruction after it.
    pub(super) fn scope(&mut self, inst: Value, next: Option<Value>) {
        let body = self.body;
        let id = body.scope_of(inst);
        let scope = body.scope(id);
        let flow = self.divergence.flow(id);
        if body.op(inst) == Op::If && self.conditional_jump(inst) {
            return;
        }
        // If the kernel ends next, no lane needs to come back.
        let is_last = self.control.joins.is_empty() && next.is_some_and(|next| body.op(next) == Op::Return);
        self.expect(&scope.results, flow.is_masked, self.control.loops.len());
        let entered = (flow.is_masked && !flow.has_escapes && !is_last).then(|| self.new_mask());
        if flow.is_masked && flow.has_escapes && !is_last && !scope.breaks.is_empty() {
            self.control.masks[id.index()].waiting = Some(self.empty_variable());
        }
        let [_, _, end] = labels(id);
        if body.op(inst) == Op::If {
            self.arms(inst, entered);
        } else {
            entered.into_iter().for_each(|entered| self.masks(MOVE, &[entered, self.exec()]));
            match body.op(inst) {
                Op::Loop => self.whole_loop(inst),
                _ => self.region(scope.regions[0], flow.is_masked.then_some(end)),
            }
        }
        self.place_label(end);
        self.arrive(&scope.results);
        let waiting = self.control.masks[id.index()].waiting;
        entered.or(waiting).into_iter().for_each(|lanes| self.masks(MOVE, &[self.exec(), lanes]));
        if scope.breaks.is_empty() {
            self.branch(S_BRANCH, self.join());
        } else if waiting.is_some() {
            self.branch(S_CBRANCH_EXECZ, self.join());
        }
    }

    /// An `if` that does nothing but jump out, as a loop's test does.
    fn conditional_jump(&mut self, inst: Value) -> bool {
        let body = self.body;
        let scope = body.scope(body.scope_of(inst));
        let (&[first], &[second], &[stay]) =
            (body.region(scope.regions[0]), body.region(scope.regions[1]), &scope.breaks[..])
        else {
            return false;
        };
        let jump = if stay == first { second } else { first };
        // The values are passed for all the lanes, which a loop's own would not survive.
        if !body.op(jump).ends_region()
            || !body.op(first).ends_region()
            || !scope.results.is_empty()
            || body.op(jump) == Op::Continue && !body.operands(jump).is_empty()
        {
            return false;
        }
        let condition = body.operands(inst)[0];
        match self.prepare_jump(jump) {
            Ok(label) if !self.divergence.diverges(condition) => {
                let is_set = self.test(condition) == (jump == first);
                self.branch(if is_set { S_CBRANCH_SCC1 } else { S_CBRANCH_SCC0 }, label);
            }
            outcome => {
                let (mask, [leaving, staying]) = self.condition(condition, jump == first);
                if let Err(Some(waiting)) = outcome {
                    let lanes = self.new_mask();
                    self.masks(leaving, &[lanes, self.exec(), mask]);
                    self.masks(OR, &[waiting, waiting, lanes]);
                }
                self.masks(staying, &[self.exec(), self.exec(), mask]);
                self.branch(S_CBRANCH_EXECZ, self.join());
            }
        }
        true
    }

    fn arms(&mut self, inst: Value, entered: Option<Operand>) {
        let body = self.body;
        let id = body.scope_of(inst);
        let scope = body.scope(id);
        let [_, middle, end] = labels(id);
        let condition = body.operands(inst)[0];
        // An arm that only passes values does so for all the lanes beforehand, and is then no arm.
        let bare = [1, 0].into_iter().find(|&arm| scope.breaks.contains(&body.region(scope.regions[arm])[0]));
        // Many constants are better set only where that arm is taken.
        let passed = |arm: usize| body.operands(body.region(scope.regions[arm])[0]).iter();
        let bare =
            bare.filter(|&arm| passed(arm).filter(|&&value| body.constant(value).is_some()).count() <= 3);
        let first = usize::from(bare == Some(0));
        let skip = if bare.is_some() { end } else { middle };
        if let Some(bare) = bare {
            self.pass(body.operands(body.region(scope.regions[bare])[0]), &scope.results);
        }
        if !self.divergence.flow(id).is_masked {
            let is_set = self.test(condition) == (first == 0);
            self.lanes_go_to(skip);
            self.branch(if is_set { S_CBRANCH_SCC0 } else { S_CBRANCH_SCC1 }, skip);
            self.region(scope.regions[first], None);
            if bare.is_none() {
                self.place_label(middle);
                self.region(scope.regions[1], None);
            }
            return;
        }
        let exec = self.exec();
        let (mask, [taking, skipping]) = self.condition(condition, first == 0);
        let others = match (bare, self.control.masks[id.index()].waiting) {
            (Some(_), waiting) => waiting,
            (None, _) => entered.is_none().then(|| self.new_mask()),
        };
        others.into_iter().for_each(|others| self.masks(skipping, &[others, exec, mask]));
        match entered {
            Some(entered) if taking == AND => {
                self.masks([S_AND_SAVEEXEC_B32, S_AND_SAVEEXEC_B64], &[entered, mask])
            }
            _ => {
                entered.into_iter().for_each(|entered| self.masks(MOVE, &[entered, exec]));
                self.masks(taking, &[exec, exec, mask]);
            }
        }
        self.lanes_go_to(skip);
        self.branch(S_CBRANCH_EXECZ, skip);
        self.region(scope.regions[first], Some(skip));
        if bare.is_none() {
            self.place_label(middle);
            match (others, entered) {
                (Some(others), _) => self.masks(MOVE, &[exec, others]),
                (None, entered) => self.masks(skipping, &[exec, entered.unwrap_or(exec), mask]),
            }
            self.branch(S_CBRANCH_EXECZ, end);
            self.region(scope.regions[1], Some(end));
        }
    }

    fn whole_loop(&mut self, inst: Value) {
        let id = self.body.scope_of(inst);
        let scope = self.body.scope(id);
        let flow = self.divergence.flow(id);
        let [start, middle, end] = labels(id);
        let continuing = flow.continues_masked.then(|| self.empty_variable());
        self.control.masks[id.index()].continuing = continuing;
        self.expect(&scope.carried, flow.continues_masked, self.control.loops.len() + 1);
        // What is hoisted goes at the end of this block, before the first values are passed.
        let before = (self.code.blocks.len() - 1, self.regions.len() - 1);
        self.new_block(true);
        self.pass(self.body.operands(inst), &scope.carried);
        self.lanes_go_to(start);
        self.control.loops.push(before);
        self.place_label(start);
        let header = self.code.blocks.len() - 1;
        self.arrive(&scope.carried);
        self.region(
            scope.regions[0],
            if flow.continues_masked { Some(middle) } else { flow.is_masked.then_some(end) },
        );
        if let Some(continuing) = continuing {
            self.place_label(middle);
            self.masks(MOVE, &[self.exec(), continuing]);
            self.masks(MOVE, &[continuing, Operand::ZERO]);
            self.emit(Inst::new(S_CBRANCH_EXECNZ, &[Operand::Label(start.0 as u32)]));
        }
        self.code.blocks[header].loop_end = Some(self.code.blocks.len() - 1);
        self.control.loops.pop();
    }

    /// Whether any active lane is in a mask, and which.
    pub(super) fn ballot(&mut self, condition: &[Word]) -> Words {
        let exec = self.special(EXEC, self.family.mask_words());
        self.salu(self.for_masks(AND), sources![condition, &exec])
    }
}
