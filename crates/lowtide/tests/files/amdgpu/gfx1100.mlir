// lowtide opt %s
// lowtide compile %s --target gfx1100 --emit llvm-opt -o -
gpu.module @kernels {
  func.func @products(%h: vector<16xf16>, %b: vector<16xbf16>, %i8: vector<16xi8>, %u4: vector<16xui4>, %f: vector<8xf32>, %n: vector<8xi32>)
      -> (vector<8xf32>, vector<16xbf16>, vector<8xi32>, vector<8xi32>) {
    %0 = amdgpu.wmma 16x16x16 %h * %h + %f : vector<16xf16>, vector<16xf16>, vector<8xf32>
    %1 = amdgpu.wmma 16x16x16 %b * %b + %b {subwordOffset = 1 : i32} : vector<16xbf16>, vector<16xbf16>, vector<16xbf16>
    %2 = amdgpu.wmma 16x16x16 %i8 * %i8 + %n {clamp, unsignedB} : vector<16xi8>, vector<16xi8>, vector<8xi32>
    %3 = amdgpu.wmma 16x16x16 %u4 * %u4 + %n : vector<16xui4>, vector<16xui4>, vector<8xi32>
    return %0, %1, %2, %3 : vector<8xf32>, vector<16xbf16>, vector<8xi32>, vector<8xi32>
  }

  func.func @memory(%m: memref<16xf32>, %i: i32, %x: f32) {
    amdgpu.raw_buffer_atomic_fmax %x -> %m[%i] : f32 -> memref<16xf32>, i32
    amdgpu.raw_buffer_store {boundsCheck = false} %x -> %m[%i] : f32 -> memref<16xf32>, i32
    amdgpu.memory_counter_wait load(17) ds(2) exp(1)
    amdgpu.lds_barrier
    return
  }
}
