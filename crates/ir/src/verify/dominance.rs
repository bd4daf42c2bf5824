//! Checks that every value in a body is defined before it is used.

use cranelift_entity::EntityRef;

use crate::{Block, Body, Cfg, Op, Result, Values};

pub(super) fn check(owner: Op<'_>, body: &Body) -> Result<()> {
    Visible(vec![false; body.value_count()]).check_regions(owner)
}

/// For each value, whether it may be used at the point that the walk has reached.
struct Visible(Vec<bool>);

impl Visible {
    fn check_regions(&mut self, op: Op<'_>) -> Result<()> {
        let unordered = op.is_unregistered() || op.def().regions.iter().any(|region| region.form.unordered);
        for region in op.regions() {
            if region.has_several_blocks() {
                for (block, entering) in Cfg::new(region).walk_dominator_tree() {
                    if entering { self.check_block(block)? } else { self.set_block(block, false) }
                }
            } else if let Some(block) = region.entry() {
                if unordered {
                    self.set_block(block, true);
                }
                self.check_block(block)?;
                self.set_block(block, false);
            }
        }
        Ok(())
    }

    fn check_block(&mut self, block: Block<'_>) -> Result<()> {
        self.set(block.arguments(), true);
        for op in block.ops() {
            if let Some(index) = op.operands().ids.iter().position(|operand| !self.0[operand.index()]) {
                let error = op.loc().error(format_args!("operand #{index} does not dominate this use"));
                return Err(match op.operands().at(index).defining_op() {
                    Some(definition) => error.note_at(definition.loc(), "operand defined here"),
                    None => error,
                });
            }
            if op.has_regions() && op.nested().is_none() {
                self.check_regions(op)?;
            }
            self.set(op.results(), true);
        }
        Ok(())
    }

    fn set_block(&mut self, block: Block<'_>, visible: bool) {
        self.set(block.arguments(), visible);
        block.ops().for_each(|op| self.set(op.results(), visible));
    }

    fn set(&mut self, values: Values<'_>, visible: bool) {
        values.ids.iter().for_each(|value| self.0[value.index()] = visible);
    }
}
