//! Reading and replacing the parts of vectors, arrays and structs.

use lowtide_ir::def::*;
use lowtide_ir::{Context, Op, Result, Slot, Type, TypeData, VectorType};
use lowtide_syntax::{Hook, OpState, Parser};

use super::*;

/// How many `insertvalue` ops a fold looks through, so that folding a long chain takes linear time.
const LONGEST_CHAIN: usize = 64;

ops! {
    ExtractElement = "llvm.extractelement" {
        operands { vector: One(ANY_VECTOR), position: One(SIGNLESS_INT) }
        results { result: One(ElementOf(vector)) }
        syntax: "{vector}[{position} : {type position}]{attrs} : {type vector}",
        effects: PURE,
    }

    InsertElement = "llvm.insertelement" {
        operands { vector: One(ANY_VECTOR), value: One(ElementOf(vector)), position: One(SIGNLESS_INT) }
        results { result: One(SameAs(vector)) }
        syntax: "{value}, {vector}[{position} : {type position}]{attrs} : {type vector}",
        effects: PURE,
    }

    /// A negative entry in the mask makes that lane poison.
    ShuffleVector = "llvm.shufflevector" {
        operands { first: One(ANY_VECTOR), second: One(SameAs(first)) }
        props { mask: One(I32Array) }
        results { result: One(ANY_VECTOR) }
        syntax: "{first}, {second} {mask}{attrs} : {type first}{@shuffled_type}",
        effects: PURE,
        verify: verify_shuffle,
        fold: fold_shuffle,
    }

    ExtractValue = "llvm.extractvalue" {
        operands { container: One(AGGREGATE) }
        props { position: One(I64Array) }
        results { result: One(VALUE) }
        syntax: "{container}{position}{attrs} : {type container}{@member_type container position result}",
        effects: PURE,
        verify: |op: ExtractValue<'_>| is_member(*op, op.position(), op.result().ty()),
        fold: fold_extraction,
    }

    InsertValue = "llvm.insertvalue" {
        operands { container: One(AGGREGATE), value: One(VALUE) }
        props { position: One(I64Array) }
        results { result: One(SameAs(container)) }
        syntax: "{value}, {container}{position}{attrs} : {type container}{@member_type container position value}",
        effects: PURE,
        verify: |op: InsertValue<'_>| is_member(*op, op.position(), op.value().ty()),
    }
}

/// These types are inferred. MLIR prints a space in their place.
pub(super) static HOOKS: &[Hook] = &[
    Hook { name: "member_type", parse: infer_member, print: |p, _, _| p.text(" ") },
    Hook { name: "shuffled_type", parse: infer_shuffled, print: |p, _, _| p.text(" ") },
];

fn infer_member<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, slots: &[Slot]) -> Result<()> {
    let container = op.types(slots[0])[0];
    let position = op.prop(slots[1]).and_then(|position| I64Array::read(p.cx, position)).unwrap_or_default();
    let Some(member) = member_at(p.cx, container, position) else {
        bail!(op, "finds nothing at {position:?} in '{}'", container.show(p.cx));
    };
    op.add_types(slots[2], &[member]);
    Ok(())
}

pub(super) fn shuffled_type(cx: &Context, source: Type, lanes: usize) -> Option<Type> {
    let vector = source.as_vector(cx).filter(|_| lanes > 0)?;
    Some(cx.ty(TypeData::Vector(VectorType { shape: [lanes as i64][..].into(), ..vector.clone() })))
}

fn infer_shuffled<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    let slots = ShuffleVector::SLOT;
    let lanes = op.prop(slots.mask).and_then(|mask| I32Array::read(p.cx, mask)).map_or(0, <[_]>::len);
    let Some(ty) = shuffled_type(p.cx, op.types(slots.first)[0], lanes) else {
        bail!(op, "needs a vector, and a mask that is not empty");
    };
    op.add_types(slots.result, &[ty]);
    Ok(())
}

fn is_member(op: Op<'_>, position: &[i64], ty: Type) -> Result<()> {
    let cx = op.cx;
    let container = op.operands().at(0).ty();
    let found = member_at(cx, container, position);
    ensure!(found == Some(ty), op, "finds no '{}' at {position:?} in '{}'", ty.show(cx), container.show(cx));
    Ok(())
}

fn verify_shuffle(op: ShuffleVector<'_>) -> Result<()> {
    let lanes = op.mask().len();
    let result = op.result().ty();
    let fits = shuffled_type(op.cx, op.first().ty(), lanes) == Some(result);
    ensure!(fits, op, "cannot make '{}' from its operands and a mask of {lanes}", result.show(op.cx));
    let is_scalable = op.first().ty().as_vector(op.cx).is_some_and(|vector| vector.scalable != 0);
    ensure!(!is_scalable || op.mask().iter().all(|&lane| lane == 0), op, "can only splat a scalable vector");
    Ok(())
}

fn fold_shuffle(op: ShuffleVector<'_>) -> Option<Folded> {
    let is_single = op.first().ty() == op.result().ty() && op.first().ty().as_vector(op.cx)?.scalable == 0;
    match op.mask() {
        [0] if is_single => Some(op.first().into()),
        [1] if is_single => Some(op.second().into()),
        _ => None,
    }
}

fn fold_extraction(op: ExtractValue<'_>) -> Option<Folded> {
    let mut container = op.container();
    let mut wanted = op.position();
    for _ in 0..LONGEST_CHAIN {
        let insertion = container.defined_by::<InsertValue>()?;
        match wanted.strip_prefix(insertion.position()) {
            Some([]) => return Some(insertion.value().into()),
            Some(inside) => (container, wanted) = (insertion.value(), inside),
            None if insertion.position().starts_with(wanted) => return None,
            None => container = insertion.container(),
        }
    }
    None
}
