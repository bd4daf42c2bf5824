//! Rules for branches, and for assertions in host code.

use lowtide_dialects::cf;
use lowtide_ir::{BlockId, Result};
use lowtide_targets::llvm;

use super::scf::keep_loop_annotation;
use crate::{Lowering, Rule, rules};

pub static CF: &[Rule] =
    rules![cf::Branch => branch, cf::CondBranch => cond_branch, cf::Switch => switch, cf::Assert => assert];

fn branch(op: cf::Branch<'_>, out: &mut Lowering<'_>) -> Result<()> {
    let passed = out.values(op.passed());
    let new = out.branch(out.successor(op.target()), &passed);
    keep_loop_annotation(*op, new, out);
    Ok(())
}

fn cond_branch(op: cf::CondBranch<'_>, out: &mut Lowering<'_>) -> Result<()> {
    let condition = out.value(op.condition());
    let [if_true, if_false] = [op.true_operands(), op.false_operands()].map(|passed| out.values(passed));
    let new = out.branch_if(
        condition,
        (out.successor(op.if_true()), &if_true),
        (out.successor(op.if_false()), &if_false),
    );
    out.body.set_prop(new, llvm::CondBr::SLOT.weights, op.prop(cf::CondBranch::SLOT.weights));
    keep_loop_annotation(*op, new, out);
    Ok(())
}

fn switch(op: cf::Switch<'_>, out: &mut Lowering<'_>) -> Result<()> {
    let flag = out.value(op.flag());
    let edges: Vec<_> =
        op.branches().map(|(block, passed)| (out.successor(block), out.values(passed))).collect();
    let edges: Vec<_> = edges.iter().map(|(block, passed)| (*block, &passed[..])).collect();
    let element = out.type_of(flag);
    let values = op
        .prop(cf::Switch::SLOT.case_values)
        .map(|values| crate::emit::with_element_type(op.cx, values, element));
    out.switch(flag, edges[0], values, &edges[1..]);
    Ok(())
}

fn assert(op: cf::Assert<'_>, out: &mut Lowering<'_>) -> Result<()> {
    on_failure(op, out, |out, _| {
        let message = out.c_string(b"assert_msg_", &op.cx[op.message()], 0);
        out.call_external("puts", &[message], None)?;
        out.call_external("abort", &[], None)?;
        out.op(llvm::Unreachable::def()).emit();
        Ok(())
    })
}

/// Has `fail` fill the block that a failed assertion goes to. It is given the block that follows.
pub fn on_failure(
    op: cf::Assert<'_>,
    out: &mut Lowering<'_>,
    fail: impl FnOnce(&mut Lowering<'_>, BlockId) -> Result<()>,
) -> Result<()> {
    let condition = out.value(op.condition());
    let failed = out.new_block(&[]);
    let after = out.new_block(&[]);
    out.branch_if(condition, (after, &[]), (failed, &[]));
    out.start(failed);
    fail(out, after)?;
    out.start(after);
    Ok(())
}
