//! Which programs have races, and that threads which wait for each other get on, alike on every run.

use lowtide::Argument;

use crate::launch;

pub const CHIPS: [&str; 2] = ["gfx942", "sm_90"];
const START: &str = "%zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %is_first = arith.cmpi eq, %t, %zero : i32
    %flag_index = memref.extract_aligned_pointer_as_index %flags : memref<?xi32> -> index
    %flag_number = arith.index_cast %flag_index : index to i64
    %flag = llvm.inttoptr %flag_number : i64 to !llvm.ptr";

/// Gives `%data` after the run, or else the first fault. `%data`, `%flags` and `%flag` start as zeros.
pub fn outcome(chip: &str, sizes: [u32; 2], body: &str) -> Result<Vec<i32>, String> {
    let mut data = vec![0; 256];
    let mut flags = [0; 4];
    let signature = "(%data: memref<?xi32>, %flags: memref<?xi32>) workgroup(%shared: memref<256xi32, 3>)";
    let outcome = launch(
        chip,
        (signature, &format!("{START}\n{body}")),
        sizes,
        &mut [Argument::from(&mut data[..]), Argument::from(&mut flags[..])],
    );
    outcome.map(|_| data).map_err(|error| error.diagnostics()[0].message().into())
}

#[track_caller]
pub fn assert_races(chip: &str, sizes: [u32; 2], body: &str) {
    let fault = outcome(chip, sizes, body).expect_err(body);
    assert!(fault.starts_with("data race"), "{fault}");
}

/// Thread 1 of each block writes its part. Whichever block arrives last adds them all up.
const LAST_BLOCK: &str = "%is_second = arith.cmpi eq, %t, %one : i32
    scf.if %is_second { memref.store %b, %data[%block] : memref<?xi32> }
    BETWEEN
    scf.if %is_first {
      %before = ARRIVE
      %last = arith.constant 7 : i32
      %is_last = arith.cmpi eq, %before, %last : i32
      scf.if %is_last {
        ACQUIRE
        %parts = vector.load %data[%c0] : memref<?xi32>, vector<8xi32>
        %sum = vector.reduction <add>, %parts : vector<8xi32> into i32
        memref.store %sum, %data[%c0] : memref<?xi32>
      }
    }";

#[test]
fn a_release_and_an_acquire_order_blocks() {
    let ordered = "memref.atomic_rmw addi %one, %flags[%c0] : (i32, memref<?xi32>) -> i32";
    let relaxed = "llvm.atomicrmw add %flag, %one monotonic : !llvm.ptr, i32";
    let body = |between, arrive, acquire| {
        LAST_BLOCK.replace("BETWEEN", between).replace("ARRIVE", arrive).replace("ACQUIRE", acquire)
    };
    let local = "memref.atomic_rmw addi %zero, %flags[%c1] : (i32, memref<?xi32>) -> i32
        %unused = llvm.atomicrmw add %flag, %one syncscope(\"workgroup\") acq_rel : !llvm.ptr, i32";
    let release = "gpu.barrier\n llvm.fence release";
    for chip in CHIPS {
        let total = |body: &str| outcome(chip, [8, 96], body).unwrap()[0];
        assert_eq!(total(&body("gpu.barrier", ordered, "")), 28);
        assert_eq!(total(&body(release, relaxed, "llvm.fence acquire")), 28);
        // As CUDA's own samples write it: the writer fences, and another thread counts.
        assert_eq!(total(&body("llvm.fence seq_cst\n gpu.barrier", relaxed, "llvm.fence seq_cst")), 28);
        assert_races(chip, [8, 96], &body("", ordered, ""));
        assert_races(chip, [8, 96], &body("gpu.barrier", relaxed, "llvm.fence acquire"));
        assert_races(chip, [8, 96], &body(release, relaxed, ""));
        assert_races(chip, [8, 96], &body(release, relaxed, "llvm.fence syncscope(\"workgroup\") acquire"));
        assert_races(chip, [8, 96], &body("gpu.barrier", local, ""));
    }
}

#[test]
fn an_atomic_orders_only_what_depends_on_its_value() {
    let body = |update: &str, test: &str| {
        format!(
            "%seen = memref.load %data[%c0] : memref<?xi32>
             %old = {update}
             %is_later = arith.cmpi eq, {test}, %one : i32
             scf.if %is_later {{ memref.store %one, %data[%c0] : memref<?xi32> }}"
        )
    };
    let count = "memref.atomic_rmw addi %more, %flags[%c0] : (i32, memref<?xi32>) -> i32";
    let body = |update: &str, test| {
        body(update, test).replace("%old =", "%more = arith.addi %seen, %one : i32\n %old =")
    };
    assert!(outcome("sm_90", [2, 1], &body(count, "%old")).is_ok());
    assert_races("sm_90", [2, 1], &body(count, "%b"));
    // A loop of cmpxchg branches on what it read, but only to try again.
    let by_loop = "memref.generic_atomic_rmw %flags[%c0] : memref<?xi32> {
        ^bb0(%value: i32):
          %sum = arith.addi %value, %more : i32
          memref.atomic_yield %sum : i32
        }";
    assert_races("sm_90", [2, 1], &body(by_loop, "%b"));
}

