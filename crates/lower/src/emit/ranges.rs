//! The range analysis of lean code, which runs as the code is emitted.
//!
//! Intervals start at constants and hardware registers, and are tightened by loop bounds and by the conditions
//! around an op. They give an op `nsw` and `nuw`, decide comparisons, and let 64-bit arithmetic be done in 32 bits.
//! No interval rests on an access being in bounds or on an op's own flags.

use cranelift_entity::SecondaryMap;
use lowtide_dialects::arith::Overflow;
use lowtide_ir::number::{CastOp, IntOp, IntPredicate};
use lowtide_ir::{Type, ValueId};
use lowtide_targets::llvm;
use rustc_hash::FxHashMap;

use super::{Count, Promises};
use crate::Lowering;
use lowtide_ir::number::Interval;

const FITS_U32: Interval = Interval::new(0, u32::MAX as i64);
const FITS_U31: Interval = Interval::new(0, i32::MAX as i64);
/// How many `and`s of a condition are looked through.
const CONDITION_DEPTH: u32 = 4;

#[derive(Default)]
pub struct Ranges {
    intervals: SecondaryMap<ValueId, Option<Interval>>,
    /// What each comparison was asked to compare, before any narrowing.
    comparisons: FxHashMap<ValueId, (IntPredicate, ValueId, ValueId)>,
}

