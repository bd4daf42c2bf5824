//! Reducing over a whole wave with DPP, in a few instructions that are right for a short wave too.
//!
//! At each step a lane takes in the value of one further up, so the first lane of a cluster ends with its total.
//! The lanes that a short wave lacks are its last. Reading one gives what leaves a value as it is.

use lowtide_dialects::gpu::{self, Reduction};
use lowtide_ir::number::IntOp;
use lowtide_ir::{Result, Type, ValueId};
use lowtide_targets::rocdl;

use super::wave::{lane_id, permute};
use crate::gpu::reductions::{combine, distances, has_all_lanes};
use crate::gpu::shuffles::by_words;
use crate::{Lowering, Outputs};

/// DPP reaches across this many lanes.
const ROW: i64 = 16;
/// The control word of `row_shl`, less the distance.
const ROW_SHIFT_LEFT: i64 = 0x100;

pub fn subgroup_reduce(op: gpu::SubgroupReduce<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let lanes = out.exact_wave_size().map_or(0, i64::from);
    let ty = op.value().ty();
    let size = op.cluster_size().unwrap_or(lanes);
    let stride = op.cluster_stride();
    let fits = has_all_lanes(op, out) && size > 1 && stride > 0 && size * stride <= lanes;
    let Some(identity) = fits.then(|| identity(out, op.reduction(), ty)).flatten() else {
        return crate::gpu::subgroup_reduce(op, out);
    };
    let threads = out.block_threads();
    let is_whole = out.constant_int(threads).is_some_and(|threads| threads % lanes == 0);
    let mut value = out.value(op.value());
    let distances = distances(size, stride);
    for &distance in &distances {
        let other = read_above(out, value, distance, if is_whole { 0 } else { identity })?;
        value = combine(out, op.reduction(), ty, value, other);
    }
    let total = by_words(out, value, &mut |out, words| {
        if size == lanes {
            let read = |&word: &ValueId| {
                let ty = out.type_of(word);
                out.op(rocdl::ReadFirstLane::def()).operand(word).result(ty)
            };
            return Ok(words.iter().map(read).collect());
        }
        let lane = lane_id(out, None);
        let first = out.int_op_by(IntOp::And, lane, !distances.iter().sum::<i64>());
        Ok(permute(out, words, first))
    })?;
    Ok([total][..].into())
}

/// The bits of a scalar that changes nothing when it is combined with another.
fn identity(out: &Lowering<'_>, kind: Reduction, ty: Type) -> Option<i64> {
    let width = ty.bit_width(out.cx).filter(|&width| (1..=64).contains(&width) && ty != Type::INDEX)?;
    let Some(format) = ty.float_format(out.cx) else {
        return Some(match kind {
            Reduction::Mul => 1,
            Reduction::And | Reduction::MinUI => -1,
            Reduction::MinSI => i64::MAX >> (64 - width),
            Reduction::MaxSI => i64::MIN >> (64 - width),
            _ => 0,
        });
    };
    let value = match kind {
        Reduction::Mul => 1.0,
        Reduction::MinNumF | Reduction::MaxNumF | Reduction::MinimumNumF | Reduction::MaximumNumF => f64::NAN,
        Reduction::MinimumF => f64::INFINITY,
        Reduction::MaximumF => f64::NEG_INFINITY,
        _ => -0.0,
    };
    matches!(ty, Type::F16 | Type::BF16 | Type::F32 | Type::F64).then(|| format.encode(value) as i64)
}

/// For a lane whose number lacks the bit `distance`: the value of the lane that has it, or else `missing`.
///
/// The hardware reads zero from a lane that is not there, so the bits travel exclusive-ored with `missing`.
fn read_above(out: &mut Lowering<'_>, value: ValueId, distance: i64, missing: i64) -> Result<ValueId> {
    let ty = out.type_of(value);
    let bits = out.bitcast(value, out.cx.int_type(ty.bit_width(out.cx).unwrap_or(32)));
    let sent = out.int_op_by(IntOp::Xor, bits, missing);
    let received = by_words(out, sent, &mut |out, words| {
        if distance >= ROW {
            let lane = lane_id(out, None);
            let source = out.int_op_by(IntOp::Or, lane, distance);
            return Ok(permute(out, words, source));
        }
        let shift = |&word: &ValueId| {
            let slot = rocdl::UpdateDpp::SLOT;
            let zero = out.i32(0);
            let op = out.op(rocdl::UpdateDpp::def()).operands(&[zero, word]);
            let op = op.set(slot.control, ROW_SHIFT_LEFT + distance).set(slot.rows, 0xF).set(slot.banks, 0xF);
            op.set(slot.zero_if_missing, true).result(Type::I32)
        };
        Ok(words.iter().map(shift).collect())
    })?;
    let bits = out.int_op_by(IntOp::Xor, received, missing);
    Ok(out.bitcast(bits, ty))
}
