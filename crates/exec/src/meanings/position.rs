//! Where a thread is, for both vendors' registers.

use lowtide_ir::Result;

use super::calls::Call;
use crate::decode::Decoder;
use crate::machine::Step;
use crate::program::Register;

pub type Triple = fn(&Step<'_, '_>, usize) -> [u64; 3];

pub const THREAD: Triple = |step, lane| step.block.grid.thread_ids[step.first_thread + lane];
pub const BLOCK_SIZE: Triple = |step, _| step.block.grid.launch.block;
pub const BLOCK: Triple = |step, _| step.block.position;
pub const GRID_SIZE: Triple = |step, _| step.block.grid.launch.grid;
pub const CLUSTER_SIZE: Triple = |step, _| step.block.grid.cluster;
pub const CLUSTER: Triple =
    |step, _| [0, 1, 2].map(|axis| step.block.position[axis] / step.block.grid.cluster[axis]);
pub const IN_CLUSTER: Triple =
    |step, _| [0, 1, 2].map(|axis| step.block.position[axis] % step.block.grid.cluster[axis]);
pub const CLUSTERS: Triple =
    |step, _| [0, 1, 2].map(|axis| step.block.grid.launch.grid[axis] / step.block.grid.cluster[axis]);

/// The axis ends the name, or else is the argument.
pub fn along_axis(d: &mut Decoder<'_, '_, '_>, call: &Call, triple: Triple) -> Result<Register> {
    let named = ["x", "y", "z"].iter().position(|&axis| axis == call.variant);
    let axis =
        named.or_else(|| call.immediates(d, 0).ok().map(|[axis]| axis as usize)).filter(|&axis| axis < 3);
    let axis = axis.ok_or_else(|| call.unmodelled(d))?;
    Ok(d.per_lane(move |step, lane| triple(step, lane)[axis]))
}