impl Lowering<'_> {
    /// For scalar integers of 2 to 64 bits in lean code.
    fn analysed_width(&self, ty: Type) -> Option<u32> {
        self.is_lean().then(|| ty.int_width(self.cx))?.filter(|width| (2..=64).contains(width))
    }

    pub fn interval(&self, value: ValueId) -> Option<Interval> {
        let width = self.analysed_width(self.type_of(value))?;
        let constant = || self.constant_int(value).map(|number| Interval::new(number, number));
        Some(self.ranges.intervals[value].or_else(constant).unwrap_or(Interval::any(width)))
    }

    /// States the interval of a value that has just been made. One that its type cannot hold says nothing.
    pub fn bounded(&mut self, value: ValueId, interval: Option<Interval>) -> ValueId {
        if let Some(width) = self.analysed_width(self.type_of(value)) {
            self.ranges.intervals[value] =
                interval.filter(|interval| interval.is_within(Interval::any(width)));
        }
        value
    }

    fn may_narrow(&self, value: ValueId) -> bool {
        self.type_of(value) == Type::I64 && self.tunes_machine_code()
    }

    /// The `i32` for an `i64` that fits in it as unsigned.
    fn narrowed(&mut self, value: ValueId) -> ValueId {
        let extension = self.new_value(value).defining_op().filter(|op| *op.def() == llvm::ZEXT);
        let source =
            extension.map(|op| op.operands().ids[0]).filter(|&source| self.type_of(source) == Type::I32);
        source.unwrap_or_else(|| self.cast(CastOp::UnsignedResize, value, Type::I32))
    }

    fn widened(&mut self, value: ValueId, interval: Interval) -> ValueId {
        let wide = self.op(&llvm::ZEXT).operand(value).result(Type::I64);
        self.bounded(wide, Some(interval))
    }

    /// Emits the operation if the interval of its result is known.
    pub(super) fn int_op_in_range(
        &mut self,
        operation: IntOp,
        [lhs, rhs]: [ValueId; 2],
        mut promises: Promises,
    ) -> Option<ValueId> {
        let ty = self.type_of(lhs);
        let left = self.interval(lhs)?;
        let right = self.interval(rhs)?;
        let results = left.apply(operation, right, self.analysed_width(ty)?)?;
        let all = left.union(right).union(results);
        let shifts = matches!(operation, IntOp::Shl | IntOp::ShrS | IntOp::ShrU);
        if self.may_narrow(lhs) && all.is_within(FITS_U32) && (!shifts || right.high < 32) {
            promises.overflow = Overflow::NUW;
            promises.overflow.set(Overflow::NSW, all.is_within(FITS_U31));
            let operands = [lhs, rhs].map(|operand| self.narrowed(operand));
            let narrow = self.plain_int_op(unsigned(operation), operands, promises);
            let narrow = self.bounded(narrow, Some(results));
            return Some(self.widened(narrow, results));
        }
        promises.overflow |= if all.is_natural() { Overflow::NSW | Overflow::NUW } else { Overflow::NSW };
        let value = self.plain_int_op(operation, [lhs, rhs], promises);
        Some(self.bounded(value, Some(results)))
    }

    /// Emits the comparison if its operands are analysed.
    pub(super) fn compare_in_range(
        &mut self,
        predicate: IntPredicate,
        [lhs, rhs]: [ValueId; 2],
    ) -> Option<ValueId> {
        let left = self.interval(lhs)?;
        let right = self.interval(rhs)?;
        if let Some(outcome) = left.decide(predicate, right) {
            return Some(self.int(Type::I1, outcome.into()));
        }
        let outcome = if self.may_narrow(lhs) && left.union(right).is_within(FITS_U32) {
            let operands = [lhs, rhs].map(|operand| self.narrowed(operand));
            self.plain_compare(unsigned_order(predicate), operands)
        } else {
            self.plain_compare(predicate, [lhs, rhs])
        };
        self.ranges.comparisons.insert(outcome, (predicate, lhs, rhs));
        Some(outcome)
    }

    /// The interval that a value has once it is cast to another integer type, if that can hold it.
    pub(super) fn interval_after(&self, operation: CastOp, value: ValueId) -> Option<Interval> {
        let width = self.type_of(value).int_width(self.cx)?;
        let known = self.interval(value);
        match operation {
            CastOp::SignedResize => known,
            CastOp::UnsignedResize => {
                let any = (width < 64).then(|| Interval::new(0, Interval::any(width + 1).high));
                known.filter(|known| known.is_natural()).or(any)
            }
            _ => None,
        }
    }

    /// Runs `emit` on code that only runs if the condition holds.
    pub fn assuming<T>(&mut self, condition: ValueId, emit: impl FnOnce(&mut Self) -> T) -> T {
        let mut earlier = Vec::new();
        if self.is_lean() {
            self.assume(condition, CONDITION_DEPTH, &mut earlier);
        }
        let result = emit(self);
        earlier.into_iter().rev().for_each(|(value, interval)| self.ranges.intervals[value] = interval);
        result
    }

    fn assume(&mut self, condition: ValueId, depth: u32, earlier: &mut Vec<(ValueId, Option<Interval>)>) {
        if let Some(&(predicate, lhs, rhs)) = self.ranges.comparisons.get(&condition) {
            let known =
                self.interval(lhs).zip(self.interval(rhs)).map(|(left, right)| left.given(predicate, right));
            earlier.push((lhs, std::mem::replace(&mut self.ranges.intervals[lhs], known)));
        } else if let Some(both) = self.new_value(condition).defining_op().filter(|op| *op.def() == llvm::AND)
            && depth > 0
        {
            for side in [0, 1].map(|side| both.operands().ids[side]) {
                self.assume(side, depth - 1, earlier);
            }
        }
    }

    /// The interval of a loop's counter in its body.
    pub(super) fn counter_interval(&self, count: Count) -> Option<Interval> {
        let start = self.interval(count.start)?;
        let end = self.interval(count.end)?;
        let is_ordered =
            self.interval(count.step)?.is_natural() && (!count.unsigned || start.union(end).is_natural());
        is_ordered.then(|| Interval::new(start.low, end.high.saturating_sub(1).max(start.low)))
    }

    /// The same after a step, if that can never wrap round.
    pub(super) fn next_counter_interval(&self, count: Count) -> Option<Interval> {
        let width = self.analysed_width(self.type_of(count.start))?;
        self.counter_interval(count)?.apply(IntOp::Add, self.interval(count.step)?, width)
    }

    /// The same count in 32 bits, if it is in 64 and every value of its counter fits.
    pub(super) fn narrowed_count(&mut self, count: Count) -> Option<Count> {
        let all = self
            .next_counter_interval(count)?
            .union(self.interval(count.start)?)
            .union(self.interval(count.end)?);
        (self.may_narrow(count.start) && all.is_within(FITS_U31)).then(|| {
            let [start, end, step] = [count.start, count.end, count.step].map(|bound| self.narrowed(bound));
            Count { start, end, step, ..count }
        })
    }
}

/// What does the same to operands that are not negative.
fn unsigned(operation: IntOp) -> IntOp {
    match operation {
        IntOp::DivS => IntOp::DivU,
        IntOp::RemS => IntOp::RemU,
        IntOp::ShrS => IntOp::ShrU,
        IntOp::MinS => IntOp::MinU,
        IntOp::MaxS => IntOp::MaxU,
        other => other,
    }
}

fn unsigned_order(predicate: IntPredicate) -> IntPredicate {
    match predicate {
        IntPredicate::Slt => IntPredicate::Ult,
        IntPredicate::Sle => IntPredicate::Ule,
        IntPredicate::Sgt => IntPredicate::Ugt,
        IntPredicate::Sge => IntPredicate::Uge,
        other => other,
    }
}
