//! Making masks, and applying one to another op.

use lowtide_ir::def::*;
use lowtide_ir::{Attr, Op, Result, Slot, Traits, Type, Types};
use lowtide_syntax::{Hook, OpState, Parser, Printer};

use super::{
    Contract, Gather, MASK, MultiReduction, OuterProduct, Reduction, TransferRead, TransferWrite, extents,
    must_be, vector_of,
};
use crate::function::types_match;

ops! {
    /// True where each index is below its bound.
    CreateMask = "vector.create_mask" {
        operands { bounds: Many(INDEX) }
        results { result: One(MASK) }
        syntax: "{bounds}{attrs} : {type result}",
        effects: PURE,
        verify: |op: CreateMask<'_>| verify_bound_count(*op, op.bounds().len()),
    }

    ConstantMask = "vector.constant_mask" {
        props { bounds "mask_dim_sizes": One(I64Array) }
        results { result: One(MASK) }
        syntax: "{bounds}{attrs} : {type result}",
        effects: PURE,
        verify: verify_constant_mask,
        fold: fold_constant_mask,
    }

    /// Runs the one op in its body on the lanes that the mask selects.
    Mask = "vector.mask" {
        operands { mask: One(MASK), fallback: Maybe(ANY) }
        results { values: Many(ANY) }
        regions { body: One(ONE_BLOCK.ending_in(Yield::def)) }
        syntax: "{mask}{if fallback}, {fallback}{end} {@masked_op}{attrs} : {type mask}{@mask_results}",
        effects: &[Nested],
        verify: verify_mask,
    }

    Yield = "vector.yield" {
        operands { values: Many(ANY) }
        syntax: "{attrs}{if values} {values} : {type values}{end}",
        traits: Traits::TERMINATOR.union(Traits::RETURN_LIKE),
        effects: PURE,
    }
}

pub(super) static HOOKS: &[Hook] = &[
    Hook { name: "masked_op", parse: parse_masked, print: print_masked },
    Hook { name: "mask_results", parse: parse_results, print: print_results },
];

impl<'a> Mask<'a> {
    /// `None` if the body only yields.
    pub fn masked(self) -> Option<Op<'a>> {
        self.body().terminator()?.previous()
    }
}

/// The yield that is left out gives back the results of the masked op.
fn parse_masked<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    p.region(op, &[])?;
    let region = op.regions_mut()[0];
    let loc = op.loc;
    let b = p.builder();
    if let Some(implied) = b.body.region(b.cx, region).terminator().filter(|last| last.loc() == loc)
        && let Some(masked) = implied.previous()
    {
        let implied = implied.id;
        let results = masked.results().ids.to_vec();
        b.body.set_operands(implied, &results, &[]);
    }
    Ok(())
}

fn print_masked<'a>(p: &mut Printer<'a>, op: Op<'a>, _: &[Slot]) {
    p.enclosed("{ ", " }", op.children().next(), Printer::op_without_results);
}

fn parse_results<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    let slot = Mask::SLOT;
    let types = p.arrow_types()?;
    op.add_types(slot.values, &types);
    if !op.operands(slot.fallback).is_empty() {
        ensure!(!types.is_empty(), op, "needs a result to have a pass-through value");
        op.add_types(slot.fallback, &types[..1]);
    }
    Ok(())
}

fn print_results<'a>(p: &mut Printer<'a>, op: Op<'a>, _: &[Slot]) {
    if !op.results().is_empty() {
        p.text(" -> ");
        p.result_types(op.results().types());
    }
}

fn verify_bound_count(op: Op<'_>, found: usize) -> Result<()> {
    let wanted = op.results().at(0).ty().rank(op.cx).max(1);
    ensure!(found == wanted, op, "has {found} bounds, but needs {wanted}");
    Ok(())
}

fn verify_constant_mask(op: ConstantMask<'_>) -> Result<()> {
    let bounds = op.bounds();
    verify_bound_count(*op, bounds.len())?;
    for (&bound, (size, is_scalable)) in
        bounds.iter().zip(extents(op.cx, op.result().ty()).chain([(1, false)]))
    {
        ensure!((0..=size).contains(&bound), op, "has the bound {bound} for a dimension of size {size}");
        ensure!(!is_scalable || bound % size == 0, op, "must set all of a scalable dimension, or none of it");
    }
    ensure!(
        !bounds.contains(&0) || bounds.iter().all(|&bound| bound == 0),
        op,
        "must have all its bounds 0 if one is"
    );
    Ok(())
}

fn fold_constant_mask(op: ConstantMask<'_>) -> Option<Folded> {
    let ty = op.result().ty();
    let is_empty = op.bounds().contains(&0);
    let is_full = op.bounds().iter().zip(ty.shape(op.cx)).all(|(bound, size)| bound == size);
    (is_empty || is_full).then(|| op.cx.splat(ty, Attr::from_bool(!is_empty)).into())
}

/// The mask that an op takes, if it takes one.
fn mask_type(op: Op<'_>) -> Option<Type> {
    let transfer = op.to().map(TransferRead::transfer).or(op.to().map(TransferWrite::transfer));
    if let Some(transfer) = transfer {
        return Some(transfer.mask_type());
    }
    if let Some(contract) = op.to::<Contract>() {
        return Some(vector_of(op.cx, contract.extents().into_iter().flatten(), Type::I1));
    }
    let lanes = if op.is::<Reduction>() || op.is::<MultiReduction>() {
        op.operands().at(0)
    } else {
        (op.is::<OuterProduct>() || op.is::<Gather>()).then(|| op.results().at(0))?
    };
    Some(lanes.ty().with_element(op.cx, Type::I1))
}

fn verify_mask(op: Mask<'_>) -> Result<()> {
    ensure!(op.body().arguments().is_empty(), op, "allows no arguments on its region");
    let Some(last) = op.body().terminator().and_then(Op::to::<Yield>) else {
        bail!(op, "expects its region to end with 'vector.yield'");
    };
    types_match(*op, "yielded value", last.values(), &op.values().types().collect::<Types>())?;
    if let Some(fallback) = op.fallback() {
        ensure!(op.values().len() == 1, op, "needs one result to have a pass-through value");
        must_be(*op, "pass-through value", fallback, op.values().at(0).ty())?;
    }
    let Some(masked) = op.masked() else { return Ok(()) };
    ensure!(masked.previous().is_none(), op, "can mask only one op");
    let Some(wanted) = mask_type(masked) else { bail!(op, "cannot mask '{}'", masked.name()) };
    ensure!(masked.results().ids == last.values().ids, op, "must yield the results of the op that it masks");
    let takes_fallback = masked.is::<TransferRead>() || masked.is::<Gather>();
    ensure!(
        op.fallback().is_none() || takes_fallback,
        op,
        "cannot give '{}' a pass-through value",
        masked.name()
    );
    must_be(*op, "mask", op.mask(), wanted)
}
