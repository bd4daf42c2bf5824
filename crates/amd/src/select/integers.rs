//! Integer arithmetic, logic, comparisons and selects, on the scalar unit where a value is uniform.

use lowtide_ir::number::{IntOp, IntOp::*, IntPredicate};
use lowtide_kernel::{Bits, Number, Op, Ty, Value};

use super::Selector;
use super::operands::{Source, Word, Words, ZERO, constant_of, sources, words_of};
use crate::isa::{self, Family, Opcode, *};
use crate::machine::{Bank, Inst, Modifiers};

/// Each operation on a word, for the scalar unit and for the vector one, whose shifts take their distance first.
const WORD_OPS: [(IntOp, Opcode, Opcode); 13] = [
    (Add, S_ADD_U32, V_ADD_U32),
    (Sub, S_SUB_U32, V_SUB_U32),
    (Mul, S_MUL_I32, V_MUL_LO_U32),
    (And, S_AND_B32, V_AND_B32),
    (Or, S_OR_B32, V_OR_B32),
    (Xor, S_XOR_B32, V_XOR_B32),
    (Shl, S_LSHL_B32, V_LSHLREV_B32),
    (ShrU, S_LSHR_B32, V_LSHRREV_B32),
    (ShrS, S_ASHR_I32, V_ASHRREV_I32),
    (MinS, S_MIN_I32, V_MIN_I32),
    (MaxS, S_MAX_I32, V_MAX_I32),
    (MinU, S_MIN_U32, V_MIN_U32),
    (MaxU, S_MAX_U32, V_MAX_U32),
];

/// An outer operation, an inner one, and the instruction for `outer(inner(a, b), c)`.
const FUSED: [(IntOp, IntOp, Opcode); 8] = [
    (Add, Shl, V_LSHL_ADD_U32),
    (Add, Add, V_ADD3_U32),
    (Add, Xor, V_XAD_U32),
    (Shl, Add, V_ADD_LSHL_U32),
    (Or, Shl, V_LSHL_OR_B32),
    (Or, And, V_AND_OR_B32),
    (Or, Or, V_OR3_B32),
    (Xor, Xor, V_XOR3_B32),
];

const LOGIC: [(IntOp, [Opcode; 2]); 3] =
    [(And, [S_AND_B32, S_AND_B64]), (Or, [S_OR_B32, S_OR_B64]), (Xor, [S_XOR_B32, S_XOR_B64])];

/// The position of each predicate when its operands are swapped.
const SWAPPED: [usize; 10] = [0, 1, 4, 5, 2, 3, 8, 9, 6, 7];

fn one(word: Word) -> Words {
    [word][..].into()
}

