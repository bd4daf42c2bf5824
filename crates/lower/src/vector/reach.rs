//! Which elements a row of a vector reaches, for a checked run. A lane that is masked off may be anywhere.

use lowtide_ir::number::{CastOp, IntOp, IntPredicate};
use lowtide_ir::{Dims, ValueId};
use smallvec::SmallVec;

use super::tile::length;
use crate::memref::bounds::Bounds;
use crate::{Lowering, Outputs};

/// The lanes of a row that are accessed.
#[derive(Clone, Copy)]
pub enum Lanes {
    /// This many, with no mask.
    All(i64),
    Masked(ValueId),
    /// As many from the start as the mask selects.
    Packed(ValueId),
    Scattered {
        offsets: ValueId,
        mask: ValueId,
    },
}

/// Where a window lies in its memref.
pub struct Reach {
    pub bounds: Bounds,
    pub start: Outputs,
    /// The dimensions of the memref that the window runs along. A row runs along the last.
    pub dims: SmallVec<[usize; 4]>,
}

impl Reach {
    /// Gives `address` if these lanes of the row at `position` exist.
    pub fn check(&self, out: &mut Lowering<'_>, address: ValueId, position: &[i64], lanes: Lanes) -> ValueId {
        let mut indices = self.start.clone();
        for (&dim, &step) in self.dims.iter().zip(position) {
            indices[dim] = out.int_op_by(IntOp::Add, indices[dim], step);
        }
        let along = self.dims.last().copied();
        let mut reach = Dims::from_elem(1, indices.len());
        let (ends, is_on) = match lanes {
            Lanes::All(length) => {
                along.into_iter().for_each(|dim| reach[dim] = length);
                return self.bounds.check(out, address, &indices, &reach, None);
            }
            Lanes::Masked(mask) => selected_ends(out, mask),
            Lanes::Packed(mask) => packed_ends(out, mask),
            Lanes::Scattered { offsets, mask } => scattered_ends(out, offsets, mask),
        };
        // Whatever lies between two elements of a row exists if they do.
        ends.into_iter().fold(address, |address, end| {
            let mut indices = indices.clone();
            along.into_iter().for_each(|dim| indices[dim] = out.add(indices[dim], end));
            self.bounds.check(out, address, &indices, &reach, Some(is_on))
        })
    }
}

/// The least and the greatest distance along the row that is accessed, and whether any is.
type Ends = ([ValueId; 2], ValueId);

fn flags(out: &mut Lowering<'_>, mask: ValueId) -> Vec<ValueId> {
    (0..length(out, mask)).map(|lane| out.lane(mask, lane)).collect()
}

fn selected_ends(out: &mut Lowering<'_>, mask: ValueId) -> Ends {
    let lanes: Vec<_> = flags(out, mask).into_iter().enumerate().collect();
    let none = out.index(-1);
    let mut pick = |so_far, &(lane, is_on): &(usize, ValueId)| {
        let lane = out.index(lane as i64);
        out.select(is_on, lane, so_far)
    };
    let first = lanes.iter().rev().fold(none, &mut pick);
    let last = lanes.iter().fold(none, &mut pick);
    ([first, last], out.compare_with(IntPredicate::Sge, last, 0))
}

fn packed_ends(out: &mut Lowering<'_>, mask: ValueId) -> Ends {
    let last = flags(out, mask).into_iter().fold(out.index(-1), |last, is_on| {
        let step = out.cast(CastOp::UnsignedResize, is_on, out.index_type());
        out.add(last, step)
    });
    ([out.index(0), last], out.compare_with(IntPredicate::Sge, last, 0))
}

fn scattered_ends(out: &mut Lowering<'_>, offsets: ValueId, mask: ValueId) -> Ends {
    let mut ends = [out.index(0); 2];
    let mut has_any = out.int(lowtide_ir::Type::I1, 0);
    for (is_on, lane) in flags(out, mask).into_iter().zip(0..) {
        let offset = out.lane(offsets, lane);
        let offset = out.cast(CastOp::SignedResize, offset, out.index_type());
        for (end, further) in ends.iter_mut().zip([IntOp::MinS, IntOp::MaxS]) {
            let furthest = out.int_op(further, *end, offset);
            let furthest = out.select(has_any, furthest, offset);
            *end = out.select(is_on, furthest, *end);
        }
        has_any = out.or(has_any, is_on);
    }
    (ends, has_any)
}
