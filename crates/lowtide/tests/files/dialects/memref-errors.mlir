// lowtide opt %s --split-input-file --output-split-marker=
func.func @f(%m: memref<4x6xf32>, %i: index) {
  %0 = memref.load %m[%i] : memref<4x6xf32>
  return
}
// -----
func.func @f() {
  %0 = memref.alloc() : memref<?xf32>
  return
}
// -----
func.func @f(%m: memref<4x6xf32>, %i: index) {
  %0 = memref.cast %m : memref<4x6xf32> to memref<?x5xf32>
  return
}
// -----
func.func @f(%m: memref<4x6xf32>, %i: index) {
  %0 = memref.subview %m[1, 0] [2, 2] [1, 1] : memref<4x6xf32> to memref<2x2xf32, strided<[6, 1]>>
  return
}
// -----
func.func @f(%m: memref<4x6xf32>, %i: index) {
  %0 = memref.subview %m[0, 0] [2, 4] [1, 2] : memref<4x6xf32> to memref<2x4xf32, strided<[6, 2]>>
  return
}
// -----
func.func @f(%m: memref<4x6xf32, strided<[8, 1]>>) {
  %0 = memref.collapse_shape %m [[0, 1]] : memref<4x6xf32, strided<[8, 1]>> into memref<24xf32, strided<[1]>>
  return
}
// -----
func.func @f(%m: memref<4x6xf32>, %i: index) {
  %0 = memref.expand_shape %m [[0], [1, 2]] output_shape [4, 2, 2] : memref<4x6xf32> into memref<4x2x2xf32>
  return
}
// -----
func.func @f(%m: memref<4x6xf32>, %i: index) {
  %0 = memref.transpose %m (i, j) -> (j, i) : memref<4x6xf32> to memref<6x4xf32>
  return
}
// -----
func.func @f(%m: memref<4x6xf32>, %i: index, %x: f32) {
  %0 = memref.atomic_rmw addi %x, %m[%i, %i] : (f32, memref<4x6xf32>) -> f32
  return
}
// -----
func.func @f(%m: memref<4x6xf32>, %i: index) {
  %0 = memref.generic_atomic_rmw %m[%i, %i] : memref<4x6xf32> {
  ^bb0(%x: f32):
    memref.store %x, %m[%i, %i] : memref<4x6xf32>
    memref.atomic_yield %x : f32
  }
  return
}
// -----
memref.global @g : memref<2xf32>
func.func @f() {
  %0 = memref.get_global @g : memref<3xf32>
  return
}
