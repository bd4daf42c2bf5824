// lowtide opt --convert-vector-to-llvm --convert-func-to-llvm --reconcile-unrealized-casts --canonicalize %s
func.func @neutral_values(%row: vector<4xf32>, %mask: vector<4xi1>) -> f32 {
  %sum = vector.mask %mask { vector.reduction <add>, %row : vector<4xf32> into f32 } : vector<4xi1> -> f32
  %most = vector.mask %mask {
    vector.reduction <maximumf>, %row, %sum fastmath<ninf, nsz> : vector<4xf32> into f32
  } : vector<4xi1> -> f32
  return %most : f32
}

// An element takes a whole byte in memory, however narrow it is.
func.func @narrow_elements(%m: memref<?xi4>, %i: index, %mask: vector<4xi1>) {
  %row = vector.load %m[%i] : memref<?xi4>, vector<4xi4>
  vector.maskedstore %m[%i], %mask, %row : memref<?xi4>, vector<4xi1>, vector<4xi4>
  return
}

func.func @scattered(%m: memref<8xf32, strided<[2]>>, %i: index, %at: vector<2xi32>, %mask: vector<2xi1>, %old: vector<2xf32>) {
  %row = vector.gather %m[%i][%at], %mask, %old
      : memref<8xf32, strided<[2]>>, vector<2xi32>, vector<2xi1>, vector<2xf32> into vector<2xf32>
  vector.print %row : vector<2xf32>
  return
}
