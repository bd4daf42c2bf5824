//! A vector taken apart into rows, from which any arrangement of its elements can be drawn.
//!
//! Elements are numbered in row-major order. Taking apart and putting together also work in an expansion.

use lowtide_dialects::{ub, vector};
use lowtide_ir::{Context, Dims, Result, Type, Value, ValueId};
use lowtide_targets::llvm;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Lowering;
use crate::emit::positions;

/// A row, and one of its lanes. `None` is poison.
pub type Lane = Option<(ValueId, i64)>;

/// The shape of a vector. One of no dimensions is held as one lane.
pub fn shape_of(cx: &Context, ty: Type) -> &[i64] {
    Some(ty.shape(cx)).filter(|shape| !shape.is_empty()).unwrap_or(&[1])
}

/// The sizes of the outer dimensions, and the length of a row.
pub fn split(shape: &[i64]) -> (&[i64], i64) {
    shape.split_last().map_or((&[], 1), |(&lanes, outer)| (outer, lanes))
}

pub fn row_major(shape: &[i64]) -> Dims {
    (0..shape.len()).map(|dim| shape[dim + 1..].iter().product()).collect()
}

pub fn dot(position: &[i64], strides: &[i64]) -> i64 {
    position.iter().zip(strides).map(|(index, stride)| index * stride).sum()
}

/// What it has emitted is reused, so all that it is asked for must be in one block or dominated by it.
pub struct Tile {
    pub shape: Dims,
    whole: Option<ValueId>,
    rows: Vec<Option<ValueId>>,
    /// Rows already drawn, by their first element, their stride and their length.
    drawn: FxHashMap<[i64; 3], ValueId>,
}

impl Tile {
    pub fn of(out: &mut Lowering<'_>, vector: Value<'_>) -> Self {
        Self::new(shape_of(vector.cx, vector.ty()), out.value(vector))
    }

    pub fn new(shape: &[i64], whole: ValueId) -> Self {
        let rows = vec![None; split(shape).0.iter().product::<i64>() as usize];
        Self { shape: shape.into(), whole: Some(whole), rows, drawn: FxHashMap::default() }
    }

    pub fn from_rows(shape: &[i64], rows: impl IntoIterator<Item = ValueId>) -> Self {
        Self {
            shape: shape.into(),
            whole: None,
            rows: rows.into_iter().map(Some).collect(),
            drawn: FxHashMap::default(),
        }
    }

    /// From one scalar for each element.
    pub fn from_elements(out: &mut Lowering<'_>, shape: &[i64], elements: &[ValueId]) -> Self {
        Self::from_rows(shape, elements.chunks(split(shape).1 as usize).map(|lanes| row_of(out, lanes)))
    }

    pub fn width(&self) -> i64 {
        split(&self.shape).1
    }

    pub fn row(&mut self, out: &mut Lowering<'_>, number: usize) -> ValueId {
        *self.rows[number].get_or_insert_with(|| {
            let outer = split(&self.shape).0;
            let position: Dims = row_major(outer)
                .iter()
                .zip(outer)
                .map(|(stride, size)| number as i64 / stride % size)
                .collect();
            part(out, self.whole.expect("a tile has its rows or their whole"), &position)
        })
    }

    pub fn rows(&mut self, out: &mut Lowering<'_>) -> Vec<ValueId> {
        (0..self.rows.len()).map(|number| self.row(out, number)).collect()
    }