#[test]
fn the_last_block_may_reset_the_counter_that_it_read() {
    let body = "%ticket = llvm.atomicrmw add %flag, %one monotonic : !llvm.ptr, i32
        %last = arith.constant LAST : i32
        %is_last = arith.cmpi eq, %ticket, %last : i32
        scf.if %is_last { llvm.store %zero, %flag : i32, !llvm.ptr }";
    assert!(outcome("sm_90", [4, 2], &body.replace("LAST", "7")).is_ok());
    assert_races("sm_90", [4, 2], &body.replace("LAST", "5"));
}

#[test]
fn lanes_of_one_wave_race_unless_it_synchronises() {
    let body = "memref.store %t, %shared[%thread] : memref<256xi32, 3>
        BETWEEN
        %other = arith.xori %thread, %c1 : index
        %word = memref.load %shared[%other] : memref<256xi32, 3>
        memref.store %word, %data[%thread] : memref<?xi32>";
    for (chip, sync) in [
        ("sm_90", "%all = arith.constant -1 : i32\n nvvm.bar.warp.sync %all : i32"),
        ("gfx942", "rocdl.s.waitcnt 0"),
    ] {
        assert_races(chip, [1, 2], &body.replace("BETWEEN", ""));
        assert_eq!(outcome(chip, [1, 128], &body.replace("BETWEEN", sync)).unwrap()[..4], [1, 0, 3, 2]);
        let across = body
            .replace("BETWEEN", &format!("{sync}\n %far = arith.constant 64 : index"))
            .replace("%thread, %c1", "%thread, %far");
        assert_races(chip, [1, 128], &across);
    }
}

#[test]
fn writes_of_one_value_and_of_neighbouring_bytes_do_not_race() {
    assert_eq!(outcome("gfx942", [5, 70], "memref.store %one, %data[%c0] : memref<?xi32>").unwrap()[0], 1);
    let bytes = "%at = llvm.getelementptr %flag[%b] : (!llvm.ptr, i32) -> !llvm.ptr, i8
        %byte = arith.trunci %b : i32 to i8
        llvm.store %byte, %at : i8, !llvm.ptr";
    assert!(outcome("gfx942", [16, 1], bytes).is_ok());
    assert_races(
        "gfx942",
        [2, 1],
        &format!(
            "{bytes}\n %word = memref.load %flags[%c0] : memref<?xi32>\n memref.store %word, %data[%block] : memref<?xi32>"
        ),
    );
}

#[test]
fn an_atomic_races_with_a_plain_access() {
    let add = "%old = memref.atomic_rmw addi %one, %data[%c0] : (i32, memref<?xi32>) -> i32";
    assert_eq!(outcome("sm_90", [3, 50], add).unwrap()[0], 150);
    let read = "%seen = memref.load %data[%c0] : memref<?xi32>\n memref.store %seen, %shared[%thread] : memref<256xi32, 3>";
    assert_races("sm_90", [1, 64], &format!("{add}\n{read}"));
    assert_races("sm_90", [2, 1], &format!("{add}\n{read}"));
}

#[test]
fn a_lock_is_passed_between_blocks_waves_and_nvidias_lanes() {
    let body = "scf.while : () -> () {
          %held = memref.atomic_rmw assign %one, %flags[%c0] : (i32, memref<?xi32>) -> i32
          %waits = arith.cmpi ne, %held, %zero : i32
          scf.condition(%waits)
        } do {
          scf.yield
        }
        %count = memref.load %data[%c0] : memref<?xi32>
        %more = arith.addi %count, %one : i32
        memref.store %more, %data[%c0] : memref<?xi32>
        %mine = memref.atomic_rmw assign %zero, %flags[%c0] : (i32, memref<?xi32>) -> i32";
    assert_eq!(outcome("sm_90", [3, 40], body).unwrap()[0], 120);
    assert_eq!(outcome("gfx942", [9, 1], body).unwrap()[0], 9);
}

