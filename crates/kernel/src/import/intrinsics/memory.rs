//! Copies, fills, and the accesses that have a mask.

use lowtide_ir::number::IntOp::*;
use lowtide_ir::{Result, Type};
use lowtide_targets::llvm::Ordering;

use crate::import::State;
use crate::import::calls::{Operand, Site};
use crate::import::memory::{Endpoint, Source};
use crate::{Access, Value, Values};

/// The address keeps its space, since only its distance from the masked one is added.
pub(super) fn mask_pointer(s: &mut State<'_, '_>, site: &Site<'_>) -> Result<Values> {
    s.space(site.operands[0].ty)?;
    let b = &mut s.b;
    let apply = |(&address, &mask): (&Value, &Value)| {
        let mask = b.resize(mask, b.ty(address), true);
        let masked = b.int(And, address, mask);
        let distance = b.int(Sub, masked, address);
        let moved = b.offset(address, distance);
        b.assume(moved, b.facts(masked))
    };
    Ok(site.operands[0].lanes.iter().zip(&site.operands[1].lanes).map(apply).collect())
}

pub(super) fn transfer(s: &mut State<'_, '_>, site: &Site<'_>, may_overlap: bool) -> Result<Values> {
    let is_volatile = s.b.decide(site.operands[3].lanes[0]) != Some(false);
    let end = |s: &State<'_, '_>, operand: &Operand| {
        let access = Access { is_volatile, ..Access::new(s.space(operand.ty)?, 1) };
        Ok(Endpoint { address: operand.lanes[0], alignment: operand.alignment.unwrap_or(1), access })
    };
    let source = match site.operands[1].ty {
        Type::I8 => Source::Byte(site.operands[1].lanes[0]),
        _ => Source::Memory(end(s, &site.operands[1])?),
    };
    let target = end(s, &site.operands[0])?;
    s.transfer(target, source, site.operands[2].lanes[0], may_overlap).map(|()| Values::new())
}

/// `positions` are those of the address, the mask and the data. With `is_dense` the chosen elements lie side by side.
pub(super) fn masked(
    s: &mut State<'_, '_>,
    site: &Site<'_>,
    positions: [usize; 3],
    is_dense: bool,
) -> Result<Values> {
    let cx = s.cx;
    // Before LLVM 22 the alignment was an operand.
    let stated = (site.operands.len() == 4)
        .then(|| site.operands[positions[0] + 1].lanes[0])
        .and_then(|bytes| s.b.constant(bytes));
    let skipped = |position: usize| usize::from(site.operands.len() == 4 && position > positions[0]);
    let [pointers, mask, data] = positions.map(|position| &site.operands[position + skipped(position)]);
    let element = data.ty.element(cx);
    let size = s.size_of(element)?;
    let alignment = stated.or(pointers.alignment).unwrap_or(1).max(1);
    let access = s.access(pointers.ty.element(cx), Ordering::NotAtomic, None)?;
    let is_scattered = pointers.ty.is_vector(cx);
    let is_load = site.result.is_some();
    let layout = s.layout(data.ty)?;
    if mask.lanes.len() != layout.count || s.importer.layout.bits(cx, element) != Some(8 * size) {
        return Err(s.refuse("its elements are not whole bytes"));
    }
    // Lanes that share a condition are moved together.
    let runs = mask.lanes.chunk_by(|first, second| first == second && !is_scattered && !is_dense);
    let pointer_lanes = s.layout(pointers.ty)?.stride();
    let mut address = Values::from_slice(&pointers.lanes[..pointer_lanes]);
    let mut results = Values::new();
    for run in runs {
        let first = results.len() / layout.stride();
        let condition = run[0];
        let ty = cx.vector_type(&[run.len() as i64], element);
        let own = &data.lanes[results.len()..][..run.len() * layout.stride()];
        if is_scattered {
            address = pointers.lanes[first * pointer_lanes..][..pointer_lanes].into();
        }
        let offset = if is_scattered { 0 } else { size * if is_dense { 1 } else { first as u64 } };
        let alignment = 1 << (alignment | offset).trailing_zeros();
        let decided = s.b.decide(condition);
        let label = decided.is_none().then(|| s.b.begin_if(condition));
        let mut lanes = match decided {
            Some(false) => own.into(),
            _ if is_load => s.load_from(ty, &address, alignment, access)?,
            _ => s.store_to((ty, own), &address, alignment, access).map(|()| own.into())?,
        };
        if let Some(label) = label {
            let [taken, kept] = [s.pack_words(ty, &lanes)?, Values::new()];
            s.b.break_to(label, if is_load { &taken } else { &kept });
            s.b.otherwise();
            let passed = if is_load { s.pack_words(ty, own)? } else { kept };
            s.b.break_to(label, &passed);
            let words = s.b.end().unwrap_or_default();
            lanes = if is_load { s.unpack_words(ty, &words)? } else { lanes };
        }
        results.extend(lanes);
        let address_ty = s.b.ty(address[0]);
        let count = if is_dense {
            s.b.bool_to_int(condition, address_ty, false)
        } else {
            s.b.bits(address_ty, run.len() as u64)
        };
        let step = s.b.int_by(Mul, count, size);
        address[0] = s.b.offset(address[0], step);
    }
    Ok(results)
}
