//! Arithmetic on floats, their comparisons and their conversions.

use lowtide_ir::number::IntOp;
use lowtide_kernel::{Format, Math, Number, Op, Rounding, Value};

use super::Selector;
use super::operands::{Source, Word, Words, constant_of, sources, words_of};
use crate::isa::{Family, Opcode, *};
use crate::machine::{Bank, Inst, Modifiers, Operand};

/// The instructions for `f16`, `f32`, `f64` and a pair of `f16`. One that is never asked for repeats another.
const ROWS: [(Math, [Opcode; 4]); 14] = [
    (Math::Add, [V_ADD_F16, V_ADD_F32, V_ADD_F64, V_PK_ADD_F16]),
    (Math::Mul, [V_MUL_F16, V_MUL_F32, V_MUL_F64, V_PK_MUL_F16]),
    (Math::Fma, [V_FMA_F16, V_FMA_F32, V_FMA_F64, V_PK_FMA_F16]),
    (Math::Min, [V_MIN_F16, V_MIN_F32, V_MIN_F64, V_PK_MIN_F16]),
    (Math::Max, [V_MAX_F16, V_MAX_F32, V_MAX_F64, V_PK_MAX_F16]),
    (Math::Ldexp, [V_LDEXP_F32, V_LDEXP_F32, V_LDEXP_F64, V_LDEXP_F32]),
    (Math::TwoOverPi, [V_TRIG_PREOP_F64; 4]),
    (Math::Rcp, [V_RCP_F16, V_RCP_F32, V_RCP_F64, V_RCP_F16]),
    (Math::Rsqrt, [V_RSQ_F16, V_RSQ_F32, V_RSQ_F64, V_RSQ_F16]),
    (Math::RoughSqrt, [V_SQRT_F32; 4]),
    (Math::Exp2, [V_EXP_F32; 4]),
    (Math::Log2, [V_LOG_F32; 4]),
    (Math::Sin, [V_SIN_F32; 4]),
    (Math::Cos, [V_COS_F32; 4]),
];

const CONVERSIONS: [(Number, Number, Opcode); 11] = {
    use Number::*;
    [
        (F32, F16, V_CVT_F16_F32),
        (F32, F64, V_CVT_F64_F32),
        (F64, F32, V_CVT_F32_F64),
        (F32, S32, V_CVT_I32_F32),
        (F32, U32, V_CVT_U32_F32),
        (F64, S32, V_CVT_I32_F64),
        (F64, U32, V_CVT_U32_F64),
        (S32, F32, V_CVT_F32_I32),
        (U32, F32, V_CVT_F32_U32),
        (S32, F64, V_CVT_F64_I32),
        (U32, F64, V_CVT_F64_U32),
    ]
};

const ONE: u32 = 0x3F80_0000;
/// Two bits of the MODE register, from the fifth: whether `f32` denormals are kept.
const F32_DENORMALS: u32 = 1 | 4 << 6 | 1 << 11;

fn column(format: Format) -> usize {
    [0, 0, 1, 2, 3, 3][format as usize]
}

