// lowtide opt %s --convert-vector-to-scf=target-rank=2 --lower-vector-multi-reduction=lowering-strategy=inner-reduction
// lowtide opt %s --convert-vector-to-llvm='use-vector-alignment reassociate-fp-reductions force-32bit-vector-indices' --canonicalize
// lowtide opt %s --canonicalize=top-down=false
// lowtide opt %s --canonicalize=region-simplify=aggressive
// lowtide opt %s --convert-vector-to-llvm=vector-transpose-lowering=shuffle1d
func.func @f(%m: memref<4x4xf32>, %i: index, %acc: vector<2xf32>) -> (f32, vector<2xi1>, vector<2xf32>) {
  %row = vector.load %m[%i, %i] : memref<4x4xf32>, vector<4xf32>
  %sum = vector.reduction <add>, %row : vector<4xf32> into f32
  %mask = vector.create_mask %i : vector<2xi1>
  %tile = vector.transfer_read %m[%i, %i], %sum {in_bounds = [true, true]} : memref<4x4xf32>, vector<2x2xf32>
  %columns = vector.multi_reduction <add>, %tile, %acc [0] : vector<2x2xf32> to vector<2xf32>
  return %sum, %mask, %columns : f32, vector<2xi1>, vector<2xf32>
}
