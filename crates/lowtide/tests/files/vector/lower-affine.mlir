// lowtide opt --lower-affine %s
func.func @blur(%m: memref<8x?xf32>, %n: index) -> f32 {
  affine.for %i = 1 to min affine_map<()[n] -> (n, 8)>()[%n] step 2 {
    affine.if affine_set<(i) : (i - 3 >= 0)>(%i) {
      %row = affine.vector_load %m[%i - 1, 0] : memref<8x?xf32>, vector<4xf32>
      affine.vector_store %row, %m[%i, symbol(%n)] : memref<8x?xf32>, vector<4xf32>
    }
  }
  %most = affine.parallel (%i) = (0) to (8) reduce ("maximumf") -> f32 {
    affine.prefetch %m[%i, 1], read, locality<1>, data : memref<8x?xf32>
    %x = affine.load %m[%i, 0] : memref<8x?xf32>
    affine.yield %x : f32
  }
  return %most : f32
}
