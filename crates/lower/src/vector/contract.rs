//! Products: each row of the result takes one multiply-add for each step of the reduction.

use lowtide_dialects::arith::FastMath;
use lowtide_dialects::vector::{self, Kind};
use lowtide_ir::number::CastOp;
use lowtide_ir::{Dims, Result, Type, Value, ValueId, element_count, ensure, limits};
use lowtide_targets::llvm::intr;

use super::Combiner;
use super::tile::{Tile, dot, row_major, shape_of, split};
use crate::Lowering;
use crate::emit::positions;
use crate::standard::small_floats::{narrow, widen};

/// The op promises one rounding, and `fmuladd` would allow two.
pub fn fma(op: vector::Fma<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    out.float_elementwise(*op, |out, rows| {
        Ok(out.with_fastmath(&intr::FMA, rows, out.type_of(rows[0]), FastMath::NONE))
    })
}

/// An operand, and how far a step of each iterator moves in it.
struct Operand {
    tile: Tile,
    strides: Dims,
}

impl Operand {
    /// Dimension `n` of `value`, which may be a scalar, is indexed by `iterators[n]`.
    fn new(out: &mut Lowering<'_>, value: Value<'_>, iterators: &[usize], space: &[i64]) -> Self {
        let shape = shape_of(value.cx, value.ty());
        let mut whole = out.value(value);
        if !value.ty().is_vector(value.cx) {
            whole = out.vector_of(&[whole]);
        }
        let mut strides = Dims::from_elem(0, space.len());
        iterators.iter().zip(row_major(shape)).for_each(|(&iterator, stride)| strides[iterator] = stride);
        Self { tile: Tile::new(shape, whole), strides }
    }

    /// The row that starts at a point of the space, and runs along `iterator`.
    fn row(
        &mut self,
        out: &mut Lowering<'_>,
        point: &[i64],
        iterator: Option<usize>,
        length: i64,
    ) -> ValueId {
        self.tile.draw(
            out,
            dot(point, &self.strides),
            iterator.map_or(0, |iterator| self.strides[iterator]),
            length,
        )
    }
}

#[derive(Clone, Copy)]
struct Contraction<'a> {
    kind: Kind,
    fastmath: FastMath,
    space: &'a [i64],
    factors: [Value<'a>; 2],
    acc: Option<Value<'a>>,
    /// For the two factors and the result, the iterator of each dimension.
    iterators: [&'a [usize]; 3],
    /// It has the shape of the space.
    mask: Option<Value<'a>>,
    result: Type,
}

impl Contraction<'_> {
    fn lower(&self, out: &mut Lowering<'_>) -> Result<ValueId> {
        let cx = out.cx;
        let Self { space, iterators, result, .. } = *self;
        let limit = limits::CONTRACTION_PRODUCTS;
        let fits = element_count(space).is_some_and(|count| count <= limit);
        ensure!(fits, out.loc, "this contraction has more than the limit of {limit} products");
        let element = result.element(cx);
        let computed = match out.convert_type(element)? {
            converted if converted != element && element.is_float(cx) => Type::F32,
            converted => converted,
        };
        out.tally.products += element_count(space).unwrap_or_default();
        let mut promoted = |value: Value<'_>, iterators| {
            let Operand { tile, strides } = Operand::new(out, value, iterators, space);
            Operand {
                tile: tile.map(out, |out, row| promote(out, row, value.ty().element(cx), computed)),
                strides,
            }
        };
        let mut factors = [0, 1].map(|side| promoted(self.factors[side], iterators[side]));
        let mut acc = self.acc.map(|acc| promoted(acc, iterators[2]));
        let all: Vec<_> = (0..space.len()).collect();
        let mut mask = self.mask.map(|mask| Operand::new(out, mask, &all, space));

        let shape = shape_of(cx, result);
        let along = iterators[2].last().copied();
        let (outer, length) = split(shape);
        let steps: Dims = all.iter().map(|n| if iterators[2].contains(n) { 1 } else { space[*n] }).collect();
        let rows = positions(outer).map(|position| {
            let mut total = None;
            for mut point in positions(&steps) {
                iterators[2].iter().zip(&position).for_each(|(&iterator, &index)| point[iterator] = index);
                let mut row = |operand: &mut Operand| operand.row(out, &point, along, length);
                let so_far = total.or_else(|| acc.as_mut().map(&mut row));
                let sides = factors.each_mut().map(&mut row);
                let mask = mask.as_mut().map(&mut row);
                let next = self.step(out, computed, sides, so_far);
                total = Some(mask.zip(so_far).map_or(next, |(mask, so_far)| out.select(mask, next, so_far)));
            }
            narrow(out, element, total.expect("a dimension is never empty"))
        });
        let mut tile = Tile::from_rows(shape, rows);
        if result.is_vector(cx) { tile.finish(out, result) } else { Ok(tile.element(out, 0)) }
    }

    fn step(
        &self,
        out: &mut Lowering<'_>,
        computed: Type,
        [lhs, rhs]: [ValueId; 2],
        so_far: Option<ValueId>,
    ) -> ValueId {
        if let Some(so_far) = so_far.filter(|_| self.kind == Kind::Add && computed.is_float(out.cx)) {
            return out.with_fastmath(&intr::FMULADD, &[lhs, rhs, so_far], out.type_of(lhs), self.fastmath);
        }
        let combiner = |kind| Combiner { fastmath: self.fastmath, ..Combiner::new(kind, computed) };
        let product = combiner(Kind::Mul).combine(out, lhs, rhs);
        so_far.map_or(product, |so_far| combiner(self.kind).combine(out, so_far, product))
    }
}

