//! Integers of 64 bits, most of whose operations take two instructions or more.

use lowtide_ir::number::{IntOp, IntOp::*, IntPredicate};
use lowtide_kernel::{Op, Value};

use super::Selector;
use super::operands::{Word, Words, ZERO, constant_of, sources, words_of};
use crate::isa::{Family, Opcode, *};
use crate::machine::Bank;

impl Selector<'_> {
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

    pub(super) fn long(&mut self, value: Value, operation: IntOp, is_scalar: bool) -> Words {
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
}
