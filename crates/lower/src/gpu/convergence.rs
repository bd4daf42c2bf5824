//! Where in a kernel all the lanes of a wave are certain to be active.

use cranelift_entity::EntityRef;
use lowtide_dialects::gpu::{self, Query, SubgroupQuery};
use lowtide_dialects::{affine, func, memref, scf};
use lowtide_ir::{Block, Body, Op, Region, Traits, Value, Values};
use lowtide_targets::{llvm, nvvm};

/// What is known of each value of a function.
pub struct Convergence {
    /// It is the same in all the lanes of a wave.
    is_uniform: Vec<bool>,
    /// All the lanes compute it together.
    is_converged: Vec<bool>,
}

fn may_end_thread(op: Op<'_>) -> bool {
    op.is::<func::Call>()
        || op.is::<func::CallIndirect>()
        || op.is::<llvm::Call>()
        || op.is::<llvm::CallIntrinsic>()
        || op.is::<llvm::InlineAsm>()
        || op.is::<nvvm::InlinePtx>()
        || op.def() == &nvvm::EXIT
}

/// Whether its results are uniform if its operands are.
fn keeps_uniform(op: Op<'_>) -> bool {
    op.has(Traits::CONSTANT | Traits::ELEMENTWISE)
        || op.is::<memref::Dim>()
        || op.is::<affine::Apply>()
        || op.to::<gpu::AxisQuery>().is_some_and(|op| !matches!(op.row(), Query::ThreadId | Query::GlobalId))
        || op.to::<gpu::Subgroup>().is_some_and(|op| *op.row() != SubgroupQuery::LaneId)
}

impl Convergence {
    /// Nothing is known of a function that is no kernel, since any lanes may call it.
    pub fn of(function: Op<'_>) -> Self {
        let count = function.nested().map_or(0, Body::value_count);
        let mut found = Self { is_uniform: vec![false; count], is_converged: vec![false; count] };
        let mut may_exit = false;
        function.walk(&mut |op| may_exit |= may_end_thread(op));
        let entry = function.regions().next().and_then(Region::entry);
        if let Some(entry) = entry.filter(|_| gpu::is_kernel(function) && !may_exit) {
            found.set_uniform(entry.arguments());
            found.visit(entry);
        }
        found
    }

    pub fn is_converged(&self, value: Value<'_>) -> bool {
        self.is_converged.get(value.id.index()) == Some(&true)
    }

    fn set_uniform(&mut self, values: Values<'_>) {
        values.ids.iter().for_each(|value| self.is_uniform[value.index()] = true);
    }

    fn are_uniform(&self, values: Values<'_>) -> bool {
        values.ids.iter().all(|value| self.is_uniform[value.index()])
    }

    /// All the lanes enter `block` together.
    fn visit(&mut self, block: Block<'_>) {
        for op in block.ops() {
            op.results().ids.iter().for_each(|result| self.is_converged[result.index()] = true);
            if keeps_uniform(op) && self.are_uniform(op.operands()) {
                self.set_uniform(op.results());
            }
            // A loop's first values, one for each result, come after its bounds.
            let is_loop = op.is::<scf::For>() || op.is::<affine::For>();
            let is_branch = op.is::<scf::If>() || op.is::<scf::IndexSwitch>() || op.is::<affine::If>();
            let deciding = op.operands().len() - if is_loop { op.results().len() } else { 0 };
            if (is_loop || is_branch) && self.are_uniform(op.operands().slice(..deciding)) {
                for inner in op.regions().filter_map(Region::entry) {
                    self.set_uniform(inner.arguments().slice(..usize::from(is_loop)));
                    self.visit(inner);
                }
            }
        }
    }
}
