// lowtide run %s
// Only the first half is set. Copying all of it is harmless, and printing the rest is not.
func.func @main() {
  %one = arith.constant 1 : index
  %two = arith.constant 2 : index
  %device = gpu.alloc () : memref<4xindex>
  %host = memref.alloc() : memref<4xindex>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%x, %y, %z) in (%sx = %two, %sy = %one, %sz = %one) {
    memref.store %x, %device[%x] : memref<4xindex>
    gpu.terminator
  }
  gpu.memcpy %host, %device : memref<4xindex>, memref<4xindex>
  %set = memref.load %host[%one] : memref<4xindex>
  vector.print %set : index
  %unset = memref.load %host[%two] : memref<4xindex>
  vector.print %unset : index
  return
}
