//! The whole pipelines that front ends run, from a program with host code and kernels to the host's LLVM IR.

mod common;

/// The kernel is already outlined, and takes only static shapes, so that it suits bare pointers.
const OUTLINED: &str = r#"
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @scale(%values: memref<256xf32>, %factor: f32) kernel {
      %first = gpu.thread_id x
      %step = gpu.block_dim x
      %count = arith.constant 256 : index
      scf.for %i = %first to %count step %step {
        %old = memref.load %values[%i] : memref<256xf32>
        %new = arith.mulf %old, %factor : f32
        memref.store %new, %values[%i] : memref<256xf32>
      }
      gpu.return
    }
  }
  func.func @main(%host: memref<256xf32>, %factor: f32, %turns: index) {
    %c1 = arith.constant 1 : index
    %c64 = arith.constant 64 : index
    %device = gpu.alloc () : memref<256xf32>
    gpu.memcpy %device, %host : memref<256xf32>, memref<256xf32>
    scf.for %turn = %c1 to %turns step %c1 {
      gpu.launch_func @kernels::@scale blocks in (%c1, %c1, %c1) threads in (%c64, %c1, %c1)
          args(%device : memref<256xf32>, %factor : f32)
    }
    gpu.memcpy %host, %device : memref<256xf32>, memref<256xf32>
    gpu.dealloc %device : memref<256xf32>
    return
  }
}"#;

const INLINE_LAUNCH: &str = r#"
func.func private @affine(%x: vector<4xf32>) -> vector<4xf32> {
  %square = arith.mulf %x, %x fastmath<contract> : vector<4xf32>
  %sum = arith.addf %square, %x fastmath<contract> : vector<4xf32>
  return %sum : vector<4xf32>
}
func.func @main(%rows: memref<?x4xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %count = memref.dim %rows, %c0 : memref<?x4xf32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %count, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %at = affine.apply affine_map<(block, thread) -> (block + thread)>(%bx, %tx)
    %row = memref.subview %rows[%at, 0] [1, 4] [1, 1] : memref<?x4xf32> to memref<4xf32, strided<[1], offset: ?>>
    %padding = arith.constant 0.0 : f32
    %old = vector.transfer_read %row[%c0], %padding : memref<4xf32, strided<[1], offset: ?>>, vector<4xf32>
    %new = func.call @affine(%old) : (vector<4xf32>) -> vector<4xf32>
    vector.transfer_write %new, %row[%c0] : vector<4xf32>, memref<4xf32, strided<[1], offset: ?>>
    gpu.terminator
  }
  return
}"#;

fn lowtide(words: &[&str], input: &str) -> String {
    common::succeed(common::LOWTIDE, words, input)
}

#[track_caller]
fn assert_holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "there is no '{part}' in\n{text}");
    }
}

/// Translation refuses whatever a pipeline has left unconverted.
#[track_caller]
fn assert_launches(lowered: &str, also: &[&str]) {
    let host = lowtide(&["translate", "--mlir-to-llvmir"], lowered);
    assert_holds(
        &host,
        &["define void @main(", "call ptr @mgpuModuleGetFunction(", "call void @mgpuLaunchKernel("],
    );
    assert_holds(&host, also);
}

#[test]
fn the_nvvm_pipeline_embeds_ptx_for_the_chip() {
    let pipeline = "--gpu-lower-to-nvvm-pipeline=cubin-chip=sm_80 cubin-format=isa opt-level=3";
    assert_launches(&lowtide(&["opt", pipeline], INLINE_LAUNCH), &[".target sm_80", ".entry main_kernel("]);
    assert_launches(&lowtide(&["opt", pipeline], OUTLINED), &[".entry scale(", "call void @mgpuMemcpy("]);
}

#[test]
fn the_rocdl_pipeline_embeds_a_code_object_for_the_chip() {
    let lowered = lowtide(&["opt", "--gpu-lower-to-rocdl-pipeline=chip=gfx1100"], INLINE_LAUNCH);
    assert_launches(&lowered, &["\\7FELF", "gfx1100", "main_kernel.kd"]);
}

