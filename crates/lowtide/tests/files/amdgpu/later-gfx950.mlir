// lowtide opt %s
// lowtide compile %s --target gfx950 --emit llvm-opt -o -
// lowtide compile %s --target gfx950 -o /dev/null
gpu.module @device {
  func.func @buffers(%m: memref<4xf32>, %i: i32) -> f32 {
    %0 = amdgpu.raw_buffer_load boundsCheck(false) %m[%i] indexOffset(1) sgprOffset(%i) : memref<4xf32>, i32 -> f32
    %old = amdgpu.raw_buffer_atomic_fadd boundsCheck(true) %0 -> %m[%i] : f32 -> memref<4xf32>, i32
    return %old : f32
  }
  func.func @copy(%g: memref<f32, 1>, %l: memref<f32, 3>) {
    amdgpu.gather_to_lds async %g[], %l[] : f32, memref<f32, 1>, memref<f32, 3>
    rocdl.asyncmark
    amdgpu.sched_barrier allow = non_mem_non_sideeffect|ldsdma
    "amdgpu.sched_barrier"() <{opts = #rocdl.sched_group_mask<all>}> : () -> ()
    rocdl.wait.asyncmark 0
    return
  }
  func.func @products(%x: f32, %c: vector<4xf32>, %a: vector<16xi8>, %b: vector<32xi8>, %n: vector<4xi32>, %at: i32,
                      %s: vector<2xi16>) -> (vector<4xf32>, vector<4xi32>, i32) {
    %0 = amdgpu.mfma blocks(16) 4x4x1 %x * %x + %c abid(1) blgp(bcast_first_32) cbsz(1) : f32, f32, vector<4xf32>
    %1 = "amdgpu.mfma"(%x, %x, %0) <{blgp = #rocdl.mfma_perm_b<rotate_16_right>, blocks = 16 : i32, k = 1 : i32, m = 4 : i32, n = 4 : i32}>
        : (f32, f32, vector<4xf32>) -> vector<4xf32>
    %2 = amdgpu.sparse_mfma 16x16x128 %a * %b + %n sparse(%at : i32) : vector<16xi8>, vector<32xi8>, vector<4xi32>
    %3 = amdgpu.dot %s * %s + %at unsignedA unsignedB : vector<2xi16>, vector<2xi16>, i32
    return %1, %2, %3 : vector<4xf32>, vector<4xi32>, i32
  }
}
