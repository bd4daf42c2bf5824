//! Comparisons, logic on their masks, and selects.

use lowtide_ir::number::{IntOp, IntOp::*};
use lowtide_kernel::{Op, Value};

use super::Selector;
use super::operands::{Word, Words, sources};
use crate::isa::{Opcode, *};
use crate::machine::{Bank, Inst};

const LOGIC: [(IntOp, [Opcode; 2]); 3] =
    [(And, [S_AND_B32, S_AND_B64]), (Or, [S_OR_B32, S_OR_B64]), (Xor, [S_XOR_B32, S_XOR_B64])];

/// The position of each predicate when its operands are swapped.
const SWAPPED: [usize; 10] = [0, 1, 4, 5, 2, 3, 8, 9, 6, 7];

impl Selector<'_> {
    pub(super) fn logic(&mut self, operation: IntOp, lhs: Value, rhs: Value) -> Words {
        let negation = |value| self.body.with_constant(value, Op::Int(Xor)).map(|found| found.0);
        let (rows, lhs, rhs) = match (operation, negation(lhs), negation(rhs)) {
            (And, _, Some(inner)) => ([S_ANDN2_B32, S_ANDN2_B64], lhs, inner),
            (And, Some(inner), _) => ([S_ANDN2_B32, S_ANDN2_B64], rhs, inner),
            _ => (LOGIC.iter().find(|row| row.0 == operation).map_or(LOGIC[0].1, |row| row.1), lhs, rhs),
        };
        self.salu(self.for_masks(rows), sources![&self.words(lhs), &self.words(rhs)])
    }

    /// Whether the scalar unit can compare these. For 64 bits it has only the first two predicates.
    fn compares_scalars(&self, predicate: usize, lhs: &[Word], rhs: &[Word]) -> bool {
        (lhs.len() == 1 || predicate < 2) && !lhs.iter().chain(rhs).any(|&word| self.is_vector(word))
    }

    fn scalar_compare(&mut self, predicate: usize, lhs: &[Word], rhs: &[Word]) {
        self.salu(
            if lhs.len() == 1 { S_CMP_EQ_U32 } else { S_CMP_EQ_U64 }.plus(predicate),
            sources![lhs, rhs],
        );
        self.glue();
    }

    /// Gives a mask. `predicate` is the position of an [`IntPredicate`].
    pub(super) fn compare_words(&mut self, predicate: usize, lhs: &[Word], rhs: &[Word]) -> Words {
        if self.compares_scalars(predicate, lhs, rhs) {
            self.scalar_compare(predicate, lhs, rhs);
            let all = [Word::Constant(u32::MAX); 2];
            return self.salu(self.for_masks([S_CSELECT_B32, S_CSELECT_B64]), sources![&all[..], 0]);
        }
        let first = if lhs.len() == 1 { V_CMP_EQ_U32 } else { V_CMP_EQ_U64 };
        match self.is_vector(rhs[0]) {
            true => self.valu(first.plus(predicate), sources![lhs, rhs]),
            false => self.valu(first.plus(SWAPPED[predicate]), sources![rhs, lhs]),
        }
    }

    /// Sets the condition code to whether any active lane is in a mask.
    fn test_mask(&mut self, mask: &[Word]) {
        let mask = self.scalar(mask, &mut None);
        let unused = self.new_register(Bank::Scalar, self.family.mask_words());
        self.emit(Inst::new(self.for_masks([S_AND_B32, S_AND_B64]), &[unused, mask, self.exec()]));
        self.glue();
    }

    /// Sets the condition code from a uniform condition, for the next instruction. Gives what it is when that holds.
    pub(super) fn test(&mut self, condition: Value) -> bool {
        let [lhs, rhs, _] = self.body.inst(condition).args;
        match self.body.op(condition) {
            Op::Int(Xor) if self.body.constant(rhs).is_some() => return !self.test(lhs),
            Op::Compare(predicate)
                if self.compares_scalars(predicate as usize, &self.words(lhs), &self.words(rhs)) =>
            {
                self.scalar_compare(predicate as usize, &self.words(lhs), &self.words(rhs))
            }
            _ => self.test_mask(&self.words(condition)),
        }
        true
    }

    pub(super) fn choose_scalars(&mut self, condition: Value, if_true: Value, if_false: Value) -> Words {
        let mut arms = [if_true, if_false].map(|arm| self.words(arm));
        arms.rotate_left(usize::from(!self.test(condition)));
        self.choose_by_code(&arms[0], &arms[1])
    }

    fn choose_by_code(&mut self, if_true: &[Word], if_false: &[Word]) -> Words {
        self.salu([S_CSELECT_B32, S_CSELECT_B64][if_true.len() - 1], sources![if_true, if_false])
    }

    pub(super) fn choose(
        &mut self,
        mask: &[Word],
        if_true: &[Word],
        if_false: &[Word],
        is_scalar: bool,
    ) -> Words {
        if is_scalar {
            self.test_mask(mask);
            return self.choose_by_code(if_true, if_false);
        }
        let choose = |(&if_true, &if_false)| {
            if if_true == if_false {
                if_true
            } else {
                self.valu(V_CNDMASK_B32, sources![if_false, if_true, mask])[0]
            }
        };
        if_true.iter().zip(if_false).map(choose).collect()
    }
}
