//! Reductions and scans. Lanes are combined in order, so a float result does not depend on the chip.

use lowtide_dialects::arith::FastMath;
use lowtide_dialects::vector::{self, Kind};
use lowtide_ir::number::IntOp;
use lowtide_ir::{Dims, Result, Type, Value, ValueId};
use lowtide_targets::llvm::intr;

use super::tile::{Tile, dot, length, repeat, row_major, shape_of, split};
use crate::emit::positions;
use crate::standard::small_floats::{narrow, widen};
use crate::{IntoOutputs, Lowering, Outputs};

/// One way to combine values of one element type, which is the type in the source.
#[derive(Clone, Copy)]
pub struct Combiner {
    pub kind: Kind,
    pub element: Type,
    pub fastmath: FastMath,
}

impl Combiner {
    pub fn new(kind: Kind, ty: Type) -> Self {
        Self { kind, element: ty, fastmath: FastMath::NONE }
    }

    /// Combines scalars, or rows lane by lane.
    pub fn combine(self, out: &mut Lowering<'_>, lhs: ValueId, rhs: ValueId) -> ValueId {
        match self.kind.on_floats().filter(|_| self.element.is_float(out.cx)) {
            Some(operation) if !out.emits_llvm() => out.float_op(operation, lhs, rhs, self.fastmath),
            Some(operation) => {
                let [lhs, rhs] = [lhs, rhs].map(|side| widen(out, self.element, side));
                let result = out.float_op(operation, lhs, rhs, self.fastmath);
                narrow(out, self.element, result)
            }
            None => out.int_op(self.kind.on_ints().unwrap_or(IntOp::Add), lhs, rhs),
        }
    }

    /// The scalar that leaves whatever it is combined with as it is.
    pub fn neutral(self, out: &mut Lowering<'_>) -> Result<ValueId> {
        let cx = out.cx;
        if let Some(format) = self.element.float_format(cx) {
            // A small float may have no NaN or no infinity.
            let holds = |value: f64| format.decode(format.encode(value)).classify() == value.classify();
            let greatest = if holds(f64::INFINITY) { f64::INFINITY } else { format.largest() };
            let value = match self.kind {
                Kind::Add => -0.0,
                Kind::Mul => 1.0,
                Kind::MinNumF | Kind::MaxNumF | Kind::MinimumNumF | Kind::MaximumNumF if holds(f64::NAN) => {
                    f64::NAN
                }
                Kind::MinimumF | Kind::MinNumF | Kind::MinimumNumF => greatest,
                _ => -greatest,
            };
            return out.constant(cx.float(self.element, value));
        }
        let ty = out.convert_type(self.element)?;
        Ok(match self.kind {
            Kind::Mul => out.int(ty, 1),
            Kind::And | Kind::MinUI => out.int(ty, -1),
            Kind::MinSI | Kind::MaxSI => {
                let ones = out.int(ty, -1);
                let greatest =
                    if ty == Type::I1 { out.int(ty, 0) } else { out.int_op_by(IntOp::ShrU, ones, 1) };
                if self.kind == Kind::MinSI { greatest } else { out.int_op(IntOp::Xor, greatest, ones) }
            }
            _ => out.int(ty, 0),
        })
    }

    /// Combines `start` with each lane of `row` that the mask selects.
    fn reduce(
        self,
        out: &mut Lowering<'_>,
        start: Option<ValueId>,
        row: ValueId,
        mask: Option<ValueId>,
    ) -> Result<ValueId> {
        if out.emits_llvm()
            && out.convert_type(self.element)? != self.element
            && self.element.is_float(out.cx)
        {
            let start = start.map(|start| widen(out, self.element, start));
            let row = widen(out, self.element, row);
            let wide = Self { element: Type::F32, ..self }.reduce(out, start, row, mask)?;
            return Ok(narrow(out, self.element, wide));
        }
        let Some(mask) = mask else { return self.reduce_whole(out, start, row) };
        let neutral = self.neutral(out)?;
        let neutral = repeat(out, neutral, length(out, row))?;
        let row = out.select(mask, row, neutral);
        // The neutral value may be one of those that the flags rule out.
        Self { fastmath: self.fastmath - FastMath::NNAN - FastMath::NINF, ..self }
            .reduce_whole(out, start, row)
    }

