//! Checks operands and results against the constraints in the op's definition.

use crate::def::{Arity, Constraint, Layout, ValueDef};
use crate::{Op, Result, Slot, Traits, Type, Values, bail, ensure};

pub(super) fn check(op: Op<'_>) -> Result<()> {
    if !plainly_fits(op) {
        check_groups(op)?;
    }
    if op.has(Traits::ELEMENTWISE) { check_shapes(op) } else { Ok(()) }
}

/// A quick test for ops with one value in each group, as most are. If it fails, the full check says why.
#[inline]
fn plainly_fits(op: Op<'_>) -> bool {
    let cx = op.cx;
    let def = op.def();
    let operands = op.operands();
    let results = op.results();
    if def.operand_layout != Layout::Fixed || def.result_layout != Layout::Fixed {
        return false;
    }
    let type_of = |slot| match slot {
        Slot::Operand(index) => Some(operands.get(index.into())?.ty()),
        Slot::Result(index) => Some(results.get(index.into())?.ty()),
        _ => None,
    };
    let all_fit = |groups: &[ValueDef], values: Values<'_>| {
        groups.iter().zip(values.types()).all(|(group, ty)| match group.constraint {
            Constraint::Is(_, test) => test(cx, ty),
            Constraint::Exactly(wanted) => wanted == ty,
            Constraint::SameAs(source) => type_of(source) == Some(ty),
            Constraint::Derived(source, derive) => {
                type_of(source).and_then(|from| derive(cx, from)) == Some(ty)
            }
            Constraint::Built(build) => build(cx) == ty,
        })
    };
    all_fit(def.operands, operands) && all_fit(def.results, results)
}

fn check_groups(op: Op<'_>) -> Result<()> {
    let def = op.def();
    // Constraints that stand alone come first, because the others are derived from their types.
    for derived in [false, true] {
        let wanted = |group: &ValueDef| {
            derived == matches!(group.constraint, Constraint::SameAs(_) | Constraint::Derived(..))
        };
        for (index, group) in def.operands.iter().enumerate().filter(|(_, group)| wanted(group)) {
            check_group(op, "operand", group, op.operand_group(index))?;
        }
        for (index, group) in def.results.iter().enumerate().filter(|(_, group)| wanted(group)) {
            check_group(op, "result", group, op.result_group(index))?;
        }
    }
    Ok(())
}

#[inline]
fn check_group(op: Op<'_>, what: &str, group: &ValueDef, values: Values<'_>) -> Result<()> {
    let cx = op.cx;
    let name = group.name;
    if let Constraint::SameAs(source) | Constraint::Derived(source, _) = group.constraint
        && group.arity == Arity::Many
        && is_list(op, source)
    {
        let found = values.len();
        let wanted = op.group(source).len();
        ensure!(found == wanted, op, "has {found} values for {what} '{name}', but needs {wanted}");
    }
    for (index, ty) in values.types().enumerate() {
        let wanted = match group.constraint {
            Constraint::Is(_, test) if test(cx, ty) => continue,
            Constraint::Is(wanted, _) => {
                bail!(op, "{what} '{name}' must be {wanted}, but is '{}'", ty.show(cx))
            }
            Constraint::Exactly(wanted) => Some(wanted),
            Constraint::Built(build) => Some(build(cx)),
            Constraint::SameAs(source) => source_type(op, source, index),
            Constraint::Derived(source, derive) => match source_type(op, source, index) {
                Some(from) => Some(derive(cx, from).ok_or_else(|| {
                    op.error(format_args!("has no type for {what} '{name}' that suits '{}'", from.show(cx)))
                })?),
                None => None,
            },
        };
        if let Some(wanted) = wanted.filter(|&wanted| wanted != ty) {
            bail!(op, "{what} '{name}' must have type '{}', but has '{}'", wanted.show(cx), ty.show(cx));
        }
    }
    Ok(())
}

fn is_list(op: Op<'_>, slot: Slot) -> bool {
    match slot {
        Slot::Operand(_) => op.def().operands[slot.index()].arity == Arity::Many,
        Slot::Result(_) => op.def().results[slot.index()].arity == Arity::Many,
        _ => false,
    }
}

#[inline]
fn source_type(op: Op<'_>, source: Slot, index: usize) -> Option<Type> {
    if let Slot::Prop(_) = source {
        let attr = op.prop(source)?;
        return attr.ty(op.cx).or(attr.as_type(op.cx));
    }
    let values = op.group(source);
    Some(values.get(index).or(values.get(0))?.ty())
}

/// A scalar operand may stand beside vectors, as the condition of a select does.
fn check_shapes(op: Op<'_>) -> Result<()> {
    let cx = op.cx;
    let mut types = op.operands().types().chain(op.results().types());
    if types.next().is_none_or(|first| types.all(|ty| ty == first)) {
        return Ok(());
    }
    let has_lanes = |ty: &Type| ty.is_vector(cx) || ty.is_tensor(cx);
    let mut shaped = op.operands().types().filter(has_lanes).peekable();
    let Some(&first) = shaped.peek() else {
        let scalar = op.operands().is_empty() || !op.results().types().any(|ty| has_lanes(&ty));
        ensure!(scalar, op, "has a vector or tensor result, so it needs such an operand");
        return Ok(());
    };
    let same_shape = |ty: Type| match (first.as_vector(cx), ty.as_vector(cx)) {
        (Some(a), Some(b)) => a.shape == b.shape && a.scalable == b.scalable,
        (None, None) => ty.is_tensor(cx) && compatible(first.ranked_shape(cx), ty.ranked_shape(cx)),
        _ => false,
    };
    match shaped.chain(op.results().types()).find(|&ty| ty != first && !same_shape(ty)) {
        Some(ty) => {
            bail!(op, "needs one shape throughout, but has '{}' and '{}'", first.show(cx), ty.show(cx))
        }
        None => Ok(()),
    }
}

fn compatible(a: Option<&[i64]>, b: Option<&[i64]>) -> bool {
    let agree = |(a, b): (&i64, &i64)| a == b || *a < 0 || *b < 0;
    a.zip(b).is_none_or(|(a, b)| a.len() == b.len() && a.iter().zip(b).all(agree))
}
