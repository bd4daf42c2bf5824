// lowtide compile %s --target gfx942 --emit llvm-opt -o -
// lowtide compile %s --target sm_90 --emit llvm-opt -o -
gpu.module @kernels {
  func.func @up(%value: f32) -> (f32, i1) {
    %two = arith.constant 2 : i32
    %width = arith.constant 23 : i32
    %moved, %valid = gpu.shuffle up %value, %two, %width : f32
    return %moved, %valid : f32, i1
  }

  func.func @in_segments(%value: i64, %lane: i32) -> i64 {
    %width = arith.constant 8 : i32
    %moved, %valid = gpu.shuffle idx %value, %lane, %width : i64
    return %moved : i64
  }
}
