// A whole program: it reverses a buffer through workgroup memory, and prints it. Without the barrier it has a race.
!tile = memref<8xindex, #gpu.address_space<workgroup>>

func.func private @printMemrefInd(memref<*xindex>)

func.func @main() {
  %one = arith.constant 1 : index
  %last = arith.constant 7 : index
  %threads = arith.constant 8 : index
  %numbers = gpu.alloc host_shared () : memref<8xindex>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%x, %y, %z) in (%sx = %threads, %sy = %one, %sz = %one) workgroup(%tile: !tile) {
    memref.store %x, %tile[%x] : !tile
    gpu.barrier
    %opposite = arith.subi %last, %x : index
    %number = memref.load %tile[%opposite] : !tile
    memref.store %number, %numbers[%x] : memref<8xindex>
    gpu.terminator
  }
  %any = memref.cast %numbers : memref<8xindex> to memref<*xindex>
  call @printMemrefInd(%any) : (memref<*xindex>) -> ()
  return
}
