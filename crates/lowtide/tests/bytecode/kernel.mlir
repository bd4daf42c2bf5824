// A kernel with native properties and loose ones. Thread 4 and those after it write past the end.
gpu.module @m {
  gpu.func @squares(%out: memref<4xi32>) kernel {
    %thread = gpu.thread_id x
    %zero = arith.constant 0 : index
    %at = affine.linearize_index disjoint [%zero, %thread] by (1, 64) : index
    %n = arith.index_cast %at : index to i32
    %square = llvm.mul %n, %n overflow<nsw, nuw> : i32
    memref.store %square, %out[%at] : memref<4xi32>
    gpu.return
  }
}