    fn reduce_whole(self, out: &mut Lowering<'_>, start: Option<ValueId>, row: ValueId) -> Result<ValueId> {
        let ty = out.type_of(row).element(out.cx);
        if !out.emits_llvm() {
            let reduction = out.op(vector::Reduction::def()).operand(row).operands(start.as_slice());
            return Ok(reduction.set(vector::Reduction::SLOT.kind, self.kind).result(ty));
        }
        let intrinsic = match self.kind {
            Kind::Add | Kind::Mul if ty.is_float(out.cx) => {
                let start = start.map_or_else(|| self.neutral(out), Ok)?;
                let ordered = if self.kind == Kind::Add { &intr::REDUCE_FADD } else { &intr::REDUCE_FMUL };
                let mut fastmath = self.fastmath;
                if out.options.vectors.reassociates {
                    fastmath |= FastMath::REASSOC;
                }
                return Ok(out.with_fastmath(ordered, &[start, row], ty, fastmath));
            }
            Kind::Add => &intr::REDUCE_ADD,
            Kind::Mul => &intr::REDUCE_MUL,
            Kind::MinUI => &intr::REDUCE_UMIN,
            Kind::MinSI => &intr::REDUCE_SMIN,
            Kind::MaxUI => &intr::REDUCE_UMAX,
            Kind::MaxSI => &intr::REDUCE_SMAX,
            Kind::And => &intr::REDUCE_AND,
            Kind::Or => &intr::REDUCE_OR,
            Kind::Xor => &intr::REDUCE_XOR,
            Kind::MinNumF => &intr::REDUCE_FMIN,
            Kind::MaxNumF => &intr::REDUCE_FMAX,
            Kind::MinimumF => &intr::REDUCE_FMINIMUM,
            Kind::MaximumF => &intr::REDUCE_FMAXIMUM,
            // LLVM 22 has no intrinsic for these.
            Kind::MinimumNumF | Kind::MaximumNumF => {
                let mut lanes = Outputs::from_iter(start);
                lanes.extend((0..out.type_of(row).shape(out.cx)[0]).map(|lane| out.lane(row, lane)));
                return Ok(lanes[1..].iter().fold(lanes[0], |total, &lane| self.combine(out, total, lane)));
            }
        };
        let reduced = out.with_fastmath(intrinsic, &[row], ty, self.fastmath);
        Ok(start.map_or(reduced, |start| self.combine(out, start, reduced)))
    }
}

pub fn reduction(
    op: vector::Reduction<'_>,
    out: &mut Lowering<'_>,
    mask: Option<Value<'_>>,
) -> Result<ValueId> {
    let combiner = Combiner { fastmath: op.fastmath(), ..Combiner::new(op.kind(), op.result().ty()) };
    let row = out.value(op.source());
    let [start, mask] = [op.acc(), mask].map(|value| Some(out.value(value?)));
    combiner.reduce(out, start, row, mask)
}

/// Whether the op cannot be taken apart row by row.
pub fn is_scalable(op: vector::MultiReduction<'_>) -> bool {
    super::unroll::is_unbounded(op.cx, op.source().ty())
}

