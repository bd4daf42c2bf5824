//! Bulk copies between global and shared memory: of a run of bytes, or of a box of a tensor (TMA).

use lowtide_ir::Result;

use super::shared_matrix::swizzled;
use super::{commit, in_each_lane, refuse, wait};
use crate::decode::Decoder;
use crate::machine::Step;
use crate::machine::proxy::{CHUNK_BYTES, Chunk, Issuer};
use crate::meanings::External;
use crate::meanings::calls::Call;
use crate::order::copies::CopyKind;
use crate::program::tensor_map::{MOST_RANK, TensorMap};
use crate::program::{Lanes, Site};

/// No chip has this much shared memory.
const MOST_BYTES: u64 = 1 << 20;
const TILE_ALIGNMENT: u64 = 128;

pub static EXTERNALS: &[External] = externals![
    "llvm.nvvm.cp.async.bulk.commit.group" => |d, _| commit(d, CopyKind::Outgoing),
    "llvm.nvvm.cp.async.bulk.wait.group*" => |d, call| call.immediates(d, 0).and_then(|[left]| wait(d, CopyKind::Outgoing, left)),
    "llvm.nvvm.cp.async.bulk.prefetch.*" | "llvm.nvvm.cp.async.bulk.tensor.prefetch.*" => |_, _| Ok(()),
    "llvm.nvvm.cp.async.bulk.global.to.shared.cluster" => |d, call| require_unset(d, call, 6).and_then(|()| load_run(d, call)),
    "llvm.nvvm.cp.async.bulk.global.to.shared.cta" => load_run,
    "llvm.nvvm.cp.async.bulk.shared.cta.to.global" => |d, call| {
        let operands = call.scalars(d)?;
        in_each_lane(d, operands, |step, lane, operands, site| copy_run(step, lane, CopyKind::Outgoing, operands, site));
        Ok(())
    },
    "llvm.nvvm.cp.async.bulk.tensor.g2s.tile.*" => |d, call| {
        require_unset(d, call, 5 + rank(d, call)?)?;
        tile(d, call, CopyKind::Signalled)
    },
    "llvm.nvvm.cp.async.bulk.tensor.g2s.cta.tile.*" => |d, call| tile(d, call, CopyKind::Signalled),
    "llvm.nvvm.cp.async.bulk.tensor.s2g.tile.*" => |d, call| tile(d, call, CopyKind::Outgoing),
];

/// For the flag that asks for multicast.
fn require_unset(d: &Decoder<'_, '_, '_>, call: &Call, index: usize) -> Result<()> {
    if call.immediates(d, index)? == [0] { Ok(()) } else { Err(d.unmodelled(" with multicast")) }
}

