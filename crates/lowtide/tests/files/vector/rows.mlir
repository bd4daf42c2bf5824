// lowtide opt --convert-vector-to-scf --lower-vector-multi-reduction %s
func.func @transfers(%m: memref<?x8xf32>, %i: index, %pad: f32, %mask: vector<2x4xi1>) {
  %tile = vector.transfer_read %m[%i, %i], %pad {in_bounds = [false, true]} : memref<?x8xf32>, vector<2x4xf32>
  vector.transfer_write %tile, %m[%i, %i], %mask {in_bounds = [true, false]} : vector<2x4xf32>, memref<?x8xf32>
  return
}

func.func @reductions(%tile: vector<2x4xf32>, %pair: vector<2xf32>, %row: vector<4xf32>, %mask: vector<2x4xi1>)
    -> (vector<2xf32>, vector<4xf32>) {
  %across = vector.multi_reduction <add>, %tile, %pair [1] : vector<2x4xf32> to vector<2xf32>
  %down = vector.mask %mask {
    vector.multi_reduction <minnumf>, %tile, %row [0] : vector<2x4xf32> to vector<4xf32>
  } : vector<2x4xi1> -> vector<4xf32>
  return %across, %down : vector<2xf32>, vector<4xf32>
}
