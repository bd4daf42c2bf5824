//! Rules for variables: on the stack, in shared memory, and in modules.

use lowtide_ir::number::{IntOp, IntPredicate};
use lowtide_ir::{BlockId, DYNAMIC, Op, Result, Type, Value, ValueId, bail, ensure};
use lowtide_lower::{Lowering, Outputs, Rule, WORKGROUP_SPACE, rules, size_and_alignment};
use lowtide_targets::llvm::{self, Access, Linkage, NoWrap, intr};
use lowtide_targets::spaces::CONSTANT_SPACE;
pub use lowtide_targets::spaces::GLOBAL_SPACE;

use super::array::Array;
use super::{storage_type, wide};
use crate::cuf::{self, Memory};
use crate::fir::{self, types};
use crate::passes::shared::global_name;
use crate::{initial, names};

pub static RULES: &[Rule] = rules![
    fir::Allocation => allocation,
    fir::Load => load,
    fir::Store => |op: fir::Store<'_>, out| store(out, op.value(), op.address()),
    fir::SaveResult => |op: fir::SaveResult<'_>, out| store(out, op.value(), op.address()),
    fir::CopyAll => copy,
    fir::Global => global,
    fir::AddressOf => address_of,
    cuf::SharedMemory => shared_memory,
    // Each place that allocates reuses its room, so nothing is ever given back.
    fir::Free => nothing,
    intr::OfPointers[&intr::STACKRESTORE] => nothing,
    intr::OfPointers[&intr::STACKSAVE] => placeholder,
    fir::Unpack => nothing,
    fir::Prefetch => nothing,
    fir::Local => nothing,
    fir::UseStatement => nothing,
    fir::DummyScope => placeholder,
    fir::Member => placeholder,
    fir::Slice => placeholder,
];

fn nothing(_: Op<'_>, _: &mut Lowering<'_>) -> Result<()> {
    Ok(())
}

/// For a result that no rule reads.
fn placeholder(op: Op<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    Ok(out.convert_types(op.results())?.into_iter().map(|ty| out.poison(ty)).collect())
}

/// The only `fir.allocmem` that gets here is of a temporary, which lives no longer than its statement.
fn allocation(op: fir::Allocation<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let (sizes, element) = types::sizes_and_element(op.cx, op.ty());
    let mut extents: Outputs = op.sizes().iter().map(|size| wide(out, size)).collect();
    extents.extend(sizes.iter().filter(|&&size| size != DYNAMIC).map(|&size| out.int(Type::I64, size)));
    on_stack(out, element, &extents)
}

/// Room for an array. It may be used until this place in the code is reached again.
pub fn on_stack(out: &mut Lowering<'_>, element: Type, extents: &[ValueId]) -> Result<ValueId> {
    let ty = storage_type(out, element)?;
    let one = out.int(Type::I64, 1);
    let count = extents.iter().fold(one, |count, &extent| out.mul(count, extent));
    if let Some(count) = out.constant_int(count) {
        return Ok(out.stack_slot(if count == 1 {
            ty
        } else {
            llvm::array(out.cx, count.max(0) as u64, ty)
        }));
    }
    if out.block == Some(BlockId::from_u32(0)) {
        return Ok(out.alloca(ty, count, 0, None));
    }
    // This may be in a loop. Room that is too small is replaced by twice as much, which bounds the stack.
    let pointer = llvm::pointer(out.cx, 0);
    let [place, capacity] = [pointer, Type::I64].map(|ty| {
        out.at_function_start(|out| {
            let none = out.zero(ty);
            out.spill(none)
        })
    });
    let old = out.load(pointer, place, Access::default());
    let had = out.load(Type::I64, capacity, Access::default());
    let is_too_small = out.compare(IntPredicate::Sge, count, had);
    let grown = out.if_then(is_too_small, &[old], |out| {
        let twice = out.add(had, had);
        let enough = out.add(count, one);
        let wanted = out.int_op(IntOp::MaxS, twice, enough);
        let new = out.alloca(ty, wanted, 0, None);
        out.store(new, place, Access::default());
        out.store(wanted, capacity, Access::default());
        Ok([new][..].into())
    })?;
    Ok(grown[0])
}

fn load(op: fir::Load<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let ty = op.result().ty();
    if types::is_box(op.cx, ty) {
        return Array::described_by(out, op.address())?.boxed(out, ty);
    }
    let ty = out.convert_type(ty)?;
    let address = out.value(op.address());
    let load = out.op(llvm::Load::def()).operand(address);
    Ok(load.set(llvm::Load::SLOT.volatile, types::is_volatile(op.cx, op.address().ty())).result(ty))
}