#[test]
fn a_pipeline_passes_bare_pointers_on_both_sides() {
    let pipeline = "--gpu-lower-to-nvvm-pipeline=cubin-format=isa kernel-bare-ptr-calling-convention";
    let lowered = lowtide(&["opt", pipeline], OUTLINED);
    let arguments = lowered.split(" args(").nth(1).and_then(|rest| rest.split(')').next()).unwrap();
    assert_eq!(arguments.split(", ").count(), 2, "{arguments}");
    assert!(lowered.contains("scale_param_1") && !lowered.contains("scale_param_2"));
}

#[test]
fn a_front_ends_pipeline_for_amd_runs_as_written() {
    let pipeline = "builtin.module(canonicalize, gpu.module(convert-scf-to-cf, cse, \
        convert-gpu-to-rocdl{chipset=gfx942 index-bitwidth=0 runtime=HIP use-bare-ptr-memref-call-conv=true}), \
        rocdl-attach-target{chip=gfx942 O=2 abi=600}, convert-scf-to-cf, convert-cf-to-llvm, \
        gpu-to-llvm{use-bare-pointers-for-host=true use-bare-pointers-for-kernels=true}, convert-vector-to-llvm, \
        convert-arith-to-llvm, convert-func-to-llvm, reconcile-unrealized-casts, gpu-module-to-binary{format=fatbin})";
    let lowered = lowtide(&["opt", "--pass-pipeline", pipeline], OUTLINED);
    assert_launches(&lowered, &["define void @main(ptr %0, float %1, i64 %2)", "\\7FELF", "scale.kd"]);
}

#[test]
fn a_front_ends_pipeline_for_nvidia_runs_as_written() {
    let pipeline = "builtin.module(inline, gpu-kernel-outlining, convert-vector-to-scf, convert-scf-to-cf, \
        convert-nvvm-to-llvm, convert-func-to-llvm, expand-strided-metadata, lower-affine, math-uplift-to-fma, \
        gpu.module(convert-gpu-to-nvvm{index-bitwidth=64}), convert-arith-to-llvm, convert-index-to-llvm, \
        canonicalize, cse, reconcile-unrealized-casts, gpu-to-llvm)";
    let lowered = lowtide(&["opt", "--pass-pipeline", pipeline], INLINE_LAUNCH);
    assert_holds(&lowered, &["llvm.call @__nv_fmaf(", "nvvm.read.ptx.sreg.ctaid.x", "gpu.launch_func"]);
    // The pipeline ends before its last casts cancel, and leaves the binary to its caller.
    let rest = ["opt", "--reconcile-unrealized-casts"];
    let finished = lowtide(&rest, &lowered);
    for dialect in ["arith.", "memref.", "vector.", "scf.", " cf.", "affine.", "unrealized_conversion_cast"] {
        assert!(!finished.contains(dialect), "'{dialect}' is left in\n{finished}");
    }
}

#[test]
fn nested_pipelines_give_the_same_text_on_one_thread() {
    let function = |n: usize| {
        format!(
            "func.func @f{n}(%x: i32) -> i32 {{\n %c = arith.constant {n} : i32\n %a = arith.muli %c, %x : i32\n\
             %b = arith.muli %x, %c : i32\n %sum = arith.addi %a, %b : i32\n return %sum : i32\n}}\n"
        )
    };
    // Enough ops for threads to be started.
    let program: String = (0..2000).map(function).collect();
    let pipeline = "--pass-pipeline=builtin.module(func.func(cse,canonicalize))";
    let threaded = lowtide(&["opt", pipeline], &program);
    assert_eq!(threaded.matches("arith.muli").count(), 1998, "the products by 0 and by 1 fold away");
    assert_eq!(threaded, lowtide(&["opt", pipeline, "--mlir-disable-threading"], &program));
}
