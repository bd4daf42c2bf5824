//! Hopper's copies of a box of a tensor, and the tensor maps that describe them.

use lowtide_ir::def::*;
use lowtide_ir::{Op, Result, Value, Values};

use super::require_shared;
use super::types::{Interleave, MBARRIERS, TENSOR_MAP, TensorMap};

pub const MOST_DIMENSIONS: usize = 5;
const LONGEST_SIDE: i64 = 256;

const UNRANKED: Constraint =
    Is("an unranked memref", |cx, ty| ty.is_memref(cx) && ty.as_memref(cx).is_none());

ops! {
    /// Runs on the host.
    CreateTensorMap = "nvgpu.tma.create.descriptor" {
        operands { tensor: One(UNRANKED), box_sizes: Many(INDEX) }
        results { map: One(TENSOR_MAP) }
        syntax: "{tensor} box[{box_sizes}]{attrs} : {type tensor} -> {@tensor_map map}",
        verify: |op: CreateTensorMap<'_>| {
            ensure!(op.box_sizes().len() <= MOST_DIMENSIONS, op, "takes at most {MOST_DIMENSIONS} sizes");
            verify_map(*op, op.map())
        },
    }

    FenceTensorMap = "nvgpu.tma.fence.descriptor" {
        operands { map: One(TENSOR_MAP) }
        syntax: "{map}{attrs} : {@tensor_map map}",
    }

    PrefetchTensorMap = "nvgpu.tma.prefetch.descriptor" {
        operands { map: One(TENSOR_MAP), predicate: Maybe(I1) }
        syntax: "{map}{if predicate}, predicate = {predicate}{end}{attrs} : {@tensor_map map}",
    }

    TensorLoad = "nvgpu.tma.async.load" {
        operands {
            target: One(RANKED_MEMREF), barriers: One(MBARRIERS), map: One(TENSOR_MAP), coordinates: Many(INDEX),
            index: One(INDEX), multicast: Maybe(I16), predicate: Maybe(I1),
        }
        syntax: "{map}[{coordinates}], {barriers}[{index}] to {target}{if multicast} multicast_mask = {multicast}{end}\
                 {if predicate}, predicate = {predicate}{end}{attrs} \
                 : {@tensor_map map}, {@mbarrier_group barriers} -> {type target}",
        verify: |op: TensorLoad<'_>| verify_copy(*op, op.map(), op.target(), op.coordinates()),
    }

    TensorStore = "nvgpu.tma.async.store" {
        operands { source: One(RANKED_MEMREF), map: One(TENSOR_MAP), coordinates: Many(INDEX), predicate: Maybe(I1) }
        syntax: "{source} to {map}[{coordinates}]{if predicate}, predicate = {predicate}{end}{attrs} \
                 : {type source} -> {@tensor_map map}",
        verify: |op: TensorStore<'_>| verify_copy(*op, op.map(), op.source(), op.coordinates()),
    }
}

/// The bytes in the last dimension of a map's box, whose sides have been checked.
fn row_bytes(map: Value<'_>) -> i64 {
    let cx = map.cx;
    let tile = TensorMap::of_value(map).tile();
    tile.shape(cx).last().unwrap_or(&0) * tile.element(cx).bit_width(cx).map_or(0, i64::from) / 8
}

pub(super) fn verify_map(op: Op<'_>, value: Value<'_>) -> Result<()> {
    let cx = op.cx;
    let map = TensorMap::of_value(value);
    ensure!(map.interleave() == Interleave::None, op, "does not take an interleaved tensor map");
    require_shared(op, map.tile())?;
    let shape = map.tile().shape(cx);
    let fits = shape.iter().all(|side| (1..=LONGEST_SIDE).contains(side));
    ensure!(fits, op, "needs a tensor map with static sizes from 1 to {LONGEST_SIDE}");
    if let Some(wanted) = map.swizzle().bytes().filter(|_| shape.len() > 1) {
        let found = row_bytes(value);
        ensure!(
            found == wanted,
            op,
            "needs rows of {wanted} bytes for {}, not {found}",
            map.swizzle().word()
        );
    }
    Ok(())
}

fn verify_copy(op: Op<'_>, map: Value<'_>, memref: Value<'_>, coordinates: Values<'_>) -> Result<()> {
    verify_map(op, map)?;
    let cx = op.cx;
    let tile = TensorMap::of_value(map).tile();
    let ty = memref.ty();
    require_shared(op, ty)?;
    let is_alike = ty.shape(cx) == tile.shape(cx) && ty.element(cx) == tile.element(cx);
    ensure!(is_alike, op, "needs a memref with the shape and the elements of '{}'", tile.show(cx));
    let bytes = row_bytes(map);
    ensure!(bytes > 0 && bytes % 16 == 0, op, "needs rows that are a multiple of 16 bytes, not {bytes}");
    ensure!(coordinates.len() <= MOST_DIMENSIONS, op, "takes at most {MOST_DIMENSIONS} coordinates");
    ensure!(coordinates.len() == tile.rank(cx), op, "needs {} coordinates", tile.rank(cx));
    Ok(())
}
