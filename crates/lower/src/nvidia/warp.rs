//! Operations across the lanes of a warp.

use lowtide_dialects::gpu::{self, Reduction, ShuffleMode};
use lowtide_ir::number::{IntOp, IntPredicate};
use lowtide_ir::{Result, Type, ValueId};
use lowtide_targets::chips::Vendor;
use lowtide_targets::llvm;
use lowtide_targets::nvvm::{self, ReduxKind, ShuffleKind};

use crate::gpu::read_register;
use crate::gpu::reductions::has_all_lanes;
use crate::gpu::shuffles::{segment_bits, takes_part};
use crate::target::{Shuffle, Shuffled};
use crate::{Lowering, Outputs};

pub const LANES: i64 = Vendor::Nvidia.most_lanes() as i64;

pub fn lane_id(out: &mut Lowering<'_>, bound: Option<i64>) -> ValueId {
    read_register(
        out,
        &nvvm::LANEID,
        0,
        Some(bound.filter(|bound| (1..LANES).contains(bound)).unwrap_or(LANES)),
    )
}

pub fn active_lanes(out: &mut Lowering<'_>) -> ValueId {
    let name = out.cx.name("llvm.nvvm.activemask");
    out.op(llvm::CallIntrinsic::def()).set(llvm::CallIntrinsic::SLOT.intrinsic, name).result(Type::I32)
}

pub fn ballot(out: &mut Lowering<'_>, predicate: ValueId) -> ValueId {
    let all = out.i32(-1);
    let vote = out.op(nvvm::Vote::def()).operands(&[all, predicate]);
    vote.set(nvvm::Vote::SLOT.kind, nvvm::VoteKind::Ballot).result(Type::I32)
}

/// `shfl.sync` takes a mask of the lanes that meet. Its last operand holds the furthest valid lane of a
/// segment, and from bit 8 the bits that say which segment a lane is in.
pub fn shuffle(out: &mut Lowering<'_>, words: &[ValueId], shuffle: Shuffle) -> Shuffled {
    let one = out.i32(1);
    let all = out.i32(-1);
    let lanes = out.i32(LANES);
    let absent = out.sub(lanes, shuffle.width);
    let mut members = out.int_op(IntOp::ShrU, all, absent);
    let mut bounds = if shuffle.mode == ShuffleMode::Up { out.i32(0) } else { out.sub(shuffle.width, one) };
    if let Some(bits) = segment_bits(out, shuffle) {
        let lane = lane_id(out, None);
        let first = out.and(lane, bits);
        let bits = out.int_op_by(IntOp::And, bits, LANES - 1);
        let bits = out.int_op_by(IntOp::Shl, bits, 8);
        (members, bounds) = (out.int_op(IntOp::Shl, members, first), out.or(bounds, bits));
    }
    if let Some(takes_part) = takes_part(out, shuffle) {
        // A lane must be in the mask that it gives.
        let lane = lane_id(out, None);
        let alone = out.int_op(IntOp::Shl, one, lane);
        members = out.select(takes_part, members, alone);
    }
    let kind = match shuffle.mode {
        ShuffleMode::Xor => ShuffleKind::Butterfly,
        ShuffleMode::Up => ShuffleKind::Up,
        ShuffleMode::Down => ShuffleKind::Down,
        ShuffleMode::Idx => ShuffleKind::Index,
    };

    let mut validity = None;
    let move_word = |&word: &ValueId| {
        let cx = out.cx;
        let ty = out.type_of(word);
        let asks = shuffle.wants_validity && validity.is_none();
        let op = out
            .op(nvvm::Shuffle::def())
            .operands(&[members, word, shuffle.offset, bounds])
            .set(nvvm::Shuffle::SLOT.kind, kind);
        if !asks {
            return op.result(ty);
        }
        let pair =
            op.set(nvvm::Shuffle::SLOT.with_validity, true).result(llvm::structure(cx, &[ty, Type::I1]));
        let word = out.extract(pair, &[0]);
        validity = Some(out.extract(pair, &[1]));
        word
    };
    let words = words.iter().map(move_word).collect();
    (words, validity.map(|valid| unless_too_far(out, valid, shuffle)))
}

/// The instruction drops the high bits of an offset, and so takes a lane that is too far away for a near one.
fn unless_too_far(out: &mut Lowering<'_>, valid: ValueId, shuffle: Shuffle) -> ValueId {
    let known = out
        .constant_int(shuffle.offset)
        .zip(out.constant_int(shuffle.width).or((!shuffle.segmented).then_some(LANES)));
    if known.is_some_and(|(offset, width)| (0..width).contains(&offset)) {
        return valid;
    }
    let is_near = match (shuffle.mode, segment_bits(out, shuffle)) {
        (ShuffleMode::Idx, Some(bits)) => {
            let lane = lane_id(out, None);
            let first = out.and(lane, bits);
            let end = out.add(first, shuffle.width);
            out.compare(IntPredicate::Ult, shuffle.offset, end)
        }
        (_, Some(_)) => out.compare(IntPredicate::Ult, shuffle.offset, shuffle.width),
        _ => out.compare_with(IntPredicate::Ult, shuffle.offset, LANES),
    };
    out.and(valid, is_near)
}

pub fn read_lane(out: &mut Lowering<'_>, word: ValueId, source: ValueId, members: ValueId) -> ValueId {
    let ty = out.type_of(word);
    let last = out.i32(LANES - 1);
    out.op(nvvm::Shuffle::def())
        .operands(&[members, word, source, last])
        .set(nvvm::Shuffle::SLOT.kind, ShuffleKind::Index)
        .result(ty)
}

/// From sm_80 on, one instruction reduces an `i32` over a warp.
pub fn subgroup_reduce(op: gpu::SubgroupReduce<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let kind = match op.reduction() {
        Reduction::Add => Some(ReduxKind::Add),
        Reduction::MinSI => Some(ReduxKind::Min),
        Reduction::MaxSI => Some(ReduxKind::Max),
        Reduction::MinUI => Some(ReduxKind::UMin),
        Reduction::MaxUI => Some(ReduxKind::UMax),
        Reduction::And => Some(ReduxKind::And),
        Reduction::Or => Some(ReduxKind::Or),
        Reduction::Xor => Some(ReduxKind::Xor),
        _ => None,
    };
    let fits = out.options.has_redux && op.value().ty() == Type::I32 && op.cluster_size().is_none();
    let Some(kind) = kind.filter(|_| fits) else { return crate::gpu::subgroup_reduce(op, out) };
    let value = out.value(op.value());
    let members = if has_all_lanes(op, out) { out.i32(-1) } else { active_lanes(out) };
    Ok([out
        .op(nvvm::Redux::def())
        .operands(&[value, members])
        .set(nvvm::Redux::SLOT.kind, kind)
        .result(Type::I32)][..]
        .into())
}
