//! Ops whose types are those that the signature in their row names, and so are not written.

use lowtide_ir::{Context, Op, OpDef, Result, Slot, Type, ensure};
use lowtide_syntax::{Hook, OpState, Parser};

use crate::chips::Features;
use crate::intrinsic::{Intrinsic, call, concrete};

/// `{@signature_types}` goes at the end of a template. It types each operand that has no type yet.
pub(super) static HOOKS: &[Hook] = &[Hook { name: "signature_types", parse: infer_types, print: |_, _, _| {} }];

pub(super) const fn gfx950(signature: &'static str) -> Intrinsic {
    call(signature).needs(Features::GFX950)
}

pub(super) const fn gfx1250(signature: &'static str) -> Intrinsic {
    call(signature).needs(Features::GFX1250)
}

/// The type of each operand, where the signature names one.
pub fn operand_types(cx: &Context, def: &OpDef) -> impl Iterator<Item = Option<Type>> {
    let parameters = def.row::<Intrinsic>().into_iter().flat_map(Intrinsic::parameters);
    parameters.filter(|parameter| parameter.source.is_none()).map(|parameter| concrete(cx, parameter.ty))
}

/// The type of the result, if the signature names one.
pub fn result_type(cx: &Context, def: &OpDef) -> Option<Type> {
    concrete(cx, def.row::<Intrinsic>()?.signature.split('(').next()?)
}

fn infer_types<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    for (ty, slot) in operand_types(p.cx, op.def).zip((0..).map(Slot::Operand)) {
        if op.types(slot).is_empty() {
            op.add_types(slot, ty.as_slice());
        }
    }
    Ok(())
}

/// For the ops that MLIR lets have any result until they are translated.
pub(super) fn operands_fit_signature(op: Op<'_>) -> Result<()> {
    let cx = op.cx;
    for (number, (found, wanted)) in op.operands().types().zip(operand_types(cx, op.def())).enumerate() {
        let wanted = wanted.unwrap_or(found);
        ensure!(found == wanted, op, "has '{}' for operand #{number}, but needs '{}'", found.show(cx), wanted.show(cx));
    }
    Ok(())
}

pub(super) fn fits_signature(op: Op<'_>) -> Result<()> {
    if let Some((found, wanted)) = op.results().types().next().zip(result_type(op.cx, op.def())) {
        ensure!(found == wanted, op, "has '{}' for its result, but needs '{}'", found.show(op.cx), wanted.show(op.cx));
    }
    operands_fit_signature(op)
}
