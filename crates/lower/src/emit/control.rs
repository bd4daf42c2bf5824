//! Branches, and the loops and conditions that rules build from them.

use lowtide_dialects::cf;
use lowtide_ir::number::IntPredicate;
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
        let mut next = body(self, state[0], &state[1..])?;
        next.insert(0, self.add(state[0], count.step));
        let latch = self.branch(header, &next);
        self.start(after);
        Ok((state[1..].into(), latch))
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
