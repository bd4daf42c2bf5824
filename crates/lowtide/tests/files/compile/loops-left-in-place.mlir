// lowtide opt %s --finalize-memref-to-llvm --lower-affine --split-input-file
func.func @adds_atomically(%cell: memref<i32>, %count: index, %start: i32) -> i32 {
  %last = affine.for %i = 0 to %count iter_args(%addend = %start) -> i32 {
    %old = memref.generic_atomic_rmw %cell[] : memref<i32> {
    ^bb0(%now: i32):
      %sum = arith.addi %now, %addend : i32
      memref.atomic_yield %sum : i32
    }
    affine.yield %old : i32
  }
  return %last : i32
}

// -----
%size = arith.constant 4 : index
affine.for %i = 0 to 8 {
  %sum = arith.addi %i, %size : index
}
