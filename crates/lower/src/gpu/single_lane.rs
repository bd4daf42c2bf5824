//! `gpu.warp_execute_on_lane_0`. Shuffles gather the lanes' parts into lane 0, and share out its results.

use lowtide_dialects::gpu::{self, ShuffleMode};
use lowtide_ir::number::IntPredicate;
use lowtide_ir::{Context, Result, Type, Value, ValueId};

use super::shuffles::exchange;
use crate::emit::positions;
use crate::target::Shuffle;
use crate::vector::{Tile, dot, row_major};
use crate::{Lowering, Outputs};

pub fn execute(op: gpu::WarpExecuteOnLane0<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let lanes = op.warp_size();
    let body = op.body();
    if lanes.count_ones() != 1 || !(1..=i64::from(out.most_lanes())).contains(&lanes) {
        return out.leave(*op, format_args!("its size must be a power of two up to {}", out.most_lanes()));
    }
    let mut arguments = Outputs::new();
    for (part, whole) in op.arguments().iter().zip(body.arguments().types()) {
        arguments.push(if part.ty() == whole { out.value(part) } else { gather(out, part, whole, lanes)? });
    }
    let Some(yielded) = body.terminator().map(|last| last.operands()) else {
        return Err(out.cannot_lower(*op));
    };
    let elsewhere: Outputs = out.convert_types(yielded)?.iter().map(|&ty| out.zero(ty)).collect();
    let lane = out.value(op.lane());
    let is_first = out.compare_with(IntPredicate::Eq, lane, 0);
    let results = out.if_then(is_first, &elsewhere, |out| out.inline(body, &arguments))?;

    let mut parts = Outputs::new();
    for ((&result, whole), part) in results.iter().zip(yielded.types()).zip(op.values().types()) {
        let result = from_lane(out, result, 0, lanes)?;
        parts.push(if part == whole { result } else { own_part(out, result, [whole, part], lane)? });
    }
    Ok(parts)
}

fn from_lane(out: &mut Lowering<'_>, value: ValueId, lane: i64, lanes: i64) -> Result<ValueId> {
    let offset = out.i32(lane);
    let width = out.i32(lanes);
    let shuffle = Shuffle { mode: ShuffleMode::Idx, offset, width, segmented: true, wants_validity: false };
    exchange(out, value, shuffle).map(|(value, _)| value)
}

/// For each lane, where the elements of its part lie in the whole. Lanes take the parts in row-major order.
fn places(cx: &Context, whole: Type, part: Type) -> Vec<Vec<i64>> {
    let strides = row_major(whole.shape(cx));
    let part = part.shape(cx);
    let grid: Vec<_> = whole.shape(cx).iter().zip(part).map(|(whole, part)| whole / part).collect();
    let steps: Vec<_> = strides.iter().zip(part).map(|(stride, size)| stride * size).collect();
    positions(&grid)
        .map(|lane| positions(part).map(|at| dot(&lane, &steps) + dot(&at, &strides)).collect())
        .collect()
}

fn gather(out: &mut Lowering<'_>, part: Value<'_>, whole: Type, lanes: i64) -> Result<ValueId> {
    out.convert_type(whole)?;
    let cx = out.cx;
    let own = out.value(part);
    let mut elements = Vec::new();
    for (lane, places) in (0..).zip(places(cx, whole, part.ty())) {
        let theirs = from_lane(out, own, lane, lanes)?;
        elements.extend(places.into_iter().zip(Tile::new(part.ty().shape(cx), theirs).elements(out)));
    }
    elements.sort_unstable_by_key(|element| element.0);
    let elements: Vec<_> = elements.into_iter().map(|element| element.1).collect();
    Tile::from_elements(out, whole.shape(cx), &elements).finish(out, whole)
}

fn own_part(
    out: &mut Lowering<'_>,
    value: ValueId,
    [whole, part]: [Type; 2],
    lane: ValueId,
) -> Result<ValueId> {
    let cx = out.cx;
    let all = Tile::new(whole.shape(cx), value).elements(out);
    let mut chosen = Vec::new();
    for (number, places) in (0..).zip(places(cx, whole, part)) {
        let is_own = out.compare_with(IntPredicate::Eq, lane, number);
        let offered = places.iter().map(|&place| all[place as usize]);
        chosen = match number {
            0 => offered.collect(),
            _ => offered.zip(chosen).map(|(new, old)| out.select(is_own, new, old)).collect(),
        };
    }
    Tile::from_elements(out, part.shape(cx), &chosen).finish(out, part)
}
