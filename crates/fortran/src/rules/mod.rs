//! The rules that take device code from FIR to the llvm dialect.

mod array;
mod calls;
mod control;
mod descriptors;
mod intrinsics;
mod memory;
mod reductions;
mod runtime;
mod threads;
mod values;

use lowtide_ir::number::CastOp;
use lowtide_ir::{Result, Type, Value, ValueId};
use lowtide_lower::{Lowering, Rule};
use lowtide_targets::chips::Vendor;

use crate::layout;

pub fn for_vendor(vendor: Vendor) -> Vec<&'static [Rule]> {
    let mut rules = vec![
        calls::RULES,
        control::RULES,
        descriptors::RULES,
        memory::RULES,
        threads::REGISTERS,
        values::RULES,
    ];
    rules.extend((vendor == Vendor::Amd).then_some(threads::NVVM_ON_AMD));
    rules
}

/// An integer as an `i64`, which all bounds, extents and strides are.
fn wide(out: &mut Lowering<'_>, old: Value<'_>) -> ValueId {
    let value = out.value(old);
    out.cast(CastOp::SignedResize, value, Type::I64)
}

fn storage_type(out: &Lowering<'_>, ty: Type) -> Result<Type> {
    layout::storage_type(out.cx, ty).ok_or_else(|| {
        out.loc.error(format_args!("device code cannot use a '{}', whose size is not known", ty.show(out.cx)))
    })
}

/// The bytes that a variable of this type takes, as an `i64`.
fn size_of(out: &mut Lowering<'_>, ty: Type) -> Result<ValueId> {
    let size = lowtide_lower::size_and_alignment(out.cx, storage_type(out, ty)?).0;
    Ok(out.int(Type::I64, size as i64))
}