pub fn multi_reduction(
    op: vector::MultiReduction<'_>,
    out: &mut Lowering<'_>,
    mask: Option<Value<'_>>,
) -> Result<Outputs> {
    if is_scalable(op) {
        return out.leave(*op, "its source is scalable or too large");
    }
    let cx = op.cx;
    let ty = op.result().ty();
    let combiner = Combiner { fastmath: op.fastmath(), ..Combiner::new(op.kind(), ty.element(cx)) };
    let mut source = Tile::of(out, op.source());
    let mut mask = mask.map(|mask| Tile::of(out, mask));
    let outer = Dims::from(split(&source.shape).0);
    let within_rows = op.dims().contains(&(outer.len() as i64));

    if out.options.reduces_by_element && !within_rows && !op.dims().is_empty() {
        return reduce_by_element(op, out, combiner, source, mask);
    }

    // Each row of the source goes into one total: a scalar if rows are reduced, and otherwise a row.
    let mut totals = match (ty.is_vector(cx), within_rows) {
        (false, _) => vec![out.value(op.acc())],
        (true, true) => Tile::of(out, op.acc()).elements(out),
        (true, false) => Tile::of(out, op.acc()).rows(out),
    };
    let kept: Dims =
        outer.iter().zip(0..).map(|(&size, dim)| if op.dims().contains(&dim) { 1 } else { size }).collect();
    let strides: Dims = row_major(&kept)
        .iter()
        .zip(&kept)
        .map(|(&stride, &size)| if size == 1 { 0 } else { stride })
        .collect();
    for (number, position) in positions(&outer).enumerate() {
        let row = source.row(out, number);
        let mask = mask.as_mut().map(|mask| mask.row(out, number));
        let total = &mut totals[dot(&position, &strides) as usize];
        *total = if within_rows {
            combiner.reduce(out, Some(*total), row, mask)?
        } else {
            let combined = combiner.combine(out, *total, row);
            mask.map_or(combined, |mask| out.select(mask, combined, *total))
        };
    }
    let result = match (ty.is_vector(cx), within_rows) {
        (false, _) => totals[0],
        (true, true) => Tile::from_elements(out, ty.shape(cx), &totals).finish(out, ty)?,
        (true, false) => Tile::from_rows(ty.shape(cx), totals).finish(out, ty)?,
    };
    Ok(result.into_outputs())
}

/// Gathers what goes into each element of the result as a row, and reduces that.
fn reduce_by_element(
    op: vector::MultiReduction<'_>,
    out: &mut Lowering<'_>,
    combiner: Combiner,
    source: Tile,
    mask: Option<Tile>,
) -> Result<Outputs> {
    let ty = op.result().ty();
    let shape = source.shape.clone();
    let mut kept_strides = row_major(ty.shape(op.cx)).into_iter();
    let strides: Dims = (0..shape.len() as i64)
        .map(|dim| if op.dims().contains(&dim) { 0 } else { kept_strides.next().unwrap_or(0) })
        .collect();
    let mut totals = Tile::of(out, op.acc()).elements(out);
    let count = totals.len();
    let mut gather = |mut tile: Tile| {
        let mut groups = vec![Vec::new(); count];
        for (position, element) in positions(&shape).zip(tile.elements(out)) {
            groups[dot(&position, &strides) as usize].push(element);
        }
        let row = |group: &Vec<ValueId>| Tile::from_elements(out, &[group.len() as i64], group).row(out, 0);
        groups.iter().map(row).collect::<Vec<_>>()
    };
    let rows = gather(source);
    let masks = mask.map(gather);
    for (index, (total, row)) in totals.iter_mut().zip(rows).enumerate() {
        *total = combiner.reduce(out, Some(*total), row, masks.as_ref().map(|masks| masks[index]))?;
    }
    Ok(Tile::from_elements(out, ty.shape(op.cx), &totals).finish(out, ty)?.into_outputs())
}

/// An inclusive scan starts from the first element, and an exclusive one from the initial value.
pub fn scan(op: vector::Scan<'_>, out: &mut Lowering<'_>) -> Result<[ValueId; 2]> {
    let cx = op.cx;
    let ty = op.source().ty();
    let dim = op.dim() as usize;
    let shape = ty.shape(cx);
    let combiner = Combiner::new(op.kind(), ty.element(cx));
    let size = shape[dim] as usize;
    let stride = row_major(shape)[dim] as usize;
    let source = Tile::of(out, op.source()).elements(out);
    let mut last = Tile::of(out, op.initial()).elements(out);
    let mut running = Vec::with_capacity(source.len());
    for element in 0..source.len() {
        let total = &mut last[element / (size * stride) * stride + element % stride];
        match (element / stride % size, op.inclusive()) {
            (0, true) => *total = source[element],
            (0, false) => {}
            (_, true) => *total = combiner.combine(out, *total, source[element]),
            (_, false) => *total = combiner.combine(out, *total, source[element - stride]),
        }
        running.push(*total);
    }
    let mut assemble =
        |elements: &[ValueId], ty| Tile::from_elements(out, shape_of(cx, ty), elements).finish(out, ty);
    Ok([assemble(&running, ty)?, assemble(&last, op.last().ty())?])
}
