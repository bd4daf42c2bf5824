//! Checks the blocks of an op's regions, and the branches between them.

use crate::def::RegionForm;
use crate::{Block, Op, Result, Traits, bail, ensure};

pub(super) fn check_form(op: Op<'_>) -> Result<()> {
    let defs = op.def().regions;
    for (index, region) in op.regions().enumerate() {
        let def = &defs[index.min(defs.len() - 1)];
        let name = def.name;
        let form = def.form;
        ensure!(form.may_be_empty || !region.is_empty(), op, "needs a block in its region '{name}'");
        ensure!(!form.single_block || !region.has_several_blocks(), op, "allows only one block in '{name}'");
        if form.unordered {
            ensure!(region.arguments().is_empty(), op, "allows no arguments on its region '{name}'");
        } else if !op.is_unregistered() || region.has_several_blocks() {
            region.blocks().try_for_each(|block| check_ending(op, block, form))?;
        }
        let entered_again = region.blocks().flat_map(Block::successors).any(Block::is_entry);
        ensure!(!entered_again, op, "has a branch to the entry block of its region '{name}'");
    }
    Ok(())
}

fn check_ending(op: Op<'_>, block: Block<'_>, form: RegionForm) -> Result<()> {
    let Some(last) = block.last() else { bail!(op, "has an empty block, which needs at least a terminator") };
    if !last.has(Traits::TERMINATOR) && !last.is_unregistered() {
        // If a terminator stands too early, that is the better thing to report.
        match block.ops().find(|op| op.has(Traits::TERMINATOR)) {
            Some(early) => bail!(early, "must be the last op in its block"),
            None => bail!(last, "ends a block, but is not a terminator"),
        }
    }
    // A terminator that belongs to another op says so itself.
    let may_stand_here = last.def().parents.is_empty() || last.def().parents.contains(&op.def().name);
    if let Some(wanted) =
        form.terminator.map(|def| def()).filter(|&wanted| wanted != last.def() && may_stand_here)
    {
        bail!(op, "expects regions to end with '{}', found '{}'", wanted.name, last.name());
    }
    Ok(())
}

pub(super) fn check_branches(op: Op<'_>) -> Result<()> {
    for (index, (block, passed)) in op.branches().enumerate() {
        let found = passed.len();
        let wanted = block.arguments().len();
        ensure!(found == wanted, op, "passes {found} operands to successor #{index}, which takes {wanted}");
        if let Some((found, wanted)) = passed.types().zip(block.arguments().types()).find(|(a, b)| a != b) {
            let found = found.show(op.cx);
            let wanted = wanted.show(op.cx);
            bail!(op, "passes '{found}' to successor #{index}, which takes '{wanted}'");
        }
    }
    Ok(())
}
