//! Branches, and the loops and conditions that rules build from them.

use lowtide_dialects::cf;
use lowtide_ir::number::{CastOp, IntPredicate, truncate};
use lowtide_ir::{Attr, BlockId, OpId, Result, Slot, Type, Types, ValueId};
use lowtide_targets::llvm::{self, Edge};

use crate::options::INDEX_WIDTHS;
use crate::standard::scf::annotate_loop;
use crate::{Lowering, Outputs};
use lowtide_ir::number::Interval;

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
        let (def, values_slot, sizes_slot) = match self.emits_llvm() {
            true => (
                llvm::Switch::def(),
                Slot::from(llvm::Switch::SLOT.case_values),
                llvm::Switch::SLOT.case_sizes,
            ),
            false => (
                cf::Switch::def(),
                Slot::from(cf::Switch::SLOT.case_values),
                cf::Switch::SLOT.case_operand_segments,
            ),
        };
        let passed: Vec<_> = cases.iter().flat_map(|case| case.1).copied().collect();
        let sizes: Vec<_> = cases.iter().map(|case| case.1.len() as i64).collect();
        let targets: Vec<_> = [default].iter().chain(cases).map(|edge| edge.0).collect();
        let op = self.op(def).operand(flag).operands(default.1).operands(&passed).successors(&targets);
        op.set_attr(values_slot, values).set(sizes_slot, &sizes).emit()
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
        let ty = self.type_of(count.start);
        let interval = self.counter_interval(count);
        let tally = self.tally;
        let may_wrap = self.may_wrap(count);
        let count = self.narrowed_count(count).unwrap_or(count);
        let entering: Outputs = [count.start].iter().chain(initial).copied().collect();
        let is_before_end = |out: &mut Self, counter| {
            out.compare(
                if count.unsigned { IntPredicate::Ult } else { IntPredicate::Slt },
                counter,
                count.end,
            )
        };
        let header = self.block_for(&entering);
        let (state, after);
        if may_wrap {
            after = self.block_for(initial);
            let turns = is_before_end(self, count.start);
            self.branch_if(turns, (header, &entering), (after, initial));
            state = self.start(header);
        } else {
            let inside = self.new_block(&[]);
            after = self.new_block(&[]);
            self.branch(header, &entering);
            state = self.start(header);
            let goes_on = is_before_end(self, state[0]);
            self.branch_if(goes_on, (inside, &[]), (after, &[]));
            self.start(inside);
        }
        // From here on the counter is only used in the body.
        self.bounded(state[0], interval);
        let counter = self.cast(CastOp::UnsignedResize, state[0], ty);
        let mut next = body(self, counter, &state[1..])?;
        next.insert(0, self.add(state[0], count.step));
        let latch = if may_wrap {
            let goes_on = self.has_another_turn(count, state[0], next[0]);
            self.branch_if(goes_on, (header, &next), (after, &next[1..]))
        } else {
            self.branch(header, &next)
        };
        self.keep_rolled(latch, tally, may_wrap);
        let results = self.start(after);
        Ok((if may_wrap { results } else { state[1..].into() }, latch))
    }

    /// Whether the step after the last turn may pass the end of the counter's type, and so seem to be in range.
    fn may_wrap(&self, count: Count) -> bool {
        // Until `index` is converted, it may yet get any width.
        let ty = self.type_of(count.start);
        let width = ty.bit_width(self.cx).unwrap_or(64);
        let mut widths = if ty == Type::INDEX { INDEX_WIDTHS } else { width..=width };
        match (self.constant_int(count.end), self.constant_int(count.step)) {
            (_, Some(1)) => false,
            (Some(end), Some(step @ 1..)) if width <= 64 => widths.any(|width| {
                let limit = 1i128 << (width - u32::from(!count.unsigned));
                let end = if count.unsigned { truncate(end as u64, width).into() } else { i128::from(end) };
                end < limit && end + i128::from(step) > limit
            }),
            _ => self.next_counter_interval(count).is_none(),
        }
    }

    /// `counter + step < end`, for a counter that is before the end, in a way that cannot wrap round.
    fn has_another_turn(&mut self, count: Count, counter: ValueId, next: ValueId) -> ValueId {
        if !count.unsigned && self.interval(count.start).is_some_and(Interval::is_natural) {
            // Neither term has its top bit set, so the sum is exact if it is read as unsigned.
            return self.compare(IntPredicate::Ult, next, count.end);
        }
        let left = self.sub(count.end, counter);
        self.compare(IntPredicate::Ugt, left, count.step)
    }

    /// Keeps LLVM from multiplying the code of a loop, and the time to compile it, for no gain. A loop's own
    /// annotation replaces this one.
    ///
    /// A loop round a tile of products is unrolled already, but our expansion is so short that LLVM would unroll it
    /// again. It must stay free to do so where that can bring an array from the stack into registers. A loop that may
    /// wrap has an unknown end and a stride, as when threads take turns: there is nothing in it to vectorise.
    fn keep_rolled(&mut self, latch: OpId, before: Tally, may_wrap: bool) {
        let cx = self.cx;
        let is_tiled = self.tally.products - before.products >= TILE_PRODUCTS;
        let is_unrolled = is_tiled && self.tunes_machine_code() && !self.tally.uses_stack;
        let is_strided = may_wrap && self.is_lean();
        if is_unrolled || is_strided {
            let unroll = llvm::LoopUnroll::SLOT;
            let slot = llvm::LoopAnnotation::SLOT;
            let unroll = llvm::LoopUnroll::build(cx)
                .set(if is_unrolled { unroll.disable } else { unroll.no_runtime }, true);
            let vectorize = is_strided.then(|| {
                llvm::LoopVectorize::build(cx).set(llvm::LoopVectorize::SLOT.disable, true).finish()
            });
            let hints = llvm::LoopAnnotation::build(cx).set_attr(slot.unroll, Some(unroll.finish()));
            annotate_loop(Some(hints.set_attr(slot.vectorize, vectorize).finish()), latch, self);
        }
    }

    /// Runs `body` on the carried values for as long as `test` gives true for them.
    pub fn while_loop(
        &mut self,
        initial: &[ValueId],
        test: impl FnOnce(&mut Self, &[ValueId]) -> ValueId,
        body: impl FnOnce(&mut Self, &[ValueId]) -> Result<Outputs>,
    ) -> Result<Outputs> {
        let header = self.block_for(initial);
        let inside = self.new_block(&[]);
        let after = self.new_block(&[]);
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
        let inside = self.new_block(&[]);
        let after = self.block_for(otherwise);
        self.branch_if(condition, (inside, &[]), (after, otherwise));
        self.start(inside);
        let results = then(self)?;
        self.branch(after, &results);
        Ok(self.start(after))
    }
}
