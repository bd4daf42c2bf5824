//! The ops that only move elements about.

use lowtide_dialects::mixed::Mixed;
use lowtide_dialects::vector;
use lowtide_ir::number::IntPredicate;
use lowtide_ir::{Dims, Result, Type, Value, ValueId};

use super::tile::{Tile, dot, pick, repeat, row_major, shape_of, split};
use crate::emit::positions;
use crate::{Lowering, Outputs};

/// The result as a strided view of the source. See [`Tile::view`].
fn view(
    out: &mut Lowering<'_>,
    source: Value<'_>,
    result: Value<'_>,
    first: i64,
    strides: &[i64],
) -> Result<ValueId> {
    let shape = shape_of(out.cx, result.ty());
    Tile::of(out, source).view(out, shape, first, strides).finish(out, result.ty())
}

fn strides_of(vector: Value<'_>) -> Dims {
    row_major(shape_of(vector.cx, vector.ty()))
}

pub fn broadcast(op: vector::Broadcast<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let cx = op.cx;
    let source = op.source();
    let shape = shape_of(op.cx, op.result().ty());
    if !source.ty().is_vector(cx) {
        let scalar = out.value(source);
        let (outer, length) = split(shape);
        let row = repeat(out, scalar, length)?;
        return Tile::from_rows(shape, positions(outer).map(|_| row)).finish(out, op.result().ty());
    }
    let own = shape_of(cx, source.ty());
    let kept = own.iter().zip(row_major(own)).map(|(&size, stride)| if size == 1 { 0 } else { stride });
    view(
        out,
        source,
        op.result(),
        0,
        &std::iter::repeat_n(0, shape.len() - own.len()).chain(kept).collect::<Dims>(),
    )
}

pub fn shape_cast(op: vector::ShapeCast<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    view(out, op.source(), op.result(), 0, &strides_of(op.result()))
}

pub fn transpose(op: vector::Transpose<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let strides = strides_of(op.source());
    view(
        out,
        op.source(),
        op.result(),
        0,
        &op.permutation().iter().map(|&dim| strides[dim as usize]).collect::<Dims>(),
    )
}

pub fn extract_slice(op: vector::ExtractSlice<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let strides = strides_of(op.source());
    view(out, op.source(), op.result(), dot(&op.corner(), &strides), &strides)
}

pub fn deinterleave(op: vector::Deinterleave<'_>, out: &mut Lowering<'_>) -> Result<[ValueId; 2]> {
    let strides: Dims = strides_of(op.even()).iter().map(|stride| 2 * stride).collect();
    Ok([view(out, op.source(), op.even(), 0, &strides)?, view(out, op.source(), op.odd(), 1, &strides)?])
}

pub fn bitcast(op: vector::Bitcast<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let has_index = [op.source(), op.result()].iter().any(|end| end.ty().element(op.cx) == Type::INDEX);
    if has_index && out.options.index_width != 64 {
        return out.leave(*op, "it takes an index to have 64 bits");
    }
    Ok([out.elementwise(*op, |out, ty, rows| Ok(out.bitcast(rows[0], ty)))?][..].into())
}

pub fn interleave(op: vector::Interleave<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    out.elementwise(*op, |out, ty, rows| {
        let lanes = (0..ty.shape(op.cx)[0]).map(|lane| Some((rows[lane as usize % 2], lane / 2)));
        Ok(pick(out, ty.element(op.cx), &lanes.collect::<Vec<_>>()))
    })
}

pub fn shuffle(op: vector::Shuffle<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let sources = out.values(op.operands());
    let ty = out.convert_type(op.result().ty())?;
    let length = shape_of(op.cx, op.first().ty())[0];
    let locate = |&pick: &i64| {
        (pick >= 0).then(|| if pick < length { (sources[0], pick) } else { (sources[1], pick - length) })
    };
    let picks: Vec<_> = op.mask().iter().map(locate).collect();
    if ty.is_vector(op.cx) {
        return Ok(pick(out, ty.element(op.cx), &picks));
    }
    let empty = out.poison(ty);
    Ok(picks.into_iter().zip(0..).fold(empty, |so_far, (pick, index)| {
        let part = pick.map(|(source, position)| out.extract(source, &[position]));
        part.map_or(so_far, |part| out.insert(so_far, part, &[index]))
    }))
}

