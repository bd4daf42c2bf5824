// lowtide opt %s --split-input-file --output-split-marker=
func.func @f(%v: vector<2x4xf32>) {
  %0 = vector.broadcast %v : vector<2x4xf32> to vector<3x4xf32>
  return
}

// -----
func.func @f(%v: vector<2x4xf32>) {
  %0 = vector.shape_cast %v : vector<2x4xf32> to vector<9xf32>
  return
}

// -----
func.func @f(%v: vector<2x4xf32>) {
  %0 = vector.transpose %v, [1, 1] : vector<2x4xf32> to vector<4x2xf32>
  return
}

// -----
func.func @f(%v: vector<2x4xf32>) {
  %0 = vector.extract %v[2] : vector<4xf32> from vector<2x4xf32>
  return
}

// -----
func.func @f(%v: vector<2x4xf32>) {
  %0 = vector.extract_strided_slice %v {offsets = [1], sizes = [2], strides = [1]} : vector<2x4xf32> to vector<2x4xf32>
  return
}

// -----
func.func @f(%v: vector<2x4xf32>) {
  %0 = vector.shuffle %v, %v [4] : vector<2x4xf32>, vector<2x4xf32>
  return
}

// -----
func.func @f(%v: vector<4xf32>) {
  %0 = vector.reduction <xor>, %v : vector<4xf32> into f32
  return
}

// -----
func.func @f(%v: vector<2x4xf32>, %w: vector<3xf32>, %acc: vector<2xf32>) {
  %0 = vector.contract {indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>],
      iterator_types = ["parallel", "reduction"]} %v, %w, %acc : vector<2x4xf32>, vector<3xf32> into vector<2xf32>
  return
}

// -----
func.func @f(%m: memref<8xf32, strided<[2]>>, %i: index) {
  %0 = vector.load %m[%i] : memref<8xf32, strided<[2]>>, vector<4xf32>
  return
}

// -----
func.func @f(%v: vector<2x4xf32>, %m: memref<8xf32>, %i: index) {
  vector.transfer_write %v, %m[%i] {permutation_map = affine_map<(i) -> (0, i)>} : vector<2x4xf32>, memref<8xf32>
  return
}

// -----
func.func @f(%v: vector<4xf32>, %mask: vector<2xi1>) {
  %0 = vector.mask %mask { vector.reduction <add>, %v : vector<4xf32> into f32 } : vector<2xi1> -> f32
  return
}

// -----
func.func @f() {
  %0 = vector.constant_mask [0, 2] : vector<2x4xi1>
  return
}
