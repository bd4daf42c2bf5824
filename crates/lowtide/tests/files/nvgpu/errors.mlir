// lowtide opt %s --convert-nvgpu-to-nvvm --split-input-file --output-split-marker=
func.func @f(%m: memref<8xf16>, %i: index) {
  %0 = nvgpu.ldmatrix %m[%i] {numTiles = 1 : i32, transpose = false} : memref<8xf16> -> vector<1x2xf16>
  return
}

// -----
func.func @f(%m: memref<8xf32, 3>, %i: index) {
  %0 = nvgpu.ldmatrix %m[%i] {numTiles = 1 : i32, transpose = true} : memref<8xf32, 3> -> vector<1x1xf32>
  return
}

// -----
func.func @f(%m: memref<8xf16, 3>, %i: index) {
  %0 = nvgpu.ldmatrix %m[%i] {numTiles = 2 : i32, transpose = false} : memref<8xf16, 3> -> vector<1x2xf16>
  return
}

// -----
func.func @f(%m: memref<8xf16, 3>, %i: index) {
  %0 = nvgpu.ldmatrix %m[%i] {numTiles = 3 : i32, transpose = false} : memref<8xf16, 3> -> vector<3x2xf16>
  return
}

// -----
func.func @f(%a: vector<2x2xf16>, %b: vector<2x2xf16>, %c: vector<2x2xf16>) {
  %0 = nvgpu.mma.sync(%a, %b, %c) {mmaShape = [16, 8, 16]} : (vector<2x2xf16>, vector<2x2xf16>, vector<2x2xf16>) -> vector<2x2xf16>
  return
}

// -----
func.func @f(%a: vector<4x2xf16>, %b: vector<4x2xf16>, %c: vector<4x2xf16>) {
  %0 = nvgpu.mma.sync(%a, %b, %c) {mmaShape = [16, 16, 16]} : (vector<4x2xf16>, vector<4x2xf16>, vector<4x2xf16>) -> vector<4x2xf16>
  return
}

// -----
func.func @f(%a: vector<2x1xf32>, %b: vector<1x1xf32>, %c: vector<2x2xf32>) {
  %0 = nvgpu.mma.sync(%a, %b, %c) {mmaShape = [16, 8, 4]} : (vector<2x1xf32>, vector<1x1xf32>, vector<2x2xf32>) -> vector<2x2xf32>
  return
}

// -----
func.func @f(%a: vector<4x4xi8>, %b: vector<4x4xi8>, %c: vector<2x2xi32>, %p: vector<2xi16>) {
  %0 = nvgpu.mma.sp.sync(%a, %b, %c) metadata(%p) {mmaShape = [16, 8, 64], sparsitySelector = 1 : i32} : (vector<4x4xi8>, vector<4x4xi8>, vector<2x2xi32>) -> vector<2x2xi32>
  return
}

// -----
func.func @f(%g: memref<8xf32>, %s: memref<8xf32, 3>, %i: index) {
  %0 = nvgpu.device_async_copy %g[%i], %s[%i], 3 : memref<8xf32> to memref<8xf32, 3>
  return
}

// -----
func.func @f(%g: memref<8xf32>, %s: memref<8xf32, 3>, %i: index) {
  %0 = nvgpu.device_async_copy %g[%i], %s[%i], 2 {bypassL1} : memref<8xf32> to memref<8xf32, 3>
  return
}

// -----
func.func @f(%m: memref<8x8xf16, 3>, %d: !nvgpu.tensormap.descriptor<tensor = memref<8x8xf16, 3>, swizzle = swizzle_64b, l2promo = none, oob = zero, interleave = none>, %i: index) {
  nvgpu.tma.async.store %m to %d[%i, %i] : memref<8x8xf16, 3> -> !nvgpu.tensormap.descriptor<tensor = memref<8x8xf16, 3>, swizzle = swizzle_64b, l2promo = none, oob = zero, interleave = none>
  return
}

