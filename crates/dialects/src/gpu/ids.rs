//! Where a thread is in its launch, and how large the launch is.

use lowtide_ir::def::*;

enums! {
    Dimension = Spelling::Bare("gpu.dim") => { X "x", Y "y", Z "z" }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Query {
    ThreadId,
    BlockId,
    BlockDim,
    GridDim,
    GlobalId,
    ClusterId,
    /// Clusters in the grid.
    ClusterDim,
    ClusterBlockId,
    /// Blocks in a cluster.
    ClusterDimBlocks,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum SubgroupQuery {
    LaneId,
    SubgroupId,
    NumSubgroups,
    SubgroupSize,
}

ops! {
    /// An id is below `upper_bound`, and a size is at most that.
    AxisQuery: Query = [
        THREAD_ID = "gpu.thread_id", Query::ThreadId;
        BLOCK_ID = "gpu.block_id", Query::BlockId;
        BLOCK_DIM = "gpu.block_dim", Query::BlockDim;
        GRID_DIM = "gpu.grid_dim", Query::GridDim;
        GLOBAL_ID = "gpu.global_id", Query::GlobalId;
        CLUSTER_ID = "gpu.cluster_id", Query::ClusterId;
        CLUSTER_DIM = "gpu.cluster_dim", Query::ClusterDim;
        CLUSTER_BLOCK_ID = "gpu.cluster_block_id", Query::ClusterBlockId;
        CLUSTER_DIM_BLOCKS = "gpu.cluster_dim_blocks", Query::ClusterDimBlocks;
    ] {
        props { dimension: One(Dimension), upper_bound: Maybe(Index) }
        results { result: One(INDEX) }
        syntax: " {dimension}{if upper_bound} upper_bound {upper_bound}{end}{attrs}",
        effects: PURE,
        name_result: |op: AxisQuery<'_>, name: &mut String| {
            name.extend([&op.def().name["gpu.".len()..], "_", op.dimension().word()]);
        },
    }

    Subgroup: SubgroupQuery = [
        LANE_ID = "gpu.lane_id", SubgroupQuery::LaneId, syntax: "{if upper_bound} upper_bound {upper_bound}{end}{attrs}";
        SUBGROUP_ID = "gpu.subgroup_id", SubgroupQuery::SubgroupId;
        NUM_SUBGROUPS = "gpu.num_subgroups", SubgroupQuery::NumSubgroups;
        SUBGROUP_SIZE = "gpu.subgroup_size", SubgroupQuery::SubgroupSize;
    ] {
        props { upper_bound: Maybe(Index) }
        results { result: One(INDEX) }
        syntax: "{if upper_bound} upper_bound {upper_bound}{end}{attrs} : {type result}",
        effects: PURE,
    }
}