pub fn insert_slice(op: vector::InsertSlice<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let mut piece = Tile::of(out, op.value());
    let mut whole = out.value(op.dest());
    let corner = op.corner();
    let (corner, start) = split(&corner);
    let width = split(op.dest().ty().shape(op.cx)).1;
    let covered = start..start + piece.width();
    for (number, position) in positions(split(&piece.shape).0).enumerate() {
        let mut at = Dims::from(corner);
        at.iter_mut().rev().zip(position.iter().rev()).for_each(|(at, step)| *at += step);
        let mut row = piece.row(out, number);
        if piece.width() < width {
            let old = out.extract(whole, &at);
            let lanes = (0..width)
                .map(|lane| Some(if covered.contains(&lane) { (row, lane - start) } else { (old, lane) }));
            row = pick(out, out.type_of(row).element(op.cx), &lanes.collect::<Vec<_>>());
        }
        whole = out.insert(whole, row, &at);
    }
    Ok(whole)
}

pub fn from_elements(op: vector::FromElements<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let elements = out.values(op.elements());
    let ty = op.result().ty();
    Tile::from_elements(out, shape_of(op.cx, ty), &elements).finish(out, ty)
}

pub fn to_elements(op: vector::ToElements<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    Ok(Tile::of(out, op.source()).elements(out).into())
}

/// Where a piece of a vector lies.
struct Place {
    /// The positions in the outer dimensions that it may have, each with the test for it. A position that
    /// is known has no test.
    candidates: Vec<(Dims, Option<ValueId>)>,
    /// The lane, if the piece is one element.
    lane: Option<ValueId>,
}

/// `None` if a position that is known lies outside the vector, which gives poison.
fn locate(
    out: &mut Lowering<'_>,
    vector: Value<'_>,
    position: &[Mixed<'_>],
    piece: Value<'_>,
) -> Option<Place> {
    let shape = shape_of(out.cx, vector.ty());
    let mut place = Place { candidates: vec![(Dims::new(), None)], lane: None };
    for (dim, (index, &size)) in position.iter().zip(shape).enumerate() {
        match (index.constant(), *index) {
            (Some(known), _) if !(0..size).contains(&known) => return None,
            (Some(known), _) if dim + 1 == shape.len() => place.lane = Some(out.int(Type::I64, known)),
            (Some(known), _) => place.candidates.iter_mut().for_each(|candidate| candidate.0.push(known)),
            (None, Mixed::Dynamic(index)) if dim + 1 == shape.len() => place.lane = Some(out.value(index)),
            (None, Mixed::Dynamic(index)) => {
                let index = out.value(index);
                let tests: Vec<_> =
                    (0..size).map(|step| out.compare_with(IntPredicate::Eq, index, step)).collect();
                for (start, so_far) in std::mem::take(&mut place.candidates) {
                    for (&test, step) in tests.iter().zip(0..) {
                        let test = so_far.map_or(test, |so_far| out.and(so_far, test));
                        place.candidates.push((start.iter().copied().chain([step]).collect(), Some(test)));
                    }
                }
            }
            (None, Mixed::Static(_)) => return None,
        }
    }
    if vector.ty().rank(out.cx) == 0 && piece.ty() != vector.ty() {
        place.lane = Some(out.int(Type::I64, 0));
    }
    Some(place)
}

/// LLVM cannot index an array with a variable, so such a position chooses among all the parts it may mean.
pub fn extract(op: vector::Extract<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let whole = out.value(op.source());
    let ty = out.convert_type(op.result().ty())?;
    let Some(place) = locate(out, op.source(), &op.position(), op.result()) else {
        return Ok(out.poison(ty));
    };
    let mut chosen = None;
    for (position, test) in place.candidates {
        let part = out.extract(whole, &position);
        let part = place.lane.map_or(part, |lane| out.lane_at(part, lane));
        chosen = Some(test.zip(chosen).map_or(part, |(test, other)| out.select(test, part, other)));
    }
    let chosen = chosen.expect("a dimension is never empty");
    Ok(if out.type_of(chosen) == ty { chosen } else { out.vector_of(&[chosen]) })
}

pub fn insert(op: vector::Insert<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let piece = out.value(op.value());
    let whole = out.value(op.dest());
    let Some(place) = locate(out, op.dest(), &op.position(), op.value()) else {
        return Ok(out.poison(out.type_of(whole)));
    };
    Ok(place.candidates.iter().fold(whole, |so_far, (position, test)| {
        let old = (place.lane.is_some() || test.is_some()).then(|| out.extract(whole, position));
        let new = place.lane.zip(old).map_or(piece, |(lane, row)| out.with_lane_at(row, piece, lane));
        let new = test.zip(old).map_or(new, |(test, old)| out.select(test, new, old));
        out.insert(so_far, new, position)
    }))
}