impl Selector<'_> {
    pub(super) fn integer(&mut self, value: Value) -> Words {
        let body = self.body;
        let ty = body.ty(value);
        let is_scalar = self.is_scalar(value);
        let [a, b, c] = body.inst(value).args;
        let operation = match body.op(value) {
            Op::Int(operation) => operation,
            Op::Offset => Add,
            Op::MulHigh { is_signed } => {
                return one(self.mul_high(self.word(a), self.word(b), is_signed, is_scalar));
            }
            Op::Compare(predicate) => {
                return self.compare_words(predicate as usize, &self.words(a), &self.words(b));
            }
            Op::Select if is_scalar => return self.choose_scalars(a, b, c),
            Op::Select => return self.choose(&self.words(a), &self.words(b), &self.words(c), false),
            Op::Bits(operation) => return self.count_bits(operation, &self.words(a), is_scalar),
            Op::Permute => {
                let digits = body.constant(c).unwrap_or(0) as u32;
                let selector = (0..4).fold(0, |bytes, at| bytes | (digits >> (4 * at) & 7) << (8 * at));
                return self.valu(V_PERM_B32, sources![self.word(b), self.word(a), selector]);
            }
            Op::Low => return one(self.word(a)),
            Op::High if ty == Ty::B32 => return one(self.words(a)[1]),
            Op::High => return one(self.word_op(ShrU, self.word(a), Word::Constant(16), is_scalar)),
            Op::Pack if ty == Ty::B64 => return [self.word(a), self.word(b)][..].into(),
            Op::Pack => return self.pack_halves(a, b, is_scalar),
            op => return self.extend(a, op == Op::Extend { is_signed: true }, is_scalar),
        };
        match ty {
            Ty::B1 => self.logic(operation, a, b),
            Ty::B32 => self
                .fused(value, operation, is_scalar)
                .unwrap_or_else(|| one(self.word_op(operation, self.word(a), self.word(b), is_scalar))),
            _ => self.long(value, operation, is_scalar),
        }
    }

    pub(super) fn word_op(&mut self, operation: IntOp, lhs: Word, rhs: Word, is_scalar: bool) -> Word {
        match (constant_of(&[lhs]), constant_of(&[rhs])) {
            (Some(lhs), Some(rhs)) => {
                return Word::Constant(operation.apply(32, lhs, rhs).unwrap_or(0) as u32);
            }
            (Some(0), _) | (_, Some(0)) if matches!(operation, Mul | And) => return ZERO,
            (_, Some(bits)) if operation.right_identity(32) == Some(bits) => return lhs,
            (Some(bits), _) if operation.commutes() && operation.right_identity(32) == Some(bits) => {
                return rhs;
            }
            _ => {}
        }
        let &(_, scalar, vector) =
            WORD_OPS.iter().find(|row| row.0 == operation).expect("the rest have been expanded");
        match operation {
            _ if is_scalar || !self.is_vector(lhs) && !self.is_vector(rhs) => {
                self.salu(scalar, sources![lhs, rhs])[0]
            }
            Shl | ShrU | ShrS => self.valu(vector, sources![rhs, lhs])[0],
            _ => self.valu(vector, sources![lhs, rhs])[0],
        }
    }

    fn mul_high(&mut self, lhs: Word, rhs: Word, is_signed: bool, is_scalar: bool) -> Word {
        match is_scalar {
            true => self.salu(if is_signed { S_MUL_HI_I32 } else { S_MUL_HI_U32 }, sources![lhs, rhs])[0],
            false => self.valu(if is_signed { V_MUL_HI_I32 } else { V_MUL_HI_U32 }, sources![lhs, rhs])[0],
        }
    }

    /// The instructions for a product of 24 bits and for adding to one, which are four times as fast as a full one.
    fn short_product(&self, factors: [Value; 3]) -> Option<[Opcode; 2]> {
        let all = |low: i64, high: i64| {
            factors[..2]
                .iter()
                .map(|&factor| self.body.facts(factor).range)
                .all(|range| low <= range.low && range.high < high)
        };
        all(0, 1 << 24)
            .then_some([V_MUL_U32_U24, V_MAD_U32_U24])
            .or(all(-1 << 23, 1 << 23).then_some([V_MUL_I32_I24, V_MAD_I32_I24]))
    }

    /// One instruction for this operation on words and the one that gives its operand.
    fn fused(&mut self, value: Value, operation: IntOp, is_scalar: bool) -> Option<Words> {
        let body = self.body;
        let args @ [lhs, rhs, _] = body.inst(value).args;
        if let (And, Some(mask), Some([source, distance, _])) =
            (operation, body.constant(rhs), self.inner(lhs, Op::Int(ShrU), value))
            && (mask + 1).is_power_of_two()
            && let Some(distance) = body.constant(distance)
        {
            let (source, distance, bits) = (self.word(source), distance as u32, mask.count_ones());
            return Some(if is_scalar {
                self.salu(S_BFE_U32, sources![source, bits << 16 | distance])
            } else {
                self.valu(V_BFE_U32, sources![source, distance, bits])
            });
        }
        if operation == Mul && !is_scalar {
            let [product, _] = self.short_product(args)?;
            return Some(self.valu(product, sources![self.word(lhs), self.word(rhs)]));
        }
        let is_sum = operation == Add || operation == Or && body.facts(lhs).ones & body.facts(rhs).ones == 0;
        for (side, other) in
            [(lhs, rhs), (rhs, lhs)].into_iter().take(if operation.commutes() { 2 } else { 1 })
        {
            let inner_op = if body.op(side) == Op::Offset { Op::Int(Add) } else { body.op(side) };
            let (Op::Int(inner), Some(parts)) = (inner_op, self.inner(side, body.op(side), value)) else {
                continue;
            };
            let [a, b, c] = [parts[0], parts[1], other].map(|operand| self.word(operand));
            let op = match (inner, b) {
                (Shl, Word::Constant(distance @ 1..=4)) if is_scalar && is_sum => {
                    return Some(self.salu(S_LSHL1_ADD_U32.plus(distance as usize - 1), sources![a, c]));
                }
                _ if is_scalar => None,
                (Mul, _) if is_sum => self.short_product(parts).map(|ops| ops[1]),
                _ => FUSED
                    .iter()
                    .find(|row| row.1 == inner && (row.0 == operation || row.0 == Add && is_sum))
                    .map(|row| row.2),
            };
            // Moving a scalar or a literal out of the way would cost what the fusion saves.
            let is_literal =
                |word: &&Word| constant_of(&[**word]).is_some_and(|bits| inline_code(b'a', bits).is_none());
            let literals = [a, b, c].iter().filter(is_literal).count();
            let scalars = [a, b, c].iter().filter(|&&word| self.bank(word) == Some(Bank::Scalar)).count();
            let fits = if self.family == Family::Cdna {
                scalars + literals <= 1
            } else {
                scalars + literals <= 2 && literals <= 1
            };
            if let Some(op) = op.filter(|op| op.row().is_in(self.family) && fits) {
                return Some(self.valu(op, sources![a, b, c]));
            }
        }
        None
    }

    fn logic(&mut self, operation: IntOp, lhs: Value, rhs: Value) -> Words {
        let negation = |value| self.body.with_constant(value, Op::Int(Xor)).map(|found| found.0);
        let (rows, lhs, rhs) = match (operation, negation(lhs), negation(rhs)) {
            (And, _, Some(inner)) => ([S_ANDN2_B32, S_ANDN2_B64], lhs, inner),
            (And, Some(inner), _) => ([S_ANDN2_B32, S_ANDN2_B64], rhs, inner),
            _ => (LOGIC.iter().find(|row| row.0 == operation).map_or(LOGIC[0].1, |row| row.1), lhs, rhs),
        };
        self.salu(self.for_masks(rows), sources![&self.words(lhs), &self.words(rhs)])
    }

    /// The word that a long value is the extension of, if it is one with this signedness.
    pub(super) fn as_word(&self, value: Value, is_signed: bool) -> Option<Word> {
        let facts = self.body.facts(value);
        (if is_signed { facts.fits_i32() } else { facts.ones >> 32 == 0 }).then(|| self.word(value))
    }

    /// A long value as a product of two words.
    fn word_product(&self, value: Value) -> Option<(Word, Word, bool)> {
        let [lhs, rhs, _] = self.body.inst(value).args;
        [false, true].into_iter().find_map(|is_signed| {
            let factor = match self.body.op(value) {
                Op::Int(Mul) => self.as_word(rhs, is_signed)?,
                Op::Int(Shl) => {
                    Word::Constant(1 << self.body.constant(rhs).filter(|&distance| distance < 31)?)
                }
                _ => return None,
            };
            Some((self.as_word(lhs, is_signed)?, factor, is_signed))
        })
    }

    fn multiply_add(&mut self, (lhs, rhs, is_signed): (Word, Word, bool), addend: &[Word]) -> Words {
        self.valu(if is_signed { V_MAD_I64_I32 } else { V_MAD_U64_U32 }, sources![lhs, rhs, addend])
    }

    fn long(&mut self, value: Value, operation: IntOp, is_scalar: bool) -> Words {
        let body = self.body;
        let [a, b, _] = body.inst(value).args;
        let [lhs, rhs] = [a, b].map(|side| self.words(side));
        match operation {
            Add if !is_scalar => {
                for (side, other) in [(b, &lhs), (a, &rhs)]
                    .into_iter()
                    .filter(|side| !self.is_scalar(side.0))
                    .collect::<Vec<_>>()
                {
                    let is_here = body.home(side) == body.home(value);
                    if let Some(product) = self.word_product(side).filter(|_| {
                        is_here
                            && (body.op(side) == Op::Int(Shl)
                                || self.inner(side, Op::Int(Mul), value).is_some())
                    }) {
                        return self.multiply_add(product, other);
                    }
                    if let Some((source, distance @ ..=4)) = body
                        .with_constant(side, Op::Int(Shl))
                        .filter(|_| is_here && self.family == Family::Cdna)
                    {
                        return self
                            .valu(V_LSHL_ADD_U64, sources![&self.words(source), distance as u32, other]);
                    }
                    if let (Op::Extend { is_signed }, Family::Cdna, true) =
                        (body.op(side), self.family, is_here)
                    {
                        return self.multiply_add((self.word(side), Word::Constant(1), is_signed), other);
                    }
                }
                self.add_long(&lhs, &rhs, false)
            }
            Add => self.add_long(&lhs, &rhs, true),
            Sub => self.with_carry(
                [[S_SUB_U32, S_SUBB_U32], [V_SUB_CO_U32, V_SUBB_CO_U32]],
                &lhs,
                &rhs,
                is_scalar,
            ),
            Mul => self.long_product(value, &lhs, &rhs, is_scalar),
            Shl | ShrU | ShrS => {
                let row = [Shl, ShrU, ShrS].iter().position(|&own| own == operation).unwrap_or(0);
                match (rhs[0], self.word_product(value)) {
                    (Word::Constant(distance @ 32..), _) if operation == Shl => {
                        [ZERO, self.word_op(Shl, lhs[0], Word::Constant(distance - 32), is_scalar)][..].into()
                    }
                    (Word::Constant(distance @ 32..), _) if operation == ShrS => [distance - 32, 31]
                        .map(|distance| self.word_op(ShrS, lhs[1], Word::Constant(distance), is_scalar))[..]
                        .into(),
                    _ if is_scalar => self.salu(S_LSHL_B64.plus(row), sources![&lhs, &rhs]),
                    (_, Some(product)) => self.multiply_add(product, &[ZERO, ZERO]),
                    _ => self.valu(V_LSHLREV_B64.plus(row), sources![&rhs, &lhs]),
                }
            }
            And | Or | Xor => {
                (0..2).map(|half| self.word_op(operation, lhs[half], rhs[half], is_scalar)).collect()
            }
            _ => {
                let predicate =
                    [(MinS, IntPredicate::Slt), (MaxS, IntPredicate::Sgt), (MinU, IntPredicate::Ult)]
                        .into_iter()
                        .find(|row| row.0 == operation);
                let is_first =
                    self.compare_words(predicate.map_or(IntPredicate::Ugt, |row| row.1) as usize, &lhs, &rhs);
                self.choose(&is_first, &lhs, &rhs, is_scalar)
            }
        }
    }

    pub(super) fn add_long(&mut self, lhs: &[Word], rhs: &[Word], is_scalar: bool) -> Words {
        let is_whole = |words: &[Word]| {
            self.in_place(words, Bank::Scalar).is_some()
                || constant_of(words).is_some_and(|bits| inline_code(b'S', bits).is_some())
        };
        match self.family {
            _ if constant_of(rhs) == Some(0) => lhs.into(),
            Family::Cdna if !is_scalar => self.valu(V_LSHL_ADD_U64, sources![lhs, 0, rhs]),
            Family::Rdna4 if is_scalar && is_whole(lhs) && is_whole(rhs) => {
                self.salu(S_ADD_NC_U64, sources![lhs, rhs])
            }
            _ => {
                self.with_carry([[S_ADD_U32, S_ADDC_U32], [V_ADD_CO_U32, V_ADDC_CO_U32]], lhs, rhs, is_scalar)
            }
        }
    }

    /// The two halves go to one pair of registers, where an address or a carried value will want them.
    fn with_carry(
        &mut self,
        [scalar, vector]: [[Opcode; 2]; 2],
        lhs: &[Word],
        rhs: &[Word],
        is_scalar: bool,
    ) -> Words {
        let result = self.new_register(if is_scalar { Bank::Scalar } else { Bank::Vector }, 2);
        if is_scalar {
            self.salu(scalar[0], sources![lhs[0], rhs[0]]);
            self.last().operands_mut()[0] = result.word(0);
            self.glue();
            self.salu(scalar[1], sources![lhs[1], rhs[1]]);
        } else {
            self.valu(vector[0], sources![lhs[0], rhs[0]]);
            self.last().operands_mut()[0] = result.word(0);
            let carry = words_of(self.last().operand(1));
            self.valu(vector[1], sources![lhs[1], rhs[1], &carry]);
        }
        self.last().operands_mut()[0] = result.word(1);
        words_of(result)
    }

    fn long_product(&mut self, value: Value, lhs: &Words, rhs: &Words, is_scalar: bool) -> Words {
        let short = self.word_product(value);
        if is_scalar && self.family == Family::Rdna4 && short.is_none() {
            return self.salu(S_MUL_U64, sources![lhs, rhs]);
        }
        let product @ (a, b, is_signed) = short.unwrap_or((lhs[0], rhs[0], false));
        let mut words = match is_scalar {
            true => [self.word_op(Mul, a, b, true), self.mul_high(a, b, is_signed, true)][..].into(),
            false => self.multiply_add(product, &[ZERO, ZERO]),
        };
        if short.is_none() {
            let crossed =
                [self.word_op(Mul, lhs[0], rhs[1], is_scalar), self.word_op(Mul, lhs[1], rhs[0], is_scalar)];
            words[1] = match is_scalar || crossed.contains(&ZERO) {
                true => {
                    crossed.into_iter().fold(words[1], |sum, term| self.word_op(Add, sum, term, is_scalar))
                }
                false => self.valu(V_ADD3_U32, sources![words[1], crossed[0], crossed[1]])[0],
            };
        }
        words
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

    fn choose_scalars(&mut self, condition: Value, if_true: Value, if_false: Value) -> Words {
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

    fn count_bits(&mut self, operation: Bits, words: &[Word], is_scalar: bool) -> Words {
        let each = |s: &mut Self, [scalar, vector]: [Opcode; 2], word: Word| match is_scalar {
            true => s.salu(scalar, sources![word])[0],
            false => s.valu(vector, &[Source::from(word), 0.into()][..vector.row().sources().len()])[0],
        };
        let total = match operation {
            Bits::Reverse => {
                return words.iter().rev().map(|&word| each(self, [S_BREV_B32, V_BFREV_B32], word)).collect();
            }
            Bits::Count => words.iter().fold(ZERO, |total, &word| {
                let count = each(self, [S_BCNT1_I32_B32, V_BCNT_U32_B32], word);
                self.word_op(Add, total, count, is_scalar)
            }),
            // The instruction gives all ones for zero, which is more than any count.
            Bits::LeadingZeros => words.iter().rev().zip([0, 32]).fold(
                Word::Constant(32 * words.len() as u32),
                |least, (&word, above)| {
                    let found = each(self, [S_FLBIT_I32_B32, V_FFBH_U32], word);
                    let count = self.word_op(Or, found, Word::Constant(above), is_scalar);
                    self.word_op(MinU, count, least, is_scalar)
                },
            ),
        };
        one(total)
    }

    /// The word that 16 bits are in, and whether they are its upper half.
    pub(super) fn half(&self, value: Value) -> (Word, bool) {
        self.body
            .made_by(value, Op::High)
            .map_or((self.word(value), false), |args| (self.word(args[0]), true))
    }

    fn pack_halves(&mut self, low: Value, high: Value, is_scalar: bool) -> Words {
        let body = self.body;
        let [(first, first_is_high), (second, second_is_high)] = [low, high].map(|half| self.half(half));
        if first == ZERO {
            let (operation, by) = if second_is_high { (And, 0xFFFF_0000) } else { (Shl, 16) };
            return one(self.word_op(operation, second, Word::Constant(by), is_scalar));
        }
        if is_scalar {
            return self.salu(S_PACK_LL_B32_B16, sources![self.word(low), self.word(high)]);
        }
        if let Op::Convert { from: Number::F32, to, .. } = body.op(low)
            && body.op(high) == body.op(low)
            && isa::V_CVT_PK_F16_F32.row().is_on(self.target.chip)
        {
            let inputs = [low, high].map(|half| self.float_source(body.operands(half)[0]));
            self.valu_with(
                if to == Number::F16 { V_CVT_PK_F16_F32 } else { V_CVT_PK_BF16_F32 },
                &inputs,
                Modifiers::default(),
            );
            return words_of(self.last().operand(0));
        }
        let selector =
            0x0504_0100 + 0x0202 * u32::from(first_is_high) + 0x0202_0000 * u32::from(second_is_high);
        self.valu(V_PERM_B32, sources![second, first, selector])
    }

    fn extend(&mut self, input: Value, is_signed: bool, is_scalar: bool) -> Words {
        let word = self.word(input);
        let body = self.body;
        let is_loaded = !is_scalar
            && (body.op(input) == Op::Load
                || body.op(input) == Op::Call && self.intrinsics[body.number(input)].buffer.is_some());
        match (body.ty(input), is_signed) {
            (Ty::B32, true) => [word, self.word_op(ShrS, word, Word::Constant(31), is_scalar)][..].into(),
            (Ty::B32, false) => [word, ZERO][..].into(),
            (_, false) if is_loaded => one(word),
            (_, false) => one(self.word_op(And, word, Word::Constant(0xFFFF), is_scalar)),
            _ if is_scalar => self.salu(S_SEXT_I32_I16, sources![word]),
            _ => self.valu(V_BFE_I32, sources![word, 0, 16]),
        }
    }
}
