//! Which rows of a tensor a TMA copy visits, in each mode.

use crate::program::tensor_map::{MOST_RANK, TensorMap};

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Tile,
    /// A gather or a scatter. The coordinates are a column and four rows.
    FourRows,
    /// A row is the channels of a pixel.
    Im2Col,
}

/// Each row is a run of elements in the innermost dimension.
pub struct Rows {
    /// The index at which a row starts, which may be outside the tensor.
    pub first: i64,
    pub length: u64,
    /// The elements that the tensor has in that dimension.
    pub size: u64,
    /// For each row that is inside the tensor, the address of its element 0.
    pub starts: Vec<Option<u64>>,
}

type Position = [i64; MOST_RANK];

impl Rows {
    /// `map` has no flaw of its own. The error follows "a tensor map".
    pub fn new(
        map: &TensorMap,
        mode: Mode,
        corner: Position,
        offsets: [i64; 3],
    ) -> Result<Self, &'static str> {
        let positions = match mode {
            Mode::Tile if map.interleave > 0 => return Ok(Self::interleaved(map, corner)),
            Mode::Tile => tiled(map, corner, 1),
            Mode::FourRows if map.box_sizes[1] != 1 => {
                return Err("for four rows, whose box is not one row high");
            }
            Mode::FourRows => corner[1..].iter().map(|&row| [0, row, 0, 0, 0]).collect(),
            Mode::Im2Col => {
                pixels(map, corner, offsets).ok_or("whose corners do not hold its first pixel")?
            }
        };
        let starts = positions.iter().map(|position| address(map, position, 1)).collect();
        Ok(Self { first: corner[0], length: map.box_sizes[0], size: map.sizes[0], starts })
    }

    /// The innermost dimension counts slices of channels, so each slice is a row. A copy takes one group of channels.
    fn interleaved(map: &TensorMap, corner: Position) -> Self {
        let mut map = map.clone();
        map.strides[0] = map.slice_bytes();
        map.box_sizes[map.rank - 2] = 1;
        let length = 8 * map.slice_bytes() / map.element().1;
        let starts = tiled(&map, corner, 0).iter().map(|position| address(&map, position, 0)).collect();
        Self { first: 0, length, size: length, starts }
    }
}

/// Only the dimensions from `inner` on count.
fn address(map: &TensorMap, position: &Position, inner: usize) -> Option<u64> {
    (inner..map.rank).try_fold(map.address, |address, axis| {
        let index = position[axis] as u64;
        (index < map.sizes[axis]).then(|| address.wrapping_add(index.wrapping_mul(map.strides[axis])))
    })
}

fn tiled(map: &TensorMap, corner: Position, inner: usize) -> Vec<Position> {
    let count = |axis: usize| map.box_sizes[axis].div_ceil(map.steps[axis]);
    let position = |mut number: u64| {
        let mut position = corner;
        for (axis, index) in position.iter_mut().enumerate().take(map.rank).skip(inner) {
            *index += (number % count(axis) * map.steps[axis]) as i64;
            number /= count(axis);
        }
        position
    };
    (0..(inner..map.rank).map(count).product()).map(position).collect()
}

/// The filter's base walks between the corners of one image after another. `offsets` choose one of its taps.
fn pixels(map: &TensorMap, mut base: Position, offsets: [i64; 3]) -> Option<Vec<Position>> {
    let [lower, upper] = map.corners?;
    let batch = map.rank - 1;
    let range = |axis: usize| lower[axis - 1].into()..map.sizes[axis] as i64 + i64::from(upper[axis - 1]);
    if !(1..batch).all(|axis| range(axis).contains(&base[axis])) {
        return None;
    }
    let pixel = |_| {
        let mut pixel = base;
        (1..batch).for_each(|axis| pixel[axis] += offsets[axis - 1]);
        for (axis, index) in base.iter_mut().enumerate().take(map.rank).skip(1) {
            *index += map.steps[axis] as i64;
            if axis == batch || range(axis).contains(index) {
                break;
            }
            *index = range(axis).start;
        }
        pixel
    };
    Some((0..map.box_sizes[1]).map(pixel).collect())
}