/// Factors are brought to the type of the result before they are multiplied. Signless integers count as signed.
fn promote(out: &mut Lowering<'_>, row: ValueId, from: Type, to: Type) -> ValueId {
    let operation = match (from.is_float(out.cx), to.is_float(out.cx)) {
        (true, true) => CastOp::FloatResize,
        (true, false) => CastOp::FloatToSigned,
        (false, true) if from.is_unsigned(out.cx) => CastOp::UnsignedToFloat,
        (false, true) => CastOp::SignedToFloat,
        (false, false) if from.is_unsigned(out.cx) => CastOp::UnsignedResize,
        (false, false) => CastOp::SignedResize,
    };
    let mut row = widen(out, from, row);
    // No one instruction goes between f16 and bf16.
    if from != to && from.bit_width(out.cx) == to.bit_width(out.cx) && operation == CastOp::FloatResize {
        row = out.cast_lanes(operation, row, Type::F32);
    }
    out.cast_lanes(operation, row, to)
}

pub fn contract(
    op: vector::Contract<'_>,
    out: &mut Lowering<'_>,
    mask: Option<Value<'_>>,
) -> Result<ValueId> {
    let space = op.space();
    let iterators = [0, 1, 2].map(|operand| op.iterators_of(operand));
    let factors = [op.lhs(), op.rhs()];
    let iterators = iterators.each_ref().map(|list| &list[..]);
    Contraction {
        kind: op.kind(),
        fastmath: op.fastmath(),
        space: &space,
        factors,
        acc: Some(op.acc()),
        iterators,
        mask,
        result: op.result().ty(),
    }
    .lower(out)
}

pub fn outer_product(
    op: vector::OuterProduct<'_>,
    out: &mut Lowering<'_>,
    mask: Option<Value<'_>>,
) -> Result<ValueId> {
    let result = op.result().ty();
    let factors = [op.lhs(), op.rhs()];
    let space = result.shape(op.cx);
    let iterators: [&[usize]; 3] = if space.len() == 2 { [&[0], &[1], &[0, 1]] } else { [&[0], &[], &[0]] };
    Contraction {
        kind: op.kind(),
        fastmath: FastMath::NONE,
        space,
        factors,
        acc: op.acc(),
        iterators,
        mask,
        result,
    }
    .lower(out)
}
