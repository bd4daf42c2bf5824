//! Making masks, and handing one to the rule of the op that it applies to.

use lowtide_dialects::vector;
use lowtide_ir::number::{CastOp, IntPredicate};
use lowtide_ir::{Attr, Result, Type, Value, ValueId};

use super::tile::{Tile, repeat, shape_of, split};
use super::{contract, memory, reduce, transfers};
use crate::emit::positions;
use crate::{IntoOutputs, Lowering, Outputs};

/// The row of indices 0, 1, 2 and so on.
fn lane_numbers(out: &mut Lowering<'_>, ty: Type, length: i64) -> Result<ValueId> {
    let cx = out.cx;
    out.constant(cx.dense(cx.vector_type(&[length], ty), (0..length).map(|lane| cx.int(ty, lane))))
}

/// The mask of the first `count` of `length` lanes. The count is an index, and may be any.
pub fn first_lanes(out: &mut Lowering<'_>, mut count: ValueId, length: i64) -> Result<ValueId> {
    if out.options.vectors.has_short_indices {
        count = out.cast(CastOp::SignedResize, count, Type::I32);
    }
    let ty = out.type_of(count);
    let numbers = lane_numbers(out, ty, length)?;
    let count = repeat(out, count, length)?;
    Ok(out.compare(IntPredicate::Slt, numbers, count))
}

/// The conjunction of the conditions that there are.
pub fn all_of(
    out: &mut Lowering<'_>,
    conditions: impl IntoIterator<Item = Option<ValueId>>,
) -> Option<ValueId> {
    conditions.into_iter().flatten().reduce(|all, next| out.and(all, next))
}

pub fn step(op: vector::Step<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let index = out.index_type();
    lane_numbers(out, index, op.result().ty().shape(op.cx)[0])
}

pub fn create_mask(op: vector::CreateMask<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let bounds = out.values(op.bounds());
    let shape = shape_of(op.cx, op.result().ty());
    let (outer, length) = split(shape);
    let row = first_lanes(out, bounds[outer.len()], length)?;
    let rows = positions(outer).map(|position| {
        let inside = position
            .iter()
            .zip(&bounds)
            .map(|(&index, &bound)| out.compare_with(IntPredicate::Sgt, bound, index));
        let inside: Vec<_> = inside.map(Some).collect();
        all_of(out, inside).map_or(row, |inside| {
            let none = out.int_like(row, 0);
            out.select(inside, row, none)
        })
    });
    Tile::from_rows(shape, rows).finish(out, op.result().ty())
}

pub fn constant_mask(op: vector::ConstantMask<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let ty = op.result().ty();
    let is_inside = |position: &[i64]| position.iter().zip(op.bounds()).all(|(index, bound)| index < bound);
    out.constant(
        op.cx.dense(ty, positions(shape_of(op.cx, ty)).map(|position| Attr::from_bool(is_inside(&position)))),
    )
}

pub fn mask(op: vector::Mask<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let Some(masked) = op.masked() else {
        let values = out.inline(op.body(), &[])?;
        return with_fallback(op, out, values);
    };
    if masked.operands().types().any(|ty| out.try_convert_type(ty).is_none()) {
        // The masked op's own rule says what is wrong with its types.
        return out.copy(*op);
    }
    let mask = Some(op.mask());
    out.loc = masked.loc();
    let values = if let Some(read) = masked.to() {
        transfers::read(read, out, mask)?.into_outputs()
    } else if let Some(write) = masked.to() {
        transfers::write(write, out, mask)?.into_outputs()
    } else if let Some(gather) = masked.to() {
        memory::gather(gather, out, mask)?.into_outputs()
    } else if let Some(contraction) = masked.to() {
        contract::contract(contraction, out, mask)?.into_outputs()
    } else if let Some(product) = masked.to() {
        contract::outer_product(product, out, mask)?.into_outputs()
    } else if let Some(reduction) = masked.to() {
        reduce::reduction(reduction, out, mask)?.into_outputs()
    } else if let Some(reduction) = masked.to() {
        reduce::multi_reduction(reduction, out, mask)?
    } else {
        return Err(out.cannot_lower(masked));
    };
    with_fallback(op, out, values)
}

/// Puts the op's pass-through value in the lanes that the mask leaves out.
fn with_fallback(op: vector::Mask<'_>, out: &mut Lowering<'_>, values: Outputs) -> Result<Outputs> {
    let Some(fallback) = op.fallback() else { return Ok(values) };
    let mask = match op.masked().and_then(|masked| masked.to::<vector::TransferRead>()) {
        Some(read) => transfers::mask_in_vector_order(read.transfer(), out, op.mask())?,
        None => same_shape(op, op.mask(), fallback).map(|()| out.value(op.mask()))?,
    };
    let operands = [mask, values[0], out.value(fallback)];
    out.map_rows(&[out.type_of(values[0])], &operands, |out, rows| {
        Ok(out.select(rows[0], rows[1], rows[2]).into_outputs())
    })
}

fn same_shape(op: vector::Mask<'_>, mask: Value<'_>, fallback: Value<'_>) -> Result<()> {
    let is_same = fallback.ty().with_element(op.cx, Type::I1) == mask.ty();
    lowtide_ir::ensure!(is_same, op, "needs a pass-through value in the shape of its mask");
    Ok(())
}

pub fn expand_masked_reduction(op: vector::Mask<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    match op.masked().and_then(|masked| masked.to::<vector::MultiReduction>()) {
        Some(reduction) if !reduce::is_scalable(reduction) => {
            reduce::multi_reduction(reduction, out, Some(op.mask()))
        }
        _ => out.copy(*op),
    }
}