impl Selector<'_> {
    /// A float, with any negation and absolute value as modifiers.
    pub(super) fn float_source(&self, value: Value) -> Source {
        let [inner, ..] = self.body.inst(value).args;
        match self.body.op(value) {
            Op::Float(Math::Neg, ..) => -self.float_source(inner),
            Op::Float(Math::Abs, ..) => Source { abs: true, neg: false, ..self.float_source(inner) },
            _ => (&self.words(value)).into(),
        }
    }

    /// The same for an operand of this format. Another format's sign is not its own.
    fn operand(&self, value: Value, format: Format) -> Source {
        match self.body.op(value) {
            Op::Float(_, own, _) if own == format => self.float_source(value),
            _ => (&self.words(value)).into(),
        }
    }

    pub(super) fn float(&mut self, value: Value) -> Words {
        let body = self.body;
        let inputs = body.operands(value);
        let (math, format, rounding) = match body.op(value) {
            Op::Float(math, format, rounding) => (math, format, rounding),
            Op::FloatCompare(predicate, format) => {
                let first = [V_CMP_EQ_F16, V_CMP_EQ_F32, V_CMP_EQ_F64][column(format)];
                return self.valu(
                    first.plus(predicate as usize - 1),
                    &[0, 1].map(|side| self.operand(inputs[side], format)),
                );
            }
            Op::Convert { from, to, .. } => return self.convert(value, from, to),
            op => unreachable!("{op:?} is not of floats"),
        };
        let mut x: smallvec::SmallVec<[Source; 3]> =
            inputs.iter().map(|&input| self.operand(input, format)).collect();
        if format == Format::F32
            && matches!(math, Math::Add | Math::Sub | Math::Mul | Math::Fma)
            && let Some(words) = self.mixed(value, math, &x)
        {
            return words;
        }
        let math = match math {
            Math::Sub if format == Format::F32 => return self.valu(V_SUB_F32, &x),
            Math::Sub => {
                x[1] = -x[1];
                Math::Add
            }
            Math::Neg | Math::Abs | Math::CopySign => return self.set_sign(math, format, inputs),
            Math::Round => {
                let first = [V_RNDNE_F16, V_RNDNE_F32, V_RNDNE_F64][column(format)];
                return self.valu(
                    first.plus(
                        [Rounding::Nearest, Rounding::Zero, Rounding::Down]
                            .iter()
                            .take_while(|&&way| way != rounding)
                            .count(),
                    ),
                    &x,
                );
            }
            Math::Div => return self.divide(format, [0, 1].map(|side| (&self.words(inputs[side])).into())),
            Math::Minimum | Math::Maximum => {
                let is_maximum = usize::from(math == Math::Maximum);
                return match self.family {
                    Family::Cdna => self.valu(V_MINIMUM3_F32.plus(is_maximum), &[x[0], x[1], x[1]]),
                    _ => self.valu(
                        if format == Format::F64 { V_MINIMUM_F64 } else { V_MINIMUM_F32 }.plus(is_maximum),
                        &x,
                    ),
                };
            }
            Math::Min | Math::Max => return self.extreme(value, math, format),
            Math::Fma
                if format == Format::F32
                    && let Some(words) = self.fma_with_literal(&x) =>
            {
                return words;
            }
            Math::Ldexp | Math::TwoOverPi => {
                x[1] = self.word(inputs[1]).into();
                math
            }
            _ => math,
        };
        self.by_row(math, format, &x)
    }

    fn by_row(&mut self, math: Math, format: Format, x: &[Source]) -> Words {
        let op =
            ROWS.iter().find(|row| row.0 == math).expect("the rest have been expanded").1[column(format)];
        // A pair's negation is two bits, one for each half.
        let negated =
            x.iter().zip(0..).fold(0, |bits, (source, position)| bits | u8::from(source.neg) << position);
        let modifiers = if format.is_pair() {
            Modifiers { op_sel_hi: 7, abs: negated, ..Modifiers::default() }
        } else {
            Modifiers::default()
        };
        self.valu_with(op, x, modifiers);
        words_of(self.last().operand(0))
    }

    /// CDNA's long forms take no literal, but an FMA has two short ones that do.
    fn fma_with_literal(&mut self, x: &[Source]) -> Option<Words> {
        let [a, b, c] = [0, 1, 2].map(|position| x[position].words[0]);
        let is_literal = |word| constant_of(&[word]).is_some_and(|bits| inline_code(b'f', bits).is_none());
        let is_free = |word| self.is_vector(word) || constant_of(&[word]).is_some();
        match [a, b, c].map(is_literal) {
            _ if x.iter().any(|source| source.neg || source.abs) || !self.is_vector(a) => None,
            [_, true, _] if is_free(c) => Some(self.valu(V_FMAMK_F32, x)),
            [_, false, true] if is_free(b) => Some(self.valu(V_FMAAK_F32, sources![b, a, c])),
            _ => None,
        }
    }

    /// The `f16` that an `f32` was widened from, if nothing else needs it widened.
    fn widened(&self, value: Value, user: Value) -> Option<Value> {
        self.inner(
            value,
            Op::Convert { from: Number::F16, to: Number::F32, rounding: Rounding::Nearest },
            user,
        )
        .map(|args| args[0])
    }

    /// One FMA that widens its own operands. `x * 1 + y` and `x * y - 0` round as a sum and a product do.
    fn mixed(&mut self, value: Value, math: Math, x: &[Source]) -> Option<Words> {
        let inputs = self.body.operands(value);
        let halves: smallvec::SmallVec<[_; 3]> =
            inputs.iter().map(|&input| self.widened(input, value).map(|half| self.half(half))).collect();
        let has_literal = self.family == Family::Cdna
            && x.iter().any(|source| {
                constant_of(&source.words[..1]).is_some_and(|bits| inline_code(b'f', bits).is_none())
            });
        if halves.iter().all(Option::is_none) || has_literal || self.target.flushes(self.function.op) {
            return None;
        }
        let part = |position: usize| {
            (halves[position].map_or(x[position], |half| half.0.into()), halves[position].map(|half| half.1))
        };
        let parts = match math {
            Math::Add => [part(0), (ONE.into(), None), part(1)],
            Math::Sub => [part(0), (ONE.into(), None), (-part(1).0, part(1).1)],
            Math::Mul => [part(0), part(1), (-Source::from(0), None)],
            _ => [part(0), part(1), part(2)],
        };
        Some(self.mix(parts))
    }

    /// Each part is an `f32`, or says which half of its word is an `f16`.
    fn mix(&mut self, parts: [(Source, Option<bool>); 3]) -> Words {
        let bits = |test: fn(Option<bool>) -> bool| {
            parts.iter().zip(0..).fold(0, |bits, (part, at)| bits | u8::from(test(part.1)) << at)
        };
        let modifiers = Modifiers {
            op_sel: bits(|half| half == Some(true)),
            op_sel_hi: bits(|half| half.is_some()),
            ..Modifiers::default()
        };
        self.valu_with(V_FMA_MIX_F32, &parts.map(|part| part.0), modifiers);
        words_of(self.last().operand(0))
    }

    fn convert(&mut self, value: Value, from: Number, to: Number) -> Words {
        let input = self.body.operands(value)[0];
        let source = from.format().map_or((&self.words(input)).into(), |format| self.operand(input, format));
        let words = match (from, to, self.half(input)) {
            (Number::F16, _, (word, true)) => {
                self.mix([(word.into(), Some(true)), (ONE.into(), None), (-Source::from(0), None)])
            }
            (Number::F16, ..) => self.valu(V_CVT_F32_F16, &[source]),
            (_, Number::BF16, _) => self.valu(V_CVT_PK_BF16_F32, &[source, source]),
            _ => {
                let row = CONVERSIONS
                    .iter()
                    .find(|row| (row.0, row.1) == (from, to))
                    .expect("the builder makes no other");
                self.valu(row.2, &[source])
            }
        };
        if self.is_scalar(value) { words_of(self.tuple(&words, Bank::Scalar)) } else { words }
    }

    fn set_sign(&mut self, math: Math, format: Format, inputs: &[Value]) -> Words {
        let mut words = self.words(inputs[0]);
        let top = words.len() - 1;
        let sign = (format.sign() >> (32 * top)) as u32;
        words[top] = match math {
            Math::Neg => self.word_op(IntOp::Xor, words[top], Word::Constant(sign), false),
            Math::Abs => self.word_op(IntOp::And, words[top], Word::Constant(!sign), false),
            _ => self.valu(V_BFI_B32, sources![!sign, words[top], self.words(inputs[1])[top]])[0],
        };
        words
    }

    /// Whether a float cannot be a signalling NaN, which before RDNA 4 a minimum would not ignore.
    fn is_quiet(&self, value: Value, format: Format, depth: u32) -> bool {
        let inputs = self.body.operands(value);
        match self.body.op(value) {
            Op::Float(Math::Neg | Math::Abs | Math::CopySign, ..) => {
                depth > 0 && self.is_quiet(inputs[0], format, depth - 1)
            }
            Op::Float(_, own, _) => own == format,
            Op::Convert { to, .. } => to.format() == Some(format),
            Op::Constant(_) => {
                !format.is_pair()
                    && !format.lane().decode(self.body.constant(value).unwrap_or(0).into()).is_nan()
            }
            Op::Select => depth > 0 && inputs[1..].iter().all(|&arm| self.is_quiet(arm, format, depth - 1)),
            Op::Carried | Op::Result => {
                depth > 0 && self.body.sources(value).all(|source| self.is_quiet(source, format, depth - 1))
            }
            Op::Part => self.is_quiet(inputs[0], format, depth),
            Op::Call => format == Format::F32 && self.intrinsics[self.body.number(value)].gives_sums,
            _ => false,
        }
    }

    fn extreme(&mut self, value: Value, math: Math, format: Format) -> Words {
        let [lhs, rhs, _] = self.body.inst(value).args;
        let op = self.body.op(value);
        let nested = [(lhs, rhs), (rhs, lhs)].into_iter().find_map(|(side, other)| {
            // Every other link of a chain takes the one before it.
            let [a, b, _] =
                self.inner(side, op, value).filter(|_| format == Format::F32 && !self.is_triple(side))?;
            Some([a, b, other])
        });
        let quieted = |&input: &Value| {
            let source = self.operand(input, format);
            let is_safe = self.family == Family::Rdna4 || self.is_quiet(input, format, 3);
            if is_safe { source } else { (&self.by_row(Math::Max, format, &[source, source])).into() }
        };
        let x: smallvec::SmallVec<[Source; 3]> =
            nested.as_ref().map_or(&[lhs, rhs][..], |three| three).iter().map(quieted).collect();
        if nested.is_none() {
            return self.by_row(math, format, &x);
        }
        let words = self.valu(if math == Math::Min { V_MIN3_F32 } else { V_MAX3_F32 }, &x);
        self.triples.insert(value);
        words
    }

    fn is_triple(&self, value: Value) -> bool {
        self.triples.contains(&value)
    }

    /// The hardware scales the operands so that Newton's steps lose nothing, and undoes that in the last.
    fn divide(&mut self, format: Format, [dividend, divisor]: [Source; 2]) -> Words {
        let is_double = format == Format::F64;
        let [scale, fmas, fixup] = if is_double {
            [V_DIV_SCALE_F64, V_DIV_FMAS_F64, V_DIV_FIXUP_F64]
        } else {
            [V_DIV_SCALE_F32, V_DIV_FMAS_F32, V_DIV_FIXUP_F32]
        };
        let one_bits = format.lane().encode(1.0) as u64;
        let one = Source::from(&[one_bits as u32, (one_bits >> 32) as u32].map(Word::Constant)[..]);
        let count = 1 + usize::from(is_double);
        // The instruction tells by its registers which operand it is scaling.
        let [dividend, divisor] = [dividend, divisor].map(|side| match constant_of(&side.words[..count]) {
            Some(bits) if inline_code(if is_double { b'F' } else { b'f' }, bits).is_some() => side,
            _ => (&words_of(self.tuple(&side.words[..count], Bank::Vector))).into(),
        });
        let switches = !is_double && self.target.flushes(self.function.op);
        let denominator = Source::from(&self.valu(scale, &[divisor, divisor, dividend]));
        let numerator = Source::from(&self.valu(scale, &[dividend, divisor, dividend]));
        let is_scaled = self.last().operand(1);
        self.keep_denormals(switches, 3);
        let fma = |s: &mut Self, x: [Source; 3]| Source::from(&s.by_row(Math::Fma, format, &x));
        let mut reciprocal = Source::from(&self.by_row(Math::Rcp, format, &[denominator]));
        for _ in 0..count {
            let error = fma(self, [-denominator, reciprocal, one]);
            reciprocal = fma(self, [error, reciprocal, reciprocal]);
        }
        let mut quotient = Source::from(&self.by_row(Math::Mul, format, &[numerator, reciprocal]));
        let mut rest = fma(self, [-denominator, quotient, numerator]);
        if !is_double {
            quotient = fma(self, [rest, reciprocal, quotient]);
            rest = fma(self, [-denominator, quotient, numerator]);
        }
        self.keep_denormals(switches, 0);
        let vcc = self.new_register(Bank::Scalar, self.family.mask_words());
        self.code.virtual_mut(vcc).into_iter().for_each(|new| new.fixed = Some(VCC));
        for index in 0..self.family.mask_words() {
            self.emit(Inst::new(COPY, &[vcc.word(index), is_scaled.word(index)]));
            self.glue();
        }
        let last = self.valu(fmas, &[rest, reciprocal, quotient]);
        let mut operands = self.last().operands().to_vec();
        operands.push(vcc);
        *self.last() = Inst::new(fmas, &operands).at(self.place);
        self.valu(fixup, &[(&last).into(), divisor, dividend])
    }

    fn keep_denormals(&mut self, is_needed: bool, mode: u32) {
        if is_needed {
            let mode = self.tuple(&[Word::Constant(mode)], Bank::Scalar);
            self.emit(Inst::new(S_SETREG_B32, &[Operand::Literal(F32_DENORMALS), mode]));
        }
    }
}
