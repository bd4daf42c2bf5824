//! `malloc` and `free` in a kernel.

use lowtide::{Argument, Launch, Result, RunOptions, Source};

const FUNCTIONS: &str = "llvm.func @malloc(i64) -> !llvm.ptr\n llvm.func @free(!llvm.ptr)";
const STORE: &str = "llvm.store %t, %p : i32, !llvm.ptr";
const LOAD: &str = "%r = llvm.load %p : !llvm.ptr -> i32\n memref.store %r, %out[%thread] : memref<?xi32>";
const FREE: &str = "llvm.call @free(%p) : (!llvm.ptr) -> ()";

fn run(size: i64, steps: &[&str]) -> Result<[i32; 40]> {
    let text = format!(
        "gpu.module @m {{ {FUNCTIONS}
         gpu.func @k(%out: memref<?xi32>) kernel {{
           %thread = gpu.thread_id x
           %t = arith.index_cast %thread : index to i32
           %size = arith.constant {size} : i64
           %p = llvm.call @malloc(%size) : (i64) -> !llvm.ptr
           {}
           gpu.return
         }} }}",
        steps.join("\n")
    );
    let mut out = [0; 40];
    let launch = Launch::new("k").grid([3, 1, 1]).block([40, 1, 1]);
    lowtide::run(
        &Source::new("k.mlir", text),
        &launch,
        &mut [Argument::from(&mut out[..])],
        &RunOptions::new(),
    )?;
    Ok(out)
}

#[test]
fn each_thread_gets_memory_of_its_own() {
    assert_eq!(run(4, &[STORE, LOAD, FREE]).unwrap(), std::array::from_fn(|thread| thread as i32));
}

#[test]
fn each_misuse_is_found() {
    let inside = "%q = llvm.getelementptr %p[4] : (!llvm.ptr) -> !llvm.ptr, i8";
    for (size, steps, wanted) in [
        (4, &[STORE, FREE, LOAD][..], "use after dealloc: thread (0, 0, 0) of block (0, 0, 0) reads"),
        (4, &[FREE, FREE], "a second time"),
        (8, &[inside, &FREE.replace("%p", "%q")], "no malloc in a kernel gave"),
        (3, &[STORE], "out of bounds"),
        (4, &[LOAD, FREE], "uninitialised read"),
        (1 << 40, &[STORE], "the address 0x0"),
    ] {
        let error = run(size, steps).unwrap_err().to_string();
        assert!(error.contains(wanted), "{error}");
    }
}

/// The first launch leaves a word on the heap. In the second, thread 0 frees it and thread 32 reads it.
#[test]
fn memory_outlasts_its_launch_and_a_free_races() {
    let program = |barrier: &str| {
        let launch = "gpu.launch_func @m::@NAME blocks in (%c1, %c1, %c1) threads in (%THREADS, %c1, %c1)";
        let text = format!(
            r#"module attributes {{gpu.container_module}} {{
             gpu.module @m {{ {FUNCTIONS}
               llvm.mlir.global internal @kept() {{addr_space = 1 : i32}} : !llvm.ptr
               gpu.func @make() kernel {{
                 %size = arith.constant 4 : i64
                 %t = arith.constant 7 : i32
                 %p = llvm.call @malloc(%size) : (i64) -> !llvm.ptr
                 {STORE}
                 %kept = llvm.mlir.addressof @kept : !llvm.ptr<1>
                 llvm.store %p, %kept : !llvm.ptr, !llvm.ptr<1>
                 gpu.return
               }}
               gpu.func @use() kernel {{
                 %thread = gpu.thread_id x
                 %c0 = arith.constant 0 : index
                 %c32 = arith.constant 32 : index
                 %reads = arith.cmpi eq, %thread, %c0 : index
                 %frees = arith.cmpi eq, %thread, %c32 : index
                 %kept = llvm.mlir.addressof @kept : !llvm.ptr<1>
                 %p = llvm.load %kept : !llvm.ptr<1> -> !llvm.ptr
                 scf.if %reads {{
                   %r = llvm.load %p : !llvm.ptr -> i32
                   gpu.printf "%d", %r : i32
                 }}
                 {barrier}
                 scf.if %frees {{ {FREE} }}
                 gpu.return
               }}
             }}
             func.func @main() {{
               %c1 = arith.constant 1 : index
               %c64 = arith.constant 64 : index
               {}
               {}
               return
             }} }}"#,
            launch.replace("NAME", "make").replace("THREADS", "c1"),
            launch.replace("NAME", "use").replace("THREADS", "c64"),
        );
        lowtide::run_main(&Source::new("k.mlir", text), &RunOptions::new())
    };
    assert_eq!(program("gpu.barrier").unwrap(), "7");
    assert!(program("").unwrap_err().to_string().contains("data race"));
}