#[test]
fn an_earlier_wave_can_wait_for_a_later_one() {
    let body = "%producer = arith.constant 127 : i32
        %is_producer = arith.cmpi eq, %t, %producer : i32
        scf.if %is_producer {
          memref.store %t, %shared[%c0] : memref<256xi32, 3>
          llvm.store %one, %flag atomic release {alignment = 4 : i64} : i32, !llvm.ptr
        }
        scf.if %is_first {
          scf.while : () -> () {
            %is_set = llvm.load %flag atomic acquire {alignment = 4 : i64} : !llvm.ptr -> i32
            %waits = arith.cmpi eq, %is_set, %zero : i32
            scf.condition(%waits)
          } do {
            scf.yield
          }
          %word = memref.load %shared[%c0] : memref<256xi32, 3>
          memref.store %word, %data[%c0] : memref<?xi32>
        }";
    CHIPS.into_iter().for_each(|chip| assert_eq!(outcome(chip, [1, 128], body).unwrap()[0], 127));
}

#[test]
fn a_barrier_for_some_warps_orders_only_those() {
    let body = "%warp = gpu.subgroup_id : index
        %lane = gpu.lane_id
        %both = arith.constant 64 : i32
        scf.index_switch %warp
        case 0 {
          nvvm.barrier id = %one number_of_threads = %both
          %word = memref.load %shared[%lane] : memref<256xi32, 3>
          memref.store %word, %data[%lane] : memref<?xi32>
          scf.yield
        }
        case 1 {
          memref.store %t, %shared[%lane] : memref<256xi32, 3>
          nvvm.barrier.arrive id = %one number_of_threads = %both
          scf.yield
        }
        default {
          OTHERS
        }";
    assert_eq!(outcome("sm_90", [1, 96], &body.replace("OTHERS", "")).unwrap()[..2], [32, 33]);
    assert_races(
        "sm_90",
        [1, 96],
        &body.replace("OTHERS", "memref.store %t, %shared[%lane] : memref<256xi32, 3>"),
    );
}

#[test]
fn amds_waves_may_meet_at_different_bare_barriers() {
    let body = "%wave = gpu.subgroup_id : index
        %leads = arith.cmpi eq, %wave, %c0 : index
        scf.if %leads { BARRIER }
        amdgpu.lds_barrier
        scf.if %leads {} else { BARRIER }";
    assert!(outcome("gfx942", [1, 128], &body.replace("BARRIER", "rocdl.s.barrier")).is_ok());
    let fault = outcome("gfx942", [1, 128], &body.replace("BARRIER", "amdgpu.lds_barrier")).unwrap_err();
    assert!(fault.starts_with("divergent barrier: only 64 of 128 threads"), "{fault}");
}

#[test]
fn global_atomics_happen_in_the_order_of_the_blocks() {
    // Earlier blocks take longer to get to theirs.
    let body = "%blocks = gpu.grid_dim x
        %later = arith.subi %blocks, %block : index
        %delay = arith.muli %later, %later : index
        scf.for %i = %c0 to %delay step %c1 { memref.store %b, %shared[%c0] : memref<256xi32, 3> }
        %ticket = memref.atomic_rmw addi %one, %flags[%c0] : (i32, memref<?xi32>) -> i32
        memref.store %ticket, %data[%block] : memref<?xi32>";
    assert_eq!(outcome("sm_90", [40, 1], body).unwrap()[..40], (0..40).collect::<Vec<_>>());
}

#[test]
fn a_write_races_with_any_read_since_the_last_barrier() {
    // The last thread overwrites what only the first has read, and that only in the first round.
    let body = |rounds: u32, between: &str| {
        format!(
            "memref.store %t, %shared[%thread] : memref<256xi32, 3>
             gpu.barrier
             %rounds = arith.constant {rounds} : index
             scf.for %round = %c0 to %rounds step %c1 {{
               %place = arith.maxui %thread, %round : index
               %read = memref.load %shared[%place] : memref<256xi32, 3>
               memref.store %read, %data[%thread] : memref<?xi32>
             }}
             {between}
             %last = arith.constant 255 : i32
             %is_last = arith.cmpi eq, %t, %last : i32
             scf.if %is_last {{ memref.store %t, %shared[%c0] : memref<256xi32, 3> }}"
        )
    };
    for (chip, rounds) in [("gfx942", 1), ("sm_90", 200)] {
        assert_races(chip, [1, 256], &body(rounds, ""));
        assert_eq!(outcome(chip, [1, 256], &body(rounds, "gpu.barrier")).unwrap()[0], rounds as i32 - 1);
    }
}

