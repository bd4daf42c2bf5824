//! Arithmetic on floats. What the chip lacks for a format is done in a wider one, or on the bits.

use lowtide_ir::number::{FloatOp, FloatPredicate, IntOp};
use lowtide_targets::chips::{Chip, Features, Vendor};

use super::Builder;
use crate::{Facts, Format, Math, Op, Promises, Rounding, Ty, Value, Values};

/// Whether the back end has an operation for a format, as one instruction or as a sequence of its own.
pub(crate) fn has_float(chip: &Chip, math: Math, format: Format) -> bool {
    use {Format::*, Math::*};
    let is_nvidia = chip.vendor == Vendor::Nvidia;
    let ampere = chip.has(Features::SM_80);
    match (math, format) {
        (Minimum | Maximum, F64) => chip.has(Features::GFX12),
        (Minimum | Maximum, F32) => ampere || chip.has(Features::GFX12) || chip.has(Features::GFX950),
        (Minimum | Maximum, _) => ampere,
        (_, F32 | F64) => true,
        (Add | Sub | Mul | Fma, F16 | F16x2) | (Round, F16) => true,
        (Neg | Abs, F16 | F16x2) => is_nvidia || format == F16,
        (Min | Max, F16 | F16x2) => ampere || !is_nvidia,
        (Fma | Min | Max | Neg | Abs, BF16 | BF16x2) => ampere,
        (Add | Sub | Mul, BF16 | BF16x2) => chip.has(Features::SM_90),
        _ => false,
    }
}

fn evaluate(math: Math, format: Format, rounding: Rounding, x: &[f64]) -> Option<f64> {
    let binary = |operation: FloatOp| Some(operation.apply(x[0], x[1]));
    match (math, rounding) {
        (Math::Round, Rounding::Nearest) => Some(x[0].round_ties_even()),
        (Math::Round, Rounding::Zero) => Some(x[0].trunc()),
        (Math::Round, Rounding::Down) => Some(x[0].floor()),
        (Math::Round, Rounding::Up) => Some(x[0].ceil()),
        _ if rounding != Rounding::Nearest => None,
        (Math::Add, _) => binary(FloatOp::Add),
        (Math::Sub, _) => binary(FloatOp::Sub),
        (Math::Mul, _) => binary(FloatOp::Mul),
        (Math::Div, _) => binary(FloatOp::Div),
        (Math::Min, _) => binary(FloatOp::MinimumNum),
        (Math::Max, _) => binary(FloatOp::MaximumNum),
        (Math::Minimum, _) => binary(FloatOp::Minimum),
        (Math::Maximum, _) => binary(FloatOp::Maximum),
        (Math::Fma, _) if format == Format::F64 => Some(x[0].mul_add(x[1], x[2])),
        (Math::Fma, _) if format == Format::F32 => {
            Some((x[0] as f32).mul_add(x[1] as f32, x[2] as f32).into())
        }
        (Math::Sqrt, _) => Some(x[0].sqrt()),
        (Math::Neg, _) => Some(-x[0]),
        (Math::Abs, _) => Some(x[0].abs()),
        (Math::CopySign, _) => Some(x[0].copysign(x[1])),
        _ => None,
    }
}

impl Builder {
    /// A constant, rounded to the format. A pair has it in both lanes.
    pub fn real(&mut self, format: Format, value: f64) -> Value {
        let bits = format.lane().encode(value) as u64;
        self.bits(format.ty(), if format.is_pair() { bits << 16 | bits } else { bits })
    }

    pub fn float_constant(&self, format: Format, value: Value) -> Option<f64> {
        Some(format.lane().decode(self.constant(value).filter(|_| !format.is_pair())?.into()))
    }

    pub fn float(&mut self, math: Math, format: Format, operands: &[Value]) -> Value {
        self.float_with(math, format, Rounding::Nearest, operands, Promises::empty())
    }

    pub fn round(&mut self, format: Format, rounding: Rounding, value: Value) -> Value {
        self.float_with(Math::Round, format, rounding, &[value], Promises::empty())
    }

    pub fn float_with(
        &mut self,
        math: Math,
        format: Format,
        rounding: Rounding,
        operands: &[Value],
        promises: Promises,
    ) -> Value {
        let mut x = [Value::default(); 3];
        operands.iter().zip(&mut x).for_each(|(&operand, slot)| *slot = self.defined(operand));
        let x = &mut x[..operands.len()];
        if x.iter().all(|&operand| self.constant(operand).is_some()) && !format.is_pair() {
            let numbers: smallvec::SmallVec<[f64; 3]> =
                x.iter().filter_map(|&x| self.float_constant(format, x)).collect();
            // The bits of a NaN are the chip's to choose.
            if let Some(result) = evaluate(math, format, rounding, &numbers).filter(|result| !result.is_nan())
            {
                return self.real(format, result);
            }
        }
        use Math::*;
        if matches!(math, Add | Mul | Fma | Min | Max | Minimum | Maximum) && self.constant(x[0]).is_some() {
            x.swap(0, 1);
        }
        if let Some(simpler) =
            (rounding == Rounding::Nearest).then(|| self.fold_float(math, format, x, promises)).flatten()
        {
            return simpler;
        }
        if !has_float(self.chip, math, format) {
            return self.emulate(math, format, rounding, x);
        }
        self.pure_with(Op::Float(math, format, rounding), x, format.ty(), Facts::any(format.ty()), promises)
    }

