//! Reading, writing and updating the elements of a memref.

use lowtide_dialects::arith::{AtomicKind, FastMath};
use lowtide_dialects::memref;
use lowtide_ir::number::{FloatOp, IntOp, IntPredicate};
use lowtide_ir::{Op, Result, Type, Value, ValueId, Values};
use lowtide_targets::llvm::{self, Access, AtomicOp, Ordering, intr};

use super::bounds::views_behind;
use super::descriptor::stated_layout;
use crate::emit::{Count, Extent};
use crate::standard::scf::loop_nest;
use crate::standard::small_floats;
use crate::types::size_and_alignment;
use crate::{Lowering, Outputs};

fn address(out: &mut Lowering<'_>, memref: Value<'_>, indices: Values<'_>) -> Result<ValueId> {
    let indices = out.values(indices);
    out.element_address(memref, &indices, true)
}

pub fn load(op: memref::Load<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let element = out.convert_type(op.result().ty())?;
    let address = address(out, op.memref(), op.indices())?;
    let value =
        out.load(element, address, Access { alignment: op.alignment(), nontemporal: op.nontemporal() });
    if let Some(load) =
        out.new_value(value).defined_by::<llvm::Load>().filter(|_| op.invariant()).map(|load| load.id)
    {
        out.body.set_prop(load, llvm::Load::SLOT.invariant, Some(lowtide_ir::Attr::UNIT));
    }
    Ok(value)
}

pub fn store(op: memref::Store<'_>, out: &mut Lowering<'_>) -> Result<()> {
    let value = out.value(op.value());
    let address = address(out, op.memref(), op.indices())?;
    out.store(value, address, Access { alignment: op.alignment(), nontemporal: op.nontemporal() });
    Ok(())
}

fn leave_unless_atomic(op: Op<'_>, out: &mut Lowering<'_>) -> Option<Result<Outputs>> {
    let ty = op.results().at(0).ty();
    let fits = matches!(ty.bit_width(op.cx), Some(8 | 16 | 32 | 64));
    (!fits).then(|| out.leave(op, format_args!("'{}' cannot be updated atomically", ty.show(op.cx))))
}

pub fn atomic_rmw(op: memref::AtomicRmw<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    if let Some(left) = leave_unless_atomic(*op, out) {
        return left;
    }
    let value = out.value(op.value());
    let address = address(out, op.memref(), op.indices())?;
    let (instruction, float) = match op.kind() {
        AtomicKind::AddF => (Some(AtomicOp::FAdd), Some(FloatOp::Add)),
        AtomicKind::MaximumF => (Some(AtomicOp::FMaximum), Some(FloatOp::Maximum)),
        AtomicKind::MinimumF => (Some(AtomicOp::FMinimum), Some(FloatOp::Minimum)),
        AtomicKind::MaxNumF => (Some(AtomicOp::FMax), Some(FloatOp::MaxNum)),
        AtomicKind::MinNumF => (Some(AtomicOp::FMin), Some(FloatOp::MinNum)),
        AtomicKind::MulF => (None, Some(FloatOp::Mul)),
        AtomicKind::MulI => (None, None),
        AtomicKind::AddI => (Some(AtomicOp::Add), None),
        AtomicKind::AndI => (Some(AtomicOp::And), None),
        AtomicKind::OrI => (Some(AtomicOp::Or), None),
        AtomicKind::XorI => (Some(AtomicOp::Xor), None),
        AtomicKind::MaxS => (Some(AtomicOp::Max), None),
        AtomicKind::MaxU => (Some(AtomicOp::UMax), None),
        AtomicKind::MinS => (Some(AtomicOp::Min), None),
        AtomicKind::MinU => (Some(AtomicOp::UMin), None),
        AtomicKind::Assign => (Some(AtomicOp::Xchg), None),
    };
    let ty = out.type_of(value);
    let element = op.value().ty();
    let old = match instruction.filter(|_| float.is_none() || ty == element) {
        Some(instruction) => {
            let update = out.op(llvm::AtomicRmw::def()).operands(&[address, value]);
            update
                .set(llvm::AtomicRmw::SLOT.operation, instruction)
                .set(llvm::AtomicRmw::SLOT.ordering, Ordering::AcqRel)
                .result(ty)
        }
        None => exchange_loop(out, ty, address, Ordering::AcqRel, None, |out, old| {
            let Some(float) = float else { return Ok(out.mul(old, value)) };
            let [old, value] = [old, value].map(|side| small_floats::widen(out, element, side));
            let new = out.float_op(float, old, value, FastMath::NONE);
            Ok(small_floats::narrow(out, element, new))
        })?,
    };
    Ok([old][..].into())
}

pub fn generic_atomic_rmw(op: memref::GenericAtomicRmw<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    if let Some(left) = leave_unless_atomic(*op, out) {
        return left;
    }
    let ty = out.convert_type(op.result().ty())?;
    let address = address(out, op.memref(), op.indices())?;
    Ok([exchange_loop(out, ty, address, Ordering::AcqRel, None, |out, old| {
        Ok(out.inline(op.body(), &[old])?[0])
    })?][..]
        .into())
}

