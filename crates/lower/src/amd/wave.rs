//! Operations across the lanes of a wave.

use lowtide_dialects::gpu::{self, ShuffleMode};
use lowtide_ir::number::{IntOp, IntPredicate};
use lowtide_ir::{Attr, OpDef, Result, Type, ValueId};
use lowtide_targets::llvm::ConstantRange;
use lowtide_targets::rocdl;

use crate::gpu::read_register;
use crate::gpu::shuffles::{by_words, segment_bits};
use crate::target::{Shuffle, Shuffled};
use crate::{Lowering, Outputs};
use lowtide_ir::number::Interval;

/// A lane's number is the count of the lanes below it, taken 32 at a time.
pub fn lane_id(out: &mut Lowering<'_>, _: Option<i64>) -> ValueId {
    let cx = out.cx;
    let zero = out.i32(0);
    let all = out.i32(-1);
    let count = |out: &mut Lowering<'_>, def: &'static OpDef, base, end: i64| {
        let range = (cx.name("llvm.range"), ConstantRange::new(cx, 32, 0, end).attr());
        let result = cx.dict(&[(cx.name("llvm.noundef"), Attr::UNIT), range]);
        let lanes = out
            .op(def)
            .operands(&[all, base])
            .set(rocdl::MaskedBitCount::SLOT.res_attrs, &[result])
            .result(Type::I32);
        out.bounded(lanes, Some(Interval::new(0, end - 1)))
    };
    if out.most_lanes() == 32 {
        return count(out, &rocdl::MBCNT_LO, zero, 32);
    }
    let among_first_32 = count(out, &rocdl::MBCNT_LO, zero, 33);
    count(out, &rocdl::MBCNT_HI, among_first_32, 64)
}

pub fn size(out: &mut Lowering<'_>) -> ValueId {
    match out.exact_wave_size() {
        Some(lanes) => out.i32(lanes.into()),
        None => read_register(out, &rocdl::WAVEFRONTSIZE, 0, None),
    }
}

pub fn active_lanes(out: &mut Lowering<'_>) -> ValueId {
    let here = out.int(Type::I1, 1);
    ballot(out, here)
}

pub fn ballot(out: &mut Lowering<'_>, predicate: ValueId) -> ValueId {
    let mask = out.cx.int_type(out.most_lanes());
    out.op(rocdl::Ballot::def()).operand(predicate).result(mask)
}

pub fn shuffle(out: &mut Lowering<'_>, words: &[ValueId], shuffle: Shuffle) -> Shuffled {
    let lane = lane_id(out, None);
    let bits = segment_bits(out, shuffle);
    let first = bits.map(|bits| out.and(lane, bits));
    let end = first.map_or(shuffle.width, |first| out.add(first, shuffle.width));
    let mut source = match shuffle.mode {
        ShuffleMode::Xor => out.int_op(IntOp::Xor, lane, shuffle.offset),
        ShuffleMode::Up => out.sub(lane, shuffle.offset),
        ShuffleMode::Down => out.add(lane, shuffle.offset),
        ShuffleMode::Idx => shuffle.offset,
    };

    let offset = out.constant_int(shuffle.offset).filter(|&offset| offset >= 0);
    let stays_inside = |width: i64| width.count_ones() == 1 && offset.is_some_and(|offset| offset < width);
    let cannot_fail = matches!(shuffle.mode, ShuffleMode::Xor | ShuffleMode::Idx)
        && out.constant_int(shuffle.width).is_some_and(stays_inside);
    let valid = match (shuffle.mode, first) {
        _ if cannot_fail && out.is_lean() => out.int(Type::I1, 1),
        (ShuffleMode::Xor, None) if offset.is_some() => out.compare(IntPredicate::Slt, source, end),
        (ShuffleMode::Idx, _) | (_, None) => out.compare(IntPredicate::Ult, source, end),
        (_, Some(first)) => {
            let within = out.sub(source, first);
            out.compare(IntPredicate::Ult, within, shuffle.width)
        }
    };
    // An index counts from the start of the lane's own segment.
    if let (ShuffleMode::Idx, Some((bits, first))) = (shuffle.mode, bits.zip(first)) {
        let low_bits = out.int_op_by(IntOp::Xor, bits, -1);
        let within = out.and(source, low_bits);
        source = out.or(first, within);
    }
    let source = out.select(valid, source, lane);
    (permute(out, words, source), Some(valid))
}

/// Each lane reads the words of the lane that it names.
pub fn permute(out: &mut Lowering<'_>, words: &[ValueId], source: ValueId) -> Outputs {
    let byte_address = out.int_op_by(IntOp::Shl, source, 2);
    let read = |&word: &ValueId| {
        let ty = out.type_of(word);
        let bits = out.bitcast(word, Type::I32);
        let bits = out.op(rocdl::DsBpermute::def()).operands(&[byte_address, bits]).result(Type::I32);
        out.bitcast(bits, ty)
    };
    words.iter().map(read).collect()
}

/// These instructions put the value in a scalar register, where the shared rule would not.
pub fn broadcast(op: gpu::SubgroupBroadcast<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let value = out.value(op.operands().at(0));
    let lane = op.lane().map(|lane| out.value(lane));
    let def = if lane.is_some() { rocdl::ReadLane::def() } else { rocdl::ReadFirstLane::def() };
    by_words(out, value, &mut |out, words| {
        let read = |&word: &ValueId| {
            let ty = out.type_of(word);
            out.op(def).operand(word).operands(lane.as_slice()).result(ty)
        };
        Ok(words.iter().map(read).collect())
    })
}
