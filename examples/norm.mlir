// The Euclidean norm of each row of a matrix. Launch one block of any size for each row.
gpu.module @statistics {
  gpu.func @row_norms(%matrix: memref<?x?xf32>, %norms: memref<?xf32>) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %zero = arith.constant 0.0 : f32
    %row = gpu.block_id x
    %thread = gpu.thread_id x
    %threads = gpu.block_dim x
    %length = memref.dim %matrix, %c1 : memref<?x?xf32>

    %share = scf.for %column = %thread to %length step %threads iter_args(%sum = %zero) -> f32 {
      %element = memref.load %matrix[%row, %column] : memref<?x?xf32>
      %larger = math.fma %element, %element, %sum : f32
      scf.yield %larger : f32
    }
    %squares = gpu.all_reduce add %share uniform {} : (f32) -> f32

    %is_first = arith.cmpi eq, %thread, %c0 : index
    scf.if %is_first {
      %norm = math.sqrt %squares : f32
      memref.store %norm, %norms[%row] : memref<?xf32>
    }
    gpu.return
  }
}