/// Tries to replace a value with what `update` makes of it until no other thread came between. Gives the old one.
pub fn exchange_loop(
    out: &mut Lowering<'_>,
    ty: Type,
    address: ValueId,
    ordering: Ordering,
    scope: Option<lowtide_ir::Name>,
    update: impl FnOnce(&mut Lowering<'_>, ValueId) -> Result<ValueId>,
) -> Result<ValueId> {
    let cx = out.cx;
    let width =
        ty.element(cx).bit_width(cx).unwrap_or(0) * ty.shape(cx).first().map_or(1, |&lanes| lanes as u32);
    let bits = cx.int_type(width);
    let slot = llvm::Load::SLOT;
    let load = out.op(llvm::Load::def()).operand(address).set(slot.ordering, Ordering::Monotonic);
    let first = load.set_maybe(slot.syncscope, scope).set(slot.alignment, (width / 8).into()).result(bits);
    let attempt = out.new_block(&[bits]);
    let done = out.new_block(&[]);
    out.branch(attempt, &[first]);

    let expected = out.start(attempt)[0];
    let old = out.bitcast(expected, ty);
    let new = update(out, old)?;
    let new = out.bitcast(new, bits);
    let slot = llvm::CmpXchg::SLOT;
    let exchange = out.op(llvm::CmpXchg::def()).operands(&[address, expected, new]);
    let outcome = exchange
        .set_maybe(slot.syncscope, scope)
        .set(slot.success, ordering)
        .set(slot.failure, Ordering::Monotonic);
    let outcome = outcome.result(llvm::structure(cx, &[bits, Type::I1]));
    let [found, succeeded] = [0, 1].map(|field| out.extract(outcome, &[field]));
    out.branch_if(succeeded, (done, &[]), (attempt, &[found]));
    out.start(done);
    Ok(old)
}

fn is_contiguous(memref: Value<'_>) -> bool {
    let cx = memref.cx;
    let ty = memref.ty();
    ty.as_memref(cx).is_some_and(|plain| {
        let strides = stated_layout(cx, ty).0;
        plain.layout.is_none()
            || (strides == plain.row_major_strides() && strides.iter().all(|&stride| stride >= 0))
    })
}

pub fn copy(op: memref::CopyAll<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let cx = op.cx;
    let source = op.source();
    let target = op.target();
    if source.ty().as_memref(cx).and(target.ty().as_memref(cx)).is_none() {
        return out.leave(*op, "both memrefs must be ranked");
    }
    let element = out.convert_type(source.ty().element(cx))?;
    let sizes = out.check_copy(source, target);
    let may_overhang = out.is_checked() && [source, target].iter().any(|&end| !views_behind(end).is_empty());
    if is_contiguous(source) && is_contiguous(target) && out.options.target.is_none() && !may_overhang {
        let size = Extent::Static(size_and_alignment(cx, element).0 as i64);
        let bytes = sizes.into_iter().fold(size, |bytes, size| out.extent_product(bytes, size));
        let operands = [out.first_element(target)?, out.first_element(source)?, out.extent_value(bytes)];
        out.op(&intr::MEMCPY).operands(&operands).set(intr::Transfer::SLOT.volatile, false).emit();
        return Ok(Outputs::new());
    }
    // On a device `memcpy` would move single bytes, for it is not told their alignment.
    let start = out.index(0);
    let step = out.index(1);
    let counts: Vec<_> = sizes
        .into_iter()
        .map(|size| Count { start, end: out.extent_value(size), step, unsigned: false })
        .collect();
    loop_nest(out, &counts, &[], &|out, indices, _| {
        let from = out.element_address(source, indices, true)?;
        let value = out.load(element, from, Access::default());
        let to = out.element_address(target, indices, true)?;
        out.store(value, to, Access::default());
        Ok(Outputs::new())
    })
}

pub fn prefetch(op: memref::Prefetch<'_>, out: &mut Lowering<'_>) -> Result<()> {
    let indices = out.values(op.indices());
    let address = out.element_address(op.memref(), &indices, false)?;
    let slot = intr::Prefetch::SLOT;
    let hint = out.op(intr::Prefetch::def()).operand(address).set(slot.is_write, op.is_write().into());
    hint.set(slot.locality, op.locality()).set(slot.is_data, op.is_data().into()).emit();
    Ok(())
}

pub fn assume_alignment(op: memref::AssumeAlignment<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let first = out.first_element(op.memref())?;
    let index = out.index_type();
    let address = out.op(&llvm::PTRTOINT).operand(first).result(index);
    let low_bits = out.int_op_by(IntOp::And, address, op.alignment() - 1);
    let is_aligned = out.compare_with(IntPredicate::Eq, low_bits, 0);
    out.op(intr::Assume::def()).operand(is_aligned).emit();
    Ok(out.value(op.memref()))
}
