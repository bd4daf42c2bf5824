//! Transfers. Rows move with their dimensions in the memref's order, and are rearranged in registers.

use lowtide_dialects::vector::{self, Transfer};
use lowtide_ir::number::IntPredicate;
use lowtide_ir::{Attr, Dims, Result, Type, Value, ValueId, ensure};
use lowtide_targets::llvm::Access;
use smallvec::SmallVec;

use super::masks::{all_of, first_lanes};
use super::reach::Lanes;
use super::tile::{Tile, repeat, row_major, shape_of, split};
use super::window::{Window, guarded};
use crate::emit::positions;
use crate::{IntoOutputs, Lowering, Outputs};

/// A dimension of the vector that runs along one of the memref.
#[derive(Clone, Copy)]
struct Axis {
    memref: usize,
    vector: usize,
}

/// In the memref's order, which is also the mask's.
fn axes(transfer: Transfer<'_>) -> SmallVec<[Axis; 4]> {
    let along = transfer.map.results.iter().enumerate();
    let mut axes: SmallVec<[_; 4]> =
        along.filter_map(|(vector, result)| Some(Axis { memref: result.as_dim()?, vector })).collect();
    axes.sort_unstable_by_key(|axis| axis.memref);
    axes
}

/// The sizes of the axes. If there are none, one element moves.
fn moved_shape(transfer: Transfer<'_>) -> Dims {
    let sizes: Dims =
        axes(transfer).iter().map(|axis| transfer.vector.shape(transfer.op.cx)[axis.vector]).collect();
    if sizes.is_empty() { [1][..].into() } else { sizes }
}

/// How far a step along each dimension of the vector goes among the elements that move.
fn vector_strides(transfer: Transfer<'_>) -> Dims {
    let mut strides = Dims::from_elem(0, transfer.map.results.len().max(1));
    axes(transfer)
        .iter()
        .zip(row_major(&moved_shape(transfer)))
        .for_each(|(axis, stride)| strides[axis.vector] = stride);
    strides
}

fn in_vector_order(
    transfer: Transfer<'_>,
    out: &mut Lowering<'_>,
    mut moved: Tile,
    element: Type,
) -> Result<ValueId> {
    let cx = out.cx;
    let ty = transfer.vector.with_element(out.cx, element);
    moved.view(out, shape_of(cx, ty), 0, &vector_strides(transfer)).finish(out, ty)
}

pub fn mask_in_vector_order(
    transfer: Transfer<'_>,
    out: &mut Lowering<'_>,
    mask: Value<'_>,
) -> Result<ValueId> {
    let moved = Tile::of(out, mask);
    in_vector_order(transfer, out, moved, Type::I1)
}

/// Which elements move, and where they are.
struct Plan {
    window: Window,
    shape: Dims,
    /// For each axis that may run past the end, how many elements there are up to it.
    room: SmallVec<[Option<ValueId>; 4]>,
    /// The rows of each mask that applies.
    masks: Vec<Vec<ValueId>>,
}

impl Plan {
    fn new(transfer: Transfer<'_>, out: &mut Lowering<'_>, outer_mask: Option<Value<'_>>) -> Result<Self> {
        let Transfer { op, base, vector, .. } = transfer;
        let cx = op.cx;
        let element = base.ty().element(op.cx);
        let axes = axes(transfer);
        let is_same =
            element.element(cx) == vector.element(cx) && vector.shape(cx).ends_with(element.shape(cx));
        ensure!(
            is_same,
            op,
            "cannot be lowered, since it reads the bits of '{}' as another type",
            element.show(cx)
        );
        ensure!(!element.is_vector(cx) || outer_mask.is_none(), op, "cannot mask a buffer of vectors");
        let indices = out.values(transfer.indices);
        let room = |axis: &Axis| {
            (transfer.in_bounds[axis.vector] != Attr::TRUE).then(|| {
                let size = out.size(base, axis.memref);
                let size = out.extent_value(size);
                out.sub(size, indices[axis.memref])
            })
        };
        let room: SmallVec<_> = axes.iter().map(room).collect();
        let masks: Vec<_> =
            transfer.mask.into_iter().chain(outer_mask).map(|mask| Tile::of(out, mask).rows(out)).collect();
        let moves_all = masks.is_empty() && room.iter().all(Option::is_none);
        let in_bounds = out.is_lean() && moves_all && !out.has_range_check(base);
        let mut window = Window::new(out, base, &indices, axes.iter().map(|axis| axis.memref), in_bounds)?;
        if moves_all {
            let axis = |dim| axes.iter().find(|axis| axis.memref == dim);
            window = window.checked(out, |dim| axis(dim).map_or(1, |axis| vector.shape(cx)[axis.vector]));
        }
        Ok(Self { window, shape: moved_shape(transfer), room, masks })
    }

