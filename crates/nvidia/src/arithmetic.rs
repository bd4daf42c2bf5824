//! The instructions that have no effect.

use lowtide_ir::number::{IntOp, IntPredicate, Interval};
use lowtide_kernel::{Bits, Format, Math, Number, Op, Rounding, Ty, Value};
use lowtide_targets::chips::Features;

use crate::writer::{Operand, Writer, typed};

const FORMATS: [&str; 6] = [".f16", ".bf16", ".f32", ".f64", ".f16x2", ".bf16x2"];
const NUMBERS: [&str; 8] = [".f16", ".bf16", ".f32", ".f64", ".s32", ".u32", ".s64", ".u64"];
const ROUNDINGS: [&str; 4] = [".rn", ".rz", ".rm", ".rp"];
const WHOLE_ROUNDINGS: [&str; 4] = [".rni", ".rzi", ".rmi", ".rpi"];
const INT_RELATIONS: [&str; 10] = [".eq", ".ne", ".lt", ".le", ".gt", ".ge", ".lt", ".le", ".gt", ".ge"];
const FLOAT_RELATIONS: [&str; 16] = [
    "", ".eq", ".gt", ".ge", ".lt", ".le", ".ne", ".num", ".equ", ".gtu", ".geu", ".ltu", ".leu", ".neu",
    ".nan", "",
];

pub fn format_name(format: Format) -> &'static str {
    FORMATS[format as usize]
}

fn int_name(operation: IntOp) -> (&'static str, char) {
    use IntOp::*;
    match operation {
        Add => ("add", 's'),
        Sub => ("sub", 's'),
        Mul => ("mul.lo", 's'),
        DivS => ("div", 's'),
        DivU => ("div", 'u'),
        And => ("and", 'b'),
        Or => ("or", 'b'),
        Xor => ("xor", 'b'),
        Shl => ("shl", 'b'),
        ShrS => ("shr", 's'),
        ShrU => ("shr", 'u'),
        MaxS => ("max", 's'),
        MaxU => ("max", 'u'),
        MinS => ("min", 's'),
        MinU => ("min", 'u'),
        RemS | RemU | CeilDivS | CeilDivU | FloorDivS => unreachable!("the builder makes no {operation:?}"),
    }
}

fn sign(is_signed: bool) -> char {
    if is_signed { 's' } else { 'u' }
}

