//! Moving values between the lanes of a wave, 32 bits at a time.

use lowtide_dialects::gpu::{self, ShuffleMode};
use lowtide_dialects::math::Function;
use lowtide_ir::number::{CastOp, IntOp, IntPredicate};
use lowtide_ir::{Result, Type, ValueId, bail};
use lowtide_targets::llvm;

use crate::target::Shuffle;
use crate::{Lowering, Outputs};

/// Gives the words that come from another lane for those of this one. Each is an `i32` or an `f32`.
pub type Exchange<'e> = dyn FnMut(&mut Lowering<'_>, &[ValueId]) -> Result<Outputs> + 'e;

/// Splits a value into 32-bit words, has `exchange` replace them, and puts the result together again.
pub fn by_words(out: &mut Lowering<'_>, value: ValueId, exchange: &mut Exchange<'_>) -> Result<ValueId> {
    let cx = out.cx;
    let ty = out.type_of(value);
    if ty == Type::I32 || ty == Type::F32 {
        return Ok(exchange(out, &[value])?[0]);
    }
    if llvm::is_pointer(cx, ty) {
        let address = out.op(&llvm::PTRTOINT).operand(value).result(Type::I64);
        let address = by_words(out, address, exchange)?;
        return Ok(out.op(&llvm::INTTOPTR).operand(address).result(ty));
    }
    if llvm::is_aggregate(cx, ty) {
        let indices = (0..).take_while(|&index| llvm::member(cx, ty, index).is_some());
        let exchange_member = |index| {
            let member = out.extract(value, &[index]);
            by_words(out, member, exchange)
        };
        let members: Outputs = indices.map(exchange_member).collect::<Result<_>>()?;
        return Ok(out.aggregate(ty, &members));
    }
    let Some(width) = ty.element(cx).bit_width(cx) else {
        bail!(out.loc, "'{}' cannot move between lanes", ty.show(cx))
    };
    let bits = width * ty.shape(cx).first().map_or(1, |&lanes| lanes as u32);
    let count = i64::from(bits.div_ceil(32));
    let words_type = if count == 1 { Type::I32 } else { cx.vector_type(&[count], Type::I32) };
    let exact = cx.int_type(bits);
    let padded = cx.int_type(bits.next_multiple_of(32));
    let recast = |out: &mut Lowering<'_>, mut value, [from, to, last]: [Type; 3]| {
        if from != to {
            value = out.bitcast(value, from);
            value = out.cast(CastOp::UnsignedResize, value, to);
        }
        out.bitcast(value, last)
    };

    let packed = recast(out, value, [exact, padded, words_type]);
    let words: Outputs = if count == 1 {
        [packed][..].into()
    } else {
        (0..count).map(|word| out.lane(packed, word)).collect()
    };
    let words = exchange(out, &words)?;
    let packed = if count == 1 { words[0] } else { out.vector_of(&words) };
    Ok(recast(out, packed, [padded, exact, ty]))
}

/// Shuffles a value of any type.
pub fn exchange(
    out: &mut Lowering<'_>,
    value: ValueId,
    shuffle: Shuffle,
) -> Result<(ValueId, Option<ValueId>)> {
    let mut validity = None;
    let value = by_words(out, value, &mut |out, words| {
        let exchanged;
        (exchanged, validity) = (out.target().shuffle)(out, words, shuffle);
        Ok(exchanged)
    })?;
    Ok((value, validity))
}

/// Gives each lane the value of the lane `source`, which must be among `members`.
pub fn read_lane(
    out: &mut Lowering<'_>,
    value: ValueId,
    source: ValueId,
    members: ValueId,
) -> Result<ValueId> {
    by_words(out, value, &mut |out, words| {
        Ok(words.iter().map(|&word| (out.target().read_lane)(out, word, source, members)).collect())
    })
}