fn load_run(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<()> {
    let operands = call.scalars(d)?;
    in_each_lane(d, operands, |step, lane, [target, mbarrier, source, size], site| {
        copy_run(step, lane, CopyKind::Signalled, [target, source, size], site);
        step.signal_bytes(lane, mbarrier, size.min(MOST_BYTES), site);
    });
    Ok(())
}

fn copy_run(
    step: &mut Step<'_, '_>,
    lane: usize,
    kind: CopyKind,
    [target, source, size]: [u64; 3],
    site: Site,
) {
    let issuer = step.issue(Lanes(1 << lane), kind, site);
    if size > MOST_BYTES || !size.is_multiple_of(CHUNK_BYTES) {
        let what = format!("copies {size} bytes, which is no multiple of 16 that fits in shared memory");
        return step.block.trap(step.loc(site), step.first_thread + lane, &what);
    }
    step.require_alignment(issuer, target, CHUNK_BYTES);
    step.require_alignment(issuer, source, CHUNK_BYTES);
    for offset in (0..size).step_by(CHUNK_BYTES as usize) {
        let chunk = step.read_chunk(issuer, source.wrapping_add(offset), CHUNK_BYTES);
        step.write_chunk(issuer, target.wrapping_add(offset), CHUNK_BYTES, &chunk);
    }
}

fn rank(d: &Decoder<'_, '_, '_>, call: &Call) -> Result<usize> {
    let rank = call.variant.strip_suffix('d').and_then(|rank| rank.parse().ok());
    rank.filter(|rank| (1..=MOST_RANK).contains(rank)).ok_or_else(|| call.unmodelled(d))
}

/// The arguments are the tile, the mbarrier of a load, the map and the coordinates.
fn tile(d: &mut Decoder<'_, '_, '_>, call: &Call, kind: CopyKind) -> Result<()> {
    let rank = rank(d, call)?;
    let is_load = kind == CopyKind::Signalled;
    let mut operands = [d.constant(0); 3 + MOST_RANK];
    for (index, place) in (0..3 + rank).filter(|&place| is_load || place != 1).enumerate() {
        [operands[place]] = call.scalars_from(d, index)?;
    }
    in_each_lane(d, operands, move |step, lane, [tile, mbarrier, map, corner @ ..], site| {
        let issuer = step.issue(Lanes(1 << lane), kind, site);
        let Some(map) = super::tensor_map::read(step, issuer, map) else { return };
        if let Some(flaw) =
            map.flaw().or((map.rank != rank || map.corners.is_some()).then_some("of another rank or mode"))
        {
            return step.block.trap(
                step.loc(site),
                step.first_thread + lane,
                &format!("uses a tensor map {flaw}"),
            );
        }
        if map.element().1 < 8 || map.interleave > 0 || map.atomicity > 0 || map.swizzle > 3 {
            return refuse(step, site, "a tensor map with this type, interleaving or swizzle");
        }
        if map.swizzle > 0 && map.row_bytes() < map.swizzle_bytes() {
            return refuse(step, site, "a box that is narrower than its swizzle");
        }
        step.require_alignment(issuer, tile, TILE_ALIGNMENT);
        let bytes = copy_box(step, issuer, &map, tile, corner.map(|index| (index as i32).into()), is_load);
        if is_load {
            step.signal_bytes(lane, mbarrier, bytes, site);
        }
    });
    Ok(())
}

/// What lies outside the tensor is filled in a load, and left out of a store. Gives the bytes of the tile.
fn copy_box(
    step: &mut Step<'_, '_>,
    issuer: Issuer,
    map: &TensorMap,
    tile: u64,
    corner: [i64; MOST_RANK],
    is_load: bool,
) -> u64 {
    let size = map.element().1 / 8;
    let per_chunk = (CHUNK_BYTES / size) as i64;
    let counts = |dimension: usize| map.box_sizes[dimension].div_ceil(map.steps[dimension]);
    let chunks_in_row = map.box_sizes[0] / per_chunk as u64;
    let chunks = chunks_in_row * (1..map.rank).map(counts).product::<u64>();
    let mut blank = [0; CHUNK_BYTES as usize];
    if map.fills_with_nan {
        blank.fill(0xFF);
    }
    for number in 0..chunks {
        let mut rest = number / chunks_in_row;
        let mut row = Some(map.address);
        for (dimension, first) in corner.into_iter().enumerate().take(map.rank).skip(1) {
            let index = (first + (rest % counts(dimension) * map.steps[dimension]) as i64) as u64;
            rest /= counts(dimension);
            row = row
                .filter(|_| index < map.sizes[dimension])
                .map(|row| row.wrapping_add(index.wrapping_mul(map.strides[dimension])));
        }
        let first = corner[0] + (number % chunks_in_row) as i64 * per_chunk;
        let [start, end] =
            [0, map.sizes[0] as i64].map(|edge| (edge - first).clamp(0, per_chunk) as u64 * size);
        let global = row
            .filter(|_| start < end)
            .map(|row| row.wrapping_add_signed(first * size as i64).wrapping_add(start));
        let shared = swizzled(tile.wrapping_add(number * CHUNK_BYTES), map.swizzle as u32);
        if is_load {
            let mut chunk = Chunk { bytes: blank, mark: None };
            if let Some(global) = global {
                let inside = step.read_chunk(issuer, global, end - start);
                chunk.bytes[start as usize..end as usize]
                    .copy_from_slice(&inside.bytes[..(end - start) as usize]);
                chunk.mark = inside.mark;
            }
            step.write_chunk(issuer, shared, CHUNK_BYTES, &chunk);
        } else if let Some(global) = global {
            let chunk = step.read_chunk(issuer, shared.wrapping_add(start), end - start);
            step.write_chunk(issuer, global, end - start, &chunk);
        }
    }
    chunks * CHUNK_BYTES
}
