// lowtide run %s --kernel bounded --grid 2 --block 5 --arg=zeros:10
// lowtide run %s --kernel ranged --block 9 --arg=100
// lowtide run %s --kernel ranged --block 4 --arg=3
// lowtide run %s --kernel known --block 32
// lowtide run %s --kernel known --block 32 --no-checks
// lowtide run %s --kernel divide --block 2 --arg=-2147483648 --arg=zeros
// lowtide run %s --kernel divide --block 1,1,65 --arg=1 --arg=zeros
// lowtide run %s --kernel divide --block 64,32 --target gfx942 --arg=1 --arg=zeros
// lowtide run %s --kernel divide --grid 1,0 --arg=1 --arg=zeros
// lowtide run %s --kernel divide --shared 70000 --target gfx942 --arg=1 --arg=zeros
// lowtide run %s --kernel endless --grid 9 --block 2 --max-steps 10000
// lowtide run %s --kernel bottomless
// lowtide run %s --kernel unmodelled
gpu.module @promises {
  gpu.func @bounded(%out: memref<?xindex>) kernel {
    %size = gpu.block_dim x upper_bound 4
    %id = gpu.global_id x upper_bound 8
    memref.store %size, %out[%id] : memref<?xindex>
    gpu.return
  }

  gpu.func @known() kernel attributes {known_block_size = array<i32: 64, 1, 1>} {
    gpu.return
  }

  gpu.func @divide(%dividend: i32, %out: memref<2xi32>) kernel {
    %thread = gpu.thread_id x
    %mine = arith.index_cast %thread : index to i32
    %one = arith.constant 1 : i32
    %divisor = arith.subi %mine, %one : i32
    %quotient = arith.divsi %dividend, %divisor : i32
    %rest = arith.remui %quotient, %mine : i32
    memref.store %rest, %out[%thread] : memref<2xi32>
    gpu.return
  }

  gpu.func @endless() kernel {
    cf.br ^again
  ^again:
    cf.br ^again
  }

  func.func private @descend() {
    call @descend() : () -> ()
    return
  }

  gpu.func @bottomless() kernel {
    func.call @descend() : () -> ()
    gpu.return
  }
}

gpu.module @nvidia {
  llvm.func @ranged(%count: i32 {llvm.range = #llvm.constant_range<i32, 0, 100>}) attributes {gpu.kernel} {
    %thread = nvvm.read.ptx.sreg.tid.x range <i32, 0, 8> : i32
    %is_below = llvm.icmp "slt" %thread, %count : i32
    llvm.intr.assume %is_below : i1
    llvm.return
  }

  gpu.func @unmodelled() kernel {
    gpu.printf "so far so good\n"
    %image = llvm.mlir.constant(0 : i64) : i64
    llvm.call_intrinsic "llvm.nvvm.txq.width"(%image) : (i64) -> i32
    gpu.return
  }
}
