//! Integer arithmetic on words and their halves, on the scalar unit where a value is uniform.

use lowtide_ir::number::{IntOp, IntOp::*};
use lowtide_kernel::{Bits, Number, Op, Ty, Value};

use super::Selector;
use super::operands::{Source, Word, Words, ZERO, constant_of, sources, words_of};
use crate::isa::{self, Family, Opcode, *};
use crate::machine::{Bank, Modifiers};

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

    pub(super) fn mul_high(&mut self, lhs: Word, rhs: Word, is_signed: bool, is_scalar: bool) -> Word {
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
            let source = self.word(source);
            let distance = distance as u32;
            let bits = mask.count_ones();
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
