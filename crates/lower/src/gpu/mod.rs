//! Rules for the gpu ops of device code, which both vendors share.

pub mod convergence;
mod functions;
pub mod printf;
mod queries;
pub mod reductions;
pub mod shuffles;
mod single_lane;

use lowtide_dialects::gpu;
use lowtide_ir::number::CastOp;
use lowtide_ir::{Result, ValueId};
pub use queries::{KnownSize, read_register};
pub use reductions::subgroup_reduce;

use crate::standard::func::return_values;
use crate::{Lowering, Rule, rules};

pub static GPU: &[Rule] = rules![
    gpu::Printf => printf::printf,
    gpu::Func => functions::func,
    gpu::Return => return_values,
    gpu::DynamicSharedMemory => functions::dynamic_shared_memory,
    gpu::Ballot => ballot,
    gpu::AxisQuery => queries::along_axis,
    gpu::Subgroup => queries::of_wave,
    gpu::Shuffle => shuffles::shuffle,
    gpu::Rotate => shuffles::rotate,
    gpu::SubgroupBroadcast => shuffles::broadcast,
    gpu::AllReduce => reductions::all_reduce,
    gpu::SubgroupReduce => subgroup_reduce,
    gpu::WarpExecuteOnLane0 => single_lane::execute,
];

fn ballot(op: gpu::Ballot<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let predicate = out.value(op.predicate());
    let lanes = (out.target().ballot)(out, predicate);
    Ok(out.cast(CastOp::UnsignedResize, lanes, op.result().ty()))
}
