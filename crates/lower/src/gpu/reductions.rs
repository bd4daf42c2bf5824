//! Reductions over a wave or a block, as butterflies of shuffles. Lanes that do not exist are never read.

use lowtide_dialects::arith::FastMath;
use lowtide_dialects::gpu::{self, Reduction, ShuffleMode};
use lowtide_ir::number::{CastOp, FloatOp, IntOp, IntPredicate};
use lowtide_ir::{Result, Type, ValueId};
use lowtide_targets::chips::MOST_THREADS;
use lowtide_targets::llvm::{Access, NoWrap};

use super::shuffles::{exchange, lowest_lane, read_lane};
use crate::standard::small_floats;
use crate::target::Shuffle;
use crate::{Lowering, Outputs};

type Combine<'c> = dyn Fn(&mut Lowering<'_>, ValueId, ValueId) -> Result<ValueId> + 'c;

/// `element` is the element type in the source. The verifier has matched it with the kind.
pub fn combine(
    out: &mut Lowering<'_>,
    kind: Reduction,
    element: Type,
    lhs: ValueId,
    rhs: ValueId,
) -> ValueId {
    let is_float = element.is_float(out.cx);
    let operation = match kind {
        Reduction::Add if is_float => FloatOp::Add,
        Reduction::Mul if is_float => FloatOp::Mul,
        Reduction::MinNumF => FloatOp::MinNum,
        Reduction::MaxNumF => FloatOp::MaxNum,
        Reduction::MinimumF => FloatOp::Minimum,
        Reduction::MaximumF => FloatOp::Maximum,
        Reduction::MinimumNumF => FloatOp::MinimumNum,
        Reduction::MaximumNumF => FloatOp::MaximumNum,
        Reduction::Add => return out.add(lhs, rhs),
        Reduction::Mul => return out.mul(lhs, rhs),
        Reduction::And => return out.and(lhs, rhs),
        Reduction::Or => return out.or(lhs, rhs),
        Reduction::Xor => return out.int_op(IntOp::Xor, lhs, rhs),
        Reduction::MinSI => return out.int_op(IntOp::MinS, lhs, rhs),
        Reduction::MaxSI => return out.int_op(IntOp::MaxS, lhs, rhs),
        Reduction::MinUI => return out.int_op(IntOp::MinU, lhs, rhs),
        Reduction::MaxUI => return out.int_op(IntOp::MaxU, lhs, rhs),
    };
    let [lhs, rhs] = [lhs, rhs].map(|side| small_floats::widen(out, element, side));
    let result = out.float_op(operation, lhs, rhs, FastMath::NONE);
    small_floats::narrow(out, element, result)
}

/// The distances between partners, step by step, in clusters of `size` lanes that are `stride` apart.
pub fn distances(size: i64, stride: i64) -> Vec<i64> {
    (0..size.max(1).ilog2()).map(|step| stride << step).collect()
}

/// Reduces over the first `lanes` lanes. Unless that is a power of two, only a cluster's first lane gets its total.
fn butterfly(
    out: &mut Lowering<'_>,
    mut value: ValueId,
    lanes: ValueId,
    distances: &[i64],
    combine: &Combine<'_>,
) -> Result<ValueId> {
    let count = out.constant_int(lanes);
    let is_complete = count.is_some_and(|count| count.count_ones() == 1);
    for &distance in distances.iter().filter(|&&distance| count.is_none_or(|count| distance < count)) {
        let offset = out.i32(distance);
        let shuffle = Shuffle {
            mode: ShuffleMode::Xor,
            offset,
            width: lanes,
            segmented: false,
            wants_validity: !is_complete,
        };
        let (other, exists) = exchange(out, value, shuffle)?;
        let combined = combine(out, value, other)?;
        value =
            exists.filter(|_| !is_complete).map_or(combined, |exists| out.select(exists, combined, value));
    }
    Ok(value)
}

/// A thread's place among the waves of its block, all as `i32`.
struct Place {
    thread: ValueId,
    threads: ValueId,
    wave_size: ValueId,
    lane: ValueId,
    /// How many lanes this thread's wave has. Only the last wave of a block can be short.
    lanes: ValueId,
}

impl Place {
    fn find(out: &mut Lowering<'_>) -> Self {
        let thread = out.linear_thread_id();
        let threads = out.block_threads();
        let wave_size = (out.target().wave_size)(out);
        let lane_bits = out.int_op_by(IntOp::Sub, wave_size, 1);
        let lane = out.and(thread, lane_bits);
        let lanes = match (out.constant_int(threads), out.constant_int(wave_size)) {
            (Some(threads), Some(size)) if threads % size == 0 || threads < size => {
                out.i32(threads.min(size))
            }
            _ => {
                let first = out.sub(thread, lane);
                let left = out.sub(threads, first);
                out.int_op(IntOp::MinS, left, wave_size)
            }
        };
        Self { thread, threads, wave_size, lane, lanes }
    }
}

