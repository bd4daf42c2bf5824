//! Groups of mbarriers. Each op but the first names one of a group by its index.

use lowtide_ir::Type;
use lowtide_ir::def::*;

use super::types::{MBARRIERS, PHASE_TOKEN};

ops! {
    CreateMbarriers = "nvgpu.mbarrier.create" {
        results { barriers: One(MBARRIERS) }
        syntax: "{attrs} -> {@mbarrier_group barriers}",
    }

    MbarrierAddress = "nvgpu.mbarrier.get" {
        operands { barriers: One(MBARRIERS), index: One(INDEX) }
        results { address: One(Is("i32 or i64", |_, ty| matches!(ty, Type::I32 | Type::I64))) }
        syntax: "{barriers}[{index}]{attrs} : {@mbarrier_group barriers} -> {type address}",
    }

    InitMbarrier = "nvgpu.mbarrier.init" {
        operands { barriers: One(MBARRIERS), count: One(INDEX), index: One(INDEX), predicate: Maybe(I1) }
        syntax: "{barriers}[{index}], {count}{if predicate}, predicate = {predicate}{end}{attrs} : {@mbarrier_group barriers}",
    }

    Arrive = "nvgpu.mbarrier.arrive" {
        operands { barriers: One(MBARRIERS), index: One(INDEX) }
        results { token: One(PHASE_TOKEN) }
        syntax: "{barriers}[{index}]{attrs} : {@mbarrier_group barriers} -> {type token}",
    }

    ArriveIncomplete = "nvgpu.mbarrier.arrive.nocomplete" {
        operands { barriers: One(MBARRIERS), index: One(INDEX), count: One(INDEX) }
        results { token: One(PHASE_TOKEN) }
        syntax: "{barriers}[{index}], {count}{attrs} : {@mbarrier_group barriers} -> {type token}",
    }

    ArriveExpecting = "nvgpu.mbarrier.arrive.expect_tx" {
        operands { barriers: One(MBARRIERS), bytes: One(INDEX), index: One(INDEX), predicate: Maybe(I1) }
        syntax: "{barriers}[{index}], {bytes}{if predicate}, predicate = {predicate}{end}{attrs} : {@mbarrier_group barriers}",
    }

    TestWait = "nvgpu.mbarrier.test.wait" {
        operands { barriers: One(MBARRIERS), token: One(PHASE_TOKEN), index: One(INDEX) }
        results { done: One(I1) }
        syntax: "{barriers}[{index}], {token}{attrs} : {@mbarrier_group barriers}, {type token}",
    }

    WaitForParity = "nvgpu.mbarrier.try_wait.parity" {
        operands { barriers: One(MBARRIERS), parity: One(I1), ticks: One(INDEX), index: One(INDEX) }
        syntax: "{barriers}[{index}], {parity}, {ticks}{attrs} : {@mbarrier_group barriers}",
    }
}