    /// Whether a position on the first axes is inside the memref, unless that is certain.
    fn is_inside(&self, out: &mut Lowering<'_>, position: &[i64]) -> Option<ValueId> {
        let test = |(&index, room): (&i64, &Option<ValueId>)| {
            room.map(|room| out.compare_with(IntPredicate::Sgt, room, index))
        };
        let tests: Vec<_> = position.iter().zip(&self.room).map(test).collect();
        all_of(out, tests)
    }

    /// In a memref of vectors.
    fn element_at(&self, out: &mut Lowering<'_>, position: &[i64]) -> (ValueId, Access) {
        self.window.checked_row(out, position, Lanes::All(1)).at(out, position)
    }

    /// For each row, its position and the lanes of it that move, unless all do.
    fn rows(&self, out: &mut Lowering<'_>) -> Result<Vec<(Dims, Option<ValueId>)>> {
        let (outer, length) = split(&self.shape);
        let inside =
            self.room.last().copied().flatten().map(|room| first_lanes(out, room, length)).transpose()?;
        let row = |(number, position)| {
            let mask = all_of(out, self.masks.iter().map(|rows| Some(rows[number])).chain([inside]));
            let is_full =
                |mask: &ValueId| lowtide_dialects::fold::splat_bits(out.new_value(*mask)) == Some(1);
            (position, mask.filter(|mask| !is_full(mask)))
        };
        Ok(positions(outer).enumerate().map(row).collect())
    }
}

/// Whether each element of the memref is a vector, which then moves whole.
fn moves_vectors(transfer: Transfer<'_>) -> bool {
    transfer.base.ty().element(transfer.op.cx).is_vector(transfer.op.cx)
}

/// For a memref of vectors: the position of each in the transfer's vector, and on the axes.
fn whole_vectors(transfer: Transfer<'_>) -> impl Iterator<Item = (Dims, Dims)> {
    let axes = axes(transfer);
    let outer = &transfer.vector.shape(transfer.op.cx)[..transfer.map.results.len()];
    positions(outer)
        .map(move |position| (position.clone(), axes.iter().map(|axis| position[axis.vector]).collect()))
}

pub fn read(
    op: vector::TransferRead<'_>,
    out: &mut Lowering<'_>,
    mask: Option<Value<'_>>,
) -> Result<ValueId> {
    let transfer = op.transfer();
    let padding = out.value(op.padding());
    let plan = Plan::new(transfer, out, mask)?;
    if moves_vectors(transfer) {
        let ty = out.convert_type(transfer.vector)?;
        let empty = out.poison(ty);
        return whole_vectors(transfer).try_fold(empty, |whole, (position, on_axes)| {
            let is_inside = plan.is_inside(out, &on_axes);
            let part = guarded(out, is_inside, &[padding], |out| {
                let (address, access) = plan.element_at(out, &on_axes);
                Ok(out.load(out.type_of(padding), address, access).into_outputs())
            })?;
            Ok(out.insert(whole, part[0], &position))
        });
    }
    let length = split(&plan.shape).1;
    let padding = repeat(out, padding, length)?;
    let rows = plan.rows(out)?.into_iter().map(|(position, mask)| {
        let is_inside = plan.is_inside(out, &position);
        let load = |out: &mut Lowering<'_>| {
            plan.window.load_row(out, &position, length, mask.map(|mask| [mask, padding]))
        };
        Ok(guarded(out, is_inside, &[padding], |out| load(out).map(ValueId::into_outputs))?[0])
    });
    let moved = Tile::from_rows(&plan.shape, rows.collect::<Result<Vec<_>>>()?);
    in_vector_order(transfer, out, moved, transfer.vector.element(op.cx))
}

pub fn write(op: vector::TransferWrite<'_>, out: &mut Lowering<'_>, mask: Option<Value<'_>>) -> Result<()> {
    let transfer = op.transfer();
    let plan = Plan::new(transfer, out, mask)?;
    if moves_vectors(transfer) {
        let whole = out.value(op.vector());
        return whole_vectors(transfer).try_for_each(|(position, on_axes)| {
            let is_inside = plan.is_inside(out, &on_axes);
            let store = |out: &mut Lowering<'_>| {
                let part = out.extract(whole, &position);
                let (address, access) = plan.element_at(out, &on_axes);
                out.store(part, address, access);
                Ok(Outputs::new())
            };
            guarded(out, is_inside, &[], store).map(drop)
        });
    }
    let mut tile = Tile::of(out, op.vector());
    let own = row_major(&tile.shape);
    let strides: Dims = axes(transfer).iter().map(|axis| own[axis.vector]).collect();
    let rows = tile.view(out, &plan.shape, 0, &strides).rows(out);
    plan.rows(out)?.into_iter().zip(rows).try_for_each(|((position, mask), row)| {
        let is_inside = plan.is_inside(out, &position);
        guarded(out, is_inside, &[], |out| {
            plan.window.store_row(out, &position, row, mask).map(|()| Outputs::new())
        })
        .map(drop)
    })
}
