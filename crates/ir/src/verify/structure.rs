//! The checks that make an op safe to read through its view. The parser runs them on every op.

use crate::def::{Arity, Layout, Presence, ValueDef};
use crate::{Op, Result, Type, bail, ensure};

/// Checks the numbers of operands, results, regions and successors, and the kinds of the properties.
pub fn check_structure(op: Op<'_>) -> Result<()> {
    let def = op.def();
    if op.is_unregistered() {
        return Ok(());
    }
    if def.is_segmented() {
        check_segments(op)?;
    } else if def.operand_layout != Layout::Fixed || op.operands().len() != def.operands.len() {
        check_value_count(op, "operand", def.operands, def.operand_layout, op.operands().len())?;
    }
    if def.result_layout != Layout::Fixed || op.results().len() != def.results.len() {
        check_value_count(op, "result", def.results, def.result_layout, op.results().len())?;
    }
    if !def.regions.is_empty() || op.has_regions() {
        let last = def.regions.last().map_or(Arity::One, |region| region.arity);
        check_count(op, "region", def.regions.len(), last, op.regions().len())?;
    }
    if !def.successors.is_empty() || op.successors().len() > 0 {
        let last = def.successors.last().map_or(Arity::One, |successor| successor.arity);
        check_count(op, "successor", def.successors.len(), last, op.successors().len())?;
    }

    for (prop, value) in def.props.iter().zip(op.props()) {
        match *value {
            Some(value) if !(prop.kind.accepts)(op.cx, value) => {
                let label = prop.label;
                let wanted = prop.kind.description;
                bail!(op, "attribute '{label}' must be {wanted}, but is {}", value.show(op.cx));
            }
            None if matches!(prop.presence, Presence::One) => {
                bail!(op, "requires attribute '{}'", prop.label)
            }
            _ => {}
        }
    }
    check_successor_split(op)
}

#[inline]
fn check_value_count(
    op: Op<'_>,
    what: &str,
    groups: &[ValueDef],
    layout: Layout,
    found: usize,
) -> Result<()> {
    let variable = match layout {
        Layout::Variable(group) => groups[usize::from(group)].arity,
        Layout::Paired if found + 2 >= groups.len() && (found + groups.len()).is_multiple_of(2) => {
            return Ok(());
        }
        Layout::Paired => bail!(op, "cannot have {found} {what}s"),
        _ => Arity::One,
    };
    check_count(op, what, groups.len(), variable, found)
}

/// All the groups but one hold exactly one item, and that one has the arity `variable`.
#[inline]
fn check_count(op: Op<'_>, what: &str, groups: usize, variable: Arity, found: usize) -> Result<()> {
    let (bound, wanted) = match variable {
        Arity::One if found != groups => ("", groups),
        Arity::Maybe | Arity::Many if found + 1 < groups => ("at least ", groups - 1),
        Arity::Maybe if found > groups => ("at most ", groups),
        _ => return Ok(()),
    };
    bail!(op, "requires {bound}{wanted} {what}{}, but has {found}", if wanted == 1 { "" } else { "s" })
}

fn check_segments(op: Op<'_>) -> Result<()> {
    let groups = op.def().operands;
    let sizes = op.segments();
    ensure!(sizes.len() == groups.len(), op, "needs {} entries in 'operandSegmentSizes'", groups.len());
    let total = sizes.iter().map(|&size| size as usize).sum::<usize>();
    let found = op.operands().len();
    ensure!(total == found, op, "has {found} operands, but its 'operandSegmentSizes' add up to {total}");
    for (group, &size) in groups.iter().zip(sizes) {
        let fits = size == 1 || group.arity == Arity::Many || (size == 0 && group.arity == Arity::Maybe);
        ensure!(fits, op, "cannot have {size} operands for '{}'", group.name);
    }
    Ok(())
}

fn check_successor_split(op: Op<'_>) -> Result<()> {
    let defs = op.def().successors;
    let Some((def, split)) = defs.last().and_then(|def| Some((def, def.split_by?))) else { return Ok(()) };
    let sizes = op.prop(split).and_then(|sizes| sizes.as_dense_array(op.cx, Type::I32)).unwrap_or_default();
    let fits = sizes.len() == op.successors().len() + 1 - defs.len()
        && sizes.iter().all(|&size| size >= 0)
        && sizes.iter().sum::<i64>() == op.group(def.operands).len() as i64;
    let label = op.def().props[split.index()].label;
    ensure!(fits, op, "has a '{label}' that does not match its successors and their operands");
    Ok(())
}
