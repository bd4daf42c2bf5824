// lowtide run %s
// The host cuts the tiles, and the second hangs over the edge of the matrix.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c6 = arith.constant 6 : index
  %one = arith.constant 1.0 : f32
  %m = gpu.alloc () : memref<8x6xf32>
  scf.for %left = %c0 to %c6 step %c4 {
    %tile = memref.subview %m[0, %left] [4, 4] [1, 1] : memref<8x6xf32> to memref<4x4xf32, strided<[6, 1], offset: ?>>
    %row = memref.subview %tile[2, 0] [1, 4] [1, 1] : memref<4x4xf32, strided<[6, 1], offset: ?>> to memref<4xf32, strided<[1], offset: ?>>
    gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%tx, %ty, %tz) in (%sx = %c4, %sy = %c1, %sz = %c1) {
      memref.store %one, %row[%tx] : memref<4xf32, strided<[1], offset: ?>>
      gpu.terminator
    }
  }
  return
}