fn store(out: &mut Lowering<'_>, value: Value<'_>, address: Value<'_>) -> Result<()> {
    let cx = out.cx;
    let operands = [out.value(value), out.value(address)];
    if types::is_box(cx, value.ty()) {
        return Array::described_by(out, value)?.describe_at(out, operands[1], value.ty());
    }
    let store = out.op(llvm::Store::def()).operands(&operands);
    store.set(llvm::Store::SLOT.volatile, types::is_volatile(cx, address.ty())).emit();
    Ok(())
}

/// `memcpy` would move single bytes, unless it is told their alignment.
pub fn copy_bytes(out: &mut Lowering<'_>, ty: Type, source: ValueId, target: ValueId, may_overlap: bool) {
    let cx = out.cx;
    let (size, alignment) = size_and_alignment(out.cx, ty);
    let aligned = cx.dict(&[(cx.name("llvm.align"), cx.int(Type::I64, alignment as i64))]);
    let operands = [target, source, out.int(Type::I64, size as i64)];
    out.op(if may_overlap { &intr::MEMMOVE } else { &intr::MEMCPY })
        .operands(&operands)
        .set(intr::Transfer::SLOT.volatile, false)
        .set(intr::Transfer::SLOT.arg_attrs, &[aligned, aligned, cx.dict(&[])])
        .emit();
}

fn copy(op: fir::CopyAll<'_>, out: &mut Lowering<'_>) -> Result<()> {
    let ty = storage_type(out, types::pointee(op.cx, op.target().ty()).unwrap_or(Type::NONE))?;
    let source = out.value(op.source());
    let target = out.value(op.target());
    copy_bytes(out, ty, source, target, !op.no_overlap());
    Ok(())
}

fn space_of(global: fir::Global<'_>) -> u32 {
    match global.memory() {
        Some(Memory::Shared) => WORKGROUP_SPACE,
        Some(Memory::Constant) => CONSTANT_SPACE,
        _ => GLOBAL_SPACE,
    }
}

/// Every global is an array of bytes. The host may find a module's variable by its name, and set it.
fn global(op: fir::Global<'_>, out: &mut Lowering<'_>) -> Result<()> {
    let cx = op.cx;
    let slot = llvm::Global::SLOT;
    let space = space_of(op);
    let (size, alignment) = size_and_alignment(cx, storage_type(out, op.ty())?);
    let value = match space {
        WORKGROUP_SPACE => None,
        _ => Some(
            initial::of_global(op)?
                .map_or_else(|| cx.dialect_attr(&llvm::ZERO_ATTR, &[]), |bytes| cx.string(bytes)),
        ),
    };
    let is_seen = !op.constant() && op.linkage().is_none() && space != WORKGROUP_SPACE;
    let linkage = if is_seen { Linkage::External } else { Linkage::Internal };
    llvm::Global::build(out, op.sym_name(), llvm::array(cx, size, Type::I8), linkage, space)
        .set_attr(slot.value, value)
        .set(slot.constant, op.constant())
        .set(slot.externally_initialized, is_seen)
        .set(slot.alignment, op.alignment().unwrap_or(1).max(alignment as i64))
        .emit();
    Ok(())
}

fn address_of(op: fir::AddressOf<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let name = op.symbol()[0];
    let Some(symbol) = out.symbols.and_then(|symbols| symbols.get(name)) else {
        bail!(op.loc(), "'{}' has no definition for the device in this file", names::plain(&op.cx[name]))
    };
    let address = out.address_of(name, symbol.to().map_or(0, space_of));
    Ok(out.to_address_space(address, 0))
}

fn shared_memory(op: cuf::SharedMemory<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let start = match op.bindc_name().filter(|_| op.is_static()).map(|name| global_name(out.owner, name)) {
        Some(name) => {
            let is_defined = out.symbols.and_then(|symbols| symbols.get(name)?.to()).map(space_of)
                == Some(WORKGROUP_SPACE);
            ensure!(is_defined, op, "needs the shared global '@{}'", &op.cx[name]);
            out.address_of(name, WORKGROUP_SPACE)
        }
        None => out.dynamic_workgroup_memory(),
    };
    let address = op.offset().map_or(start, |offset| {
        let offset = out.value(offset);
        out.advance(start, Type::I8, offset, NoWrap::NONE)
    });
    Ok(out.to_address_space(address, 0))
}
