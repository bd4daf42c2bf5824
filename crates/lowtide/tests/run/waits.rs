//! Waits for asynchronous copies and for other blocks, and waits that never end.

use crate::ordering::{CHIPS, assert_races, outcome};

const POINTERS: &str = "%data_index = memref.extract_aligned_pointer_as_index %data : memref<?xi32> -> index
    %data_number = arith.index_cast %data_index : index to i64
    %global = llvm.inttoptr %data_number : i64 to !llvm.ptr<1>
    %shared_index = memref.extract_aligned_pointer_as_index %shared : memref<256xi32, 3> -> index
    %shared_number = arith.index_cast %shared_index : index to i32
    %first = llvm.inttoptr %shared_number : i32 to !llvm.ptr<3>
    %second = llvm.getelementptr %first[128] : (!llvm.ptr<3>) -> !llvm.ptr<3>, i32
    %from = llvm.getelementptr %global[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32";

/// Reads what the next lane, or the other wave, copied first.
fn reading(copies: &str, apart: u32) -> String {
    format!(
        "{POINTERS}\n{copies}
         %apart = arith.constant {apart} : index
         %other = arith.xori %thread, %apart : index
         %word = memref.load %shared[%other] : memref<256xi32, 3>
         %half = arith.constant 128 : index
         %place = arith.addi %thread, %half : index
         memref.store %word, %data[%place] : memref<?xi32>"
    )
}

#[test]
fn cp_async_needs_a_wait_for_its_group_and_then_a_barrier() {
    let copy = |to: &str| {
        format!(
            "%to_{to} = llvm.getelementptr %{to}[%t] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
             nvvm.cp.async.shared.global %to_{to}, %from, 4, cache = ca : !llvm.ptr<3>, !llvm.ptr<1>
             nvvm.cp.async.commit.group\n"
        )
    };
    let body = |then: &str, apart| reading(&(copy("first") + &copy("second") + then), apart);
    assert!(outcome("sm_80", [1, 64], &body("nvvm.cp.async.wait.group 1", 0)).is_ok());
    assert!(outcome("sm_80", [1, 64], &body("nvvm.cp.async.wait.group 1\n gpu.barrier", 32)).is_ok());
    assert_races("sm_80", [1, 64], &body("nvvm.cp.async.wait.group 2\n gpu.barrier", 0));
    assert_races("sm_80", [1, 64], &body("nvvm.cp.async.wait.group 0", 1));
    assert_races("sm_80", [1, 64], &body("gpu.barrier\n nvvm.cp.async.wait.group 0", 32));
}

#[test]
fn loads_to_lds_get_only_the_waits_that_llvm_adds() {
    let body = |op: &str, then: &str, apart| {
        let copy = |to: &str| {
            format!(
                "%to_{to} = llvm.getelementptr %{to}[%t] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
                 rocdl.{op} %from, %to_{to}, 4, 0, 0 : !llvm.ptr<1>{}\n rocdl.asyncmark\n",
                if op.contains("async") { ", !llvm.ptr<3>" } else { "" }
            )
        };
        reading(&(copy("first") + &copy("second") + then), apart)
    };
    let one_left = "amdgpu.memory_counter_wait load(1)\n rocdl.s.barrier";
    let two_left = "amdgpu.memory_counter_wait load(2)\n rocdl.s.barrier";
    for (op, then, apart, is_sound) in [
        ("load.to.lds", "", 1, true),
        ("load.to.lds", "amdgpu.lds_barrier", 64, true),
        ("load.to.lds", "rocdl.s.barrier", 64, false),
        ("load.to.lds", one_left, 64, true),
        ("load.to.lds", two_left, 64, false),
        ("global.load.async.lds", "", 0, false),
        ("global.load.async.lds", "gpu.barrier", 64, false),
        ("global.load.async.lds", "rocdl.wait.asyncmark 1\n rocdl.s.barrier", 64, true),
        ("global.load.async.lds", "rocdl.wait.asyncmark 2\n rocdl.s.barrier", 64, false),
    ] {
        let found = outcome("gfx950", [1, 128], &body(op, then, apart));
        assert!(
            found.as_ref().map_or_else(|fault| !is_sound && fault.starts_with("data race"), |_| is_sound),
            "{op}, {then}: {found:?}"
        );
    }
}

/// Each block publishes its number, waits for `COUNT` blocks, and reads its neighbour's.
const GRID_BARRIER: &str = "%count = arith.constant COUNT : i32
    scf.if %is_first { memref.store %b, %data[%block] : memref<?xi32> }
    gpu.barrier
    scf.if %is_first {
      %before = memref.atomic_rmw addi %one, %flags[%c0] : (i32, memref<?xi32>) -> i32
      %tries = scf.while (%try = %zero) : (i32) -> i32 {
        %seen = llvm.load %flag atomic acquire {alignment = 4 : i64} : !llvm.ptr -> i32
        %waits = arith.cmpi slt, %seen, %count : i32
        scf.condition(%waits) %try : i32
      } do {
      ^bb0(%try: i32):
        %next = arith.addi %try, STEP : i32
        scf.yield %next : i32
      }
    }
    gpu.barrier
    %other = arith.xori %block, %c1 : index
    %word = memref.load %data[%other] : memref<?xi32>
    %half = arith.constant 128 : index
    %place = arith.addi %block, %half : index
    memref.store %word, %data[%place] : memref<?xi32>";

#[test]
fn blocks_wait_for_later_ones_that_the_chip_can_hold() {
    // A loop that counts its tries cannot be seen to be stuck.
    for (chip, step) in CHIPS.into_iter().zip(["%zero", "%one"]) {
        let data =
            outcome(chip, [20, 96], &GRID_BARRIER.replace("COUNT", "20").replace("STEP", step)).unwrap();
        assert_eq!(data[128..132], [1, 0, 3, 2]);
    }
}

#[test]
fn a_deadlock_says_who_waits_for_what() {
    let body = |count: &str| GRID_BARRIER.replace("COUNT", count).replace("STEP", "%zero");
    let fault = outcome("sm_90", [4, 64], &body("5")).unwrap_err();
    assert_eq!(fault, "deadlock: thread (0, 0, 0) of block (0, 0, 0) waits for %flags[0] to change from 4");

    // The chip holds 2 blocks of this size on each of 84 multiprocessors.
    let fault = outcome("sm_70", [200, 1024], &body("200")).unwrap_err();
    assert!(fault.ends_with("to change from 168"), "{fault}");

    let barrier = "%all = arith.constant 96 : i32\n nvvm.barrier id = %one number_of_threads = %all";
    assert!(
        outcome("sm_90", [1, 64], barrier)
            .unwrap_err()
            .starts_with("deadlock: 64 threads wait for more at this barrier")
    );
}

#[test]
fn a_lock_that_a_call_takes_is_passed_between_nvidias_lanes_but_not_amds() {
    let text = "gpu.module @m {
        func.func @lock(%lock: memref<?xi32>) {
          %c0 = arith.constant 0 : index
          %one = arith.constant 1 : i32
          scf.while : () -> () {
            %held = memref.atomic_rmw assign %one, %lock[%c0] : (i32, memref<?xi32>) -> i32
            %waits = arith.cmpi eq, %held, %one : i32
            scf.condition(%waits)
          } do {
            scf.yield
          }
          return
        }
        gpu.func @k(%state: memref<?xi32>) kernel {
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %zero = arith.constant 0 : i32
          %one = arith.constant 1 : i32
          func.call @lock(%state) : (memref<?xi32>) -> ()
          %count = memref.load %state[%c1] : memref<?xi32>
          %more = arith.addi %count, %one : i32
          memref.store %more, %state[%c1] : memref<?xi32>
          %mine = memref.atomic_rmw assign %zero, %state[%c0] : (i32, memref<?xi32>) -> i32
          gpu.return
        }
      }";
    let run = |chip: &str| {
        let mut state = [0; 2];
        let launch = lowtide::Launch::new("k").grid([2, 1, 1]).block([40, 1, 1]);
        let options = lowtide::RunOptions::new().target(chip.parse().unwrap());
        lowtide::run(&lowtide::Source::new("lock", text), &launch, &mut [(&mut state[..]).into()], &options)
            .map(|_| state[1])
    };
    assert_eq!(run("sm_90").unwrap(), 80);
    assert!(
        run("gfx942").unwrap_err().to_string().contains("the other lanes of its wave cannot run meanwhile")
    );
}
