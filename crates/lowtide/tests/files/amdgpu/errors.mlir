// lowtide opt %s --split-input-file --output-split-marker=
func.func @f(%m: memref<8xf32, 3>, %i: i32) {
  %0 = amdgpu.raw_buffer_load %m[%i] : memref<8xf32, 3>, i32 -> f32
  return
}

// -----
func.func @f(%x: i32) {
  %0 = amdgpu.dpp %x %x row_shl(16 : i32) : i32
  return
}

// -----
func.func @f(%a: memref<8xf32>, %b: memref<8xf32, 3>, %i: index) {
  amdgpu.gather_to_lds %a[%i], %b[%i] : vector<2xf32>, memref<8xf32>, memref<8xf32, 3>
  return
}

// -----
func.func @f(%a: vector<16xi8>, %c: vector<8xf32>) {
  %0 = amdgpu.wmma 16x16x16 %a * %a + %c : vector<16xi8>, vector<16xi8>, vector<8xf32>
  return
}

// -----
func.func @f(%m: memref<8xf32>) {
  %0 = amdgpu.fat_raw_buffer_cast %m : memref<8xf32> to memref<8xf32, 1>
  return
}

// -----
func.func @f(%base: !amdgpu.tdm_base<i32>) {
  %0 = amdgpu.make_dma_descriptor %base globalSize [8] globalStride [2] sharedSize [8] : !amdgpu.tdm_base<i32> -> !amdgpu.tdm_descriptor
  return
}

// -----
func.func @f(%a: vector<2xi16>, %c: i32) {
  %0 = amdgpu.dot %a * %a + %c unsignedA : vector<2xi16>, vector<2xi16>, i32
  return
}

// -----
func.func @f(%m: memref<8xf32, 1>, %i: i64) {
  amdgpu.global_prefetch %m[%i] NT_RT SE : memref<8xf32, 1>
  return
}

// -----
func.func @f(%m: memref<!amdgpu.ds_barrier_state>) {
  amdgpu.ds_async_barrier_arrive %m[] : memref<!amdgpu.ds_barrier_state>
  return
}

// -----
func.func @f(%a: vector<8xf16>, %c: vector<8xf32>, %at: vector<4xi8>) {
  %0 = amdgpu.sparse_wmma 16x16x32 %a * %a + %c sparse(%at : vector<4xi8>) : vector<8xf16>, vector<8xf16>, vector<8xf32>
  return
}