    pub fn map(
        mut self,
        out: &mut Lowering<'_>,
        mut each: impl FnMut(&mut Lowering<'_>, ValueId) -> ValueId,
    ) -> Self {
        let rows = self.rows(out);
        Self::from_rows(&self.shape, rows.into_iter().map(|row| each(out, row)))
    }

    pub fn lane(&mut self, out: &mut Lowering<'_>, element: i64) -> (ValueId, i64) {
        (self.row(out, (element / self.width()) as usize), element % self.width())
    }

    pub fn element(&mut self, out: &mut Lowering<'_>, element: i64) -> ValueId {
        let (row, lane) = self.lane(out, element);
        if out.emits_llvm() { out.lane(row, lane) } else { part(out, row, &[lane]) }
    }

    pub fn elements(&mut self, out: &mut Lowering<'_>) -> Vec<ValueId> {
        (0..self.shape.iter().product()).map(|element| self.element(out, element)).collect()
    }

    /// A row of `length` elements, which start at `first` and are `stride` apart.
    pub fn draw(&mut self, out: &mut Lowering<'_>, first: i64, stride: i64, length: i64) -> ValueId {
        if let Some(&row) = self.drawn.get(&[first, stride, length]) {
            return row;
        }
        let lanes: Vec<_> = (0..length).map(|lane| Some(self.lane(out, first + lane * stride))).collect();
        let (row, _) = self.lane(out, first);
        let element = out.type_of(row).element(out.cx);
        *self.drawn.entry([first, stride, length]).or_insert(pick(out, element, &lanes))
    }

    /// A tile of another shape, in which a step along dimension `n` moves `strides[n]` elements on in this.
    pub fn view(&mut self, out: &mut Lowering<'_>, shape: &[i64], first: i64, strides: &[i64]) -> Self {
        let (outer, length) = split(shape);
        let stride = split(strides).1;
        Self::from_rows(
            shape,
            positions(outer).map(|position| self.draw(out, first + dot(&position, strides), stride, length)),
        )
    }

    /// The value of the vector type `ty`, which has this shape.
    pub fn finish(mut self, out: &mut Lowering<'_>, ty: Type) -> Result<ValueId> {
        let ty = out.convert_type(ty)?;
        let rows = self.rows(out);
        let outer = split(&self.shape).0;
        if outer.is_empty() {
            return Ok(rows[0]);
        }
        let empty = if out.emits_llvm() { out.poison(ty) } else { ub::poison(out, ty) };
        Ok(positions(outer)
            .zip(rows)
            .fold(empty, |whole, (position, row)| with_part(out, whole, row, &position)))
    }
}

/// What lies at a position in the outer dimensions. In an expansion that may be any position.
pub fn part(out: &mut Lowering<'_>, whole: ValueId, position: &[i64]) -> ValueId {
    if out.emits_llvm() || position.is_empty() {
        return out.extract(whole, position);
    }
    let cx = out.cx;
    let ty = out.type_of(whole);
    let rest = &ty.shape(cx)[position.len()..];
    let ty = if rest.is_empty() { ty.element(cx) } else { cx.vector_type(rest, ty.element(cx)) };
    out.op(vector::Extract::def())
        .operand(whole)
        .set(vector::Extract::SLOT.static_position, position)
        .result(ty)
}

fn with_part(out: &mut Lowering<'_>, whole: ValueId, part: ValueId, position: &[i64]) -> ValueId {
    if out.emits_llvm() {
        return out.insert(whole, part, position);
    }
    let ty = out.type_of(whole);
    out.op(vector::Insert::def())
        .operands(&[part, whole])
        .set(vector::Insert::SLOT.static_position, position)
        .result(ty)
}

fn row_of(out: &mut Lowering<'_>, lanes: &[ValueId]) -> ValueId {
    if out.emits_llvm() {
        return out.vector_of(lanes);
    }
    let ty = out.cx.vector_type(&[lanes.len() as i64], out.type_of(lanes[0]));
    out.op(vector::FromElements::def()).operands(lanes).result(ty)
}

pub fn length(out: &Lowering<'_>, row: ValueId) -> i64 {
    split(out.type_of(row).shape(out.cx)).1
}

/// A row of `length` lanes that all hold a scalar.
pub fn repeat(out: &mut Lowering<'_>, scalar: ValueId, length: i64) -> Result<ValueId> {
    let cx = out.cx;
    let element = out.type_of(scalar);
    let ty = cx.vector_type(&[length], element);
    if !out.emits_llvm() {
        return Ok(out.op(vector::Broadcast::def()).operand(scalar).result(ty));
    }
    match out.new_value(scalar).constant().filter(|number| number.ty(cx) == Some(element)) {
        Some(number) => out.constant(cx.splat(ty, number)),
        None => Ok(out.splat(scalar, length)),
    }
}

/// A row made of lanes of other rows.
pub fn pick(out: &mut Lowering<'_>, element: Type, lanes: &[Lane]) -> ValueId {
    let mut seen = FxHashSet::default();
    let sources: Vec<_> = lanes.iter().flatten().map(|lane| lane.0).filter(|&row| seen.insert(row)).collect();
    match sources[..] {
        [] => out.poison(out.cx.vector_type(&[lanes.len() as i64], element)),
        [only] => shuffle(out, [only, only], lanes),
        [first, second] => shuffle(out, [first, second], lanes),
        _ if sources.len() * 2 > lanes.len() => {
            let empty = pick(out, element, &vec![None; lanes.len()]);
            lanes.iter().zip(0..).fold(empty, |so_far, (lane, index)| {
                let scalar = lane.map(|(row, lane)| out.lane(row, lane));
                scalar.map_or(so_far, |scalar| out.with_lane(so_far, scalar, index))
            })
        }
        _ => {
            let (low, high) = lanes.split_at(lanes.len() / 2);
            let halves = [low, high].map(|half| (pick(out, element, half), half.len() as i64));
            let lanes =
                halves.iter().flat_map(|&(half, length)| (0..length).map(move |lane| Some((half, lane))));
            shuffle(out, halves.map(|half| half.0), &lanes.collect::<Vec<_>>())
        }
    }
}

fn shuffle(out: &mut Lowering<'_>, sources: [ValueId; 2], lanes: &[Lane]) -> ValueId {
    let width = length(out, sources[0]).max(length(out, sources[1]));
    let choose =
        |lane: &Lane| lane.map_or(-1, |(row, lane)| if row == sources[0] { lane } else { width + lane });
    let mask: Dims = lanes.iter().map(choose).collect();
    if mask.iter().copied().eq(0..length(out, sources[0])) {
        return sources[0];
    }
    let [first, second] = sources.map(|row| match length(out, row) {
        own if own == width => row,
        own => {
            let widened: Dims = (0..width).map(|lane| if lane < own { lane } else { -1 }).collect();
            llvm::ShuffleVector::build(out, row, row, &widened)
        }
    });
    llvm::ShuffleVector::build(out, first, second, &mask)
}
