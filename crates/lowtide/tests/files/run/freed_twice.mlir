// lowtide run %s
func.func @main() {
  %buffer = memref.alloc() : memref<4xf32>
  memref.dealloc %buffer : memref<4xf32>
  memref.dealloc %buffer : memref<4xf32>
  return
}
