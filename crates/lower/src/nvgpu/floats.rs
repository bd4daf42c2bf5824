//! Reciprocals, and conversions. The hardware converts two numbers at a time.

use lowtide_dialects::arith::{self, FastMath};
use lowtide_ir::number::FloatFormat::{BF16, F8E8M0FNU, F16, F32};
use lowtide_ir::number::{CastOp, FloatFormat, FloatPredicate, IntOp};
use lowtide_ir::{Op, Result, Type, ValueId};
use lowtide_targets::{nvgpu, nvvm};

use super::{instruction, optional};
use crate::standard::rounding;
use crate::standard::small_floats::is_small;
use crate::{Lowering, Outputs};

type Pair = [ValueId; 2];

pub fn reciprocal(op: nvgpu::Reciprocal<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let scalar = |out: &mut Lowering<'_>, input: &[ValueId]| {
        instruction(*op, out, nvvm::Reciprocal::def(), &[Type::F32], |new| new.operands(input))
    };
    out.elementwise(*op, |out, ty, rows| Ok(out.map_lanes(&[ty], rows, scalar)?[0]))
}

/// Converts the lanes of the first operand two by two. An odd one out is paired with itself.
fn by_pairs(
    op: Op<'_>,
    out: &mut Lowering<'_>,
    convert: impl Fn(&mut Lowering<'_>, Pair) -> Result<Pair>,
) -> Result<ValueId> {
    let ty = out.convert_type(op.results().at(0).ty())?;
    let input = out.value(op.operands().at(0));
    let results = out.map_rows(&[ty], &[input], |out, rows| {
        let &[count] = out.type_of(rows[0]).shape(op.cx) else {
            return Ok(convert(out, [rows[0]; 2])?[..1].into());
        };
        let mut lanes = Outputs::new();
        for low in (0..count).step_by(2) {
            let pair = [low, (low + 1).min(count - 1)].map(|lane| out.lane(rows[0], lane));
            lanes.extend(convert(out, pair)?);
        }
        Ok([out.vector_of(&lanes[..count as usize])][..].into())
    })?;
    Ok(results[0])
}

/// `bound` wherever the value is on that side of it. A NaN stays.
fn clamp(out: &mut Lowering<'_>, value: ValueId, side: FloatPredicate, bound: f64) -> ValueId {
    let bound = out.float(out.type_of(value), bound);
    let is_beyond = out.compare_floats(side, value, bound, FastMath::NONE);
    out.select(is_beyond, bound, value)
}

/// The bits from one of a packed pair to the other. Floats of 6 bits are padded.
fn pitch(format: FloatFormat) -> u32 {
    format.width().next_power_of_two()
}

pub fn extend(op: nvgpu::ExtF<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let [from, _] = nvgpu::conversion_formats(*op);
    let element = op.result().ty().element(op.cx);
    by_pairs(*op, out, |out, pair| {
        let pair = if is_small(from) { unpack(op, out, from, pair)? } else { pair };
        Ok(pair.map(|mut value| {
            if out.type_of(value) == Type::F16 && element == Type::BF16 {
                value = out.cast(CastOp::FloatResize, value, Type::F32);
            }
            let value = out.cast(CastOp::FloatResize, value, element);
            if op.relu() { clamp(out, value, FloatPredicate::Olt, 0.0) } else { value }
        }))
    })
}

/// From floats of 8 bits or fewer to floats of 16, which hold them exactly.
fn unpack(op: nvgpu::ExtF<'_>, out: &mut Lowering<'_>, from: FloatFormat, pair: Pair) -> Result<Pair> {
    let cx = op.cx;
    let bytes = pair.map(|bits| out.cast(CastOp::UnsignedResize, bits, Type::I8));
    let packed = if from.width() == 4 {
        let high = out.int_op_by(IntOp::Shl, bytes[1], 4);
        out.or(high, bytes[0])
    } else {
        out.vector_of(&bytes)
    };
    let (def, half) = match from.width() {
        _ if from == F8E8M0FNU => (nvvm::ScalesToHalves::def(), Type::BF16),
        8 => (&nvvm::F8X2_TO_F16X2, Type::F16),
        6 => (&nvvm::F6X2_TO_F16X2, Type::F16),
        _ => (&nvvm::F4X2_TO_F16X2, Type::F16),
    };
    let format = op.input().ty().element(cx);
    let halves = instruction(*op, out, def, &[cx.vector_type(&[2], half)], |new| {
        new.operand(packed).set_of::<nvvm::SourceFormat>(format)
    })?;
    Ok([0, 1].map(|lane| out.lane(halves[0], lane)))
}

pub fn truncate(op: nvgpu::TruncF<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let [_, to] = nvgpu::conversion_formats(*op);
    by_pairs(*op, out, |out, pair| {
        if to == F32 {
            return Ok(pair.map(|value| double_to_single(op, out, value)));
        }
        let pair = pair.map(|value| match out.type_of(value) {
            Type::F64 => round_to_odd(out, value),
            _ => out.cast(CastOp::FloatResize, value, Type::F32),
        });
        pack(op, out, to, pair)
    })
}

fn double_to_single(op: nvgpu::TruncF<'_>, out: &mut Lowering<'_>, mut value: ValueId) -> ValueId {
    if op.saturation() == nvvm::Saturation::Finite {
        value = clamp(out, value, FloatPredicate::Ogt, f32::MAX.into());
        value = clamp(out, value, FloatPredicate::Olt, f32::MIN.into());
    }
    if op.relu() {
        value = clamp(out, value, FloatPredicate::Olt, 0.0);
    }
    out.cast(CastOp::FloatResize, value, Type::F32)
}

/// An `f32` whose last bit says whether anything was cut off, so that rounding it again is rounding once.
fn round_to_odd(out: &mut Lowering<'_>, value: ValueId) -> ValueId {
    let cut = rounding::truncate(out, value, Type::F32, arith::Rounding::TowardZero);
    let back = out.cast(CastOp::FloatResize, cut, Type::F64);
    let is_inexact = out.compare_floats(FloatPredicate::One, back, value, FastMath::NONE);
    let sticky = out.cast(CastOp::UnsignedResize, is_inexact, Type::I32);
    let bits = out.bitcast(cut, Type::I32);
    let bits = out.or(bits, sticky);
    out.bitcast(bits, Type::F32)
}

fn pack(op: nvgpu::TruncF<'_>, out: &mut Lowering<'_>, to: FloatFormat, [low, high]: Pair) -> Result<Pair> {
    let cx = op.cx;
    let element = op.result().ty().element(op.cx);
    let (def, ty) = match (to, to.width()) {
        (F16, _) => (&nvvm::F32X2_TO_F16X2, cx.vector_type(&[2], element)),
        (BF16, _) => (&nvvm::F32X2_TO_BF16X2, cx.vector_type(&[2], element)),
        (_, 8) => (nvvm::PairToF8::def(), Type::I16),
        (_, 6) => (&nvvm::F32X2_TO_F6X2, Type::I16),
        _ => (&nvvm::F32X2_TO_F4X2, Type::I8),
    };
    let random = optional(out, op.random());
    // The formats that have no choice of rounding or saturation have no property for it.
    let packed = instruction(*op, out, def, &[ty], |new| {
        new.operands(&[high, low])
            .operands(&random)
            .set_of::<nvvm::Rounding>(op.rounding())
            .set_of::<nvvm::Saturation>(op.saturation())
            .set_of::<nvvm::Relu>(op.relu())
            .set_of::<nvvm::TargetFormat>(element)
    })?[0];
    if !is_small(to) {
        return Ok([0, 1].map(|lane| out.lane(packed, lane)));
    }
    let shifted = out.int_op_by(IntOp::ShrU, packed, pitch(to).into());
    Ok([packed, shifted].map(|bits| out.cast(CastOp::UnsignedResize, bits, cx.int_type(to.width()))))
}
