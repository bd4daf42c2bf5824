//! What is done with the values of the old body. Each table is made when a rule first asks.

use std::cell::OnceCell;

use cranelift_entity::EntityRef;
use lowtide_dialects::memref;
use lowtide_ir::{Op, Traits, Value};

use super::Lowering;
use crate::gpu::convergence::Convergence;

#[derive(Default)]
pub(super) struct Uses {
    used: OnceCell<Vec<bool>>,
    forwarded: OnceCell<Vec<bool>>,
    only_viewed: OnceCell<Vec<bool>>,
    convergence: OnceCell<Convergence>,
}

fn all_ops(member: Value<'_>) -> impl Iterator<Item = Op<'_>> {
    member.body.linked_ops().map(move |op| member.body.op(member.cx, op))
}

impl Lowering<'_> {
    pub fn is_used(&self, old: Value<'_>) -> bool {
        let find = || {
            let mut used = vec![false; old.body.value_count()];
            all_ops(old).flat_map(|op| op.operands().ids).for_each(|operand| used[operand.index()] = true);
            used
        };
        self.uses.used.get_or_init(find)[old.id.index()]
    }

    /// Whether all the lanes of a wave are certain to compute a value together.
    pub fn is_converged(&self, old: Value<'_>) -> bool {
        self.owner.nested().is_some_and(|body| std::ptr::eq(body, old.body))
            && self.uses.convergence.get_or_init(|| Convergence::of(self.owner)).is_converged(old)
    }

    /// Whether nothing but `memref.view` uses a memref.
    pub fn is_only_viewed(&self, memref: Value<'_>) -> bool {
        let find = || {
            let mut only_viewed = vec![true; memref.body.value_count()];
            let others = all_ops(memref).filter(|op| !op.is::<memref::ViewBytes>());
            others.flat_map(|op| op.operands().ids).for_each(|operand| only_viewed[operand.index()] = false);
            only_viewed
        };
        self.uses.only_viewed.get_or_init(find)[memref.id.index()]
    }

    /// Whether a terminator hands on a memref, or one that is made from it.
    pub fn is_forwarded(&self, memref: Value<'_>) -> bool {
        let find = || {
            let mut forwarded = vec![false; memref.body.value_count()];
            let mut pending: Vec<_> = all_ops(memref).filter(|op| op.has(Traits::TERMINATOR)).collect();
            while let Some(op) = pending.pop() {
                for operand in op.operands().iter().filter(|operand| operand.ty().is_memref(op.cx)) {
                    if !std::mem::replace(&mut forwarded[operand.id.index()], true) {
                        pending.extend(operand.defining_op());
                    }
                }
            }
            forwarded
        };
        self.uses.forwarded.get_or_init(find)[memref.id.index()]
    }
}
