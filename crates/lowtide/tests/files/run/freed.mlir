// lowtide run %s
func.func @main() {
  %one = arith.constant 1 : index
  %four = arith.constant 4 : index
  %buffer = gpu.alloc () : memref<4xindex>
  gpu.dealloc %buffer : memref<4xindex>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%x, %y, %z) in (%sx = %four, %sy = %one, %sz = %one) {
    memref.store %x, %buffer[%x] : memref<4xindex>
    gpu.terminator
  }
  vector.print str "not reached"
  return
}