/// The bits of a lane's number that say which segment it is in, or `None` if there is only one segment.
pub fn segment_bits(out: &mut Lowering<'_>, shuffle: Shuffle) -> Option<ValueId> {
    match out.constant_int(shuffle.width) {
        _ if !shuffle.segmented => None,
        Some(width) => (width.count_ones() == 1 && (1..out.most_lanes().into()).contains(&width))
            .then(|| out.i32(-width)),
        None => {
            let zero = out.i32(0);
            let bits_set = out.count_or_abs(Function::Ctpop, shuffle.width);
            let is_power_of_two = out.compare_with(IntPredicate::Eq, bits_set, 1);
            let high_bits = out.sub(zero, shuffle.width);
            Some(out.select(is_power_of_two, high_bits, zero))
        }
    }
}

/// Whether this lane is among those that a `gpu.shuffle` is between, or `None` if all are.
pub fn takes_part(out: &mut Lowering<'_>, shuffle: Shuffle) -> Option<ValueId> {
    if !shuffle.segmented || out.constant_int(shuffle.width).is_some_and(|width| width.count_ones() == 1) {
        return None;
    }
    let mut lane = (out.target().lane_id)(out, None);
    if let Some(bits) = segment_bits(out, shuffle) {
        let first = out.and(lane, bits);
        lane = out.sub(lane, first);
    }
    Some(out.compare(IntPredicate::Ult, lane, shuffle.width))
}

/// No more lanes can take part than the wave has.
fn clamp_width(out: &mut Lowering<'_>, width: ValueId) -> ValueId {
    if out.constant_int(width).is_some_and(|width| (1..=32).contains(&width)) {
        return width;
    }
    let lanes = (out.target().wave_size)(out);
    match (out.constant_int(width), out.constant_int(lanes)) {
        (Some(width), Some(lanes)) => out.i32(width.clamp(1, lanes)),
        _ => out.int_op(IntOp::MinU, width, lanes),
    }
}

pub fn shuffle(op: gpu::Shuffle<'_>, out: &mut Lowering<'_>) -> Result<[ValueId; 2]> {
    let [value, offset, width] = [op.value(), op.offset(), op.width()].map(|operand| out.value(operand));
    let width = clamp_width(out, width);
    let wants_validity = out.is_used(op.results().at(1));
    let shuffle = Shuffle { mode: op.mode(), offset, width, segmented: true, wants_validity };
    let (value, mut validity) = exchange(out, value, shuffle)?;
    if let Some(valid) = validity.filter(|_| wants_validity) {
        validity = Some(takes_part(out, shuffle).map_or(valid, |takes_part| out.and(valid, takes_part)));
    }
    // What stands for a result that nothing uses does not matter.
    Ok([value, validity.unwrap_or(value)])
}

pub fn rotate(op: gpu::Rotate<'_>, out: &mut Lowering<'_>) -> Result<[ValueId; 2]> {
    let value = out.value(op.value());
    let lane = (out.target().lane_id)(out, None);
    let width = out.i32(op.width());
    let moved = out.int_op_by(IntOp::Add, lane, op.offset());
    let offset = out.int_op_by(IntOp::And, moved, op.width() - 1);
    let width = clamp_width(out, width);
    let (value, _) = exchange(
        out,
        value,
        Shuffle { mode: ShuffleMode::Idx, offset, width, segmented: true, wants_validity: false },
    )?;
    // A rotation that is wider than the wave has lanes to read that are not there.
    let furthest = if op.width() > 32 { out.or(lane, offset) } else { lane };
    Ok([value, out.compare(IntPredicate::Ult, furthest, width)])
}

pub fn broadcast(op: gpu::SubgroupBroadcast<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let value = out.value(op.operands().at(0));
    let active = (out.target().active_lanes)(out);
    let source = op.lane().map(|lane| out.value(lane)).unwrap_or_else(|| lowest_lane(out, active));
    read_lane(out, value, source, active)
}

/// The number of the first lane in a mask, as an `i32`.
pub fn lowest_lane(out: &mut Lowering<'_>, mask: ValueId) -> ValueId {
    let lane = out.count_or_abs(Function::Cttz, mask);
    out.cast(CastOp::UnsignedResize, lane, Type::I32)
}
