// lowtide opt %s --split-input-file --output-split-marker=
func.func @f() {
  affine.for %i = 0 to 8 step 0 {
  }
  return
}

// -----
func.func @f(%n: index) {
  affine.for %i = affine_map<()[n] -> (0, n)>()[%n] to 8 {
  }
  return
}

// -----
func.func @f() {
  affine.for %i = 0 to 8 {
    affine.for %j = 0 to %i {
    }
  }
  return
}

// -----
func.func @f(%m: memref<8xindex>) {
  affine.for %i = 0 to 8 {
    %j = affine.load %m[%i] : memref<8xindex>
    %k = affine.load %m[%j] : memref<8xindex>
  }
  return
}

// -----
func.func @f(%m: memref<8x8xf32>) {
  %0 = affine.load %m[0] : memref<8x8xf32>
  return
}

// -----
func.func @f(%i: index) {
  %0:2 = affine.delinearize_index %i into (4, 0) : index, index
  return
}

// -----
func.func @f(%x: f32) {
  %0 = affine.parallel (%i) = (0) to (8) reduce ("addi") -> f32 {
    affine.yield %x : f32
  }
  return
}