// -----
func.func @f(%m: memref<4x8xf16, 3>, %d: !nvgpu.tensormap.descriptor<tensor = memref<8x8xf16, 3>, swizzle = none, l2promo = none, oob = zero, interleave = none>, %i: index) {
  nvgpu.tma.async.store %m to %d[%i, %i] : memref<4x8xf16, 3> -> !nvgpu.tensormap.descriptor<tensor = memref<8x8xf16, 3>, swizzle = none, l2promo = none, oob = zero, interleave = none>
  return
}

// -----
func.func @f(%m: memref<8x8xf16, 3>, %d: !nvgpu.tensormap.descriptor<tensor = memref<8x8xf16, 3>, swizzle = none, l2promo = none, oob = zero, interleave = none>, %i: index) {
  nvgpu.tma.async.store %m to %d[%i] : memref<8x8xf16, 3> -> !nvgpu.tensormap.descriptor<tensor = memref<8x8xf16, 3>, swizzle = none, l2promo = none, oob = zero, interleave = none>
  return
}

// -----
func.func @f(%a: !nvgpu.warpgroup.descriptor<tensor = memref<64x16xf16, 3>>, %b: !nvgpu.warpgroup.descriptor<tensor = memref<32x8xf16, 3>>, %c: !nvgpu.warpgroup.accumulator<fragmented = vector<64x8xf32>>) {
  %0 = nvgpu.warpgroup.mma %a, %b, %c : !nvgpu.warpgroup.descriptor<tensor = memref<64x16xf16, 3>>, !nvgpu.warpgroup.descriptor<tensor = memref<32x8xf16, 3>>, !nvgpu.warpgroup.accumulator<fragmented = vector<64x8xf32>> -> !nvgpu.warpgroup.accumulator<fragmented = vector<64x8xf32>>
  return
}

// -----
func.func @f(%a: !nvgpu.warpgroup.descriptor<tensor = memref<64x16xf16, 3>>, %b: !nvgpu.warpgroup.descriptor<tensor = memref<16x8xbf16, 3>>, %c: !nvgpu.warpgroup.accumulator<fragmented = vector<64x8xf32>>) {
  %0 = nvgpu.warpgroup.mma %a, %b, %c : !nvgpu.warpgroup.descriptor<tensor = memref<64x16xf16, 3>>, !nvgpu.warpgroup.descriptor<tensor = memref<16x8xbf16, 3>>, !nvgpu.warpgroup.accumulator<fragmented = vector<64x8xf32>> -> !nvgpu.warpgroup.accumulator<fragmented = vector<64x8xf32>>
  return
}

// -----
func.func @f(%a: !nvgpu.warpgroup.descriptor<tensor = memref<64x8xf16, 3>>, %b: !nvgpu.warpgroup.descriptor<tensor = memref<8x8xf16, 3>>, %c: !nvgpu.warpgroup.accumulator<fragmented = vector<64x8xf32>>) {
  %0 = nvgpu.warpgroup.mma %a, %b, %c : !nvgpu.warpgroup.descriptor<tensor = memref<64x8xf16, 3>>, !nvgpu.warpgroup.descriptor<tensor = memref<8x8xf16, 3>>, !nvgpu.warpgroup.accumulator<fragmented = vector<64x8xf32>> -> !nvgpu.warpgroup.accumulator<fragmented = vector<64x8xf32>>
  return
}

// -----
func.func @f(%a: !nvgpu.mbarrier.group<num_barriers = 2>) {
  
  return
}

// -----
func.func @f(%v: vector<2xf32>) {
  %0 = nvgpu.rcp %v {rounding = rn, ftz} : vector<2xf32>
  return
}

// -----
func.func @f(%v: vector<2xf32>) {
  %0 = nvgpu.rcp %v <approx = false, ftz = true> : vector<2xf32>
  return
}

// -----
func.func @f(%x: f32) {
  %0 = nvgpu.truncf %x <rnd = rs> : f32 to f16
  return
}

// -----
func.func @f(%x: f32) {
  %0 = nvgpu.truncf %x : f32 to f8E4M3FNUZ
  return
}

// -----
func.func @f(%x: f32) {
  %0 = nvgpu.extf %x : f32 to f16
  return
}
