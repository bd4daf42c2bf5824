// C = A * B in tiles of 16 by 16, for sizes that are multiples of 16. It has no vectors, so that upstream
// needs few passes for it.
!matrix = memref<?x?xf32>
!tile = memref<16x16xf32, #gpu.address_space<workgroup>>
gpu.module @kernels {
  gpu.func @product(%a: !matrix, %b: !matrix, %c: !matrix) workgroup(%left: !tile, %right: !tile) kernel
      attributes {known_block_size = array<i32: 16, 16, 1>} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c16 = arith.constant 16 : index
    %zero = arith.constant 0.0 : f32
    %x = gpu.thread_id x
    %y = gpu.thread_id y
    %column = gpu.global_id x
    %row = gpu.global_id y
    %depth = memref.dim %a, %c1 : !matrix
    %total = scf.for %start = %c0 to %depth step %c16 iter_args(%so_far = %zero) -> f32 {
      %a_column = arith.addi %start, %x : index
      %b_row = arith.addi %start, %y : index
      %from_a = memref.load %a[%row, %a_column] : !matrix
      %from_b = memref.load %b[%b_row, %column] : !matrix
      memref.store %from_a, %left[%y, %x] : !tile
      memref.store %from_b, %right[%y, %x] : !tile
      gpu.barrier
      %with_tile = scf.for %k = %c0 to %c16 step %c1 iter_args(%sum = %so_far) -> f32 {
        %l = memref.load %left[%y, %k] : !tile
        %r = memref.load %right[%k, %x] : !tile
        %term = arith.mulf %l, %r : f32
        %next = arith.addf %sum, %term : f32
        scf.yield %next : f32
      }
      gpu.barrier
      scf.yield %with_tile : f32
    }
    memref.store %total, %c[%row, %column] : !matrix
    gpu.return
  }
}
