// C = A B for row-major f32 matrices of any size.
//
// Launch blocks of 16x16 threads on a grid of ceil(N / 32) x ceil(M / 32). A block computes a 32x32 tile of C,
// and each thread a 2x2 patch of it, from slices of A and B that are staged in workgroup memory.
!matrix = memref<?x?xf32>
!slice = memref<32x32xf32, #gpu.address_space<workgroup>>

#rows_by_depth = affine_map<(m, n, k) -> (m, k)>
#depth_by_columns = affine_map<(m, n, k) -> (k, n)>
#rows_by_columns = affine_map<(m, n, k) -> (m, n)>

gpu.module @linear_algebra {
  gpu.func @gemm(%a: !matrix, %b: !matrix, %c: !matrix) workgroup(%a_slice: !slice, %b_slice: !slice)
      kernel attributes {known_block_size = array<i32: 16, 16, 1>} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %c32 = arith.constant 32 : index
    %padding = arith.constant 0.0 : f32
    %nothing = arith.constant dense<0.0> : vector<2x2xf32>

    %thread_x = gpu.thread_id x
    %thread_y = gpu.thread_id y
    %global_x = gpu.global_id x
    %global_y = gpu.global_id y
    %x = arith.muli %thread_x, %c2 : index
    %y = arith.muli %thread_y, %c2 : index
    %column = arith.muli %global_x, %c2 : index
    %row = arith.muli %global_y, %c2 : index
    %depth = memref.dim %a, %c1 : !matrix

    %patch = scf.for %start = %c0 to %depth step %c32 iter_args(%so_far = %nothing) -> vector<2x2xf32> {
      // A transfer pads what lies past the edge of a matrix, so ragged sizes need no tests.
      %a_column = arith.addi %start, %x : index
      %b_row = arith.addi %start, %y : index
      %from_a = vector.transfer_read %a[%row, %a_column], %padding : !matrix, vector<2x2xf32>
      %from_b = vector.transfer_read %b[%b_row, %column], %padding : !matrix, vector<2x2xf32>
      vector.transfer_write %from_a, %a_slice[%y, %x] {in_bounds = [true, true]} : vector<2x2xf32>, !slice
      vector.transfer_write %from_b, %b_slice[%y, %x] {in_bounds = [true, true]} : vector<2x2xf32>, !slice
      gpu.barrier

      %further = scf.for %k = %c0 to %c32 step %c2 iter_args(%sum = %so_far) -> vector<2x2xf32> {
        %left = vector.transfer_read %a_slice[%y, %k], %padding {in_bounds = [true, true]} : !slice, vector<2x2xf32>
        %right = vector.transfer_read %b_slice[%k, %x], %padding {in_bounds = [true, true]} : !slice, vector<2x2xf32>
        %next = vector.contract {
          indexing_maps = [#rows_by_depth, #depth_by_columns, #rows_by_columns],
          iterator_types = ["parallel", "parallel", "reduction"]
        } %left, %right, %sum : vector<2x2xf32>, vector<2x2xf32> into vector<2x2xf32>
        scf.yield %next : vector<2x2xf32>
      }
      gpu.barrier
      scf.yield %further : vector<2x2xf32>
    }
    vector.transfer_write %patch, %c[%row, %column] : vector<2x2xf32>, !matrix
    gpu.return
  }
}
