//! Transfers of several dimensions as transfers of rows, each inside an `scf.if` if it may be out of bounds.

use lowtide_dialects::vector::{self, Transfer};
use lowtide_dialects::{memref, scf};
use lowtide_ir::def::Map;
use lowtide_ir::number::{IntOp, IntPredicate};
use lowtide_ir::{
    AffineMap, Attr, Context, Dims, NewOp, OpDef, Result, Type, Types, ValueId, element_count, limits,
};

use super::masks::all_of;
use super::tile::{Tile, part, repeat, split};
use crate::emit::positions;
use crate::{IntoOutputs, Lowering, Outputs};

/// Whether a vector has too many rows to write out, or a number that is not known.
pub fn is_unbounded(cx: &Context, ty: Type) -> bool {
    let is_large = element_count(ty.shape(cx)).is_none_or(|count| count > limits::VECTOR_ELEMENTS);
    is_large || ty.as_vector(cx).is_some_and(|vector| vector.scalable != 0)
}

/// What is left alone here is still lowered by the rules that go to llvm.
fn can_unroll(transfer: Transfer<'_>, out: &Lowering<'_>) -> bool {
    let cx = transfer.op.cx;
    let base = transfer.base.ty();
    let dims = || transfer.map.results.iter().map(|result| result.as_dim());
    let mask_is_in_order = transfer.mask.is_none() || (dims().all(|dim| dim.is_some()) && dims().is_sorted());
    transfer.vector.rank(cx) > out.options.transfer_rank
        && base.is_memref(cx)
        && base.element(cx) == transfer.vector.element(cx)
        && mask_is_in_order
        && !is_unbounded(cx, transfer.vector)
        && !transfer.op.parent().is_some_and(|parent| parent.is::<vector::Mask>())
}

/// The transfer of one row.
struct Row {
    base: ValueId,
    indices: Outputs,
    mask: Option<ValueId>,
    is_inside: Option<ValueId>,
}

impl Row {
    fn new(transfer: Transfer<'_>, out: &mut Lowering<'_>, position: &[i64]) -> Self {
        let base = out.value(transfer.base);
        let mut indices = out.values(transfer.indices);
        let mut tests = Vec::new();
        for ((result, &step), &in_bounds) in transfer.map.results.iter().zip(position).zip(transfer.in_bounds)
        {
            let Some(dim) = result.as_dim() else { continue };
            if step > 0 {
                indices[dim] = out.int_op_by(IntOp::Add, indices[dim], step);
            }
            tests.push((in_bounds != Attr::TRUE).then(|| {
                let number = out.index(dim as i64);
                let size = out.op(memref::Dim::def()).operands(&[base, number]).result(Type::INDEX);
                out.compare(IntPredicate::Slt, indices[dim], size)
            }));
        }
        let mask = transfer.mask.map(|mask| out.value(mask)).map(|mask| part(out, mask, position));
        Self { base, indices, mask, is_inside: all_of(out, tests) }
    }

    /// Runs `then` if the row is inside the memref, and otherwise gives `otherwise`.
    fn guarded(
        &self,
        out: &mut Lowering<'_>,
        otherwise: &[ValueId],
        then: impl FnOnce(&mut Lowering<'_>) -> Outputs,
    ) -> Result<Outputs> {
        let Some(is_inside) = self.is_inside else { return Ok(then(out)) };
        let yielding = |out: &mut Lowering<'_>, values: &[ValueId]| {
            out.op(scf::Yield::def()).operands(values).emit();
            Ok(())
        };
        let inside = out.in_new_region(&[], |out, _| {
            let values = then(out);
            yielding(out, &values)
        })?;
        let outside = match otherwise {
            [] => out.body.new_region(),
            _ => out.in_new_region(&[], |out, _| yielding(out, otherwise))?,
        };
        let types: Types = otherwise.iter().map(|&value| out.type_of(value)).collect();
        let choice = out.op(scf::If::def()).operand(is_inside).regions(&[inside, outside]).finish(&types);
        Ok(out.body.results(choice).into())
    }
}

/// Starts a transfer along the last dimension only.
fn row_transfer<'o>(transfer: Transfer<'_>, out: &'o mut Lowering<'_>, def: &'static OpDef) -> NewOp<'o> {
    let cx = out.cx;
    let last = transfer.in_bounds.len() - 1;
    let map = cx.affine_map(AffineMap { results: transfer.map.results[last..].into(), ..*transfer.map });
    out.op(def).set_attr_of::<Map>(Some(map)).set_of::<vector::Bools>(&transfer.in_bounds[last..])
}

pub fn read(op: vector::TransferRead<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let transfer = op.transfer();
    let shape = op.vector().ty().shape(op.cx);
    if !can_unroll(transfer, out) {
        return out.copy(*op);
    }
    let padding = out.value(op.padding());
    let (outer, length) = split(shape);
    let padded = repeat(out, padding, length)?;
    let ty = out.type_of(padded);
    let read = |position: Dims| {
        let row = Row::new(transfer, out, &position);
        let read = row.guarded(out, &[padded], |out| {
            let read = row_transfer(transfer, out, op.def())
                .operand(row.base)
                .operands(&row.indices)
                .operand(padding);
            read.operands(row.mask.as_slice()).result(ty).into_outputs()
        })?;
        Ok(read[0])
    };
    let rows = positions(outer).map(read).collect::<Result<Vec<_>>>()?;
    Ok(Tile::from_rows(shape, rows).finish(out, transfer.vector)?.into_outputs())
}

pub fn write(op: vector::TransferWrite<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let transfer = op.transfer();
    if !can_unroll(transfer, out) {
        return out.copy(*op);
    }
    let mut tile = Tile::of(out, op.vector());
    for (position, value) in positions(split(&tile.shape).0).zip(tile.rows(out)) {
        let row = Row::new(transfer, out, &position);
        row.guarded(out, &[], |out| {
            let write =
                row_transfer(transfer, out, op.def()).operand(value).operand(row.base).operands(&row.indices);
            write.operands(row.mask.as_slice()).emit();
            Outputs::new()
        })?;
    }
    Ok(Outputs::new())
}