    fn fold_float(&mut self, math: Math, format: Format, x: &[Value], promises: Promises) -> Option<Value> {
        use Math::*;
        let of = |b: &Self, value, math| b.made_by(value, Op::Float(math, format, Rounding::Nearest));
        let constant = x.get(1).and_then(|&rhs| self.float_constant(format, rhs));
        let is = |number: f64| constant.is_some_and(|constant| constant.to_bits() == number.to_bits());
        let product = |b: &Self, value| {
            of(b, value, Mul).filter(|_| (promises & b.promises(value)).contains(Promises::CONTRACTS))
        };
        Some(match math {
            Add if is(-0.0) => x[0],
            Sub if is(0.0) => x[0],
            Mul | Div if is(1.0) => x[0],
            Mul | Div if is(-1.0) => self.float(Neg, format, &x[..1]),
            Fma if is(1.0) => self.float(Add, format, &[x[0], x[2]]),
            Div => {
                let exact = |divisor: &f64| {
                    let bits = format.lane().encode(divisor.recip());
                    let is_normal = bits as u64 & !format.sign() >= 1 << format.lane().mantissa_bits();
                    divisor.is_normal()
                        && divisor.to_bits() << 12 == 0
                        && is_normal
                        && format.lane().decode(bits) == divisor.recip()
                };
                let factor = self.real(format, constant.filter(exact)?.recip());
                self.float_with(Mul, format, Rounding::Nearest, &[x[0], factor], promises)
            }
            Neg => of(self, x[0], Neg)?[0],
            Abs => {
                let inner = of(self, x[0], Neg).or(of(self, x[0], Abs))?[0];
                self.float(Abs, format, &[inner])
            }
            Min | Max if x[0] == x[1] => x[0],
            Add | Sub if has_float(self.chip, Fma, format) && has_float(self.chip, Neg, format) => {
                let side = (0..2).find(|&side| product(self, x[side]).is_some())?;
                let [mut lhs, rhs, _] = product(self, x[side])?;
                let mut addend = x[1 - side];
                if math == Sub {
                    let negated = if side == 0 { &mut addend } else { &mut lhs };
                    *negated = self.float(Neg, format, &[*negated]);
                }
                self.float(Fma, format, &[lhs, rhs, addend])
            }
            _ => return None,
        })
    }

    fn emulate(&mut self, math: Math, format: Format, rounding: Rounding, x: &[Value]) -> Value {
        let ty = format.ty();
        if matches!(math, Math::Neg | Math::Abs | Math::CopySign) {
            let words: Values = x.iter().map(|&operand| self.resize(operand, Ty::B32, false)).collect();
            let magnitude = self.int_by(IntOp::And, words[0], !format.sign());
            let word = match math {
                Math::Neg => self.int_by(IntOp::Xor, words[0], format.sign()),
                Math::Abs => magnitude,
                _ => {
                    let sign = self.int_by(IntOp::And, words[1], format.sign());
                    self.int(IntOp::Or, magnitude, sign)
                }
            };
            return self.resize(word, ty, false);
        }
        if format.is_pair() {
            let lane = if format == Format::F16x2 { Format::F16 } else { Format::BF16 };
            let [low, high] = [Self::low, Self::high].map(|half| {
                let halves: Values = x.iter().map(|&operand| half(self, operand)).collect();
                self.float_with(math, lane, rounding, &halves, Promises::empty())
            });
            return self.pack(low, high);
        }
        let plain = if math == Math::Minimum { Math::Min } else { Math::Max };
        if matches!(math, Math::Minimum | Math::Maximum) && has_float(self.chip, plain, format) {
            let extreme = self.float(plain, format, x);
            let has_nan = self.float_compare(FloatPredicate::Uno, format, x[0], x[1]);
            let nan = self.real(format, f64::NAN);
            return self.select(has_nan, nan, extreme);
        }
        // With more than twice the digits, rounding twice gives what rounding once would.
        let wide = if math == Math::Fma { Format::F64 } else { Format::F32 };
        let mut operands = Values::from_slice(x);
        operands[..math.floats()]
            .iter_mut()
            .for_each(|operand| *operand = self.convert(*operand, format, wide));
        let result = self.float_with(math, wide, rounding, &operands, Promises::empty());
        self.convert(result, wide, format)
    }
}
