gpu.module @kernels {
  gpu.func @scale(%in: memref<?xf32>, %out: memref<?xf32>, %factor: f32, %count: index) kernel {
    %decay = arith.constant 0.875 : f32
    %block = gpu.block_id x
    %size = gpu.block_dim x
    %thread = gpu.thread_id x
    %first = arith.muli %block, %size : index
    %index = arith.addi %first, %thread : index
    %inside = arith.cmpi ult, %index, %count : index
    scf.if %inside {
      %old = memref.load %out[%index] : memref<?xf32>
      %value = memref.load %in[%index] : memref<?xf32>
      %scaled = arith.mulf %value, %factor : f32
      %kept = arith.mulf %old, %decay : f32
      %new = arith.addf %kept, %scaled : f32
      memref.store %new, %out[%index] : memref<?xf32>
    }
    gpu.return
  }
}