impl Writer<'_> {
    fn ints(&mut self, name: &[&str], value: Value) {
        let mut operands = [Operand::Int(0); 4];
        operands[0] = self.own(value).into();
        let inputs = self.body.operands(value);
        inputs.iter().zip(&mut operands[1..]).for_each(|(&input, operand)| *operand = self.int(input));
        self.line(name, &operands[..=inputs.len()]);
    }

    fn floats(&mut self, name: &[&str], format: Format, value: Value, inputs: &[Value]) {
        let mut operands = [Operand::Int(0); 4];
        inputs
            .iter()
            .zip(&mut operands[1..])
            .for_each(|(&input, operand)| *operand = self.float(format, input));
        operands[0] = self.own(value).into();
        self.line(name, &operands[..=inputs.len()]);
    }

    fn flush(&self, format: Format) -> &'static str {
        if self.flushes && format == Format::F32 { ".ftz" } else { "" }
    }

    pub fn arithmetic(&mut self, value: Value) {
        let body = self.body;
        let ty = body.ty(value);
        let [first, second, third] = body.inst(value).args;
        match body.op(value) {
            Op::Int(IntOp::Xor) if ty == Ty::B1 && body.constant(second).is_some() => {
                let operands = [self.own(value).into(), self.own(first).into()];
                self.line(&["not.pred"], &operands);
            }
            Op::Int(operation @ (IntOp::DivS | IntOp::DivU)) if ty == Ty::B64 => {
                self.long_division(value, operation)
            }
            Op::Int(IntOp::Mul | IntOp::Shl) if ty == Ty::B64 && self.wide_product(value) => {}
            Op::Int(operation) => {
                let (name, letter) = int_name(operation);
                self.ints(&[name, typed(letter, ty)], value);
            }
            Op::Offset => self.ints(&["add", typed('s', ty)], value),
            Op::MulHigh { is_signed } => self.ints(&["mul.hi", typed(sign(is_signed), ty)], value),
            Op::Compare(predicate) => {
                let is_signed = (predicate as usize) < IntPredicate::Ult as usize;
                self.ints(
                    &["setp", INT_RELATIONS[predicate as usize], typed(sign(is_signed), body.ty(first))],
                    value,
                );
            }
            Op::Select => {
                let operands =
                    [self.own(value).into(), self.int(second), self.int(third), self.own(first).into()];
                self.line(&["selp", typed('b', ty)], &operands);
            }
            Op::Bits(operation) => {
                let name = [(Bits::Count, "popc"), (Bits::LeadingZeros, "clz")]
                    .into_iter()
                    .find(|row| row.0 == operation);
                self.ints(&[name.map_or("brev", |row| row.1), typed('b', body.ty(first))], value);
            }
            Op::Permute => self.ints(&["prmt.b32"], value),
            Op::Low if ty == Ty::B32 => self.ints(&["cvt.u32.u64"], value),
            op @ (Op::Low | Op::High) => {
                let mut halves = [self.own(value).into(), self.temporary(ty).into()];
                halves.rotate_left(usize::from(op == Op::High));
                let whole = self.register(first);
                self.line(&["mov", typed('b', whole.0)], &[Operand::Group(&halves), whole.into()]);
            }
            Op::Pack => self.pack(value, [first, second]),
            Op::Extend { is_signed } if self.extended_product(value, is_signed) => {}
            Op::Extend { is_signed } => {
                self.ints(&["cvt", typed(sign(is_signed), ty), typed(sign(is_signed), body.ty(first))], value)
            }
            Op::Float(math, format, rounding) => self.math(value, math, format, rounding),
            Op::FloatCompare(predicate, format) => {
                let name =
                    ["setp", FLOAT_RELATIONS[predicate as usize], self.flush(format), format_name(format)];
                self.floats(&name, format, value, &[first, second]);
            }
            Op::Convert { from, to, rounding } => {
                let rounding = match (from.format(), to.format()) {
                    (_, None) => WHOLE_ROUNDINGS[rounding as usize],
                    (Some(_), Some(_)) if from.ty() < to.ty() => "",
                    _ => ROUNDINGS[rounding as usize],
                };
                let flush =
                    if from == Number::F32 && to != Number::BF16 { self.flush(Format::F32) } else { "" };
                let operands = [self.own(value).into(), self.register(first).into()];
                self.line(&["cvt", rounding, flush, NUMBERS[to as usize], NUMBERS[from as usize]], &operands);
            }
            _ => self.address(value),
        }
    }

    fn math(&mut self, value: Value, math: Math, format: Format, rounding: Rounding) {
        let inputs = self.body.operands(value);
        let ty = format_name(format);
        let flush = self.flush(format);
        let is_reciprocal =
            math == Math::Div && self.body.constant(inputs[0]) == Some(format.lane().encode(1.0) as u64);
        let rounded = |name| [name, ROUNDINGS[rounding as usize], flush, ty];
        let plain = |name| [name, "", flush, ty];
        let estimate = |name| [name, ".approx", ".ftz", ty];
        let name = match math {
            Math::Div if is_reciprocal => return self.floats(&rounded("rcp"), format, value, &inputs[1..]),
            Math::CopySign => return self.floats(&["copysign", ty], format, value, &[inputs[1], inputs[0]]),
            Math::Round => {
                return self.floats(
                    &["cvt", WHOLE_ROUNDINGS[rounding as usize], flush, ty, ty],
                    format,
                    value,
                    inputs,
                );
            }
            // An explicit rounding also keeps ptxas from fusing these.
            Math::Add => rounded("add"),
            Math::Sub => rounded("sub"),
            Math::Mul => rounded("mul"),
            Math::Div => rounded("div"),
            Math::Fma => rounded("fma"),
            Math::Sqrt => rounded("sqrt"),
            Math::Neg => plain("neg"),
            Math::Abs => plain("abs"),
            Math::Min => plain("min"),
            Math::Max => plain("max"),
            Math::Minimum => ["min", flush, ".NaN", ty],
            Math::Maximum => ["max", flush, ".NaN", ty],
            Math::Rcp => estimate("rcp"),
            Math::Rsqrt => estimate("rsqrt"),
            Math::RoughSqrt => estimate("sqrt"),
            Math::Exp2 => estimate("ex2"),
            Math::Log2 => estimate("lg2"),
            Math::Sin => estimate("sin"),
            Math::Cos => estimate("cos"),
            Math::Ldexp | Math::TwoOverPi => unreachable!("only AMD has it"),
        };
        self.floats(&name, format, value, inputs);
    }

    /// Two roundings to 16 bits are one instruction with their packing.
    fn pack(&mut self, value: Value, halves: [Value; 2]) {
        let body = self.body;
        if let Op::Convert { from: Number::F32, to, rounding: Rounding::Nearest } = body.op(halves[0])
            && let Some(pair) = to.format().and_then(Format::paired)
            && body.op(halves[1]) == body.op(halves[0])
            && self.function.chip.has(Features::SM_80)
        {
            let inputs = [halves[1], halves[0]].map(|half| body.operands(half)[0]);
            return self.floats(&["cvt.rn", format_name(pair), ".f32"], Format::F32, value, &inputs);
        }
        let halves = halves.map(|half| self.register(half).into());
        let whole = self.own(value);
        self.copy(whole, Operand::Group(&halves));
    }

    /// Writes a product of 64 bits as one of two words, if it is that.
    fn wide_product(&mut self, value: Value) -> bool {
        let body = self.body;
        let [lhs, rhs, _] = body.inst(value).args;
        let Op::Extend { is_signed } = body.op(lhs) else { return false };
        let constant = match body.op(value) {
            Op::Int(IntOp::Shl) => {
                body.constant(rhs).filter(|&distance| distance < 31).map(|distance| 1 << distance)
            }
            _ => body.signed_constant(rhs).filter(|factor| (0..1 << 31).contains(factor)),
        };
        let factor = match constant {
            Some(factor) => Operand::Int(factor),
            None if body.op(rhs) == body.op(lhs) => self.int(body.operands(rhs)[0]),
            None => return false,
        };
        let operands = [self.own(value).into(), self.int(body.operands(lhs)[0]), factor];
        self.line(&["mul.wide", typed(sign(is_signed), Ty::B32)], &operands);
        true
    }

    /// Writes the extension of a word's multiple as a wide product, if that is the same. ptxas adds a base to one for free.
    fn extended_product(&mut self, value: Value, is_signed: bool) -> bool {
        let body = self.body;
        let product = body.operands(value)[0];
        let shifted = body.with_constant(product, Op::Int(IntOp::Shl)).filter(|shift| shift.1 < 31);
        let Some((word, distance)) = shifted.filter(|_| body.ty(value) == Ty::B64) else { return false };
        let factor = Interval::new(1 << distance, 1 << distance);
        let range = body.facts(word).range.apply(IntOp::Mul, factor, 32);
        if !range.is_some_and(|range| is_signed || range.is_natural()) {
            return false;
        }
        let operands = [self.own(value).into(), self.int(word), Operand::Int(factor.low)];
        self.line(&["mul.wide", typed(sign(is_signed), Ty::B32)], &operands);
        true
    }

    /// Indices have 64 bits but are seldom large, and a division of words is several times faster.
    fn long_division(&mut self, value: Value, operation: IntOp) {
        let inputs = [0, 1].map(|side| self.register(self.body.operands(value)[side]));
        let quotient = self.own(value);
        let both = self.temporary(Ty::B64);
        let is_small = self.temporary(Ty::B1);
        let [slow, end] = [self.new_label(), self.new_label()];
        self.line(&["or.b64"], &[both.into(), inputs[0].into(), inputs[1].into()]);
        self.line(&["setp.lt.u64"], &[is_small.into(), both.into(), Operand::Int(1 << 32)]);
        self.branch_if(is_small, false, slow);
        let words = inputs.map(|input| self.resized(input, Ty::B32));
        let short = self.temporary(Ty::B32);
        self.line(&["div.u32"], &[short.into(), words[0].into(), words[1].into()]);
        self.resize(quotient, short);
        self.line(&["bra"], &[Operand::Label(end)]);
        self.label(slow);
        self.line(
            &["div", typed(int_name(operation).1, Ty::B64)],
            &[quotient.into(), inputs[0].into(), inputs[1].into()],
        );
        self.label(end);
    }
}
