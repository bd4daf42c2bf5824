// C = A B, in 16 by 16 tiles that go through workgroup memory. The sizes are multiples of 16.
gpu.module @kernels {
  gpu.func @gemm(%a: memref<?x?xf32>, %b: memref<?x?xf32>, %c: memref<?x?xf32>)
      workgroup(%a_tile: memref<16x16xf32, #gpu.address_space<workgroup>>,
                %b_tile: memref<16x16xf32, #gpu.address_space<workgroup>>) kernel {
    %first = arith.constant 0 : index
    %one = arith.constant 1 : index
    %tile = arith.constant 16 : index
    %nothing = arith.constant 0.0 : f32
    %depth = memref.dim %a, %one : memref<?x?xf32>
    %x = gpu.thread_id x
    %y = gpu.thread_id y
    %column = gpu.global_id x
    %row = gpu.global_id y
    %sum = scf.for %start = %first to %depth step %tile iter_args(%before = %nothing) -> f32 {
      %a_column = arith.addi %start, %x : index
      %b_row = arith.addi %start, %y : index
      %from_a = memref.load %a[%row, %a_column] : memref<?x?xf32>
      %from_b = memref.load %b[%b_row, %column] : memref<?x?xf32>
      memref.store %from_a, %a_tile[%y, %x] : memref<16x16xf32, #gpu.address_space<workgroup>>
      memref.store %from_b, %b_tile[%y, %x] : memref<16x16xf32, #gpu.address_space<workgroup>>
      gpu.barrier
      %after = scf.for %k = %first to %tile step %one iter_args(%so_far = %before) -> f32 {
        %left = memref.load %a_tile[%y, %k] : memref<16x16xf32, #gpu.address_space<workgroup>>
        %right = memref.load %b_tile[%k, %x] : memref<16x16xf32, #gpu.address_space<workgroup>>
        %product = arith.mulf %left, %right : f32
        %more = arith.addf %so_far, %product : f32
        scf.yield %more : f32
      }
      gpu.barrier
      scf.yield %after : f32
    }
    memref.store %sum, %c[%row, %column] : memref<?x?xf32>
    gpu.return
  }
}
