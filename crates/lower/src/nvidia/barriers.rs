//! `gpu.barrier` with a scope or a name. Every barrier of PTX orders all memory.

use lowtide_dialects::gpu::{self, BarrierScope};
use lowtide_ir::number::IntOp;
use lowtide_ir::{Context, Op, Result, Type, ValueId, ensure};
use lowtide_targets::chips::Features;
use lowtide_targets::{llvm, nvvm};

use super::warp::LANES;
use crate::{Lowering, Rule, rules};

pub static RULES: &[Rule] = rules![gpu::Barrier => barrier, gpu::InitializeNamedBarrier => initialize];

/// A block has this many barriers, and the first is that of `gpu.barrier`.
const BARRIERS: usize = 16;

/// A named barrier is its number and its count of threads.
pub fn convert_type(cx: &Context, ty: Type) -> Option<Type> {
    (ty == gpu::named_barrier_type(cx)).then(|| llvm::structure(cx, &[Type::I32; 2]))
}

fn barrier(op: gpu::Barrier<'_>, out: &mut Lowering<'_>) -> Result<()> {
    match (op.named(), op.scope()) {
        (Some(named), _) => {
            let named = out.value(named);
            let [id, threads] = [0, 1].map(|member| out.extract(named, &[member]));
            out.op(nvvm::Barrier::def()).operand(id).operand(threads).emit();
        }
        (None, BarrierScope::Subgroup) => {
            let all = out.i32(-1);
            out.op(nvvm::WarpBarrier::def()).operand(all).emit();
        }
        (None, BarrierScope::Workgroup) => (out.target().barrier)(out),
        (None, BarrierScope::Cluster) => {
            out.require(*op, Features::SM_90)?;
            out.op(&nvvm::CLUSTER_ARRIVE).emit();
            out.op(&nvvm::CLUSTER_WAIT).emit();
        }
    }
    Ok(())
}

fn initialize(op: gpu::InitializeNamedBarrier<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    ensure!(gpu::is_kernel(out.owner), op, "must be in a kernel, which numbers its barriers");
    let mut barriers: Vec<Op<'_>> = Vec::new();
    out.owner.walk(&mut |other| barriers.extend(Some(other).filter(|other| other.def() == op.def())));
    ensure!(
        barriers.len() < BARRIERS,
        op,
        "is one of more named barriers than the limit of {}",
        BARRIERS - 1
    );
    let id = out.i32(1 + barriers.iter().take_while(|other| other.id != op.id).count() as i64);
    let members = out.value(op.members());
    let threads = out.int_op_by(IntOp::Mul, members, LANES);
    let ty = out.convert_type(op.barrier().ty())?;
    Ok(out.aggregate(ty, &[id, threads]))
}
