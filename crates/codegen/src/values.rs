//! Types and accesses in the llvm dialect on which LLVM crashes, or takes all but for ever.

use lowtide_ir::{Context, Module, Op, Result, Type, TypeData, ensure, limits};
use lowtide_targets::chips::{Chip, Vendor};
use lowtide_targets::llvm;
use lowtide_targets::spaces::{BUFFER_RESOURCE_SPACE, STRIDED_BUFFER_SPACE};
use rustc_hash::FxHashSet;

use super::blame;

/// Triton gives assembly with no output a result of type `!llvm.void`, which is no value.
pub fn drop_void_results(cx: &Context, module: &mut Module) {
    let Some(members) = module.body.nested_mut(module.root) else { return };
    for body in members.nested_bodies_mut() {
        let is_void = |ty: Type| ty.as_dialect(cx, &llvm::VOID_TYPE).is_some();
        let gives_void = |op: Op<'_>| op.is::<llvm::InlineAsm>() && op.results().types().any(is_void);
        let mut ops: Vec<_> = body.linked_ops().filter(|&op| gives_void(body.op(cx, op))).collect();
        if ops.is_empty() {
            continue;
        }
        // One that is used stays, for `check` to refuse.
        let operands = body.linked_ops().flat_map(|op| body.op(cx, op).operands().iter());
        let used: FxHashSet<_> = operands.filter(|value| is_void(value.ty())).map(|value| value.id).collect();
        ops.retain(|&op| !body.results(op).iter().any(|result| used.contains(result)));
        ops.into_iter().for_each(|op| body.drop_results(op));
    }
}

pub fn check(module: Op<'_>, chip: &Chip) -> Result<()> {
    let cx = module.cx;
    let mut sound = FxHashSet::default();
    let mut check_type = |op: Op<'_>, ty: Type| match sound.insert(ty).then(|| scalars(cx, ty)) {
        Some(Err(reason)) => Err(blame(op, reason)),
        _ => Ok(()),
    };
    for member in module.children() {
        let alignment = member.prop_of::<llvm::ByteAlignment>();
        let limit = limits::ALIGNMENT;
        ensure!(alignment <= Some(limit), member.loc(), "this alignment is past the limit of {limit} bytes");
        for block in member.to::<llvm::Func>().into_iter().flat_map(|function| function.body().blocks()) {
            block.arguments().types().try_for_each(|ty| check_type(member, ty))?;
            for op in block.ops() {
                op.results().types().try_for_each(|ty| check_type(op, ty))?;
                ensure!(
                    chip.vendor != Vendor::Amd || accessed_space(op) != Some(BUFFER_RESOURCE_SPACE),
                    op.loc(),
                    "address space {BUFFER_RESOURCE_SPACE} can be reached only by the buffer ops"
                );
            }
        }
    }
    Ok(())
}

fn accessed_space(op: Op<'_>) -> Option<u32> {
    let address = if op.is::<llvm::Store>() {
        1
    } else if op.is::<llvm::Load>() || op.is::<llvm::AtomicRmw>() || op.is::<llvm::CmpXchg>() {
        0
    } else {
        return None;
    };
    llvm::address_space(op.cx, op.operands().at(address).ty())
}

/// How many numbers and pointers a value holds, or why there can be no such value.
fn scalars(cx: &Context, ty: Type) -> Result<u64, String> {
    let count = if let Some((length, element)) = llvm::as_array(cx, ty) {
        length.saturating_mul(scalars(cx, element)?.max(1))
    } else if let Some(structure) = llvm::as_struct(cx, ty) {
        if structure.fields.len() > limits::STRUCT_FIELDS {
            return Err(format!("a struct has more than the limit of {} fields", limits::STRUCT_FIELDS));
        }
        structure.fields.iter().map(|&field| scalars(cx, field)).sum::<Result<_, _>>()?
    } else {
        match &cx[ty] {
            TypeData::Vector(vector) if vector.scalable == 0 => {
                (vector.shape[0] as u64).saturating_mul(scalars(cx, vector.element)?)
            }
            TypeData::Vector(_) => return Err(format!("'{}' is scalable, which no GPU is", ty.show(cx))),
            TypeData::Dialect(data) if ![&llvm::POINTER_TYPE, &llvm::TOKEN_TYPE].contains(&data.def) => {
                return Err(format!("no GPU has values of type '{}'", ty.show(cx)));
            }
            TypeData::Int(width, _) if *width > limits::COMPILED_INTEGER_BITS => {
                return Err(format!("i{width} is past the limit of {} bits", limits::COMPILED_INTEGER_BITS));
            }
            _ if llvm::address_space(cx, ty) == Some(STRIDED_BUFFER_SPACE) => {
                return Err(format!("LLVM cannot compile pointers to address space {STRIDED_BUFFER_SPACE}"));
            }
            _ => 1,
        }
    };
    if count > limits::VECTOR_ELEMENTS as u64 {
        return Err(format!("a value has more than the limit of {} elements", limits::VECTOR_ELEMENTS));
    }
    Ok(count)
}
