// lowtide compile %s --target gfx942 --emit llvm-ir -o -
// lowtide compile %s --target sm_90 --emit llvm-ir -o -
gpu.module @kernels {
  // An AMD grid has fewer than 2^32 threads along an axis. An NVIDIA grid may have more along x, but not along y.
  gpu.func @ids(%out: memref<?xindex>) kernel attributes {known_block_size = array<i32: 128, 2, 1>} {
    %c3 = arith.constant 3 : index
    %x = gpu.global_id x
    %y = gpu.global_id y
    %third = arith.divsi %x, %c3 : index
    %triple = arith.muli %y, %c3 : index
    memref.store %third, %out[%triple] : memref<?xindex>
    gpu.return
  }

  // What the condition says holds only inside it, and a difference that may be negative stays wide.
  gpu.func @guard(%out: memref<?xindex>, %n: index) kernel {
    %c100 = arith.constant 100 : index
    %small = arith.cmpi ult, %n, %c100 : index
    scf.if %small {
      %row = affine.apply affine_map<(i) -> (i floordiv 7)>(%n)
      %below = arith.subi %row, %c100 : index
      memref.store %below, %out[%row] : memref<?xindex>
    } else {
      %other = arith.addi %n, %c100 : index
      memref.store %other, %out[%c100] : memref<?xindex>
    }
    %after = arith.muli %n, %c100 : index
    memref.store %after, %out[%c100] : memref<?xindex>
    gpu.return
  }

  // The first counter fits in 32 bits, the second cannot wrap round, and the third can.
  gpu.func @loops(%out: memref<?xindex>, %n: index) kernel {
    %c1 = arith.constant 1 : index
    %c64 = arith.constant 64 : index
    %c4096 = arith.constant 4096 : index
    %thread = gpu.thread_id x
    scf.for %i = %thread to %c4096 step %c64 {
      memref.store %n, %out[%i] : memref<?xindex>
    }
    scf.for %i = %thread to %n step %c1 {
      memref.store %n, %out[%i] : memref<?xindex>
    }
    scf.for %i = %thread to %n step %c64 {
      memref.store %n, %out[%i] : memref<?xindex>
    }
    gpu.return
  }
}
