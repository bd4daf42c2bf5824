// lowtide compile %s --target sm_90 --emit llvm-ir -o -
// lowtide compile %s --target gfx1250 --emit llvm-ir -o -
// lowtide compile %s --target sm_80 --emit llvm-ir -o -
// lowtide compile %s --target gfx942 --emit llvm-ir -o -
gpu.module @barriers {
  gpu.func @named() kernel {
    %two = arith.constant 2 : i32
    %four = arith.constant 4 : i32
    %pair = gpu.initialize_named_barrier %two : i32 -> !gpu.named_barrier
    %quad = gpu.initialize_named_barrier %four : i32 -> !gpu.named_barrier
    gpu.barrier named(%pair : !gpu.named_barrier)
    gpu.barrier named(%quad : !gpu.named_barrier) memfence [#gpu.address_space<workgroup>]
    gpu.return
  }

  gpu.func @scoped() kernel {
    gpu.barrier scope <subgroup>
    gpu.barrier scope <cluster>
    gpu.return
  }
}