/// Each wave leaves its total in workgroup memory, and the first wave reduces those.
pub fn all_reduce(op: gpu::AllReduce<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let combine: &Combine<'_> = &|out, lhs, rhs| match op.reduction() {
        Some(kind) => Ok(combine(out, kind, op.value().ty(), lhs, rhs)),
        None => apply_region(op, out, lhs, rhs),
    };
    let value = out.value(op.value());
    let place = Place::find(out);
    let fewest_lanes = out.options.chip.map_or(32, |chip| chip.wave_size);
    let ty = out.type_of(value);
    let most_waves = MOST_THREADS / i64::from(fewest_lanes);
    let totals = out.workgroup_array(ty, most_waves as u64 + 1, None);
    let first_stores = |out: &mut Lowering<'_>, id, slot, value| {
        let is_first = out.compare_with(IntPredicate::Eq, id, 0);
        out.if_then(is_first, &[], |out| {
            let address = out.advance(totals, ty, slot, NoWrap::INBOUNDS);
            out.store(value, address, Access::default());
            Ok(Outputs::new())
        })
    };

    let wave_total = butterfly(out, value, place.lanes, &distances(out.most_lanes().into(), 1), combine)?;
    let wave = out.int_op(IntOp::DivU, place.thread, place.wave_size);
    first_stores(out, place.lane, wave, wave_total)?;
    (out.target().barrier)(out);

    // The result has a slot of its own, so that the next turn of a loop cannot overwrite it while it is read.
    let waves = out.int_op(IntOp::CeilDivU, place.threads, place.wave_size);
    let result_slot = out.i32(most_waves);
    let takes_part = out.compare(IntPredicate::Ult, place.thread, waves);
    out.if_then(takes_part, &[], |out| {
        let address = out.advance(totals, ty, place.thread, NoWrap::INBOUNDS);
        let wave_total = out.load(ty, address, Access::default());
        let total = butterfly(out, wave_total, waves, &distances(most_waves, 1), combine)?;
        first_stores(out, place.thread, result_slot, total)
    })?;
    (out.target().barrier)(out);
    let address = out.advance(totals, ty, result_slot, NoWrap::INBOUNDS);
    Ok(out.load(ty, address, Access::default()))
}

fn apply_region(
    op: gpu::AllReduce<'_>,
    out: &mut Lowering<'_>,
    lhs: ValueId,
    rhs: ValueId,
) -> Result<ValueId> {
    out.inside_isolated(*op, |out| {
        if !op.body().has_several_blocks() {
            return Ok(out.inline(op.body(), &[lhs, rhs])?[0]);
        }
        let join = out.block_for(&[lhs]);
        out.bind(op.body().arguments(), &[lhs, rhs]);
        out.splice_into(op.body(), join).map(|results| results[0])
    })
}

pub fn has_all_lanes(op: gpu::SubgroupReduce<'_>, out: &Lowering<'_>) -> bool {
    op.uniform() || out.is_converged(op.result())
}

pub fn subgroup_reduce(op: gpu::SubgroupReduce<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let lanes = i64::from(out.most_lanes());
    let size = op.cluster_size().unwrap_or(lanes);
    let stride = op.cluster_stride();
    if size < 1 || stride < 1 || size * stride > lanes {
        return out.leave(*op, format_args!("its clusters do not fit in the {lanes} lanes of a wave"));
    }
    let combine: &Combine<'_> =
        &|out, lhs, rhs| Ok(combine(out, op.reduction(), op.value().ty().element(op.cx), lhs, rhs));
    let reduce = if has_all_lanes(op, out) { reduce_whole_wave } else { reduce_active_lanes };
    let value = out.value(op.value());
    Ok([reduce(out, value, &distances(size, stride), combine)?][..].into())
}

fn reduce_whole_wave(
    out: &mut Lowering<'_>,
    value: ValueId,
    distances: &[i64],
    combine: &Combine<'_>,
) -> Result<ValueId> {
    let place = Place::find(out);
    let total = butterfly(out, value, place.lanes, distances, combine)?;
    if out.constant_int(place.lanes).is_some_and(|lanes| lanes.count_ones() == 1) {
        return Ok(total);
    }
    let offset = out.int_op_by(IntOp::And, place.lane, !distances.iter().sum::<i64>());
    let from_first = Shuffle {
        mode: ShuffleMode::Idx,
        offset,
        width: place.lanes,
        segmented: false,
        wants_validity: false,
    };
    exchange(out, total, from_first).map(|(total, _)| total)
}

/// Any lanes may be missing. After each step, every lane of a group holds the group's total, so a lane's
/// partner is whichever lane of the neighbouring group is there.
fn reduce_active_lanes(
    out: &mut Lowering<'_>,
    mut value: ValueId,
    distances: &[i64],
    combine: &Combine<'_>,
) -> Result<ValueId> {
    let active = (out.target().active_lanes)(out);
    let lane = (out.target().lane_id)(out, None);
    let mask_type = out.type_of(active);
    let mut group = 1i64;
    let mut merged_bits = 0;
    for &distance in distances {
        let neighbour = out.int_op_by(IntOp::Xor, lane, distance);
        let first = out.int_op_by(IntOp::And, neighbour, !merged_bits);
        let first = out.cast(CastOp::UnsignedResize, first, mask_type);
        let pattern = out.int(mask_type, group);
        let members = out.int_op(IntOp::Shl, pattern, first);
        let present = out.and(members, active);
        let exists = out.compare_with(IntPredicate::Ne, present, 0);
        let partner = lowest_lane(out, present);
        let partner = out.select(exists, partner, lane);
        let other = read_lane(out, value, partner, active)?;
        let combined = combine(out, value, other)?;
        value = out.select(exists, combined, value);
        (group, merged_bits) = (group | group << distance, merged_bits | distance);
    }
    Ok(value)
}
