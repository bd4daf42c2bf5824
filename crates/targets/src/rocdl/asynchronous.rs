//! Marks that divide a wave's asynchronous copies into groups, and the wait for a group.

use lowtide_ir::OpDef;
use lowtide_ir::def::*;

use super::memory::*;
use crate::intrinsic::call;

flags! {
    /// The kinds of asynchronous copy. Each has its own sequence of marks, and completes in order.
    Stages = Spelling::Bare("rocdl.async_stages"), "|" => {
        ALL "all" = 31, TENSOR "tensor" = 1, LOAD "global_load_async_to_lds" = 2,
        MULTICAST "global_load_async_to_lds_mcast" = 4, STORE "global_store_async_from_lds" = 8,
        BUFFER "buffer_global_load" = 16,
    }
}

ops! {
    /// Ends a group of copies.
    AsyncMark = "rocdl.asyncmark" {
        props { stages: Implied(Stages, Stages::ALL) }
        syntax: "{if stages} stages = {stages}{end}{attrs}",
        later: &[Later::New],
        row: &call("()").after_llvm_22(),
    }

    /// Waits for all groups but the last `count`.
    WaitAsyncMark = "rocdl.wait.asyncmark" {
        props { count: One(Int16), stages: Implied(Stages, Stages::ALL) }
        syntax: "{count}{if stages} stages = {stages}{end}{attrs}",
        later: &[Later::New],
        row: &call("(count=i16)").after_llvm_22(),
    }
}

/// The kind of asynchronous copy that an op is, if it is one.
pub fn async_stage(def: &OpDef) -> Option<Stages> {
    static MEMBERS: [(Stages, &[&OpDef]); 5] = [
        (Stages::BUFFER, &[&LOAD_ASYNC_TO_LDS, &GLOBAL_LOAD_ASYNC_LDS, &BUFFER_LOAD_ASYNC_LDS]),
        (Stages::TENSOR, <TensorMove<'static> as View>::DEFS),
        (
            Stages::LOAD,
            &[&GLOBAL_LOAD_ASYNC_B8, &GLOBAL_LOAD_ASYNC_B32, &GLOBAL_LOAD_ASYNC_B64, &GLOBAL_LOAD_ASYNC_B128],
        ),
        (
            Stages::MULTICAST,
            &[
                &CLUSTER_LOAD_ASYNC_B8,
                &CLUSTER_LOAD_ASYNC_B32,
                &CLUSTER_LOAD_ASYNC_B64,
                &CLUSTER_LOAD_ASYNC_B128,
            ],
        ),
        (
            Stages::STORE,
            &[
                &GLOBAL_STORE_ASYNC_B8,
                &GLOBAL_STORE_ASYNC_B32,
                &GLOBAL_STORE_ASYNC_B64,
                &GLOBAL_STORE_ASYNC_B128,
            ],
        ),
    ];
    MEMBERS.iter().find(|(_, defs)| defs.contains(&def)).map(|(stage, _)| *stage)
}
