// lowtide run %s --kernel early_exit --block 40
// lowtide run %s --kernel uneven_loop --target gfx942 --grid 2 --block 4,2
// lowtide run %s --kernel shifted --target gfx1100 --grid 3 --block 64 --arg=zeros:192
gpu.module @barriers {
  gpu.func @early_exit() kernel {
    %thread = gpu.thread_id x
    %count = arith.constant 35 : index
    %is_spare = arith.cmpi uge, %thread, %count : index
    cf.cond_br %is_spare, ^leave, ^work
  ^work:
    gpu.barrier
    gpu.return
  ^leave:
    gpu.return
  }

  gpu.func @uneven_loop() kernel {
    %zero = arith.constant 0 : index
    %one = arith.constant 1 : index
    %row = gpu.thread_id y
    scf.for %turn = %zero to %row step %one {
      gpu.barrier
    }
    gpu.barrier
    gpu.return
  }

  // A barrier orders the threads of one block only.
  gpu.func @shifted(%data: memref<?xindex>) kernel {
    %one = arith.constant 1 : index
    %id = gpu.global_id x
    %left = arith.maxui %id, %one : index
    %before = arith.subi %left, %one : index
    %value = memref.load %data[%before] : memref<?xindex>
    gpu.barrier
    memref.store %value, %data[%id] : memref<?xindex>
    gpu.return
  }
}
