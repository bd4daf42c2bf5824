//! Branches, and the loops and conditions that rules build from them.

use lowtide_dialects::cf;
use lowtide_ir::number::{CastOp, IntPredicate};
use lowtide_ir::{Attr, BlockId, OpId, Result, Type, Types, ValueId};
use lowtide_targets::llvm::{self, Edge};

use crate::{Lowering, Outputs};

/// From `start` up to but not including `end`.
#[derive(Clone, Copy)]
pub struct Count {
    pub start: ValueId,
    pub end: ValueId,
    pub step: ValueId,
    pub unsigned: bool,
}

/// The products of a 4x4x4 `vector.contract`.
const TILE_PRODUCTS: i64 = 64;

/// What has been emitted in a function so far.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    /// Those of contractions, each of which is written out.
    pub products: i64,
    pub uses_stack: bool,
}

impl Lowering<'_> {
    pub fn branch(&mut self, target: BlockId, passed: &[ValueId]) -> OpId {
        let def = if self.emits_llvm() { llvm::Br::def() } else { cf::Branch::def() };
        self.op(def).operands(passed).successors(&[target]).emit()
    }

    pub fn branch_if(&mut self, condition: ValueId, if_true: Edge<'_>, if_false: Edge<'_>) -> OpId {
        let def = if self.emits_llvm() { llvm::CondBr::def() } else { cf::CondBranch::def() };
        let op = self.op(def).operand(condition).operands(if_true.1).operands(if_false.1);
        op.successors(&[if_true.0, if_false.0]).emit()
    }

    /// Case `n` is taken if `flag` equals element `n` of the dense attribute `values`.
    pub fn switch(
        &mut self,
        flag: ValueId,
        default: Edge<'_>,
        values: Option<Attr>,
        cases: &[Edge<'_>],
    ) -> OpId {
        let def = if self.emits_llvm() { llvm::Switch::def() } else { cf::Switch::def() };
        let passed: Vec<_> = cases.iter().flat_map(|case| case.1).copied().collect();
        let sizes: Vec<_> = cases.iter().map(|case| case.1.len() as i64).collect();
        let sizes = self.cx.dense_array(Type::I32, &sizes);
        let targets: Vec<_> = [default].iter().chain(cases).map(|edge| edge.0).collect();
        let op = self.op(def).operand(flag).operands(default.1).operands(&passed).successors(&targets);
        op.set_labelled("case_values", values).set_labelled("case_operand_segments", Some(sizes)).emit()
    }

    /// A block, not yet started, whose arguments have the types of `values`.
    pub fn block_for(&mut self, values: &[ValueId]) -> BlockId {
        let types: Types = values.iter().map(|&value| self.type_of(value)).collect();
        self.new_block(&types)
    }

    /// Runs `body` with the counter and the carried values, and returns those after the last turn.
    pub fn counted_loop(
        &mut self,
        count: Count,
        initial: &[ValueId],
        body: impl FnOnce(&mut Self, ValueId, &[ValueId]) -> Result<Outputs>,
    ) -> Result<Outputs> {
        self.counted_loop_and_latch(count, initial, body).map(|(results, _)| results)
    }

    /// Also returns the branch that closes the loop.
    pub fn counted_loop_and_latch(
        &mut self,
        count: Count,
        initial: &[ValueId],
        body: impl FnOnce(&mut Self, ValueId, &[ValueId]) -> Result<Outputs>,
    ) -> Result<(Outputs, OpId)> {
        let (ty, interval, tally) = (self.type_of(count.start), self.counter_interval(count), self.tally);
        let count = self.narrowed_count(count).unwrap_or(count);
        let entering: Outputs = [count.start].iter().chain(initial).copied().collect();
        let (header, inside, after) = (self.block_for(&entering), self.new_block(&[]), self.new_block(&[]));
        self.branch(header, &entering);
        let state = self.start(header);
        let goes_on = self.compare(
            if count.unsigned { IntPredicate::Ult } else { IntPredicate::Slt },
            state[0],
            count.end,
        );
        self.branch_if(goes_on, (inside, &[]), (after, &[]));

        self.start(inside);
        // From here on the counter is only used in the body.
        self.bounded(state[0], interval);
        let counter = self.cast(CastOp::UnsignedResize, state[0], ty);
        let mut next = body(self, counter, &state[1..])?;
        next.insert(0, self.add(state[0], count.step));
        let latch = self.branch(header, &next);
        self.keep_tiled_loop_rolled(latch, tally);
        self.start(after);
        Ok((state[1..].into(), latch))
    }

    /// A loop round a tile of products is unrolled already. Our expansion is so short that LLVM would unroll the
    /// loop again, which multiplies the code and the time to compile it. It must stay free to do so where that
    /// can bring an array from the stack into registers. A loop's own annotation replaces this one.
    fn keep_tiled_loop_rolled(&mut self, latch: OpId, before: Tally) {
        let (cx, is_tiled) = (self.cx, self.tally.products - before.products >= TILE_PRODUCTS);
        if is_tiled && self.tunes_machine_code() && !self.tally.uses_stack {
            let unroll = llvm::LoopUnroll::build(cx).set(llvm::LoopUnroll::SLOT.disable, true).finish();
            let hints =
                llvm::LoopAnnotation::build(cx).set_attr(llvm::LoopAnnotation::SLOT.unroll, Some(unroll));
            self.body.set_prop(latch, llvm::Br::SLOT.loop_annotation, Some(hints.finish()));
        }
    }

    /// Runs `body` on the carried values for as long as `test` gives true for them.
    pub fn while_loop(
        &mut self,
        initial: &[ValueId],
        test: impl FnOnce(&mut Self, &[ValueId]) -> ValueId,
        body: impl FnOnce(&mut Self, &[ValueId]) -> Result<Outputs>,
    ) -> Result<Outputs> {
        let (header, inside, after) = (self.block_for(initial), self.new_block(&[]), self.new_block(&[]));
        self.branch(header, initial);
        let state = self.start(header);
        let goes_on = test(self, &state);
        self.branch_if(goes_on, (inside, &[]), (after, &[]));
        self.start(inside);
        let next = body(self, &state)?;
        self.branch(header, &next);
        self.start(after);
        Ok(state)
    }

    /// What `then` gives if the condition holds, and `otherwise` if not.
    pub fn if_then(
        &mut self,
        condition: ValueId,
        otherwise: &[ValueId],
        then: impl FnOnce(&mut Self) -> Result<Outputs>,
    ) -> Result<Outputs> {
        let (inside, after) = (self.new_block(&[]), self.block_for(otherwise));
        self.branch_if(condition, (inside, &[]), (after, otherwise));
        self.start(inside);
        let results = then(self)?;
        self.branch(after, &results);
        Ok(self.start(after))
    }
}
