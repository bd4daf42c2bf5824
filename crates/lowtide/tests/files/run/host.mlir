// lowtide run %s
func.func @main() {
  %one = arith.constant 1 : index
  %four = arith.constant 4 : index
  %data = gpu.alloc host_shared () : memref<4xindex>
  %far = gpu.alloc () : memref<4xindex>
  %stream = gpu.wait async
  %done = gpu.launch async [%stream] blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
                                     threads(%x, %y, %z) in (%sx = %four, %sy = %one, %sz = %one) {
    memref.store %x, %data[%x] : memref<4xindex>
    gpu.terminator
  }
  %early = memref.load %data[%one] : memref<4xindex>
  memref.store %early, %far[%one] : memref<4xindex>
  gpu.wait [%done]
  return
}