#[test]
fn a_racing_read_counts_only_if_its_value_is_used() {
    // Every thread reads the total, and one of the last block adds to it.
    let body = "%old = memref.load %data[%c0] : memref<?xi32>
        %id = gpu.global_id x
        %grid = gpu.grid_dim x
        %size = gpu.block_dim x
        %threads = arith.muli %grid, %size : index
        %next = arith.addi %id, %c1 : index
        %is_last = arith.cmpi eq, %next, %threads : index
        %keeps = arith.cmpi eq, %id, KEEPER : index
        scf.if %keeps { memref.store %old, %data[%c1] : memref<?xi32> }
        scf.if %is_last {
          %new = arith.addi %old, %one : i32
          memref.store %new, %data[%c0] : memref<?xi32>
        }";
    for (chip, sizes) in
        CHIPS.into_iter().flat_map(|chip| [[1, 8], [1, 256], [9, 64]].map(|sizes| (chip, sizes)))
    {
        assert_eq!(outcome(chip, sizes, &body.replace("KEEPER", "%threads")).unwrap()[0], 1);
        assert_races(chip, sizes, &body.replace("KEEPER", "%c1"));
    }
}

#[test]
fn two_values_race_however_alike_they_are() {
    let body = |value: &str| format!("{value}\n memref.store %value, %data[%c0] : memref<?xi32>");
    let high_bit =
        |id: &str| format!("%far = arith.constant 31 : i32\n %value = arith.shli {id}, %far : i32");
    assert_races("sm_90", [2, 1], &body(&high_bit("%b")));
    assert_races("sm_90", [1, 2], &body(&high_bit("%t")));
}

#[test]
fn a_barrier_of_lds_leaves_global_memory_unordered() {
    let body = "memref.store %t, %data[%thread] : memref<?xi32>
        BETWEEN
        %far = arith.constant 64 : index
        %other = arith.xori %thread, %far : index
        %word = memref.load %data[%other] : memref<?xi32>
        memref.store %word, %shared[%thread] : memref<256xi32, 3>";
    for between in
        ["gpu.barrier", "rocdl.s.waitcnt 0\n rocdl.s.barrier", "llvm.fence release\n amdgpu.lds_barrier"]
    {
        assert!(outcome("gfx942", [1, 128], &body.replace("BETWEEN", between)).is_ok(), "{between}");
    }
    assert_races("gfx942", [1, 128], &body.replace("BETWEEN", "amdgpu.lds_barrier"));
}

#[test]
fn a_barrier_of_lds_orders_the_loads_before_it() {
    let body = "%word = memref.load %data[%thread] : memref<?xi32>
        memref.store %word, %shared[%thread] : memref<256xi32, 3>
        BETWEEN
        %far = arith.constant 64 : index
        %other = arith.xori %thread, %far : index
        memref.store %t, %data[%other] : memref<?xi32>";
    assert_eq!(outcome("gfx942", [1, 128], &body.replace("BETWEEN", "amdgpu.lds_barrier")).unwrap()[0], 64);
    assert_races("gfx942", [1, 128], &body.replace("BETWEEN", ""));
}

#[test]
fn lanes_meet_by_their_masks_even_at_different_instructions() {
    let body = "memref.store %t, %shared[%thread] : memref<256xi32, 3>
        %half = arith.constant 16 : i32
        %is_low = arith.cmpi ult, %t, %half : i32
        %low = arith.constant LOW : i32
        %high = arith.constant HIGH : i32
        scf.if %is_low { nvvm.bar.warp.sync %low : i32 } else { nvvm.bar.warp.sync %high : i32 }
        %by = arith.constant BY : index
        %other = arith.xori %thread, %by : index
        %word = memref.load %shared[%other] : memref<256xi32, 3>
        memref.store %word, %data[%thread] : memref<?xi32>";
    let body = |low, high, by| body.replace("LOW", low).replace("HIGH", high).replace("BY", by);
    assert_eq!(outcome("sm_90", [1, 32], &body("-1", "-1", "16")).unwrap()[0], 16);
    assert_eq!(outcome("sm_90", [1, 32], &body("65535", "-65536", "8")).unwrap()[0], 8);
    assert_races("sm_90", [1, 32], &body("65535", "-65536", "16"));
    let fault = outcome("sm_90", [1, 32], &body("-1", "-65536", "8").replace("-65536 : i32", "-65535 : i32"))
        .unwrap_err();
    assert!(fault.starts_with("divergent wave"), "{fault}");
}
